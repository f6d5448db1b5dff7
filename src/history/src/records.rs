//! The tables of records, and searches in them.
//!
//! Records are numbered in the order in which outputs get them. `mentions` lists the numbers under
//! each [`Term`]. Times are only roughly in order, so `spans` bounds them for each run of numbers.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use rusqlite::{Connection, OptionalExtension, Row, params};
use tagwarden_format::{Item, Load, v2};
use tagwarden_model::{Body, Record, Time};
use tagwarden_store::Error;
use xxhash_rust::xxh3::xxh3_64;

use crate::reader::{Page, Pager};
use crate::trace::{PassageRead, reads_in};
use crate::{Reader, Term};

pub const SCHEMA: &str = "
    CREATE TABLE records (number INTEGER PRIMARY KEY, stamp INTEGER, checksum INTEGER, bytes BLOB);
    CREATE TABLE mentions (term BLOB, number INTEGER, PRIMARY KEY (term, number)) WITHOUT ROWID;
    CREATE TABLE spans (span INTEGER PRIMARY KEY, earliest INTEGER, latest INTEGER, last_stamp INTEGER);";

/// More than any history uses.
const NUMBERS: i64 = 1 << 44;

/// How many numbers a span has.
const SPAN: i64 = 1024;

pub struct Stored {
    /// About when it was committed. This never runs backwards.
    pub stamp: Time,
    pub record: Record,
    /// Of a passage.
    pub reads: Vec<PassageRead>,
}

/// Narrows down the records that are looked at. Its times may let others through.
#[derive(Clone)]
pub struct Search {
    /// A record must have one term of each list.
    pub terms: Vec<Vec<Term>>,
    /// Holds a record's time, or an event's `since`.
    pub times: Range<Time>,
    pub stamps: Range<Time>,
    pub newest_first: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            terms: Vec::new(),
            times: Time::MIN..Time::MAX,
            stamps: Time::MIN..Time::MAX,
            newest_first: false,
        }
    }
}

/// Adds the records of one transaction. They cannot be found until it has [finished](Self::finish).
#[derive(Default)]
pub struct Insertion {
    mentions: Vec<(Term, i64)>,
    /// By span: its earliest and latest time, and its last stamp.
    spans: BTreeMap<i64, [Time; 3]>,
}

impl Insertion {
    /// `bytes` are the record's entry.
    pub fn add(
        &mut self,
        connection: &Connection,
        number: i64,
        stamp: Time,
        bytes: &[u8],
        body: &Body,
    ) -> Result<(), Error> {
        let mut insert = connection.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?)")?;
        insert.execute(params![number, stamp.micros(), checksum(bytes), bytes])?;
        (self.mentions).extend(Term::all_of(body).into_iter().map(|term| (term, number)));
        let since = match body {
            Body::Event(event) => event.since.min(event.time),
            other => other.time(),
        };
        let span = self.spans.entry(number / SPAN);
        let [earliest, latest, last_stamp] = span.or_insert([Time::MAX, Time::MIN, stamp]);
        (*earliest, *latest, *last_stamp) = (since.min(*earliest), body.time().max(*latest), stamp);
        Ok(())
    }

    /// The mentions go in in order, so that each page of their table is visited once.
    pub fn finish(mut self, connection: &Connection) -> Result<(), Error> {
        self.mentions.sort_unstable();
        let mut mention = connection.prepare_cached("INSERT INTO mentions VALUES (?, ?)")?;
        for (term, number) in &self.mentions {
            mention.execute(params![term.bytes(), number])?;
        }
        let mut widen = connection.prepare_cached(
            "INSERT INTO spans VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
             SET earliest = min(earliest, ?2), latest = max(latest, ?3), last_stamp = ?4",
        )?;
        for (span, times) in self.spans {
            let [earliest, latest, last_stamp] = times.map(Time::micros);
            widen.execute([span, earliest, latest, last_stamp])?;
        }
        Ok(())
    }
}

