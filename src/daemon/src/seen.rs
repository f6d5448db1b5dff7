//! The ids of the latest outside events, so that a sender's retry is harmless.

use std::collections::VecDeque;

use ahash::HashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

/// Stands for an id, in a size that the sender does not choose.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest([u8; 16]);

impl Digest {
    pub fn of(id: &str) -> Self {
        Self(xxh3_128(id.as_bytes()).to_le_bytes())
    }
}

#[derive(Default)]
pub struct Seen {
    oldest_first: VecDeque<Digest>,
    set: HashSet<Digest>,
}

impl Seen {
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

    /// The stored form.
    pub fn oldest_first(&self) -> &VecDeque<Digest> {
        &self.oldest_first
    }
}

impl From<VecDeque<Digest>> for Seen {
    fn from(oldest_first: VecDeque<Digest>) -> Self {
        let set = oldest_first.iter().copied().collect();
        Self { oldest_first, set }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_id_is_forgotten() {
        let mut seen = Seen::default();
        let mut insert = |number: usize| seen.insert(Digest::of(&number.to_string()));
        assert!((0..=Seen::CAPACITY).all(&mut insert));
        assert!(!insert(1));
        assert!(insert(0));
    }
}
