//! Files that are kept beside a database.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::Error;

/// `path` with text added to its last part.
pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The first of `path.{word}1`, `path.{word}2` and so on that does not exist.
pub fn unused_name(path: &Path, word: &str) -> PathBuf {
    let mut number = 1;
    loop {
        let name = suffixed(path, &format!(".{word}{number}"));
        if !name.exists() {
            return name;
        }
        number += 1;
    }
}

/// Renames a damaged database. The log goes first: beside a new database, it would be thrown away.
pub fn keep_aside(database: &Path) -> io::Result<PathBuf> {
    let kept = unused_name(database, "damaged-");
    for suffix in ["-wal", ""] {
        match fs::rename(suffixed(database, suffix), suffixed(&kept, suffix)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(kept)
}

/// Lets `write` make a file beside the database, and takes its name away.
pub fn unnamed_copy(
    database: &Path,
    write: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<File, Error> {
    let path = suffixed(database, ".copy");
    let _ = fs::remove_file(&path);
    let file = write(&path).and_then(|()| Ok(File::open(&path)?));
    let _ = fs::remove_file(&path);
    file
}
