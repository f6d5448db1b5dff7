//! The tags that a cycle has done with, as they were left.

use ahash::HashSet;
use tagwarden_epc::Epc;
use tagwarden_model::Words;

use crate::Found;

#[derive(Default)]
pub struct Seen {
    tids: HashSet<Words>,
    /// Of them all, since any tag can fail to give its TID.
    epcs: HashSet<Epc>,
    /// Of those that gave no TID and may have been changed. They must not be again if they give one.
    changed_epcs: HashSet<Epc>,
    /// A tag without a TID of its own may now have any EPC.
    pub has_lost_track: bool,
}

impl Seen {
    pub fn has(&self, tag: &Found) -> bool {
        match tag.unique_tid() {
            Some(tid) => self.tids.contains(tid) || self.changed_epcs.contains(&tag.epc),
            None => self.has_lost_track || self.epcs.contains(&tag.epc),
        }
    }

    pub fn add(&mut self, tag: &Found, may_have_changed: bool) {
        self.tids.extend(tag.unique_tid().cloned());
        self.epcs.insert(tag.epc.clone());
        if may_have_changed && tag.tid.is_none() {
            self.changed_epcs.insert(tag.epc.clone());
        }
    }
}
