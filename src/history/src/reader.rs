//! One consistent look at the history, and the pages that it gives.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::Error;
use crate::database::Location;

/// A page ends early at these, so that no query holds its turn or much memory for long.
const PAGE_TIME: Duration = Duration::from_secs(2);
const PAGE_BYTES: usize = 8 << 20;

pub struct Reader(pub(crate) Connection);

impl Reader {
    pub(crate) fn open(location: &Location) -> Result<Self, Error> {
        let connection = location.connect()?;
        connection.execute_batch("PRAGMA query_only = ON; BEGIN")?;
        Ok(Self(connection))
    }
}

pub struct Page<T, P> {
    pub items: Vec<T>,
    /// Where the next page begins, unless this is the last.
    pub next: Option<P>,
}

impl<T, P> Page<T, P> {
    pub fn map_next<Q>(self, change: impl FnOnce(P) -> Q) -> Page<T, Q> {
        Page {
            items: self.items,
            next: self.next.map(change),
        }
    }
}

/// Fills a page.
pub(crate) struct Pager<T> {
    items: Vec<T>,
    limit: usize,
    bytes: usize,
    looked_at: u32,
    deadline: Instant,
}

impl<T> Pager<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            items: Vec::new(),
            limit,
            bytes: 0,
            looked_at: 0,
            deadline: Instant::now() + PAGE_TIME,
        }
    }

    /// Whether the row in hand is for the next page. A full page goes on looking until a row
    /// `is_wanted`, so that the last page is known to be the last.
    pub fn is_full_before(&mut self, is_wanted: bool) -> bool {
        self.looked_at += 1;
        is_wanted && (self.items.len() >= self.limit || self.bytes >= PAGE_BYTES)
            || self.looked_at.is_multiple_of(1024) && Instant::now() >= self.deadline
    }

    pub fn add_weighing(&mut self, bytes: usize, item: T) {
        self.bytes += bytes;
        self.items.push(item);
    }

    pub fn until<P>(self, next: P) -> Page<T, P> {
        Page {
            items: self.items,
            next: Some(next),
        }
    }

    pub fn end<P>(self) -> Page<T, P> {
        Page {
            items: self.items,
            next: None,
        }
    }
}
