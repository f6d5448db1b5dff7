//! Order correction: holds what arrives until nothing earlier can still come.
//!
//! Invariants:
//! - The watermark never goes back, and everything before it has been, or is about to be, released.
//! - Nothing before the watermark is let in, so each instant is released once, whole.
//! - What a released [`Moment`] holds, and in what order, does not depend on arrival order.
//!
//! Items wait in buckets about a millisecond wide, each sorted when its turn comes, so the cost
//! of an item does not depend on how disordered the input is.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use ahash::HashMap;
use tagwarden_model::{Event, LateReason, Moment, Placing, ReaderId, Sighting, Signal, Span, Time};

/// Anything stamped further than this ahead of its arrival is taken for a mistake.
pub const FUTURE_LIMIT: Span = Span::from_secs(3600);

/// The most reads and events that may wait: eight seconds of a million reads a second.
const CAPACITY: usize = 8_000_000;

const BUCKET_WIDTH_BITS: u32 = 10;

/// A bucket grows by this many items at a time, so it never moves them and has little room spare.
const BLOCK: usize = 16;

/// The most emptied blocks that are kept for reuse while they are still in the cache.
const SPARE_BLOCKS: usize = 256;

#[derive(Clone, Debug)]
pub enum Item {
    Start(Time),
    Signal(Time, ReaderId, Box<Signal>),
    Read(Sighting),
    /// With its own time, so that sorting need not follow the pointer.
    Event(Time, Arc<Event>),
    /// A read that missed its own instant, and the instant at which it is caught up with.
    Delayed(Time, Box<Sighting>),
    Placing(Time, Box<Placing>),
}

impl Item {
    pub fn add_to(self, moment: &mut Moment) {
        match self {
            Self::Start(_) => moment.started = true,
            Self::Signal(_, reader, signal) => moment.signals.push((reader, *signal)),
            Self::Read(sighting) => moment.reads.push(sighting),
            Self::Event(_, event) => moment.events.push(event),
            Self::Delayed(_, sighting) => moment.delayed.push(*sighting),
            Self::Placing(_, placing) => moment.placings.push(*placing),
        }
    }

    pub fn event(&self) -> Option<&Event> {
        match self {
            Self::Event(_, event) => Some(event),
            _ => None,
        }
    }

    pub fn sighting(&self) -> Option<&Sighting> {
        match self {
            Self::Read(sighting) => Some(sighting),
            _ => None,
        }
    }

    pub fn time(&self) -> Time {
        match self {
            Self::Start(time) | Self::Signal(time, ..) | Self::Event(time, _) => *time,
            Self::Delayed(time, _) | Self::Placing(time, _) => *time,
            Self::Read(sighting) => sighting.read.time,
        }
    }

    fn reader_mut(&mut self) -> Option<&mut ReaderId> {
        match self {
            Self::Signal(_, reader, _) | Self::Read(Sighting { reader, .. }) => Some(reader),
            Self::Delayed(_, sighting) => Some(&mut sighting.reader),
            Self::Placing(_, placing) => Some(&mut placing.sighting.reader),
            Self::Start(_) | Self::Event(..) => None,
        }
    }
}

/// Items in order of arrival.
#[derive(Clone, Debug)]
struct Bucket {
    full: Vec<Vec<Item>>,
    filling: Vec<Item>,
    earliest: Time,
}

impl Bucket {
    fn number_of(time: Time) -> i64 {
        time.micros() >> BUCKET_WIDTH_BITS
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.full.iter().flatten().chain(&self.filling)
    }

