//! A client for one connection, as a state machine with no socket or clock.
//!
//! Give it every frame that arrives and the time; send what it asks you to send; wake it when it
//! asks to be woken. It waits for the reader's greeting, reads its capabilities, collects the
//! reports that it has held, clears what other clients left behind, starts an inventory, answers
//! keepalives and notices a dead link. Tag reports and reader events are yours to read, from the
//! same frames. [`Client::access`] reads, writes, locks and kills tags while the inventory runs.
//!
//! ```no_run
#![doc = include_str!("../../examples/inventory.rs")]
//! ```

mod access;
mod catch_up;
mod description;
mod event;
mod plan;
mod request;
mod settings;
mod setup;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub use access::{Access, AccessEnd, AccessId, Accessed, Answer, MemoryRead, Refusal, Target};
pub use description::{Description, Vendor};
pub use event::{Error, Event, Inventory, Warning};
pub use settings::{Extensions, Settings, Trigger};

use crate::message::*;
use crate::parameter::*;
use crate::{Frame, Message};
use access::Accesses;
use catch_up::{CatchUp, Greeting};
use request::Request;
use setup::{Setup, Step};
use watch::Watch;

/// How long a greeting or a reply may take. Readers need seconds to stop a busy radio.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a goodbye may take.
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);
/// A shorter silence is no sign of a backlog, however short the keepalive period.
const SHORTEST_GAP: Duration = Duration::from_millis(1500);
/// Output writes whose refusal would still be noticed.
const MAX_UNANSWERED_WRITES: usize = 64;

/// The client's side of one connection. See the [module](self) for an example.
#[derive(Debug)]
pub struct Client {
    phase: Phase,
    setup: Setup,
    awaited: Option<(Step, Request)>,
    output_writes: VecDeque<(u16, Request)>,
    next_id: u32,
    keepalive: Duration,
    last_heard: Instant,
    /// When the reader was asked for a sign of life, if it has not been heard since.
    prodded: Option<Instant>,
    /// How long a silent link is kept.
    stall_patience: Option<Duration>,
    flow: Flow,
    /// Kept until the held reports have been collected. Later the clock may have been set.
    greeting: Option<Greeting>,
    /// Whether [`Event::Stalled`] has yet to be followed by [`Event::Started`].
    has_stalled: bool,
    watch: Watch,
    /// Whether the ROSpec runs, once the reader has shown it.
    is_running: Option<bool>,
    accesses: Accesses,
    round_trip: Option<Duration>,
    transmits: VecDeque<Message>,
    events: VecDeque<Event>,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Greeting { since: Instant },
    Describing,
    Described,
    Collecting,
    Starting,
    Reading,
    Closing(Request),
    Closed,
}

/// Whether what arrives is fresh.
#[derive(Clone, Copy, Debug)]
enum Flow {
    Unknown,
    Silent,
    Behind(CatchUp),
    /// The question that showed it took this long to answer.
    Steady(Duration),
}

