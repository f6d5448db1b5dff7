//! The tables of the engine's state: a checkpoint in parts, and the journal since.

use rusqlite::{Connection, params};
use tagwarden_format::{Checkpoint, FORMAT, Writer};

use crate::blob;
use crate::error::Error;

pub const SCHEMA: &str = "
    CREATE TABLE checkpoint (part INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);
    CREATE TABLE journal (entry INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB, format INTEGER);";

/// How a commit changes the engine's stored state.
#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// Appends to the journal, unless it is empty.
    Journal(&'a [u8]),
    /// Replaces the checkpoint with what this writes, and empties the journal.
    Checkpoint(&'a dyn Fn(&mut Writer<'_>)),
}

pub fn checkpoint(connection: &Connection) -> Result<Option<Checkpoint>, Error> {
    let mut checkpoint: Option<Checkpoint> = None;
    each_part(connection, |part| {
        Ok(checkpoint.get_or_insert_default().add(part)?)
    })?;
    Ok(checkpoint)
}

pub fn each_part(
    connection: &Connection,
    mut take: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut statement =
        connection.prepare("SELECT checksum, bytes FROM checkpoint ORDER BY part")?;
    statement
        .query_and_then([], |row| take(blob::checked(row)?))?
        .collect()
}

pub fn blocks(
    connection: &Connection,
    mut take: impl FnMut(u32, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut statement =
        connection.prepare("SELECT checksum, bytes, format FROM journal ORDER BY entry")?;
    statement
        .query_and_then([], |row| take(row.get(2)?, blob::checked(row)?))?
        .collect()
}

pub fn write(connection: &Connection, progress: Progress<'_>) -> Result<(), Error> {
    match progress {
        Progress::Journal([]) => {}
        Progress::Journal(block) => {
            let mut insert =
                connection.prepare_cached("INSERT INTO journal VALUES (NULL, ?, ?, ?)")?;
            insert.execute(params![blob::checksum(block), block, FORMAT])?;
        }
        Progress::Checkpoint(write) => {
            connection.execute_batch("DELETE FROM journal")?;
            replace_checkpoint(connection, write)?;
        }
    }
    Ok(())
}

pub fn replace_checkpoint<T>(
    connection: &Connection,
    write: impl FnOnce(&mut Writer<'_>) -> T,
) -> Result<T, Error> {
    connection.execute_batch("DELETE FROM checkpoint")?;
    let mut insert = connection.prepare_cached("INSERT INTO checkpoint VALUES (NULL, ?, ?)")?;
    let mut inserted = Ok(0);
    // After a failure the rest is thrown away.
    let written = write(&mut Writer::new(&mut |part| {
        if inserted.is_ok() {
            inserted = insert.execute(params![blob::checksum(part), part]);
        }
    }));
    inserted?;
    Ok(written)
}