    fn empty_into(self, items: &mut VecDeque<Item>, spare: &mut Vec<Vec<Item>>) {
        for mut block in self.full.into_iter().chain([self.filling]) {
            items.extend(block.drain(..));
            if spare.len() < SPARE_BLOCKS {
                spare.push(block);
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Reorder {
    /// What is left of the bucket whose turn has come, in order of time.
    front: VecDeque<Item>,
    buckets: HashMap<i64, Bucket>,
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
            front: VecDeque::new(),
            buckets: HashMap::default(),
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
                item => self.hold(item),
            }
        }
        taken
    }

    fn take_all(&mut self) -> VecDeque<Item> {
        while !self.turns.is_empty() {
            self.open_next_bucket();
        }
        (self.waiting, self.events_weight) = (0, 0);
        std::mem::take(&mut self.front)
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
    #[inline]
    pub fn hold(&mut self, item: Item) {
        let (time, number) = (item.time(), Bucket::number_of(item.time()));
        self.events_weight += item.event().map_or(0, Event::weight);
        let mut block = || (self.spare.pop()).unwrap_or_else(|| Vec::with_capacity(BLOCK));
        let bucket = self.buckets.entry(number).or_insert_with(|| {
            self.turns.push(Reverse(number));
            Bucket {
                full: Vec::new(),
                filling: block(),
                earliest: time,
            }
        });
        if bucket.filling.len() == BLOCK {
            (bucket.full).push(std::mem::replace(&mut bucket.filling, block()));
        }
        bucket.filling.push(item);
        bucket.earliest = bucket.earliest.min(time);
        self.first_in_buckets = Time::earliest([self.first_in_buckets, Some(time)]);
        self.waiting += 1;
    }

    #[inline]
    pub fn earliest(&self) -> Option<Time> {
        Time::earliest([self.front.front().map(Item::time), self.first_in_buckets])
    }

    /// All that is waiting. Items of one instant come in their order of arrival.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        (self.front.iter()).chain(self.buckets.values().flat_map(Bucket::items))
    }

    pub fn has_any_of(&self, reader: ReaderId) -> bool {
        self.items().any(|item| match item {
            Item::Signal(_, own, _) | Item::Read(Sighting { reader: own, .. }) => *own == reader,
            _ => false,
        })
    }

    pub fn latest(&self) -> Option<Time> {
        let last = self.buckets.iter().max_by_key(|&(number, _)| number);
        let items = last.into_iter().flat_map(|(_, bucket)| bucket.items());
        items.chain(self.front.back()).map(Item::time).max()
    }

    /// Moves into `moment` all that happened at its time, which is not after [`Self::earliest`].
    /// Items are shown to `preview`, a bucket at a time, just before the first of them is released.
    #[inline]
    pub fn release(&mut self, moment: &mut Moment, preview: impl FnOnce(&[Item])) {
        if self.first_in_buckets == Some(moment.time) {
            self.open_next_bucket();
            let items = self.front.make_contiguous();
            // Stable, because a reader's signals mean something only in the order it gave them.
            items.sort_by_cached_key(Item::time);
            preview(items);
        }
        while let Some(item) = self.front.pop_front_if(|item| item.time() == moment.time) {
            self.waiting -= 1;
            self.events_weight -= item.event().map_or(0, Event::weight);
            item.add_to(moment);
        }
        moment.reads.sort_unstable();
        moment.events.sort_unstable();
        moment.delayed.sort_unstable();
        moment.placings.sort_unstable();
    }

    /// Adds the first bucket's items to the front, unsorted.
    fn open_next_bucket(&mut self) {
        if self.front.is_empty() {
            // Starts again at the beginning of its buffer, so that it need not be made contiguous.
            self.front.clear();
        }
        let first = self.turns.pop();
        if let Some(bucket) = first.and_then(|Reverse(number)| self.buckets.remove(&number)) {
            bucket.empty_into(&mut self.front, &mut self.spare);
        }
        let next = self.turns.peek();
        self.first_in_buckets = next.and_then(|Reverse(it)| Some(self.buckets.get(it)?.earliest));
    }

    /// Gives waiting items their readers' new ids. Returns how many reads were discarded because
    /// their reader is gone.
    pub fn renumber_readers(&mut self, new_id: impl Fn(ReaderId) -> Option<ReaderId>) -> u64 {
        let mut discarded = 0;
        for mut item in self.take_all() {
            if let Some(reader) = item.reader_mut() {
                let Some(id) = new_id(*reader) else {
                    discarded += u64::from(!matches!(item, Item::Signal(..)));
                    continue;
                };
                *reader = id;
            }
            self.hold(item);
        }
        discarded
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tagwarden_model::{Fact, OutsideEvent};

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
            const STEP: i64 = 300;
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
