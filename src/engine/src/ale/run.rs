//! A specification that somebody wants: its cycles, one after another, and who hears of them.
//!
//! A cycle that ends by the clock does not hold the reads of its last instant, which go to the
//! next. One that a stimulus or a tag ends does hold them, since they may be why it ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_format::{mirrors, v2};
use tagwarden_model::{Cause, Condition, Memory, Name, Read, Report, Seen, Spec, Ticket, Time};
use tagwarden_site::Site;
use tagwarden_site::ale::TmSpecs;
use tagwarden_site::ale::plan::Plan;
use tagwarden_site::ale::readers::Sources;
use tagwarden_site::ale::select::{Member, Selector, Tags};
use tagwarden_site::ale::trigger::{Stimulus, fired};

use super::cycle::Cycle;
use super::schedule::Schedule;
use super::smoothing::Smoother;
use super::wiring::{Lane, Watched};
use super::{Message, Products};
use crate::locate::Locator;
use crate::memory::Memories;

#[derive(Clone, PartialEq)]
pub struct Definition {
    pub spec: Arc<Spec>,
    pub sources: Sources,
    /// Those that define its fields.
    pub tm_specs: TmSpecs,
}

#[derive(Clone, Default)]
pub struct Audience {
    /// The specification is the configuration's, so its reports are records.
    pub site: bool,
    pub subscribers: BTreeSet<String>,
    pub polls: Vec<Ticket>,
}

impl Audience {
    pub fn is_empty(&self) -> bool {
        !self.site && self.subscribers.is_empty() && self.polls.is_empty()
    }
}

#[derive(Clone)]
pub struct RunState {
    /// Empty for an `immediate` call.
    pub name: Name,
    pub definition: Definition,
    pub audience: Audience,
    cycle: Option<Cycle>,
    schedule: Schedule,
    prior: Arc<Vec<Member>>,
    /// Empty unless a report needs it.
    prior_memory: BTreeMap<Epc, Arc<Memory>>,
    prior_uncertain: bool,
    /// One for each of the definition's smoothed sources.
    smoothers: Vec<Smoother>,
}

pub struct Run {
    pub state: RunState,
    pub plan: Plan,
    pub watched: Watched,
}

/// What a run needs from around it while it steps.
pub struct Context<'a> {
    pub now: Time,
    /// The latest instant at which anything happened.
    pub quiet_since: Time,
    pub locator: &'a Locator,
    pub memories: &'a Memories,
    pub products: &'a mut Products,
}

impl Run {
    pub fn new(
        name: Name,
        definition: Definition,
        audience: Audience,
        site: &Site,
        now: Time,
    ) -> Self {
        let state = RunState {
            name,
            smoothers: smoothers(&definition.sources),
            definition,
            audience,
            cycle: None,
            schedule: Schedule::default(),
            prior: Arc::default(),
            prior_memory: BTreeMap::new(),
            prior_uncertain: false,
        };
        let mut run = Self::resume(state, site);
        run.state.schedule.request(now, &run.plan);
        run
    }

    pub fn resume(state: RunState, site: &Site) -> Self {
        Self {
            plan: Plan::of(&state.definition.spec, site, &state.definition.tm_specs),
            watched: Watched::of(&state.definition.sources, site),
            state,
        }
    }

    /// Changes where tags come from, in the middle of a cycle if need be.
    pub fn set_sources(&mut self, sources: Sources, site: &Site) {
        if sources.smoothed != self.state.definition.sources.smoothed {
            self.state.smoothers = smoothers(&sources);
        }
        self.watched = Watched::of(&sources, site);
        self.state.definition.sources = sources;
    }

    pub fn deadline(&self) -> Option<Time> {
        let boundary = match &self.state.cycle {
            Some(cycle) => cycle.due(&self.plan).map(|(time, _)| time),
            None => self.state.schedule.deadline(),
        };
        self.state
            .smoothers
            .iter()
            .filter_map(Smoother::deadline)
            .chain(boundary)
            .min()
    }

    pub fn is_asleep(&self) -> bool {
        self.state.schedule.is_asleep()
    }

