//! One reader's life: connect, read until the link fails, wait, and connect again.

use std::time::Duration;

use anyhow::{Context, bail};
use llrp::client::{Description, Event, Inventory, Warning};
use tagwarden_engine::Input;
use tagwarden_model::{OutputChange, Signal};
use tagwarden_site::{Endpoint, HexId, Reader};
use tagwarden_system::clock::now;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::count::add_bad_frames;
use super::gpo::Outputs;
use super::link::instant;
use super::listen::Line;
use super::queue::Queue;
use super::{Link, Translator, Wiring, dial, log};

/// The wait before reconnecting doubles from the first to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A connection that read for this long was a success, and the waits start over.
const SUCCESS: Duration = Duration::from_secs(5);
/// How long a reader that dials in may take before it is said to be down.
const CALL_PATIENCE: Duration = Duration::from_secs(10);
/// How long the last inputs may wait for an engine that is stopping.
const DRAIN_PATIENCE: Duration = Duration::from_secs(1);
/// A socket that gave this many reads at once may well hold more, so it gets no rest.
const MANY_READS: usize = 48;

/// Keeps `reader` connected and reading until `wiring.stop` is cancelled.
pub async fn run(reader: Reader, wiring: Wiring) {
    let mut task = Task {
        translator: Translator::new(reader.name.clone()),
        translated: Vec::new(),
        queue: Queue::new(reader.name.clone(), wiring.inputs),
        orders: wiring.outputs,
        outputs: Outputs::new(reader.outputs.iter().map(|&(_, port)| port)),
        stop: wiring.stop,
        rest: wiring.rest,
        line: None,
        up_since: None,
        down_because: None,
        warnings: log::Warnings::default(),
        reader,
    };
    task.keep_connected().await;
    task.translator.flush(&mut task.translated);
    task.forward();
    // An engine that takes nothing more has no use for them.
    let _ = timeout(DRAIN_PATIENCE, task.queue.drain()).await;
}

struct Task {
    reader: Reader,
    translator: Translator,
    /// Inputs on their way to the queue.
    translated: Vec<Input>,
    queue: Queue,
    orders: mpsc::Receiver<OutputChange>,
    outputs: Outputs,
    stop: CancellationToken,
    rest: Duration,
    /// The port that the reader dials, once that is open.
    line: Option<Line>,
    up_since: Option<Instant>,
    down_because: Option<String>,
    warnings: log::Warnings,
}

