//! Counts malformed frames. They are no input of the engine's, so the counts are kept here.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tagwarden_model::Name;

use super::lock;

static BAD_FRAMES: Mutex<BTreeMap<Name, u64>> = Mutex::new(BTreeMap::new());

/// How many malformed frames a reader has sent since the process started.
pub fn bad_frames(reader: &str) -> u64 {
    lock(&BAD_FRAMES).get(reader).copied().unwrap_or(0)
}

pub(super) fn add_bad_frames(reader: &Name, count: u64) {
    if count > 0 {
        *lock(&BAD_FRAMES).entry(reader.clone()).or_default() += count;
    }
}
