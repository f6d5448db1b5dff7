//! The SQLite file: opening it in whichever format it has, and committing to it.

use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use tagwarden_format::FORMAT;

use crate::backlogs::{self, Backlog, Chunk};
use crate::batches::{self, Batches};
use crate::error::{Error, refuse_newer};
use crate::journal::{self, Progress};
use crate::migrate;
use crate::staged::Staged;

/// "TagW", in the header field that SQLite keeps for the file's owner.
const APPLICATION_ID: u32 = 0x5461_6757;

/// Larger pages would need fewer system calls for a busy journal, but make each small commit dearer.
/// With the exclusive lock, the log's index is in memory and any file system will do.
const SETTINGS: &str = "
    PRAGMA page_size = 4096;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 33554432;
    PRAGMA temp_store = MEMORY;";

/// A commit moves at least this much of a staged checkpoint, which takes a few milliseconds. It
/// moves more with a long entry, so that the checkpoint is in before the next is due.
const LEAST_MOVED: usize = 1 << 20;
const MOVED_PER_ENTRY_BYTE: usize = 2;

/// Deleting is the cheaper, and the journal is several times the checkpoint.
const CLEARED_PER_MOVED_BYTE: usize = 4;

/// What one transaction stores.
#[derive(Clone, Copy)]
pub struct Commit<'a> {
    pub progress: Progress<'a>,
    /// Each with the chunks that are new to it.
    pub backlogs: &'a [(Backlog, Vec<Chunk>)],
    pub history: Batches<'a>,
}

impl Commit<'_> {
    /// Whether losing it would cost more than sending some records again.
    pub(crate) fn is_an_entry(&self) -> bool {
        !matches!(self.progress, Progress::Journal([]))
            || !self.history.new.is_empty()
            || self.backlogs.iter().any(|(_, new)| !new.is_empty())
    }
}

pub struct Database(Connection);

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, Error> {
        refuse_newer(version_in_header(path).unwrap_or(0))?;
        let mut database = Self::connect(path, OpenFlags::default())?;
        let format = database.format()?;
        // SQLite takes a file for read-only if its header names a write version that it does not know.
        if database.is_readonly(rusqlite::MAIN_DB)?
            && File::options().write(true).open(path).is_ok()
        {
            return Err(Error::Damaged("its header forbids writing".into()));
        }
        let mut copy = None;
        if format == Some(1) {
            drop(database);
            copy = Some(migrate::keep_copy(path)?);
            database = Self::connect(path, OpenFlags::default())?;
        }
        database.execute_batch(SETTINGS)?;
        let verdict: String = database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(Error::Damaged(verdict));
        }
        if let Some(copy) = copy {
            migrate::from_format_1(&mut database.0)?;
            tracing::info!(
                copy = %copy.display(),
                "upgraded the state from format 1; the copy is for going back to the earlier release, and may be deleted"
            );
        }
        if format.is_none() {
            let schema = [journal::SCHEMA, backlogs::SCHEMA].concat();
            database.execute_batch(&format!(
                "BEGIN; {schema}
                 PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};
                 COMMIT;"
            ))?;
        }
        database.execute_batch(&[batches::SCHEMA, journal::BOUNDS_SCHEMA].concat())?;
        Ok(database)
    }

    /// `None` for a database with nothing in it yet.
    fn format(&self) -> Result<Option<u32>, Error> {
        let number = |pragma| self.pragma_query_value(None, pragma, |row| row.get(0));
        let (owner, version): (u32, u32) = (number("application_id")?, number("user_version")?);
        refuse_newer(version)?;
        match number("schema_version")? {
            0 => Ok(None),
            _ if owner == APPLICATION_ID => Ok(Some(version)),
            _ => Err(Error::Damaged("it is not a tagwarden database".into())),
        }
    }

    /// Dropping the connection leaves the files exactly as a crash would, so that a database
    /// that is damaged or too new is not written to.
    fn connect(path: &Path, flags: OpenFlags) -> Result<Self, Error> {
        let connection = Connection::open_with_flags(path, flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        Ok(Self(connection))
    }

    /// Folds the log into the main file. If that fails, the log is still there for the next start.
    pub fn close(self) {
        let _ = (self.0).set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
    }

    /// It takes the number `entry`, if it is one. Returns what is left of a `staged` checkpoint.
    pub fn commit(
        &mut self,
        commit: Commit<'_>,
        entry: i64,
        mut staged: Option<Staged>,
    ) -> Result<Option<Staged>, Error> {
        let transaction = self.0.transaction()?;
        for (backlog, chunks) in commit.backlogs {
            backlogs::write(&transaction, backlog, chunks)?;
        }
        batches::write(&transaction, commit.history)?;
        if commit.is_an_entry() {
            journal::write(&transaction, entry, commit.progress)?;
        }
        match commit.progress {
            Progress::Checkpoint(_) => staged = None,
            Progress::Journal(block) => {
                let bytes = LEAST_MOVED.max(MOVED_PER_ENTRY_BYTE * block.len());
                if let Some(some) = staged {
                    staged = some.advance(&transaction, bytes)?;
                }
                journal::clear_away(&transaction, CLEARED_PER_MOVED_BYTE * bytes)?;
            }
        }
        transaction.commit()?;
        Ok(staged)
    }

    /// Takes in what can be read of a damaged database's backlogs.
    pub fn salvage(&mut self, damaged: &Path) -> Result<(), Error> {
        let damaged = Self::connect(damaged, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        damaged.execute_batch("PRAGMA query_only = ON")?;
        // With this, SQLite reads a file that is shorter than its header says.
        let _ = damaged.execute_batch("PRAGMA writable_schema = ON");
        let transaction = self.0.transaction()?;
        let lost = backlogs::salvage(&damaged, &transaction)?;
        batches::salvage(&damaged, &transaction)?;
        transaction.commit()?;
        lost.map_or(Ok(()), Err)
    }
}

/// Looks before SQLite does, because a newer file may use what this SQLite takes for damage.
fn version_in_header(path: &Path) -> Option<u32> {
    const USER_VERSION_AT: usize = 60;
    const APPLICATION_ID_AT: usize = 68;

    let mut header = [0; 100];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    let field = |at: usize| header[at..].first_chunk().copied().map(u32::from_be_bytes);
    field(USER_VERSION_AT).filter(|_| field(APPLICATION_ID_AT) == Some(APPLICATION_ID))
}

/// Failing to write the copy says nothing of the database, so it is never taken for damage.
pub fn copy_into(connection: &Connection, path: &Path) -> Result<(), Error> {
    let copied = connection.execute("VACUUM INTO ?", [path.to_string_lossy()]);
    copied
        .map(drop)
        .map_err(|error| Error::Other(error.to_string()))
}
