//! The engine's thread: it takes batches from the inbox, and decides when to tick and to commit.

use std::sync::Arc;
use std::time::Duration;

use tagwarden_engine::{Arrival, Engine, Input, Outcome};
use tagwarden_format::Load;
use tagwarden_model::{Body, Record, Span, Time};
use tagwarden_site::Site;
use tagwarden_system::clock;
use tagwarden_system::trouble::Kind;
use tokio::sync::oneshot;

use super::commit_timer::CommitTimer;
use super::durable::{DurableEngine, notice};
use super::inbox::{Command, Reply};
use super::observer::Observer;
use super::publisher::Publisher;
use super::readers::Routes;
use super::recording::Recording;
use super::submissions::BlockedDoors;
use super::{Handle, Receipt, Submission, Unavailable};
use super::{start, submissions};

/// A backlog is worked off in commits of about this size, so that memory stays flat.
const COMMIT_BYTES: usize = 4 << 20;

/// Troubles are looked at this often, even when nothing else happens.
const REVIEW_INTERVAL: Span = Span::from_millis(250);

/// Under load, waking for each message and each deadline would cost more than handling them.
const SHORTEST_ROUND: Span = Span::from_millis(1);
const SHORTEST_TICK: Span = Span::from_millis(5);
/// What has waited for all of `max_lateness` can wait a little more.
const SHORTEST_SETTLING_TICK: Span = Span::from_millis(25);

