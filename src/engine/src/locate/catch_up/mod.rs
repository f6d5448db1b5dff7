//! Reads that missed their instants, because their reader or the daemon was held up.
//!
//! A place needs no more than each read's own time, so it takes them as they come. A door judges
//! how reads follow one another, so it keeps a short [`journal`] of them. Delayed ones join that,
//! and a [`rerun`] takes a fresh copy of the door's models through it on its own time. What the
//! copy finds is announced like any passage, unless it has been [`announced`] already.

mod announced;
mod group;
mod journal;
mod rerun;

use ahash::HashSet;
use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Level, Name, ReaderId, Sighting, Time};

use self::announced::Announced;
use self::group::Group;
use self::journal::Entry;
use self::rerun::Findings;
use super::Models;
use super::doors::gates_due;
use super::gate::{Gate, Period};
use super::layout::Layout;
use super::remap::Remap;
use super::step::Step;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CatchUp {
    is_off: bool,
    groups: Vec<Group>,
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

    /// A group keeps its journal and rerun while the site's names and its own doors are the same.
    pub fn adapt(&mut self, has_same_names: bool, remap: &Remap, layout: &Layout) {
        if self.is_off {
            return;
        }
        let mut old = std::mem::replace(&mut self.groups, Group::all_of(layout));
        self.group_of = vec![None; layout.site.readers.len()];
        for (position, group) in self.groups.iter_mut().enumerate() {
            if let Some(kept) = old
                .iter()
                .position(|it| has_same_names && it.is_like(group))
            {
                *group = old.remove(kept);
                group.adapt(remap, layout);
            }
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
    pub fn note_read(&mut self, sighting: &Sighting, gates: &[Gate], step: &Step<'_>) {
        if let Some(group) = self.position_of(sighting.reader) {
            self.groups[group].note_read(sighting, gates, step);
        }
    }

    pub fn note_input(&mut self, input: &Name, level: Level, step: &Step<'_>) {
        for group in self.groups.iter_mut().filter(|it| it.has_input(input)) {
            group.note_input(input, level, step.now);
        }
    }

    /// After a restart nobody knows their levels.
    pub fn forget_inputs(&mut self) {
        self.groups.iter_mut().for_each(Group::forget_inputs);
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
            step.delayed = true;
            if self.doors.outlet.presence.hear(sighting, role, step) {
                self.company.hear(sighting, step);
            }
            step.delayed = false;
        }
        if let Some(group) = self
            .catch_up
            .position_of(sighting.reader)
            .filter(|_| role.is_at_a_door())
        {
            let entry = Entry::Read(sighting.clone());
            self.catch_up.groups[group].add_delayed(entry, sighting.reader, step.now);
            self.catch_up.due = Some(step.now);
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
            .iter_mut()
            .find(|it| it.has_input(input));
        let mut group = group.zip(reader);
        if let Some((group, reader)) = &mut group {
            group.add_delayed(Entry::Input(time, input.clone(), level), *reader, step.now);
            self.catch_up.due = Some(step.now);
        }
        for (index, gate) in self.doors.gates.iter_mut().enumerate() {
            if layout.gates[index].gate.input == *input {
                let given_until = gate.abandon(index, self.doors.outlet.presence, step);
                group
                    .iter_mut()
                    .for_each(|(it, _)| it.take_over(index, given_until));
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

    /// Takes each rerun that is due a little further. Returns whether one has reached the present.
    pub(super) fn catch_up(&mut self, last: bool, step: &mut Step<'_>) -> bool {
        let mut has_caught_up = false;
        for position in 0..self.catch_up.groups.len() {
            while let Some(findings) = self.catch_up.groups[position].go_on(last, step) {
                self.announce_delayed(position, findings, step);
                if !last {
                    break;
                }
            }
            has_caught_up |= self.catch_up.groups[position].hand_back(&mut self.doors, step);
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
        step.delayed = true;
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
        step.delayed = false;
    }
}
