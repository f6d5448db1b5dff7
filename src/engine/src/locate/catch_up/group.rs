//! Readers that share portals or gates, and so have to be caught up with together.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, Name, ReaderId, Span, Spot, Time};

use super::journal::{Entry, Journal};
use super::rerun::{Findings, Rerun};
use crate::locate::doors::{Doors, gates_due};
use crate::locate::gate::Gate;
use crate::locate::layout::Layout;
use crate::locate::portal::Passage;
use crate::locate::remap::Remap;
use crate::locate::step::Step;

/// A rerun starts this long before the first delayed read, to know what was already at the door.
const RUN_UP: Span = Span::from_secs(10);
/// A reader that has sent nothing delayed for this long has sent all of it.
const ALL_SENT: Span = Span::from_secs(1);
/// A rerun goes on for this long after the last delayed read, for the passages that began by then.
const RUN_OUT: Span = Span::from_secs(15);
/// Another reader's backlog may be just behind the first one's.
const GATHERING: Span = Span::from_millis(300);
/// Stray late reads start a rerun over no more often than this.
const BETWEEN_STARTS: Span = Span::from_secs(1);
/// Between one finding and the next, so that rules see them in their order.
const BETWEEN_FINDINGS: Span = Span::from_millis(3);
const BETWEEN_TURNS: Span = Span::from_millis(100);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    readers: BTreeSet<ReaderId>,
    inputs: BTreeSet<Name>,
    /// Those of the whole site, since a rerun has them by position.
    gates: Vec<Spot>,
    /// The groups that hear the same tags, by position, and how often they have.
    overlaps: BTreeMap<usize, u32>,
    delay: Option<Box<Delay>>,
}

/// From a first delayed read until its door is caught up with.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Delay {
    due: Time,
    /// For each reader that was behind: its latest delayed entry's own time, and when the last came.
    readers: BTreeMap<ReaderId, (Time, Time)>,
    /// The own time of the earliest delayed entry.
    first: Time,
    /// The same among those that the rerun had already gone past.
    missed: Option<Time>,
    rerun: Option<Rerun>,
    started: Time,
    is_level: bool,
    /// Whether it has changed anything since it was last level.
    has_news: bool,
    has_missed_an_edge: bool,
    /// The gates that missed an edge, by position, each with how far its periods have been given.
    taken_over: BTreeMap<usize, Time>,
    changed_inputs: BTreeSet<Name>,
}

impl Group {
    pub fn all_of(layout: &Layout) -> Vec<Self> {
        let site = &layout.site;
        let portals = site.portals.iter().map(|portal| {
            let beams = portal.beams.iter().flat_map(|it| [&it.inner, &it.outer]);
            (portal.antennas(), Vec::from_iter(beams))
        });
        let gates = (layout.gates.iter()).map(|it| (it.antennas.clone(), vec![&it.gate.input]));
        let mut groups: Vec<Self> = Vec::new();
        for (antennas, inputs) in portals.chain(gates) {
            let wired = inputs
                .iter()
                .flat_map(|input| site.readers_with_input(input));
            let mut readers = BTreeSet::from_iter(antennas.iter().map(|it| it.reader).chain(wired));
            let mut inputs = BTreeSet::from_iter(inputs.into_iter().cloned());
            for joined in
                Vec::from_iter(groups.extract_if(.., |it| !it.readers.is_disjoint(&readers)))
            {
                readers.extend(joined.readers);
                inputs.extend(joined.inputs);
            }
            groups.push(Self {
                readers,
                inputs,
                gates: layout.gates.iter().map(|it| it.spot.clone()).collect(),
                overlaps: BTreeMap::new(),
                delay: None,
            });
        }
        groups.retain(|group| group.catch_up(layout) > Span::ZERO);
        // Until tags show otherwise, doors are taken to stand in the order of the configuration.
        for position in 1..groups.len() {
            groups[position].overlaps.insert(position - 1, 0);
            groups[position - 1].overlaps.insert(position, 0);
        }
        groups
    }

