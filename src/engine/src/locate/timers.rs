//! Wake-up calls for many keys at a constant cost each.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tagwarden_model::Time;

/// Times are rounded up to this many microseconds, so that a crowd of tags shares a few slots.
const GRAIN: i64 = 50_000;

/// A timer cannot be cancelled. Its owner remembers the time that [`Timers::set`] returned, and
/// ignores a call for any other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timers<K> {
    slots: BTreeMap<Time, Vec<K>>,
    next: Time,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self {
            slots: BTreeMap::new(),
            next: Time::MAX,
        }
    }
}

impl<K> Timers<K> {
    /// The first time at or after `at` at which a timer can go off.
    pub fn slot(at: Time) -> Time {
        let past = at.micros().rem_euclid(GRAIN);
        Time::from_micros(at.micros().saturating_add((GRAIN - past) % GRAIN))
    }

    pub fn set(&mut self, at: Time, key: K) -> Time {
        let slot = Self::slot(at);
        self.slots.entry(slot).or_default().push(key);
        self.next = self.next.min(slot);
        slot
    }

    /// [`Time::MAX`] when none is set.
    pub fn next(&self) -> Time {
        self.next
    }

    /// The earliest slot that is due, with its keys in the order in which they were set.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<(Time, Vec<K>)> {
        if now < self.next {
            return None;
        }
        let due = self.slots.pop_first();
        self.next = self.slots.keys().next().copied().unwrap_or(Time::MAX);
        due
    }
}
