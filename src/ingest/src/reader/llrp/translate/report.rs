//! Makes whole reads of a report's records, which may leave out whatever has not changed.

use std::sync::Arc;

use llrp::TagRead;
use tagwarden_epc::Epc;
use tagwarden_model::{Channel, Memory, Phase, Read, Rssi, Span, Time};

use crate::reader::clock::Stamp;

/// How long after it was sent a timestamp can still be meant by its absence.
const STAMP_LIFE: Span = Span::from_secs(1);

/// Which of a reader's clocks a timestamp is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Utc,
    Uptime,
}

/// A read whose times are still the reader's.
#[derive(Clone, Debug)]
pub struct RawRead {
    /// Timed by its arrival, which stands if it has no timestamps.
    pub read: Read,
    pub seen: Option<Seen>,
}

#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub basis: Basis,
    pub first: Stamp,
    pub last: Stamp,
}

/// The last value of each field on this connection (LLRP 1.0.1, section 13.2.3).
#[derive(Debug, Default)]
pub struct Carried {
    antenna: u16,
    rssi: Option<Rssi>,
    count: u16,
    channel: Option<u16>,
    first: Option<SentStamp>,
    last: Option<SentStamp>,
}

#[derive(Clone, Copy, Debug)]
struct SentStamp {
    basis: Basis,
    stamp: Stamp,
    arrival: Time,
}

impl Carried {
    #[inline(always)]
    pub fn complete(
        &mut self,
        tag: &TagRead<'_>,
        memory: Option<Arc<Memory>>,
        arrival: Time,
    ) -> RawRead {
        self.antenna = tag.antenna.unwrap_or(self.antenna);
        self.rssi = tag
            .rssi()
            .map(|dbm| Rssi::from_dbm(dbm.into()))
            .or(self.rssi);
        self.count = tag.seen_count.unwrap_or(self.count);
        self.channel = tag.channel.or(self.channel);
        let first = carry(
            &mut self.first,
            tag.first_seen_utc,
            tag.first_seen_uptime,
            arrival,
        );
        let last = carry(
            &mut self.last,
            tag.last_seen_utc,
            tag.last_seen_uptime,
            arrival,
        );
        let seen = last.or(first).map(|last| {
            let first = first
                .filter(|first| first.basis == last.basis)
                .unwrap_or(last);
            // A first-seen time that was sent beside an older, carried last-seen time replaces it.
            let was_sent = tag.last_seen_utc.or(tag.last_seen_uptime).is_some();
            let latest = if was_sent {
                last.stamp
            } else {
                last.stamp.max(first.stamp)
            };
            Seen {
                basis: last.basis,
                first: first.stamp,
                last: latest,
            }
        });
        let read = Read {
            time: arrival,
            first_seen: arrival,
            antenna: self.antenna,
            rssi: self.rssi,
            count: self.count.max(1),
            channel: (self.channel).and_then(|index| Channel::from_label(index.into())),
            phase: tag.phase.map(|radians| Phase::from_radians(radians.into())),
            memory,
            epc: Epc::from_bits(tag.epc, tag.epc_bits.into()),
        };
        RawRead { read, seen }
    }
}

#[inline]
fn carry(
    kept: &mut Option<SentStamp>,
    utc: Option<u64>,
    uptime: Option<u64>,
    arrival: Time,
) -> Option<SentStamp> {
    let sent = match (utc, uptime) {
        // A reader with no time of day may send zero for it.
        (Some(micros @ 1..), _) => Some((Basis::Utc, Stamp(micros))),
        (_, Some(micros)) => Some((Basis::Uptime, Stamp(micros))),
        _ => None,
    };
    *kept = sent
        .map(|(basis, stamp)| SentStamp {
            basis,
            stamp,
            arrival,
        })
        .or(kept.filter(|kept| arrival - kept.arrival <= STAMP_LIFE));
    *kept
}
