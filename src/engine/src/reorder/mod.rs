//! Order correction: holds what arrives until nothing earlier can still come.
//!
//! Invariants:
//! - The watermark never goes back, and everything before it has been, or is about to be, released.
//! - Nothing before the watermark is let in, so each instant is released once, whole.
//! - What a released [`Moment`] holds, and in what order, does not depend on arrival order.
//!
//! Items wait in buckets about 33 ms wide, each sorted when its turn comes, so the cost
//! of an item does not depend on how disordered the input is.

mod item;
mod stored;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use hashbrown::HashTable;
use tagwarden_model::preload::{self, Leads};
use tagwarden_model::{Event, LateReason, Moment, ReaderId, Span, Time};

pub use self::item::Item;

/// Anything stamped further than this ahead of its arrival is taken for a mistake.
pub const FUTURE_LIMIT: Span = Span::from_secs(3600);

/// The most reads and events that may wait: eight seconds of a million reads a second.
const CAPACITY: usize = 8_000_000;

/// Wide enough for a quiet site's items to share buckets, and for a busy one's bucket to fit the cache.
const BUCKET_WIDTH_BITS: u32 = 15;

/// A bucket grows by this many items at a time, so it never moves them and has little room spare.
const BLOCK: usize = 16;

/// The most emptied blocks that are kept for reuse.
const SPARE_BLOCKS: usize = 1024;

/// Items are previewed while this many are still ahead of them, so that what is fetched has time to come.
const PREVIEW_LEAD: usize = 20;

/// Items in order of arrival.
#[derive(Clone, Debug)]
struct Bucket {
    number: i64,
    full: Vec<Vec<Item>>,
    filling: Vec<Item>,
    earliest: Time,
}

impl Bucket {
    fn number_of(time: Time) -> i64 {
        time.micros() >> BUCKET_WIDTH_BITS
    }

    /// Waiting buckets have nearly consecutive numbers, and an odd factor gives each of those a slot
    /// of its own. From the watermark to the [`FUTURE_LIMIT`] they are too few for chosen times to crowd it.
    fn hash_of(number: i64) -> u64 {
        number.cast_unsigned().wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }

    fn is_numbered(number: i64) -> impl Fn(&Self) -> bool {
        move |it| it.number == number
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.full.iter().flatten().chain(&self.filling)
    }
}

/// Also fetches the one after it, since a write that has to wait for memory holds up what follows.
fn take_block(spare: &mut Vec<Vec<Item>>) -> Vec<Item> {
    let block = spare.pop().unwrap_or_else(|| Vec::with_capacity(BLOCK));
    if let Some(next) = spare.last_mut() {
        preload::fetch(next.spare_capacity_mut());
    }
    block
}

/// What is left of the bucket whose turn has come. Its items stay where they are, and only their
/// keys are sorted.
#[derive(Clone, Debug, Default)]
struct Front {
    /// In order of arrival; `None` once released.
    items: Vec<Option<Item>>,
    /// The next to be released is the last.
    keys: Vec<Key>,
    /// The first microsecond of the bucket.
    start: i64,
    /// How many keys have yet to be previewed.
    unseen: usize,
}

/// An item's microseconds into its bucket, then its position in the [`Front`]. So items of one
/// instant keep their order, as a reader's signals must.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u64);

impl Key {
    fn new(micros: i64, position: usize) -> Self {
        Self((micros as u64) << 32 | position as u64)
    }

    fn micros(self) -> i64 {
        (self.0 >> 32) as i64
    }

    fn position(self) -> usize {
        self.0 as u32 as usize
    }
}