    pub fn note_overlap(&mut self, other: usize) {
        let count = self.overlaps.entry(other).or_default();
        *count = count.saturating_add(1);
    }

    /// The positions of the groups whose reads have to be weighed against this one's.
    pub fn neighbours(&self) -> Vec<usize> {
        const MOST: usize = 4;

        let mut all = Vec::from_iter(self.overlaps.keys().copied());
        all.sort_by_key(|other| std::cmp::Reverse(self.overlaps[other]));
        all.truncate(MOST);
        all
    }

    /// Those of its neighbours that have been seen to hear its tags.
    pub fn known_neighbours(&self) -> impl Iterator<Item = usize> {
        self.neighbours()
            .into_iter()
            .filter(|it| self.overlaps[it] > 0)
    }

    fn catch_up(&self, layout: &Layout) -> Span {
        let each = self.readers().map(|it| layout.site.reader(it).catch_up);
        each.max().unwrap_or_default()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (&self.readers, &self.inputs, &self.gates) == (&other.readers, &other.inputs, &other.gates)
    }

    pub fn adapt(&mut self, remap: &Remap, layout: &Layout) {
        let reruns = self.delay.iter_mut().flat_map(|it| &mut it.rerun);
        reruns.for_each(|rerun| rerun.adapt(remap, layout));
    }

    pub fn readers(&self) -> impl Iterator<Item = ReaderId> {
        self.readers.iter().copied()
    }

    pub fn has_input(&self, input: &Name) -> bool {
        self.inputs.contains(input)
    }

    pub fn due(&self) -> Option<Time> {
        self.delay.as_ref().map(|delay| delay.due)
    }

    pub fn gates_taken_over(&self) -> impl Iterator<Item = usize> {
        self.delay
            .iter()
            .flat_map(|it| it.taken_over.keys().copied())
    }

    /// A passage is decided a little after its crossing, so the rerun must be well past the `time`.
    pub fn is_behind(&self, time: Time) -> bool {
        const DECIDING: Span = Span::from_secs(3);

        self.delay.as_ref().is_some_and(|delay| {
            let reached = delay.rerun.as_ref().map_or(Time::MIN, |it| it.reached);
            let is_under_way = delay.first < time && !delay.is_level && reached < time + DECIDING;
            is_under_way || delay.missed.is_some_and(|missed| missed < time)
        })
    }

    /// The earliest time that a rerun may yet need reads from.
    pub fn needs_from(&self, gates: &[Gate], step: &Step<'_>) -> Time {
        let incomplete = self
            .readers()
            .map(|it| step.coverage.complete_until(it, step.now));
        let counting = (gates.iter().zip(&step.layout.gates))
            .filter(|(_, gated)| gated.place.is_some() && self.has_input(&gated.gate.input))
            .filter_map(|(gate, _)| gate.open_since());
        // A reader that has been away for longer is not waited for.
        let oldest = step.now - self.catch_up(step.layout);
        let wanted = incomplete.chain(counting).filter(|&it| it >= oldest);
        wanted.chain(self.position()).fold(step.now, Time::min) - RUN_UP
    }

    /// The earliest time that has delayed entries and has yet to be gone through.
    pub fn position(&self) -> Option<Time> {
        self.delay.as_ref().map(|delay| delay.position())
    }

    /// How far its journal is complete.
    pub fn horizon(&self, step: &Step<'_>) -> Time {
        self.delay.as_ref().map_or(step.now, |it| it.horizon(step))
    }

