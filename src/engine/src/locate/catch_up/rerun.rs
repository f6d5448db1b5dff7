//! A fresh copy of the doors' models, taken through journals on their own time.

use serde::{Deserialize, Serialize};
use tagwarden_model::Time;

use super::journal::{Entry, Journal};
use crate::locate::coverage::Coverage;
use crate::locate::decisions::DecisionLog;
use crate::locate::doors::Doors;
use crate::locate::gate::{Gate, Outlet, Period};
use crate::locate::layout::Layout;
use crate::locate::portal::{Passage, Portals};
use crate::locate::presence::Presence;
use crate::locate::remap::{Names, Remap};
use crate::locate::step::Step;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rerun {
    /// It has taken all that the journal had up to here.
    pub reached: Time,
    pub portals: Portals,
    pub gates: Vec<Gate>,
    gates_due: Option<Time>,
    /// Gates need one to put their tags in. Nobody asks it anything.
    presence: Presence,
}

/// What a rerun decided at one instant of its own.
pub struct Findings {
    pub at: Time,
    pub passages: Vec<Passage>,
    /// Each with the position of its gate.
    pub periods: Vec<(usize, Period)>,
}

impl Rerun {
    pub fn new(start: Time, journals: &[&Journal], layout: &Layout) -> Self {
        let mut rerun = Self {
            reached: start,
            portals: Portals::default(),
            gates: layout
                .gates
                .iter()
                .map(|it| Gate::new(it.spot.clone()))
                .collect(),
            gates_due: None,
            presence: Presence::default(),
        };
        rerun.adapt(
            &Remap::between(&Names::default(), &Names::of(&layout.site)),
            layout,
        );
        let levels = journals.iter().flat_map(|it| it.levels_at(start));
        let inputs = Vec::from_iter(levels.map(|(input, level)| Entry::Input(start, input, level)));
        rerun.step(start, inputs.iter(), false, layout);
        rerun
    }

    pub fn adapt(&mut self, remap: &Remap, layout: &Layout) {
        self.portals.remap(remap, layout);
        self.presence.remap(remap, layout, self.reached);
    }

    /// Goes on towards `horizon`, and stops early at the first instant that decides anything.
    pub fn run_to(
        &mut self,
        horizon: Time,
        journals: &[&Journal],
        layout: &Layout,
    ) -> Option<Findings> {
        let mut each = Vec::from_iter(journals.iter().map(|it| it.after(self.reached).peekable()));
        loop {
            let timers = self
                .portals
                .deadline()
                .min(self.gates_due.unwrap_or(Time::MAX));
            let next = (each.iter_mut().filter_map(|it| it.peek()))
                .fold(timers, |next, it| next.min(it.time()));
            if next > horizon {
                self.reached = self.reached.max(horizon);
                return None;
            }
            let due = each
                .iter_mut()
                .flat_map(|entries| std::iter::from_fn(|| entries.next_if(|it| it.time() <= next)));
            if let Some(findings) = self.step(next, due, false, layout) {
                return Some(findings);
            }
        }
    }

    /// Decides all that is under way.
    pub fn finish(&mut self, layout: &Layout) -> Option<Findings> {
        self.step(self.reached, std::iter::empty(), true, layout)
    }

    fn step<'a>(
        &mut self,
        now: Time,
        entries: impl Iterator<Item = &'a Entry>,
        last: bool,
        layout: &Layout,
    ) -> Option<Findings> {
        self.reached = now;
        let mut periods = Vec::new();
        let step = &mut Step {
            now,
            layout,
            // The reader was listening, whatever its link did.
            coverage: &Coverage::default(),
            events: &mut Vec::new(),
            decisions: &mut DecisionLog::silent(),
            shifts: &mut Vec::new(),
            unpacked: &mut Vec::new(),
            delayed: Some(now),
        };
        let mut doors = Doors {
            outlet: Outlet {
                presence: &mut self.presence,
                portals: &mut self.portals,
                periods: &mut periods,
            },
            gates: &mut self.gates,
            gates_due: &mut self.gates_due,
        };
        doors.run_ticks(step);
        for entry in entries {
            match entry {
                Entry::Input(_, input, level) => doors.set_input(input, *level, step),
                Entry::Read(sighting) => {
                    doors.hear(sighting, layout.role(sighting.antenna()), step)
                }
            }
        }
        doors.run_timers(last, step);

        let with_gate = |period: Period| {
            let gate = layout.gates.iter().position(|it| it.spot == period.at)?;
            Some((
                gate,
                Period {
                    delayed: Some(now),
                    ..period
                },
            ))
        };
        let findings = Findings {
            at: now,
            passages: std::mem::take(&mut self.portals.decided),
            periods: periods.into_iter().filter_map(with_gate).collect(),
        };
        (findings.passages.len() + findings.periods.len() > 0).then_some(findings)
    }
}
