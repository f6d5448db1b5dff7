//! Records: what the engine tells the world.

use std::sync::Arc;

use tagwarden_epc::Epc;

use super::{Event, Fact, Id, Name, Read, Relay, Report, Span, Time, worded};

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: Id,
    pub body: Body,
}

impl Record {
    /// What a repeat has in common with it, and no other record has.
    pub fn identity(&self) -> (Id, Option<Status>) {
        match &self.body {
            Body::Detection(detection) => (self.id, Some(detection.status)),
            _ => (self.id, None),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Read { reader: Name, read: Read },
    Event(Arc<Event>),
    Detection(Detection),
    Report(Box<Report>),
    Verdict(Box<Verdict>),
    Late(Box<Late>),
    Health(Health),
    Relay(Box<Relay>),
}

worded! {
    /// The `type` field.
    pub enum RecordType {
        Read = "read",
        Event = "event",
        Detection = "detection",
        Report = "report",
        Verdict = "verdict",
        Late = "late",
        Health = "health",
        Encoded = "encoded",
        Relay = "relay",
    }
}

impl Body {
    pub fn record_type(&self) -> RecordType {
        match self {
            Self::Read { .. } => RecordType::Read,
            Self::Event(event) if matches!(event.fact, Fact::Encoded(_)) => RecordType::Encoded,
            Self::Event(_) => RecordType::Event,
            Self::Detection(_) => RecordType::Detection,
            Self::Report(_) => RecordType::Report,
            Self::Verdict(_) => RecordType::Verdict,
            Self::Late(_) => RecordType::Late,
            Self::Health(_) => RecordType::Health,
            Self::Relay(_) => RecordType::Relay,
        }
    }

    /// The one time that it is shown and searched under.
    pub fn time(&self) -> Time {
        match self {
            Self::Read { read, .. } => read.time,
            Self::Event(event) => event.time,
            Self::Detection(found) => found.end,
            Self::Report(cycle) => cycle.end,
            Self::Verdict(closed) => closed.end,
            Self::Late(late) => late.arrival,
            Self::Health(health) => health.time,
            Self::Relay(relay) => relay.until,
        }
    }
}

/// A match of a rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Detection {
    pub rule: Name,
    pub status: Status,
    /// The provisional record that this one settles.
    pub confirms: Option<Id>,
    pub start: Time,
    pub end: Time,
    /// Variable and value, sorted by variable. A tag is its URI.
    pub bindings: Vec<(Name, Name)>,
    pub count: Option<u64>,
    pub periods: Option<Vec<u64>>,
    /// The constituent events, in order of time.
    pub evidence: Vec<Arc<Event>>,
    /// How many more events took part than `evidence` can hold.
    pub evidence_omitted: u64,
    pub uncertain: bool,
    /// The rule recently reached its cap on waiting occurrences, so matches may be missing.
    pub capped: bool,
    /// Present if the rule has a `severity` or a `message`, which makes its detections alarms.
    pub severity: Option<Severity>,
    pub message: Option<Name>,
}

impl Detection {
    pub fn is_delayed(&self) -> bool {
        self.evidence.iter().any(|event| event.delayed)
    }

    /// Its `end`, less any time that it was held up by delayed reads.
    pub fn happened(&self) -> Time {
        let known = self.evidence.iter().map(|event| event.time).max();
        let happened = self.evidence.iter().map(|event| match event.delayed {
            true => event.undelayed_time.unwrap_or(event.since),
            false => event.time,
        });
        self.end
            - known
                .zip(happened.max())
                .map_or(Span::ZERO, |(known, happened)| known - happened)
    }
}

worded! {
    pub enum Severity {
        Info = "info",
        Warning = "warning",
        Error = "error",
        Critical = "critical",
    }
}

worded! {
    pub enum Status {
        Confirmed = "confirmed",
        Provisional = "provisional",
        Retracted = "retracted",
    }
}

/// How a closed load compares with what it should hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub load: Name,
    pub at: Name,
    pub start: Time,
    pub end: Time,
    pub ok: bool,
    pub matched: u64,
    /// Entries as they were sent, each as compact JSON.
    pub missing: Vec<String>,
    pub extra: Vec<Epc>,
    pub uncertain: bool,
    /// The tags that `matched` counts. They are for the history, and are not in the record's JSON.
    pub loaded: Vec<Epc>,
}

/// Something that the engine could not put in order, and so did not use.
#[derive(Clone, Debug, PartialEq)]
pub struct Late {
    pub arrival: Time,
    /// From its own time to its arrival; negative for something from the future.
    pub delay: Span,
    pub reason: LateReason,
    pub what: Straggler,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Straggler {
    Read { reader: Name, read: Read },
    Event(Arc<Event>),
}

worded! {
    pub enum LateReason {
        /// It was delayed for longer than `max_lateness`.
        Late = "late",
        /// It is stamped too far ahead of the clock to be believed.
        Future = "future",
        /// Too much was already waiting to be put in order.
        Overflow = "overflow",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub time: Time,
    /// Absent when the news is of the daemon itself.
    pub reader: Option<Name>,
    pub state: HealthState,
    pub reason: Option<String>,
}

worded! {
    pub enum HealthState {
        Up = "up",
        Down = "down",
        Degraded = "degraded",
    }
}
