//! ALE 1.1 event cycles, on event time.
//!
//! A call is judged as it arrives, against the [`Directory`] of what is defined, so most are
//! answered at once. What it means for the cycles waits as an order until its instant has settled.
//! [`Cycles`] is the engine's stage: it keeps a run for each specification that somebody wants,
//! and a run turns each finished cycle into a report.

mod cycle;
mod directory;
mod fault;
mod field;
mod integer;
mod orders;
mod plan;
mod readers;
mod run;
mod schedule;
mod select;
mod smoothing;
mod stage;
mod target;
#[cfg(test)]
mod tests;
mod trigger;
mod wiring;
pub mod xml;

use std::sync::Arc;

pub use directory::Directory;
pub use fault::{Exception, Fault};
pub use plan::check_spec;
pub use readers::{Readers, check_smoothing};
pub use stage::{Cycles, State};
pub use target::{AllowedHost, Target};

use crate::model::{Name, Report, Ticket};

/// What the cycles have made. They only ever append.
#[derive(Debug, Default)]
pub struct Products {
    /// The reports of the configuration's specifications, which become records.
    pub reports: Vec<Report>,
    pub messages: Vec<Message>,
}

/// Something for a client of the API.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Answer(Ticket, Answer),
    Notification {
        uri: String,
        report: Arc<Report>,
    },
    /// Nothing more is to be sent to this subscriber for this specification.
    Unsubscribed {
        spec: Name,
        uri: String,
    },
}

/// Only a poll or an immediate is answered with a report.
pub type Answer = Result<Option<Arc<Report>>, Fault>;
