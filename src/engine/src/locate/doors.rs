//! The gates and the portals behind them, borrowed together: all that turns a door's reads and
//! inputs into passages and periods.

use tagwarden_model::{Level, Name, Sighting, Time};

use super::gate::{Gate, Outlet};
use super::layout::{Layout, Role, Target};
use super::step::Step;

pub struct Doors<'a> {
    pub outlet: Outlet<'a>,
    /// In the order of the layout's.
    pub gates: &'a mut [Gate],
    pub gates_due: &'a mut Option<Time>,
}

impl Doors<'_> {
    /// Comes first in a step.
    #[inline]
    pub fn run_ticks(&mut self, step: &mut Step<'_>) {
        self.outlet.portals.run_ticks(self.outlet.presence, step);
    }

    pub fn set_input(&mut self, input: &Name, level: Level, step: &mut Step<'_>) {
        self.outlet.portals.set_input(input, level, step);
        for (gate, gated) in self.gates.iter_mut().zip(&step.layout.gates) {
            if gated.gate.input == *input {
                gate.set_input(level, gated, step.now);
            }
        }
        self.work_gates(Gate::advance, step);
    }

    #[inline]
    pub fn hear(&mut self, sighting: &Sighting, role: &Role, step: &mut Step<'_>) {
        for duty in role.duties.iter().filter(|it| it.admits(&sighting.read)) {
            match (duty.gate, duty.target) {
                (Some(gate), _) => self.gates[gate].hear(gate, sighting, &mut self.outlet, step),
                (None, Target::Portal(portal, side)) => {
                    self.outlet.portals.hear(portal, side, sighting, step.now)
                }
                (None, Target::Place(_)) => {}
            }
        }
    }

    /// Comes last in a step. If that is the `last`, all that is under way is decided.
    #[inline]
    pub fn run_timers(&mut self, last: bool, step: &mut Step<'_>) {
        if self.gates_due.is_some_and(|due| due <= step.now) {
            self.work_gates(Gate::advance, step);
        }
        self.outlet.presence.run_timers(step);
        if last {
            self.work_gates(Gate::reset, step);
            self.outlet.presence.finish(step);
            self.outlet.portals.finish(self.outlet.presence, step);
        }
    }

    pub fn work_gates(
        &mut self,
        work: fn(&mut Gate, usize, &mut Outlet<'_>, &mut Step<'_>),
        step: &mut Step<'_>,
    ) {
        for (index, gate) in self.gates.iter_mut().enumerate() {
            work(gate, index, &mut self.outlet, step);
        }
        *self.gates_due = gates_due(self.gates, step.layout);
    }
}

pub fn gates_due(gates: &[Gate], layout: &Layout) -> Option<Time> {
    let deadlines = gates.iter().zip(&layout.gates);
    deadlines.map(|(gate, gated)| gate.deadline(gated)).min()
}
