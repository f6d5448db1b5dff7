//! Everything that can affect the engine.

use std::sync::Arc;

use tagwarden_format::{Checkpoint, Load, Save, v2};
use tagwarden_model::{
    Call, Event, HealthState, Level, Name, Read, Relay, Signal, SourceState, Span, Ticket, Time,
};
use tagwarden_site::{Site, Source};

/// An input and the time at which it reached the daemon. Only with [`Input::Shift`] does it go back.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    pub at: Time,
    pub input: Input,
}

/// The engine's records are a function of the configuration and the sequence of these alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// The daemon has started, and every reader is blind until it is heard from. Read logs have
    /// no such input, so their readers are always up.
    Start,
    /// Time has passed. Ticks decide when records appear, never what they say.
    Tick,
    /// One report from a reader, with times already corrected for its clock.
    Reads { reader: Name, reads: Vec<Read> },
    /// Reads whose sender knows that their tags are now in this place.
    Placed {
        reader: Name,
        place: Name,
        reads: Vec<Read>,
    },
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
    Event(Arc<Event>),
    /// The configuration has changed. What it leaves unchanged keeps its state.
    Reload(Arc<Site>),
    /// The daemon is stopping: settle everything up to now, and leave later timers alone.
    Stop,
    /// The files of a replay have ended: settle what is pending, and run the timers out. After
    /// [`Input::Stop`] it does nothing, so that a recording gives just what its run gave.
    End,
    /// The same as [`Input::End`], but the rules' timers are left where they stand.
    EndOfData,
    /// News of the daemon itself, such as a full disk, for a `health` record.
    Notice { state: HealthState, reason: String },
    /// Puts the engine in the state of a checkpoint. The replay of a recording may begin with this.
    Restore(Arc<Site>, Box<Checkpoint>),
    /// A call of the ALE API, and the ticket that its answer will carry.
    Ale(Ticket, Box<Call>),
    /// It is time for an edge to relay what has settled.
    Mark,
    /// What an edge has relayed to this detector.
    Relay(Box<Relay>),
    /// A recording has ended while its run went on. What was pending then is decided by inputs that
    /// it lacks, so [`Input::End`] does nothing after this either.
    /// It also ends a run whose state is stored, so that the next takes up what is pending.
    Cut,
    /// The daemon was not running in this period. It is told before the period is crossed.
    Downtime { from: Time, until: Time },
    /// News of a source of outside events. Nothing settles while one is draining.
    Source { name: Name, state: SourceState },
    /// The clock was wrong: every time that the engine holds becomes this much later.
    Shift(Span),
}

impl Arrival {
    /// `None` for the inputs that no running daemon is given.
    pub fn save(&self) -> Option<v2::Arrival> {
        use v2::Input as Stored;

        let input = match &self.input {
            Input::Start => Stored::Start,
            Input::Tick => Stored::Tick,
            Input::Reads { reader, reads } => Stored::PackedReads {
                reader: Save::save(reader),
                reads: Save::save(reads),
            },
            Input::Placed {
                reader,
                place,
                reads,
            } => Stored::Placed {
                reader: Save::save(reader),
                place: Save::save(place),
                reads: Save::save(reads),
            },
            Input::Link { reader, signal } => Stored::Link {
                reader: Save::save(reader),
                signal: Save::save(signal),
            },
            Input::Gpi {
                reader,
                port,
                level,
                time,
            } => Stored::Gpi {
                reader: Save::save(reader),
                port: *port,
                level: Save::save(level),
                time: Save::save(time),
            },
            Input::Event(event) => Stored::Event(Save::save(event)),
            Input::Reload(site) => Stored::Reload(Save::save(&site.source)),
            Input::Stop => Stored::Stop,
            Input::End => Stored::End,
            Input::Notice { state, reason } => Stored::Notice {
                state: Save::save(state),
                reason: reason.clone(),
            },
            Input::Restore(..) | Input::EndOfData => return None,
            Input::Ale(ticket, call) => Stored::Ale(Save::save(ticket), Save::save(call)),
            Input::Mark => Stored::Mark,
            Input::Cut => Stored::Cut,
            Input::Downtime { from, until } => Stored::Downtime {
                from: Save::save(from),
                until: Save::save(until),
            },
            Input::Source { name, state } => Stored::Source {
                name: Save::save(name),
                state: Save::save(state),
            },
            Input::Shift(by) => Stored::Shift(Save::save(by)),
            Input::Relay(relay) => Stored::Relay(Save::save(relay)),
        };
        let at = Save::save(&self.at);
        Some(v2::Arrival { at, input })
    }

    /// `site_of` gives the site for the stored text of a configuration.
    pub fn load(stored: v2::Arrival, site_of: impl FnOnce(Source) -> Arc<Site>) -> Self {
        use v2::Input as Stored;

        let input = match stored.input {
            Stored::Start => Input::Start,
            Stored::Tick => Input::Tick,
            Stored::Reads { reader, reads } => Input::Reads {
                reader: reader.load(),
                reads: reads.load(),
            },
            Stored::PackedReads { reader, reads } => Input::Reads {
                reader: reader.load(),
                reads: reads.load(),
            },
            Stored::Placed {
                reader,
                place,
                reads,
            } => Input::Placed {
                reader: reader.load(),
                place: place.load(),
                reads: reads.load(),
            },
            Stored::Link { reader, signal } => Input::Link {
                reader: reader.load(),
                signal: signal.load(),
            },
            Stored::Gpi {
                reader,
                port,
                level,
                time,
            } => Input::Gpi {
                reader: reader.load(),
                port,
                level: level.load(),
                time: time.load(),
            },
            Stored::Event(event) => Input::Event(event.load()),
            Stored::Reload(source) => Input::Reload(site_of(source.load())),
            Stored::Stop => Input::Stop,
            Stored::End => Input::End,
            Stored::Notice { state, reason } => Input::Notice {
                state: state.load(),
                reason,
            },
            Stored::Ale(ticket, call) => Input::Ale(ticket.load(), call.load()),
            Stored::Mark => Input::Mark,
            Stored::Cut => Input::Cut,
            Stored::Downtime { from, until } => Input::Downtime {
                from: from.load(),
                until: until.load(),
            },
            Stored::Source { name, state } => Input::Source {
                name: name.load(),
                state: state.load(),
            },
            Stored::Shift(by) => Input::Shift(by.load()),
            Stored::Relay(relay) => Input::Relay(relay.load()),
        };
        let at = stored.at.load();
        Self { at, input }
    }
}
