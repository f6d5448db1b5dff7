//! The orders in which a store's entries wait: all of them, and those that have the same values.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use tagwarden_model::preload;

/// Valid until its entry is removed, or the store is compacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub(super) u32);

/// All the entries, oldest first. One that leaves makes a gap, and so touches no other.
#[derive(Clone, Debug, Default)]
pub struct Arrivals {
    /// It never begins with a gap.
    handles: VecDeque<Handle>,
    /// The number of the first. Numbers wrap around.
    first: u32,
}

const GAP: Handle = Handle(u32::MAX);

impl Arrivals {
    /// Returns the number by which it is removed.
    pub fn push(&mut self, handle: Handle) -> u32 {
        self.handles.push_back(handle);
        self.first.wrapping_add(self.handles.len() as u32 - 1)
    }

    pub fn remove(&mut self, number: u32) {
        self.handles[number.wrapping_sub(self.first) as usize] = GAP;
        while self.handles.pop_front_if(|it| *it == GAP).is_some() {
            self.first = self.first.wrapping_add(1);
        }
    }

    /// Fetches what [`Self::remove`] will change.
    #[inline]
    pub fn preload(&self, number: u32) {
        preload::fetch(&self.handles[number.wrapping_sub(self.first) as usize]);
    }

    pub fn oldest(&self) -> Option<Handle> {
        self.handles.front().copied()
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = Handle> {
        self.handles.iter().copied().filter(|&it| it != GAP)
    }

    /// The entries and the gaps.
    pub fn span(&self) -> usize {
        self.handles.len()
    }
}

/// Never empty. Most have one member, and are then small enough for their table to stay in the cache.
#[derive(Clone, Debug)]
pub struct Queue {
    pub hash: NonZeroU32,
    only: Handle,
    many: Option<Box<Many>>,
}

#[derive(Clone, Debug)]
struct Many {
    /// The first `gone` of them have left, and are cleared away once they are the greater part.
    handles: Vec<Handle>,
    gone: usize,
}

impl Queue {
    pub fn of(hash: NonZeroU32, only: Handle) -> Self {
        Self {
            hash,
            only,
            many: None,
        }
    }

    pub fn members(&self) -> &[Handle] {
        match &self.many {
            Some(many) => &many.handles[many.gone..],
            None => std::slice::from_ref(&self.only),
        }
    }

    pub fn push(&mut self, handle: Handle) {
        match &mut self.many {
            Some(many) => many.handles.push(handle),
            None => {
                let handles = vec![self.only, handle];
                self.many = Some(Many { handles, gone: 0 }.into());
            }
        }
    }

    /// Takes out a member that is not the only one, by moving whichever side of it is the shorter.
    pub fn remove(&mut self, member: usize) {
        let Some(Many { handles, gone }) = self.many.as_deref_mut() else {
            return;
        };
        if member < (handles.len() - *gone) / 2 {
            handles[*gone..=*gone + member].rotate_right(1);
            *gone += 1;
        } else {
            handles.remove(*gone + member);
        }
        if *gone > handles.len() / 2 {
            handles.drain(..std::mem::take(gone));
            handles.shrink_to(4 * handles.len());
        }
    }
}
