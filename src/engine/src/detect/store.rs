//! Where occurrences wait.
//!
//! Each entry is in two lists, both in order of insertion: the list of all entries, from which
//! time reclaims the oldest, and the chain of its key, in which partners are looked for. Adding
//! and removing cost the same however many keys there are, and leave nothing behind.
//!
//! Chains are by the hash of the key, so whoever walks one must still compare the values.

use std::collections::hash_map;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use ahash::{HashMap, RandomState};
use smallvec::SmallVec;
use tagwarden_model::preload::{self, Leads, SMALL_TABLE};
use tagwarden_model::{Event, Span, Time};

use super::occurrence::{Occurrence, Value};

/// Valid until its entry is removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handle(u32);

#[derive(Clone, Debug)]
pub struct Store<T> {
    /// The positions of the values that make an entry's key.
    key: SmallVec<[usize; 2]>,
    entries: Vec<Option<Entry<T>>>,
    vacant: Vec<Handle>,
    all: Option<Ends>,
    chains: HashMap<u64, Ends>,
    weight: usize,
}

#[derive(Clone, Debug)]
struct Entry<T> {
    item: T,
    chain: u64,
    neighbours: [Neighbours; 2],
}

/// Room for this many entries is not worth giving back.
const KEPT: usize = 1024;

const ALL: usize = 0;
const CHAIN: usize = 1;

#[derive(Clone, Copy, Debug, Default)]
struct Neighbours {
    older: Option<Handle>,
    newer: Option<Handle>,
}

#[derive(Clone, Copy, Debug)]
pub struct Ends {
    pub oldest: Handle,
    pub newest: Handle,
}

impl Ends {
    /// What is left of a list when the entry with these neighbours is taken out of it.
    fn without(self, Neighbours { older, newer }: Neighbours) -> Option<Self> {
        Some(Self {
            oldest: if older.is_some() { self.oldest } else { newer? },
            newest: if newer.is_some() { self.newest } else { older? },
        })
    }
}

/// Seeded afresh in each process, because outsiders choose the values.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

fn hash(values: &[Value], positions: &[usize]) -> u64 {
    let mut hasher = HASHER.build_hasher();
    for &position in positions {
        values[position].hash(&mut hasher);
    }
    hasher.finish()
}

impl AsRef<Self> for Occurrence {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<T: AsRef<Occurrence>> Store<T> {
    pub fn new(key: &[usize]) -> Self {
        Self {
            key: key.into(),
            entries: Vec::new(),
            vacant: Vec::new(),
            all: None,
            chains: HashMap::with_hasher(HASHER.clone()),
            weight: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len() - self.vacant.len()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn get(&self, handle: Handle) -> &T {
        &self.entry(handle).item
    }

    pub fn get_mut(&mut self, handle: Handle) -> &mut T {
        &mut self.entry_mut(handle).item
    }

    /// A store with `items` in it, oldest first.
    pub fn holding(key: &[usize], items: impl IntoIterator<Item = T>) -> Self {
        let mut store = Self::new(key);
        items.into_iter().for_each(|item| store.push(item));
        store
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &T> {
        let oldest = self.all.map(|all| all.oldest);
        std::iter::successors(oldest, |&handle| self.entry(handle).neighbours[ALL].newer)
            .map(|handle| self.get(handle))
    }

    pub fn oldest(&self) -> Option<&Occurrence> {
        self.all.map(|all| self.get(all.oldest).as_ref())
    }

    /// The chain of the entries whose key may be the `values` at `positions`.
    pub fn chain(&self, values: &[Value], positions: &[usize]) -> Option<Ends> {
        self.all?;
        self.chains.get(&hash(values, positions)).copied()
    }

    /// Fetches the oldest entry of each newcomer's chain, and what taking it out would touch.
    pub fn preload(&self, newcomers: &[Occurrence], positions: &[usize]) {
        if self.len() < SMALL_TABLE || newcomers.len() < 2 {
            return;
        }
        let hashes = Leads::from_iter(newcomers.iter().map(|it| hash(&it.values, positions)));
        let oldest = |hash| Some(self.chains.get(hash)?.oldest);
        let handles = Leads::from_iter(hashes.iter().filter_map(oldest));
        let entries = handles.iter().map(|&handle| self.entry(handle));
        let occurrences = entries.clone().map(|entry| entry.item.as_ref());
        preload::fetch(
            (occurrences.clone()).map(|it| (it.end, it.values.len(), it.evidence.events.len())),
        );
        for Neighbours { older, newer } in entries.map(|entry| entry.neighbours[ALL]) {
            preload::fetch(
                [older, newer].map(|it| it.map(|it| self.entry(it).neighbours[ALL].older)),
            );
        }
        Event::preload(
            occurrences.flat_map(|it| it.evidence.events.iter().take(2).map(|it| &**it)),
        );
    }

    /// The next entry in the same chain.
    pub fn newer(&self, handle: Handle) -> Option<Handle> {
        self.entry(handle).neighbours[CHAIN].newer
    }

    /// A chain from its newest entry back.
    pub fn newest_first(
        &self,
        values: &[Value],
        positions: &[usize],
    ) -> impl Iterator<Item = (Handle, &T)> + use<'_, T> {
        let newest = self.chain(values, positions).map(|chain| chain.newest);
        std::iter::successors(newest, |&handle| self.entry(handle).neighbours[CHAIN].older)
            .map(|handle| (handle, self.get(handle)))
    }

    /// Adds an item that ends no earlier than any other here.
    pub fn push(&mut self, item: T) {
        let chain = hash(&item.as_ref().values, &self.key);
        self.weight += item.as_ref().weight();
        let handle = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            Handle(self.entries.len() as u32 - 1)
        });
        self.entries[handle.0 as usize] = Some(Entry {
            item,
            chain,
            neighbours: Default::default(),
        });
        let alone = Ends {
            oldest: handle,
            newest: handle,
        };
        let newest = [
            self.all.get_or_insert(alone),
            self.chains.entry(chain).or_insert(alone),
        ]
        .map(|ends| std::mem::replace(&mut ends.newest, handle));
        for list in [ALL, CHAIN]
            .into_iter()
            .filter(|&list| newest[list] != handle)
        {
            self.entry_mut(newest[list]).neighbours[list].newer = Some(handle);
            self.entry_mut(handle).neighbours[list].older = Some(newest[list]);
        }
    }

