//! One newcomer's search for partners among the queues of its key.

use tagwarden_model::Time;
use tagwarden_site::rule::Context;

use super::{Handles, Pair, by_side};
use crate::detect::occurrence::{Occurrence, Values};
use crate::detect::operator::waiter::Waiter;
use crate::detect::store::{Handle, Position, Store};

pub struct Search<'a> {
    pub pair: &'a Pair,
    pub side: usize,
    pub newcomer: &'a Occurrence,
    pub own: &'a Values,
    pub store: &'a Store<Waiter>,
    pub seen: &'a Store<Occurrence>,
    pub earliest_start: Time,
    pub ended_before: Time,
    /// The cap leaves no room, so one partner is enough to know that a match is lost.
    pub is_full: bool,
    pub found: Handles,
    /// Those that no newcomer can use any more.
    pub dead: Handles,
}

impl Search<'_> {
    /// Adds the partners that a queue has for the newcomer, and returns the first that the next
    /// one with the same values may need.
    pub fn scan(&mut self, queue: &[Handle]) -> Option<Handle> {
        let (pair, store, first) = (self.pair, self.store, *queue.first()?);
        if !pair.link.is_equality() {
            let [left, right] = by_side(self.side, self.newcomer, &store.get(first).occurrence);
            pair.link.holds(&left.values, &right.values).then_some(())?;
        }
        let ruled_out = (self.ruled_out_until(first)).map_or(&[][..], |it| store.until(queue, it));
        if pair.ruled_out_for_good {
            let unused = ruled_out
                .iter()
                .filter(|&&it| !store.get(it).is_used_for(self.own));
            self.dead.extend(unused.copied());
        }
        let mut next = ruled_out.first().copied().filter(|_| !pair.stays_ruled_out);
        let mut has_enough = false;
        for &handle in &queue[ruled_out.len()..] {
            let waiter = store.get(handle);
            if has_enough || waiter.occurrence.end >= self.ended_before {
                return next.or(Some(handle));
            }
            if waiter.is_used_for(self.own) {
                continue;
            }
            if waiter.occurrence.start < self.earliest_start {
                self.dead.push(handle);
                continue;
            }
            self.found.push(handle);
            has_enough = pair.context == Context::Sequence || self.is_full;
            if pair.context == Context::Conjunction {
                next = next.or(Some(handle));
            }
        }
        next
    }

    /// Partners with the values of this one that are ahead of the result have a `b` after them.
    pub fn ruled_out_until(&self, partner: Handle) -> Option<Position> {
        let (forbidden, left) = (self.pair.forbidden.as_ref()?, self.store.get(partner));
        let values = (self.pair.merge).values(&left.occurrence.values, &self.newcomer.values);
        let start = forbidden.latest_start(self.seen, &values, self.newcomer.start)?;
        Some(Position::after(start))
    }
}
