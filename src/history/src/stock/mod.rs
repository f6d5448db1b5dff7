//! The tables of the stock, which follow the `inside` and `outside` events.
//!
//! `tags` has each tag's own place and its container, and the place that follows from the two. When
//! either of the last two changes, the old row goes to `stays`, so any past stock can be put together.

pub mod query;

use ahash::HashMap;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Result, ToSql, params};
use tagwarden_epc::Epc;
use tagwarden_model::{Event, Fact, Name, Relation, Time};

use crate::database::Progress;

/// `began` is when the row took effect. `digits` are the last of what is printed on the thing.
pub const SCHEMA: &str = "
    CREATE TABLE tags (
        epc BLOB PRIMARY KEY, own_place TEXT, own_since INTEGER, container BLOB,
        place TEXT, since INTEGER, began INTEGER, gtin INTEGER, digits INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX present ON tags (place, epc, began, since, container, gtin) WHERE place NOT NULL;
    CREATE INDEX packed ON tags (container) WHERE container NOT NULL;
    CREATE INDEX gone ON tags (began) WHERE place IS NULL AND container IS NULL;
    CREATE TABLE stays (
        place TEXT, epc BLOB, began INTEGER, since INTEGER, container BLOB, gtin INTEGER, ended INTEGER,
        PRIMARY KEY (place, epc, began)
    ) WITHOUT ROWID;
    CREATE INDEX ended ON stays (ended);
    CREATE TABLE parents (place TEXT PRIMARY KEY, parent TEXT) WITHOUT ROWID;";

/// Containers are nested less deeply than this, except in a circle while a census is half applied.
const DEEPEST: u32 = 16;

/// An EPC in a column: its bytes, and then how many bits of the last are padding.
pub struct Bits(pub Epc);

impl ToSql for Bits {
    fn to_sql(&self, to: Assign<'_>) -> Result<()> {
        let padding = self.0.bytes().len() * 8 - self.0.bit_len();
        to.assign_transient_blob([self.0.bytes(), &[padding as u8]].concat())
    }
}

impl FromSql for Bits {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let (padding, bytes) = value
            .as_blob()?
            .split_last()
            .ok_or(FromSqlError::InvalidType)?;
        Ok(Self(Epc::from_bits(
            bytes,
            (bytes.len() * 8).saturating_sub((*padding).into()),
        )))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stay {
    pub place: Name,
    pub since: Time,
}

#[derive(Clone, Default, PartialEq)]
pub struct Tag {
    /// By its own reads and passages.
    pub own: Option<Stay>,
    pub container: Option<Epc>,
    /// Its own, or its container's.
    shown: Option<Stay>,
    began: Time,
}

/// The place around each place that has one.
#[derive(Default)]
pub struct Parents(pub HashMap<Name, Name>);

impl Parents {
    pub fn read(connection: &Connection) -> Result<Self> {
        let mut statement = connection.prepare("SELECT * FROM parents")?;
        let pairs = statement.query_map([], |row| Ok((name(row, 0)?, name(row, 1)?)))?;
        pairs.collect::<Result<_>>().map(Self)
    }

    pub fn write(&self, connection: &Connection) -> Result<()> {
        connection.execute("DELETE FROM parents", [])?;
        let mut insert = connection.prepare("INSERT INTO parents VALUES (?, ?)")?;
        (self.0.iter()).try_for_each(|(place, parent)| insert.execute([&**place, parent]).map(drop))
    }

    fn encloses(&self, outer: &Name, inner: &Name) -> bool {
        std::iter::successors(Some(inner), |it| self.0.get(*it))
            .take(self.0.len() + 1)
            .any(|it| it == outer)
    }
}

fn name(row: &rusqlite::Row<'_>, column: usize) -> Result<Name> {
    Ok(row.get_ref(column)?.as_str()?.into())
}

/// The stock, within a transaction.
pub struct Stock<'a> {
    pub connection: &'a Connection,
    pub parents: &'a Parents,
    pub progress: &'a mut Progress,
}

impl Stock<'_> {
    pub fn follow(&mut self, event: &Event) -> Result<()> {
        let (Some(tag), since) = (event.fact.tag(), event.since) else {
            return Ok(());
        };
        let stay = |place: &Name| Stay {
            place: place.clone(),
            since,
        };
        let edit: &dyn Fn(&mut Tag) = match &event.fact {
            // Places are entered from the outside in, and left from the inside out.
            Fact::Place {
                relation: Relation::Inside,
                place,
                ..
            } => &|it| it.own = Some(stay(place)),
            Fact::Place {
                relation: Relation::Outside,
                place,
                ..
            } => &|it| it.own = self.parents.0.get(place).map(stay),
            Fact::Pair {
                relation: Relation::Inside,
                other,
                ..
            } => &|it| it.container = Some(other.clone()),
            Fact::Pair {
                relation: Relation::Outside,
                other,
                ..
            } => &move |it| drop(it.container.take_if(|it| *it == *other)),
            // A tag that only ever passes doors can still be searched for.
            Fact::Passed { .. } => &|_| {},
            _ => return Ok(()),
        };
        set_clock(self.connection, self.progress, event.time)?;
        self.change(tag, since, edit)
    }

    /// Edits a tag as of the clock, for a cause that physically happened at `since`.
    pub fn change(&self, epc: &Epc, since: Time, edit: &dyn Fn(&mut Tag)) -> Result<()> {
        self.change_within(DEEPEST, epc, since, edit)
    }

    fn change_within(
        &self,
        depth: u32,
        epc: &Epc,
        since: Time,
        edit: &dyn Fn(&mut Tag),
    ) -> Result<()> {
        let (now, stored) = (self.progress.clock, self.tag(epc)?);
        let old = stored.clone().unwrap_or_default();
        let mut new = old.clone();
        edit(&mut new);
        let container = new.container.as_ref().map(|it| self.tag(it)).transpose()?;
        new.shown = self.choose(
            new.own.as_ref(),
            container.flatten().and_then(|it| it.shown),
            since,
        );
        let has_moved =
            new.shown.as_ref().map(|it| &it.place) != old.shown.as_ref().map(|it| &it.place);
        if !has_moved {
            new.shown.clone_from(&old.shown);
        }
        if has_moved || new.container != old.container || new.shown.is_none() {
            new.began = now;
        }
        if stored.as_ref() == Some(&new) {
            return Ok(());
        }
        if old.shown.is_some() && old.began < new.began {
            let end = "REPLACE INTO stays SELECT place, epc, began, since, container, gtin, ? FROM tags WHERE epc = ?";
            (self.connection.prepare_cached(end)?)
                .execute(params![now.micros(), Bits(epc.clone())])?;
        }
        self.write(epc, &new)?;
        if has_moved && depth > 0 {
            let mut contents = self
                .connection
                .prepare_cached("SELECT epc FROM tags WHERE container = ?")?;
            let contents = contents
                .query_map([Bits(epc.clone())], |row| row.get(0))?
                .collect::<Result<Vec<Bits>>>()?;
            for Bits(held) in &contents {
                self.change_within(depth - 1, held, since, &|_| {})?;
            }
        }
        Ok(())
    }

    /// An unread case is where its pallet is. Of two places, one within the other, the inner is the
    /// better known; of two apart, the later.
    fn choose(&self, own: Option<&Stay>, containers: Option<Stay>, cause: Time) -> Option<Stay> {
        let is_better = |theirs: &Stay| {
            own.is_none_or(|own| {
                !self.parents.encloses(&theirs.place, &own.place)
                    && (self.parents.encloses(&own.place, &theirs.place)
                        || theirs.since > own.since)
            })
        };
        let inherited = containers.filter(is_better);
        (inherited.map(|it| Stay {
            since: it.since.max(cause),
            ..it
        }))
        .or_else(|| own.cloned())
    }

    fn tag(&self, epc: &Epc) -> Result<Option<Tag>> {
        let stay = |row: &rusqlite::Row<'_>, column| match row.get(column + 1)? {
            Some(since) => name(row, column).map(|place| {
                Some(Stay {
                    place,
                    since: Time::from_micros(since),
                })
            }),
            None => Ok(None),
        };
        let mut statement = self
            .connection
            .prepare_cached("SELECT * FROM tags WHERE epc = ?")?;
        let tag = statement.query_row([Bits(epc.clone())], |row| {
            Ok(Tag {
                own: stay(row, 1)?,
                container: row.get::<_, Option<Bits>>(3)?.map(|it| it.0),
                shown: stay(row, 4)?,
                began: Time::from_micros(row.get(6)?),
            })
        });
        tag.optional()
    }

    fn write(&self, epc: &Epc, tag: &Tag) -> Result<()> {
        let [(own_place, own_since), (place, since)] = [&tag.own, &tag.shown].map(|it| {
            it.as_ref()
                .map(|it| (it.place.as_str(), it.since.micros()))
                .unzip()
        });
        let gtin = epc.gtin().and_then(|it| it.parse::<i64>().ok());
        let container = tag.container.clone().map(Bits);
        let mut statement = self
            .connection
            .prepare_cached("REPLACE INTO tags VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        let (bits, began) = (Bits(epc.clone()), tag.began.micros());
        statement
            .execute(params![
                bits,
                own_place,
                own_since,
                container,
                place,
                since,
                began,
                gtin,
                last_digits(epc)
            ])
            .map(drop)
    }
}