    /// Does what the clock asks for.
    pub fn advance(&mut self, context: &mut Context<'_>) {
        self.state.schedule.wake(
            context.now,
            context.quiet_since,
            &self.state.name,
            &self.plan,
        );
        self.end_if_due(context);
        let RunState {
            smoothers, cycle, ..
        } = &mut self.state;
        for smoother in smoothers {
            smoother.advance(context.now, |epc, seen| {
                if let Some(cycle) = cycle {
                    cycle.add(epc, seen, context.now, &self.plan, context.memories);
                }
            });
        }
        while self.begin_if_due(context) {
            self.end_if_due(context);
        }
    }

    fn end_if_due(&mut self, context: &mut Context<'_>) {
        let due = self
            .state
            .cycle
            .as_ref()
            .and_then(|cycle| cycle.due(&self.plan));
        if let Some((end, cause)) = due.filter(|(end, _)| *end <= context.now) {
            self.end(end, cause, context);
        }
    }

    fn begin_if_due(&mut self, context: &Context<'_>) -> bool {
        let due = self.state.schedule.take_due(context.now);
        due.map(|(start, cause)| self.begin(start, cause, context))
            .is_some()
    }

    pub fn begin_if_fired(&mut self, stimuli: &[Stimulus], context: &Context<'_>) {
        if self.state.cycle.is_none()
            && let Some(cause) = fired(&self.plan.start_triggers, stimuli)
        {
            self.state.schedule.cancel();
            self.begin(context.now, cause, context);
        }
    }

    /// Ends the cycle if what happened at this instant calls for it. A stimulus that both stops
    /// and starts cycles ends one and begins the next.
    pub fn conclude(&mut self, stimuli: &[Stimulus], context: &mut Context<'_>) {
        let Some(cycle) = &self.state.cycle else {
            return;
        };
        let stopped =
            fired(&self.plan.stop_triggers, stimuli).filter(|_| cycle.start < context.now);
        let Some(cause) = stopped
            .clone()
            .or(cycle.has_data.then(|| Condition::DataAvailable.into()))
        else {
            return;
        };
        self.end(context.now, cause, context);
        if stopped.is_some() {
            self.begin_if_fired(stimuli, context);
        }
        self.begin_if_due(context);
    }

    /// Takes a read. Says whether the run must be looked at again before this instant is over.
    #[inline]
    pub fn hear(&mut self, lane: Lane, read: &Read, memories: &Memories) -> bool {
        let counts = match lane {
            Lane::Smoothed(position) => self.state.smoothers[position].hear(read),
            Lane::Direct | Lane::Times => true,
        };
        let Some(cycle) = self.state.cycle.as_mut().filter(|_| counts) else {
            return false;
        };
        let seen = Seen {
            first: read.first_seen.max(cycle.start).min(read.time),
            last: read.time,
        };
        match lane {
            Lane::Times => cycle.note_time(&read.epc, seen),
            _ => cycle.add(&read.epc, seen, read.time, &self.plan, memories),
        }
        // A tag's memory may be read some time after its EPC. One that is carried over from the
        // last cycle is data only if it did not pass the filters then.
        if read.memory.is_some() && self.plan.when_data_available && cycle.has(&read.epc) {
            let (epc, state) = (&read.epc, (&self.state.prior, &self.state.prior_memory));
            let was_there = state.0.binary_search_by(|(it, _)| it.cmp(epc)).is_ok();
            let passed = |it: &Selector| it.passes(epc, state.1.get(epc).map(Arc::as_ref));
            let is_carried = matches!(lane, Lane::Smoothed(_)) && was_there;
            if !(is_carried && self.plan.selectors.iter().any(passed)) {
                cycle.look_for_data(epc, &self.plan, memories);
            }
        }
        cycle.has_data
    }

    /// A tag has come into one of the run's places.
    pub fn note_arrival(&mut self, epc: &Epc, now: Time, memories: &Memories) -> bool {
        self.state.cycle.as_mut().is_some_and(|cycle| {
            cycle.note_news(epc, now, &self.plan, memories);
            cycle.has_data
        })
    }

    /// Ends the run: a cycle under way is reported, and waiting polls are answered.
    pub fn terminate(&mut self, condition: Condition, context: &mut Context<'_>) {
        if self
            .state
            .cycle
            .as_ref()
            .is_some_and(|cycle| cycle.start < context.now)
        {
            return self.end(context.now, condition.into(), context);
        }
        let report = self.empty_report(
            (context.now, condition.into()),
            (context.now, condition.into()),
        );
        self.deliver(report, context.products);
    }

