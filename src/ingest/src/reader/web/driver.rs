//! Keeps a reader's link, takes its messages, and says whether it is up.
//!
//! A reader with a heartbeat is down when that stops. One without cannot be told from one that has
//! no tags in view, so the driver vouches for it for as long as its messages could arrive.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tagwarden_engine::Input;
use tagwarden_model::{ReaderOrder, Signal, Span, Time};
use tagwarden_site::{Endpoint, Reader, ReaderProtocol};
use tagwarden_system::clock::now;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};
use tracing::info;

use super::control::Control;
use super::post::{Handover, Parcel, Post};
use super::subscribe::Subscription;
use super::translate::Translator;
use super::{Letterbox, Note, Notes, Tally, WebWiring};
use crate::reader::facts::add_bad_frames;
use crate::reader::task::{Driver, Task};
use crate::vendor::Batch;

const TICK: Duration = Duration::from_millis(500);
/// The least silence that counts as a loss, and the least wait for the first message.
const SHORTEST_SILENCE: Span = Span::from_secs(4);
const FIRST_SILENCE: Span = Span::from_secs(10);
/// How long the last orders for lamps may hold up a stop.
const PARTING: Duration = Duration::from_secs(1);

pub struct WebDriver {
    reader: Reader,
    wiring: WebWiring,
    translator: Translator,
    /// The level that each output should have.
    lamps: watch::Sender<BTreeMap<u16, bool>>,
    /// Whether messages can arrive, and the reader has been started if the daemon starts it.
    is_linked: bool,
    has_been_heard: bool,
    silent_since: Instant,
    /// What the reader was last said to be degraded for.
    advised: Option<String>,
}

impl Driver for WebDriver {
    async fn connect_and_read(&mut self, task: &mut Task) -> Result<(), String> {
        let control = Control::of(&self.reader).map_err(|error| format!("{error:#}"))?;
        let (notes, noted) = mpsc::channel(16);
        let link = Link {
            reader: self.reader.clone(),
            site: Arc::clone(&self.wiring.site.borrow()),
            letterbox: self.wiring.letterbox.clone(),
            notes: Notes(notes),
        };
        self.lamps
            .send_replace(task.outputs.levels(now()).collect());
        let link = Box::pin(link.keep(control.as_ref(), self.lamps.subscribe()));
        let ended = self.serve(task, noted, link).await;
        let was_linked = std::mem::take(&mut self.is_linked);
        self.translator.expect_backlog();
        if let Some(Err(error)) = ended {
            return Err(format!("{error:#}"));
        }
        if let Some(control) = control.filter(|_| was_linked) {
            while let Ok(order) = task.orders.try_recv() {
                self.obey(order, task);
            }
            let mut levels = self.lamps.borrow().clone();
            levels.extend(task.outputs.pulsing().map(|port| (port, false)));
            let _ = timeout(PARTING, control.set_outputs(&Vec::from_iter(levels))).await;
        }
        Ok(())
    }

    fn is_listening(&self) -> bool {
        false
    }

    /// A reader whose control interface is out of reach may still post.
    async fn wait(&mut self, task: &mut Task, delay: Duration) -> Option<()> {
        self.serve(task, mpsc::channel(1).1, sleep(delay)).await
    }
}

impl WebDriver {
    pub fn new(reader: Reader, wiring: WebWiring) -> Self {
        let site = Arc::clone(&wiring.site.borrow());
        Self {
            translator: Translator::new(reader.clone(), site, wiring.resumed_from, now()),
            lamps: watch::Sender::default(),
            is_linked: false,
            has_been_heard: false,
            silent_since: Instant::now(),
            advised: None,
            reader,
            wiring,
        }
    }

    /// Takes messages and orders until `work` ends, or gives `None` if the task is asked to stop.
    async fn serve<T>(
        &mut self,
        task: &mut Task,
        mut notes: mpsc::Receiver<(Note, Time)>,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let stopped = task.stop.clone().cancelled_owned();
        tokio::pin!(work, stopped);
        let mut ticks = interval(TICK.min(self.reader.keepalive.into()));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let ended = loop {
            tokio::select! {
                biased;
                () = &mut stopped => break None,
                Some(order) = task.orders.recv() => self.obey(order, task),
                () = task.queue.advance() => {}
                Ok(()) = self.wiring.site.changed() => {
                    self.translator.set_site(Arc::clone(&self.wiring.site.borrow()));
                }
                Some((note, at)) = notes.recv() => self.note(note, at, task),
                ended = &mut work => break Some(ended),
                Some(post) = self.wiring.posts.recv() => self.post(post, task).await,
                _ = ticks.tick() => self.tick(task),
            }
            task.forward();
        };
        while let Ok((note, at)) = notes.try_recv() {
            self.note(note, at, task);
        }
        task.forward();
        ended
    }

    fn obey(&mut self, order: ReaderOrder, task: &mut Task) {
        match order {
            ReaderOrder::SetOutput(change) => {
                let level = task.outputs.order(&change, now());
                (self.lamps).send_modify(|levels| levels.extend([(change.port, level)]));
            }
        }
    }

    fn is_controlled(&self) -> bool {
        matches!(self.reader.endpoint, Endpoint::Dial(_))
    }