/// After the system's clock has been put back, what was dated later than `time` is dated then.
pub fn set_clock(connection: &Connection, progress: &mut Progress, time: Time) -> Result<()> {
    if time < std::mem::replace(&mut progress.clock, time) {
        progress.stock_from = progress.stock_from.map(|it| it.min(time));
        for statement in [
            "DELETE FROM stays WHERE ended > ?1 AND began >= ?1",
            "UPDATE stays SET ended = ?1 WHERE ended > ?1",
            "UPDATE tags SET began = ?1 WHERE began > ?1",
        ] {
            connection.execute(statement, [time.micros()])?;
        }
    }
    Ok(())
}

/// Up to 18, which an integer holds.
fn last_digits(epc: &Epc) -> Option<i64> {
    let printed = epc.element_string()?;
    let count = printed
        .bytes()
        .rev()
        .take_while(u8::is_ascii_digit)
        .take(18)
        .count();
    printed[printed.len() - count..].parse().ok()
}

/// Deletes up to `most` of the stays that had ended by a time, and of the tags that had gone by
/// then. Returns whether there were any.
pub fn delete_oldest(
    connection: &Connection,
    progress: &mut Progress,
    by: Time,
    most: usize,
) -> Result<bool> {
    let limits = [by.micros(), most as i64];
    let last =
        "SELECT max(ended) FROM (SELECT ended FROM stays WHERE ended <= ? ORDER BY ended LIMIT ?)";
    let last: Option<i64> = connection.query_row(last, limits, |row| row.get(0))?;
    if let Some(last) = last {
        connection.execute("DELETE FROM stays WHERE ended <= ?", [last])?;
        progress.stock_from = progress.stock_from.max(Some(Time::from_micros(last)));
    }
    let gone = "DELETE FROM tags WHERE epc IN (
        SELECT epc FROM tags INDEXED BY gone WHERE place IS NULL AND container IS NULL AND began <= ? LIMIT ?)";
    Ok(connection.execute(gone, limits)? > 0 || last.is_some())
}
