//! Reads that missed their instants, because their reader or the daemon was held up.
//!
//! A place needs no more than each read's own time, so it takes them as they come. A door judges
//! how reads follow one another, so it keeps a short [`journal`] of them. Delayed ones join that,
//! and a [`rerun`] takes a fresh copy of the door's models through it on its own time, together
//! with the journals of the doors beside it, which overhear the same tags. What the copy finds is announced like any passage, unless it has been [`announced`] already.

mod announced;
mod group;
mod journal;
mod rerun;

use ahash::HashSet;
use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Level, Name, ReaderId, Sighting, Time};
use tracing::warn;

use self::announced::Announced;
use self::group::Group;
use self::journal::{Entry, Journal};
use self::rerun::Findings;
use super::Models;
use super::doors::{Doors, gates_due};
use super::gate::{Gate, Period};
use super::layout::{Layout, PortalIx};
use super::portal::{Passage, Portals};
use super::remap::Remap;
use super::step::Step;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CatchUp {
    is_off: bool,
    groups: Vec<Group>,
    /// One for each group.
    journals: Vec<Journal>,
    /// By reader, the position of its group.
    group_of: Vec<Option<usize>>,
    /// When the first rerun is to go on.
    due: Option<Time>,
    pub announced: Announced,
}

impl CatchUp {
    pub fn switched_off() -> Self {
        Self {
            is_off: true,
            ..Self::default()
        }
    }

    /// The journals and reruns last while the site's names and its groups are the same.
    pub fn adapt(&mut self, has_same_names: bool, remap: &Remap, layout: &Layout) {
        if self.is_off {
            return;
        }
        let groups = Group::all_of(layout);
        let are_alike = groups.len() == self.groups.len()
            && groups
                .iter()
                .zip(&self.groups)
                .all(|(new, old)| new.is_like(old));
        if !(has_same_names && are_alike) {
            self.journals = vec![Journal::default(); groups.len()];
            self.groups = groups;
        }
        self.group_of = vec![None; layout.site.readers.len()];
        for (position, group) in self.groups.iter_mut().enumerate() {
            group.adapt(remap, layout);
            group
                .readers()
                .for_each(|it| self.group_of[it.index()] = Some(position));
        }
        self.announced.adapt(remap, layout);
        self.review();
    }

    fn review(&mut self) {
        self.due = self.groups.iter().filter_map(Group::due).min();
    }

    #[inline]
    pub fn deadline(&self) -> Time {
        self.due.unwrap_or(Time::MAX)
    }

    /// Whether a reader's door has delayed reads from before `time` that are yet to be judged.
    pub fn is_behind(&self, reader: ReaderId, time: Time) -> bool {
        self.position_of(reader)
            .is_some_and(|it| self.groups[it].is_behind(time))
    }

    #[inline]
    fn position_of(&self, reader: ReaderId) -> Option<usize> {
        *self.group_of.get(reader.index())?
    }

    /// Takes a read that came in time.
    #[inline]
    pub fn note_read(&mut self, sighting: &Sighting, doors: &Doors<'_>, step: &Step<'_>) {
        if let Some(group) = self.position_of(sighting.reader)
            && self.journals[group].add(Entry::Read(sighting.clone()))
        {
            self.trim(group, doors.gates, step);
        }
    }

    /// Whether a passage was seen only in part, and a rerun has all its reads.
    pub fn will_find(&self, passage: &Passage, step: &Step<'_>) -> bool {
        let group = self.position_at(passage.portal, step.layout);
        group.is_some_and(|it| self.groups[it].will_find(passage, step))
    }

    fn position_at(&self, portal: PortalIx, layout: &Layout) -> Option<usize> {
        self.position_of(layout.portal(portal).antennas().first()?.reader)
    }

