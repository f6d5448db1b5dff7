//! Readers that share portals or gates, and so have to be caught up with together.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, Level, Name, ReaderId, Sighting, Span, Spot, Time};
use tracing::warn;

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
/// Stray late reads start a rerun over no more often than this.
const BETWEEN_STARTS: Span = Span::from_secs(5);
/// Between one finding and the next, so that rules see them in their order.
const BETWEEN_FINDINGS: Span = Span::from_millis(3);
const BETWEEN_TURNS: Span = Span::from_millis(100);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    readers: BTreeSet<ReaderId>,
    inputs: BTreeSet<Name>,
    /// Those of the whole site, since a rerun has them by position.
    gates: Vec<Spot>,
    journal: Journal,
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
                journal: Journal::default(),
                delay: None,
            });
        }
        groups.retain(|group| group.catch_up(layout) > Span::ZERO);
        groups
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

    #[inline]
    pub fn note_read(&mut self, sighting: &Sighting, gates: &[Gate], step: &Step<'_>) {
        if self.journal.add(Entry::Read(sighting.clone())) {
            self.trim(gates, step);
        }
    }

    pub fn note_input(&mut self, input: &Name, level: Level, now: Time) {
        self.journal.add(Entry::Input(now, input.clone(), level));
        self.journal.shed();
    }

    pub fn forget_inputs(&mut self) {
        self.journal.forget_levels();
    }

    /// Keeps the run-up to whatever a rerun may yet need.
    fn trim(&mut self, gates: &[Gate], step: &Step<'_>) {
        let incomplete = self
            .readers()
            .map(|it| step.coverage.complete_until(it, step.now));
        let counting = gates
            .iter()
            .zip(&step.layout.gates)
            .filter_map(|(gate, gated)| {
                (gated.place.is_some() && self.has_input(&gated.gate.input))
                    .then(|| gate.open_since())?
            });
        let oldest = step.now - self.catch_up(step.layout);
        let wanted = incomplete
            .chain(counting)
            .fold(step.now, Time::min)
            .max(oldest);
        let needed = self
            .delay
            .as_ref()
            .map_or(wanted, |it| it.position().min(wanted));
        self.journal.forget_before(needed - RUN_UP);
        self.shed(step.layout);
    }

    fn shed(&mut self, layout: &Layout) {
        if let Some(until) = self.journal.shed()
            && let Some(delay) = self.delay.as_ref().filter(|it| it.position() < until)
        {
            let reader = delay
                .readers
                .keys()
                .next()
                .map(|&it| layout.site.reader(it).name.as_str());
            warn!(reader, %until, "a door has more delayed reads than it can hold, and loses the oldest");
        }
    }

    pub fn add_delayed(&mut self, entry: Entry, reader: ReaderId, now: Time) {
        let time = entry.time();
        let delay = self
            .delay
            .get_or_insert_with(|| Delay::new(time, now).into());
        if let Entry::Input(_, input, _) = &entry {
            delay.changed_inputs.insert(input.clone());
        }
        let latest = delay.readers.get(&reader).map_or(time, |it| it.0.max(time));
        delay.readers.insert(reader, (latest, now));
        if delay.rerun.as_ref().is_none_or(|it| it.reached >= time) {
            delay.missed = Time::earliest([delay.missed, Some(time)]);
        }
        (delay.first, delay.is_level) = (delay.first.min(time), false);
        delay.due = delay.due.min(now + BETWEEN_FINDINGS);
        self.journal.add(entry);
    }

    pub fn take_over(&mut self, gate: usize, given_until: Time) {
        if let Some(delay) = &mut self.delay {
            delay.taken_over.entry(gate).or_insert(given_until);
            // A period that was under way is to be found again from its start.
            delay.missed = delay
                .missed
                .map(|missed| missed.min(given_until.max(missed - RUN_OUT.times(40))));
        }
    }

    /// Takes the rerun, if it is due, to its next findings or as far as the reads are complete.
    pub fn go_on(&mut self, last: bool, step: &Step<'_>) -> Option<Findings> {
        let (now, layout) = (step.now, step.layout);
        self.delay.as_ref().filter(|it| last || it.due <= now)?;
        let position = self.delay.as_ref()?.position();
        self.journal
            .forget_before(position.min(now - self.catch_up(layout)) - RUN_UP);
        self.shed(layout);
        let delay = self.delay.as_mut()?;
        let horizon = if last { now } else { delay.horizon(step) };
        // Another reader's backlog may be just behind this one's.
        let is_gathering =
            self.readers.len() > 1 && delay.rerun.is_none() && now < delay.started + ALL_SENT;
        let may_start = last
            || !is_gathering && (delay.rerun.is_none() || now >= delay.started + BETWEEN_STARTS);
        if let Some(missed) = delay.missed.take_if(|_| may_start) {
            delay.rerun = Some(Rerun::new(missed - RUN_UP, &self.journal, layout));
            delay.started = now;
        }
        delay.due = now + BETWEEN_TURNS;
        loop {
            let rerun = delay.rerun.as_mut()?;
            let found = rerun.run_to(horizon, &self.journal, layout);
            let findings = found.or_else(|| last.then(|| rerun.finish(layout))?)?;
            let findings = delay.news(findings, step);
            if findings.passages.len() + findings.periods.len() > 0 {
                delay.due = now + BETWEEN_FINDINGS;
                return Some(findings);
            }
        }
    }

    /// Whether a tag went the way of a passage that the rerun has just found.
    pub fn went_along(&self, tag: &Epc, passage: &Passage) -> bool {
        let mut reruns = self.delay.iter().flat_map(|it| &it.rerun);
        reruns.any(
            |Rerun {
                 portals, reached, ..
             }| {
                portals.goes_along(tag, passage, *reached)
                    || portals.has_lately_heard(tag, passage.portal, *reached)
            },
        )
    }

    /// Once the rerun is level with the present, the door's own models get the edges that they
    /// missed. Returns whether the rerun has ended.
    pub fn hand_back(&mut self, doors: &mut Doors<'_>, step: &mut Step<'_>) -> bool {
        let Some(delay) = self.delay.as_mut().filter(|it| it.missed.is_none()) else {
            return false;
        };
        let Some(rerun) = delay.rerun.as_ref().filter(|it| it.reached >= step.now) else {
            return false;
        };
        let has_become_level = !std::mem::replace(&mut delay.is_level, true);
        for index in std::mem::take(&mut delay.taken_over).into_keys() {
            doors.gates[index].abandon(index, doors.outlet.presence, step);
            doors.gates[index] = rerun.gates[index].clone();
            *doors.gates_due = gates_due(doors.gates, step.layout);
        }
        if !delay.changed_inputs.is_empty() {
            let levels = self.journal.levels_at(step.now);
            for input in std::mem::take(&mut delay.changed_inputs) {
                levels
                    .get(&input)
                    .inspect(|&&it| doors.outlet.portals.set_input(&input, it, step));
            }
        }
        if step.now > delay.latest() + RUN_OUT {
            self.delay = None;
        }
        has_become_level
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
            taken_over: BTreeMap::new(),
            changed_inputs: BTreeSet::new(),
        }
    }

    /// The earliest time that has yet to be gone through.
    fn position(&self) -> Time {
        Time::earliest([self.missed, self.rerun.as_ref().map(|it| it.reached)])
            .unwrap_or(self.first)
    }

    /// The own time of the latest delayed entry.
    fn latest(&self) -> Time {
        self.readers
            .values()
            .map(|it| it.0)
            .max()
            .unwrap_or(self.first)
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

    /// Those of the `findings` that the door's own models could not have made as well.
    fn news(&mut self, mut findings: Findings, step: &Step<'_>) -> Findings {
        let (first, latest) = (self.first, self.latest());
        findings.passages.retain(|passage| {
            // When one side's reads are lost, every parked tag seems to change sides.
            let is_lost = |antenna: &Antenna| {
                !self.readers.contains_key(&antenna.reader)
                    && step
                        .coverage
                        .was_blind(&[*antenna], passage.began, findings.at)
            };
            let antennas = step.layout.portal(passage.portal).antennas();
            findings.at >= first && passage.began <= latest && !antennas.iter().any(is_lost)
        });
        findings.periods.retain(|(gate, period)| {
            let given_until = self
                .taken_over
                .get_mut(gate)
                .filter(|until| period.end > **until);
            given_until.map(|until| *until = period.end).is_some()
        });
        findings
    }
}
