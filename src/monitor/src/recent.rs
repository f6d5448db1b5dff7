//! Recent reads and records, in a fixed amount of memory, for someone who asks what happened.

use std::collections::VecDeque;
use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_history::Stored;
use tagwarden_model::{Antenna, Body, Event, Name, Record, Rssi, Time};
use tagwarden_site::Site;

use super::ring::Ring;

const LARGE_BYTES: usize = 16 << 20;

/// The last `count` records, oldest first, of the `recent` ones and the `stored` ones from before
/// them. The stored ones come newest first.
pub fn with_earlier(recent: Vec<&Record>, stored: &[Stored], count: usize) -> Vec<Record> {
    let known = ahash::HashSet::from_iter(recent.iter().map(|it| it.identity()));
    let earlier = stored
        .iter()
        .rev()
        .map(|it| &it.record)
        .filter(|it| !known.contains(&it.identity()));
    let mut all = Vec::from_iter(earlier.chain(recent));
    all.drain(all.len().saturating_sub(count)..)
        .cloned()
        .collect()
}

#[derive(Clone, Default)]
pub struct Recent {
    pub reads: Ring<PastRead, { 1 << 17 }>,
    /// `event` and `late` records, which can come by the thousand.
    events: Ring<(u64, Record), { 1 << 15 }>,
    /// `detection`, `verdict` and `health` records.
    results: Ring<(u64, Record), { 1 << 10 }>,
    /// Those of either kind that are large, as many as fit in [`LARGE_BYTES`].
    large: VecDeque<Arc<(u64, Record)>>,
    large_weight: usize,
    /// Numbers the records, so that the kinds can be put back in order.
    made: u64,
}

/// What the recent past keeps of a read.
#[derive(Clone)]
pub struct PastRead {
    pub time: Time,
    pub epc: Epc,
    pub reader: Name,
    pub antenna: u16,
    pub rssi: Option<Rssi>,
    /// The antenna has only just begun to hear the tag.
    pub is_newcomer: bool,
}

impl PastRead {
    pub fn antenna_in(&self, site: &Site) -> Option<Antenna> {
        let (reader, port) = (site.reader_id(&self.reader)?, self.antenna);
        Some(Antenna { reader, port })
    }
}

impl Recent {
    pub fn note_record(&mut self, record: &Record) {
        self.made += 1;
        let largest = match record.body {
            Body::Event(_) | Body::Late(_) => 1 << 10,
            Body::Detection(_) | Body::Verdict(_) | Body::Health(_) => 16 << 10,
            _ => return,
        };
        let (weight, numbered) = (record.weight(), (self.made, record.clone()));
        match record.body {
            _ if weight > largest => {
                self.large_weight += weight;
                self.large.push_back(numbered.into());
                while let Some(oldest) =
                    self.large.pop_front_if(|_| self.large_weight > LARGE_BYTES)
                {
                    self.large_weight -= oldest.1.weight();
                }
            }
            Body::Event(_) | Body::Late(_) => self.events.push(numbered),
            _ => self.results.push(numbered),
        }
    }

    /// The last `count` records that are `wanted`, oldest first.
    pub fn records(&self, count: usize, wanted: impl Fn(&Record) -> bool) -> Vec<&Record> {
        let mut found = self.events.last(count, |(_, record)| wanted(record));
        found.extend(self.results.last(count, |(_, record)| wanted(record)));
        found.extend(
            self.large
                .iter()
                .map(|it| &**it)
                .filter(|(_, record)| wanted(record)),
        );
        found.sort_by_key(|(number, _)| number);
        let latest = &found[found.len().saturating_sub(count)..];
        latest.iter().map(|(_, record)| record).collect()
    }

    /// The events that have come since `taken` was last given here.
    pub fn events_after<'a>(
        &'a self,
        taken: &mut u64,
    ) -> impl Iterator<Item = &'a Event> + use<'a> {
        (self.events.after(taken)).filter_map(|(_, record)| match &record.body {
            Body::Event(event) => Some::<&Event>(event),
            _ => None,
        })
    }

    /// The tags of all the reads and events, each at least once.
    pub fn tags(&self) -> impl Iterator<Item = &Epc> {
        let of_events = self
            .events
            .iter()
            .filter_map(|(_, record)| match &record.body {
                Body::Event(event) => event.fact.tag(),
                _ => None,
            });
        of_events.chain(self.reads.iter().map(|read| &read.epc))
    }
}