    /// Learns from a tag that has just passed which other doors overhear that one. If one of those
    /// is silent, a faint passage may really be that door's.
    pub fn compare_with_neighbours(
        &mut self,
        passage: &mut Passage,
        portals: &Portals,
        step: &Step<'_>,
    ) {
        let group_at = |portal| self.position_at(portal, step.layout);
        let Some(own) = group_at(passage.portal) else {
            return;
        };
        let others = Vec::from_iter(
            portals
                .lately_heard_at(&passage.tag, step.now)
                .filter_map(group_at),
        );
        for other in others.into_iter().filter(|&it| it != own) {
            self.groups[own].note_overlap(other);
            self.groups[other].note_overlap(own);
        }
        let mut readers = self.groups[own]
            .known_neighbours()
            .flat_map(|it| self.groups[it].readers());
        let was_silent = |reader| {
            step.coverage
                .was_silent(reader, passage.grounds.since, step.now)
        };
        passage.grounds.uncertain |= passage.is_faint && readers.any(was_silent);
    }

    pub fn note_input(&mut self, input: &Name, level: Level, gates: &[Gate], step: &Step<'_>) {
        if let Some(group) = self.groups.iter().position(|it| it.has_input(input))
            && self.journals[group].add(Entry::Input(step.now, input.clone(), level))
        {
            self.trim(group, gates, step);
        }
    }

    fn note_delayed(
        &mut self,
        group: usize,
        entry: Entry,
        reader: ReaderId,
        gates: &[Gate],
        step: &Step<'_>,
    ) {
        self.groups[group].note_delayed(&entry, reader, step.now);
        self.due = Some(step.now);
        if self.journals[group].add(entry) {
            self.trim(group, gates, step);
        }
    }

    /// Keeps in a journal what its own group or a neighbour may yet need.
    fn trim(&mut self, position: usize, gates: &[Gate], step: &Step<'_>) {
        let (group, journal) = (&self.groups[position], &mut self.journals[position]);
        let needs = group
            .neighbours()
            .into_iter()
            .map(|it| self.groups[it].needs_from(gates, step));
        journal.forget_before(needs.fold(group.needs_from(gates, step), Time::min));
        if let Some(until) = journal
            .shed()
            .filter(|&until| group.position().is_some_and(|it| it < until))
        {
            let reader = group
                .readers()
                .next()
                .map(|it| step.layout.site.reader(it).name.as_str());
            warn!(reader, %until, "a door has more delayed reads than it can hold, and loses the oldest");
        }
    }

    /// After a restart nobody knows their levels.
    pub fn forget_inputs(&mut self) {
        self.journals.iter_mut().for_each(Journal::forget_levels);
    }

    /// The next findings of a group's rerun, if that is due.
    fn go_on(&mut self, position: usize, last: bool, step: &Step<'_>) -> Option<Findings> {
        self.groups[position]
            .due()
            .filter(|&due| last || due <= step.now)?;
        let all = [vec![position], self.groups[position].neighbours()].concat();
        let horizons = all
            .iter()
            .filter(|_| !last)
            .map(|&it| self.groups[it].horizon(step));
        let horizon = horizons.fold(step.now, Time::min);
        let journals = Vec::from_iter(all.iter().map(|&it| &self.journals[it]));
        self.groups[position].go_on(&journals, horizon, last, step)
    }

    /// Takes out the periods of the gates that a rerun is speaking for.
    pub fn withhold_periods(&self, periods: &mut Vec<Period>, layout: &Layout) {
        let taken_over = self.groups.iter().flat_map(Group::gates_taken_over);
        for gate in taken_over {
            periods.retain(|period| period.at != layout.gates[gate].spot);
        }
    }
}