impl Front {
    /// Takes the items of a bucket. If any are left from before, they are
    /// of the same one: nothing earlier is let in, and nothing later has its turn before they go.
    fn add(&mut self, bucket: Bucket, spare: &mut Vec<Vec<Item>>) {
        if self.keys.is_empty() {
            self.items.clear();
            self.start = bucket.number << BUCKET_WIDTH_BITS;
        }
        debug_assert_eq!(self.start, bucket.number << BUCKET_WIDTH_BITS);
        (bucket.full.iter()).for_each(|block| preload::fetch(&block[..]));
        let (old, mut latest) = (self.keys.len(), Key(0));
        for mut block in bucket.full.into_iter().chain([bucket.filling]) {
            for (item, position) in block.iter().zip(self.items.len()..) {
                let key = Key::new(item.time().micros() - self.start, position);
                latest = latest.max(key);
                self.keys.push(key);
            }
            self.items.extend(block.drain(..).map(Some));
            if spare.len() < SPARE_BLOCKS {
                spare.push(block);
            }
        }
        let in_place = self.keys[..old].partition_point(|&key| key > latest);
        // The stable sort merges with the keys that were there, where the other would sort them again.
        self.keys[in_place..].sort_by_key(|&key| Reverse(key));
        self.unseen = self.keys.len();
    }

    fn time_of(&self, key: Key) -> Time {
        Time::from_micros(self.start + key.micros())
    }

    #[inline]
    fn earliest(&self) -> Option<Time> {
        self.keys.last().map(|&key| self.time_of(key))
    }

    /// Of those `keys`, earliest first.
    fn items_of(&self, keys: &[Key]) -> impl Iterator<Item = &Item> {
        (keys.iter().rev()).filter_map(|key| self.items[key.position()].as_ref())
    }

    /// Takes out the next item, if it is of this `time`.
    #[inline]
    fn pop(&mut self, time: Time, preview: &mut impl FnMut(&[&Item])) -> Option<Item> {
        self.earliest().filter(|&it| it == time)?;
        if self.unseen > 0 && self.keys.len() <= self.unseen + PREVIEW_LEAD {
            let next = self.unseen.saturating_sub(preload::AT_A_TIME)..self.unseen;
            self.unseen = next.start;
            preview(&Leads::from_iter(self.items_of(&self.keys[next])));
        }
        let key = self.keys.pop()?;
        self.items[key.position()].take()
    }
}

#[derive(Clone, Debug)]
pub struct Reorder {
    front: Front,
    buckets: HashTable<Bucket>,
    /// The buckets' numbers.
    turns: BinaryHeap<Reverse<i64>>,
    /// The time of the first item in any bucket.
    first_in_buckets: Option<Time>,
    waiting: usize,
    events_weight: usize,
    watermark: Time,
    spare: Vec<Vec<Item>>,
}

impl Default for Reorder {
    fn default() -> Self {
        Self {
            front: Front::default(),
            buckets: HashTable::new(),
            turns: BinaryHeap::new(),
            first_in_buckets: None,
            waiting: 0,
            events_weight: 0,
            watermark: Time::MIN,
            spare: Vec::new(),
        }
    }
}

impl Reorder {
    /// Every instant before this is settled.
    pub fn watermark(&self) -> Time {
        self.watermark
    }

