//! The matches of one rule that want an output on, now or soon.
//!
//! Invariants:
//! - Each claim is indexed under its latches, its provisional id and its next change.
//! - `lit` holds exactly the claims that have started and that no provisional release suspends.

use std::collections::{BTreeMap, BTreeSet};

use tagwarden_epc::TagKey;
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::{Id, Name, Time};

/// A rule that releases a claim, and the values that its match must have to do so.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Latch {
    pub rule: Name,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Text(Name),
    Tag(TagKey),
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub output: Name,
    /// The end of the match, in event time. Only a match that ends later releases it.
    pub matched: Time,
    /// On the arrival clock; `None` once it has started.
    pub starts: Option<Time>,
    /// On the arrival clock; `Time::MAX` for a hold.
    pub ends: Time,
    pub latches: Vec<Latch>,
    /// The record that may yet be retracted.
    pub provisional: Option<Id>,
}

impl Claim {
    fn next_change(&self) -> Time {
        self.starts.unwrap_or(self.ends)
    }
}

/// Claims are numbered in the order that they were made.
type Serial = u64;

#[derive(Clone, Debug, Default)]
pub struct Claims {
    next_serial: Serial,
    claims: BTreeMap<Serial, Claim>,
    timers: BTreeSet<(Time, Serial)>,
    by_id: BTreeMap<Id, Serial>,
    by_latch: BTreeSet<(Latch, Serial)>,
    /// Releases that may yet be retracted, with the ends of their matches.
    suspensions: BTreeMap<(Latch, Id), Time>,
    /// By output and end.
    lit: BTreeSet<(Name, Time, Serial)>,
    /// The outputs whose claims have changed since this was last emptied.
    pub touched: BTreeSet<Name>,
}

mirrors! {
    struct v2::Claim => Claim { output, matched, starts, ends, latches, provisional }
    struct v2::Latch => Latch { rule, values }
    enum v2::LatchValue => Value { Text(text), Tag(key) }
}

impl Claims {
    pub fn save(&self, rule: &Name) -> v2::RuleClaims {
        v2::RuleClaims {
            rule: Save::save(rule),
            claims: self.claims.values().map(Save::save).collect(),
            suspensions: Save::save(&self.suspensions),
        }
    }

    /// Keeps the stored claims that `can_end`, since any other would hold its output for ever.
    pub fn restore(stored: v2::RuleClaims, can_end: impl Fn(&Claim) -> bool) -> Self {
        let mut claims = Self {
            suspensions: stored.suspensions.load(),
            ..Self::default()
        };
        for claim in stored.claims.into_iter().map(Load::load).filter(can_end) {
            claims.next_serial += 1;
            claims.insert(claims.next_serial, claim);
        }
        claims.touched.clear();
        claims
    }

    pub fn len(&self) -> usize {
        self.claims.len()
    }

    /// When the last of the claims that light `output` ends.
    pub fn lit_until(&self, output: &Name) -> Option<Time> {
        let all = (output.clone(), Time::MIN, 0)..=(output.clone(), Time::MAX, Serial::MAX);
        self.lit.range(all).next_back().map(|(_, ends, _)| *ends)
    }

    pub fn deadline(&self) -> Option<Time> {
        let (due, _) = self.timers.first()?;
        (*due < Time::MAX).then_some(*due)
    }

    /// Starts and ends what is due by `now`.
    pub fn advance(&mut self, now: Time) {
        while let Some(&(_, serial)) = self.timers.first().filter(|(due, _)| *due <= now) {
            if let Some(mut claim) = self.remove(serial)
                && claim.starts.take().is_some()
            {
                self.insert(serial, claim);
            }
        }
    }

    /// A settled hold that repeats another takes its place, so a match that recurs costs nothing.
    pub fn add(&mut self, mut claim: Claim) {
        let is_settled_twin = |other: &Claim| {
            claim.provisional.or(other.provisional).is_none()
                && (&other.output, &other.latches) == (&claim.output, &claim.latches)
        };
        let recent = claim.latches.first().map(|latch| self.under(latch).rev());
        let mut recent = recent.into_iter().flatten().take(TWINS_SOUGHT);
        let twin = recent.find(|serial| is_settled_twin(&self.claims[serial]));
        drop(recent);
        if let Some(twin) = twin.and_then(|serial| self.remove(serial)) {
            claim.starts = claim.starts.min(twin.starts);
        }
        self.next_serial += 1;
        self.insert(self.next_serial, claim);
    }

    /// Takes away the claim of a provisional record, if it is still there.
    pub fn withdraw(&mut self, id: Id) -> Option<Claim> {
        self.remove(*self.by_id.get(&id)?)
    }

    pub fn drop_oldest(&mut self) {
        if let Some((&serial, _)) = self.claims.first_key_value() {
            self.remove(serial);
        }
    }

    /// Ends the claims under `latch` whose matches ended before `time`.
    pub fn release(&mut self, latch: &Latch, time: Time) {
        for serial in Vec::from_iter(self.under(latch)) {
            if self.claims[&serial].matched < time {
                self.remove(serial);
            }
        }
    }

    /// Releases claims, those yet to be made included, for as long as the record `id` stands.
    pub fn suspend(&mut self, latch: &Latch, id: Id, time: Time) {
        self.suspensions.insert((latch.clone(), id), time);
        self.relight(latch);
    }

    pub fn end_suspension(&mut self, latch: &Latch, id: Id) {
        self.suspensions.remove(&(latch.clone(), id));
        self.relight(latch);
    }

    fn under(&self, latch: &Latch) -> impl DoubleEndedIterator<Item = Serial> + use<'_> {
        let all = (latch.clone(), 0)..=(latch.clone(), Serial::MAX);
        self.by_latch.range(all).map(|(_, serial)| *serial)
    }

    fn relight(&mut self, latch: &Latch) {
        for serial in Vec::from_iter(self.under(latch)) {
            if let Some(claim) = self.remove(serial) {
                self.insert(serial, claim);
            }
        }
    }

    fn is_suspended(&self, claim: &Claim) -> bool {
        claim.latches.iter().any(|latch| {
            let all = (latch.clone(), Id(0))..=(latch.clone(), Id(u128::MAX));
            (self.suspensions.range(all)).any(|(_, &time)| claim.matched < time)
        })
    }

    fn insert(&mut self, serial: Serial, claim: Claim) {
        self.timers.insert((claim.next_change(), serial));
        self.by_id.extend(claim.provisional.map(|id| (id, serial)));
        for latch in &claim.latches {
            self.by_latch.insert((latch.clone(), serial));
        }
        if claim.starts.is_none() && !self.is_suspended(&claim) {
            self.lit.insert((claim.output.clone(), claim.ends, serial));
            self.touched.insert(claim.output.clone());
        }
        self.claims.insert(serial, claim);
    }

    fn remove(&mut self, serial: Serial) -> Option<Claim> {
        let claim = self.claims.remove(&serial)?;
        self.timers.remove(&(claim.next_change(), serial));
        if let Some(id) = &claim.provisional {
            self.by_id.remove(id);
        }
        for latch in &claim.latches {
            self.by_latch.remove(&(latch.clone(), serial));
        }
        if self.lit.remove(&(claim.output.clone(), claim.ends, serial)) {
            self.touched.insert(claim.output.clone());
        }
        Some(claim)
    }
}

/// A twin that is not found is merely kept, so the search need not be long.
const TWINS_SOUGHT: usize = 32;
