//! What an operator is given when it runs.

use tagwarden_model::Time;
use tagwarden_site::rule::Limits;

use crate::detect::occurrence::Occurrence;
use crate::detect::outages::Outages;
use crate::detect::store::Store;

/// The windows that expired at a node in one instant, the occurrences that its cap dropped, and those
/// that fell in a cooldown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Losses {
    pub expired: u64,
    pub dropped: u64,
    pub suppressed: u64,
}

/// One node's part of one instant. Every occurrence, given or made, ends `now`.
pub struct Turn<'a> {
    pub now: Time,
    pub limits: Limits,
    pub outages: &'a dyn Outages,
    /// Their positions in `below`.
    pub operands: &'a [usize],
    /// The occurrences of all the nodes before this one.
    pub below: &'a [Vec<Occurrence>],
    /// If the operator [keeps its lefts](super::Plan::keeps_lefts) and nothing else needs them, the first
    /// operand's occurrences are here instead.
    pub own_lefts: &'a mut [Occurrence],
    pub made: &'a mut Vec<Occurrence>,
    /// The bytes that the matches of this instant may still take, at this node and those after it.
    pub room: &'a mut usize,
    /// How many rules its occurrences complete.
    pub completes: usize,
    /// The node knows nothing of what happened before this.
    pub remembers_since: Time,
    pub losses: Losses,
}

impl<'a> Turn<'a> {
    /// An operand's occurrences in order of start. Those of a named rule with a looser bound may
    /// be too long for this one, and are left out.
    pub(super) fn given(&self, operand: usize) -> &'a [Occurrence] {
        let all = &self.below[self.operands[operand]];
        &all[self.too_long(all)..]
    }

    /// The same for those that are its own. It may take what it likes of them.
    pub(super) fn take_own_lefts(&mut self) -> &'a mut [Occurrence] {
        let all = std::mem::take(&mut self.own_lefts);
        let too_long = self.too_long(all);
        &mut all[too_long..]
    }

    /// They come first, since all end now.
    fn too_long(&self, occurrences: &[Occurrence]) -> usize {
        occurrences.partition_point(|it| it.length() > self.limits.within)
    }

    /// Whether the cap leaves no room to make another occurrence.
    pub(super) fn is_full(&self) -> bool {
        /// So that one rule's flood does not silence the others.
        const ALWAYS_MADE: usize = 16;

        let made = self.made.len();
        made >= self.limits.max_waiting || (made >= ALWAYS_MADE && *self.room == 0)
    }

    /// The opposite, for an occurrence that is wanted. Without room it is counted as dropped.
    pub(super) fn has_room(&mut self) -> bool {
        let is_full = self.is_full();
        self.losses.dropped += u64::from(is_full);
        !is_full
    }

    pub(super) fn make(&mut self, occurrence: Occurrence) {
        self.make_from(occurrence, |_| {});
    }

    /// The same for one that has yet to be finished, which is done in its place.
    #[inline(always)]
    pub(super) fn make_from(&mut self, start: Occurrence, finish: impl FnOnce(&mut Occurrence)) {
        if self.has_room() {
            let occurrence = self.made.push_mut(start);
            finish(occurrence);
            // It is in memory once, and twice more for each rule that it completes.
            let copies = 1 + 2 * self.completes;
            *self.room = (self.room).saturating_sub(occurrence.weight_as_match() * copies);
        }
    }

    /// Reclaims the entries that ended before `time`, then the oldest of any beyond the cap.
    pub(super) fn trim(&mut self, store: &mut Store<Occurrence>, time: Time) {
        while store.pop_ended_before(time).is_some() {}
        while store.len() > self.limits.max_waiting {
            store.pop_oldest();
            self.losses.dropped += 1;
        }
    }
}
