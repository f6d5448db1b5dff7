//! Record ids, which depend on nothing but content, so that a replay or a recovery repeats them.

mod records;

use std::fmt;

use ahash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::{Body, Detection, Name, Record, Status, Time};
use crate::content;

/// Derived from a record's content and its ordinal among identical records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u128);

impl Id {
    /// The id of the record that follows `ordinal` others with the content of this one.
    pub fn nth(self, ordinal: u32) -> Self {
        if ordinal == 0 {
            return self;
        }
        Self(xxh3_128(
            &[self.0.to_be_bytes().as_slice(), &ordinal.to_be_bytes()].concat(),
        ))
    }

    /// The id of the first detection with this content. Evidence is left out, since it is long
    /// and what was detected is the same whichever of two equal events it cites.
    pub fn of_detection(detection: &Detection, scratch: &mut Vec<u8>) -> Self {
        let status = match detection.status {
            Status::Confirmed => const { Name::constant("confirmed") },
            _ => const { Name::constant("provisional") },
        };
        add_texts([&detection.rule, &status], scratch);
        add_bindings(detection, scratch);
        for time in [detection.start, detection.end] {
            scratch.extend_from_slice(&time.micros().to_be_bytes());
        }
        for count in detection
            .count
            .iter()
            .chain(detection.periods.iter().flatten())
        {
            scratch.extend_from_slice(&count.to_be_bytes());
        }
        Self::taken_from(scratch)
    }

    /// What the detections of one rule and bindings have in common. No record has it for its id.
    pub fn of_subject(detection: &Detection, scratch: &mut Vec<u8>) -> Self {
        add_texts([&detection.rule], scratch);
        add_bindings(detection, scratch);
        Self::taken_from(scratch)
    }

    /// Leaves the `content` empty, as it must be for the next id.
    fn taken_from(content: &mut Vec<u8>) -> Self {
        let id = Self(xxh3_128(content));
        content.clear();
        id
    }
}

#[inline(always)]
fn add_bindings(detection: &Detection, content: &mut Vec<u8>) {
    for (variable, value) in &detection.bindings {
        add_texts([variable, value], content);
    }
}

#[inline(always)]
fn add_texts<const N: usize>(texts: [&Name; N], content: &mut Vec<u8>) {
    for text in texts {
        text.append_to(content);
        // Never part of UTF-8, so no two lists of texts run together into the same bytes.
        content.push(0xFF);
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// Gives records their ids. A record's content includes its time, so identical records are made
/// at one instant, and only that instant's need remembering.
#[derive(Clone, Debug, Default)]
pub struct Stamper {
    pub recent: RecentIds,
    scratch: Vec<u8>,
}

/// The records made at one instant: the first id for each content, and how many followed it.
#[derive(Clone, Debug, Default)]
pub struct RecentIds {
    pub instant: Time,
    pub made: HashMap<Id, u32>,
}

impl Stamper {
    pub fn after(recent: RecentIds) -> Self {
        Self {
            recent,
            scratch: Vec::new(),
        }
    }

    /// Makes a record of a body that the site named `site` made at `instant`.
    #[inline]
    pub fn stamp(&mut self, site: &Name, instant: Time, body: Body) -> Record {
        /// Clearing a table costs as much as its capacity, so one burst must not keep it large.
        const USUAL_SIZE: usize = 64;

        if instant != self.recent.instant {
            self.recent.instant = instant;
            self.recent.made.clear();
            self.recent.made.shrink_to(USUAL_SIZE);
        }
        let first = self.first_id(site, &body);
        let ordinal = self
            .recent
            .made
            .entry(first)
            .and_modify(|ordinal| *ordinal += 1)
            .or_default();
        Record {
            id: first.nth(*ordinal),
            body,
        }
    }

    fn first_id(&mut self, site: &Name, body: &Body) -> Id {
        let out = &mut self.scratch;
        match body {
            Body::Detection(detection) => return Id::of_detection(detection, out),
            // An event is the same event whichever daemon found it.
            Body::Event(event) => content!(out; event),
            // Two sites can well make equal reports, and a shared receiver must keep both.
            Body::Read { reader, read } => content!(out; site, 0u8, reader, read),
            Body::Report(report) => content!(out; site, 3u8, **report),
            Body::Verdict(verdict) => content!(out; site, 4u8, **verdict),
            Body::Late(late) => content!(out; site, 5u8, **late),
            Body::Health(health) => content!(out; site, 6u8, health),
            Body::Relay(relay) => content!(out; site, 7u8, **relay),
        }
        Id::taken_from(&mut self.scratch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Health, HealthState};

    fn ids(site: &str) -> [Id; 3] {
        let mut stamper = Stamper::default();
        [1, 1, 2].map(Time::from_millis).map(|time| {
            let health = Health {
                time,
                reader: None,
                state: HealthState::Up,
                reason: None,
            };
            stamper.stamp(&site.into(), time, Body::Health(health)).id
        })
    }

    #[test]
    fn identical_records_get_different_ids_that_another_run_repeats() {
        let [first, twin, later] = ids("north");
        assert!(first != twin && first != later && twin != later);
        assert_eq!(ids("north"), [first, twin, later]);
        assert_ne!(ids("south")[0], first);
    }

    /// Receivers drop repeats by id, also those that an upgraded daemon makes as it recovers.
    #[test]
    fn ids_are_the_same_in_every_release() {
        let [first, twin, _] = ids("north").map(|id| id.to_string());
        assert_eq!(first, "bced5e0c1dec46638342ae76cfb6cbfe");
        assert_eq!(twin, "ea70c97ea08b10ad1f929c28b7cf49ee");
    }
}
