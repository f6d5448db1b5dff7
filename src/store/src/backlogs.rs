//! The tables of the records that outputs have still to deliver.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Row, params};
use tagwarden_format::Load;
use tagwarden_model::{Name, Record};

use crate::blob;
use crate::error::Error;

pub const SCHEMA: &str = "
    CREATE TABLE backlogs (
        output TEXT PRIMARY KEY,
        position_bytes INTEGER, position_records INTEGER, end_bytes INTEGER, end_records INTEGER
    ) WITHOUT ROWID;
    CREATE TABLE chunks (
        output TEXT, end_bytes INTEGER, end_records INTEGER, checksum INTEGER, bytes BLOB,
        format INTEGER,
        UNIQUE (output, end_bytes)
    );";

/// A place in an output's stream: how much comes before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub bytes: u64,
    pub records: u64,
}

/// Some consecutive records for one output.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub end: Mark,
    /// That in which `bytes` were written.
    pub format: u32,
    pub bytes: Bytes,
}

/// The part of an output's stream that has still to be delivered.
#[derive(Clone, Debug, PartialEq)]
pub struct Backlog {
    pub output: Name,
    pub position: Mark,
    pub end: Mark,
}

impl Chunk {
    pub fn records(&self) -> Result<Vec<Record>, Error> {
        Ok(tagwarden_format::records(self.format, &self.bytes)?.load())
    }
}

pub fn all(connection: &Connection) -> Result<Vec<Backlog>, Error> {
    let mut statement = connection.prepare("SELECT * FROM backlogs")?;
    let backlogs = statement.query_map([], |row| {
        Ok(Backlog {
            output: row.get::<_, String>(0)?.into(),
            position: mark(row, 1)?,
            end: mark(row, 3)?,
        })
    })?;
    Ok(backlogs.collect::<Result<_, _>>()?)
}

pub fn chunks(
    connection: &Connection,
    output: &str,
    position: Mark,
    enough: impl Fn(Mark) -> bool,
) -> Result<Vec<Chunk>, Error> {
    let mut statement = connection.prepare_cached(
        "SELECT checksum, bytes, end_bytes, end_records, format FROM chunks
         WHERE output = ? AND end_bytes > ? ORDER BY end_bytes",
    )?;
    let mut rows = statement.query(params![output, position.bytes.cast_signed()])?;
    let mut chunks: Vec<Chunk> = Vec::new();
    while !chunks.last().is_some_and(|last| enough(last.end))
        && let Some(row) = rows.next()?
    {
        chunks.push(chunk(row)?);
    }
    Ok(chunks)
}

pub fn mark_from(connection: &Connection, output: &str, bytes: u64) -> Result<Option<Mark>, Error> {
    let mut statement = connection.prepare_cached(
        "SELECT end_bytes, end_records FROM chunks
         WHERE output = ? AND end_bytes >= ? ORDER BY end_bytes LIMIT 1",
    )?;
    let found = statement.query_row(params![output, bytes.cast_signed()], |row| mark(row, 0));
    Ok(found.optional()?)
}

/// Notes the position, forgets the chunks before it, and adds the `new` ones.
pub fn write(connection: &Connection, backlog: &Backlog, new: &[Chunk]) -> Result<(), Error> {
    let Backlog { position, end, .. } = backlog;
    let output = backlog.output.as_str();
    let marks = [position.bytes, position.records, end.bytes, end.records].map(u64::cast_signed);
    connection
        .prepare_cached("REPLACE INTO backlogs VALUES (?, ?, ?, ?, ?)")?
        .execute(params![output, marks[0], marks[1], marks[2], marks[3]])?;
    connection
        .prepare_cached("DELETE FROM chunks WHERE output = ? AND end_bytes <= ?")?
        .execute(params![output, position.bytes.cast_signed()])?;
    new.iter()
        .try_for_each(|chunk| write_chunk(connection, output, chunk))
}

/// Copies what can be read of a damaged database's backlogs, and returns the last error that cost
/// a chunk. Each is fetched on its own, so that a bad page costs only the chunks that are on it.
pub fn salvage(damaged: &Connection, fresh: &Connection) -> Result<Option<Error>, Error> {
    let rows_by = |way: &str| -> rusqlite::Result<Vec<i64>> {
        let mut statement = damaged.prepare(&format!("SELECT rowid FROM chunks {way}"))?;
        statement.query_map([], |row| row.get(0))?.collect()
    };
    let rows =
        rows_by("INDEXED BY sqlite_autoindex_chunks_1").or_else(|_| rows_by("NOT INDEXED"))?;
    for backlog in all(damaged)? {
        write(fresh, &backlog, &[])?;
    }
    // Chunks did not say their format in format 1.
    let has_format = damaged.column_exists(None, "chunks", "format")?;
    let format = if has_format { "format" } else { "1" };
    let query = format!(
        "SELECT checksum, bytes, end_bytes, end_records, {format}, output FROM chunks WHERE rowid = ?"
    );
    let mut last_error = None;
    for row in rows {
        let read = |row: &Row<'_>| Ok((row.get::<_, String>(5)?, chunk(row)?));
        match damaged.query_row_and_then(&query, [row], read) {
            Ok((output, chunk)) => write_chunk(fresh, &output, &chunk)?,
            Err(error) => last_error = Some(error),
        }
    }
    Ok(last_error)
}

fn write_chunk(connection: &Connection, output: &str, chunk: &Chunk) -> Result<(), Error> {
    connection
        .prepare_cached("REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![
            output,
            chunk.end.bytes.cast_signed(),
            chunk.end.records.cast_signed(),
            blob::checksum(&chunk.bytes),
            &chunk.bytes[..],
            chunk.format,
        ])?;
    Ok(())
}

fn chunk(row: &Row<'_>) -> Result<Chunk, Error> {
    Ok(Chunk {
        bytes: Bytes::copy_from_slice(blob::checked(row)?),
        end: mark(row, 2)?,
        format: row.get(4)?,
    })
}

fn mark(row: &Row<'_>, first_column: usize) -> rusqlite::Result<Mark> {
    Ok(Mark {
        bytes: row.get::<_, i64>(first_column)?.cast_unsigned(),
        records: row.get::<_, i64>(first_column + 1)?.cast_unsigned(),
    })
}
