//! An ordered map that most often has one entry, but may have very many.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

/// Its first entry takes no allocation, and so no second trip to memory.
#[derive(Clone, Debug)]
pub struct SmallMap<K, V> {
    /// Absent only if there is no other.
    first: Option<(K, V)>,
    rest: BTreeMap<K, V>,
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self {
            first: None,
            rest: BTreeMap::new(),
        }
    }
}

impl<K: Ord + Copy, V> SmallMap<K, V> {
    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    pub fn first(&self) -> Option<&(K, V)> {
        self.first.as_ref()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        Some(self.range(key..=key).next()?.1)
    }

    pub fn range(&self, keys: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        let first = self.first().filter(|(key, _)| keys.contains(key));
        let first = first.map(|(key, value)| (key, value));
        first.into_iter().chain(self.rest.range(keys))
    }

    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        if let Some((later, value)) = self.first.take_if(|(first, _)| *first > key) {
            self.rest.insert(later, value);
        }
        match self.first {
            Some((first, _)) if first < key => self.rest.entry(key).or_insert_with(make),
            _ => &mut self.first.get_or_insert_with(|| (key, make())).1,
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        match self.first()?.0 == *key {
            true => std::mem::replace(&mut self.first, self.rest.pop_first()).map(|it| it.1),
            false => self.rest.remove(key),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_behaves_as_any_ordered_map(
            steps in prop::collection::vec((0u8..6, any::<bool>()), 0..40),
        ) {
            let (mut map, mut model) = (SmallMap::<u8, u32>::default(), BTreeMap::new());
            for (key, is_removal) in steps {
                if is_removal {
                    prop_assert_eq!(map.remove(&key), model.remove(&key));
                } else {
                    *map.get_or_insert_with(key, || 7) += 1;
                    *model.entry(key).or_insert(7) += 1;
                }
                prop_assert_eq!((map.len(), map.get(&2)), (model.len(), model.get(&2)));
                prop_assert_eq!(map.first().copied(), model.clone().pop_first());
                prop_assert!(map.range(key..).eq(model.range(key..)));
                prop_assert!(map.range(..key).rev().eq(model.range(..key).rev()));
            }
        }
    }
}
