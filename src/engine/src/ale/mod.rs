//! ALE 1.1 event cycles, on event time.
//!
//! A call is judged as it arrives, against the [`Directory`] of what is defined, so most are
//! answered at once. What it means for the cycles waits as an order until its instant has settled.
//! [`Cycles`] is the engine's stage: it keeps a run for each specification that somebody wants,
//! and a run turns each finished cycle into a report.

mod cycle;
mod directory;
mod orders;
mod run;
mod schedule;
mod smoothing;
mod stage;
#[cfg(test)]
mod tests;
mod wiring;

use std::sync::Arc;

use tagwarden_model::{Name, Report, Ticket};
use tagwarden_site::ale::Fault;

pub use directory::Directory;
pub use stage::Cycles;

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
