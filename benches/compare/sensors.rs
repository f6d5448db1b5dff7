//! The sensor workload: each object is sensed, stored and routed by one sensor.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::measure::scratch;

pub const ORIGIN_MS: u64 = 1_772_438_400_000;
pub const WITHIN_MS: u64 = 5000;
pub const LATENESS_MS: u64 = 1000;

pub const WHEN: &str =
    "seq(event(S, sensor, object), event(M, sensor, object), event(R, sensor, object))";

#[derive(Clone, Copy)]
pub struct Workload {
    pub rows: u64,
    pub rows_per_second: u64,
    /// The share of rows that are delayed, by up to [`LATENESS_MS`].
    pub percent_delayed: u8,
    /// Objects take their keys from this many, in turn.
    pub keys: u64,
    /// The rule's `within`. An object's events are spread over about as long.
    pub within_ms: u64,
    /// An object's number is padded with zeros to so many digits.
    pub digits: usize,
}

impl Workload {
    pub const STANDARD: Self = Self {
        rows: 3_000_000,
        rows_per_second: 15_000,
        percent_delayed: 50,
        keys: u64::MAX,
        within_ms: WITHIN_MS,
        digits: 1,
    };

    /// The cap leaves room for every object to be waiting at once.
    pub fn site(self, emit: &str) -> String {
        let Self {
            within_ms, rows, ..
        } = self;
        format!(
            "[ordering]\nmax_lateness = '{LATENESS_MS}ms'\n[[rule]]\nname = 'routed'\nwhen = '{WHEN}'\nwithin = '{within_ms}ms'\nemit = '{emit}'\nmax_waiting = {rows}\n"
        )
    }

    /// Writes the rows in order of arrival. Returns the file and, where no key is used twice, the
    /// number of matches in it: 7 % of objects are routed too late.
    pub fn write(self) -> Result<(PathBuf, u64)> {
        const SENSORS: u64 = 100;

        let (mut events, mut delays) = (fastrand::Rng::with_seed(1), fastrand::Rng::with_seed(2));
        let (mut rows, mut matches) = (Vec::new(), 0);
        for object in 0..self.rows / 3 {
            let sensed = ORIGIN_MS + object * 3000 / self.rows_per_second;
            let stored = sensed + events.u64(1..self.within_ms / 2);
            let in_time = events.u8(..100) >= 7;
            let routed = if in_time {
                stored
            } else {
                sensed + self.within_ms
            } + events.u64(1..self.within_ms / 2);
            matches += u64::from(in_time);
            for (time, event) in [(sensed, 'S'), (stored, 'M'), (routed, 'R')] {
                let delay = if delays.u8(..100) < self.percent_delayed {
                    delays.u64(1..=LATENESS_MS)
                } else {
                    0
                };
                rows.push((time + delay, time, event, object % self.keys));
            }
        }
        rows.sort_unstable();

        let path = scratch(&format!("sensors-{}.csv", self.digits));
        let mut file = BufWriter::new(File::create(&path)?);
        writeln!(file, "time,event,sensor,object")?;
        for (_, time, event, key) in rows {
            let (sensor, object, digits) = (key % SENSORS, key / SENSORS, self.digits);
            writeln!(file, "{time},{event},s{sensor},o{object:0digits$}")?;
        }
        file.flush()?;
        Ok((path, matches))
    }
}