    pub fn note_delayed(&mut self, entry: &Entry, reader: ReaderId, now: Time) {
        let time = entry.time();
        let delay = self
            .delay
            .get_or_insert_with(|| Delay::new(time, now).into());
        if let Entry::Input(_, input, _) = entry {
            delay.changed_inputs.insert(input.clone());
            (delay.has_news, delay.has_missed_an_edge) = (true, true);
        }
        let latest = delay.readers.get(&reader).map_or(time, |it| it.0.max(time));
        delay.readers.insert(reader, (latest, now));
        if delay.rerun.as_ref().is_none_or(|it| it.reached >= time) {
            delay.missed = Time::earliest([delay.missed, Some(time)]);
        }
        (delay.first, delay.is_level) = (delay.first.min(time), false);
        delay.due = delay.due.min(now + BETWEEN_FINDINGS);
    }

    /// A period that was `under_way` is to be found again from its start.
    pub fn take_over(&mut self, gate: usize, given_until: Time, under_way: Option<Time>) {
        if let Some(delay) = self
            .delay
            .as_mut()
            .filter(|it| !it.taken_over.contains_key(&gate))
        {
            delay.taken_over.insert(gate, given_until);
            if let Some(start) = under_way {
                delay.missed = Time::earliest([delay.missed, Some(start)]);
            }
        }
    }

    /// Takes the rerun to its next findings, or to the `horizon`. The first of the `journals` is its own.
    pub fn go_on(
        &mut self,
        journals: &[&Journal],
        horizon: Time,
        last: bool,
        step: &Step<'_>,
    ) -> Option<Findings> {
        let (now, layout, delay) = (step.now, step.layout, self.delay.as_mut()?);
        let wait = if delay.rerun.is_some() {
            BETWEEN_STARTS
        } else {
            GATHERING
        };
        let may_start = last || now >= delay.started + wait;
        if let Some(missed) = delay.missed.take_if(|_| may_start) {
            delay.rerun = Some(Rerun::new(missed - RUN_UP, journals, layout));
            delay.started = now;
        }
        delay.due = now + BETWEEN_TURNS;
        loop {
            // One that has missed something could only give what its successor cannot take back.
            let rerun = delay.rerun.as_mut().filter(|_| delay.missed.is_none())?;
            let found = rerun.run_to(horizon, journals, layout);
            let findings = found.or_else(|| last.then(|| rerun.finish(layout))?)?;
            let findings = delay.news(findings, &self.readers, step);
            if findings.passages.len() + findings.periods.len() > 0 {
                (delay.due, delay.has_news) = (now + BETWEEN_FINDINGS, true);
                return Some(findings);
            }
        }
    }

    /// Whether the door's own models saw a passage only in part, and the rerun has all of it.
    pub fn will_find(&self, passage: &Passage, step: &Step<'_>) -> bool {
        self.delay.as_ref().is_some_and(|delay| {
            (passage.grounds.uncertain || delay.has_missed_an_edge)
                && delay.speaks_for(passage, step.now, step)
        })
    }

    /// Whether a tag went the way of a passage that the rerun has just found.
    pub fn went_along(&self, tag: &Epc, passage: &Passage) -> bool {
        let mut reruns = self.delay.iter().flat_map(|it| &it.rerun);
        reruns.any(
            |Rerun {
                 portals, reached, ..
             }| {
                portals.goes_along(tag, passage, *reached)
                    || portals
                        .lately_heard_at(tag, *reached)
                        .any(|it| it == passage.portal)
            },
        )
    }

    /// Once the rerun is level with the present, the door's own models get the edges that they
    /// missed. Returns whether it has changed anything since it was last level.
    pub fn hand_back(
        &mut self,
        journal: &Journal,
        doors: &mut Doors<'_>,
        step: &mut Step<'_>,
    ) -> bool {
        let Some(delay) = self.delay.as_mut().filter(|it| it.missed.is_none()) else {
            return false;
        };
        let Some(rerun) = delay.rerun.as_ref().filter(|it| it.reached >= step.now) else {
            return false;
        };
        delay.is_level = true;
        let has_news = std::mem::take(&mut delay.has_news);
        for index in std::mem::take(&mut delay.taken_over).into_keys() {
            doors.gates[index].abandon(index, doors.outlet.presence, step);
            doors.gates[index] = rerun.gates[index].clone();
            *doors.gates_due = gates_due(doors.gates, step.layout);
        }
        if !delay.changed_inputs.is_empty() {
            let levels = journal.levels_at(step.now);
            for input in std::mem::take(&mut delay.changed_inputs) {
                levels
                    .get(&input)
                    .inspect(|&&it| doors.outlet.portals.set_input(&input, it, step));
            }
        }
        if step.now > delay.ended() + RUN_OUT {
            self.delay = None;
        }
        has_news
    }
}

