//! The SQL. Every blob has a checksum, since SQLite checks only its own structure.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};
use xxhash_rust::xxh3::xxh3_64;

use super::{Backlog, Chunk, Error, FORMAT, Mark, Parts, Progress, refuse_newer};

/// "TagW", in the header field that SQLite keeps for the file's owner.
const APPLICATION_ID: u32 = 0x5461_6757;

/// Larger pages need fewer system calls for a busy journal, but make each small commit dearer.
/// With the exclusive lock, the log's index is in memory and any file system will do.
const SETTINGS: &str = "
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 33554432;
    PRAGMA temp_store = MEMORY;";

const SCHEMA: &str = "
    CREATE TABLE checkpoint (part INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);
    CREATE TABLE journal (entry INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);
    CREATE TABLE backlogs (
        output TEXT PRIMARY KEY,
        position_bytes INTEGER, position_records INTEGER, end_bytes INTEGER, end_records INTEGER
    ) WITHOUT ROWID;
    CREATE TABLE chunks (
        output TEXT, end_bytes INTEGER, end_records INTEGER, checksum INTEGER, bytes BLOB,
        UNIQUE (output, end_bytes)
    );";

pub struct Database(Connection);

impl Database {
    pub fn open(path: &Path) -> Result<Self, Error> {
        refuse_newer(version_in_header(path).unwrap_or(0))?;
        let connection = Self::connect(path, OpenFlags::default())?.0;
        let number = |pragma| connection.pragma_query_value(None, pragma, |row| row.get(0));
        let (owner, version): (u32, u32) = (number("application_id")?, number("user_version")?);
        refuse_newer(version)?;
        let is_new = number("schema_version")? == 0;
        if !is_new && owner != APPLICATION_ID {
            return Err(Error::Damaged("it is not a tagwarden database".into()));
        }
        connection.execute_batch(SETTINGS)?;
        if is_new {
            connection.execute_batch(&format!(
                "BEGIN; {SCHEMA}
                 PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};
                 COMMIT;"
            ))?;
        }
        Ok(Self(connection))
    }

    /// Dropping the connection leaves the files exactly as a crash would, so that a database
    /// that is damaged or too new is not written to.
    fn connect(path: &Path, flags: OpenFlags) -> Result<Self, Error> {
        let connection = Connection::open_with_flags(path, flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        Ok(Self(connection))
    }

    /// Folds the log into the main file. If that fails, the log is still there for the next start.
    pub fn close(self) {
        let _ = (self.0).set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
    }

    pub fn checkpoint(&self) -> Result<Option<Vec<u8>>, Error> {
        let mut whole = Vec::new();
        let query = "SELECT checksum, bytes FROM checkpoint ORDER BY part";
        self.each_blob(query, |part| {
            whole.extend_from_slice(part);
            Ok(())
        })?;
        Ok(Some(whole).filter(|whole| !whole.is_empty()))
    }

    pub fn journal(&self, replay: impl FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        self.each_blob("SELECT checksum, bytes FROM journal ORDER BY entry", replay)
    }

    fn each_blob(
        &self,
        query: &str,
        mut take: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut statement = self.0.prepare(query)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            take(checked_blob(row)?)?;
        }
        Ok(())
    }

    pub fn backlogs(&self) -> Result<Vec<Backlog>, Error> {
        let mut statement = self.0.prepare("SELECT * FROM backlogs")?;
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
        &self,
        output: &str,
        position: Mark,
        enough: impl Fn(Mark) -> bool,
    ) -> Result<Vec<Chunk>, Error> {
        let mut statement = self.0.prepare_cached(
            "SELECT checksum, bytes, end_bytes, end_records FROM chunks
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

    pub fn mark_from(&self, output: &str, bytes: u64) -> Result<Option<Mark>, Error> {
        let mut statement = self.0.prepare_cached(
            "SELECT end_bytes, end_records FROM chunks
             WHERE output = ? AND end_bytes >= ? ORDER BY end_bytes LIMIT 1",
        )?;
        let found = statement.query_row(params![output, bytes.cast_signed()], |row| mark(row, 0));
        Ok(found.optional()?)
    }

    pub fn commit(
        &mut self,
        progress: Progress<'_>,
        backlogs: &[(Backlog, Vec<Chunk>)],
    ) -> Result<(), Error> {
        let transaction = self.0.transaction()?;
        for (backlog, chunks) in backlogs {
            write_backlog(&transaction, backlog)?;
            for chunk in chunks {
                write_chunk(&transaction, &backlog.output, chunk)?;
            }
        }
        let append = |statement, bytes: &[u8]| {
            let mut statement = transaction.prepare_cached(statement)?;
            statement.execute(params![checksum(bytes), bytes])?;
            Ok(())
        };
        match progress {
            Progress::Journal([]) => {}
            Progress::Journal(entry) => append("INSERT INTO journal VALUES (NULL, ?, ?)", entry)?,
            Progress::Checkpoint(write) => {
                transaction.execute_batch("DELETE FROM checkpoint; DELETE FROM journal;")?;
                let mut store =
                    |part: &[u8]| append("INSERT INTO checkpoint VALUES (NULL, ?, ?)", part);
                let mut parts = Parts::new(&mut store);
                write(&mut parts);
                parts.finish()?;
            }
        }
        Ok(transaction.commit()?)
    }

    /// Copies what can be read of a damaged database's backlogs. Each chunk is fetched on its
    /// own, so that a bad page costs only the chunks that are on it.
    pub fn salvage(&mut self, damaged: &Path) -> Result<(), Error> {
        let damaged = Self::connect(damaged, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        damaged.0.execute_batch("PRAGMA query_only = ON")?;
        let rows = (damaged.chunk_rows("INDEXED BY sqlite_autoindex_chunks_1"))
            .or_else(|_| damaged.chunk_rows("NOT INDEXED"))?;
        let backlogs = damaged.backlogs()?;
        let transaction = self.0.transaction()?;
        for backlog in &backlogs {
            write_backlog(&transaction, backlog)?;
        }
        let mut outcome = Ok(());
        for row in rows {
            match damaged.chunk_at(row) {
                Ok((output, chunk)) => write_chunk(&transaction, &output, &chunk)?,
                Err(error) => outcome = Err(error),
            }
        }
        transaction.commit()?;
        outcome
    }

    fn chunk_rows(&self, by_way_of: &str) -> rusqlite::Result<Vec<i64>> {
        let mut statement = (self.0).prepare(&format!("SELECT rowid FROM chunks {by_way_of}"))?;
        statement.query_map([], |row| row.get(0))?.collect()
    }

    fn chunk_at(&self, row: i64) -> Result<(String, Chunk), Error> {
        let query = "SELECT checksum, bytes, end_bytes, end_records, output FROM chunks
                     WHERE rowid = ?";
        (self.0).query_row_and_then(query, [row], |row| Ok((row.get(4)?, chunk(row)?)))
    }

    pub fn limit_pages(&self, pages: u32) {
        self.0.pragma_update(None, "max_page_count", pages).unwrap();
    }
}

/// Looks before SQLite does, because a newer file may use what this SQLite takes for damage.
fn version_in_header(path: &Path) -> Option<u32> {
    const USER_VERSION_AT: usize = 60;
    const APPLICATION_ID_AT: usize = 68;

    let mut header = [0; 100];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    let field = |at: usize| header[at..].first_chunk().copied().map(u32::from_be_bytes);
    field(USER_VERSION_AT).filter(|_| field(APPLICATION_ID_AT) == Some(APPLICATION_ID))
}

/// Notes the position, and forgets the chunks before it.
fn write_backlog(connection: &Connection, backlog: &Backlog) -> Result<(), Error> {
    let Backlog { position, end, .. } = backlog;
    let output = backlog.output.as_str();
    let marks = [position.bytes, position.records, end.bytes, end.records].map(u64::cast_signed);
    connection
        .prepare_cached("REPLACE INTO backlogs VALUES (?, ?, ?, ?, ?)")?
        .execute(params![output, marks[0], marks[1], marks[2], marks[3]])?;
    connection
        .prepare_cached("DELETE FROM chunks WHERE output = ? AND end_bytes <= ?")?
        .execute(params![output, position.bytes.cast_signed()])?;
    Ok(())
}

fn write_chunk(connection: &Connection, output: &str, chunk: &Chunk) -> Result<(), Error> {
    connection
        .prepare_cached("REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)")?
        .execute(params![
            output,
            chunk.end.bytes.cast_signed(),
            chunk.end.records.cast_signed(),
            checksum(&chunk.bytes),
            &chunk.bytes[..]
        ])?;
    Ok(())
}

fn checksum(bytes: &[u8]) -> i64 {
    xxh3_64(bytes).cast_signed()
}

/// For a row that begins with a checksum and its bytes.
fn checked_blob<'a>(row: &'a Row<'_>) -> Result<&'a [u8], Error> {
    let bytes = row.get_ref(1)?.as_blob()?;
    if checksum(bytes) != row.get::<_, i64>(0)? {
        return Err(Error::Damaged("a checksum does not match".into()));
    }
    Ok(bytes)
}

fn chunk(row: &Row<'_>) -> Result<Chunk, Error> {
    Ok(Chunk {
        bytes: Bytes::copy_from_slice(checked_blob(row)?),
        end: mark(row, 2)?,
    })
}

fn mark(row: &Row<'_>, first_column: usize) -> rusqlite::Result<Mark> {
    Ok(Mark {
        bytes: row.get::<_, i64>(first_column)?.cast_unsigned(),
        records: row.get::<_, i64>(first_column + 1)?.cast_unsigned(),
    })
}
