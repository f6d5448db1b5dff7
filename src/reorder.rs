//! Order correction: holds what arrives until nothing earlier can still come.
//!
//! Invariants:
//! - The watermark never goes back, and everything before it has been, or is about to be, released.
//! - Nothing before the watermark is let in, so each instant is released once, whole.
//! - What a released [`Moment`] holds, and in what order, does not depend on arrival order.
//!
//! Items wait in buckets about a millisecond wide, each sorted when its turn comes, so the cost
//! of an item does not depend on how disordered the input is.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Event, LateReason, Moment, ReaderId, Sighting, Signal, Span, Time};

/// Anything stamped further than this ahead of its arrival is taken for a mistake.
pub const FUTURE_LIMIT: Span = Span::from_secs(3600);

/// The most reads and events that may wait: eight seconds of a million reads a second.
const CAPACITY: usize = 8_000_000;

const BUCKET_WIDTH_BITS: u32 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Item {
    Start(Time),
    Signal(Time, ReaderId, Box<Signal>),
    Read(Sighting),
    Event(Arc<Event>),
}

impl Item {
    pub fn add_to(self, moment: &mut Moment) {
        match self {
            Self::Start(_) => moment.started = true,
            Self::Signal(_, reader, signal) => moment.signals.push((reader, *signal)),
            Self::Read(sighting) => moment.reads.push(sighting),
            Self::Event(event) => moment.events.push(event),
        }
    }

    pub fn time(&self) -> Time {
        match self {
            Self::Start(time) | Self::Signal(time, ..) => *time,
            Self::Read(sighting) => sighting.read.time,
            Self::Event(event) => event.time,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bucket {
    items: VecDeque<Item>,
    earliest: Time,
    sorted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reorder {
    buckets: BTreeMap<i64, Bucket>,
    waiting: usize,
    watermark: Time,
}

impl Default for Reorder {
    fn default() -> Self {
        Self {
            buckets: BTreeMap::new(),
            waiting: 0,
            watermark: Time::MIN,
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
    pub fn hold(&mut self, item: Item) {
        let time = item.time();
        let bucket = self
            .buckets
            .entry(time.micros() >> BUCKET_WIDTH_BITS)
            .or_insert_with(|| Bucket {
                items: VecDeque::with_capacity(16),
                earliest: time,
                sorted: false,
            });
        bucket.earliest = bucket.earliest.min(time);
        bucket.sorted = false;
        bucket.items.push_back(item);
        self.waiting += 1;
    }

    pub fn earliest(&self) -> Option<Time> {
        self.buckets
            .first_key_value()
            .map(|(_, bucket)| bucket.earliest)
    }

    pub fn latest(&self) -> Option<Time> {
        self.buckets
            .last_key_value()?
            .1
            .items
            .iter()
            .map(Item::time)
            .max()
    }

    /// Moves into `moment` all that happened at its time, which is not after [`Self::earliest`].
    pub fn release(&mut self, moment: &mut Moment) {
        let Some(mut first) = self
            .buckets
            .first_entry()
            .filter(|first| first.get().earliest == moment.time)
        else {
            return;
        };
        let bucket = first.get_mut();
        if !std::mem::replace(&mut bucket.sorted, true) {
            // Stable, because a reader's signals mean something only in the order it gave them.
            bucket.items.make_contiguous().sort_by_key(Item::time);
        }
        while let Some(item) = bucket.items.pop_front_if(|item| item.time() == moment.time) {
            self.waiting -= 1;
            item.add_to(moment);
        }
        match bucket.items.front() {
            Some(next) => bucket.earliest = next.time(),
            None => drop(first.remove()),
        }
        moment.reads.sort_unstable();
        moment.events.sort_unstable();
    }

    /// Gives waiting items their readers' new ids. Returns how many reads were discarded because
    /// their reader is gone.
    pub fn renumber_readers(&mut self, new_id: impl Fn(ReaderId) -> Option<ReaderId>) -> u64 {
        let mut discarded = 0;
        self.waiting = 0;
        for mut item in std::mem::take(&mut self.buckets)
            .into_values()
            .flat_map(|bucket| bucket.items)
        {
            if let Item::Signal(_, reader, _) | Item::Read(Sighting { reader, .. }) = &mut item {
                let Some(id) = new_id(*reader) else {
                    discarded += u64::from(matches!(item, Item::Read(_)));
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

    use super::*;
    use crate::model::{Fact, OutsideEvent};

    fn event(micros: i64, name: u8) -> Arc<Event> {
        let fact = Fact::Outside(OutsideEvent::new(name.to_string().into(), Vec::new()));
        Arc::new(Event::exact(Time::from_micros(micros), fact))
    }

    fn release_before(reorder: &mut Reorder, watermark: Time, released: &mut Vec<Arc<Event>>) {
        reorder.raise_watermark(watermark);
        let mut moment = Moment::default();
        while let Some(time) = reorder.earliest().filter(|&time| time < watermark) {
            moment.reset(time);
            reorder.release(&mut moment);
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
                reorder.hold(Item::Event(event));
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
