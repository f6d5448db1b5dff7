//! One instant of event time, as it passes from stage to stage.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Event, Name, Read, Signal, Time};

/// A reader's position in the site's list of readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReaderId(pub u32);

impl ReaderId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Antenna {
    pub reader: ReaderId,
    pub port: u16,
}

/// A read and the reader that made it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sighting {
    pub read: Read,
    pub reader: ReaderId,
}

impl Sighting {
    pub fn antenna(&self) -> Antenna {
        Antenna {
            reader: self.reader,
            port: self.read.antenna,
        }
    }
}

/// A read whose sender knows where the tag is, as a handheld does at a put-away.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Placing {
    pub sighting: Sighting,
    pub place: Name,
}

/// Everything that happened at `time`. Each stage sees what the earlier ones saw and made.
///
/// Stages get moments in order of time. A moment is empty when only a timer is due.
#[derive(Debug, Default)]
pub struct Moment {
    pub time: Time,
    /// The daemon started at this instant.
    pub started: bool,
    /// In the order that each reader gave them.
    pub signals: Vec<(ReaderId, Signal)>,
    /// In order of content.
    pub reads: Vec<Sighting>,
    /// Reads of earlier instants, which came too late for those. In order of content, time first.
    pub delayed: Vec<Sighting>,
    /// In order of content. They too may be of earlier instants.
    pub placings: Vec<Placing>,
    /// Readers that a stage has asked about, and that have sent nothing of any later instant.
    pub stalled: Vec<ReaderId>,
    /// Events that came from outside, in order of content, then those that the stages add.
    pub events: Vec<Arc<Event>>,
}

impl Moment {
    /// Empties the moment for the next instant, keeping its buffers.
    #[inline]
    pub fn reset(&mut self, time: Time) {
        self.time = time;
        self.started = false;
        self.signals.clear();
        self.reads.clear();
        self.delayed.clear();
        self.placings.clear();
        self.stalled.clear();
        self.events.clear();
    }
}

/// An order for a reader's general-purpose output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputChange {
    pub reader: Name,
    pub port: u16,
    pub on: bool,
    /// When a pulse ends. An order that cannot be sent before then is never sent.
    pub until: Option<Time>,
}
