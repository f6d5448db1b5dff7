//! Turns the starts and ends of schedules into events, as the clock of arrivals passes them.
//!
//! They then wait with all other events, so eager and settled rules get them in the usual way.

use std::sync::Arc;

use tagwarden_model::{Event, Fact, Time};
use tagwarden_site::Site;

use super::INSTANT;

/// The next event of each schedule that has one. It follows from the time, so it is not stored.
pub(super) struct Upcoming(Vec<Option<Event>>);

impl Upcoming {
    /// Of those after `time`. Before its first input the engine has no time, and there are none.
    pub fn after(time: Time, site: &Site) -> Self {
        let known = (0..site.schedules.len()).filter(|_| time > Time::MIN);
        Self(known.map(|position| next(site, position, time)).collect())
    }

    /// For the first input, before which events may yet come as late as `max_lateness`.
    pub fn at_first_arrival(at: Time, site: &Site) -> Self {
        Self::after(at - site.max_lateness - INSTANT, site)
    }

    #[inline]
    pub fn deadline(&self) -> Option<Time> {
        self.0.iter().flatten().map(|event| event.time).min()
    }

    /// One that is due by `now`.
    pub fn pop(&mut self, now: Time, site: &Site) -> Option<Arc<Event>> {
        let position =
            (self.0.iter()).position(|it| it.as_ref().is_some_and(|it| it.time <= now))?;
        let due = self.0[position].take()?;
        self.0[position] = next(site, position, due.time);
        Some(due.into())
    }
}

fn next(site: &Site, position: usize, after: Time) -> Option<Event> {
    let schedule = &site.schedules[position];
    let (time, boundary) = schedule.next_boundary(after)?;
    let schedule = schedule.name.clone();
    Some(Event::exact(time, Fact::Schedule { schedule, boundary }))
}
