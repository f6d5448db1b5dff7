//! The wiring of the stages.
//!
//! ```text
//! inputs ─ admit ─┬─ reorder ─ memory ─ locate ─ manifests ─ occupancy ─ detect ─ ale cycles ─┬─ records ─ actuate
//!                 └─ eager: memory ─ locate ─ manifests ─ occupancy ─ eager rules ────────────┘
//! ```
//!
//! Each input first moves the clock to its arrival, which settles every instant more than
//! `max_lateness` old. A settled instant goes through the [`Stages`] once, as a `Moment`. So the
//! records depend on the inputs alone, and `run`, `replay` and crash recovery all agree.

mod admit;
mod checkpoint;
mod eager_path;
mod health;
mod loads;
mod outcome;
mod relaying;
#[cfg(test)]
mod rig;
mod schedules;
mod stages;
mod stats;
#[cfg(test)]
mod tests;
mod watch;
mod witnesses;

use std::sync::Arc;

use tracing::{error, warn};

use self::admit::LogThrottles;
pub use self::checkpoint::{BEHAVIOUR, Restored};
use self::eager_path::EagerPath;
pub use self::health::ReaderHealth;
use self::outcome::Drain;
pub use self::outcome::Outcome;
#[cfg(test)]
pub use self::rig::Rig;
use self::schedules::Upcoming;
use self::stages::Stages;
pub use self::stats::Stats;
use crate::actuate::Actuator;
use crate::ale;
use crate::detect::Detector;
use crate::locate::Locator;
use crate::reorder::{Item, Reorder};
use crate::{Arrival, Input, Memories};
use tagwarden_model::{
    Event, Fact, HealthState, Moment, ReaderId, Record, Span, Stamper, Status, Time,
};
use tagwarden_site::Site;

const INSTANT: Span = Span::from_micros(1);

pub struct Engine {
    site: Arc<Site>,
    state: State,
    stages: Stages,
    eager_path: EagerPath,
    actuator: Actuator,
    upcoming: Upcoming,
    stats: Stats,
    throttles: LogThrottles,
    /// The instant being settled, kept for its buffers.
    moment: Moment,
    /// Nothing is due before this, which spares most inputs the search for the next instant.
    settled_before: Time,
}

/// What the engine itself remembers. Each stage has a state of its own.
struct State {
    /// The latest arrival.
    now: Time,
    reorder: Reorder,
    /// The first instant that has not been through the stages.
    next_instant: Time,
    health: Vec<ReaderHealth>,
    /// For the records that an arrival gives at once: `late` and `health`.
    stamper: Stamper,
    stopped: bool,
}

impl Engine {
    pub fn new(site: Arc<Site>) -> Self {
        let state = State {
            now: Time::MIN,
            reorder: Reorder::default(),
            next_instant: Time::MIN,
            health: vec![ReaderHealth::default(); site.readers.len()],
            stamper: Stamper::default(),
            stopped: false,
        };
        let (stages, eager_path) = (Stages::new(&site), EagerPath::new(&site));
        let actuator = Actuator::new(&site);
        Self::assemble(site, state, stages, eager_path, actuator)
    }

    fn assemble(
        site: Arc<Site>,
        state: State,
        stages: Stages,
        eager_path: EagerPath,
        actuator: Actuator,
    ) -> Self {
        Self {
            upcoming: Upcoming::after(state.now, &site),
            stats: Stats::new(&site),
            throttles: LogThrottles::default(),
            moment: Moment::default(),
            settled_before: Time::MIN,
            site,
            state,
            stages,
            eager_path,
            actuator,
        }
    }

    /// Fetches what the next few inputs will need. It is for speed alone, and may be left out.
    pub fn preload(&self, arrivals: &[Arrival]) {
        self.eager_path.preload(arrivals);
    }

    /// Takes one input, and adds what follows from it to `outcome`.
    pub fn handle(&mut self, arrival: Arrival, outcome: &mut Outcome) {
        self.handle_draining(arrival, outcome, &mut |_| {});
    }

