//! Fetches memory ahead of the work that needs it.
//!
//! A large site's state does not fit in the processor's cache, and waiting for it one tag or event
//! at a time is much of the engine's work. Fetches that do not depend on each other wait together.
//! So before a batch is worked on, its items are fetched in short loops, one for each pointer on
//! the way. None of this can change a result.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

/// A table with fewer entries than this stays in the cache by itself.
pub const SMALL_TABLE: usize = 512;

/// What is fetched for more items than this would be gone again before their turn.
pub const AT_A_TIME: usize = 32;

/// What one loop finds, for the next to follow.
pub type Leads<T> = SmallVec<[T; AT_A_TIME]>;

const CACHE_LINE: usize = 64;

/// The processor finds the rest of anything longer by itself.
const MOST_BYTES: usize = 1024;

/// Starts to fetch a value, and does not wait for it.
#[inline(always)]
pub fn fetch<T: ?Sized>(value: &T) {
    fetch_bytes(std::ptr::from_ref(value).cast(), size_of_val(value));
}

/// The same with the counts of its references, which lie just before it.
#[inline(always)]
pub fn fetch_shared<T: ?Sized>(value: &Arc<T>) {
    const COUNTS: usize = 2 * size_of::<usize>();

    let start = Arc::as_ptr(value).cast::<u8>().wrapping_sub(COUNTS);
    fetch_bytes(start, COUNTS + size_of_val(&**value));
}

/// Fetches a short queue, and where its next item will go.
#[inline(always)]
pub fn fetch_queue<T>(items: &VecDeque<T>) {
    let (others, last) = match items.as_slices() {
        (all, []) => (&[][..], all),
        both => both,
    };
    fetch(others);
    let room = usize::from(items.len() < items.capacity());
    fetch_bytes(last.as_ptr().cast(), (last.len() + room) * size_of::<T>());
}

/// Fetches where a list's next item but one will go, since the next may share a line with the last.
#[inline(always)]
pub fn fetch_room<T>(items: &mut Vec<T>) {
    if let Some(room) = items.spare_capacity_mut().get(1) {
        fetch(room);
    }
}

/// Makes room first, so that the item is made in its place. `push` makes it on the stack, and reading
/// it back whole has to wait until every earlier write has reached the cache.
#[inline(always)]
pub fn push_with<T>(items: &mut Vec<T>, make: impl FnOnce() -> T) {
    items.extend(std::iter::once_with(make));
}

#[inline(always)]
fn fetch_bytes(start: *const u8, length: usize) {
    let Some(last) = length.min(MOST_BYTES).checked_sub(1) else {
        return;
    };
    for line in 0..last.div_ceil(CACHE_LINE) + 1 {
        let offset = last.min(line * CACHE_LINE);
        branches::prefetch_read_data::<u8, 0>(start.wrapping_add(offset));
    }
}