/// Deletes up to `most` of the oldest, of those that were stamped `before` a time. Returns the stamp
/// of the last.
pub fn delete_oldest(
    connection: &Connection,
    before: Time,
    most: usize,
) -> Result<Option<Time>, Error> {
    let mut oldest = connection.prepare_cached("SELECT * FROM records ORDER BY number LIMIT ?")?;
    let mut forget =
        connection.prepare_cached("DELETE FROM mentions WHERE term = ? AND number = ?")?;
    let (mut rows, mut last) = (oldest.query([most as i64])?, None);
    while let Some(row) = rows.next()?
        && row.get::<_, i64>(1)? < before.micros()
    {
        let number: i64 = row.get(0)?;
        last = Some((number, Time::from_micros(row.get(1)?)));
        // A damaged record leaves its mentions behind, and they lead nowhere.
        let Ok(Stored { record, .. }) = stored(row) else {
            continue;
        };
        for term in Term::all_of(&record.body) {
            forget.execute(params![term.bytes(), number])?;
        }
    }
    drop(rows);
    let Some((number, stamp)) = last else {
        return Ok(None);
    };
    connection.execute("DELETE FROM records WHERE number <= ?", [number])?;
    connection.execute("DELETE FROM spans WHERE span < ?", [number / SPAN])?;
    Ok(Some(stamp))
}

fn checksum(bytes: &[u8]) -> i32 {
    xxh3_64(bytes) as i32
}

fn stored(row: &Row<'_>) -> Result<Stored, Error> {
    let mut bytes = row.get_ref(3)?.as_blob()?;
    let entry = (row.get::<_, i32>(2)? == checksum(bytes)).then(|| Item::take_from(&mut bytes));
    let Some(v2::HistoryEntry::Record { record, traces }) = entry.transpose()? else {
        return Err(Error::Damaged("a record's checksum does not match".into()));
    };
    let record: Record = record.load();
    let reads = match (&record.body, traces) {
        (Body::Event(event), Some(traces)) => reads_in(&traces, event.since),
        _ => Vec::new(),
    };
    let stamp = Time::from_micros(row.get(1)?);
    Ok(Stored {
        stamp,
        record,
        reads,
    })
}

impl Reader {
    /// Up to `limit` of the records that are `wanted`, from where an earlier page ended.
    pub fn records(
        &self,
        search: &Search,
        from: Option<i64>,
        limit: usize,
        wanted: impl Fn(&Stored) -> bool,
    ) -> Result<Page<Stored, i64>, crate::Error> {
        let origin = self.origin()?;
        let from = from.map(|it| it.wrapping_sub(origin));
        if from.is_some_and(|it| !(0..NUMBERS).contains(&it)) {
            return Err(crate::Error::OtherHistory);
        }
        let mut pager = Pager::new(limit);
        let Some(numbers) = self.numbers(search)? else {
            return Ok(pager.end());
        };
        // Going backwards is going forwards through the negated numbers.
        let way = if search.newest_first { -1 } else { 1 };
        let [one, other] = [numbers.start(), numbers.end()].map(|it| it * way);
        let (first, last) = (one.min(other), one.max(other));
        let mut mentions = Mentions::new(self, &search.terms, way);
        let mut fetch = self.0.prepare_cached(match search.newest_first {
            true => "SELECT * FROM records WHERE number <= ? ORDER BY number DESC LIMIT 1",
            false => "SELECT * FROM records WHERE number >= ? ORDER BY number LIMIT 1",
        })?;
        let mut next = from.map_or(first, |it| it.saturating_mul(way).max(first));
        while let Some(at) = mentions.first_in_all(next)?.filter(|&it| it <= last) {
            let mut rows = fetch.query([at * way])?;
            let Some(row) = rows.next()? else { break };
            next = row.get::<_, i64>(0)? * way;
            if next == at {
                let found = Some(stored(row)?).filter(&wanted);
                if pager.is_full_before(found.is_some()) {
                    return Ok(pager.until(origin + at * way));
                }
                found
                    .into_iter()
                    .for_each(|it| pager.add_weighing(it.record.weight(), it));
                next += 1;
            }
        }
        Ok(pager.end())
    }

