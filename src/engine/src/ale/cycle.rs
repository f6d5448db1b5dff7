//! One event cycle: the tags that it has gathered, and when it is to end.

use ahash::HashMap;
use tagwarden_epc::Epc;
use tagwarden_format::{mirrors, v2};
use tagwarden_model::{Cause, Condition, Seen, Span, Time};
use tagwarden_site::ale::plan::Plan;
use tagwarden_site::ale::select::Member;
use tagwarden_site::ale::trigger::next_on_clock;

use crate::memory::Memories;

/// Outsiders choose EPCs, and a cycle may wait for its trigger for ever.
pub const MOST_TAGS: usize = 2_000_000;

pub const INSTANT: Span = Span::from_micros(1);

#[derive(Clone)]
pub struct Cycle {
    pub start: Time,
    pub initiation: Cause,
    /// The tags that readers gave. Those of places are looked up at the end.
    tags: HashMap<Epc, Seen>,
    /// The reads of the places' antennas, kept only for their times.
    times: HashMap<Epc, Seen>,
    /// When a tag new to this cycle last turned up.
    last_news: Time,
    clock_stop: Option<(Time, Cause)>,
    pub has_data: bool,
    /// Tags were left out because of [`MOST_TAGS`].
    pub overflowed: bool,
}

impl Cycle {
    pub fn new(start: Time, initiation: Cause, plan: &Plan) -> Self {
        Self {
            start,
            initiation,
            tags: HashMap::default(),
            times: HashMap::default(),
            last_news: start,
            clock_stop: next_on_clock(&plan.stop_triggers, start + INSTANT),
            has_data: false,
            overflowed: false,
        }
    }

    /// When and why the cycle ends, if nothing more happens.
    pub fn due(&self, plan: &Plan) -> Option<(Time, Cause)> {
        let after = |from: Time, span: Option<Span>, condition: Condition| {
            Some((from + span?, condition.into()))
        };
        let ends = [
            self.clock_stop.clone(),
            after(self.start, plan.duration, Condition::Duration),
            after(self.last_news, plan.stable_set, Condition::StableSet),
        ];
        ends.into_iter().flatten().min_by_key(|(time, _)| *time)
    }

    #[inline]
    pub fn add(&mut self, epc: &Epc, seen: Seen, now: Time, plan: &Plan, memories: &Memories) {
        if let Some(known) = self.tags.get_mut(epc) {
            known.widen(seen);
        } else if self.tags.len() < MOST_TAGS {
            self.tags.insert(epc.clone(), seen);
            self.note_news(epc, now, plan, memories);
        } else {
            self.overflowed = true;
        }
    }

    /// Adds a tag that smoothing carries over from before the cycle, and which is no news.
    pub fn carry(&mut self, epc: &Epc, seen: Seen) {
        self.tags.entry(epc.clone()).or_insert(seen).widen(seen);
    }

    pub fn note_time(&mut self, epc: &Epc, seen: Seen) {
        if self.times.len() < MOST_TAGS || self.times.contains_key(epc) {
            self.times.entry(epc.clone()).or_insert(seen).widen(seen);
        }
    }

    pub fn note_news(&mut self, epc: &Epc, now: Time, plan: &Plan, memories: &Memories) {
        self.last_news = now;
        self.look_for_data(epc, plan, memories);
    }

    pub fn look_for_data(&mut self, epc: &Epc, plan: &Plan, memories: &Memories) {
        if plan.when_data_available && !self.has_data {
            let memory = memories.of(epc).map(|it| &**it);
            self.has_data = plan.selectors.iter().any(|it| it.passes(epc, memory));
        }
    }

    pub fn has(&self, epc: &Epc) -> bool {
        self.tags.contains_key(epc)
    }

    /// Takes out the cycle's tags, together with those that are `located` in its places.
    pub fn take_members(&mut self, located: Vec<Epc>) -> Vec<Member> {
        let tags = std::mem::take(&mut self.tags);
        let unread = located.into_iter().filter(|epc| !tags.contains_key(epc));
        let mut members: Vec<Member> = unread.map(|epc| (epc, None)).collect();
        members.extend(tags.into_iter().map(|(epc, seen)| (epc, Some(seen))));
        members.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        members.dedup_by(|(a, _), (b, _)| a == b);
        for (epc, seen) in &mut members {
            if let Some(&more) = self.times.get(epc) {
                seen.get_or_insert(more).widen(more);
            }
        }
        members
    }
}

mirrors! {
    struct v2::Cycle => Cycle { start, initiation, tags, times, last_news, clock_stop, has_data, overflowed }
}
