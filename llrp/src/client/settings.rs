//! What the user wants of a reader.

use std::collections::BTreeMap;
use std::time::Duration;

use super::MemoryRead;
use crate::impinj::SearchMode;
use crate::parameter::{C1G2Filter, Session};

/// How to read. The defaults keep every tag answering, on every antenna, at the power that the
/// reader already has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// How often the reader shows that it is there. Three missed keepalives end the connection.
    pub keepalive: Duration,
    /// How long an interruption may last and lose no report. A silent connection is kept for this
    /// long, and an Impinj's link monitor is set to the same. The reader is also asked to hold its
    /// reports between connections. With `None`, none of that is done.
    pub catch_up: Option<Duration>,
    /// The antenna ports to use; all of them if empty.
    pub antennas: Vec<u16>,
    /// The most power to use, in dBm. The highest that the reader offers up to this is taken.
    pub power_dbm: Option<f64>,
    /// Replaces `power_dbm` for some ports.
    pub antenna_power_dbm: BTreeMap<u16, f64>,
    /// The Gen2 session.
    pub session: Session,
    /// How many tags to expect in view of one antenna.
    pub population: u16,
    /// The id of a link mode in the reader's table.
    pub mode: Option<u16>,
    /// The id of a hop table, for a reader that hops.
    pub hop_table: Option<u16>,
    /// A channel, counted from 1, for a reader that does not hop.
    pub channel: Option<u16>,
    /// Channels to use in turn, in place of `channel`. A reader without Impinj's extensions keeps
    /// to the first.
    pub channels: Vec<u16>,
    /// The general-purpose inputs to watch.
    pub inputs: Vec<u16>,
    /// Read only when an input says so.
    pub trigger: Option<Trigger>,
    /// What to ask of a reader that has its maker's extensions; `None` keeps to plain LLRP.
    pub extensions: Option<Extensions>,
    /// Gen2 Select commands, in order. A reader that will not take them all is used with none.
    pub filters: Vec<C1G2Filter>,
    /// What to read of every tag, at most once for each bank. A read that fails hides those after
    /// it. While every tag gives its TID through [`Extensions::tid`], that alone is not read again.
    pub memory: Vec<MemoryRead>,
    /// Report [`TagRead::pc`](crate::TagRead::pc) and [`TagRead::crc`](crate::TagRead::crc).
    pub pc: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            keepalive: Duration::from_secs(1),
            catch_up: None,
            antennas: Vec::new(),
            power_dbm: None,
            antenna_power_dbm: BTreeMap::new(),
            session: Session::S0,
            population: 32,
            mode: None,
            hop_table: None,
            channel: None,
            channels: Vec::new(),
            inputs: Vec::new(),
            trigger: None,
            extensions: Some(Extensions::default()),
            filters: Vec::new(),
            memory: Vec::new(),
            pc: false,
        }
    }
}

/// An input that turns the radio on. The reader follows it by itself, even with no client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trigger {
    /// The general-purpose input.
    pub port: u16,
    /// The level that starts reading.
    pub high: bool,
    /// How long to read; with `None`, until the input changes back.
    pub duration: Option<Duration>,
}

impl Trigger {
    /// Reads for as long as `port` is at this level.
    pub fn new(port: u16, high: bool) -> Self {
        Self {
            port,
            high,
            duration: None,
        }
    }
}

/// Features beyond the standard. A reader that refuses them is used without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extensions {
    /// Which tags answer. Zebra's readers have single and dual target only.
    pub search: SearchMode,
    /// Report [`TagRead::fine_rssi`](crate::TagRead::fine_rssi).
    pub fine_rssi: bool,
    /// Report [`TagRead::phase`](crate::TagRead::phase).
    pub phase: bool,
    /// Report [`TagRead::doppler`](crate::TagRead::doppler).
    pub doppler: bool,
    /// Report [`TagRead::tid`](crate::TagRead::tid).
    pub tid: bool,
}

/// Dual target, fine RSSI and phase.
impl Default for Extensions {
    fn default() -> Self {
        Self {
            search: SearchMode::DUAL_TARGET,
            fine_rssi: true,
            phase: true,
            doppler: false,
            tid: false,
        }
    }
}
