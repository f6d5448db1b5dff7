//! Everything that can affect the engine.

use serde::{Deserialize, Serialize};
use tagwarden_model::{Call, Event, HealthState, Level, Name, Read, Relay, Signal, Ticket, Time};
use tagwarden_site::Source;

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