    pub fn remove(&mut self, handle: Handle) -> T {
        let Entry {
            item,
            chain,
            neighbours,
        } = self.entries[handle.0 as usize]
            .take()
            .expect("the handle is live");
        self.vacant.push(handle);
        self.weight -= item.as_ref().weight();
        for list in [ALL, CHAIN] {
            let Neighbours { older, newer } = neighbours[list];
            if let Some(older) = older {
                self.entry_mut(older).neighbours[list].newer = newer;
            }
            if let Some(newer) = newer {
                self.entry_mut(newer).neighbours[list].older = older;
            }
        }
        self.all = self.all.and_then(|ends| ends.without(neighbours[ALL]));
        if let hash_map::Entry::Occupied(mut ends) = self.chains.entry(chain) {
            match ends.get().without(neighbours[CHAIN]) {
                Some(rest) => *ends.get_mut() = rest,
                None => drop(ends.remove()),
            }
        }
        self.release_spare_room();
        item
    }

    pub fn pop_oldest(&mut self) -> Option<T> {
        self.all.map(|all| self.remove(all.oldest))
    }

    /// Removes the oldest entry if it ended before `time`.
    pub fn pop_ended_before(&mut self, time: Time) -> Option<T> {
        if self.oldest()?.end < time {
            self.pop_oldest()
        } else {
            None
        }
    }

    /// When to come back for the oldest entry, if entries are of use for `life` after their end.
    /// It is rounded up, so that one visit reclaims many.
    pub fn reclaim_time(&self, life: Span) -> Option<Time> {
        const GRAIN: Span = Span::from_secs(1);
        self.oldest().map(|oldest| oldest.end + life + GRAIN)
    }

    /// Gives back the room that entries have left, if it is most of it. This spoils every handle.
    pub fn compact(&mut self) {
        if self.vacant.len() > self.len().max(KEPT) {
            let key = self.key.clone();
            *self = Self::holding(&key, std::iter::from_fn(|| self.pop_oldest()));
        }
    }

    /// Gives back the memory of a burst once it has drained.
    fn release_spare_room(&mut self) {
        if self.all.is_none() && self.entries.len() > KEPT {
            *self = Self::new(&self.key);
        }
    }

    fn entry(&self, handle: Handle) -> &Entry<T> {
        self.entries[handle.0 as usize]
            .as_ref()
            .expect("the handle is live")
    }

    fn entry_mut(&mut self, handle: Handle) -> &mut Entry<T> {
        self.entries[handle.0 as usize]
            .as_mut()
            .expect("the handle is live")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::detect::occurrence::Evidence;

    fn key(number: u8) -> [Value; 1] {
        [Value::Text(number.to_string().into())]
    }

    proptest! {
        #[test]
        fn it_behaves_as_a_plain_list(steps in prop::collection::vec((0u8..5, 0u8..3, 0usize..3), 0..200)) {
            let mut store = Store::new(&[0]);
            let mut model: Vec<(u8, Time)> = Vec::new();
            for (end, (action, number, nth)) in (0..).map(Time::from_micros).zip(steps) {
                match action {
                    0 => prop_assert_eq!(store.pop_oldest().map(|item: Occurrence| item.end), (!model.is_empty()).then(|| model.remove(0).1)),
                    1 => {
                        let found = store.newest_first(&key(number), &[0]).nth(nth).map(|(handle, _)| handle);
                        let removed = found.map(|handle| store.remove(handle).end);
                        model.retain(|(_, end)| Some(*end) != removed);
                    }
                    2 => store = Store::holding(&store.key, store.oldest_first().cloned()),
                    _ => {
                        store.push(Occurrence { start: end, end, values: key(number).into_iter().collect(), evidence: Evidence::default(), counts: None });
                        model.push((number, end));
                    }
                }
                let oldest = store.chain(&key(number), &[0]).map(|chain| chain.oldest);
                let chain: Vec<Time> = std::iter::successors(oldest, |&handle| store.newer(handle)).map(|handle| store.get(handle).end).collect();
                prop_assert_eq!(chain, model.iter().filter(|(own, _)| *own == number).map(|(_, end)| *end).collect::<Vec<_>>());
                prop_assert_eq!(store.len(), model.len());
            }
        }
    }
}
