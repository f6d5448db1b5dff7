//! The state directory: a checkpoint, a journal of the inputs since, and the outputs' backlogs.
//!
//! All three change in one SQLite transaction, so whatever a crash leaves is a state that the
//! daemon was really in. The store deals in bytes, and knows nothing of what they mean.

mod database;
mod error;
mod parts;
pub mod recording;
#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tagwarden_model::Name;

use database::Database;
pub use error::Error;
pub use parts::Parts;

/// The version of everything stored, in the database and in recordings. Raise it when a stored
/// type changes in any way but by a new last variant, and go on reading the older ones.
pub const FORMAT: u32 = 1;

const DATABASE: &str = "state.db";
const LOCK: &str = "lock";

/// A place in an output's stream: how much comes before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub bytes: u64,
    pub records: u64,
}

/// Some consecutive records for one output.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub end: Mark,
    pub bytes: Bytes,
}

/// The part of an output's stream that has still to be delivered.
#[derive(Clone, Debug, PartialEq)]
pub struct Backlog {
    pub output: Name,
    pub position: Mark,
    pub end: Mark,
}

/// How a commit changes the engine's stored state.
#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// Appends to the journal, unless it is empty.
    Journal(&'a [u8]),
    /// Replaces the checkpoint with what this adds, and empties the journal.
    Checkpoint(&'a dyn Fn(&mut Parts<'_>)),
}

pub struct Store {
    path: PathBuf,
    /// Absent from when damage is found until the file has been replaced.
    database: Mutex<Option<Database>>,
    /// The system lets go of it however the process ends.
    _lock: File,
}

impl Store {
    /// Takes the directory for this process alone. Damage is reported by the first use.
    pub fn open(directory: &Path) -> Result<Self, Error> {
        let lock = lock(directory)?;
        let path = directory.join(DATABASE);
        let database = match Database::open(&path) {
            Err(Error::Damaged(_)) => None,
            opened => Some(opened?),
        };
        Ok(Self {
            path,
            database: Mutex::new(database),
            _lock: lock,
        })
    }

    pub fn checkpoint(&self) -> Result<Option<Vec<u8>>, Error> {
        self.with(|database| database.checkpoint())
    }

    /// Gives each entry since the checkpoint to `replay`, oldest first.
    pub fn journal(&self, replay: impl FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        self.with(|database| database.journal(replay))
    }

    pub fn backlogs(&self) -> Result<Vec<Backlog>, Error> {
        self.with(|database| database.backlogs())
    }

    /// The chunks that follow `position`, until they hold `enough` or there are no more.
    pub fn chunks(
        &self,
        output: &str,
        position: Mark,
        enough: impl Fn(Mark) -> bool,
    ) -> Result<Vec<Chunk>, Error> {
        self.with(|database| database.chunks(output, position, enough))
    }

    /// The end of the first chunk that reaches `bytes` into the output's stream.
    pub fn mark_from(&self, output: &str, bytes: u64) -> Result<Option<Mark>, Error> {
        self.with(|database| database.mark_from(output, bytes))
    }

    /// Returns once all of it is on disk, or else changes nothing. Each backlog comes with the
    /// chunks that are new to it.
    pub fn commit(
        &self,
        progress: Progress<'_>,
        backlogs: &[(Backlog, Vec<Chunk>)],
    ) -> Result<(), Error> {
        self.with(|database| database.commit(progress, backlogs))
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

    /// Makes the database act as if the disk had room for only so many pages.
    pub fn limit_pages(&self, pages: u32) {
        self.database().as_ref().unwrap().limit_pages(pages);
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

fn refuse_newer(version: u32) -> Result<(), Error> {
    if version > FORMAT {
        return Err(Error::Newer(version));
    }
    Ok(())
}

/// `path` with text added to its last part.
pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The first of `path.{word}1`, `path.{word}2` and so on that does not exist.
fn unused_name(path: &Path, word: &str) -> PathBuf {
    let mut number = 1;
    loop {
        let name = suffixed(path, &format!(".{word}{number}"));
        if !name.exists() {
            return name;
        }
        number += 1;
    }
}

/// Appends a value in the stored form.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("stored types have a postcard form");
}

/// The values that [`encode`] has put one after another. It ends after the first error.
pub fn decode_all<T: DeserializeOwned>(mut bytes: &[u8]) -> impl Iterator<Item = Result<T, Error>> {
    std::iter::from_fn(move || {
        let unread = Some(std::mem::take(&mut bytes)).filter(|unread| !unread.is_empty())?;
        let taken = postcard::take_from_bytes(unread).map(|(value, rest)| {
            bytes = rest;
            value
        });
        Some(taken.map_err(Error::from))
    })
}
