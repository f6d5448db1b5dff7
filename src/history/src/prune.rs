//! Keeps the history within its age and size. The present stock is never touched.

use rusqlite::Connection;
use tagwarden_model::Time;
use tagwarden_store::Error;

use crate::database::{Extent, Progress};
use crate::{passages, records, stock};

/// Rows of each table go this many at a time, and for size no more than a share of the records.
const MOST_AT_ONCE: usize = 2000;
const LARGEST_SHARE: u64 = 20;

/// Deletes some of what was stored `before` a time, or of the oldest while the history takes more
/// than `max_size`. Returns whether there was any.
pub fn step(
    connection: &Connection,
    progress: &mut Progress,
    before: Time,
    max_size: u64,
) -> Result<bool, Error> {
    let extent = Extent::of(connection)?;
    let (before, most) = match extent.bytes > max_size {
        true => (
            Time::MAX,
            MOST_AT_ONCE.min(1 + (extent.records / LARGEST_SHARE) as usize),
        ),
        false => (before, MOST_AT_ONCE),
    };
    let last = records::delete_oldest(connection, before, most)?;
    passages::delete_oldest(connection, last.unwrap_or(before))?;
    let mut has_deleted = last.is_some();
    // A stay ends with an event, so there are about as many to delete.
    while stock::delete_oldest(connection, progress, last.unwrap_or(before), MOST_AT_ONCE)? {
        has_deleted = true;
        if last.is_none() {
            break;
        }
    }
    Ok(has_deleted)
}

/// Gives back the free pages that the file has beyond `max_size`.
pub fn shrink(connection: &Connection, max_size: u64) -> rusqlite::Result<()> {
    let query = "SELECT min(freelist_count, page_count - ? / page_size)
                 FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let limit = i64::try_from(max_size).unwrap_or(i64::MAX);
    match connection.query_row(query, [limit], |row| row.get::<_, i64>(0))? {
        // It frees a page for each row that is asked of it.
        excess @ 1.. => connection.pragma(None, "incremental_vacuum", excess, |_| Ok(())),
        _ => Ok(()),
    }
}
