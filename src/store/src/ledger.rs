//! The ledger: what has been written to tags, and what is to be, as documents by kind and name.
//!
//! It is a database of its own, since it must never go back. The state may be replaced when it is
//! damaged, or by a backup, and that would hand out serials again. For the same reason a damaged
//! ledger is left where it is, and refuses every use.

use std::fs::File;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tagwarden_format::FORMAT;

use crate::error::{Error, refuse_newer};
use crate::paths::{suffixed, unnamed_copy};
use crate::{blob, copy_into};

pub(crate) const LEDGER: &str = "ledger.db";

/// The file beside a ledger that says that it came from a backup.
pub(crate) fn restore_mark(ledger: &Path) -> PathBuf {
    suffixed(ledger, ".restored")
}

/// The file is made by the first change, so a site that writes no tags has none.
pub struct Ledger {
    /// Without one, it is in memory.
    path: Option<PathBuf>,
    connection: Option<Connection>,
}

impl Ledger {
    pub fn new(state_dir: Option<&Path>) -> Self {
        Self {
            path: state_dir.map(|directory| directory.join(LEDGER)),
            connection: None,
        }
    }

    /// If `work` succeeds, all of its changes are on disk when this returns. Otherwise none is.
    pub fn transact<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Documents<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut documents = Documents(self);
        let done = work(&mut documents)?;
        if let Some(connection) = (documents.0.connection.as_ref()).filter(|it| !it.is_autocommit())
        {
            connection.execute_batch("COMMIT").map_err(Error::from)?;
        }
        Ok(done)
    }

    /// A copy in a file that has no name. `None` if nothing is on disk.
    pub fn copy(&mut self) -> Result<Option<File>, Error> {
        let Some(path) = self.path.clone().filter(|path| path.exists()) else {
            return Ok(None);
        };
        self.connection = None;
        unnamed_copy(&path, |copy| copy_into(&connect(Some(&path))?, copy)).map(Some)
    }
}

fn connect(path: Option<&Path>) -> Result<Connection, Error> {
    let connection = match path {
        Some(path) => Connection::open(std::path::absolute(path)?),
        None => Connection::open_in_memory(),
    }?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    refuse_newer(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
         CREATE TABLE IF NOT EXISTS documents (
             kind TEXT, name TEXT, checksum INTEGER, bytes BLOB, PRIMARY KEY (kind, name)
         ) WITHOUT ROWID;
         PRAGMA user_version = {FORMAT};"
    ))?;
    Ok(connection)
}

/// The ledger within one transaction. Documents are stored as JSON.
pub struct Documents<'a>(&'a mut Ledger);

impl Documents<'_> {
    pub fn get<T: DeserializeOwned>(&mut self, kind: &str, name: &str) -> Result<Option<T>, Error> {
        let Some(connection) = self.existing()? else {
            return Ok(None);
        };
        let query = "SELECT checksum, bytes FROM documents WHERE kind = ? AND name = ?";
        let read = |row: &rusqlite::Row<'_>| {
            serde_json::from_slice(blob::checked(row)?)
                .map_err(|error| Error::Damaged(format!("a {kind}: {:?}", error.classify())))
        };
        let mut statement = connection.prepare_cached(query)?;
        let found = statement.query_row([kind, name], |row| Ok(read(row)));
        found.optional()?.transpose()
    }

    /// In order.
    pub fn names(&mut self, kind: &str) -> Result<Vec<String>, Error> {
        let Some(connection) = self.existing()? else {
            return Ok(Vec::new());
        };
        let query = "SELECT name FROM documents WHERE kind = ? ORDER BY name";
        let mut statement = connection.prepare_cached(query)?;
        let names = statement.query_map([kind], |row| row.get(0))?;
        Ok(names.collect::<Result<_, _>>()?)
    }

    pub fn put(&mut self, kind: &str, name: &str, document: &impl Serialize) -> Result<(), Error> {
        let bytes = serde_json::to_vec(document).map_err(|it| Error::Other(it.to_string()))?;
        (self.connection()?)
            .prepare_cached("INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?)")?
            .execute(params![kind, name, blob::checksum(&bytes), bytes])?;
        Ok(())
    }

    /// Returns whether there was one.
    pub fn remove(&mut self, kind: &str, name: &str) -> Result<bool, Error> {
        let Some(connection) = self.existing()? else {
            return Ok(false);
        };
        let delete = "DELETE FROM documents WHERE kind = ? AND name = ?";
        Ok(connection.prepare_cached(delete)?.execute([kind, name])? > 0)
    }

    /// Succeeds if the ledger will outlast the process, and has everything that it was ever told.
    /// Only then can it vouch that a serial is new.
    pub fn vouch(&self) -> Result<(), Error> {
        let why = "serials need a `state_dir`, so that none is used again after a restart";
        self.0.path.as_ref().ok_or(Error::Other(why.into()))?;
        self.check_is_whole()
    }

    /// Fails if the ledger has come from a backup, until someone has seen to what it lacks.
    pub fn check_is_whole(&self) -> Result<(), Error> {
        match self.0.path.as_deref().map(restore_mark) {
            Some(mark) if mark.try_exists()? => Err(Error::Other(format!(
                "the ledger comes from a backup, and lacks the EPCs that were written after it; \
                 cancel the jobs that have run since, start every range of serials above those \
                 that were used, then delete {}",
                mark.display()
            ))),
            _ => Ok(()),
        }
    }

    fn existing(&mut self) -> Result<Option<&Connection>, Error> {
        let exists = self.0.connection.is_some()
            || (self.0.path.as_deref()).map_or(Ok(false), Path::try_exists)?;
        exists.then(|| self.connection()).transpose()
    }

    /// It is always in a transaction.
    fn connection(&mut self) -> Result<&Connection, Error> {
        let connection = match self.0.connection.take() {
            Some(connection) => connection,
            None => connect(self.0.path.as_deref())?,
        };
        let connection = self.0.connection.insert(connection);
        if connection.is_autocommit() {
            connection.execute_batch("BEGIN")?;
        }
        Ok(connection)
    }
}

/// Takes back whatever was not committed.
impl Drop for Documents<'_> {
    fn drop(&mut self) {
        let is_stuck =
            |it: &mut Connection| !it.is_autocommit() && it.execute_batch("ROLLBACK").is_err();
        self.0.connection.take_if(is_stuck);
    }
}
