//! The file that keeps a second daemon out, and that remembers how far the database had got.
//!
//! SQLite takes a log that is damaged or missing for a crash, and an empty file for a new database.
//! Only a number that is kept elsewhere shows that something has gone.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;

use crate::error::Error;

/// The system lets go of it however the process ends.
pub struct Lock(File);

impl Lock {
    pub fn take(directory: &Path) -> Result<Self, Error> {
        const OWNER_AND_GROUP: u32 = 0o750;

        fs::DirBuilder::new()
            .recursive(true)
            .mode(OWNER_AND_GROUP)
            .create(directory)?;
        let mut options = File::options();
        options.create(true).truncate(false).read(true).write(true);
        let file = options.open(directory.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::InUse),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn last_entry(&self) -> i64 {
        let text = std::io::read_to_string(&self.0).unwrap_or_default();
        text.trim().parse().unwrap_or(0)
    }

    /// It is not synced, and may fail: a number that is too low raises no false alarm.
    pub fn note_entry(&self, entry: i64) {
        let _ = (self.0).write_all_at(format!("{entry:20}\n").as_bytes(), 0);
    }
}
