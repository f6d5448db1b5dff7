//! The tables of the engine's state: a checkpoint in parts, and the journal since.

use std::ops::RangeInclusive;

use rusqlite::{Connection, OptionalExtension, params};
use tagwarden_format::{Checkpoint, FORMAT, Writer};

use crate::blob;
use crate::error::Error;

pub const SCHEMA: &str = "
    CREATE TABLE checkpoint (part INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);
    CREATE TABLE journal (entry INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB, format INTEGER);";

/// A database of any earlier making may lack it.
pub const BOUNDS_SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS bounds (
        only INTEGER PRIMARY KEY, checksum INTEGER, first_part INTEGER, last_part INTEGER, first_entry INTEGER
    );";

/// Which rows count. Earlier ones wait to be cleared away, and later parts are of a checkpoint that
/// is not whole.
pub struct Bounds {
    pub first_part: i64,
    pub last_part: i64,
    pub first_entry: i64,
}

impl Bounds {
    /// For as long as none are stored.
    const ALL: Self = Self {
        first_part: 0,
        last_part: i64::MAX,
        first_entry: 0,
    };

    pub fn stored(connection: &Connection) -> Result<Self, Error> {
        let mut statement = connection.prepare_cached("SELECT * FROM bounds")?;
        let Some((_, checksum, first_part, last_part, first_entry)) =
            (statement.query_row([], |row| <(i64, _, _, _, _)>::try_from(row))).optional()?
        else {
            return Ok(Self::ALL);
        };
        let bounds = Self {
            first_part,
            last_part,
            first_entry,
        };
        blob::compare(checksum, bounds.checksum())?;
        Ok(bounds)
    }

    pub fn store(&self, connection: &Connection) -> Result<(), Error> {
        let mut replace =
            connection.prepare_cached("REPLACE INTO bounds VALUES (1, ?, ?, ?, ?)")?;
        replace.execute([
            self.checksum(),
            self.first_part,
            self.last_part,
            self.first_entry,
        ])?;
        Ok(())
    }

    fn checksum(&self) -> i64 {
        let numbers = [self.first_part, self.last_part, self.first_entry];
        blob::checksum(numbers.map(i64::to_le_bytes).as_flattened())
    }
}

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
    let Bounds {
        first_part,
        last_part,
        ..
    } = Bounds::stored(connection)?;
    each_part(connection, first_part..=last_part, |part| {
        Ok(checkpoint.get_or_insert_default().add(part)?)
    })?;
    Ok(checkpoint)
}

pub fn each_part(
    connection: &Connection,
    numbers: RangeInclusive<i64>,
    mut take: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut statement = connection.prepare(
        "SELECT checksum, bytes FROM checkpoint WHERE part BETWEEN ? AND ? ORDER BY part",
    )?;
    statement
        .query_and_then([numbers.start(), numbers.end()], |row| {
            take(blob::checked(row)?)
        })?
        .collect()
}

pub fn blocks(
    connection: &Connection,
    mut take: impl FnMut(u32, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut statement = connection.prepare(
        "SELECT checksum, bytes, format, entry FROM journal WHERE entry >= ? ORDER BY entry",
    )?;
    let first = Bounds::stored(connection)?.first_entry;
    let (mut rows, mut expected) = (statement.query([first])?, (first > 0).then_some(first));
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
            connection.execute_batch("DELETE FROM journal; DELETE FROM bounds")?;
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
    write_parts(write, |part| {
        add_part(connection, blob::checksum(part), part)
    })
}

/// Gives `put` each part of what is written. After a failure the rest is thrown away.
pub fn write_parts<T, E>(
    write: impl FnOnce(&mut Writer<'_>) -> T,
    mut put: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<T, E> {
    let mut outcome = Ok(());
    let written = write(&mut Writer::new(&mut |part| {
        if outcome.is_ok() {
            outcome = put(part);
        }
    }));
    outcome.map(|()| written)
}

/// It takes the number after the last.
pub fn add_part(connection: &Connection, checksum: i64, part: &[u8]) -> Result<(), Error> {
    let mut insert = connection.prepare_cached("INSERT INTO checkpoint VALUES (NULL, ?, ?)")?;
    insert.execute(params![checksum, part])?;
    Ok(())
}

/// Whether it counts or not. Before the first, this is 0.
pub fn last_part(connection: &Connection) -> Result<i64, Error> {
    let query = "SELECT coalesce(max(part), 0) FROM checkpoint";
    Ok(connection.query_row(query, [], |row| row.get(0))?)
}

/// Deletes rows that no longer count, until they are `enough` bytes. The journal's last entry
/// stays, since the next takes its number from it.
pub fn clear_away(connection: &Connection, mut enough: usize) -> Result<(), Error> {
    /// A row costs as much to delete as this many of its bytes do.
    const ROW_BYTES: usize = 1 << 10;

    let bounds = Bounds::stored(connection)?;
    for (table, first) in [
        ("journal", bounds.first_entry),
        ("checkpoint", bounds.first_part),
    ] {
        let mut spent = connection.prepare_cached(&format!(
            "SELECT rowid, length(bytes) FROM {table}
             WHERE rowid < min(?, (SELECT max(rowid) FROM {table})) ORDER BY rowid"
        ))?;
        let (mut rows, mut last) = (spent.query([first])?, None);
        while enough > 0
            && let Some(row) = rows.next()?
        {
            let (number, bytes): (i64, u32) = row.try_into()?;
            (last, enough) = (
                Some(number),
                enough.saturating_sub(ROW_BYTES + bytes as usize),
            );
        }
        drop(rows);
        if let Some(last) = last {
            connection.execute(&format!("DELETE FROM {table} WHERE rowid <= ?"), [last])?;
        }
    }
    Ok(())
}
