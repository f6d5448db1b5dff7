//! A store's queues by the hashes of their values.
//!
//! A busy rule has more queues than the cache holds, and each is used about twice. So the table is one
//! in which the place for a hash is known beforehand, and can be fetched. `hashbrown` hides that.

use std::num::NonZeroU32;

use tagwarden_model::preload;

use super::queue::Queue;

/// Each queue is in the first slot that was free from that of its hash on.
#[derive(Clone, Debug, Default)]
pub struct Queues {
    /// None, or a power of two, of which less than half are taken.
    slots: Vec<Option<Queue>>,
    len: usize,
}

/// Valid until a queue is added or removed.
#[derive(Clone, Copy)]
pub struct Slot(usize);

impl Queues {
    #[inline]
    fn home(&self, hash: NonZeroU32) -> usize {
        hash.get() as usize & self.slots.len().wrapping_sub(1)
    }

    #[inline]
    fn after(&self, slot: usize) -> usize {
        (slot + 1) & (self.slots.len() - 1)
    }

    /// A search or a removal seldom goes further than these.
    #[inline]
    pub fn preload(&self, hash: NonZeroU32) {
        let first = self.home(hash);
        (self.slots.get(first..first + 4)).inspect(|&it| preload::fetch(it));
    }

    /// The first queue with this hash that `is_it`.
    #[inline]
    pub fn find(
        &self,
        hash: NonZeroU32,
        mut is_it: impl FnMut(&Queue) -> bool,
    ) -> Option<(Slot, &Queue)> {
        let mut slot = self.home(hash);
        loop {
            match self.slots.get(slot)?.as_ref()? {
                queue if queue.hash == hash && is_it(queue) => return Some((Slot(slot), queue)),
                _ => slot = self.after(slot),
            }
        }
    }

    #[inline]
    pub fn get_mut(&mut self, Slot(slot): Slot) -> &mut Queue {
        self.slots[slot].as_mut().expect("the slot was just found")
    }

    #[inline]
    pub fn add(&mut self, queue: Queue) {
        self.len += 1;
        if 2 * self.len >= self.slots.len() {
            self.grow();
        }
        self.put(queue);
    }

    #[inline]
    fn put(&mut self, queue: Queue) {
        let mut slot = self.home(queue.hash);
        while self.slots[slot].is_some() {
            slot = self.after(slot);
        }
        self.slots[slot] = Some(queue);
    }

    #[cold]
    fn grow(&mut self) {
        let wider = vec![None; (2 * self.slots.len()).max(4)];
        let old = std::mem::replace(&mut self.slots, wider);
        old.into_iter().flatten().for_each(|it| self.put(it));
    }

    /// A queue goes with its last member.
    #[inline]
    pub fn remove_member(&mut self, slot: Slot, member: usize) {
        match self.get_mut(slot) {
            queue if queue.members().len() > 1 => queue.remove(member),
            _ => self.remove(slot),
        }
    }

    /// The queues that had to go past it move up, so that no search stops short of them.
    #[inline]
    fn remove(&mut self, Slot(mut free): Slot) {
        self.slots[free] = None;
        self.len -= 1;
        let (mut slot, mask) = (self.after(free), self.slots.len() - 1);
        while let Some(queue) = &self.slots[slot] {
            let distance_from = |other: usize| slot.wrapping_sub(other) & mask;
            if distance_from(self.home(queue.hash)) >= distance_from(free) {
                self.slots.swap(free, slot);
                free = slot;
            }
            slot = self.after(slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::detect::queue::Handle;

    proptest! {
        #[test]
        fn it_behaves_as_a_set_however_hashes_collide(
            hashes in prop::array::uniform24(prop_oneof![1u32..6, u32::MAX - 5.., 1u32..]),
            steps in prop::collection::vec(0u32..24, 0..200),
        ) {
            let hash = |key: u32| NonZeroU32::new(hashes[key as usize]).unwrap();
            let find = |queues: &Queues, key| {
                queues.find(hash(key), |it| it.members() == [Handle(key)]).map(|it| it.0)
            };
            let (mut queues, mut model) = (Queues::default(), BTreeSet::new());
            for key in steps {
                match find(&queues, key) {
                    Some(slot) => queues.remove(slot),
                    None => queues.add(Queue::of(hash(key), Handle(key))),
                }
                if !model.remove(&key) {
                    model.insert(key);
                }
                let found = BTreeSet::from_iter((0..24).filter(|&it| find(&queues, it).is_some()));
                prop_assert_eq!((&found, queues.len), (&model, model.len()));
            }
        }
    }
}