    /// A position is this plus a record's number.
    fn origin(&self) -> rusqlite::Result<i64> {
        let mut statement = self.0.prepare_cached("SELECT identity FROM progress")?;
        statement.query_row([], |row| Ok(row.get::<_, i64>(0)? & !(NUMBERS - 1)))
    }

    /// Whether any record has the term.
    pub fn mentions(&self, term: &Term) -> Result<bool, crate::Error> {
        let mut statement = self
            .0
            .prepare_cached("SELECT 1 FROM mentions WHERE term = ?")?;
        Ok(statement.exists([term.bytes()])?)
    }

    /// The records whose stored form has any of these `parts` of an id. No index serves this.
    pub fn records_holding(&self, parts: &[[u8; 6]]) -> Result<Vec<Stored>, crate::Error> {
        let tests = " OR instr(bytes, ?)".repeat(parts.len());
        let mut statement = self
            .0
            .prepare(&format!("SELECT * FROM records WHERE 0{tests} LIMIT 1000"))?;
        let found = statement.query_and_then(rusqlite::params_from_iter(parts), stored)?;
        Ok(found.collect::<Result<_, _>>()?)
    }

    fn numbers(
        &self,
        Search { times, stamps, .. }: &Search,
    ) -> rusqlite::Result<Option<RangeInclusive<i64>>> {
        let query = "
            SELECT (SELECT span FROM spans WHERE latest >= ?1 AND last_stamp >= ?3 ORDER BY span LIMIT 1),
                   (SELECT span FROM spans WHERE earliest < ?2 ORDER BY span DESC LIMIT 1),
                   (SELECT span FROM spans WHERE ?4 < ?5 AND last_stamp >= ?4 ORDER BY span LIMIT 1)";
        let bounds =
            [times.start, times.end, stamps.start, stamps.end, Time::MAX].map(Time::micros);
        let (first, by_time, by_stamp): (Option<i64>, Option<i64>, Option<i64>) =
            self.0.query_row(query, bounds, |row| row.try_into())?;
        let last = by_time.map(|it| it.min(by_stamp.unwrap_or(it)));
        let numbers = first
            .zip(last)
            .map(|(first, last)| first * SPAN..=(last + 1) * SPAN - 1);
        Ok(numbers.filter(|it| !it.is_empty()))
    }
}

/// Steps through the numbers that are under a term of every list. Each list skips ahead to where
/// the others are, so the rarest sets the cost.
struct Mentions<'a> {
    reader: &'a Reader,
    way: i64,
    /// Each term with its next number, as far as that has been looked up.
    lists: Vec<Vec<(&'a Term, i64)>>,
}

impl<'a> Mentions<'a> {
    const NO_MORE: i64 = i64::MAX;

    fn new(reader: &'a Reader, terms: &'a [Vec<Term>], way: i64) -> Self {
        let lists = terms
            .iter()
            .map(|list| list.iter().map(|it| (it, i64::MIN)).collect());
        Self {
            reader,
            way,
            lists: lists.collect(),
        }
    }

    fn first_in_all(&mut self, mut from: i64) -> rusqlite::Result<Option<i64>> {
        let mut seek = self.reader.0.prepare_cached(match self.way {
            1 => "SELECT number FROM mentions WHERE term = ? AND number >= ? ORDER BY number LIMIT 1",
            _ => "SELECT number FROM mentions WHERE term = ? AND number <= ? ORDER BY number DESC LIMIT 1",
        })?;
        loop {
            let start = from;
            for list in &mut self.lists {
                for (term, next) in list.iter_mut().filter(|(_, next)| *next < from) {
                    let found =
                        seek.query_row(params![term.bytes(), from * self.way], |row| row.get(0));
                    *next = found
                        .optional()?
                        .map_or(Self::NO_MORE, |it: i64| it * self.way);
                }
                from = list
                    .iter()
                    .map(|(_, next)| *next)
                    .min()
                    .unwrap_or(Self::NO_MORE);
                if from == Self::NO_MORE {
                    return Ok(None);
                }
            }
            if from == start {
                return Ok(Some(from));
            }
        }
    }
}