    fn note(&mut self, note: Note, at: Time, task: &mut Task) {
        match note {
            Note::Linked => {
                (self.is_linked, self.silent_since) = (true, Instant::now());
                // A handheld may lie in a drawer for days, and the site is not blind for that.
                let is_casual = self.reader.protocol == ReaderProtocol::Json || self.has_been_heard;
                if self.is_controlled() || is_casual && !self.reader.has_heartbeat {
                    self.come_up(task);
                }
            }
            Note::Clock { shown, round_trip } => self.translator.set_clock(shown, round_trip, at),
            Note::Opened => self.translator.expect_replay(at),
            Note::Streamed(Ok(batch)) => drop(self.take(batch, at, task)),
            Note::Streamed(Err(cause)) => self.lose(1, &cause),
            Note::Polled { status, vouches } => {
                if vouches {
                    self.take(Batch::default(), at, task);
                }
                (self.translator).survey(&status.antennas, at, &mut task.inputs);
            }
        }
    }

    async fn post(&mut self, post: Post, task: &mut Task) {
        let id = self.translator.id_of(&post.batch);
        let tally = self.take(post.batch, post.arrival, task);
        let is_data = |input: &Input| !matches!(input, Input::Link { .. });
        let mut handover = Handover {
            stored: None,
            tally,
        };
        // A repeat may be of a message that the disk has yet to take.
        if handover.tally.duplicates > 0 || task.inputs.iter().any(is_data) {
            let (stored, told) = oneshot::channel();
            let inputs = task.take_inputs();
            task.queue.drain().await;
            // If the daemon has gone, the sender learns so from `told`.
            let _ = (self.wiring.parcels.send(Parcel { id, inputs, stored })).await;
            handover.stored = Some(told);
        }
        // The sender may have given up waiting.
        let _ = post.answer.send(handover);
    }

    fn take(&mut self, batch: Batch, arrival: Time, task: &mut Task) -> Tally {
        (self.has_been_heard, self.silent_since) = (true, Instant::now());
        let mut inputs = Vec::new();
        let tally = self.translator.batch(batch, arrival, &mut inputs);
        if let Some(cause) = tally.faults.causes.first() {
            self.lose(tally.faults.count, cause);
        }
        // The daemon asks a reader that it controls, whose events also tell of its own orders.
        let is_idle = self.translator.is_idle && !self.is_controlled();
        if !is_idle && self.is_linked && !task.is_up() {
            self.come_up(task);
        }
        let has_reads = inputs.iter().any(|it| matches!(it, Input::Reads { .. }));
        task.inputs.append(&mut inputs);
        if is_idle {
            task.go_down("the reader says that it is not reading; start it".into());
        } else if !has_reads && !self.translator.is_behind(arrival) {
            task.signal(Signal::Alive);
        }
        self.advise(task);
        tally
    }

    fn lose(&self, count: usize, cause: &str) {
        add_bad_frames(&self.reader.name, 1);
        self.wiring.letterbox.tell_loss(count, cause);
    }

    fn come_up(&mut self, task: &mut Task) {
        info!(reader = %self.reader.name, protocol = %self.reader.protocol, "up: {}", self.reader.endpoint);
        task.came_up();
        self.say_up(task);
    }

    fn say_up(&mut self, task: &mut Task) {
        self.advised = None;
        task.signal(Signal::Up);
        let antennas = Vec::from_iter(self.translator.disconnected());
        if !antennas.is_empty() {
            task.signal(Signal::AntennasDown { antennas });
        }
    }

    fn advise(&mut self, task: &mut Task) {
        let advice = self.translator.advice(now());
        if !task.is_up() || advice == self.advised {
            return;
        }
        match advice.clone() {
            Some(reason) => {
                tracing::warn!(reader = %self.reader.name, "{reason}");
                task.signal(Signal::Degraded { reason });
            }
            None => self.say_up(task),
        }
        self.advised = advice;
    }

    fn tick(&mut self, task: &mut Task) {
        let (silence, reader) = (Span::from(self.silent_since.elapsed()), &self.reader);
        let patience = reader.keepalive.times(3).max(SHORTEST_SILENCE);
        if !task.is_up() {
            if self.is_linked && !self.has_been_heard && silence > patience.max(FIRST_SILENCE) {
                let reason = "nothing has come from the reader yet; check where it is set to send";
                task.go_down(reason.into());
            }
        } else if !reader.has_heartbeat {
            if !self.translator.is_behind(now()) {
                task.signal(Signal::Alive);
            }
        } else if silence > patience {
            self.translator.expect_backlog();
            task.go_down(format!(
                "nothing has come for {patience}; check the reader, the link, and where and how often it is set to send"
            ));
        }
        self.advise(task);
    }
}

/// The connections that the daemon makes for a reader: to its broker, to itself, both or none.
struct Link {
    reader: Reader,
    site: Arc<tagwarden_site::Site>,
    letterbox: Letterbox,
    notes: Notes,
}

impl Link {
    async fn keep(
        self,
        control: Option<&Control>,
        lamps: watch::Receiver<BTreeMap<u16, bool>>,
    ) -> anyhow::Result<Infallible> {
        let mut subscription = None;
        if let Some(broker) = &self.reader.broker {
            let role = format!("reader {}", self.reader.name);
            let client = tagwarden_broker::client_name(broker, &self.site, &role);
            subscription = Some(Subscription::open(broker, &client).await?);
        }
        if control.is_none() {
            self.notes.tell(Note::Linked).await;
        }
        let subscribed = OptionFuture::from(subscription.map(|it| it.follow(&self.letterbox)));
        let controlled = OptionFuture::from(control.map(|it| it.keep(&self.notes, lamps)));
        tokio::select! {
            Some(ended) = subscribed => ended,
            Some(ended) = controlled => ended,
            else => std::future::pending().await,
        }
    }
}
