//! From reads in time order to primitive events.
//!
//! ```text
//!          ┌─ presence: inside, outside, near and far of places ─┐
//! reads ─ gates                                                  ├─ company: tag to tag
//!          └─ portals: passed ───────────────────────────────────┘
//! ```
//!
//! Reads that missed their instants take another way, which [`catch_up`] describes.
//!
//! Each model decides only at a read or at one of its own deadlines, so extra empty moments change
//! nothing. None concludes anything from silence unless [`Coverage`] says that someone listened.

mod batch;
mod catch_up;
mod company;
mod coverage;
mod decisions;
mod doors;
mod facts;
mod gate;
mod kinds;
mod layout;
mod passage;
mod placing;
mod portal;
mod presence;
mod query;
mod radio;
mod refusal;
mod remap;
mod step;
#[cfg(test)]
mod tests;
mod timers;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::preload::{self, Leads};
use tagwarden_model::{Antenna, Event, Fact, Moment, Sighting, Time};
use tagwarden_site::Site;

use catch_up::CatchUp;
use company::Company;
pub use coverage::Coverage;
use decisions::DecisionLog;
pub use decisions::Explanation;
use doors::{Doors, gates_due};
pub use gate::Period;
use gate::{Gate, Outlet};
use layout::Layout;
use passage::Postponed;
use portal::Portals;
use presence::Presence;
pub use query::Standing;
use remap::{Names, Remap};
use step::{Shift, Step};

#[derive(Clone, Debug)]
pub struct Locator {
    layout: Arc<Layout>,
    state: State,
    decisions: DecisionLog,
    periods: Vec<Period>,
    shifts: Vec<Shift>,
    unpacked: Vec<Epc>,
    has_just_caught_up: bool,
}

/// All that a [`Locator`] needs to carry on, under the same configuration or another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    names: Names,
    now: Time,
    coverage: Coverage,
    presence: Presence,
    portals: Portals,
    postponed: Postponed,
    company: Company,
    /// In the order of the layout's gates.
    gates: Vec<Gate>,
    gates_due: Option<Time>,
    catch_up: CatchUp,
}

/// The models, borrowed together for one step.
struct Models<'a> {
    doors: Doors<'a>,
    postponed: &'a mut Postponed,
    company: &'a mut Company,
    catch_up: &'a mut CatchUp,
}

impl Locator {
    pub fn new(site: Arc<Site>) -> Self {
        Self::restore(site, State::default())
    }

    /// Carries on from `state`, keeping what `site` still has a name for.
    pub fn restore(site: Arc<Site>, mut state: State) -> Self {
        let layout = Layout::new(site);
        state.adapt(&layout);
        Self {
            layout: Arc::new(layout),
            state,
            decisions: DecisionLog::default(),
            periods: Vec::new(),
            shifts: Vec::new(),
            unpacked: Vec::new(),
            has_just_caught_up: false,
        }
    }

    pub fn reload(&mut self, site: Arc<Site>) {
        self.layout = Arc::new(Layout::new(site));
        self.state.adapt(&self.layout);
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// For a second copy: it logs nothing, and keeps no reasons, and catches up with nothing.
    pub fn silenced(mut self) -> Self {
        self.state.catch_up = CatchUp::switched_off();
        self.decisions = DecisionLog::silent();
        self
    }

    /// When to step next, with an empty moment if nothing else comes first.
    #[inline]
    pub fn deadline(&self) -> Option<Time> {
        let state = &self.state;
        let next = (state.presence.deadline().min(state.portals.deadline()))
            .min(state.company.deadline())
            .min(state.catch_up.deadline())
            .min(state.postponed.deadline().unwrap_or(Time::MAX))
            .min(state.gates_due.unwrap_or(Time::MAX));
        (next < Time::MAX).then_some(next)
    }

    /// Fetches what is known of the tags that are about to be read, and of where they are read.
    pub fn preload(&self, reads: impl Iterator<Item = (Epc, Antenna)> + Clone) {
        /// What is known of fewer is used so often that it stays in the cache.
        const MANY_READERS: usize = 64;

        (self.state.presence).preload(reads.clone().map(|it| it.0));
        if self.layout.site.readers.len() >= MANY_READERS {
            let antennas = Leads::from_iter(reads.map(|it| it.1));
            let readers = || antennas.iter().map(|it| it.reader);
            self.state.coverage.preload(readers());
            self.state.presence.preload_readers(readers());
            self.layout.preload(antennas.iter().copied());
        }
    }

    /// Takes the next moment, and adds the events that it decides.
    pub fn step(&mut self, moment: &mut Moment) {
        self.advance(moment, false);
    }

    /// Takes the last moment of a replay. What is under way is decided, and no tag leaves for that.
    /// If [`Self::postponed_until`] then gives a time, one more empty moment is needed at it.
    pub fn finish(&mut self, moment: &mut Moment) {
        self.advance(moment, true);
    }

    /// When the passages that have been decided, but not yet announced, are due.
    pub fn postponed_until(&self) -> Option<Time> {
        self.state.postponed.deadline()
    }

    #[inline]
    fn advance(&mut self, moment: &mut Moment, last: bool) {
        let state = &mut self.state;
        state.now = moment.time;
        state.note_signs_of_life(moment, &self.layout.site);
        self.periods.clear();
        self.unpacked.clear();
        let told = moment.events.len();
        let step = &mut Step {
            now: moment.time,
            layout: &self.layout,
            coverage: &state.coverage,
            events: &mut moment.events,
            decisions: &mut self.decisions,
            shifts: &mut self.shifts,
            unpacked: &mut self.unpacked,
            delayed: None,
        };
        let mut models = Models {
            doors: Doors {
                outlet: Outlet {
                    presence: &mut state.presence,
                    portals: &mut state.portals,
                    periods: &mut self.periods,
                },
                gates: &mut state.gates,
                gates_due: &mut state.gates_due,
            },
            postponed: &mut state.postponed,
            company: &mut state.company,
            catch_up: &mut state.catch_up,
        };
        models.postponed.announce(step);
        models.doors.run_ticks(step);
        if moment.started {
            models.doors.work_gates(Gate::reset, step);
            models.doors.outlet.portals.forget_inputs();
            models.catch_up.forget_inputs();
        }
        for some in moment.delayed.chunks(preload::AT_A_TIME) {
            (models.doors.outlet.presence).preload(some.iter().map(|it| it.read.epc.clone()));
            some.iter().for_each(|it| models.hear_delayed(it, step));
        }
        for index in 0..told {
            if Models::heeds(&step.events[index].fact) {
                models.tell(&Arc::clone(&step.events[index]), step);
            }
        }
        for sighting in &moment.reads {
            models.hear(sighting, step);
        }
        for placing in &moment.placings {
            models.place(placing, step);
        }
        let readers = moment.reads.iter().map(|it| it.reader);
        for reader in readers.chain(moment.signals.iter().map(|it| it.0)) {
            models.doors.outlet.presence.word_from(reader, step);
        }
        self.has_just_caught_up = models.conclude(last, step);
    }
}

impl Models<'_> {
    fn heeds(fact: &Fact) -> bool {
        match fact {
            Fact::Outside(event) => company::is_statement(event),
            fact => matches!(fact, Fact::Gpi { .. }),
        }
    }

