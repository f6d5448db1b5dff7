//! Outside events on their way in: how many may come, and what times they get.

use ahash::HashSet;
use tagwarden_engine::manifest::{Blockage, Refusal};
use tagwarden_model::text::Printable;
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
pub fn objection(durable: &DurableEngine, at: Time, events: &[Submission]) -> Option<Refusal> {
    let mut ids = HashSet::default();
    let is_new = |submission: &&Submission| {
        (submission.id.clone()).is_none_or(|id| !durable.has_seen(&id) && ids.insert(id))
    };
    let new = events.iter().filter(is_new);
    durable
        .engine()
        .objection(new.map(|it| it.clone().dated(at)))
}

/// The doors at which a load has been refused, for as long as the load in its way is there.
#[derive(Default)]
pub struct BlockedDoors(Vec<Blockage>);

impl BlockedDoors {
    pub fn note(&mut self, blockage: Option<Blockage>) {
        self.0.extend(blockage.filter(|it| !self.0.contains(it)));
    }

    pub fn review(&mut self, durable: &DurableEngine) {
        self.0.retain(|it| durable.engine().is_still_so(it));
        let trouble = |Blockage { door, holder }: &Blockage| {
            Kind::Door.trouble(
                door,
                format!("the load `{}` still has `{door}`, so the next one was refused", Printable(holder)),
                "use `tagwarden loads close` and send the next load again; or give the manifest `close_after` or `on_conflict`",
            )
        };
        durable
            .troubles()
            .set(Kind::Door, self.0.iter().map(trouble));
    }
}
