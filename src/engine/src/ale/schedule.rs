//! When a run's next cycle begins.
//!
//! A gap in the input, such as a wrong year in a replayed file or a clock that is set at last,
//! would give the same report millions of times. So a run that has repeated itself for long enough
//! within one gap sleeps through the rest of it, and wakes in step with its old rhythm. A reader's
//! keepalives are input, so a quiet site is not a gap.

use tagwarden_format::{mirrors, v2};
use tagwarden_model::text::Printable;
use tagwarden_model::{Cause, Condition, Span, Time};
use tagwarden_site::ale::plan::Plan;
use tagwarden_site::ale::trigger::{clocks, next_on_clock};
use tracing::warn;

use super::cycle::INSTANT;

/// How many small reports one gap may give: over a day of five-second cycles.
pub const MOST_REPETITIONS: usize = 20_000;

/// How many it may give however large they are.
const FEWEST_REPETITIONS: usize = 100;

/// A report with this many members counts as one more.
const MEMBERS_PER_REPETITION: usize = 100;

#[derive(Clone, Default)]
pub struct Schedule {
    /// A start that needs no trigger.
    repeat: Option<(Time, Cause)>,
    clock: Option<(Time, Cause)>,
    /// From one start to the next, going by the last cycle.
    stride: Span,
    /// The start of the gap that `repetitions` were counted in.
    quiet_since: Time,
    repetitions: usize,
    asleep: bool,
}

impl Schedule {
    /// Plans the first cycle.
    pub fn request(&mut self, now: Time, plan: &Plan) {
        self.repeat = plan
            .start_triggers
            .is_empty()
            .then(|| (now, Condition::Requested.into()));
        self.clock = next_on_clock(&plan.start_triggers, now);
    }

    /// Plans the cycle after the one from `start` to `end`.
    pub fn follow(&mut self, start: Time, end: Time, plan: &Plan) {
        self.stride = (end - start).max(plan.repeat_period.unwrap_or(Span::ZERO));
        let repeats = plan.repeat_period.is_some() || plan.start_triggers.is_empty();
        self.repeat = repeats.then(|| (start + self.stride, Condition::RepeatPeriod.into()));
        self.clock = next_on_clock(&plan.start_triggers, end.max(start + INSTANT));
    }

    pub fn cancel(&mut self) {
        (self.repeat, self.clock) = (None, None);
    }

    fn next(&self) -> Option<&(Time, Cause)> {
        self.clock
            .iter()
            .chain(&self.repeat)
            .min_by_key(|(time, _)| *time)
    }

    pub fn deadline(&self) -> Option<Time> {
        self.next().filter(|_| !self.asleep).map(|(time, _)| *time)
    }

    /// The start that has come, if one has. None is planned after it until [`Self::follow`].
    pub fn take_due(&mut self, now: Time) -> Option<(Time, Cause)> {
        let due = self
            .next()
            .filter(|(time, _)| !self.asleep && *time <= now)?
            .clone();
        self.cancel();
        Some(due)
    }

    /// Counts a cycle that held just what the one before it held.
    pub fn note_repetition(&mut self, members: usize, quiet_since: Time) {
        if self.quiet_since != quiet_since {
            (self.quiet_since, self.repetitions) = (quiet_since, 0);
        }
        self.repetitions += 1;
        let allowed = MOST_REPETITIONS / (1 + members / MEMBERS_PER_REPETITION);
        self.asleep = self.repetitions >= allowed.max(FEWEST_REPETITIONS);
    }

    pub fn is_asleep(&self) -> bool {
        self.asleep
    }

    /// Ends a sleep if the gap is over, by moving on to the last start before `now`.
    pub fn wake(&mut self, now: Time, quiet_since: Time, name: &str, plan: &Plan) {
        if !self.asleep || quiet_since == self.quiet_since {
            return;
        }
        self.asleep = false;
        let from = self.deadline();
        if let Some((start, _)) = &mut self.repeat {
            let missed = (now - *start).micros().checked_div(self.stride.micros());
            *start = *start + self.stride.times(missed.unwrap_or(0).max(0));
        }
        let period = clocks(&plan.start_triggers)
            .map(|(clock, _)| clock.period)
            .min();
        if let (Some((start, _)), Some(period)) = (&self.clock, period) {
            self.clock = next_on_clock(&plan.start_triggers, (now - period + INSTANT).max(*start));
        }
        if let (Some(from), Some(to)) = (from, self.deadline())
            && from < to
        {
            warn!(report = %Printable(name), %from, %to, "left out identical reports during a long gap in the input");
        }
    }
}

mirrors! {
    struct v2::Schedule => Schedule { repeat, clock, stride, quiet_since, repetitions, asleep }
}