    fn tell(&mut self, event: &Event, step: &mut Step<'_>) {
        match &event.fact {
            Fact::Outside(event) => self.company.tell(event, step),
            Fact::Gpi { input, level } if event.delayed => {
                self.set_delayed_input(input, *level, event.since, step);
            }
            Fact::Gpi { input, level } => {
                self.catch_up
                    .note_input(input, *level, self.doors.gates, step);
                self.doors.set_input(input, *level, step);
            }
            _ => {}
        }
    }

    #[inline]
    fn hear(&mut self, sighting: &Sighting, step: &mut Step<'_>) {
        let role = step.layout.role(sighting.antenna());
        if self.doors.outlet.presence.hear(sighting, role, step) {
            self.company.hear(sighting, step);
        }
        self.doors.hear(sighting, role, step);
        if role.is_at_a_door() {
            self.catch_up.note_read(sighting, &self.doors, step);
        }
    }

    /// Returns whether a door has now been caught up with.
    #[inline]
    fn conclude(&mut self, last: bool, step: &mut Step<'_>) -> bool {
        self.doors.run_timers(last, step);
        self.note_shifts(step);
        if !self.doors.outlet.periods.is_empty() {
            self.catch_up
                .withhold_periods(self.doors.outlet.periods, step.layout);
        }
        if !self.doors.outlet.portals.decided.is_empty() {
            let mut passages = std::mem::take(&mut self.doors.outlet.portals.decided);
            passages.retain(|passage| {
                !self.catch_up.will_find(passage, step)
                    && self.catch_up.announced.admit(passage, step.now, step.now)
            });
            for passage in &mut passages {
                (self.catch_up).compare_with_neighbours(passage, self.doors.outlet.portals, step);
            }
            self.announce_passages(&passages, step);
        }
        let has_caught_up =
            (last || self.catch_up.deadline() <= step.now) && self.catch_up(last, step);
        self.company.run_timers(step);
        if last {
            self.company.finish(step);
        }
        has_caught_up
    }

    #[inline]
    fn note_shifts(&mut self, step: &mut Step<'_>) {
        if !step.shifts.is_empty() {
            for shift in std::mem::take(step.shifts) {
                self.company.shift(shift, step);
            }
        }
    }
}

impl State {
    #[inline]
    fn note_signs_of_life(&mut self, moment: &Moment, site: &Site) {
        if moment.started {
            self.coverage.start(site, moment.time);
        }
        for &reader in &moment.stalled {
            self.coverage.note_stalled(reader, moment.time);
        }
        for sighting in &moment.delayed {
            self.coverage.note_delayed(sighting, moment.time);
        }
        for sighting in &moment.reads {
            self.coverage.note_read(sighting.reader, moment.time);
        }
        for (reader, signal) in &moment.signals {
            self.coverage.note_signal(*reader, signal, moment.time);
        }
    }

    /// Under an unchanged configuration this changes nothing.
    fn adapt(&mut self, layout: &Layout) {
        let names = Names::of(&layout.site);
        let remap = Remap::between(&self.names, &names);
        self.catch_up.adapt(self.names == names, &remap, layout);
        self.names = names;
        self.coverage.remap(&remap, &layout.site, self.now);
        self.presence.remap(&remap, layout, self.now);
        self.portals.remap(&remap, layout);
        self.company.remap(&remap, layout);
        let mut old = std::mem::take(&mut self.gates);
        for gated in &layout.gates {
            let kept = old.extract_if(.., |gate| gate.spot == gated.spot).next();
            let mut gate = kept.unwrap_or_else(|| Gate::new(gated.spot.clone()));
            gate.remap(&remap);
            self.gates.push(gate);
        }
        self.gates_due = gates_due(&self.gates, layout);
    }
}
