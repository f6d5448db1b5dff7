//! Two simple detectors of `seq(S, M, R)` to measure against. They know the workload's one rule
//! and file layout, so they pay nothing for generality, and write the records that tagwarden does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{BufWriter, Write, stdout};

use ahash::{HashMap, RandomState};
use anyhow::{Result, bail};
use jiff::Timestamp;
use smol_str::SmolStr;

use crate::sensors::{LATENESS_MS, WITHIN_MS};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    time: u64,
    /// Of the sensor and the object, so that a scan compares one word.
    hash: u64,
    sensor: SmolStr,
    object: SmolStr,
}

impl Event {
    fn has_key_of(&self, other: &Self) -> bool {
        self.hash == other.hash && self.sensor == other.sensor && self.object == other.object
    }
}

trait Detector {
    fn take(&mut self, kind: &str, event: Event, out: &mut dyn Write) -> Result<()>;

    fn finish(&mut self, _out: &mut dyn Write) -> Result<()> {
        Ok(())
    }
}

pub fn run(name: &str, path: &str) -> Result<()> {
    let mut detector: Box<dyn Detector> = match name {
        "sase-sort" => Box::new(SaseSort::default()),
        "arrival-order" => Box::new(ArrivalOrder::default()),
        _ => bail!("there is no baseline named {name}"),
    };
    let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
    let (mut rows, mut row) = (
        csv::Reader::from_reader(File::open(path)?),
        csv::StringRecord::new(),
    );
    let hasher = RandomState::new();
    while rows.read_record(&mut row)? {
        let event = Event {
            time: row[0].parse()?,
            hash: hasher.hash_one((&row[2], &row[3])),
            sensor: row[2].into(),
            object: row[3].into(),
        };
        detector.take(&row[1], event, &mut out)?;
    }
    detector.finish(&mut out)?;
    Ok(out.flush()?)
}

/// A stack for each type of event, kept in time order and never reclaimed. Once nothing earlier
/// than an `R` can arrive, the stacks are scanned back from it, no further than the window.
#[derive(Default)]
struct SaseSort {
    sensed: Vec<Event>,
    stored: Vec<Event>,
    routed: Vec<Event>,
    /// How many of `routed` have been matched.
    settled: usize,
    latest: u64,
}

impl SaseSort {
    fn settle_before(&mut self, watermark: u64, out: &mut dyn Write) -> Result<()> {
        while let Some(routed) = self
            .routed
            .get(self.settled)
            .filter(|routed| routed.time < watermark)
        {
            self.settled += 1;
            let earliest = routed.time - WITHIN_MS;
            let scan = |stack: &[Event], next: u64| {
                let before = stack[..stack.partition_point(|event| event.time < next)]
                    .iter()
                    .rev();
                before
                    .take_while(|event| event.time >= earliest)
                    .find(|event| event.has_key_of(routed))
                    .map(|event| event.time)
            };
            if let Some(stored) = scan(&self.stored, routed.time)
                && let Some(sensed) = scan(&self.sensed, stored)
            {
                write_match(sensed, stored, routed, out)?;
            }
        }
        Ok(())
    }
}

impl Detector for SaseSort {
    fn take(&mut self, kind: &str, event: Event, out: &mut dyn Write) -> Result<()> {
        self.latest = self.latest.max(event.time);
        let stack = match kind {
            "S" => &mut self.sensed,
            "M" => &mut self.stored,
            _ => &mut self.routed,
        };
        stack.insert(stack.partition_point(|held| held.time <= event.time), event);
        self.settle_before(self.latest - LATENESS_MS, out)
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<()> {
        self.settle_before(u64::MAX, out)
    }
}

/// An automaton for each key, fed in order of arrival. An event that comes too early is lost.
#[derive(Default)]
struct ArrivalOrder {
    under_way: HashMap<(SmolStr, SmolStr), (u64, Option<u64>)>,
    expiries: BinaryHeap<Reverse<Event>>,
}

impl Detector for ArrivalOrder {
    fn take(&mut self, kind: &str, event: Event, out: &mut dyn Write) -> Result<()> {
        while let Some(Reverse(old)) = self
            .expiries
            .peek()
            .filter(|old| old.0.time + WITHIN_MS + LATENESS_MS < event.time)
        {
            self.under_way
                .remove(&(old.sensor.clone(), old.object.clone()));
            self.expiries.pop();
        }
        let key = (event.sensor.clone(), event.object.clone());
        match (kind, self.under_way.get_mut(&key)) {
            ("S", _) => {
                self.under_way.insert(key, (event.time, None));
                self.expiries.push(Reverse(event));
            }
            ("M", Some((_, stored))) => *stored = Some(event.time),
            ("R", Some(&mut (sensed, Some(stored)))) if event.time - sensed <= WITHIN_MS => {
                write_match(sensed, stored, &event, out)?
            }
            _ => {}
        }
        Ok(())
    }
}

fn write_match(sensed: u64, stored: u64, routed: &Event, out: &mut dyn Write) -> Result<()> {
    let time = |millis: u64| Timestamp::from_millisecond(millis.cast_signed());
    let (start, middle, end) = (time(sensed)?, time(stored)?, time(routed.time)?);
    let key = format!(
        r#""object":"{}","sensor":"{}""#,
        routed.object, routed.sensor
    );
    write!(
        out,
        r#"{{"type":"detection","id":"{:032x}","rule":"routed","status":"confirmed","#,
        routed.hash
    )?;
    write!(
        out,
        r#""start":"{start:.3}","end":"{end:.3}","bindings":{{{key}}},"evidence":["#
    )?;
    write!(
        out,
        r#"{{"event":"S","time":"{start:.3}",{key}}},{{"event":"M","time":"{middle:.3}",{key}}},"#
    )?;
    Ok(writeln!(
        out,
        r#"{{"event":"R","time":"{end:.3}",{key}}}]}}"#
    )?)
}