    /// The same for a caller that takes the outcome in parts. It must take the last itself.
    pub fn handle_draining(
        &mut self,
        Arrival { at, input }: Arrival,
        outcome: &mut Outcome,
        drain: Drain<'_>,
    ) {
        if self.state.stopped && matches!(input, Input::End | Input::EndOfData | Input::Tick) {
            return;
        }
        self.state.stopped = matches!(input, Input::Stop | Input::Cut);
        if let Input::Shift(by) = input {
            self.shift(by);
        }
        self.advance_to(at, outcome, drain);

        match input {
            Input::Tick | Input::Cut | Input::Shift(_) => {}
            Input::Downtime { from, until } => self.stages.witnesses.note_downtime(from, until),
            Input::Source { name, state } => {
                (self.stages.witnesses).note_source(name, state, self.state.now);
            }
            Input::Start => {
                self.state.health.fill(ReaderHealth::default());
                self.actuator.repeat(None, &mut outcome.outputs);
                self.hold(Item::Start(self.stamp_of_arrival()));
            }
            Input::Reads { reader, reads } => self.admit_reads(&reader, None, reads, outcome),
            Input::Placed {
                reader,
                place,
                reads,
            } => self.admit_reads(&reader, Some(&place), reads, outcome),
            Input::Link { reader, signal } => self.admit_signal(&reader, signal, outcome),
            Input::Gpi {
                reader,
                port,
                level,
                time,
            } => self.admit_gpi(&reader, port, level, time, outcome),
            Input::Event(event) if matches!(event.fact, Fact::Encoded(_)) => {
                self.admit_encoded(event, outcome);
            }
            Input::Event(event) => self.admit_event(event, outcome),
            Input::Reload(site) => self.reload(site, outcome),
            Input::Ale(ticket, call) => {
                let at = self.stamp_of_arrival();
                self.stages.cycles.call(at, ticket, *call, &mut outcome.ale);
            }
            Input::Mark => self.stages.relay(self.state.reorder.watermark(), outcome),
            Input::Relay(relay) => self.admit_relay(*relay, outcome, drain),
            Input::Stop => self.stop(outcome, drain),
            Input::End => {
                self.end(outcome, drain);
                self.run_out(outcome);
            }
            Input::EndOfData => {
                self.end(outcome, drain);
                (self.stages.provisionals).retract(Time::MAX, &mut outcome.records);
            }
            Input::Notice { state, reason } => self.admit_notice(state, reason, outcome),
            Input::Restore(site, checkpoint) => match Self::restore(site, &checkpoint) {
                Ok(restored) => *self = restored.engine,
                Err(problem) => error!("{problem}"),
            },
        }
        self.announce(outcome);
    }

    /// When a [`Input::Tick`] is next needed, if no other input comes first.
    pub fn deadline(&self) -> Option<Time> {
        let settling = (self
            .next_instant()
            .filter(|_| !self.stages.witnesses.is_draining()))
        .map(|instant| self.settling_time(instant));
        Time::earliest([settling, self.eager_deadline()])
    }

    /// The same, leaving out what has to settle.
    pub fn eager_deadline(&self) -> Option<Time> {
        Time::earliest([
            self.eager_path.deadline(),
            self.actuator.deadline(),
            self.upcoming.deadline(),
        ])
    }

    /// Whether it matters how soon a read is handed over: an eager rule takes each as it arrives, or
    /// the clock that it moves may set a reader's output.
    pub fn needs_reads_at_once(&self) -> bool {
        self.eager_path.has_locator() || self.actuator.has_rules()
    }

    pub fn site(&self) -> &Arc<Site> {
        &self.site
    }

    /// The latest arrival time, or `Time::MIN` before the first.
    pub fn now(&self) -> Time {
        self.state.now
    }

