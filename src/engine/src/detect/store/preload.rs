//! Fetches what a search of a store will touch, a pointer at a time.

use std::num::NonZeroU32;

use tagwarden_model::preload::{self, SMALL_TABLE};

use super::{Handle, Occurrence, Store, Value};

impl<T: AsRef<Occurrence>> Store<T> {
    /// Starts to fetch the places of the queues of some keys, given by their [`super::hash`].
    #[inline]
    pub fn preload_queues(&self, keys: &[NonZeroU32]) {
        (self.worth_preloading(keys).iter()).for_each(|&it| self.queues.preload(it));
    }

    /// Goes on to the oldest entry of each.
    #[inline]
    pub fn preload_oldest(&self, keys: &[NonZeroU32]) {
        (self.likely_oldest(keys))
            .for_each(|Handle(at)| preload::fetch(&self.entries[at as usize]));
    }

    /// Goes on to their values and what taking them out would change, and if asked their first events.
    #[inline]
    pub fn preload_removal(&self, keys: &[NonZeroU32], events_too: bool) {
        for entry in self.likely_oldest(keys).map(|it| self.entry(it)) {
            self.arrivals.preload(entry.number);
            entry.item.as_ref().values.iter().for_each(Value::preload);
            let events = entry.item.as_ref().evidence.events.iter();
            (events.take(if events_too { 2 } else { 0 })).for_each(preload::fetch_shared);
        }
    }

    #[inline(always)]
    fn likely_oldest(&self, keys: &[NonZeroU32]) -> impl Iterator<Item = Handle> {
        let queues = (self.worth_preloading(keys).iter()).map(|&it| self.queues.find(it, |_| true));
        queues.filter_map(|found| Some(found?.1.members()[0]))
    }

    #[inline(always)]
    fn worth_preloading<'a>(&self, keys: &'a [NonZeroU32]) -> &'a [NonZeroU32] {
        match keys.len() > 1 && self.len() >= SMALL_TABLE && !self.is_split() {
            true => keys,
            false => &[],
        }
    }
}
