//! The state directory: a checkpoint, a journal of the inputs since, and the outputs' backlogs.
//!
//! All three change in one SQLite transaction, so whatever a crash leaves is a state that the
//! daemon was really in. Each has a file here for its tables, and a field in a [`Commit`].

mod backlogs;
mod blob;
mod database;
mod error;
mod journal;
mod migrate;
mod paths;
pub mod recording;
mod site;
#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tagwarden_format::Checkpoint;

pub use self::backlogs::{Backlog, Chunk, Mark};
pub use self::database::Commit;
use self::database::Database;
pub use self::error::Error;
pub use self::journal::Progress;
pub use self::paths::suffixed;
use self::paths::unused_name;
pub use self::site::stored_site;

const DATABASE: &str = "state.db";
const LOCK: &str = "lock";

pub struct Store {
    path: PathBuf,
    /// Absent from when damage is found until the file has been replaced.
    database: Mutex<Option<Database>>,
    /// The system lets go of it however the process ends.
    _lock: File,
}

impl Store {
    /// Takes the directory for this process alone, and brings it to the present format. Damage is
    /// reported by the first use.
    pub fn open(directory: &Path) -> Result<Self, Error> {
        let lock = lock(directory)?;
        let path = directory.join(DATABASE);
        let database = match Database::open(&path) {
            Err(damage @ Error::Damaged(_)) => {
                tracing::debug!(%damage, "the database cannot be opened");
                None
            }
            opened => Some(opened?),
        };
        Ok(Self {
            path,
            database: Mutex::new(database),
            _lock: lock,
        })
    }

    pub fn checkpoint(&self) -> Result<Option<Checkpoint>, Error> {
        self.with(|database| journal::checkpoint(database))
    }

    /// Gives each block of entries since the checkpoint to `replay` with its format, oldest first.
    pub fn journal(
        &self,
        replay: impl FnMut(u32, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.with(|database| journal::blocks(database, replay))
    }

    pub fn backlogs(&self) -> Result<Vec<Backlog>, Error> {
        self.with(|database| backlogs::all(database))
    }

    /// The chunks that follow `position`, until they hold `enough` or there are no more.
    pub fn chunks(
        &self,
        output: &str,
        position: Mark,
        enough: impl Fn(Mark) -> bool,
    ) -> Result<Vec<Chunk>, Error> {
        self.with(|database| backlogs::chunks(database, output, position, enough))
    }

    /// The end of the first chunk that reaches `bytes` into the output's stream.
    pub fn mark_from(&self, output: &str, bytes: u64) -> Result<Option<Mark>, Error> {
        self.with(|database| backlogs::mark_from(database, output, bytes))
    }

    /// Returns once all of it is on disk, or else changes nothing.
    pub fn commit(&self, commit: Commit<'_>) -> Result<(), Error> {
        self.with(|database| database.commit(commit))
    }

    pub fn is_damaged(&self) -> bool {
        self.database().is_none()
    }

    /// Moves a damaged database aside, and starts one with what can be read of its backlogs.
    /// Returns where the damaged one is, unless an earlier attempt had already moved it.
    pub fn replace(&self) -> Result<Option<PathBuf>, Error> {
        let mut database = self.database();
        *database = None;
        let kept = self.path.exists().then(|| self.keep_aside()).transpose()?;
        let fresh = database.insert(Database::open(&self.path)?);
        if let Some(kept) = &kept
            && let Err(error) = fresh.salvage(kept)
        {
            tracing::warn!(%error, "not every undelivered record could be saved from the damage");
        }
        Ok(kept)
    }

    /// The log goes first: beside a new database, it would be thrown away.
    fn keep_aside(&self) -> io::Result<PathBuf> {
        let kept = unused_name(&self.path, "damaged-");
        for suffix in ["-wal", ""] {
            match fs::rename(suffixed(&self.path, suffix), suffixed(&kept, suffix)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(kept)
    }

    /// A database that shows damage is not used again.
    fn with<T>(&self, work: impl FnOnce(&mut Database) -> Result<T, Error>) -> Result<T, Error> {
        let mut database = self.database();
        let result = match database.as_mut() {
            Some(database) => work(database),
            None => Err(Error::Damaged("part of it cannot be read".into())),
        };
        if matches!(result, Err(Error::Damaged(_))) {
            *database = None;
        }
        result
    }

    fn database(&self) -> MutexGuard<'_, Option<Database>> {
        self.database.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For tests: makes the database act as if the disk had room for only so many pages.
    pub fn limit_pages(&self, pages: u32) {
        if let Some(database) = &*self.database() {
            let _ = database.pragma_update(None, "max_page_count", pages);
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(database) = self.database().take() {
            database.close();
        }
    }
}

fn lock(directory: &Path) -> Result<File, Error> {
    const OWNER_AND_GROUP: u32 = 0o750;

    fs::DirBuilder::new()
        .recursive(true)
        .mode(OWNER_AND_GROUP)
        .create(directory)?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(directory.join(LOCK))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
