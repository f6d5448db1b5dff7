//! How far newcomers have got through the partners of a split [`Store`].
//!
//! A partner that is used up or ruled out for some values still waits for others. A bookmark lets
//! the next newcomer with the same values go straight to the partners that may be of use to it.
//! Bookmarks change no result, so they are never stored, and can be thrown away at any time.

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use tagwarden_model::Time;

use crate::detect::occurrence::{Occurrence, Values};
use crate::detect::store::{Handle, Position, Store};

#[derive(Clone, Debug, Default)]
pub struct Bookmarks {
    by_values: HashMap<Values, Bookmark>,
    /// Of the bookmarks and their heads together.
    size: usize,
}

#[derive(Clone, Debug)]
pub struct Bookmark {
    /// Partners from here on have not been looked at.
    pub unseen: Position,
    /// Where to go on in each queue that has an earlier partner left, with the queue's values.
    heads: BTreeMap<Position, Values>,
}

impl Bookmarks {
    pub fn take(&mut self, values: &Values) -> Bookmark {
        let known = self.by_values.remove(values);
        self.size -= known.as_ref().map_or(0, |it| 1 + it.heads.len());
        known.unwrap_or(Bookmark {
            unseen: Position::FIRST,
            heads: BTreeMap::new(),
        })
    }

    pub fn put(&mut self, values: Values, bookmark: Bookmark) {
        self.size += 1 + bookmark.heads.len();
        self.by_values.insert(values, bookmark);
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Bookmark {
    /// Takes in the queues of a newcomer's key that have grown since the last one.
    pub fn catch_up<T: AsRef<Occurrence>>(
        &mut self,
        store: &Store<T>,
        newcomer: &Occurrence,
        key: &[usize],
    ) {
        for queue in store.queues(&newcomer.values, key, self.unseen) {
            let values = store.get(queue[0]).as_ref().values.clone();
            self.heads.insert(store.position(queue[0]), values);
        }
        self.unseen = store.next_position(newcomer.end);
    }

    /// Gives `scan` what is left of each queue that has a partner left that ended `before` a time.
    /// It returns the first partner that the next newcomer should look at, if any.
    pub fn advance<T: AsRef<Occurrence>>(
        &mut self,
        store: &Store<T>,
        before: Time,
        mut scan: impl FnMut(&[Handle]) -> Option<Handle>,
    ) {
        let (mut scanned, mut moved) = (HashSet::default(), Vec::new());
        while let Some(head) = self.heads.first_entry().filter(|it| it.key().end < before) {
            let (position, values) = head.remove_entry();
            let queue = store.queue_of(&values);
            // A queue that grew while it had a head has two, and the earlier one covers both.
            if queue.first().is_some_and(|&first| scanned.insert(first))
                && let Some(next) = scan(store.since(queue, position))
            {
                moved.push((store.position(next), values));
            }
        }
        self.heads.extend(moved);
    }
}
