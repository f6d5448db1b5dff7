//! Gate periods: the stretches of time in which a photo eye or light barrier lets reads count.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::journal::Reason;
use super::layout::{Gated, PlaceIx, Target};
use super::portal::Portals;
use super::presence::Presence;
use super::remap::{Remap, follow};
use super::step::{Step, TagMap};
use crate::epc::Epc;
use crate::model::{Level, Sighting, Span, Spot, Time};

/// Bounds the reads kept for `before`, and the tags of a period whose input is stuck.
const MOST_KEPT: usize = 100_000;
/// A tag of the last load that is this much weaker now is on its way out.
const FADED_DB: f32 = 3.0;
/// A tag this far below its load's middle signal is not in the best part of the field.
const FAINT_DB: f32 = 6.0;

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
    /// An antenna was blind for some of it.
    pub uncertain: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub spot: Spot,
    /// The input's level once debounced.
    active: bool,
    /// When the input last left that level, if it has not come back.
    changed: Option<Time>,
    /// Reads that a period would take if it opened now.
    recent: VecDeque<Sighting>,
    open: Option<Open>,
    last_load: TagMap<Trace>,
    last_end: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Open {
    start: Time,
    /// Known once the input is released.
    end: Option<Time>,
    tags: TagMap<Trace>,
}

/// One tag's reads in one period.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Trace {
    first: Time,
    last: Time,
    peak_dbm: Option<f32>,
    admitted: bool,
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
            last_load: TagMap::default(),
            last_end: Time::MIN,
        }
    }

    pub fn open_since(&self) -> Option<Time> {
        self.open.as_ref().map(|open| open.start)
    }

    pub fn set_input(&mut self, level: Level, gated: &Gated, now: Time) {
        let differs = (level == gated.gate.level) != self.active;
        self.changed = differs.then(|| self.changed.unwrap_or(now));
    }

    pub fn deadline(&self, gated: &Gated) -> Time {
        let settled = self.changed.map(|at| at + gated.gate.debounce);
        let end = self.open.as_ref().and_then(|open| open.end);
        settled.into_iter().chain(end).min().unwrap_or(Time::MAX)
    }

    pub fn hear(
        &mut self,
        index: usize,
        sighting: &Sighting,
        outlet: &mut Outlet<'_>,
        step: &mut Step<'_>,
    ) {
        let gated = &step.layout.gates[index];
        let Some(open) = &mut self.open else {
            let oldest = step.now - gated.gate.before - gated.gate.debounce;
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
        let trace = open.tags.entry(read.epc.clone()).or_insert(Trace {
            first: read.time,
            last: read.time,
            peak_dbm: None,
            admitted: false,
        });
        trace.last = trace.last.max(read.time);
        if let Some(dbm) = read.rssi.map(|rssi| rssi.dbm() as f32) {
            trace.peak_dbm = Some(trace.peak_dbm.map_or(dbm, |peak| peak.max(dbm)));
        }
        // A tag that may belong to the load before or after is judged when the period ends.
        if !trace.admitted && open.end.is_none() && !self.last_load.contains_key(&read.epc) {
            trace.admitted = true;
            outlet.presence.admit(&read.epc, place, trace.first, step);
        }
        if open.tags.len() >= MOST_KEPT {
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
    }

    fn begin(&mut self, index: usize, edge: Time, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        self.close(index, outlet, step);
        let start = (edge - step.layout.gates[index].gate.before).max(self.last_end);
        if start - self.last_end > LAST_LOAD_GONE {
            self.last_load.clear();
        }
        self.open = Some(Open {
            start,
            end: None,
            tags: TagMap::default(),
        });
        for sighting in std::mem::take(&mut self.recent) {
            if sighting.read.time >= start {
                self.hear(index, &sighting, outlet, step);
            }
        }
    }

    /// Forgets the input's level, which nobody knows after a restart.
    pub fn reset(&mut self, index: usize, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        (self.active, self.changed) = (false, None);
        self.close(index, outlet, step);
    }

    fn close(&mut self, index: usize, outlet: &mut Outlet<'_>, step: &mut Step<'_>) {
        let Some(open) = self.open.take() else {
            return;
        };
        let gated = &step.layout.gates[index];
        let (start, end) = (open.start, open.end.unwrap_or(Time::MAX).min(step.now));
        let mut tags = Vec::new();
        if let Some(place) = gated.place {
            self.count(open, end, place, outlet.presence, step);
            tags.extend(self.last_load.keys().cloned());
            tags.sort_unstable();
        }
        self.last_end = end;
        outlet.periods.push(Period {
            at: gated.spot.clone(),
            start,
            end,
            tags,
            uncertain: step.coverage.was_blind(&gated.antennas, start, end),
        });
    }

    /// Sorts out which tags belong to this load, which then becomes the last.
    fn count(
        &mut self,
        open: Open,
        end: Time,
        place: PlaceIx,
        presence: &mut Presence,
        step: &mut Step<'_>,
    ) {
        let middle = open.start + Span::from_micros((end - open.start).micros() / 2);
        let mut peaks: Vec<f32> = open.tags.values().filter_map(|it| it.peak_dbm).collect();
        peaks.sort_unstable_by(f32::total_cmp);
        let usual_dbm = peaks.get(peaks.len() / 2).copied();
        let mut load = TagMap::default();
        for (epc, trace) in open.tags {
            let below = |level: Option<f32>, by| {
                (trace.peak_dbm.zip(level)).map(|(own, level)| own < level - by)
            };
            let leaving = self.last_load.get(&epc).is_some_and(|before| {
                below(before.peak_dbm, FADED_DB).unwrap_or(trace.last < middle)
            });
            let coming = trace.first > middle && below(usual_dbm, FAINT_DB) == Some(true);
            let belongs = !leaving && !coming;
            if belongs && !trace.admitted {
                presence.admit(&epc, place, trace.first, step);
            }
            presence.release(&epc, place, step);
            if belongs {
                load.insert(epc, trace);
            } else {
                let place = step.layout.place_name(place);
                step.note(&epc, Reason::OtherLoad { place });
            }
        }
        self.last_load = load;
    }

    pub fn remap(&mut self, remap: &Remap) {
        self.recent
            .retain_mut(|it| follow(&mut it.reader, |reader| remap.reader(reader)));
    }
}