    fn begin(&mut self, start: Time, cause: Cause, context: &Context<'_>) {
        let mut cycle = Cycle::new(start, cause, &self.plan);
        let observed = || self.state.smoothers.iter().flat_map(Smoother::observed);
        for (epc, seen) in observed() {
            cycle.carry(epc, seen);
        }
        // A tag that is simply still there is no data, or cycles would follow each other for ever.
        if self.plan.when_data_available {
            let located = self.watched.located(context.locator);
            for epc in located.iter().chain(observed().map(|(epc, _)| epc)) {
                if self
                    .state
                    .prior
                    .binary_search_by(|(known, _)| known.cmp(epc))
                    .is_err()
                {
                    cycle.note_news(epc, start, &self.plan, context.memories);
                }
            }
        }
        self.state.cycle = Some(cycle);
    }

    fn end(&mut self, end: Time, cause: Cause, context: &mut Context<'_>) {
        let Some(mut cycle) = self.state.cycle.take() else {
            return;
        };
        let current = cycle.take_members(self.watched.located(context.locator));
        let uncertain = cycle.overflowed
            || self.state.smoothers.iter().any(Smoother::is_full)
            || self.watched.was_blind(context.locator, cycle.start, end);

        let mut report = self.empty_report((cycle.start, cycle.initiation), (end, cause));
        report.uncertain = uncertain;
        let mut memory = BTreeMap::new();
        if self.plan.selectors.iter().any(Selector::needs_memory) {
            let known = |(epc, _): &Member| Some((epc.clone(), context.memories.of(epc)?.clone()));
            memory = current.iter().filter_map(known).collect();
        }
        let [these, prior] = [
            (&current, &memory),
            (&self.state.prior, &self.state.prior_memory),
        ]
        .map(|(members, memory)| Tags { members, memory });
        for selector in &self.plan.selectors {
            if let Some(set) = selector.report(these, prior) {
                report.uncertain |= selector.looks_back() && self.state.prior_uncertain;
                report.reports.push(set);
            }
        }
        self.deliver(report, context.products);

        let schedule = &mut self.state.schedule;
        if !self.state.audience.is_empty() {
            schedule.follow(cycle.start, end, &self.plan);
        }
        if current == *self.state.prior {
            schedule.note_repetition(current.len(), context.quiet_since);
        }
        self.state.prior = Arc::new(current);
        self.state.prior_memory = memory;
        self.state.prior_uncertain = uncertain;
    }

    fn empty_report(
        &self,
        (start, initiation): (Time, Cause),
        (end, termination): (Time, Cause),
    ) -> Report {
        let spec = &self.state.definition.spec;
        Report {
            spec: self.state.name.clone(),
            start,
            end,
            initiation,
            termination,
            uncertain: false,
            reports: Vec::new(),
            included_spec: spec.include_spec.then(|| Arc::clone(spec)),
        }
    }

    /// Only polls get a result whose reports have all been left out.
    fn deliver(&mut self, report: Report, products: &mut Products) {
        let audience = &mut self.state.audience;
        let report = Arc::new(report);
        let answer = |ticket| Message::Answer(ticket, Ok(Some(Arc::clone(&report))));
        products
            .messages
            .extend(audience.polls.drain(..).map(answer));
        if report.reports.is_empty() {
            return;
        }
        let notify = |uri: &String| Message::Notification {
            uri: uri.clone(),
            report: Arc::clone(&report),
        };
        products
            .messages
            .extend(audience.subscribers.iter().map(notify));
        if audience.site {
            products.reports.push(Arc::unwrap_or_clone(report));
        }
    }
}

fn smoothers(sources: &Sources) -> Vec<Smoother> {
    sources
        .smoothed
        .iter()
        .map(|(settings, _)| Smoother::new(*settings))
        .collect()
}

mirrors! {
    struct v2::Definition => Definition { spec, sources, tm_specs }
    struct v2::Audience => Audience { site, subscribers, polls }
    struct v2::AleRun => RunState {
        name, definition, audience, cycle, schedule, prior, prior_uncertain, smoothers, prior_memory,
    }
}
