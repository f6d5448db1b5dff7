//! Gate periods: the stretches of time in which a photo eye or light barrier lets reads count.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Antenna, Level, Sighting, Span, Spot, Time};

use super::batch::{Batch, Former, LEAD_IN, LeadIn};
use super::decisions::Reason;
use super::layout::{Gated, Target};
use super::portal::Portals;
use super::presence::Presence;
use super::remap::{Remap, follow};
use super::step::Step;

/// Bounds the reads kept between periods, and the tags of a period whose input is stuck.
const MOST_KEPT: usize = 100_000;
/// After this long with no load, a tag that comes again is on a new one.
const LAST_LOAD_GONE: Span = Span::from_secs(30);

/// One load: what a gated place or portal heard while its gate was open.
#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    pub at: Spot,
    pub start: Time,
    pub end: Time,
    /// Each once, in order, without those of the loads before and after. Empty for a portal,
    /// whose tags come as `passed` events.
    pub tags: Vec<Epc>,
    /// An antenna was blind for some of it, or an upgrade came in the middle of it.
    pub uncertain: bool,
    /// If it was found in delayed reads, when it would have been given.
    pub delayed: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub spot: Spot,
    /// The input's level once debounced.
    active: bool,
    /// When the input last left that level, if it has not come back.
    changed: Option<Time>,
    /// Reads that a period would take if it opened now, and those of its lead-in.
    recent: VecDeque<Sighting>,
    open: Option<Open>,
    ended: Option<Ended>,
    former: Former,
    last_end: Time,
    /// A period that began by this time was taken up from facts, without how loud its tags were.
    rebuilt_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Open {
    start: Time,
    /// Known once the input is released.
    end: Option<Time>,
    tags: Batch,
    lead_in: LeadIn,
}

/// A place's period that is over, and whose tags are followed for a moment to see which were its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ended {
    start: Time,
    end: Time,
    tags: Batch,
    lead_in: LeadIn,
}

/// Where a gate sends what it lets through.
pub struct Outlet<'a> {
    pub presence: &'a mut Presence,
    pub portals: &'a mut Portals,
    pub periods: &'a mut Vec<Period>,
}

impl Gate {
    pub fn new(spot: Spot) -> Self {
        Self {
            spot,
            active: false,
            changed: None,
            recent: VecDeque::new(),
            open: None,
            ended: None,
            former: Former::default(),
            last_end: Time::MIN,
            rebuilt_at: Time::MIN,
        }
    }

    /// The start of the earliest period that has yet to be given.
    pub fn open_since(&self) -> Option<Time> {
        let ended = self.ended.as_ref().map(|ended| ended.start);
        ended.or(self.open.as_ref().map(|open| open.start))
    }

    pub fn set_input(&mut self, level: Level, gated: &Gated, now: Time) {
        let differs = (level == gated.gate.level) != self.active;
        self.changed = differs.then(|| self.changed.unwrap_or(now));
    }

    pub fn deadline(&self, gated: &Gated) -> Time {
        let settled = self.changed.map(|at| at + gated.gate.debounce);
        let end = self.open.as_ref().and_then(|open| open.end);
        Time::earliest([settled, end, self.count_due(gated)]).unwrap_or(Time::MAX)
    }

    pub fn count_due(&self, gated: &Gated) -> Option<Time> {
        self.ended.as_ref().map(|ended| ended.end + gated.gate.wait)
    }

    pub fn hear(
        &mut self,
        index: usize,
        sighting: &Sighting,
        outlet: &mut Outlet<'_>,
        step: &mut Step<'_>,
    ) {
        if let Some(ended) = &mut self.ended {
            ended.tags.follow(&sighting.read);
        }
        self.take(index, sighting, outlet, step);
    }

    /// Adds a read to the open period, or keeps it for one that is about to open.
    fn take(
        &mut self,
        index: usize,
        sighting: &Sighting,
        outlet: &mut Outlet<'_>,
        step: &mut Step<'_>,
    ) {
        let gated = &step.layout.gates[index];
        let Some(open) = &mut self.open else {
            let lead_in = gated.place.map_or(Span::ZERO, |_| LEAD_IN);
            let oldest = step.now - gated.gate.before - gated.gate.debounce - lead_in;
            while self.recent.len() >= MOST_KEPT
                || self.recent.front().is_some_and(|it| it.read.time < oldest)
            {
                self.recent.pop_front();
            }
            return self.recent.push_back(sighting.clone());
        };
        let read = &sighting.read;
        let Some(place) = gated.place else {
            let duties = step.layout.role(sighting.antenna()).duties.iter();
            for duty in duties.filter(|duty| duty.gate == Some(index)) {
                if let Target::Portal(portal, side) = duty.target {
                    outlet.portals.hear(portal, side, sighting, step.now);
                }
            }
            return;
        };
        let trace = open.tags.hear(read);
        // A tag that may belong to the load before or after is judged when the period ends.
        let is_known = self.former.0.contains_key(&read.epc)
            || (self.ended.iter()).any(|ended| ended.tags.0.contains_key(&read.epc));
        if !trace.admitted && open.end.is_none() && !is_known {
            trace.admitted = true;
            outlet.presence.admit(&read.epc, place, trace.first, step);
        }
        if open.tags.0.len() >= MOST_KEPT {
            self.close(index, outlet, step);
        }
    }

