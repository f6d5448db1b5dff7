//! Everything that can affect the engine.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Call, Event, HealthState, Level, Name, Relay, Ticket, Time};
use crate::config::Source;
use crate::epc::Epc;

/// An input and the time at which it reached the daemon. Arrival times never go backwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub at: Time,
    pub input: Input,
}

/// The engine's records are a function of the configuration and the sequence of these alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// The daemon has started, and every reader is blind until it is heard from. Read logs have
    /// no such input, so their readers are always up.
    Start,
    /// Time has passed. Ticks decide when records appear, never what they say.
    Tick,
    /// One report from a reader, with times already corrected for its clock.
    Reads { reader: Name, reads: Vec<Read> },
    /// News of a reader's link or antennas, as of its arrival.
    Link { reader: Name, signal: Signal },
    /// A reader's general-purpose input has changed.
    Gpi {
        reader: Name,
        port: u16,
        level: Level,
        time: Time,
    },
    /// An event that needs no working out: as a rule, an outside event.
    Event(Event),
    /// The configuration has changed. What it leaves unchanged keeps its state.
    Reload(Box<Source>),
    /// The daemon is stopping: settle everything up to now, and leave later timers alone.
    Stop,
    /// The files of a replay have ended: settle what is pending, and run the timers out. After
    /// [`Input::Stop`] it does nothing, so that a recording gives just what its run gave.
    End,
    /// News of the daemon itself, such as a full disk, for a `health` record.
    Notice { state: HealthState, reason: String },
    /// Puts the engine in the state of a snapshot. A recording may begin with this.
    Restore(Vec<u8>),
    /// A call of the ALE API, and the ticket that its answer will carry.
    Ale(Ticket, Box<Call>),
    /// It is time for an edge to relay what has settled.
    Mark,
    /// What an edge has relayed to this detector.
    Relay(Box<Relay>),
}

/// One tag heard by one antenna. The field order is the order of equal-time reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    /// When the tag was last heard.
    pub time: Time,
    pub epc: Epc,
    /// The reader's port number, or 0 if the reader does not say.
    pub antenna: u16,
    pub rssi: Option<Rssi>,
    /// How many reads the reader merged into this one; at least 1.
    pub count: u16,
    /// When the first of the merged reads was made.
    pub first_seen: Time,
}

impl Read {
    /// A read that merges no others.
    pub fn single(time: Time, epc: Epc, antenna: u16, rssi: Option<Rssi>) -> Self {
        Self {
            time,
            epc,
            antenna,
            rssi,
            count: 1,
            first_seen: time,
        }
    }
}

/// Reads are nearly all of a journal, so `first_seen` is stored by its distance from `time`, which
/// as a rule takes one byte instead of eight.
impl Serialize for Read {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let lead = self.time.micros().wrapping_sub(self.first_seen.micros());
        (
            self.time,
            &self.epc,
            self.antenna,
            self.rssi,
            self.count,
            lead,
        )
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Read {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (time, epc, antenna, rssi, count, lead) = Deserialize::deserialize(deserializer)?;
        Ok(Self {
            count,
            first_seen: Time::from_micros(Time::micros(time).wrapping_sub(lead)),
            ..Self::single(time, epc, antenna, rssi)
        })
    }
}

/// Signal strength, in hundredths of a dBm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rssi(pub i16);

impl Rssi {
    pub fn from_dbm(dbm: f64) -> Self {
        Self((dbm * 100.0).round() as i16)
    }

    pub fn dbm(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

/// What a connection learns about its reader, other than reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Signal {
    /// The reader is configured and reading on all its antennas, until one is said to be down.
    Up,
    /// A keepalive or an empty report: the reader is there, and has nothing more to tell.
    Alive,
    /// An antenna that was down is connected again.
    AntennaUp { antenna: u16 },
    /// An antenna is not connected, so its tags cannot be heard.
    AntennaDown { antenna: u16 },
    /// The reader has thrown away reads made between `since` and now.
    Overflow { since: Time },
    /// The reader still reads, but something needs an operator's attention.
    Degraded { reason: String },
    /// The link is lost or cannot be made. The reader is blind from its last message on.
    Down { reason: String },
}
