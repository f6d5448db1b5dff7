//! The engine's thread: it takes batches from the inbox, and decides when to tick and to commit.

use std::sync::Arc;
use std::time::Duration;

use tagwarden_engine::{Arrival, Engine, Input, Outcome};
use tagwarden_model::{Body, HealthState, Record, Span, Time};
use tagwarden_site::Site;
use tagwarden_system::clock;
use tokio::sync::oneshot;
use tracing::{error, warn};

use super::commit_timer::CommitTimer;
use super::durable::{DurableEngine, notice};
use super::inbox::{Command, Reply};
use super::observer::Observer;
use super::readers::Routes;
use super::recording::Recording;
use super::submissions;
use super::{Handle, Receipt, Submission, Unavailable};

/// A backlog is worked off in commits of about this size, so that memory stays flat.
const COMMIT_BYTES: usize = 4 << 20;
const COMMIT_RECORDS: usize = 4096;

/// Under load, waking for each message and each deadline would cost more than handling them.
const SHORTEST_ROUND: Span = Span::from_millis(1);
const SHORTEST_TICK: Span = Span::from_millis(5);

pub struct Worker {
    durable: DurableEngine,
    handle: Handle,
    routes: Routes,
    recording: Recording,
    observers: Vec<Box<dyn Observer>>,
    /// What has followed from the inputs since the last commit.
    outcome: Outcome,
    replies: Vec<(Reply, Receipt)>,
    published: u64,
    /// The end of the last batch. Nothing that is still to come arrived before this.
    caught_up: Time,
    commit_timer: CommitTimer,
}