impl Task {
    /// Throughout, `Ok` means that the task has been asked to stop.
    async fn keep_connected(&mut self) {
        let mut wait = FIRST_WAIT;
        self.translator.stopped(&mut self.translated);
        while let Err(error) = self.connect_and_read().await {
            if self
                .up_since
                .take()
                .is_some_and(|since| since.elapsed() >= SUCCESS)
            {
                wait = FIRST_WAIT;
            }
            add_bad_frames(&self.reader.name, error.is::<llrp::CodecError>().into());
            self.went_down(log::reason(&error));
            // A reader that dials in chooses its own moment. Jitter keeps the others, which
            // often lose power together, from all being dialled at once.
            let jittered = wait.mul_f64(0.5 + fastrand::f64() / 2.0);
            if self.line.is_none() && self.meanwhile(sleep(jittered)).await.is_none() {
                return;
            }
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }

    async fn connect_and_read(&mut self) -> anyhow::Result<()> {
        let Some(mut link) = self.connect().await? else {
            return Ok(());
        };
        let outcome = self.read(&mut link).await;
        if outcome.is_ok() {
            while let Ok(change) = self.orders.try_recv() {
                self.set_output(&change, &mut link);
            }
            for port in self.outputs.pulsing() {
                link.client.set_output(port, false, instant());
            }
        }
        link.close(|frame, arrival| self.translator.frame(frame, arrival, &mut self.translated))
            .await;
        outcome
    }

    async fn connect(&mut self) -> anyhow::Result<Option<Link>> {
        let address = match self.reader.endpoint.clone() {
            Endpoint::Dial(to) => {
                return Ok(self
                    .meanwhile(dial(&to))
                    .await
                    .transpose()?
                    .map(|(link, _)| link));
            }
            Endpoint::Listen(address) => address,
        };
        let mut line = self
            .line
            .take()
            .map_or_else(|| Line::open(address, self.reader.id.clone()), Ok)?;
        let called = self
            .meanwhile(timeout(CALL_PATIENCE, line.callers.recv()))
            .await;
        self.line = Some(line);
        let Some(called) = called else {
            return Ok(None);
        };
        let mut caller = called.ok().flatten().with_context(|| {
            format!("the reader has not dialled {address}; check that it is set to connect to this machine")
        })?;
        for (frame, arrival) in &caller.frames {
            self.translator.frame(frame, *arrival, &mut self.translated);
        }
        if let (false, Some(&(_, since))) = (caller.is_whole, caller.frames.last()) {
            self.signal(Signal::Overflow { since });
        }
        self.start(&caller.description, &mut caller.link)?;
        Ok(Some(caller.link))
    }

    /// Waits for `work` with no connection, or gives `None` if the task is asked to stop first.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::pin!(work);
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return None,
                Some(change) = self.orders.recv() => {
                    self.outputs.order(&change, now());
                }
                () = self.queue.advance() => {}
                done = &mut work => return Some(done),
            }
        }
    }

    async fn read(&mut self, link: &mut Link) -> anyhow::Result<()> {
        let stopped = self.stop.clone().cancelled_owned();
        let rested = sleep(Duration::ZERO);
        tokio::pin!(stopped, rested);
        let mut is_resting = false;
        loop {
            let hold = self
                .translator
                .deadline()
                .map(|deadline| Duration::from(deadline - now()));
            let mut turned = Ok(());
            tokio::select! {
                biased;
                () = &mut stopped => return Ok(()),
                Some(change) = self.orders.recv() => {
                    self.set_output(&change, link);
                    is_resting = false;
                }
                () = self.queue.advance() => {}
                () = &mut rested, if is_resting => is_resting = false,
                outcome = link.turn(|frame, arrival| self.translator.frame(frame, arrival, &mut self.translated)), if !is_resting => {
                    turned = outcome;
                    is_resting = self.should_rest();
                    if is_resting {
                        rested.as_mut().reset(Instant::now() + self.rest);
                    }
                }
                () = async { sleep(hold.unwrap_or_default()).await }, if hold.is_some() => {
                    self.translator.flush(&mut self.translated);
                }
            }
            // The client's reason, such as "in use", is better than the hang-up that follows it.
            while let Some(event) = link.client.poll_event() {
                self.handle(event, link)?;
            }
            self.forward();
            turned?;
        }
    }

    fn should_rest(&self) -> bool {
        !self.rest.is_zero()
            && matches!(&self.translated[..], [Input::Reads { reads, .. }] if reads.len() < MANY_READS)
    }

    fn handle(&mut self, event: Event, link: &mut Link) -> anyhow::Result<()> {
        match event {
            Event::Described(description) => self.start(&description, link)?,
            Event::Started(inventory) => self.came_up(&inventory, link),
            Event::Warning(warning) => {
                self.warnings.log(&self.reader.name, &warning, now());
                if matches!(warning, Warning::TagsFallSilent(_)) {
                    self.signal(Signal::Degraded {
                        reason: warning.to_string(),
                    });
                }
            }
            Event::Closed(outcome) => outcome?,
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, description: &Description, link: &mut Link) -> anyhow::Result<()> {
        match (
            &self.reader.id,
            description.id().map(|id| HexId(id.to_vec())),
        ) {
            (Some(wanted), Some(id)) if id != *wanted => {
                bail!("this is another reader: its id is {id}, not {wanted}")
            }
            (Some(_), None) => bail!("the reader does not give its id; leave `id` out"),
            _ => {}
        }
        self.note_round_trip(link);
        link.client.start(self.reader.settings.clone(), instant());
        Ok(())
    }

    fn came_up(&mut self, inventory: &Inventory, link: &mut Link) {
        self.note_round_trip(link);
        (self.up_since, self.down_because) = (Some(Instant::now()), None);
        log::started(&self.reader, inventory, self.translator.clock_error());
        let ports: Vec<u16> = inventory.antennas.iter().map(|&(port, _)| port).collect();
        let mut missing = self.reader.settings.antennas.clone();
        missing.retain(|port| !ports.contains(port));
        self.translator
            .started(ports, &missing, &mut self.translated);
        for (port, level) in self.outputs.levels(now()) {
            link.client.set_output(port, level, instant());
        }
    }

    /// Says so once for each new reason, however long the reader stays away.
    fn went_down(&mut self, reason: String) {
        self.translator.stopped(&mut self.translated);
        if self.down_because.as_ref() == Some(&reason) {
            debug!(reader = %self.reader.name, "still down: {reason}");
        } else {
            warn!(reader = %self.reader.name, "down: {reason}");
            self.down_because = Some(reason.clone());
            self.signal(Signal::Down { reason });
        }
        self.forward();
    }

    fn note_round_trip(&mut self, link: &Link) {
        self.translator
            .set_round_trip(link.client.round_trip().unwrap_or_default().into());
    }

    fn set_output(&mut self, change: &OutputChange, link: &mut Link) {
        let level = self.outputs.order(change, now());
        if self.up_since.is_some() {
            link.client.set_output(change.port, level, instant());
        }
    }

    fn signal(&mut self, signal: Signal) {
        self.translated.push(Input::Link {
            reader: self.reader.name.clone(),
            signal,
        });
    }

    fn forward(&mut self) {
        add_bad_frames(&self.reader.name, self.translator.take_bad_frames());
        for input in self.translated.drain(..) {
            // A reader that is being set up answers, but it does not read yet.
            let is_idle = self.up_since.is_none()
                && matches!(
                    input,
                    Input::Link {
                        signal: Signal::Alive,
                        ..
                    }
                );
            if !is_idle {
                self.queue.push(input, now);
            }
        }
    }
}
