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
        position_bytes INTEGER, position_records INTEGER, end_bytes INTEGER, end_records INTEGER,
        checksum INTEGER
    ) WITHOUT ROWID;
    CREATE TABLE chunks (
        output TEXT, end_bytes INTEGER, end_records INTEGER, checksum INTEGER, bytes BLOB,
        format INTEGER,
        UNIQUE (output, end_bytes)
    );";

/// About what a chunk costs beside its records. It is counted in its stream's bytes.
pub const CHUNK_OVERHEAD: u64 = 64;

/// A place in an output's stream: the bytes of the whole chunks before it, and all the records.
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

impl Backlog {
    fn checksum(&self) -> i64 {
        let Self { position, end, .. } = self;
        let marks = [position.bytes, position.records, end.bytes, end.records];
        blob::checksum_of_place(&self.output, &marks)
    }
}

impl Chunk {
    /// Where it begins, given how many records it has.
    pub fn start(&self, records: usize) -> Mark {
        Mark {
            bytes: (self.end.bytes).saturating_sub(self.bytes.len() as u64 + CHUNK_OVERHEAD),
            records: self.end.records.saturating_sub(records as u64),
        }
    }

    /// In format 1, it did not cover the chunk's place.
    fn checksum(&self, output: &str) -> i64 {
        let place = match self.format {
            1 => 0,
            _ => blob::checksum_of_place(output, &[self.end.bytes, self.end.records]),
        };
        blob::checksum(&self.bytes) ^ place
    }

    pub fn records(&self) -> Result<Vec<Record>, Error> {
        Ok(tagwarden_format::records(self.format, &self.bytes)?.load())
    }
}

pub fn all(connection: &Connection) -> Result<Vec<Backlog>, Error> {
    let mut statement = connection.prepare("SELECT * FROM backlogs")?;
    statement.query_and_then([], backlog)?.collect()
}

/// A row that was written in format 1 has no checksum.
fn backlog(row: &Row<'_>) -> Result<Backlog, Error> {
    let backlog = Backlog {
        output: row.get::<_, String>(0)?.into(),
        position: mark(row, 1)?,
        end: mark(row, 3)?,
    };
    if let Ok(checksum) = row.get(5) {
        blob::compare(checksum, backlog.checksum())?;
    }
    Ok(backlog)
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
        chunks.push(chunk(row, output)?);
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
    if position == end {
        let mut delete = connection.prepare_cached("DELETE FROM backlogs WHERE output = ?")?;
        delete.execute([output])?;
    } else {
        let checksum = backlog.checksum();
        connection
            .prepare_cached("REPLACE INTO backlogs VALUES (?, ?, ?, ?, ?, ?)")?
            .execute(params![
                output, marks[0], marks[1], marks[2], marks[3], checksum
            ])?;
    }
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
    let mut backlogs = readable(damaged).unwrap_or_default();
    let whole = backlogs.len();
    // Chunks did not say their format in format 1.
    let has_format = damaged.column_exists(None, "chunks", "format")?;
    let format = if has_format { "format" } else { "1" };
    let query = format!(
        "SELECT checksum, bytes, end_bytes, end_records, {format}, output FROM chunks WHERE rowid = ?"
    );
    let mut last_error = None;
    for row in rows {
        let read = |row: &Row<'_>| {
            let output = row.get::<_, String>(5)?;
            let chunk = chunk(row, &output)?;
            Ok((
                Name::from(output),
                chunk.start(chunk.records().map_or(0, |it| it.len())),
                chunk,
            ))
        };
        let (output, position, chunk) = match damaged.query_row_and_then(&query, [row], read) {
            Ok(found) => found,
            Err(error) => {
                last_error = Some(error);
                continue;
            }
        };
        write_chunk(fresh, &output, &chunk)?;
        // A backlog whose own row is lost is taken to be all its chunks.
        let end = chunk.end;
        match backlogs.iter().position(|it| it.output == output) {
            Some(known) if known < whole => {}
            Some(known) => {
                let backlog = &mut backlogs[known];
                (backlog.position, backlog.end) =
                    (backlog.position.min(position), backlog.end.max(end));
            }
            None => backlogs.push(Backlog {
                output,
                position,
                end,
            }),
        }
    }
    for backlog in &backlogs {
        write(fresh, backlog, &[])?;
    }
    Ok(last_error)
}

fn readable(damaged: &Connection) -> Result<Vec<Backlog>, Error> {
    let mut statement = damaged.prepare("SELECT * FROM backlogs")?;
    Ok(statement.query_and_then([], backlog)?.flatten().collect())
}

fn write_chunk(connection: &Connection, output: &str, chunk: &Chunk) -> Result<(), Error> {
    connection
        .prepare_cached("REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![
            output,
            chunk.end.bytes.cast_signed(),
            chunk.end.records.cast_signed(),
            chunk.checksum(output),
            &chunk.bytes[..],
            chunk.format,
        ])?;
    Ok(())
}

fn chunk(row: &Row<'_>, output: &str) -> Result<Chunk, Error> {
    let chunk = Chunk {
        bytes: Bytes::copy_from_slice(row.get_ref(1)?.as_blob()?),
        end: mark(row, 2)?,
        format: row.get(4)?,
    };
    blob::compare(row.get(0)?, chunk.checksum(output))?;
    Ok(chunk)
}

fn mark(row: &Row<'_>, first_column: usize) -> rusqlite::Result<Mark> {
    Ok(Mark {
        bytes: row.get::<_, i64>(first_column)?.cast_unsigned(),
        records: row.get::<_, i64>(first_column + 1)?.cast_unsigned(),
    })
}
