//! Fetches memory ahead of the work that needs it.
//!
//! A large site's state does not fit in the processor's cache, and waiting for it one tag or event
//! at a time is most of the engine's work. Loads that do not depend on each other wait together.
//! So before a batch is worked on, its items are looked at in short loops, one for each pointer on
//! the way. None of this can change a result.

use smallvec::SmallVec;

/// A table with fewer entries than this stays in the cache by itself.
pub const SMALL_TABLE: usize = 512;

/// What one loop finds, for the next to follow.
pub type Leads<T> = SmallVec<[T; 32]>;

/// Makes the loads behind the values happen, although nothing uses them.
#[inline]
pub fn fetch<T>(values: impl IntoIterator<Item = T>) {
    for value in values {
        std::hint::black_box(value);
    }
}
