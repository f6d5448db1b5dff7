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
const HISTORY_TABLE: &str = "enclosure";
const LEDGER_TABLE: &str = "enclosed_ledger";

pub fn enclose(copy: &Path, history: File, ledger: Option<File>) -> Result<(), Error> {
    let connection = Connection::open(copy)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    let mut part = Vec::new();
    for (table, file) in [(HISTORY_TABLE, Some(history)), (LEDGER_TABLE, ledger)] {
        let Some(mut file) = file else { continue };
        connection.execute_batch(&format!(
            "CREATE TABLE {table} (checksum INTEGER, bytes BLOB)"
        ))?;
        let mut insert = connection.prepare(&format!("INSERT INTO {table} VALUES (?, ?)"))?;
        while (&mut file).take(PART_BYTES).read_to_end(&mut part)? > 0 {
            insert.execute(params![blob::checksum(&part), part])?;
            part.clear();
        }
    }
    Ok(())
}

/// Moves what a restored backup encloses into `directory`. The history replaces the one that is
/// there. The ledger does not, since the one that is there knows more.
pub fn take_out(connection: &Connection, directory: &Path) -> Result<(), Error> {
    if !connection.table_exists(None, HISTORY_TABLE)? {
        return Ok(());
    }
    extract(connection, HISTORY_TABLE, &directory.join(HISTORY))?;
    let ledger = directory.join(LEDGER);
    if !ledger.try_exists()? {
        // Even a backup with no ledger in it may be older than the first serial.
        File::create(restore_mark(&ledger))?.sync_all()?;
        if connection.table_exists(None, LEDGER_TABLE)? {
            extract(connection, LEDGER_TABLE, &ledger)?;
        }
    }
    File::open(directory.join("."))?.sync_all()?;
    Ok(connection.execute_batch(&format!(
        "DROP TABLE IF EXISTS {LEDGER_TABLE}; DROP TABLE {HISTORY_TABLE}; VACUUM"
    ))?)
}

fn extract(connection: &Connection, table: &str, path: &Path) -> Result<(), Error> {
    let partial = suffixed(path, ".partial");
    let mut file = File::create(&partial)?;
    let mut statement = connection.prepare(&format!("SELECT * FROM {table} ORDER BY rowid"))?;
    for part in statement.query_and_then([], |row| {
        Ok::<_, Error>(file.write_all(blob::checked(row)?)?)
    })? {
        part?;
    }
    file.sync_all()?;
    for stale in ["-wal", "-shm"] {
        let _ = fs::remove_file(suffixed(path, stale));
    }
    Ok(fs::rename(&partial, path)?)
}
