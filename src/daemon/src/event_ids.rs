//! The ids of the latest outside events and readers' messages, so that a sender's retry is harmless.

use std::collections::VecDeque;

use ahash::HashSet;
use tagwarden_format::{Load, Save, v2};
use xxhash_rust::xxh3::xxh3_128;

/// Stands for an id, in a size that the sender does not choose.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(u128);

impl Digest {
    pub fn of(id: &str) -> Self {
        Self(xxh3_128(id.as_bytes()))
    }

    /// Its first bits are zero, which tells it from an event's.
    pub fn of_message(id: u128) -> Self {
        Self(id >> 32)
    }

    fn is_of_message(self) -> bool {
        self.0.leading_zeros() >= 32
    }
}

#[derive(Default)]
pub struct EventIds {
    /// Oldest first. Readers send far more, and must not push the events out.
    events: VecDeque<Digest>,
    messages: VecDeque<Digest>,
    set: HashSet<Digest>,
}

impl EventIds {
    const CAPACITY: usize = 250_000;
    const MESSAGES: usize = 50_000;

    pub fn contains(&self, id: Digest) -> bool {
        self.set.contains(&id)
    }

    /// Returns whether it is new.
    pub fn insert(&mut self, id: Digest) -> bool {
        if !self.set.insert(id) {
            return false;
        }
        let (ids, capacity) = match id.is_of_message() {
            true => (&mut self.messages, Self::MESSAGES),
            false => (&mut self.events, Self::CAPACITY),
        };
        if ids.len() == capacity
            && let Some(oldest) = ids.pop_front()
        {
            self.set.remove(&oldest);
        }
        ids.push_back(id);
        true
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Digest> {
        self.messages.iter().chain(&self.events)
    }
}

impl Save<Digest> for v2::EventId {
    fn save(live: &Digest) -> Self {
        let digest = v2::Digest(live.0);
        Self { digest }
    }
}

impl Load<Digest> for v2::EventId {
    fn load(self) -> Digest {
        Digest(self.digest.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_id_is_forgotten() {
        let mut seen = EventIds::default();
        let mut insert = |number: usize| seen.insert(Digest::of(&number.to_string()));
        assert!((0..=EventIds::CAPACITY).all(&mut insert));
        assert!(!insert(1));
        assert!(insert(0));
    }

    #[test]
    fn readers_messages_push_out_no_event() {
        let mut seen = EventIds::default();
        seen.insert(Digest::of("order-1"));
        for number in 0..=EventIds::CAPACITY as u128 {
            assert!(seen.insert(Digest::of_message(number << 100)));
        }
        assert!(seen.contains(Digest::of("order-1")) && !seen.contains(Digest::of_message(0)));
    }
}
