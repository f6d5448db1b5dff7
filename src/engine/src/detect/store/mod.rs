//! Where occurrences wait.
//!
//! Each entry is in the list of all entries, from which time reclaims the oldest, and in one queue,
//! in which partners are looked for. Both are in order of insertion, and so of end.
//!
//! Entries that have the same values at a store's `key` share a queue. A store may also be `split`
//! by further values. One key then has many queues, which can be listed by how lately they grew, so
//! that a search passes over the values that do not concern it without looking at their entries.

mod preload;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZeroU32;
use std::sync::LazyLock;

use ahash::RandomState;
use smallvec::SmallVec;
use tagwarden_model::{Span, Time};

use super::occurrence::{Occurrence, Value};
pub use super::queue::Handle;
use super::queue::{Arrivals, Queue};
use super::queues::{Queues, Slot};

/// A point in the order of a store's entries, which outlasts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub end: Time,
    serial: u64,
}

impl Position {
    pub const FIRST: Self = Self::before(Time::MIN);

    /// Ahead of every entry that ends at `end`.
    pub const fn before(end: Time) -> Self {
        Self { end, serial: 0 }
    }

    /// Behind every entry that ends at `end`.
    pub const fn after(end: Time) -> Self {
        Self {
            end,
            serial: u64::MAX,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Store<T> {
    /// The positions of the values that pick a queue: those of the key, then those that split it.
    picked_by: SmallVec<[usize; 2]>,
    key_length: usize,
    entries: Vec<Option<Entry<T>>>,
    vacant: Vec<Handle>,
    arrivals: Arrivals,
    queues: Queues,
    /// In a split store, the newest entry of each queue, by the hash of its key.
    latest: BTreeMap<(NonZeroU32, Position), Handle>,
    next_serial: u64,
    weight: usize,
}

#[derive(Clone, Debug)]
struct Entry<T> {
    item: T,
    serial: u64,
    /// Of its queue.
    hash: NonZeroU32,
    /// Among the arrivals.
    number: u32,
}

/// Room for this many entries is not worth giving back.
const KEPT: usize = 1024;

/// The gaps among the arrivals are small, so it takes many to be worth closing.
const ARRIVALS_PER_ENTRY: usize = 16;

/// Of the `values` at `positions`.
#[inline(always)]
pub fn hash(values: &[Value], positions: &[usize]) -> NonZeroU32 {
    hash_of(positions.iter().map(|&at| &values[at]))
}

/// Of values, or of texts, which hash as the values that they would make.
#[inline(always)]
pub fn hash_of<'a, T: Hash + 'a>(values: impl IntoIterator<Item = &'a T>) -> NonZeroU32 {
    /// Seeded afresh in each process, because outsiders choose the values.
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

    let mut hasher = HASHER.build_hasher();
    for value in values {
        T::hash(value, &mut hasher);
    }
    NonZeroU32::new(hasher.finish() as u32).unwrap_or(NonZeroU32::MIN)
}

impl AsRef<Self> for Occurrence {
    fn as_ref(&self) -> &Self {
        self
    }
}

fn entry<T>(entries: &[Option<Entry<T>>], handle: Handle) -> &Entry<T> {
    (entries[handle.0 as usize].as_ref()).expect("the handle is live")
}

impl<T: AsRef<Occurrence>> Entry<T> {
    fn position(&self) -> Position {
        Position {
            end: self.item.as_ref().end,
            serial: self.serial,
        }
    }

    /// Whether its values at the positions `own` are the `values` at `positions`.
    #[inline(always)]
    fn agrees(&self, own: &[usize], values: &[Value], positions: &[usize]) -> bool {
        let mine = self.item.as_ref().values.as_slice();
        (own.iter().zip(positions)).all(|(&own, &position)| mine[own] == values[position])
    }
}

impl<T: AsRef<Occurrence>> Store<T> {
    pub fn new(key: &[usize], split: &[usize]) -> Self {
        Self {
            picked_by: key.iter().chain(split).copied().collect(),
            key_length: key.len(),
            entries: Vec::new(),
            vacant: Vec::new(),
            arrivals: Arrivals::default(),
            queues: Queues::default(),
            latest: BTreeMap::new(),
            next_serial: 0,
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
        let entry = self.entries[handle.0 as usize].as_mut();
        &mut entry.expect("the handle is live").item
    }

    pub fn position(&self, handle: Handle) -> Position {
        self.entry(handle).position()
    }

    /// Behind all that is here, and ahead of all that is added from `now` on.
    pub fn next_position(&self, now: Time) -> Position {
        Position {
            end: now,
            serial: self.next_serial,
        }
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &T> {
        self.arrivals.oldest_first().map(|handle| self.get(handle))
    }

    pub fn oldest(&self) -> Option<&Occurrence> {
        Some(self.get(self.arrivals.oldest()?).as_ref())
    }

    /// The queue that an entry with these values would join, oldest first.
    pub fn queue_of(&self, values: &[Value]) -> &[Handle] {
        self.queue(values, &self.picked_by)
    }

    fn queue(&self, values: &[Value], positions: &[usize]) -> &[Handle] {
        if self.len() == 0 {
            return &[];
        }
        let found = self.find_queue(hash(values, positions), values, positions);
        found.map_or(&[], |(_, queue)| queue.members())
    }

    #[inline(always)]
    fn find_queue(
        &self,
        hash: NonZeroU32,
        values: &[Value],
        positions: &[usize],
    ) -> Option<(Slot, &Queue)> {
        self.queues.find(hash, |queue| {
            (self.entry(queue.members()[0])).agrees(&self.picked_by, values, positions)
        })
    }

    /// The queues of the key that is the `values` at `positions`, each from `since` on, unless that
    /// leaves nothing. The one that grew last comes first.
    pub fn queues<'a>(
        &'a self,
        values: &'a [Value],
        positions: &'a [usize],
        since: Position,
    ) -> impl Iterator<Item = &'a [Handle]> {
        let (mut whole, mut latest) = (None, None);
        if self.is_split() {
            let key = hash(values, positions);
            latest = Some((self.latest).range((key, since)..=(key, Position::after(Time::MAX))));
        } else {
            whole = Some(self.queue(values, positions));
        }
        std::iter::from_fn(move || {
            let Some(latest) = &mut latest else {
                return Some(self.since(whole.take()?, since)).filter(|it| !it.is_empty());
            };
            let mut newest = latest.rev().map(|(_, &handle)| self.entry(handle));
            let newest = newest.find(|it| it.agrees(&self.picked_by, values, positions))?;
            Some(self.since(self.queue_of(&newest.item.as_ref().values), since))
        })
    }

    /// The part of a queue from a position on.
    pub fn since<'a>(&self, queue: &'a [Handle], position: Position) -> &'a [Handle] {
        &queue[ahead_of(&self.entries, queue, position)..]
    }

    /// The part of a queue that is ahead of a position.
    pub fn until<'a>(&self, queue: &'a [Handle], position: Position) -> &'a [Handle] {
        &queue[..ahead_of(&self.entries, queue, position)]
    }

    /// Adds an item that ends no earlier than any other here.
    #[inline]
    pub fn push(&mut self, item: T) {
        self.push_by(self.key_hash(&item.as_ref().values), item);
    }

    /// The same for a caller that has the [`hash`] of its key.
    #[inline(always)]
    pub fn push_by(&mut self, key: NonZeroU32, item: T) {
        let occurrence = item.as_ref();
        let (values, position) = (&*occurrence.values, self.next_position(occurrence.end));
        let (hash, split_key) = match self.is_split() {
            true => (hash(values, &self.picked_by), Some(key)),
            false => (key, None),
        };
        let handle = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            Handle(self.entries.len() as u32 - 1)
        });
        match self.find_queue(hash, values, &self.picked_by) {
            None => self.queues.add(Queue::of(hash, handle)),
            Some((slot, queue)) => {
                if let Some((key, &last)) = split_key.zip(queue.members().last()) {
                    (self.latest).remove(&(key, entry(&self.entries, last).position()));
                }
                self.queues.get_mut(slot).push(handle);
            }
        }
        if let Some(key) = split_key {
            self.latest.insert((key, position), handle);
        }
        self.weight += occurrence.weight();
        self.next_serial += 1;
        let (serial, number) = (position.serial, self.arrivals.push(handle));
        // Its room is empty. Unlike an assignment, this has nothing to drop there.
        self.entries[handle.0 as usize].get_or_insert_with(|| Entry {
            item,
            serial,
            hash,
            number,
        });
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) -> T {
        self.leave_queue(handle);
        self.vacate(handle)
    }

    /// In a store that is not split, removes the oldest entry of a key if it ended before `time`. The
    /// key is the `values` at `positions`, and `key` is its [`hash`].
    #[inline(always)]
    pub fn pop_oldest_of(
        &mut self,
        key: NonZeroU32,
        values: &[Value],
        positions: &[usize],
        time: Time,
    ) -> Option<T> {
        debug_assert!(!self.is_split());
        let (slot, queue) = self.find_queue(key, values, positions)?;
        let oldest = Some(queue.members()[0]).filter(|&it| self.position(it).end < time)?;
        self.queues.remove_member(slot, 0);
        Some(self.vacate(oldest))
    }

    /// For an entry that has left its queue.
    #[inline(always)]
    fn vacate(&mut self, handle: Handle) -> T {
        self.arrivals.remove(self.entry(handle).number);
        self.vacant.push(handle);
        self.weight -= self.get(handle).as_ref().weight();
        let entry = self.entries[handle.0 as usize].take();
        entry.expect("the handle is live").item
    }

    fn leave_queue(&mut self, handle: Handle) {
        let leaving = entry(&self.entries, handle);
        let (position, mut member) = (leaving.position(), 0);
        let key = (self.is_split()).then(|| self.key_hash(&leaving.item.as_ref().values));
        let has_it = |queue: &Queue| {
            member = ahead_of(&self.entries, queue.members(), position);
            queue.members().get(member) == Some(&handle)
        };
        let Some((slot, queue)) = self.queues.find(leaving.hash, has_it) else {
            unreachable!("every entry is in a queue");
        };
        let members = queue.members();
        if let Some(key) = key.filter(|_| member + 1 == members.len()) {
            self.latest.remove(&(key, position));
            if let [.., last, _] = *members {
                (self.latest).insert((key, entry(&self.entries, last).position()), last);
            }
        }
        self.queues.remove_member(slot, member);
    }

    pub fn pop_oldest(&mut self) -> Option<T> {
        Some(self.remove(self.arrivals.oldest()?))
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
    #[inline]
    pub fn compact(&mut self) {
        let used = self.len().max(KEPT);
        if self.vacant.len() > used || self.arrivals.span() > ARRIVALS_PER_ENTRY * used {
            self.rebuild();
        }
    }

    fn rebuild(&mut self) {
        let (key, split) = self.picked_by.split_at(self.key_length);
        let mut old = std::mem::replace(self, Self::new(key, split));
        let handles = old.arrivals.oldest_first();
        for entry in handles.filter_map(|it| old.entries[it.0 as usize].take()) {
            self.next_serial = entry.serial;
            self.push(entry.item);
        }
        self.next_serial = old.next_serial;
    }

    fn is_split(&self) -> bool {
        self.key_length < self.picked_by.len()
    }

    fn key_hash(&self, values: &[Value]) -> NonZeroU32 {
        hash(values, &self.picked_by[..self.key_length])
    }

    fn entry(&self, handle: Handle) -> &Entry<T> {
        entry(&self.entries, handle)
    }
}

/// How many of a queue are ahead of a position. Most often none is.
fn ahead_of<T: AsRef<Occurrence>>(
    entries: &[Option<Entry<T>>],
    queue: &[Handle],
    position: Position,
) -> usize {
    let is_ahead = |&handle: &Handle| entry(entries, handle).position() < position;
    match queue.first().is_some_and(is_ahead) {
        true => queue.partition_point(is_ahead),
        false => 0,
    }
}
