//! The ids of the latest outside events, so that a sender's retry is harmless.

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
}

#[derive(Default)]
pub struct EventIds {
    oldest_first: VecDeque<Digest>,
    set: HashSet<Digest>,
}

impl EventIds {
    const CAPACITY: usize = 250_000;

    pub fn contains(&self, id: Digest) -> bool {
        self.set.contains(&id)
    }

    /// Returns whether it is new.
    pub fn insert(&mut self, id: Digest) -> bool {
        if !self.set.insert(id) {
            return false;
        }
        if self.oldest_first.len() == Self::CAPACITY
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.set.remove(&oldest);
        }
        self.oldest_first.push_back(id);
        true
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Digest> {
        self.oldest_first.iter()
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
}
