//! The engine's stage: it gives each settled instant to the runs that it concerns.

use std::collections::VecDeque;
use std::sync::Arc;

use tagwarden_format::{Checkpoint, Error, Load, Save, Writer, mirrors, v2};
use tagwarden_model::{Call, Condition, Detection, Fact, Moment, Relation, Ticket, Time};
use tagwarden_site::Site;
use tagwarden_site::ale::trigger::Stimulus;

use super::directory::Directory;
use super::orders::Order;
use super::run::{Context, Run, RunState};
use super::wiring::{Lane, Wiring};
use super::{Message, Products};
use crate::locate::Locator;
use crate::memory::Memories;

pub struct Cycles {
    site: Arc<Site>,
    requests: Requests,
    /// In the order in which they were requested.
    runs: Vec<Run>,
    wiring: Wiring,
    /// Never later than the next thing to do, though a read may have made it too early.
    deadline: Option<Time>,
    /// The very next moment matters, whenever it comes.
    alert: bool,
}

#[derive(Clone, Default)]
struct Requests {
    directory: Directory,
    /// In order of time.
    orders: VecDeque<(Time, Order)>,
    /// The configuration's reports begin with the first moment.
    begun: bool,
    /// The latest instant with an input or an event.
    quiet_since: Time,
}

mirrors! {
    struct v2::AleRequests => Requests { directory, orders, begun, quiet_since }
}

impl Cycles {
    pub fn new(site: &Arc<Site>) -> Self {
        let requests = Requests {
            directory: Directory::new(site),
            ..Requests::default()
        };
        Self::assemble(site, requests, Vec::new())
    }

    pub fn save(&self, out: &mut Writer<'_>) {
        out.section([v2::AleRequests::save(&self.requests)]);
        out.section(self.runs.iter().map(|run| v2::AleRun::save(&run.state)));
    }

    /// If the state was saved under another configuration, [`Self::reload`] must follow.
    pub fn restore(site: &Arc<Site>, stored: &Checkpoint) -> Result<Self, Error> {
        let requests = stored.required::<v2::AleRequests>()?.load();
        Ok(Self::assemble(
            site,
            requests,
            stored.all::<v2::AleRun>()?.load(),
        ))
    }

    fn assemble(site: &Arc<Site>, requests: Requests, runs: Vec<RunState>) -> Self {
        let runs = Vec::from_iter(runs.into_iter().map(|run| Run::resume(run, site)));
        let mut cycles = Self {
            site: Arc::clone(site),
            requests,
            wiring: Wiring::of(&runs, site),
            runs,
            deadline: None,
            alert: false,
        };
        cycles.plan_ahead();
        cycles
    }

    /// Specifications that have not changed keep their cycles and prior sets. The others change
    /// over at `at`.
    pub fn reload(&mut self, site: &Arc<Site>, at: Time) {
        let orders = self.requests.directory.reconfigure(site);
        if self.requests.begun {
            self.requests
                .orders
                .extend(orders.into_iter().map(|order| (at, order)));
        }
        let runs = self.runs.drain(..).map(|run| run.state).collect();
        let requests = std::mem::take(&mut self.requests);
        *self = Self::assemble(site, requests, runs);
    }

    pub fn directory(&self) -> &Directory {
        &self.requests.directory
    }

    /// Takes a call that has just arrived, and takes effect at `at`.
    pub fn call(&mut self, at: Time, ticket: Ticket, call: Call, messages: &mut Vec<Message>) {
        let gets_a_report = matches!(call, Call::Poll { .. } | Call::Immediate { .. });
        // Cycles that ended before the call are still to be delivered, and a caller expects that
        // to be over when it has its answer.
        let ends_deliveries = match &call {
            Call::Undefine { name } => self
                .directory()
                .subscribers(name, &self.site)
                .is_ok_and(|uris| !uris.is_empty()),
            call => matches!(call, Call::Unsubscribe { .. }),
        };
        let mut orders = match self.requests.directory.judge(ticket, call, &self.site) {
            Ok(orders) => orders,
            Err(fault) => return messages.push(Message::Answer(ticket, Err(fault))),
        };
        if ends_deliveries {
            orders.push(Order::Confirm(ticket));
        } else if !gets_a_report {
            messages.push(Message::Answer(ticket, Ok(None)));
        }
        self.requests
            .orders
            .extend(orders.into_iter().map(|order| (at, order)));
        self.plan_ahead();
    }

    pub fn deadline(&self) -> Option<Time> {
        self.deadline
    }

    /// Whether a step would do nothing, as at a site that has no reports.
    #[inline]
    pub fn is_idle(&self, moment: &Moment) -> bool {
        self.runs.is_empty() && !self.is_due(moment)
    }

    #[inline]
    fn is_due(&self, moment: &Moment) -> bool {
        self.alert || moment.started || self.deadline.is_some_and(|due| due <= moment.time)
    }

