//! Thins out the reads that go into the recent past.

use tagwarden_model::preload::{self, Leads};
use tagwarden_model::{Name, Read, Rssi, Span, Time};

use super::recent::{PastRead, Recent};

/// Picks the reads that are worth keeping. Parked tags make nearly all of a site's reads, and
/// would push a passage out of the recent past within seconds.
pub struct Downsampler {
    hasher: ahash::RandomState,
    /// By the hash of tag and antenna. A collision only costs room in the recent past.
    slots: Vec<LastKept>,
}

/// The last read that was kept of one tag at one antenna.
#[derive(Clone, Copy, Default)]
struct LastKept {
    hash: u64,
    since: Time,
    time: Time,
    rssi: i16,
}

impl Default for Downsampler {
    fn default() -> Self {
        Self {
            hasher: ahash::RandomState::new(),
            slots: vec![LastKept::default(); Self::SLOTS],
        }
    }
}

impl Downsampler {
    const SLOTS: usize = 1 << 15;
    /// A tag that an antenna has just begun to hear is followed closely for this long.
    const NEWCOMER: Span = Span::from_secs(10);
    const CLOSELY: Span = Span::from_millis(100);
    const WHEN_CHANGING: Span = Span::from_millis(500);
    const WHEN_STEADY: Span = Span::from_secs(10);
    /// More than the noise of a tag at rest.
    const CHANGE: Rssi = Rssi(500);

    pub fn add(&mut self, reader: &Name, reads: &[Read], recent: &mut Recent) {
        let reader_hash = self.hasher.hash_one(reader);
        let hash = |read: &Read| self.hasher.hash_one((reader_hash, read.antenna, &read.epc));
        let hashes = Leads::from_iter(reads.iter().map(hash));
        preload::fetch((hashes.iter()).map(|&hash| self.slots[hash as usize % Self::SLOTS].hash));
        for (read, hash) in reads.iter().zip(hashes) {
            if let Some(heard_since) = self.keep(hash, read) {
                recent.reads.push(PastRead {
                    time: read.time,
                    epc: read.epc.clone(),
                    reader: reader.clone(),
                    antenna: read.antenna,
                    rssi: read.rssi,
                    is_newcomer: read.time - heard_since < Self::NEWCOMER,
                });
            }
        }
    }

    /// If the read is to be kept, gives the time since when its antenna has been hearing its tag.
    fn keep(&mut self, hash: u64, read: &Read) -> Option<Time> {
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
            *kept = LastKept {
                hash,
                since,
                time,
                rssi,
            };
        }
        keep.then_some(since)
    }
}

#[cfg(test)]
mod tests {
    use tagwarden_epc::Epc;

    use super::*;

    #[test]
    fn a_tag_is_followed_closely_until_it_rests() {
        let (mut downsampler, mut recent) = (Downsampler::default(), Recent::default());
        let read = |millis| {
            let rssi = Rssi::from_dbm(if millis < 65_000 { -60.0 } else { -50.0 });
            let epc = Epc::from_bytes(&[1, 2]);
            Read::single(Time::from_millis(millis), epc, 1, Some(rssi))
        };
        let reads: Vec<Read> = (0..66_000).step_by(10).map(read).collect();
        downsampler.add(&"dock".into(), &reads, &mut recent);
        let times = recent.reads.iter().map(|read| read.time.micros() / 1000);
        let (early, later): (Vec<_>, Vec<_>) = times.partition(|&millis| millis < 10_000);
        assert_eq!(early.len(), 100);
        assert_eq!(later, [19_900, 29_900, 39_900, 49_900, 59_900, 65_000]);
    }
}
