//! Notices when a reader reports too little for the doors and places that it serves.

use ahash::HashMap;
use tagwarden_epc::Epc;
use tagwarden_model::{Read, Span, Time};
use tagwarden_site::ReaderProtocol;

/// A reader that reports every read repeats a tag sooner than this, and a filtered one does not.
const REPEAT: Span = Span::from_millis(900);
/// How long a tag is given to be repeated.
const TRIAL: Span = Span::from_secs(3);
/// How many reads with no repeat show a filter; more, once the reader has been seen without one.
const FEW: usize = 10;
const MANY: usize = 500;

/// What the site has a reader's antennas do.
#[derive(Default)]
pub struct Duties {
    pub ports: Vec<u16>,
    pub has_door: bool,
}

#[derive(Default)]
pub struct Adviser {
    /// Of the last read.
    lacks_antenna: bool,
    lacks_rssi: bool,
    /// The reads since the last repeat: the latest of each tag, how many, and when the first came.
    unrepeated: HashMap<(Epc, u16), Time>,
    count: usize,
    since: Option<Time>,
    has_repeated: bool,
}

impl Adviser {
    pub fn note(&mut self, read: &Read, arrival: Time) {
        (self.lacks_antenna, self.lacks_rssi) = (read.antenna == 0, read.rssi.is_none());
        if self.unrepeated.len() > 4 * MANY {
            self.unrepeated.clear();
        }
        let last = (self.unrepeated).insert((read.epc.clone(), read.antenna), read.time);
        if last.is_some_and(|last| read.time - last < REPEAT) {
            (self.count, self.since, self.has_repeated) = (0, None, true);
        } else {
            self.count += 1;
            self.since.get_or_insert(arrival);
        }
    }

    /// What is wrong, with the settings to change.
    pub fn advice(&self, protocol: ReaderProtocol, duties: &Duties, now: Time) -> Option<String> {
        let is_filtered = protocol == ReaderProtocol::ZebraIotc
            && self.count >= if self.has_repeated { MANY } else { FEW }
            && self.since.is_some_and(|since| now - since > TRIAL);
        let fault = match () {
            () if self.lacks_antenna && !duties.ports.is_empty() => {
                "its reads do not name their antenna, so they count for no door or place"
            }
            () if is_filtered && duties.has_door => {
                "it reports each tag only once or seldom, so a door cannot tell which way it goes"
            }
            () if self.lacks_rssi && duties.has_door && protocol != ReaderProtocol::Json => {
                "its reads have no signal strength, which a door needs to tell passing tags from strays"
            }
            () => return None,
        };
        let remedy = match protocol {
            ReaderProtocol::ZebraIotc => {
                "in the reader's mode, set `type` to CUSTOM, `reportFilter.duration` to 0, and \
                 `tagMetaData` to ANTENNA and RSSI"
            }
            ReaderProtocol::ImpinjIot => {
                "in the preset's `eventConfig`, enable `antennaPort` and `peakRssiCdbm`"
            }
            ReaderProtocol::SpeedwayConnect => {
                "include the antenna port and peak RSSI in its output"
            }
            ReaderProtocol::Json | ReaderProtocol::Llrp => "send `antenna` or `place` with each",
        };
        Some(format!("{fault}; {remedy}"))
    }
}
