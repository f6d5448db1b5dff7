//! The history's SQLite file: where it is, its tables, and how far it has got.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use tagwarden_format::FORMAT;
use tagwarden_model::Time;
use tagwarden_site::Size;
use tagwarden_store::{self as store, Error, Store};

use crate::{passages, records, stock};

/// "TagH", in the header field that SQLite keeps for the file's owner.
const APPLICATION_ID: u32 = 0x5461_6748;

const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA cache_size = -16000;
    PRAGMA temp_store = MEMORY;";

/// `identity` is random, and tells this history's cursors from those of one that it has replaced.
const SCHEMA: &str = "
    CREATE TABLE progress (
        stamp INTEGER, next_number INTEGER, clock INTEGER, stock_from INTEGER, identity INTEGER
    );";

/// In memory there is no log, so the writer and the readers take turns.
const LONGEST_TURN: Duration = Duration::from_secs(60);

pub enum Location {
    File(PathBuf),
    /// Lasts for as long as the writer's connection.
    Memory(String),
}

impl Location {
    pub fn beside(store: Option<&Store>) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);

        match store {
            Some(store) => Self::File(store.history_path()),
            None => Self::Memory(format!(
                "file:/history-{}?vfs=memdb",
                OPENED.fetch_add(1, Ordering::Relaxed)
            )),
        }
    }

    pub fn usual_size(&self) -> Size {
        match self {
            Self::File(_) => Size(1_000_000_000),
            Self::Memory(_) => Size(64_000_000),
        }
    }

    /// To a database that exists.
    pub fn connect(&self) -> Result<Connection, Error> {
        self.connect_with(OpenFlags::empty())
    }

    fn connect_with(&self, flags: OpenFlags) -> Result<Connection, Error> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = match self {
            Self::File(path) => Connection::open_with_flags(std::path::absolute(path)?, flags),
            Self::Memory(uri) => {
                Connection::open_with_flags(uri, flags | OpenFlags::SQLITE_OPEN_URI)
            }
        }?;
        connection.busy_timeout(LONGEST_TURN)?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(connection)
    }

    /// For the writer. It makes the tables if there are none.
    pub fn create(&self) -> Result<Connection, Error> {
        let connection = self.connect_with(OpenFlags::SQLITE_OPEN_CREATE)?;
        let number =
            |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0));
        if number("application_id")? == APPLICATION_ID {
            store::refuse_newer(number("user_version")?)?;
            connection.execute_batch(SETTINGS)?;
        } else if number("schema_version")? == 0 || !connection.table_exists(None, "progress")? {
            let (schema, start) = (
                [SCHEMA, records::SCHEMA, stock::SCHEMA, passages::SCHEMA].concat(),
                i64::MIN,
            );
            connection.execute_batch(&format!(
                "PRAGMA auto_vacuum = INCREMENTAL; {SETTINGS}
                 BEGIN; {schema}
                 INSERT INTO progress VALUES ({start}, 1, {start}, NULL, random());
                 PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};
                 COMMIT;"
            ))?;
        } else {
            return Err(Error::Damaged("it is not a tagwarden history".into()));
        }
        Ok(connection)
    }

    pub fn copy(&self) -> Result<File, Error> {
        match self {
            Self::File(path) => {
                store::unnamed_copy(path, |copy| store::copy_into(&self.connect()?, copy))
            }
            Self::Memory(_) => Err(Error::Other("the history is not on disk".into())),
        }
    }
}

/// How far the history has got. It changes in the same transaction as the tables.
#[derive(Clone, Copy, PartialEq)]
pub struct Progress {
    /// Of the last batch that was taken in.
    pub stamp: Time,
    /// Of the next record. Numbers are never used again, so cursors stay good.
    pub next_number: i64,
    /// The time of the stock's latest change.
    pub clock: Time,
    /// The earliest time at which the whole stock is known. `None` before the first census.
    pub stock_from: Option<Time>,
}

impl Progress {
    pub fn read(connection: &Connection) -> rusqlite::Result<Self> {
        connection
            .prepare_cached("SELECT * FROM progress")?
            .query_row([], |row| {
                Ok(Self {
                    stamp: Time::from_micros(row.get(0)?),
                    next_number: row.get(1)?,
                    clock: Time::from_micros(row.get(2)?),
                    stock_from: row.get::<_, Option<i64>>(3)?.map(Time::from_micros),
                })
            })
    }

    pub fn write(self, connection: &Connection) -> rusqlite::Result<()> {
        let update = "UPDATE progress SET stamp = ?, next_number = ?, clock = ?, stock_from = ?";
        let stock_from = self.stock_from.map(Time::micros);
        let values = (
            self.stamp.micros(),
            self.next_number,
            self.clock.micros(),
            stock_from,
        );
        connection.prepare_cached(update)?.execute(values).map(drop)
    }
}

/// How much the history holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    pub records: u64,
    /// Those in use, the stock's included.
    pub bytes: u64,
    /// When the oldest record was stored.
    pub from: Option<Time>,
}

impl Extent {
    pub fn of(connection: &Connection) -> rusqlite::Result<Self> {
        let query = "
            SELECT next_number - coalesce((SELECT min(number) FROM records), next_number),
                   (page_count - freelist_count) * page_size,
                   (SELECT stamp FROM records ORDER BY number LIMIT 1)
            FROM progress, pragma_page_count, pragma_freelist_count, pragma_page_size";
        connection.prepare_cached(query)?.query_row([], |row| {
            Ok(Self {
                records: row.get::<_, i64>(0)?.cast_unsigned(),
                bytes: row.get::<_, i64>(1)?.cast_unsigned(),
                from: row.get::<_, Option<i64>>(2)?.map(Time::from_micros),
            })
        })
    }
}
