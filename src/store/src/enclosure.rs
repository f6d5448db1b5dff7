//! Another file inside a copy of the database, so that a backup is one file.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use rusqlite::{Connection, params};

use crate::blob;
use crate::error::Error;
use crate::paths::suffixed;

const PART_BYTES: u64 = 1 << 20;

pub fn enclose(copy: &Path, mut file: File) -> Result<(), Error> {
    let connection = Connection::open(copy)?;
    connection.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         CREATE TABLE enclosure (checksum INTEGER, bytes BLOB);",
    )?;
    let mut insert = connection.prepare("INSERT INTO enclosure VALUES (?, ?)")?;
    let mut part = Vec::new();
    while (&mut file).take(PART_BYTES).read_to_end(&mut part)? > 0 {
        insert.execute(params![blob::checksum(&part), part])?;
        part.clear();
    }
    Ok(())
}

/// Moves what a restored backup encloses to `path`, in place of whatever is there.
pub fn take_out(connection: &Connection, path: &Path) -> Result<(), Error> {
    if !connection.table_exists(None, "enclosure")? {
        return Ok(());
    }
    let partial = suffixed(path, ".partial");
    let mut file = File::create(&partial)?;
    let mut statement = connection.prepare("SELECT * FROM enclosure ORDER BY rowid")?;
    for part in statement.query_and_then([], |row| {
        Ok::<_, Error>(file.write_all(blob::checked(row)?)?)
    })? {
        part?;
    }
    file.sync_all()?;
    for stale in ["-wal", "-shm"] {
        let _ = fs::remove_file(suffixed(path, stale));
    }
    fs::rename(&partial, path)?;
    File::open(path.with_file_name("."))?.sync_all()?;
    Ok(connection.execute_batch("DROP TABLE enclosure; VACUUM")?)
}
