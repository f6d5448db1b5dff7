//! The state directory: a checkpoint, a journal of the inputs since, and the backlogs of the
//! outputs and the history.
//!
//! They all change in one SQLite transaction, so whatever a crash leaves is a state that the
//! daemon was really in. Each has a file here for its tables, and a field in a [`Commit`].

mod backlogs;
mod batches;
mod blob;
mod database;
mod enclosure;
mod error;
mod journal;
mod ledger;
mod lock;
mod migrate;
mod paths;
pub mod recording;
mod site;
mod staged;
mod tail;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tagwarden_format::{Checkpoint, Writer};
use tagwarden_model::Time;

pub use self::backlogs::{Backlog, CHUNK_OVERHEAD, Chunk, Mark};
pub use self::batches::{Batch, Batches};
use self::database::Database;
pub use self::database::{Commit, copy_into};
pub use self::error::{Error, refuse_newer};
pub use self::journal::Progress;
pub use self::ledger::{Documents, Ledger};
use self::lock::Lock;
pub use self::paths::{keep_aside, suffixed, unnamed_copy};
pub use self::site::stored_site;
use self::staged::Staged;
use self::tail::Tail;

const DATABASE: &str = "state.db";
const HISTORY: &str = "history.db";

pub struct Store {
    path: PathBuf,
    /// Absent from when damage is found until the file has been replaced.
    database: Mutex<Option<Database>>,
    end: Mutex<End>,
    /// Copies are made under one name, and so one at a time.
    copying: Mutex<()>,
    lock: Lock,
    lost_entries: u64,
}

/// Where the journal ends.
struct End {
    entry: i64,
    tail: Tail,
    staged: Option<Staged>,
}

impl Store {
    /// Takes the directory for this process alone, and brings it to the present format. Damage is
    /// reported by the first use.
    pub fn open(directory: &Path) -> Result<Self, Error> {
        let lock = Lock::take(directory)?;
        let path = directory.join(DATABASE);
        let opened = Database::open(&path).and_then(|it| {
            enclosure::take_out(&it, directory)?;
            Ok((journal::last_entry(&it)?, it))
        });
        let (entry, database) = match opened {
            Err(damage @ Error::Damaged(_)) => {
                tracing::debug!(%damage, "the database cannot be opened");
                (0, None)
            }
            opened => opened.map(|(entry, database)| (entry, Some(database)))?,
        };
        let tail = Tail::at(suffixed(&path, "-tail"));
        let lost_entries = (database.as_ref()).map_or(0, |_| (lock.last_entry() - entry).max(0));
        Ok(Self {
            path,
            database: Mutex::new(database),
            end: Mutex::new(End {
                entry,
                tail,
                staged: None,
            }),
            copying: Mutex::default(),
            lock,
            lost_entries: lost_entries.cast_unsigned(),
        })
    }

    /// How many commits the database lacks that it once had.
    pub fn lost_commits(&self) -> u64 {
        self.lost_entries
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

    /// The entries that follow the journal, in the present format. The next commit must include them.
    pub fn tail(&self) -> Result<Vec<u8>, Error> {
        let End { entry, tail, .. } = &mut *self.end();
        if self.lost_entries > 0 {
            tail.remove();
        }
        Ok(tail.read(*entry)?)
    }

    /// Returns once the entries are on disk. The next commit must include them all the same.
    pub fn extend_tail(&self, entries: &[u8]) -> Result<(), Error> {
        let End { entry, tail, .. } = &mut *self.end();
        Ok(tail.append(*entry, entries)?)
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

    /// The history's batches that follow `stamp`, until they hold `enough` bytes.
    pub fn batches(&self, stamp: Time, enough: usize) -> Result<Vec<Batch>, Error> {
        self.with(|database| batches::after(database, stamp, enough))
    }

    /// The last stamp among the batches that follow `stamp`, or else that one, and their bytes.
    pub fn extent_of_batches(&self, stamp: Time) -> Result<(Time, u64), Error> {
        self.with(|database| batches::extent(database, stamp))
    }

    /// The history is a database of its own, so that its queries and its size cost commits nothing.
    pub fn history_path(&self) -> PathBuf {
        self.path.with_file_name(HISTORY)
    }

    /// Returns once all of it is on disk, or else changes nothing.
    pub fn commit(&self, commit: Commit<'_>) -> Result<(), Error> {
        let (entry, staged) = {
            let mut end = self.end();
            (end.entry + 1, end.staged.take())
        };
        let staged = self.with(|database| database.commit(commit, entry, staged))?;
        let mut end = self.end();
        end.staged = staged;
        if commit.is_an_entry() {
            end.entry = entry;
            end.tail.restart();
            self.lock.note_entry(entry);
        }
        Ok(())
    }

    /// Takes a checkpoint of the state after the last commit, which the next commits store between
    /// them. It is given up if one of those fails, or has a checkpoint of its own.
    pub fn stage(&self, write: impl FnOnce(&mut Writer<'_>)) -> Result<(), Error> {
        let (directory, next_entry) = (self.path.with_file_name("."), self.end().entry + 1);
        self.end().staged = Some(Staged::write(&directory, next_entry, write)?);
        Ok(())
    }

    pub fn has_staged(&self) -> bool {
        self.end().staged.is_some()
    }

    /// A copy of the database as it stands, in a file that has no name. Commits wait meanwhile, but
    /// not for the copy of the `history`, which is made afterwards and so lacks no batch.
    pub fn copy(
        &self,
        history: impl FnOnce() -> Result<File, Error>,
        ledger: Option<File>,
    ) -> Result<File, Error> {
        let _turn = self.copying.lock();
        unnamed_copy(&self.path, |path| {
            self.with(|database| copy_into(database, path))?;
            enclosure::enclose(path, history()?, ledger)
        })
    }

    /// Leaves the database as one whole file. Nothing can be read or stored afterwards.
    pub fn close(&self) {
        if let Some(database) = self.database().take() {
            database.close();
            let tail = &mut self.end().tail;
            if tail.is_empty() {
                tail.remove();
            }
        }
    }

    pub fn is_damaged(&self) -> bool {
        self.database().is_none() || !self.path.exists()
    }

    /// Moves a damaged database aside, and starts one with what can be read of its backlogs.
    /// Returns where the damaged one is, unless it has gone.
    pub fn replace(&self) -> Result<Option<PathBuf>, Error> {
        let mut database = self.database();
        *database = None;
        let kept = self
            .path
            .exists()
            .then(|| keep_aside(&self.path))
            .transpose()?;
        let mut end = self.end();
        (end.entry, end.staged) = (0, None);
        end.tail.remove();
        self.lock.note_entry(0);
        let fresh = database.insert(Database::open(&self.path)?);
        if let Some(kept) = &kept
            && let Err(error) = fresh.salvage(kept)
        {
            tracing::warn!(%error, "not every undelivered record could be saved from the damage");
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

    fn end(&self) -> MutexGuard<'_, End> {
        self.end.lock().unwrap_or_else(PoisonError::into_inner)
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