impl Client {
    /// A client whose connection opened at `now`, whichever side dialled.
    pub fn new(now: Instant) -> Self {
        Self {
            phase: Phase::Greeting { since: now },
            setup: Setup::new(),
            awaited: None,
            output_writes: VecDeque::new(),
            next_id: 1,
            keepalive: Duration::ZERO,
            last_heard: now,
            prodded: None,
            stall_patience: None,
            flow: Flow::Unknown,
            greeting: None,
            has_stalled: false,
            watch: Watch::Settled,
            is_running: None,
            accesses: Accesses::default(),
            round_trip: None,
            transmits: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    /// Numbers requests from `id`. A different one for each connection keeps a reply that was
    /// meant for an earlier connection from being taken for a new one.
    #[must_use]
    pub fn with_first_id(self, id: u32) -> Self {
        Self {
            next_id: id,
            ..self
        }
    }

    /// Replaces whatever the reader was doing with an inventory. It does nothing before
    /// [`Event::Described`], or a second time.
    pub fn start(&mut self, settings: Settings, now: Instant) {
        if !matches!(self.phase, Phase::Described) {
            return;
        }
        (self.keepalive, self.stall_patience) = (settings.keepalive, settings.catch_up);
        if let Err(error) = self.setup.begin(settings) {
            return self.fail(error, now);
        }
        (self.phase, self.last_heard) = (Phase::Collecting, now);
        // It has no reply, and a refusal matches no request.
        self.send(EnableEventsAndReports::default(), now);
        let pause = self.setup.was_holding().then_some(catch_up::PAUSE);
        self.flow = Flow::Behind(CatchUp::new(now, pause.unwrap_or_default(), self.greeting));
        self.handle_timeout(now);
    }

    /// Sets a general-purpose output at once. It does nothing before [`Event::Described`].
    pub fn set_output(&mut self, port: u16, high: bool, now: Instant) {
        if matches!(
            self.phase,
            Phase::Described | Phase::Collecting | Phase::Starting | Phase::Reading
        ) {
            let level = GpoWriteData::default().port(port).high(high);
            let request = self.send(SetReaderConfig::default().outputs([level]), now);
            if self.output_writes.len() == MAX_UNANSWERED_WRITES {
                self.output_writes.pop_front();
            }
            self.output_writes.push_back((port, request));
        }
    }

    /// Runs operations on the tags that the inventory finds, after any access that was asked for
    /// earlier. [`Event::Accessed`] follows, at once if it is refused.
    pub fn access(&mut self, access: Access, now: Instant) -> AccessId {
        let obstacle = if !matches!(self.phase, Phase::Reading) || self.is_stalled() {
            Some(Refusal::NotReading)
        } else {
            let awaits_trigger = self.setup.has_trigger() && self.is_running != Some(true);
            awaits_trigger.then_some(Refusal::AwaitingTrigger)
        };
        let id = self.accesses.ask(access, obstacle, now, &mut self.events);
        self.run_accesses(now);
        id
    }

    /// Ends the inventory and frees the reader. [`Event::Closed`] follows within a second.
    pub fn close(&mut self, now: Instant) {
        match self.phase {
            Phase::Closing(_) | Phase::Closed => {}
            Phase::Greeting { .. } => self.end(Ok(())),
            _ => self.phase = Phase::Closing(self.say_goodbye(now)),
        }
    }

    /// Takes the next frame from the reader. Of a tag report, at most one timestamp is looked at,
    /// unless the client has operations on tags to follow.
    pub fn handle_frame(&mut self, frame: &Frame, now: Instant) {
        self.handle_activity(now);
        let header = frame.header();
        match (self.phase, header.kind) {
            (Phase::Closed, _) => {}
            (_, RoAccessReport::TYPE) => {
                self.watch.saw_report();
                self.is_running.get_or_insert(true);
                self.accesses.saw_report(frame);
            }
            (Phase::Closing(request), _) if request.is_answered_by(header) => self.end(Ok(())),
            (Phase::Closing(_), _) => {}
            (_, Keepalive::TYPE) => self.transmit(header.id, KeepaliveAck::default().into()),
            (_, ReaderEventNotification::TYPE) => {
                match frame.decode().map(|message| message.body) {
                    Ok(Body::ReaderEventNotification(event)) => {
                        self.handle_notification(event.data, now)
                    }
                    Ok(_) => {}
                    Err(error) => self.warn(Warning::Malformed(error)),
                }
            }
            _ => self.handle_reply(frame, now),
        }
        if matches!(self.phase, Phase::Collecting | Phase::Reading) {
            self.follow_backlog(frame, now);
        }
        self.run_accesses(now);
    }

    /// Notes that part of a frame has arrived, so that a long report on a slow link is not taken
    /// for silence. Calling this is optional.
    pub fn handle_activity(&mut self, now: Instant) {
        let is_long = now > self.last_heard
            && now - self.last_heard > SHORTEST_GAP.max((self.keepalive / 2).saturating_mul(3));
        let is_late = is_long && self.is_watched();
        let behind = || Flow::Behind(CatchUp::new(now, Duration::ZERO, self.greeting));
        match &mut self.flow {
            Flow::Silent => self.flow = behind(),
            Flow::Steady(_) if is_late => self.flow = behind(),
            Flow::Behind(catch_up) if is_long => catch_up.saw_gap(now),
            _ => {}
        }
        (self.last_heard, self.prodded) = (now, None);
    }

    /// Does whatever is due. It may be called at any time.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_none_or(|due| now < due) {
            return;
        }
        match self.phase {
            Phase::Greeting { .. } => return self.end(Err(Error::NoGreeting)),
            Phase::Closing(_) => return self.end(Ok(())),
            _ => {}
        }
        if self.silence_due().is_some_and(|due| due <= now) {
            self.handle_silence(now);
        }
        if self.question_due().is_some_and(|due| due <= now) {
            let request = self.ask_for_sign_of_life(now);
            if let Flow::Behind(catch_up) = &mut self.flow {
                catch_up.asked(request);
            }
        }
        if self.restart_due().is_some_and(|due| due <= now) {
            self.restart(now);
        }
        if let Some((step, request)) = self
            .awaited
            .take_if(|(_, request)| request.sent + PATIENCE <= now)
        {
            self.finish_step(step, Err(Error::NoReply(request.name())), now);
        }
        self.run_accesses(now);
    }