impl Worker {
    pub fn new(
        durable: DurableEngine,
        handle: &Handle,
        routes: Routes,
        recording: Recording,
    ) -> Self {
        Self {
            durable,
            handle: handle.clone(),
            routes,
            recording,
            observers: Vec::new(),
            outcome: Outcome::default(),
            replies: Vec::new(),
            published: 0,
            caught_up: Time::MIN,
            commit_timer: CommitTimer::new(),
        }
    }

    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.observers.push(observer);
    }

    /// Works until the inbox is closed, and then hands the durable engine back.
    pub fn spawn(mut self, site: Arc<Site>) -> std::io::Result<oneshot::Receiver<DurableEngine>> {
        let (done, ended) = oneshot::channel();
        std::thread::Builder::new()
            .name("engine".into())
            .spawn(move || {
                self.work(&site);
                drop(done.send(self.durable));
            })?;
        Ok(ended)
    }

    fn work(&mut self, site: &Arc<Site>) {
        let handle = self.handle.clone();
        let mut batch = handle.inbox().take(Duration::ZERO);
        let started = batch.commands.first().map_or(batch.now, |(at, _)| *at);
        self.start(site, started);
        loop {
            let (now, is_last) = (batch.now, batch.is_last);
            (handle.inbox()).work_off(batch, |at, command| self.obey(at, command));
            self.caught_up = now;
            if is_last {
                return self.stop(now);
            }
            if self.next_tick() <= now {
                self.input(now, Input::Tick);
            }
            self.routes.send(self.outcome.outputs.drain(..));
            if self.commit_timer.due() <= clock::now() {
                self.commit();
            }
            std::thread::sleep((now + SHORTEST_ROUND - clock::now()).into());
            let patience = self.next_tick().min(self.commit_timer.due()) - clock::now();
            batch = handle.inbox().take(patience.into());
        }
    }

    /// A configuration that has changed since the last run is a reload.
    fn start(&mut self, site: &Arc<Site>, at: Time) {
        let resumed_from = self.durable.resumed_from();
        if let Some(since) = resumed_from {
            self.input(since, notice(HealthState::Down, "the daemon stopped"));
        }
        self.input_after_gap(at, Input::Start);
        if self.durable.engine().site().source != site.source {
            self.input(at, Input::Reload(Arc::clone(site)));
        }
        if let Some(since) = resumed_from {
            let reason = format!("the daemon has resumed; it heard nothing since {since}");
            self.input(at, notice(HealthState::Up, reason));
        }
        self.take_notices();
        self.commit();
    }

    /// Nothing may follow [`Input::Stop`], so the last notices go before it.
    fn stop(&mut self, at: Time) {
        self.durable.report_losses();
        self.commit();
        self.input(at, Input::Stop);
        self.commit_without_notices();
    }

    fn obey(&mut self, at: Time, command: Command) {
        match command {
            Command::Input(input, reply) => {
                self.input(at, input);
                if let Some(reply) = reply {
                    self.reply_when_stored(reply, Receipt::default());
                }
            }
            Command::Submit(events, reply) => match self.durable.failure() {
                Some(reason) => drop(reply.send(Err(Unavailable::NotStored(reason.into())))),
                None => {
                    let receipt = self.submit(at, events);
                    self.reply_when_stored(reply, receipt);
                }
            },
            Command::SubmitWhole(events, reply) => {
                // The events must be judged by the clock that they would be taken at.
                self.input(at, Input::Tick);
                match submissions::objection(&self.durable, at, &events) {
                    None => return self.obey(at, Command::Submit(events, reply)),
                    refusal => drop(reply.send(Ok(Receipt {
                        refusal,
                        ..Receipt::default()
                    }))),
                }
            }
            Command::Inspect(look) => look(self.durable.engine()),
            Command::StartRecording(plan, reply) => {
                let answer = self.change_recording(|it, engine| it.start_on_demand(plan, engine));
                drop(reply.send(answer));
            }
            Command::StopRecording(reply) => {
                drop(reply.send(self.change_recording(|it, engine| it.stop(engine.now()))));
            }
            Command::ClockStep(step) => {
                let reason = format!("the system's clock jumped {step} ahead; readers reconnect");
                warn!("{reason}");
                self.input_after_gap(at, Input::Start);
                self.input(at, notice(HealthState::Up, reason));
            }
        }
        self.commit_if_heavy();
    }

    /// There is no commit in here, so that a submission is stored whole or not at all.
    fn submit(&mut self, at: Time, events: Vec<Submission>) -> Receipt {
        let (events, mut receipt) = submissions::accept(&mut self.durable, at, events);
        let earlier = self.outcome.records.len();
        for event in events {
            self.input(at, Input::Event(event));
        }
        let is_late = |record: &&Record| matches!(record.body, Body::Late(_));
        receipt.late = self.outcome.records[earlier..]
            .iter()
            .filter(is_late)
            .count();
        receipt
    }

    /// Crosses the gap a deadline at a time, so that its records need not fit in memory.
    fn input_after_gap(&mut self, at: Time, input: Input) {
        while let Some(deadline) = self.durable.engine().deadline().filter(|&due| due < at) {
            self.input(deadline, Input::Tick);
            self.commit_if_heavy();
        }
        self.input(at, input);
    }

    fn input(&mut self, at: Time, input: Input) {
        let arrival = Arrival { at, input };
        self.recording.add(&arrival, self.durable.engine().now());
        for observer in &mut self.observers {
            observer.arrival(&arrival);
        }
        let earlier = self.outcome.records.len();
        self.durable.handle(arrival, &mut self.outcome);
        let is_awaited =
            |record: &Record| matches!(record.body, Body::Detection(_) | Body::Verdict(_));
        if self.durable.uncommitted_bytes().is_none() {
            self.commit_timer.by(at);
        } else if self.outcome.records[earlier..].iter().any(is_awaited)
            || !self.outcome.ale.is_empty()
        {
            self.commit_timer.urgently();
        } else {
            self.commit_timer.soon(at);
        }
    }

    fn reply_when_stored(&mut self, reply: Reply, receipt: Receipt) {
        self.replies.push((reply, receipt));
        self.commit_timer.urgently();
    }

    fn next_tick(&self) -> Time {
        let engine = self.durable.engine();
        (engine.deadline()).map_or(Time::MAX, |due| due.max(engine.now() + SHORTEST_TICK))
    }

    fn commit_if_heavy(&mut self) {
        if self.outcome.records.len() + self.outcome.ale.len() >= COMMIT_RECORDS
            || self.durable.uncommitted_bytes() >= Some(COMMIT_BYTES)
        {
            self.commit();
        }
    }

    fn commit(&mut self) {
        self.commit_without_notices();
        self.take_notices();
    }

    fn commit_without_notices(&mut self) {
        // A lamp does not wait for the disk.
        self.routes.send(self.outcome.outputs.drain(..));
        self.flush_recording();
        self.durable.commit(clock::now());
        self.commit_timer.committed(clock::now());

        let failure = self.durable.failure();
        for (reply, receipt) in self.replies.drain(..) {
            let refusal = failure.map(|reason| Unavailable::NotStored(reason.into()));
            // The sender may have given up waiting.
            let _ = reply.send(refusal.map_or(Ok(receipt), Err));
        }
        self.publish();
    }

    /// Hands on what has just been committed.
    fn publish(&mut self) {
        let mut outcome = std::mem::take(&mut self.outcome);
        for observer in &mut self.observers {
            observer.records(&outcome.records);
        }
        self.handle.tell_clients(outcome.ale);
        let serial = self.published;
        self.published += outcome.records.len() as u64;
        self.handle.publish(serial, &mut outcome.records);
    }

    fn take_notices(&mut self) {
        for notice in self.durable.take_notices() {
            self.report(notice);
        }
    }

    fn report(&mut self, notice: Input) {
        self.input(self.caught_up.max(self.durable.engine().now()), notice);
    }

    fn flush_recording(&mut self) {
        self.recording.flush();
        if let Some(reason) = self.recording.take_news() {
            error!(
                remedy = "start another with `tagwarden record start`, or clear the warning with \
                          `tagwarden record stop`",
                "{reason}"
            );
            self.report(notice(HealthState::Degraded, reason));
        }
    }

    /// A recording that ended by itself leaves the daemon degraded until someone has seen to it.
    fn change_recording<T>(&mut self, change: impl FnOnce(&mut Recording, &Engine) -> T) -> T {
        self.flush_recording();
        let had_ended = self.recording.has_ended_by_itself();
        let answer = change(&mut self.recording, self.durable.engine());
        if had_ended && !self.recording.has_ended_by_itself() && self.durable.failure().is_none() {
            let reason = "the recording that ended early has been seen to";
            self.report(notice(HealthState::Up, reason));
        }
        answer
    }
}
