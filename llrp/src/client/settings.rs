//! What the user wants of a reader.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::impinj::SearchMode;
use crate::parameter::Session;

/// How to read. The defaults keep every tag answering, on every antenna, at the power that the
/// reader already has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// How often the reader shows that it is there. Three missed keepalives end the connection.
    pub keepalive: Duration,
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
    /// The general-purpose inputs to watch.
    pub inputs: Vec<u16>,
    /// What to ask of a reader that has its maker's extensions; `None` keeps to plain LLRP.
    pub extensions: Option<Extensions>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            keepalive: Duration::from_secs(1),
            antennas: Vec::new(),
            power_dbm: None,
            antenna_power_dbm: BTreeMap::new(),
            session: Session::S0,
            population: 32,
            mode: None,
            hop_table: None,
            channel: None,
            inputs: Vec::new(),
            extensions: Some(Extensions::default()),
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