impl Models<'_> {
    pub(super) fn hear_delayed(&mut self, sighting: &Sighting, step: &mut Step<'_>) {
        let (role, read) = (step.layout.role(sighting.antenna()), &sighting.read);
        let known = self.doors.outlet.presence.tag(&read.epc);
        if known.is_none_or(|it| it.last_read.max(it.since) <= read.time)
            && !self.catch_up.announced.has_one_after(&read.epc, read.time)
        {
            step.delayed = Some(read.time);
            if self.doors.outlet.presence.hear(sighting, role, step) {
                self.company.hear(sighting, step);
            }
            step.delayed = None;
        }
        if let Some(group) = self
            .catch_up
            .position_of(sighting.reader)
            .filter(|_| role.is_at_a_door())
        {
            let entry = Entry::Read(sighting.clone());
            (self.catch_up).note_delayed(group, entry, sighting.reader, self.doors.gates, step);
        }
    }

    /// The gates behind the input have missed an edge, so they leave their periods to the rerun.
    pub(super) fn set_delayed_input(
        &mut self,
        input: &Name,
        level: Level,
        time: Time,
        step: &mut Step<'_>,
    ) {
        let layout = step.layout;
        let reader = layout.site.readers_with_input(input).next();
        let group = self
            .catch_up
            .groups
            .iter()
            .position(|it| it.has_input(input));
        if let Some((group, reader)) = group.zip(reader) {
            let entry = Entry::Input(time, input.clone(), level);
            (self.catch_up).note_delayed(group, entry, reader, self.doors.gates, step);
        }
        for (index, gate) in self.doors.gates.iter_mut().enumerate() {
            let gated = &layout.gates[index];
            if gated.gate.input == *input {
                let under_way = gated.place.and(gate.open_since());
                let given_until = gate.abandon(index, self.doors.outlet.presence, step);
                if let Some(group) = group {
                    self.catch_up.groups[group].take_over(index, given_until, under_way);
                }
            }
        }
        *self.doors.gates_due = gates_due(self.doors.gates, layout);
    }

    /// Whether later news of a tag stands, so that what happened to it at `time` must not move it.
    pub(super) fn has_been_seen_since(&self, epc: &Epc, time: Time) -> bool {
        let tag = self.doors.outlet.presence.tag(epc);
        tag.is_some_and(|it| it.has_had_a_place_since(time))
            || self.catch_up.announced.has_one_after(epc, time)
    }

    /// Takes each rerun that is due a little further. Returns whether one that had news has reached
    /// the present.
    pub(super) fn catch_up(&mut self, last: bool, step: &mut Step<'_>) -> bool {
        let mut has_caught_up = false;
        for position in 0..self.catch_up.groups.len() {
            while let Some(findings) = self.catch_up.go_on(position, last, step) {
                self.announce_delayed(position, findings, step);
                if !last {
                    break;
                }
            }
            let CatchUp {
                groups, journals, ..
            } = &mut *self.catch_up;
            has_caught_up |= groups[position].hand_back(&journals[position], &mut self.doors, step);
        }
        self.catch_up.review();
        has_caught_up
    }

    fn announce_delayed(&mut self, group: usize, findings: Findings, step: &mut Step<'_>) {
        let Findings {
            at,
            mut passages,
            periods,
        } = findings;
        passages.retain_mut(|passage| {
            let (mut along, mut load) = (HashSet::default(), vec![&passage.tag]);
            while let Some(container) = load.pop() {
                let contents = Vec::from_iter(self.company.contents_of(container));
                let went_along = |it: &&Epc| self.catch_up.groups[group].went_along(it, passage);
                along.extend(contents.iter().copied().filter(went_along).cloned());
                load.extend(contents);
            }
            passage.delayed_with = Some(along);
            self.catch_up.announced.admit(passage, at, step.now)
        });
        step.delayed = Some(at);
        if !passages.is_empty() {
            self.announce_passages(&passages, step);
        }
        for (gate, period) in periods {
            if let Some(place) = step.layout.gates[gate].place {
                for epc in &period.tags {
                    if !self.has_been_seen_since(epc, period.start) {
                        self.doors
                            .outlet
                            .presence
                            .admit(epc, place, period.start, step);
                        self.doors.outlet.presence.release(epc, place, step);
                    }
                }
            }
            self.doors.outlet.periods.push(period);
        }
        self.note_shifts(step);
        step.delayed = None;
    }
}
