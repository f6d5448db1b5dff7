//! Counts of passages, by the quarter of an hour, which every time zone's hours are made of.

use rusqlite::{Connection, Result, params};
use tagwarden_model::{Direction, Event, Fact, Span, Time};

use crate::{Error, Reader};

pub const SCHEMA: &str = "
    CREATE TABLE passages (
        start INTEGER, portal TEXT, inward INTEGER, outward INTEGER, undirected INTEGER,
        PRIMARY KEY (start, portal)
    ) WITHOUT ROWID;";

const QUARTER: Span = Span::from_secs(900);

pub fn count(connection: &Connection, event: &Event) -> Result<()> {
    let Fact::Passed {
        portal, direction, ..
    } = &event.fact
    else {
        return Ok(());
    };
    let start = event.time.micros() - event.time.micros().rem_euclid(QUARTER.micros());
    let [inward, outward, undirected] =
        [Some(Direction::In), Some(Direction::Out), None].map(|it| it == *direction);
    let mut statement = connection.prepare_cached(
        "INSERT INTO passages VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
         SET inward = inward + ?3, outward = outward + ?4, undirected = undirected + ?5",
    )?;
    statement
        .execute(params![start, portal.as_str(), inward, outward, undirected])
        .map(drop)
}

/// Deletes the quarters that had ended by a time.
pub fn delete_oldest(connection: &Connection, by: Time) -> Result<()> {
    connection
        .execute(
            "DELETE FROM passages WHERE start <= ?",
            [(by - QUARTER).micros()],
        )
        .map(drop)
}

impl Reader {
    /// The start of each quarter `from` a time on that has any, with the tags that went in, out and
    /// neither way. They are those of one `portal`, or of all.
    pub fn passages(
        &self,
        from: Time,
        portal: Option<&str>,
    ) -> Result<Vec<(Time, [u32; 3])>, Error> {
        let mut statement = self.0.prepare(
            "SELECT start, sum(inward), sum(outward), sum(undirected) FROM passages
             WHERE start >= ?1 AND (?2 IS NULL OR portal = ?2) GROUP BY start",
        )?;
        let quarters = statement.query_map(params![from.micros(), portal], |row| {
            Ok((
                Time::from_micros(row.get(0)?),
                [row.get(1)?, row.get(2)?, row.get(3)?],
            ))
        })?;
        Ok(quarters.collect::<Result<_>>()?)
    }
}
