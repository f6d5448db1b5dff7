//! Outside events on their way in: how many may come, and what times they get.

use ahash::HashSet;
use tagwarden_model::{Event, Name, Time};
use tagwarden_system::trouble::Kind;

use super::Unavailable;
use super::durable::DurableEngine;

/// The most that the events which wait to be put in order may weigh.
const MOST_UNSETTLED: usize = 128_000_000;

/// An event from another system.
#[derive(Clone, Debug)]
pub struct Submission {
    /// A second event with the same id is acknowledged and ignored.
    pub id: Option<Name>,
    pub event: Event,
    /// Whether the event's own times are to be replaced by that of its arrival.
    pub timed_on_arrival: bool,
}

impl Submission {
    /// The most that the events of one request or message may weigh.
    pub const MOST_BYTES: usize = 64_000_000;
    pub const TOO_MANY: &str = "its events take over 64MB of memory; send them in parts";

    pub(super) fn dated(mut self, at: Time) -> Event {
        if self.timed_on_arrival {
            (self.event.time, self.event.since) = (at, at);
        }
        self.event
    }
}

/// Why the daemon cannot take the events just now.
pub fn hindrance(durable: &DurableEngine, events: &[Submission]) -> Option<Unavailable> {
    if let Some(reason) = durable.failure() {
        return Some(Unavailable::NotStored(reason.into()));
    }
    let weight: usize = events.iter().map(|it| it.event.weight()).sum();
    if durable.engine().unsettled_weight() + weight <= MOST_UNSETTLED {
        return None;
    }
    durable.troubles().raise(Kind::Overload.trouble(
        "",
        format!("outside events are being refused: {}", Unavailable::Full),
        "send fewer or smaller events, lower ordering.max_lateness, or check for a sender whose clock is ahead",
    ));
    Some(Unavailable::Full)
}

/// Clears the warning once the events that filled the engine have settled.
pub fn review(durable: &DurableEngine) {
    if durable.engine().unsettled_weight() + Submission::MOST_BYTES <= MOST_UNSETTLED {
        durable
            .troubles()
            .clear(Kind::Overload, "", "outside events are taken again");
    }
}

/// Why the engine would refuse one of the events that are not retries, if they arrived `at`.
pub fn objection(durable: &DurableEngine, at: Time, events: &[Submission]) -> Option<String> {
    let mut ids = HashSet::default();
    let is_new = |submission: &&Submission| {
        (submission.id.clone()).is_none_or(|id| !durable.has_seen(&id) && ids.insert(id))
    };
    let new = events.iter().filter(is_new);
    durable
        .engine()
        .objection(new.map(|it| it.clone().dated(at)))
}