    /// When [`Client::handle_timeout`] is next needed.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match self.phase {
            Phase::Greeting { since } => Some(since + PATIENCE),
            Phase::Closing(request) => Some(request.sent + CLOSE_PATIENCE),
            Phase::Closed => None,
            _ => {
                let reply_due = self
                    .awaited
                    .as_ref()
                    .map(|(_, request)| request.sent + PATIENCE);
                [
                    reply_due,
                    self.silence_due(),
                    self.question_due(),
                    self.restart_due(),
                    self.accesses.due(self.transit().is_some()),
                ]
                .into_iter()
                .flatten()
                .min()
            }
        }
    }

    /// The next message to send.
    pub fn poll_transmit(&mut self) -> Option<Message> {
        // Messages are large, and after the setup they are rare.
        self.transmits.pop_front().or_else(|| {
            self.transmits = VecDeque::new();
            None
        })
    }

    /// The next thing that has happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// The quickest reply so far, which bounds the delay of the link.
    pub fn round_trip(&self) -> Option<Duration> {
        self.round_trip
    }

    /// The round trip that last showed the reader to have no backlog. It is `None` while what
    /// arrives may be old: at first, and after a silence of over 1.5 keepalive periods and 1.5 s.
    pub fn transit(&self) -> Option<Duration> {
        match self.flow {
            Flow::Steady(took) => Some(took),
            _ => None,
        }
    }

    /// Whether the connection is being kept although nothing has come since [`Event::Stalled`].
    pub fn is_stalled(&self) -> bool {
        matches!(self.flow, Flow::Silent)
            && matches!(self.phase, Phase::Collecting | Phase::Reading)
    }

    fn is_watched(&self) -> bool {
        matches!(self.phase, Phase::Reading) && !self.keepalive.is_zero()
    }

    /// Half a period after one missed keepalive the reader is asked for a sign of life, as some
    /// never send any. It has two periods to answer, even if this process was paused until then.
    fn silence_due(&self) -> Option<Instant> {
        let (since, wait) = match (self.phase, self.prodded) {
            _ if self.is_stalled() => (self.last_heard, self.stall_patience?),
            (Phase::Collecting, _) => (self.last_heard, PATIENCE),
            _ if !self.is_watched() => return None,
            (_, Some(prodded)) => (prodded, self.keepalive.saturating_mul(2)),
            (_, None) => (self.last_heard, (self.keepalive / 2).saturating_mul(3)),
        };
        since.checked_add(wait)
    }

    fn handle_silence(&mut self, now: Instant) {
        let silence = match self.phase {
            Phase::Collecting => PATIENCE,
            _ if self.prodded.is_some() => self.keepalive * 3,
            _ => {
                self.prodded = Some(self.ask_for_sign_of_life(now).sent);
                return;
            }
        };
        if self.is_stalled() || self.stall_patience.is_none() {
            return self.fail(Error::Silent(silence), now);
        }
        (self.flow, self.has_stalled) = (Flow::Silent, true);
        (self.accesses).interrupt("the reader fell silent", &mut self.events);
        self.events.push_back(Event::Stalled(silence));
    }

    fn ask_for_sign_of_life(&mut self, now: Instant) -> Request {
        self.send(setup::ask_for_sign_of_life(), now)
    }

    fn question_due(&self) -> Option<Instant> {
        match (self.phase, &self.flow) {
            (Phase::Collecting | Phase::Reading, Flow::Behind(catch_up)) => catch_up.due(),
            _ => None,
        }
    }

    fn follow_backlog(&mut self, frame: &Frame, now: Instant) {
        let Flow::Behind(catch_up) = &mut self.flow else {
            return;
        };
        if frame.header().kind == RoAccessReport::TYPE {
            catch_up.saw_report(frame);
        }
        // Timestamps that gain for ever must not keep the reader from being set up.
        let longest = self.stall_patience.unwrap_or_default().max(PATIENCE);
        let spent = now.saturating_duration_since(catch_up.began);
        let ended = catch_up.saw_frame(frame.header(), now);
        let Some(took) = ended.or((spent > longest).then_some(spent)) else {
            return;
        };
        (self.flow, self.greeting) = (Flow::Steady(took), None);
        let had_stalled = std::mem::take(&mut self.has_stalled);
        if matches!(self.phase, Phase::Collecting) {
            self.phase = Phase::Starting;
            self.proceed(now);
        } else if had_stalled {
            self.setup.announce(&mut self.events);
        }
    }

    fn restart_due(&self) -> Option<Instant> {
        self.watch
            .due()
            .filter(|_| matches!(self.phase, Phase::Reading) && self.transit().is_some())
            .filter(|_| !self.setup.has_trigger())
    }

    fn restart(&mut self, now: Instant) {
        if let Watch::Unconfirmed { repeats, .. } = self.watch {
            self.watch = Watch::Unconfirmed {
                since: now,
                repeats: repeats - 1,
            };
            self.send(setup::start_ours(), now);
        } else {
            self.watch = Watch::told_to_start(now);
            self.warn(Warning::Restarting);
            self.setup.restart();
            self.proceed(now);
        }
    }

    fn handle_notification(&mut self, data: ReaderEventNotificationData, now: Instant) {
        if let Some(attempt) = data.connection_attempt {
            if matches!(self.phase, Phase::Greeting { .. }) {
                self.greeting = Greeting::new(&data.timestamp, now);
            }
            self.handle_attempt(attempt.status, now);
        }
        if let Some(exception) = data.exception {
            self.warn(Warning::Exception(exception.message));
        }
        match data
            .ro_spec
            .filter(|spec| spec.ro_spec_id == plan::RO_SPEC_ID)
            .map(|spec| spec.event)
        {
            Some(SpecChange::STARTED) => {
                (self.watch, self.is_running) = (Watch::Settled, Some(true));
            }
            Some(SpecChange::ENDED) => {
                self.watch.saw_end(now);
                self.is_running = Some(false);
            }
            _ => {}
        }
        if data.buffer_overflow.is_some() {
            self.accesses.saw_loss("the reader's buffer overflowed");
        }
        if data.connection_close.is_some() {
            self.end(Err(Error::ClosedByReader));
        }
    }

    fn handle_attempt(&mut self, status: ConnectionStatus, now: Instant) {
        let is_first = matches!(self.phase, Phase::Greeting { .. });
        match status {
            ConnectionStatus::SUCCESS if is_first => {
                self.phase = Phase::Describing;
                self.proceed(now);
            }
            ConnectionStatus::SUCCESS => {}
            ConnectionStatus::READER_INITIATED_CONNECTION_EXISTS
            | ConnectionStatus::CLIENT_INITIATED_CONNECTION_EXISTS
                if is_first =>
            {
                self.end(Err(Error::InUse));
            }
            status if is_first && status != ConnectionStatus::ANOTHER_CONNECTION_ATTEMPTED => {
                self.end(Err(Error::Rejected));
            }
            // The user may well have tried a new connection while this one was silent.
            _ if self.has_stalled => {}
            _ => self.warn(Warning::AnotherClient),
        }
    }

    fn handle_reply(&mut self, frame: &Frame, now: Instant) {
        let header = frame.header();
        if let Some((step, request)) = self
            .awaited
            .take_if(|(_, request)| request.is_answered_by(header))
        {
            let took = now.saturating_duration_since(request.sent);
            self.round_trip = Some(self.round_trip.map_or(took, |best| best.min(took)));
            return self.finish_step(step, request.outcome(frame), now);
        }
        if let Some((owner, request)) = self.accesses.take_awaited(header) {
            let outcome = request.outcome(frame);
            return match (self.accesses).answered(owner, outcome, now, &mut self.events) {
                Ok(()) => self.proceed(now),
                Err(error) => self.fail(error, now),
            };
        }
        let write = self
            .output_writes
            .iter()
            .position(|(_, request)| request.is_answered_by(header));
        if let Some((port, request)) = write.and_then(|index| self.output_writes.remove(index))
            && let Err(Error::Refused { status, .. }) = request.outcome(frame)
        {
            self.warn(Warning::OutputRefused { port, status });
        }
    }

    fn finish_step(&mut self, step: Step, outcome: Result<Body, Error>, now: Instant) {
        match step {
            Step::Config => self.phase = Phase::Described,
            Step::Add if outcome.is_ok() => {
                self.is_running = None;
                self.setup.begin_accesses(&mut self.accesses, self.next_id);
            }
            Step::Start | Step::Arm => self.phase = Phase::Reading,
            _ => {}
        }
        match outcome {
            Ok(reply) => self.setup.succeeded(step, reply, &mut self.events),
            Err(error) => {
                if let Err(error) = self.setup.failed(step, error, &mut self.events) {
                    return self.fail(error, now);
                }
            }
        }
        self.proceed(now);
    }

    fn proceed(&mut self, now: Instant) {
        self.run_accesses(now);
        self.take_step(now);
    }

    #[inline]
    fn run_accesses(&mut self, now: Instant) {
        while !self.accesses.is_idle() {
            let is_steady = self.transit().is_some();
            match self.accesses.next(now, is_steady, &mut self.events) {
                Ok(Some((owner, body))) => {
                    let request = self.send(body, now);
                    if let Some(owner) = owner {
                        self.accesses.asked(owner, request);
                    }
                }
                Ok(None) => return self.take_step(now),
                Err(error) => return self.fail(error, now),
            }
        }
    }

    fn take_step(&mut self, now: Instant) {
        // The first tags should be read with their memory too.
        let is_held = matches!(self.phase, Phase::Starting) && self.accesses.is_asking();
        if self.awaited.is_none()
            && !is_held
            && !matches!(self.phase, Phase::Closed)
            && let Some((step, request)) = self.setup.next()
        {
            if matches!(step, Step::Start) {
                self.watch = Watch::told_to_start(now);
            }
            self.awaited = Some((step, self.send(request, now)));
        }
    }

    fn say_goodbye(&mut self, now: Instant) -> Request {
        self.end_accesses(now);
        for undo in self.setup.undo() {
            self.send(undo, now);
        }
        self.send(CloseConnection::default(), now)
    }

    fn end_accesses(&mut self, now: Instant) {
        for deletion in self.accesses.close(&mut self.events) {
            self.send(deletion, now);
        }
    }

    fn fail(&mut self, error: Error, now: Instant) {
        self.end_accesses(now);
        self.send(CloseConnection::default(), now);
        self.end(Err(error));
    }

    fn end(&mut self, outcome: Result<(), Error>) {
        self.accesses.close(&mut self.events);
        if !matches!(
            std::mem::replace(&mut self.phase, Phase::Closed),
            Phase::Closed
        ) {
            self.events.push_back(Event::Closed(outcome));
        }
    }

    fn warn(&mut self, warning: Warning) {
        if !matches!(self.phase, Phase::Closed) {
            self.events.push_back(Event::Warning(warning));
        }
    }

    fn send(&mut self, body: impl Into<Body>, now: Instant) -> Request {
        let body = body.into();
        let request = Request {
            id: self.next_id,
            kind: body.kind(),
            sent: now,
        };
        self.next_id = self.next_id.wrapping_add(1);
        self.transmit(request.id, body);
        request
    }

    fn transmit(&mut self, id: u32, body: Body) {
        self.transmits.push_back(Message {
            version: self.setup.version,
            id,
            body,
        });
    }
}
