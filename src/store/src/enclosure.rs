//! The history and the ledger inside a copy of the database, so that a backup is one file.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use rusqlite::{Connection, params};

use crate::error::Error;
use crate::ledger::{LEDGER, restore_mark};
use crate::paths::suffixed;
use crate::{HISTORY, blob};

const PART_BYTES: u64 = 1 << 20;

pub fn enclose(copy: &Path, history: File, ledger: Option<File>) -> Result<(), Error> {
    let connection = Connection::open(copy)?;
    connection.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         CREATE TABLE enclosure (checksum INTEGER, bytes BLOB, file TEXT);",
    )?;
    let mut insert = connection.prepare("INSERT INTO enclosure VALUES (?, ?, ?)")?;
    let mut part = Vec::new();
    for (name, mut file) in [(HISTORY, history)]
        .into_iter()
        .chain(ledger.map(|it| (LEDGER, it)))
    {
        while (&mut file).take(PART_BYTES).read_to_end(&mut part)? > 0 {
            insert.execute(params![blob::checksum(&part), part, name])?;
            part.clear();
        }
    }
    Ok(())
}

/// Moves what a restored backup encloses into `directory`. The history replaces the one that is
/// there. The ledger does not, since the one that is there knows more.
pub fn take_out(connection: &Connection, directory: &Path) -> Result<(), Error> {
    if !connection.table_exists(None, "enclosure")? {
        return Ok(());
    }
    extract(connection, HISTORY, directory)?;
    if !directory.join(LEDGER).try_exists()? {
        // Even a backup with no ledger in it may be older than the first serial.
        File::create(restore_mark(&directory.join(LEDGER)))?.sync_all()?;
        extract(connection, LEDGER, directory)?;
    }
    File::open(directory.join("."))?.sync_all()?;
    Ok(connection.execute_batch("DROP TABLE enclosure; VACUUM")?)
}

fn extract(connection: &Connection, name: &str, directory: &Path) -> Result<(), Error> {
    let path = directory.join(name);
    let partial = suffixed(&path, ".partial");
    let mut file = File::create(&partial)?;
    let query = "SELECT checksum, bytes FROM enclosure WHERE file = ? ORDER BY rowid";
    let mut statement = connection.prepare(query)?;
    for part in statement.query_and_then([name], |row| {
        Ok::<_, Error>(file.write_all(blob::checked(row)?)?)
    })? {
        part?;
    }
    file.sync_all()?;
    for stale in ["-wal", "-shm"] {
        let _ = fs::remove_file(suffixed(&path, stale));
    }
    Ok(match file.metadata()?.len() {
        0 => fs::remove_file(&partial),
        _ => fs::rename(&partial, path),
    }?)
}