    /// What has been defined over the ALE API.
    pub fn ale_directory(&self) -> &ale::Directory {
        self.stages.cycles.directory()
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub fn locator(&self) -> &Locator {
        &self.stages.locator
    }

    pub fn memories(&self) -> &Memories {
        &self.stages.memories
    }

    pub fn detector(&self) -> &Detector {
        &self.stages.detector
    }

    /// In the order of the site's readers.
    pub fn health(&self) -> &[ReaderHealth] {
        &self.state.health
    }

    /// The reads and events that are waiting to be put in order.
    pub fn unsettled(&self) -> usize {
        self.state.reorder.waiting()
    }

    /// About how many bytes the events among those take.
    pub fn unsettled_weight(&self) -> usize {
        self.state.reorder.events_weight()
    }

    /// Every instant before this is settled.
    pub fn watermark(&self) -> Time {
        self.state.reorder.watermark()
    }

    /// Whether a source has ever been up, and so had a subscription at its broker.
    pub fn source_has_been_up(&self, name: &str) -> bool {
        self.stages.witnesses.has_been_up(name)
    }

    /// How often eager rules have lacked the room to take an event or announce a match.
    pub fn eager_passed_over(&self) -> u64 {
        self.eager_path.passed_over()
    }

    /// For an engine that cannot get past its next instants: takes out the outside events that wait
    /// to be settled, and if asked also makes the rules forget everything.
    pub fn set_aside(&mut self, partial_matches_too: bool) -> Vec<Arc<Event>> {
        if partial_matches_too {
            self.stages.detector = Detector::new(&self.site);
        }
        self.eager_path = EagerPath::new(&self.site);
        self.eager_path.recount(&self.stages);
        (self.stages.witnesses).note_downtime(Time::MIN, self.state.now);
        (self.state.reorder).take_events(|event| matches!(event.fact, Fact::Outside(_)))
    }

    /// The event time of something that has no time but that of its arrival.
    fn stamp_of_arrival(&self) -> Time {
        self.state.now.max(self.state.reorder.watermark())
    }

    #[inline(always)]
    fn hold(&mut self, item: Item) {
        let item = self.state.reorder.hold(item);
        self.eager_path.take(item, self.state.now);
    }

    /// Moves the clock, stopping at each timer on the way just as if a tick had come for it.
    fn advance_to(&mut self, now: Time, outcome: &mut Outcome, drain: Drain<'_>) {
        if self.state.now == Time::MIN {
            self.upcoming = Upcoming::at_first_arrival(now, &self.site);
        }
        while let Some(timer) =
            Time::earliest([self.eager_path.deadline(), self.upcoming.deadline()])
                .filter(|&timer| timer <= now)
        {
            self.set_clock(timer, outcome, drain);
            while let Some(event) = self.upcoming.pop(timer, &self.site) {
                self.hold(Item::Event(event.time, event));
            }
            self.announce(outcome);
        }
        self.set_clock(now, outcome, drain);
    }

    fn set_clock(&mut self, now: Time, outcome: &mut Outcome, drain: Drain<'_>) {
        self.state.now = self.state.now.max(now);
        let watermark = self.watermark_at(self.state.now);
        if watermark > self.settled_before {
            self.settled_before = watermark;
            self.settle_before(watermark, outcome, drain);
        }
        self.actuator.advance(self.state.now, &mut outcome.outputs);
    }

    /// Makes the provisional records that are due, and notes them as unresolved.
    fn announce(&mut self, outcome: &mut Outcome) {
        let first = outcome.records.len();
        self.eager_path.announce(
            self.state.now,
            self.state.reorder.watermark(),
            &self.stages,
            &mut outcome.records,
        );
        for record in &outcome.records[first..] {
            self.stages
                .provisionals
                .open(record, self.site.max_lateness);
        }
        self.actuate(first, self.state.now, outcome);
    }

    /// Drives the readers' outputs from the records from `first` on, which were due at `made`.
    #[inline(always)]
    fn actuate(&mut self, first: usize, made: Time, outcome: &mut Outcome) {
        if let records @ [_, ..] = &outcome.records[first..] {
            (self.actuator).take(records, made.min(self.state.now), &mut outcome.outputs);
        }
    }

    /// The next instant that has something to settle.
    pub fn next_instant(&self) -> Option<Time> {
        self.next_instant_or(self.stages.later_deadline())
    }

    #[inline(always)]
    fn next_instant_or(&self, later_deadline: Option<Time>) -> Option<Time> {
        let (item, timer) = (
            self.state.reorder.earliest(),
            self.stages.locator.deadline(),
        );
        Some(Time::earliest([item, timer, later_deadline])?.max(self.state.next_instant))
    }

    fn settle_before(&mut self, watermark: Time, outcome: &mut Outcome, drain: Drain<'_>) {
        self.state.reorder.raise_watermark(watermark);
        let mut later = self.stages.later_deadline();
        while let Some(instant) = self.next_instant_or(later).filter(|&it| it < watermark) {
            self.moment.reset(instant);
            (self.state.reorder).release(&mut self.moment, |items| self.stages.preload(items));
            let counting = self.stages.locator.counting_readers(instant).into_iter();
            (self.moment.stalled).extend(counting.filter(|&it| !self.state.reorder.has_any_of(it)));
            let (first, messages) = (outcome.records.len(), outcome.ale.len());
            let is_due = later.is_some_and(|it| it <= instant);
            if self.stages.step(&mut self.moment, is_due, outcome) {
                later = self.stages.later_deadline();
                self.actuate(first, self.settling_time(instant), outcome);
            }
            self.state.next_instant = instant + INSTANT;
            if self.stages.locator.has_just_caught_up() {
                self.eager_path.start_again(
                    &self.stages,
                    &self.state.reorder,
                    instant,
                    self.settling_time(instant),
                );
            }
            if outcome.records.len() > first || outcome.ale.len() > messages {
                drain(outcome);
            }
        }
    }

    fn stop(&mut self, outcome: &mut Outcome, drain: Drain<'_>) {
        // A detector's edges go on without it, so nothing that it is waiting for is over.
        if self.site.detector.is_some() {
            return;
        }
        self.stages.manifests.stop_at(self.state.now);
        self.settle_before(self.state.now + INSTANT, outcome, drain);
        self.stages.relay(self.state.reorder.watermark(), outcome);
        let first = outcome.records.len();
        self.stages
            .provisionals
            .retract(Time::MAX, &mut outcome.records);
        self.actuate(first, self.state.now, outcome);
    }

    fn end(&mut self, outcome: &mut Outcome, drain: Drain<'_>) {
        let last = self
            .state
            .reorder
            .latest()
            .unwrap_or(Time::MIN)
            .max(self.state.now);
        // A whole millisecond later, so that a file in milliseconds gives records in milliseconds.
        let end = last + Span::from_millis(1);
        self.settle_before(end, outcome, drain);
        self.moment.reset(end);
        self.stages.finish(&mut self.moment, outcome);
        self.stages.relay(self.moment.time + INSTANT, outcome);
    }

    fn run_out(&mut self, outcome: &mut Outcome) {
        let first = outcome.records.len();
        self.stages.run_out(&mut self.moment, outcome);
        let is_match = |it: &&Record| it.identity().1 == Some(Status::Confirmed);
        self.stats.detections_after_end =
            outcome.records[first..].iter().filter(is_match).count() as u64;
    }

    fn reload(&mut self, site: Arc<Site>, outcome: &mut Outcome) {
        let old = std::mem::replace(&mut self.site, Arc::clone(&site));
        let former = |position: usize| {
            let id = old.reader_id(&site.readers[position].name);
            id.map(ReaderId::index)
        };
        // Nothing else could release a lamp that waits for such a reader to come back.
        let faulty = (self.state.health.iter().filter_map(|it| it.latest.as_ref()))
            .filter(|it| it.state != HealthState::Up)
            .filter_map(|it| it.reader.clone());
        let removed_while_faulty = Vec::from_iter(faulty.filter(|it| site.reader_id(it).is_none()));
        self.state.health = carried_over(&self.state.health, site.readers.len(), former);
        self.stats.readers = carried_over(&self.stats.readers, site.readers.len(), former);

        let discarded = self
            .state
            .reorder
            .renumber_readers(|id| site.reader_id(&old.reader(id).name));
        if discarded > 0 {
            warn!(
                reads = discarded,
                "discarded the unsettled reads of readers that were removed"
            );
        }
        self.state.next_instant = self.state.next_instant.max(self.state.reorder.watermark());
        self.upcoming = Upcoming::after(self.state.now, &site);
        self.actuator.reload(&site, &mut outcome.outputs);
        (self.stages).reload(&site, self.watermark(), self.stamp_of_arrival());
        self.eager_path
            .reload(&site, &self.stages, &self.state.reorder);
        for reader in removed_while_faulty {
            self.admit_state(
                reader,
                HealthState::Up,
                Some("it has left the configuration"),
            );
        }
    }
}

/// A list of `length` entries, each taken from its `former` position in `old` if it had one.
fn carried_over<T: Clone + Default>(
    old: &[T],
    length: usize,
    former: impl Fn(usize) -> Option<usize>,
) -> Vec<T> {
    (0..length)
        .map(|position| {
            former(position)
                .map(|former| old[former].clone())
                .unwrap_or_default()
        })
        .collect()
}