    /// `detected` holds the matches that are confirmed at this instant.
    #[inline]
    pub fn step(
        &mut self,
        moment: &Moment,
        detected: &[Detection],
        locator: &Locator,
        memories: &Memories,
        products: &mut Products,
    ) {
        if self.is_idle(moment) {
            return;
        }
        let is_due = self.is_due(moment);
        let is_empty =
            moment.reads.is_empty() && moment.signals.is_empty() && moment.events.is_empty();
        let has_orders = self
            .requests
            .orders
            .front()
            .is_some_and(|(at, _)| *at <= moment.time);
        if !is_empty || moment.started || has_orders {
            self.requests.quiet_since = moment.time;
        }
        let mut context = Context {
            now: moment.time,
            quiet_since: self.requests.quiet_since,
            locator,
            memories,
            products,
        };
        let mut stimuli = Vec::new();
        if is_due {
            self.advance(moment, &mut stimuli, &mut context);
        }
        if self.wiring.has_triggers {
            stimuli.extend(moment.events.iter().filter_map(|event| match &event.fact {
                Fact::Gpi { input, level } => Some(Stimulus::Gpi(input.clone(), *level)),
                _ => None,
            }));
            stimuli.extend(
                detected
                    .iter()
                    .map(|detection| Stimulus::Rule(detection.rule.clone())),
            );
        }
        if !stimuli.is_empty() {
            self.runs
                .iter_mut()
                .for_each(|run| run.begin_if_fired(&stimuli, &context));
        }
        let has_data = self.feed(moment, memories);
        if is_due || has_data || !stimuli.is_empty() {
            self.runs
                .iter_mut()
                .for_each(|run| run.conclude(&stimuli, &mut context));
            if self.remove_unwanted() {
                self.wiring = Wiring::of(&self.runs, &self.site);
            }
            self.plan_ahead();
        }
    }

    /// The end of a replay: every open cycle is reported as it stands.
    pub fn finish(
        &mut self,
        now: Time,
        locator: &Locator,
        memories: &Memories,
        products: &mut Products,
    ) {
        let mut context = Context {
            now,
            quiet_since: now,
            locator,
            memories,
            products,
        };
        for mut run in self.runs.drain(..) {
            run.advance(&mut context);
            run.terminate(Condition::Unrequest, &mut context);
        }
        self.wiring = Wiring::of(&self.runs, &self.site);
        self.plan_ahead();
    }

    /// Runs the timers, and then the orders, whose time has come.
    fn advance(&mut self, moment: &Moment, stimuli: &mut Vec<Stimulus>, context: &mut Context<'_>) {
        let mut orders = Vec::new();
        if !std::mem::replace(&mut self.requests.begun, true) {
            orders.extend(self.requests.directory.site_requests(&self.site));
        }
        while let Some((_, order)) = self
            .requests
            .orders
            .pop_front_if(|(at, _)| *at <= moment.time)
        {
            orders.push(order);
        }
        for run in &mut self.runs {
            // The connections that were waiting for an answer ended with the last process.
            if moment.started {
                run.state.audience.polls.clear();
            }
            run.advance(context);
        }
        if orders.is_empty() {
            return;
        }
        for order in orders {
            order.apply(&mut self.runs, stimuli, &self.site, context);
        }
        self.remove_unwanted();
        self.runs.iter_mut().for_each(|run| run.advance(context));
        self.wiring = Wiring::of(&self.runs, &self.site);
    }

    /// Hands out the moment's reads and arrivals. Says whether they end some cycle.
    #[inline]
    fn feed(&mut self, moment: &Moment, memories: &Memories) -> bool {
        let mut has_data = false;
        for sighting in &moment.reads {
            for &(position, lane) in self.wiring.routes(sighting.antenna()) {
                let run = &mut self.runs[position];
                has_data |= run.hear(lane, &sighting.read, memories);
                if matches!(lane, Lane::Smoothed(_)) {
                    self.deadline = Time::earliest([self.deadline, run.deadline()]);
                }
            }
        }
        for event in &moment.events {
            if let Fact::Place {
                tag,
                relation: Relation::Inside,
                place,
            } = &event.fact
            {
                for &position in self.wiring.awaiting(place) {
                    has_data |= self.runs[position].note_arrival(tag, moment.time, memories);
                }
            }
        }
        has_data
    }

    /// Says whether any run was removed, which leaves the wiring out of date.
    fn remove_unwanted(&mut self) -> bool {
        let before = self.runs.len();
        self.runs.retain(|run| !run.state.audience.is_empty());
        self.runs.len() < before
    }

    fn plan_ahead(&mut self) {
        let next_order = self.requests.orders.front().map(|(at, _)| *at);
        self.deadline = self
            .runs
            .iter()
            .filter_map(Run::deadline)
            .chain(next_order)
            .min();
        self.alert = !self.requests.begun || self.runs.iter().any(Run::is_asleep);
    }
}
