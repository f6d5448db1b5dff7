//! Recent reads and records, in a fixed amount of memory, for someone who asks what happened.

use tagwarden_epc::Epc;
use tagwarden_model::preload::{self, Leads};
use tagwarden_model::{Body, Name, Read, Record, Rssi, Span, Time};

use super::ring::Ring;

#[derive(Clone, Default)]
pub struct History {
    pub reads: Ring<Heard, { 1 << 17 }>,
    /// `event` and `late` records, which can come by the thousand.
    events: Ring<(u64, Record), { 1 << 15 }>,
    /// `detection`, `verdict` and `health` records.
    results: Ring<(u64, Record), { 1 << 10 }>,
    /// Numbers the records, so that the two kinds can be put back in order.
    made: u64,
}

#[derive(Clone)]
pub struct Heard {
    pub time: Time,
    pub epc: Epc,
    pub reader: Name,
    pub antenna: u16,
    pub rssi: Option<Rssi>,
}

impl History {
    pub fn note_record(&mut self, record: &Record) {
        self.made += 1;
        match record.body {
            Body::Event(_) | Body::Late(_) => self.events.push((self.made, record.clone())),
            Body::Detection(_) | Body::Verdict(_) | Body::Health(_) => {
                self.results.push((self.made, record.clone()));
            }
            _ => {}
        }
    }

    /// The last `count` records that are `wanted`, oldest first.
    pub fn records(&self, count: usize, wanted: impl Fn(&Record) -> bool) -> Vec<&Record> {
        let mut found = self.events.last(count, |(_, record)| wanted(record));
        found.extend(self.results.last(count, |(_, record)| wanted(record)));
        found.sort_by_key(|(number, _)| number);
        let latest = &found[found.len().saturating_sub(count)..];
        latest.iter().map(|(_, record)| record).collect()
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

/// Picks the reads that are worth keeping. Parked tags make nearly all of a site's reads, and
/// would push a passage out of the history within seconds.
pub struct Sieve {
    hasher: ahash::RandomState,
    /// By the hash of tag and antenna. A collision only costs room in the history.
    slots: Vec<Kept>,
}

#[derive(Clone, Copy, Default)]
struct Kept {
    hash: u64,
    since: Time,
    time: Time,
    rssi: i16,
}

impl Default for Sieve {
    fn default() -> Self {
        Self {
            hasher: ahash::RandomState::new(),
            slots: vec![Kept::default(); Self::SLOTS],
        }
    }
}

impl Sieve {
    const SLOTS: usize = 1 << 15;
    /// A tag that an antenna has just begun to hear is followed closely for this long.
    const NEWCOMER: Span = Span::from_secs(10);
    const CLOSELY: Span = Span::from_millis(100);
    const WHEN_CHANGING: Span = Span::from_millis(500);
    const WHEN_STEADY: Span = Span::from_secs(10);
    /// More than the noise of a tag at rest.
    const CHANGE: Rssi = Rssi(500);

    pub fn sift(&mut self, reader: &Name, reads: &[Read], history: &mut History) {
        let reader_hash = self.hasher.hash_one(reader);
        let hash = |read: &Read| self.hasher.hash_one((reader_hash, read.antenna, &read.epc));
        let hashes = Leads::from_iter(reads.iter().map(hash));
        preload::fetch((hashes.iter()).map(|&hash| self.slots[hash as usize % Self::SLOTS].hash));
        for (read, hash) in reads.iter().zip(hashes) {
            if self.keeps(hash, read) {
                history.reads.push(Heard {
                    time: read.time,
                    epc: read.epc.clone(),
                    reader: reader.clone(),
                    antenna: read.antenna,
                    rssi: read.rssi,
                });
            }
        }
    }

    fn keeps(&mut self, hash: u64, read: &Read) -> bool {
        let kept = &mut self.slots[hash as usize % Self::SLOTS];
        let (time, rssi) = (read.time, read.rssi.map_or(0, |rssi| rssi.0));
        let gap = (time - kept.time).max(kept.time - time);
        let is_new = kept.hash != hash || gap > Self::WHEN_STEADY.times(2);
        let since = if is_new { time } else { kept.since };
        let spacing = if time - since < Self::NEWCOMER {
            Self::CLOSELY
        } else if rssi.abs_diff(kept.rssi) >= Self::CHANGE.0.unsigned_abs() {
            Self::WHEN_CHANGING
        } else {
            Self::WHEN_STEADY
        };
        let keep = is_new || gap >= spacing;
        if keep {
            *kept = Kept {
                hash,
                since,
                time,
                rssi,
            };
        }
        keep
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_followed_closely_until_it_rests() {
        let (mut sieve, mut history) = (Sieve::default(), History::default());
        let read = |millis| {
            let rssi = Rssi::from_dbm(if millis < 65_000 { -60.0 } else { -50.0 });
            let epc = Epc::from_bytes(&[1, 2]);
            Read::single(Time::from_millis(millis), epc, 1, Some(rssi))
        };
        let reads: Vec<Read> = (0..66_000).step_by(10).map(read).collect();
        sieve.sift(&"dock".into(), &reads, &mut history);
        let times = history.reads.iter().map(|read| read.time.micros() / 1000);
        let (early, later): (Vec<_>, Vec<_>) = times.partition(|&millis| millis < 10_000);
        assert_eq!(early.len(), 100);
        assert_eq!(later, [19_900, 29_900, 39_900, 49_900, 59_900, 65_000]);
    }
}