    /// Acts on an input that has held its level, and on a period whose time is up.
    pub fn advance(&mut self, index: usize, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        let gated = &step.layout.gates[index];
        let settled = |at: &mut Time| *at + gated.gate.debounce <= step.now;
        if let Some(edge) = self.changed.take_if(settled) {
            self.active = !self.active;
            if self.active {
                self.begin(index, edge, outlet, step);
            } else if let Some(open) = &mut self.open {
                open.end = Some(edge + gated.gate.after);
            }
        }
        let end = self.open.as_ref().and_then(|open| open.end);
        if end.is_some_and(|end| end <= step.now) {
            self.close(index, outlet, step);
        }
        if self.count_due(gated).is_some_and(|due| due <= step.now) {
            self.count(index, outlet, step);
        }
    }

    fn begin(&mut self, index: usize, edge: Time, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        self.close(index, outlet, step);
        let start = (edge - step.layout.gates[index].gate.before).max(self.last_end);
        if start - self.last_end > LAST_LOAD_GONE {
            self.former = Former::default();
        }
        let earlier = self.recent.iter().map(|it| &it.read);
        self.open = Some(Open {
            start,
            end: None,
            tags: Batch::default(),
            lead_in: LeadIn::of(earlier, (start - LEAD_IN).max(self.last_end), start),
        });
        for sighting in std::mem::take(&mut self.recent) {
            if sighting.read.time >= start {
                self.take(index, &sighting, outlet, step);
            }
        }
    }

    /// Forgets the input's level, which nobody knows after a restart.
    pub fn reset(&mut self, index: usize, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        (self.active, self.changed) = (false, None);
        self.close(index, outlet, step);
        self.count(index, outlet, step);
    }

    /// Forgets the periods that are under way, and gives none of them. Returns the time up to which
    /// it has given all that there were.
    pub fn abandon(&mut self, index: usize, presence: &mut Presence, step: &mut Step<'_>) -> Time {
        let given_until = self.open_since().unwrap_or(self.last_end);
        if let Some((open, place)) = self.open.take().zip(step.layout.gates[index].place) {
            for epc in open.tags.0.keys() {
                presence.release(epc, place, step);
            }
        }
        (self.active, self.changed, self.ended) = (false, None, None);
        given_until
    }

    fn close(&mut self, index: usize, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        let Some(open) = self.open.take() else {
            return;
        };
        let gated = &step.layout.gates[index];
        let (start, end) = (open.start, open.end.unwrap_or(Time::MAX).min(step.now));
        self.last_end = end;
        let Some(place) = gated.place else {
            return outlet
                .periods
                .push(period(gated, start, end, Vec::new(), step));
        };
        self.count(index, outlet, step);
        for epc in open.tags.0.keys() {
            outlet.presence.release(epc, place, step);
        }
        let Open { tags, lead_in, .. } = open;
        self.ended = Some(Ended {
            start,
            end,
            tags,
            lead_in,
        });
    }

    /// Sorts out which tags belong to the period that has ended.
    fn count(&mut self, index: usize, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        let gated = &step.layout.gates[index];
        let (
            Some(Ended {
                start,
                end,
                mut tags,
                lead_in,
            }),
            Some(place),
        ) = (self.ended.take(), gated.place)
        else {
            return;
        };
        for epc in tags.shed_neighbours(&mut self.former, &lead_in, (start, end), step.now) {
            let place = step.layout.place_name(place);
            step.note(&epc, Reason::OtherLoad { place });
        }
        for (epc, trace) in tags.0.iter().filter(|(_, trace)| !trace.admitted) {
            outlet.presence.admit(epc, place, trace.first, step);
            outlet.presence.release(epc, place, step);
        }
        let mut own = Vec::from_iter(tags.0.keys().cloned());
        own.sort_unstable();
        let mut period = period(gated, start, end, own, step);
        // The reads around a period tell its own tags from those of the loads before and after.
        let has_lagged = |it: &Antenna| {
            step.coverage
                .has_lagged(it.reader, start - LEAD_IN - gated.gate.wait, step.now)
        };
        period.uncertain |= start <= self.rebuilt_at || gated.antennas.iter().any(has_lagged);
        outlet.periods.push(period);
    }

    pub fn facts(&self) -> v2::Gate {
        let period = |start: &Time, end: Option<Time>, tags: &Batch| v2::Period {
            start: Save::save(start),
            end: Save::save(&end),
            tags: Save::save(tags),
        };
        v2::Gate {
            at: Save::save(&self.spot),
            active: self.active,
            changed: Save::save(&self.changed),
            last_end: Save::save(&self.last_end),
            open: (self.open.as_ref()).map(|it| period(&it.start, it.end, &it.tags)),
            ended: (self.ended.iter())
                .map(|it| period(&it.start, Some(it.end), &it.tags))
                .collect(),
        }
    }

    pub fn take_facts(&mut self, facts: v2::Gate, now: Time) {
        self.rebuilt_at = now;
        (self.active, self.changed) = (facts.active, facts.changed.load());
        self.last_end = facts.last_end.load();
        self.open = facts.open.map(|it| Open {
            start: it.start.load(),
            end: it.end.load(),
            tags: it.tags.load(),
            lead_in: LeadIn::default(),
        });
        self.ended = facts.ended.into_iter().find_map(|it| {
            Some(Ended {
                start: it.start.load(),
                end: it.end?.load(),
                tags: it.tags.load(),
                lead_in: LeadIn::default(),
            })
        });
    }

    pub fn remap(&mut self, remap: &Remap) {
        self.recent
            .retain_mut(|it| follow(&mut it.reader, |reader| remap.reader(reader)));
    }
}

fn period(gated: &Gated, start: Time, end: Time, tags: Vec<Epc>, step: &Step<'_>) -> Period {
    Period {
        at: gated.spot.clone(),
        start,
        end,
        tags,
        uncertain: step.coverage.was_blind(&gated.antennas, start, end),
        delayed: None,
    }
}
