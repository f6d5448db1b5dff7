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
    /// Appends to the journal.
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
        connection.prepare("SELECT checksum, bytes, format, entry FROM journal ORDER BY entry")?;
    let (mut rows, mut expected) = (statement.query([])?, None);
    while let Some(row) = rows.next()? {
        let entry: i64 = row.get(3)?;
        if expected.replace(entry + 1).is_some_and(|it| it != entry) {
            return Err(Error::Damaged("part of the journal is missing".into()));
        }
        match blob::checked(row)? {
            [] => {}
            block => take(row.get(2)?, block)?,
        }
    }
    Ok(())
}

/// Entries are numbered for as long as the database lasts. Before the first, this is 0.
pub fn last_entry(connection: &Connection) -> Result<i64, Error> {
    Ok(
        connection.query_row("SELECT coalesce(max(entry), 0) FROM journal", [], |row| {
            row.get(0)
        })?,
    )
}

/// Makes the journal's next `entry`, which is empty after a checkpoint.
pub fn write(connection: &Connection, entry: i64, progress: Progress<'_>) -> Result<(), Error> {
    let block = match progress {
        Progress::Journal(block) => block,
        Progress::Checkpoint(write) => {
            connection.execute_batch("DELETE FROM journal")?;
            replace_checkpoint(connection, write)?;
            &[]
        }
    };
    let mut insert = connection.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?)")?;
    insert.execute(params![entry, blob::checksum(block), block, FORMAT])?;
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