impl Delay {
    fn new(first: Time, now: Time) -> Self {
        Self {
            due: now,
            readers: BTreeMap::new(),
            first,
            missed: None,
            rerun: None,
            started: now,
            is_level: false,
            has_news: false,
            has_missed_an_edge: false,
            taken_over: BTreeMap::new(),
            changed_inputs: BTreeSet::new(),
        }
    }

    /// The earliest time that has yet to be gone through.
    fn position(&self) -> Time {
        Time::earliest([self.missed, self.rerun.as_ref().map(|it| it.reached)])
            .unwrap_or(self.first)
    }

    /// When the last delayed entry came.
    fn ended(&self) -> Time {
        let each = self.readers.values().map(|(_, came)| *came);
        each.max().unwrap_or(self.started)
    }

    /// How far the journal is complete. A reader's own reads may be a little out of order.
    fn horizon(&self, step: &Step<'_>) -> Time {
        let sending = self
            .readers
            .values()
            .filter(|(_, came)| step.now - *came < ALL_SENT);
        let complete = sending.map(|(latest, _)| *latest - step.layout.site.max_lateness);
        complete.fold(step.now, Time::min)
    }

    /// Whether a passage that was `decided` then is one that the delay bears on, and none of whose
    /// reads are lost. When one side's are, every parked tag seems to change sides.
    fn speaks_for(&self, passage: &Passage, decided: Time, step: &Step<'_>) -> bool {
        /// A door's own models still distrust a reader for a moment after its outage.
        const DISTRUST: Span = Span::from_secs(3);

        let is_lost = |antenna: &Antenna| {
            !self.readers.contains_key(&antenna.reader)
                && step.coverage.was_blind(&[*antenna], passage.began, decided)
        };
        decided >= self.first
            && passage.began <= self.ended() + step.layout.site.max_lateness + DISTRUST
            && !step
                .layout
                .portal(passage.portal)
                .antennas()
                .iter()
                .any(is_lost)
    }

    /// Those of the `findings` that are at the group's `own` readers, and are the rerun's to give.
    fn news(
        &mut self,
        mut findings: Findings,
        own: &BTreeSet<ReaderId>,
        step: &Step<'_>,
    ) -> Findings {
        findings.passages.retain(|passage| {
            let antennas = step.layout.portal(passage.portal).antennas();
            antennas.iter().all(|it| own.contains(&it.reader))
                && self.speaks_for(passage, findings.at, step)
        });
        for (gate, period) in &mut findings.periods {
            let may_send_more = |Antenna { reader, .. }: &Antenna| {
                let delayed = self.readers.get(reader).map(|(latest, _)| *latest);
                step.coverage.vouched_until(*reader, step.now) < findings.at
                    && delayed < Some(findings.at)
            };
            period.uncertain |= step.layout.gates[*gate].antennas.iter().any(may_send_more);
        }
        findings.periods.retain(|(gate, period)| {
            // A bounce that the gate missed moves a period's ends a little, so its middle decides.
            let middle = period.start + Span::from_micros((period.end - period.start).micros() / 2);
            let given_until = self
                .taken_over
                .get_mut(gate)
                .filter(|until| middle > **until);
            given_until.map(|until| *until = period.end).is_some()
        });
        findings
    }
}
