//! What waits at a node that pairs.

use std::num::NonZeroU32;

use tagwarden_format::{Save, v2};
use tagwarden_model::Time;

use super::{LEFT, RIGHT};
use crate::detect::occurrence::Occurrence;
use crate::detect::operator::bookmarks::Bookmarks;
use crate::detect::operator::traits;
use crate::detect::operator::waiter::Waiter;
use crate::detect::store::{Handle, Store};

#[derive(Clone, Debug)]
pub struct Memory {
    pub(super) sides: [Store<Waiter>; 2],
    /// The size of all the waiters' `used_for`.
    pub(super) marks: usize,
    pub(super) marks_weight: usize,
    pub(super) forbidden: Store<Occurrence>,
    /// By the side of the partners.
    pub(super) bookmarks: [Option<Box<Bookmarks>>; 2],
}

impl traits::Memory for Memory {
    fn len(&self) -> usize {
        self.waiters() + self.forbidden.len()
    }

    fn weight(&self) -> usize {
        let [left, right] = &self.sides;
        left.weight() + right.weight() + self.marks_weight + self.forbidden.weight()
    }

    fn drop_oldest(&mut self) {
        match self.waiters() {
            0 => drop(self.forbidden.pop_oldest()),
            _ => self.drop_oldest_waiter(),
        }
    }

    fn compact(&mut self) {
        self.sides.iter_mut().for_each(Store::compact);
        self.forbidden.compact();
    }

    fn save(&self) -> v2::Memory {
        let side = |side: usize| self.sides[side].oldest_first().map(Save::save).collect();
        v2::Memory {
            left: side(LEFT),
            right: side(RIGHT),
            ..self.forbidden.save()
        }
    }
}

impl Memory {
    pub(super) fn waiters(&self) -> usize {
        self.sides[LEFT].len() + self.sides[RIGHT].len() + self.marks
    }

    /// `key` is the hash of its key.
    #[inline(always)]
    pub(super) fn push(&mut self, side: usize, key: NonZeroU32, waiter: Waiter) {
        self.marks += waiter.marks();
        self.marks_weight += waiter.marks_weight();
        self.sides[side].push_by(key, waiter);
    }

    fn forget_marks(&mut self, gone: &Waiter) {
        self.marks -= gone.marks();
        self.marks_weight -= gone.marks_weight();
    }

    pub(super) fn remove(&mut self, side: usize, handle: Handle) -> Occurrence {
        let waiter = self.sides[side].remove(handle);
        self.forget_marks(&waiter);
        waiter.occurrence
    }

    /// Fetches where the newcomers of each side will wait, and their partners, by their `keys`.
    #[inline]
    pub(super) fn preload(&self, keys: [&[NonZeroU32]; 2]) {
        for (side, other) in [(RIGHT, LEFT), (LEFT, RIGHT)] {
            self.sides[other].preload_queues(keys[side]);
            self.sides[side].preload_queues(keys[side]);
        }
        self.sides[LEFT].preload_oldest(keys[RIGHT]);
        self.sides[RIGHT].preload_oldest(keys[LEFT]);
    }

    pub(super) fn reclaim_ended_before(&mut self, time: Time) {
        for side in [LEFT, RIGHT] {
            while let Some(waiter) = self.sides[side].pop_ended_before(time) {
                self.forget_marks(&waiter);
            }
        }
    }

    pub(super) fn drop_oldest_waiter(&mut self) {
        let oldest = self
            .sides
            .iter_mut()
            .min_by_key(|side| side.oldest().map_or(Time::MAX, |oldest| oldest.end));
        if let Some(waiter) = oldest.and_then(Store::pop_oldest) {
            self.forget_marks(&waiter);
        }
    }
}
