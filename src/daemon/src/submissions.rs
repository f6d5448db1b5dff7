//! Which of the outside events that a sender submits are new, and what times they get.

use ahash::HashSet;
use tagwarden_model::{Event, Time};

use super::durable::DurableEngine;
use super::handle::{Receipt, Submission};

/// Why the engine would refuse one of the events that are not retries, if they arrived `at`.
pub fn objection(durable: &DurableEngine, at: Time, events: &[Submission]) -> Option<String> {
    let mut ids = HashSet::default();
    let is_new = |submission: &&Submission| {
        (submission.id.clone()).is_none_or(|id| !durable.has_seen(&id) && ids.insert(id))
    };
    let new = events.iter().filter(is_new);
    (durable.engine()).objection(new.map(|it| dated(it.event.clone(), it.timed_on_arrival, at)))
}

/// Notes the ids, and returns the events that are not retries.
pub fn accept(
    durable: &mut DurableEngine,
    at: Time,
    submitted: Vec<Submission>,
) -> (Vec<Event>, Receipt) {
    let all = submitted.len();
    let is_new = |it: &Submission| it.id.as_ref().is_none_or(|id| durable.is_first_sight(id));
    let new = submitted.into_iter().filter(is_new);
    let events = Vec::from_iter(new.map(|it| dated(it.event, it.timed_on_arrival, at)));
    let receipt = Receipt {
        accepted: events.len(),
        duplicates: all - events.len(),
        ..Receipt::default()
    };
    (events, receipt)
}

fn dated(mut event: Event, is_timed_on_arrival: bool, at: Time) -> Event {
    if is_timed_on_arrival {
        (event.time, event.since) = (at, at);
    }
    event
}
