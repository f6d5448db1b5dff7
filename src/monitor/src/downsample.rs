//! Thins out the reads that go into the recent past.

use hashbrown::HashTable;
use tagwarden_model::preload::{self, Leads};
use tagwarden_model::{Name, Read, Rssi, Time};

use super::recent::{PastRead, Recent};

/// Milliseconds that wrap around, so that the table stays small.
type Millis = i32;

/// A tag that an antenna has just begun to hear is followed closely for this long.
const NEWCOMER: Millis = 10_000;
const CLOSELY: Millis = 100;
const WHEN_CHANGING: Millis = 500;
const WHEN_STEADY: Millis = 10_000;
const FORGOTTEN: Millis = 2 * WHEN_STEADY;
/// More than the noise of a tag at rest.
const CHANGE: Rssi = Rssi(500);

/// They take 27 MB, or twice that if they keep changing. Any further tag is a newcomer at each read.
const MOST_FOLLOWED: usize = 1_800_000;

/// Picks the reads that are worth keeping. Parked tags make nearly all of a site's reads, and
/// would push a passage out of the recent past within seconds.
#[derive(Default)]
pub struct Downsampler {
    hasher: ahash::RandomState,
    followed: HashTable<LastKept>,
    swept: Millis,
}

/// The last read that was kept of one tag at one antenna.
struct LastKept {
    /// Of the two. A collision only costs a few reads in the recent past.
    hash: u32,
    time: Millis,
    /// For how long the antenna had been hearing the tag by then, as far as this can count.
    heard_for: i16,
    rssi: i16,
}

fn millis(time: Time) -> Millis {
    (time.micros() / 1000) as Millis
}

fn between(one: Millis, other: Millis) -> Millis {
    one.wrapping_sub(other).saturating_abs()
}

/// A table uses both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Downsampler {
    /// For reads that arrived `now`.
    pub fn add(&mut self, reader: &Name, reads: &[Read], now: Time, recent: &mut Recent) {
        let now = millis(now);
        if between(now, self.swept) > FORGOTTEN {
            self.swept = now;
            (self.followed).retain(|it| between(now, it.time) <= FORGOTTEN);
        }
        let reader_hash = self.hasher.hash_one(reader);
        for reads in reads.chunks(preload::AT_A_TIME) {
            let hash = |it: &Read| {
                (self.hasher).hash_one((reader_hash ^ u64::from(it.antenna), &it.epc)) as u32
            };
            let hashes = Leads::from_iter(reads.iter().map(hash));
            let likeliest = |&hash: &u32| self.followed.find(widened(hash), |_| true);
            hashes.iter().filter_map(likeliest).for_each(preload::fetch);
            for (read, &hash) in reads.iter().zip(&hashes) {
                if let Some(heard_for) = self.keep(hash, read) {
                    recent.reads.push(PastRead {
                        time: read.time,
                        epc: read.epc.clone(),
                        reader: reader.clone(),
                        antenna: read.antenna,
                        rssi: read.rssi,
                        is_newcomer: heard_for < NEWCOMER,
                    });
                }
            }
        }
    }

    /// If the read is to be kept, gives for how long its antenna has been hearing its tag.
    #[inline]
    fn keep(&mut self, hash: u32, read: &Read) -> Option<Millis> {
        let first = LastKept {
            hash,
            time: millis(read.time),
            heard_for: 0,
            rssi: read.rssi.map_or(0, |rssi| rssi.0),
        };
        let Some(kept) = self.followed.find_mut(widened(hash), |it| it.hash == hash) else {
            if self.followed.len() < MOST_FOLLOWED {
                (self.followed).insert_unique(widened(hash), first, |it| widened(it.hash));
            }
            return Some(0);
        };
        let gap = between(first.time, kept.time);
        let heard_for = match gap > FORGOTTEN {
            true => 0,
            false => {
                Millis::from(kept.heard_for).saturating_add(first.time.wrapping_sub(kept.time))
            }
        };
        let spacing = if heard_for < NEWCOMER {
            CLOSELY
        } else if first.rssi.abs_diff(kept.rssi) >= CHANGE.0.unsigned_abs() {
            WHEN_CHANGING
        } else {
            WHEN_STEADY
        };
        (gap >= spacing).then(|| {
            *kept = LastKept {
                heard_for: heard_for.clamp(i16::MIN.into(), i16::MAX.into()) as i16,
                ..first
            };
            heard_for
        })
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
        downsampler.add(&"dock".into(), &reads, Time::default(), &mut recent);
        let times = recent.reads.iter().map(|read| read.time.micros() / 1000);
        let (early, later): (Vec<_>, Vec<_>) = times.partition(|&millis| millis < 10_000);
        assert_eq!(early.len(), 100);
        assert_eq!(later, [19_900, 29_900, 39_900, 49_900, 59_900, 65_000]);
    }

    #[test]
    fn a_crowd_of_parked_tags_does_not_fill_the_recent_past() {
        const TAGS: u32 = 50_000;

        let (mut downsampler, mut recent) = (Downsampler::default(), Recent::default());
        let mut taken = 0;
        let mut percent_kept_at = |second: i64| {
            let now = Time::from_millis(second * 1000);
            let read = |tag: u32| Read::single(now, Epc::from_bytes(&tag.to_be_bytes()), 1, None);
            let reads = Vec::from_iter((0..TAGS).map(read));
            downsampler.add(&"shelf".into(), &reads, now, &mut recent);
            let kept = recent.reads.after(&mut taken).count();
            (100.0 * kept as f64 / f64::from(TAGS)).round() as u32
        };
        assert_eq!(
            [0, 15, 16, 24, 25].map(&mut percent_kept_at),
            [100, 100, 0, 0, 100]
        );
    }
}