pub struct Worker {
    durable: DurableEngine,
    handle: Handle,
    publisher: Publisher,
    recording: Recording,
    /// What has followed from the inputs since the last commit.
    outcome: Outcome,
    replies: Vec<(Reply, Receipt)>,
    /// The end of the last batch. Nothing that is still to come arrived before this.
    caught_up: Time,
    commit_timer: CommitTimer,
    blocked_doors: BlockedDoors,
    reviewed: Time,
    /// The start is over when this has settled.
    started: Time,
    /// How far the state has been moved back in this run. If it was the clock that was wrong, it
    /// will step ahead again.
    moved_back: Span,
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
            publisher: Publisher::new(handle, routes),
            recording,
            outcome: Outcome::default(),
            replies: Vec::new(),
            caught_up: Time::MIN,
            commit_timer: CommitTimer::new(),
            blocked_doors: BlockedDoors::default(),
            reviewed: Time::MIN,
            started: Time::MIN,
            moved_back: Span::ZERO,
        }
    }

    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.publisher.observers.push(observer);
    }

    /// Works until the inbox is closed, and then hands the durable engine back.
    pub fn spawn(mut self, site: Arc<Site>) -> std::io::Result<oneshot::Receiver<DurableEngine>> {
        let (done, ended) = oneshot::channel();
        std::thread::Builder::new()
            .name("engine".into())
            .spawn(move || {
                let handle = self.handle.clone();
                handle.inbox().with_heartbeat(|| self.work(&site));
                drop(done.send(self.durable));
            })?;
        Ok(ended)
    }

    fn work(&mut self, site: &Arc<Site>) {
        let handle = self.handle.clone();
        let mut batch = handle.inbox().take(Duration::ZERO, false);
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
            self.publisher.order(&mut self.outcome);
            if !(self.reviewed..self.reviewed + REVIEW_INTERVAL).contains(&now) {
                self.review(now);
            }
            if self.commit_timer.due() <= clock::now() {
                self.commit();
            }
            // The clock may have stepped back since `now`, so every wait has a bound.
            std::thread::sleep(
                (now + SHORTEST_ROUND - clock::now())
                    .min(SHORTEST_ROUND)
                    .into(),
            );
            let patience = self.next_tick().min(self.commit_timer.due()) - clock::now();
            let reads_can_wait = self.reads_can_wait(patience);
            batch = (handle.inbox()).take(patience.min(REVIEW_INTERVAL).into(), reads_can_wait);
        }
    }

    fn start(&mut self, site: &Arc<Site>, at: Time) {
        let publish = &mut |part| self.publisher.publish(part);
        let news = self.durable.finish_recovery(&mut self.outcome, publish);
        self.commit();
        (self.handle.clients().subscribers).resume(self.durable.engine(), &self.handle);
        for Arrival { at, input } in
            start::inputs(self.durable.engine(), site, at, self.durable.troubles())
        {
            self.input(at, input);
        }
        if let Some(news) = news {
            self.input(at, news);
        }
        (self.caught_up, self.started) = (at, at);
        self.tell_troubles(false);
        self.commit();
    }

    /// Nothing may follow the last input, so the last notices go before it. With a store, what is
    /// pending stays so: settling it would make late whatever is still on its way.
    fn stop(&mut self, at: Time) {
        self.commit();
        self.tell_troubles(true);
        if self.durable.store().is_some() {
            self.input(at, Input::Mark);
            self.input(at, Input::Cut);
        } else {
            self.input(at, Input::Stop);
        }
        self.commit();
    }

    fn review(&mut self, now: Time) {
        self.reviewed = now;
        if self.durable.engine().watermark() > self.started {
            self.durable.note_started();
        }
        self.durable.outbox().review();
        submissions::review(&self.durable);
        self.blocked_doors.review(&self.durable);
        self.tell_troubles(false);
    }

    fn tell_troubles(&mut self, is_last: bool) {
        let at = self.caught_up.max(self.durable.engine().now());
        for (state, reason) in self.durable.troubles().take_notices(at, is_last) {
            self.input(at, notice(state, reason));
        }
    }

    fn obey(&mut self, at: Time, command: Command) {
        match command {
            Command::Input(input, reply) => {
                self.input(at, input);
                if let Some(reply) = reply {
                    self.reply_when_stored(reply, Receipt::default());
                }
            }
            Command::Reads(reader, reads) => {
                let reads = reads.load();
                self.input(at, Input::Reads { reader, reads });
            }
            Command::Posted(id, inputs, reply) => {
                let receipt = self.take_message(at, id, inputs);
                self.reply_when_stored(reply, receipt);
            }
            Command::Submit(events, reply) => {
                match submissions::hindrance(&self.durable, &events) {
                    Some(hindrance) => drop(reply.send(Err(hindrance))),
                    None => {
                        let receipt = self.submit(at, events);
                        self.reply_when_stored(reply, receipt);
                    }
                }
            }
            Command::SubmitWhole(events, reply) => {
                // The events must be judged by the clock that they would be taken at.
                self.input(at, Input::Tick);
                match submissions::objection(&self.durable, at, &events) {
                    None => return self.obey(at, Command::Submit(events, reply)),
                    Some(refusal) => {
                        self.blocked_doors.note(refusal.blockage);
                        let refusal = Some(refusal.cause);
                        drop(reply.send(Ok(Receipt {
                            refusal,
                            ..Receipt::default()
                        })));
                    }
                }
            }
            Command::Commit(reply) => {
                self.durable.empty_tail_next();
                self.reply_when_stored(reply, Receipt::default());
            }
            Command::Inspect(look) => look(self.durable.engine()),
            Command::StartRecording(plan, reply) => {
                let answer = self.change_recording(|it, engine| it.start_on_demand(plan, engine));
                drop(reply.send(answer));
            }
            Command::StopRecording(reply) => {
                drop(reply.send(self.change_recording(|it, engine| it.stop(engine.now()))));
            }
            Command::ClockStep(step) => self.follow_clock(at, step),
            Command::Pause(length) => self.note_pause(at, length),
        }
        if self.durable.uncommitted_bytes() >= COMMIT_BYTES {
            self.commit();
        }
    }

    /// A step back takes the state along, and so does a step ahead that only undoes one. Any
    /// further is time in which nothing was heard.
    fn follow_clock(&mut self, at: Time, step: Span) {
        let by = step.min(self.moved_back);
        let from = at - (step - by);
        if by != Span::ZERO {
            self.input(from, start::shift(by, self.durable.troubles()));
        }
        self.input(
            self.durable.engine().now(),
            Input::Downtime { from, until: at },
        );
        self.input(at, Input::Start);
        if step > by {
            let message = format!(
                "the system's clock jumped {step} ahead; readers reconnect, and windows that ran out meanwhile have closed"
            );
            let remedy = "check that the clock is right, and keep it so with NTP";
            (self.durable.troubles()).lose(1, |_| Kind::Clock.trouble("ahead", &message, remedy));
        }
        self.caught_up = at;
        self.commit();
    }

    /// What was sent during a pause is late, unless the engine would have waited that long anyway.
    fn note_pause(&mut self, until: Time, length: Span) {
        if length > self.durable.engine().site().max_lateness {
            let from = until - length;
            self.input(self.durable.engine().now(), Input::Downtime { from, until });
            let message = format!(
                "the daemon stood still for {length}, so what was sent meanwhile may be late"
            );
            let remedy = "check the machine's load and swap, and whether it was paused";
            (self.durable.troubles()).lose(1, |_| Kind::Clock.trouble("pause", &message, remedy));
        }
    }

    /// The id is noted last, so that a crash part-way repeats reads rather than loses them.
    fn take_message(&mut self, at: Time, id: Option<u128>, inputs: Vec<Input>) -> Receipt {
        let is_repeat = id.is_some_and(|id| self.durable.has_seen_message(id));
        for input in inputs {
            if !is_repeat || matches!(input, Input::Link { .. }) {
                self.input(at, input);
            }
        }
        self.durable.note_message(id);
        Receipt {
            duplicates: is_repeat.into(),
            ..Receipt::default()
        }
    }

    /// Each id is noted with its event, since a flood of records may be committed part-way.
    fn submit(&mut self, at: Time, events: Vec<Submission>) -> Receipt {
        let mut receipt = Receipt::default();
        let refused_before = self.durable.engine().stats().refused();
        for submission in events {
            if (submission.id.as_ref()).is_none_or(|id| self.durable.is_first_sight(id)) {
                receipt.accepted += 1;
                let refused = self.durable.engine().stats().refused_notices;
                self.input(at, Input::Event(submission.dated(at).into()));
                let stats = self.durable.engine().stats();
                if stats.refused_notices > refused {
                    self.blocked_doors.note(stats.last_blockage.clone());
                }
            } else {
                receipt.duplicates += 1;
            }
        }
        receipt.late = (self.durable.engine().stats().refused() - refused_before) as usize;
        receipt
    }

    fn input(&mut self, at: Time, input: Input) {
        if let Input::Shift(by) = input {
            (self.moved_back, self.started) = (self.moved_back - by, self.started + by);
        }
        let is_tick = matches!(input, Input::Tick);
        let arrival = Arrival { at, input };
        self.recording.add(&arrival, self.durable.engine().now());
        for observer in &mut self.publisher.observers {
            observer.arrival(&arrival);
        }
        let mut earlier = self.outcome.records.len();
        self.durable
            .handle(arrival, &mut self.outcome, &mut |part| {
                earlier = 0;
                self.publisher.publish(part);
            });
        let made = &self.outcome.records[earlier..];
        let is_awaited =
            |record: &Record| matches!(record.body, Body::Detection(_) | Body::Verdict(_));
        if self.durable.store().is_none() {
            self.commit_timer.by(at);
        } else if made.iter().any(is_awaited) || !self.outcome.ale.is_empty() {
            self.commit_timer.urgently();
        } else if !(is_tick && made.is_empty()) {
            self.commit_timer
                .soon(at, self.durable.engine().site().commit_within);
        }
    }

    fn reply_when_stored(&mut self, reply: Reply, receipt: Receipt) {
        self.replies.push((reply, receipt));
        self.commit_timer.urgently();
    }

    /// As a rule reads only have to settle, and need not wake an engine that will soon wake anyway.
    fn reads_can_wait(&self, patience: Span) -> bool {
        let engine = self.durable.engine();
        patience <= SHORTEST_SETTLING_TICK.min(engine.site().commit_within)
            && !engine.needs_reads_at_once()
    }

    fn next_tick(&self) -> Time {
        let engine = self.durable.engine();
        let at = |due: Option<Time>, rest| due.map_or(Time::MAX, |it| it.max(engine.now() + rest));
        at(engine.eager_deadline(), SHORTEST_TICK)
            .min(at(engine.deadline(), SHORTEST_SETTLING_TICK))
    }

    fn commit(&mut self) {
        // A lamp does not wait for the disk.
        self.publisher.order(&mut self.outcome);
        self.flush_recording();
        self.durable.commit(clock::now());
        (self.commit_timer).committed(clock::now(), self.durable.engine().site().commit_within);

        let failure = self.durable.failure();
        for (reply, receipt) in self.replies.drain(..) {
            let refusal = failure.map(|reason| Unavailable::NotStored(reason.into()));
            // The sender may have given up waiting.
            let _ = reply.send(refusal.map_or(Ok(receipt), Err));
        }
        self.publisher.publish(std::mem::take(&mut self.outcome));
    }

    fn flush_recording(&mut self) {
        self.recording.flush();
        if let Some(reason) = self.recording.take_news() {
            self.durable.troubles().raise(Kind::Recording.trouble(
                "",
                reason,
                "start another with `tagwarden record start`, or clear the warning with \
                 `tagwarden record stop`",
            ));
        }
    }

    /// A recording that ended by itself leaves the daemon degraded until someone has seen to it.
    fn change_recording<T>(&mut self, change: impl FnOnce(&mut Recording, &Engine) -> T) -> T {
        self.flush_recording();
        self.tell_troubles(false);
        let answer = change(&mut self.recording, self.durable.engine());
        if !self.recording.has_ended_by_itself() {
            let news = "the recording that ended early has been seen to";
            self.durable.troubles().clear(Kind::Recording, "", news);
        }
        answer
    }
}
