//! From a state directory in format 1 to one in format 2.
//!
//! A copy is kept first, and then one transaction makes the change, so a crash at any point leaves
//! a whole database in one format or the other. Only the checkpoint is written again: the journal
//! and the backlogs stay as they are, and each of their rows says its format.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use tagwarden_format::v1;

use crate::error::Error;
use crate::journal;
use crate::paths::suffixed;

/// Copies the database and its log into a folder beside them, which it returns. No connection may
/// be open, since closing any descriptor of a file lets go of SQLite's locks on it.
pub fn keep_copy(database: &Path) -> Result<PathBuf, Error> {
    let folder = database.with_file_name("format-1");
    let partial = suffixed(&folder, ".partial");
    copy_into(database, &partial, &folder).map_err(|error| {
        let _ = fs::remove_dir_all(&partial);
        Error::Other(format!(
            "it is in an earlier format, and has been left untouched, because the copy that comes \
             before an upgrade cannot be made in {}: {error}",
            folder.display()
        ))
    })?;
    Ok(folder)
}

/// The folder gets its name only once it is whole. An earlier one is of an earlier state.
fn copy_into(database: &Path, partial: &Path, folder: &Path) -> io::Result<()> {
    let remove = |folder: &Path| {
        if folder.exists() {
            fs::remove_dir_all(folder)
        } else {
            Ok(())
        }
    };
    remove(partial)?;
    fs::create_dir(partial)?;
    for file in [database.to_owned(), suffixed(database, "-wal")] {
        if let Some(name) = file.file_name().filter(|_| file.exists()) {
            fs::copy(&file, partial.join(name))?;
            File::open(partial.join(name))?.sync_all()?;
        }
    }
    File::open(partial)?.sync_all()?;
    remove(folder)?;
    fs::rename(partial, folder)?;
    File::open(folder.join(".."))?.sync_all()
}

pub fn from_format_1(connection: &mut Connection) -> Result<(), Error> {
    let transaction = connection.transaction()?;
    let mut checkpoint = Vec::new();
    journal::each_part(&transaction, i64::MIN..=i64::MAX, |part| {
        checkpoint.extend_from_slice(part);
        Ok(())
    })?;
    if !checkpoint.is_empty() {
        journal::replace_checkpoint(&transaction, |out| v1::upgrade_checkpoint(&checkpoint, out))??;
    }
    transaction.execute_batch(
        "ALTER TABLE journal ADD COLUMN format INTEGER DEFAULT 1;
         ALTER TABLE chunks ADD COLUMN format INTEGER DEFAULT 1;
         ALTER TABLE backlogs ADD COLUMN checksum INTEGER;
         PRAGMA user_version = 2;",
    )?;
    Ok(transaction.commit()?)
}