    pub fn raise_watermark(&mut self, watermark: Time) {
        self.watermark = self.watermark.max(watermark);
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// About how many bytes the waiting events take.
    pub fn events_weight(&self) -> usize {
        self.events_weight
    }

    /// Takes out the waiting events that are `chosen`.
    pub fn take_events(&mut self, chosen: impl Fn(&Event) -> bool) -> Vec<Arc<Event>> {
        let mut taken = Vec::new();
        for item in self.take_all() {
            match item {
                Item::Event(_, event) if chosen(&event) => taken.push(event),
                item => _ = self.hold(item),
            }
        }
        taken
    }

    fn take_all(&mut self) -> impl Iterator<Item = Item> + use<> {
        let watermark = self.watermark;
        let old = std::mem::replace(
            self,
            Self {
                watermark,
                ..Self::default()
            },
        );
        let mut buckets = Vec::from_iter(old.buckets);
        buckets.sort_unstable_by_key(|it| it.number);
        let blocks = (buckets.into_iter()).flat_map(|it| it.full.into_iter().chain([it.filling]));
        (old.front.items.into_iter().flatten()).chain(blocks.flatten())
    }

    /// Why a read or event stamped `time` that arrives `now` cannot be put in order, if it cannot.
    pub fn refusal(&self, time: Time, now: Time) -> Option<LateReason> {
        if time < self.watermark {
            Some(LateReason::Late)
        } else if time - now > FUTURE_LIMIT {
            Some(LateReason::Future)
        } else {
            (self.waiting >= CAPACITY).then_some(LateReason::Overflow)
        }
    }

    /// Takes an item that is not before the watermark.
    #[inline(always)]
    pub fn hold(&mut self, item: Item) -> &Item {
        let time = item.time();
        let number = Bucket::number_of(time);
        let mut block = || take_block(&mut self.spare);
        let (is_it, hash) = (Bucket::is_numbered(number), Bucket::hash_of);
        let entry = (self.buckets).entry(hash(number), is_it, |it| hash(it.number));
        let bucket = entry.or_insert_with(|| {
            self.turns.push(Reverse(number));
            Bucket {
                number,
                full: Vec::new(),
                filling: block(),
                earliest: time,
            }
        });
        let bucket = bucket.into_mut();
        if bucket.filling.len() == BLOCK {
            (bucket.full).push(std::mem::replace(&mut bucket.filling, block()));
        }
        preload::push_with(&mut bucket.filling, || item);
        preload::fetch_room(&mut bucket.filling);
        let item = &bucket.filling[bucket.filling.len() - 1];
        bucket.earliest = bucket.earliest.min(time);
        self.first_in_buckets = Time::earliest([self.first_in_buckets, Some(time)]);
        self.events_weight += item.event().map_or(0, |it| it.weight());
        self.waiting += 1;
        item
    }

    #[inline]
    pub fn earliest(&self) -> Option<Time> {
        Time::earliest([self.front.earliest(), self.first_in_buckets])
    }

    /// All that is waiting. Items of one instant come in their order of arrival.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        (self.front.items_of(&self.front.keys)).chain(self.buckets.iter().flat_map(Bucket::items))
    }

    pub fn has_any_of(&self, reader: ReaderId) -> bool {
        self.items().any(|item| item.is_word_from(reader))
    }

    pub fn latest(&self) -> Option<Time> {
        let last = self.buckets.iter().max_by_key(|it| it.number);
        let items = last.into_iter().flat_map(Bucket::items);
        let in_front = self.front.keys.first().map(|&key| self.front.time_of(key));
        items.map(Item::time).chain(in_front).max()
    }

    /// Moves into `moment` all that happened at its time, which is not after [`Self::earliest`].
    /// Items are shown to `preview`, some at a time, shortly before the first of them is released.
    #[inline]
    pub fn release(&mut self, moment: &mut Moment, mut preview: impl FnMut(&[&Item])) {
        if self.first_in_buckets == Some(moment.time) {
            self.open_next_bucket();
        }
        while let Some(item) = self.front.pop(moment.time, &mut preview) {
            self.waiting -= 1;
            if let Some(event) = item.event() {
                self.events_weight -= event.weight();
                event.preload_values();
            }
            item.add_to(moment);
        }
        moment.reads.sort_unstable();
        moment
            .events
            .sort_unstable_by(|one, other| one.compare(other));
        moment.delayed.sort_unstable();
        moment.placings.sort_unstable();
    }

    fn open_next_bucket(&mut self) {
        let (is, hash) = (Bucket::is_numbered, Bucket::hash_of);
        if let Some(Reverse(number)) = self.turns.pop()
            && let Ok(entry) = self.buckets.find_entry(hash(number), is(number))
        {
            self.front.add(entry.remove().0, &mut self.spare);
        }
        let next = (self.turns.peek()).and_then(|&Reverse(it)| self.buckets.find(hash(it), is(it)));
        next.inspect(|it| preload::fetch(&it.filling[..]));
        self.first_in_buckets = next.map(|it| it.earliest);
    }

