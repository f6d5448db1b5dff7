//! The latest of a long series, which is cheap both to add to and to copy.

use std::collections::VecDeque;
use std::sync::Arc;

const CHUNK: usize = 256;

/// Holds at least the last `LENGTH` items. A clone shares all but the newest few, so that a search
/// can take one and leave the engine's thread alone.
#[derive(Clone)]
pub struct Ring<T, const LENGTH: usize> {
    full: VecDeque<Arc<Vec<T>>>,
    filling: Vec<T>,
    pushed: u64,
}

impl<T, const LENGTH: usize> Default for Ring<T, LENGTH> {
    fn default() -> Self {
        Self {
            full: VecDeque::new(),
            filling: Vec::new(),
            pushed: 0,
        }
    }
}

impl<T, const LENGTH: usize> Ring<T, LENGTH> {
    pub fn push(&mut self, item: T) {
        self.pushed += 1;
        self.filling.push(item);
        if self.filling.len() == CHUNK {
            if self.full.len() * CHUNK >= LENGTH {
                self.full.pop_front();
            }
            let filled = std::mem::replace(&mut self.filling, Vec::with_capacity(CHUNK));
            self.full.push_back(Arc::new(filled));
        }
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        let older = self.full.iter().flat_map(|chunk| chunk.iter());
        older.chain(&self.filling)
    }

    /// What is left of the items after the first `taken` that were ever pushed, oldest first. Moves
    /// `taken` on to the end.
    pub fn after<'a>(
        &'a self,
        taken: &mut u64,
    ) -> impl Iterator<Item = &'a T> + use<'a, T, LENGTH> {
        let count = self.pushed - std::mem::replace(taken, self.pushed);
        self.last(count as usize, |_| true).into_iter()
    }

    /// The last `count` items that are `wanted`, oldest first.
    pub fn last(&self, count: usize, mut wanted: impl FnMut(&T) -> bool) -> Vec<&T> {
        let newest = self.iter().rev().filter(|item| wanted(item));
        let mut found: Vec<&T> = newest.take(count).collect();
        found.reverse();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_are_forgotten() {
        let mut ring = Ring::<usize, 512>::default();
        (0..10_000).for_each(|item| ring.push(item));
        assert!((512..512 + CHUNK).contains(&ring.iter().count()));
        assert_eq!(ring.last(2, |item| item % 2 == 0), [&9996, &9998]);
    }
}
