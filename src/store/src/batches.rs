//! The table of what the history has still to take in.

use bytes::Bytes;
use rusqlite::{Connection, Row, params};
use tagwarden_model::Time;

use crate::blob;
use crate::error::Error;

pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS batches (stamp INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);";

/// Some consecutive entries for the history.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    /// About when it was made, and always later than the one before.
    pub stamp: Time,
    pub bytes: Bytes,
}

/// How a commit changes the table.
#[derive(Clone, Copy)]
pub struct Batches<'a> {
    pub new: &'a [Batch],
    /// The history has all up to this stamp on disk.
    pub taken: Time,
}

impl Batches<'_> {
    pub const NONE: Self = Self {
        new: &[],
        taken: Time::MIN,
    };
}

pub fn write(connection: &Connection, batches: Batches<'_>) -> Result<(), Error> {
    let mut delete = connection.prepare_cached("DELETE FROM batches WHERE stamp <= ?")?;
    delete.execute([batches.taken.micros()])?;
    let mut insert = connection.prepare_cached("REPLACE INTO batches VALUES (?, ?, ?)")?;
    for Batch { stamp, bytes } in batches.new {
        insert.execute(params![
            stamp.micros(),
            blob::checksum(bytes) ^ stamp.micros(),
            &bytes[..]
        ])?;
    }
    Ok(())
}

/// Those that follow `stamp`, until they hold `enough` bytes or there are no more.
pub fn after(connection: &Connection, stamp: Time, enough: usize) -> Result<Vec<Batch>, Error> {
    let mut statement =
        connection.prepare_cached("SELECT * FROM batches WHERE stamp > ? ORDER BY stamp")?;
    let (mut rows, mut batches, mut bytes) = (statement.query([stamp.micros()])?, Vec::new(), 0);
    while bytes < enough
        && let Some(row) = rows.next()?
    {
        let batch = batch(row)?;
        bytes += batch.bytes.len();
        batches.push(batch);
    }
    Ok(batches)
}

/// The last stamp, and the bytes of those that follow `stamp`.
pub fn extent(connection: &Connection, stamp: Time) -> Result<(Time, u64), Error> {
    let query = "SELECT coalesce(max(stamp), ?1), coalesce(sum(length(bytes)), 0)
                 FROM batches WHERE stamp > ?1";
    let (last, bytes): (i64, i64) =
        connection.query_row(query, [stamp.micros()], |row| row.try_into())?;
    Ok((Time::from_micros(last), bytes.cast_unsigned()))
}

/// Copies those of a damaged database that can be read.
pub fn salvage(damaged: &Connection, fresh: &Connection) -> Result<(), Error> {
    let Ok(mut statement) = damaged.prepare("SELECT * FROM batches") else {
        return Ok(());
    };
    for batch in statement.query_and_then([], batch)?.flatten() {
        write(
            fresh,
            Batches {
                new: &[batch],
                ..Batches::NONE
            },
        )?;
    }
    Ok(())
}

fn batch(row: &Row<'_>) -> Result<Batch, Error> {
    let (stamp, bytes): (i64, _) = (row.get(0)?, row.get_ref(2)?.as_blob()?);
    blob::compare(row.get(1)?, blob::checksum(bytes) ^ stamp)?;
    Ok(Batch {
        stamp: Time::from_micros(stamp),
        bytes: Bytes::copy_from_slice(bytes),
    })
}