    /// Gives waiting items their readers' new ids. Returns how many reads were discarded because
    /// their reader is gone.
    pub fn renumber_readers(&mut self, new_id: impl Fn(ReaderId) -> Option<ReaderId>) -> u64 {
        let mut discarded = 0;
        for item in self.take_all() {
            let is_read = !matches!(item, Item::Signal(..));
            match item.renumbered(&new_id) {
                Some(item) => _ = self.hold(item),
                None => discarded += u64::from(is_read),
            }
        }
        discarded
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tagwarden_model::{Fact, OutsideEvent, Signal};

    use super::*;

    fn event(micros: i64, name: u8) -> Arc<Event> {
        let fact = Fact::Outside(OutsideEvent::new(name.to_string().into(), Vec::new()));
        Arc::new(Event::exact(Time::from_micros(micros), fact))
    }

    fn release_before(reorder: &mut Reorder, watermark: Time, released: &mut Vec<Arc<Event>>) {
        reorder.raise_watermark(watermark);
        let mut moment = Moment::default();
        while let Some(time) = reorder.earliest().filter(|&time| time < watermark) {
            moment.reset(time);
            reorder.release(&mut moment, |_| {});
            released.append(&mut moment.events);
        }
    }

    proptest! {
        #[test]
        fn any_arrival_order_within_the_bound_comes_out_sorted(
            mut rows in prop::collection::vec((-20i64..20, 0i64..=10, 0u8..3), 0..80),
        ) {
            const STEP: i64 = (1 << BUCKET_WIDTH_BITS) / 9;
            rows.sort_by_key(|(time, delay, _)| time + delay);
            let (mut reorder, mut released) = (Reorder::default(), Vec::new());
            for &(time, delay, name) in &rows {
                let now = Time::from_micros((time + delay) * STEP);
                release_before(&mut reorder, now - Span::from_micros(10 * STEP), &mut released);
                let event = event(time * STEP, name);
                prop_assert_eq!(reorder.refusal(event.time, now), None);
                reorder.hold(Item::Event(event.time, event));
            }
            release_before(&mut reorder, Time::MAX, &mut released);

            let mut sorted: Vec<_> = rows.iter().map(|&(time, _, name)| event(time * STEP, name)).collect();
            sorted.sort();
            prop_assert_eq!(released, sorted);
            prop_assert_eq!(reorder.waiting(), 0);
        }
    }

    #[test]
    fn signals_keep_their_order_when_their_bucket_is_already_open() {
        let signal = |micros, antenna| {
            let signal = Box::new(Signal::AntennaUp { antenna });
            Item::Signal(Time::from_micros(micros), ReaderId(0), signal)
        };
        let (mut reorder, mut moment) = (Reorder::default(), Moment::default());
        for (micros, antenna) in [(30, 7), (20, 3), (10, 1), (20, 4)] {
            reorder.hold(signal(micros, antenna));
        }
        moment.time = Time::from_micros(10);
        reorder.release(&mut moment, |_| {});
        for (micros, antenna) in [(20, 5), (15, 2), (20, 6)] {
            reorder.hold(signal(micros, antenna));
        }
        let mut renumbered = reorder.clone();
        renumbered.renumber_readers(Some);
        for mut reorder in [reorder, renumbered] {
            moment.signals.truncate(1);
            while let Some(time) = reorder.earliest() {
                moment.time = time;
                reorder.release(&mut moment, |_| {});
            }
            let expected = (1..=7).map(|antenna| (ReaderId(0), Signal::AntennaUp { antenna }));
            assert_eq!(moment.signals, Vec::from_iter(expected));
        }
    }

    #[test]
    fn only_times_between_the_watermark_and_the_future_limit_are_taken() {
        let (watermark, now, tick) = (
            Time::from_millis(8000),
            Time::from_millis(10_000),
            Span::from_micros(1),
        );
        let mut reorder = Reorder::default();
        reorder.raise_watermark(watermark);
        assert_eq!(
            reorder.refusal(watermark - tick, now),
            Some(LateReason::Late)
        );
        assert_eq!(reorder.refusal(watermark, now), None);
        assert_eq!(reorder.refusal(now + FUTURE_LIMIT, now), None);
        assert_eq!(
            reorder.refusal(now + FUTURE_LIMIT + tick, now),
            Some(LateReason::Future)
        );
    }
}
