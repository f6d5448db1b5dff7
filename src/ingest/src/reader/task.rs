//! One reader's life, whatever its protocol: connect, read until the link fails, wait, and connect
//! again.

use std::time::Duration;

use tagwarden_engine::Input;
use tagwarden_epc::Pattern;
use tagwarden_model::{Name, ReaderOrder, Signal};
use tagwarden_site::Reader;
use tagwarden_system::backoff::Backoff;
use tagwarden_system::clock::now;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::gpo::Outputs;
use super::queue::Queue;
use super::{AccessRequest, Accessor, Pace, Wiring};

/// The wait before reconnecting doubles from the first to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A connection that read for this long was a success, and the waits start over.
const SUCCESS: Duration = Duration::from_secs(5);
/// How long the last inputs may wait for an engine that is stopping.
const DRAIN_PATIENCE: Duration = Duration::from_secs(1);

/// One protocol's side of a reader's task.
pub trait Driver {
    /// Makes one connection and reads from it. `Ok` means that the task was asked to stop, and an
    /// error says why the reader is down, in words for the operator.
    ///
    /// A driver calls [`Task::came_up`] once it reads, puts inputs in [`Task::inputs`] and calls
    /// [`Task::forward`]. Whenever it waits, it also serves the task's `stop`, `orders` and
    /// `queue`, as [`Task::meanwhile`] does.
    async fn connect_and_read(&mut self, task: &mut Task) -> Result<(), String>;

    /// Whether it is waiting for the reader to connect, which needs no back-off.
    fn is_listening(&self) -> bool;

    /// Lets the time between two connections pass, or gives `None` if the task is asked to stop.
    async fn wait(&mut self, task: &mut Task, delay: Duration) -> Option<()> {
        task.meanwhile(sleep(delay)).await
    }
}

/// What outlasts a connection, and is the same for every protocol.
pub struct Task {
    name: Name,
    /// Inputs on their way to the queue.
    pub inputs: Vec<Input>,
    pub queue: Queue,
    pub orders: mpsc::Receiver<ReaderOrder>,
    pub accesses: mpsc::Receiver<AccessRequest>,
    pub outputs: Outputs,
    pub stop: CancellationToken,
    pub pace: Pace,
    ignore: Vec<Pattern>,
    select: Vec<Pattern>,
    up_since: Option<Instant>,
    down_because: Option<String>,
}

impl Task {
    pub fn new(reader: &Reader, wiring: Wiring) -> Self {
        Self {
            name: reader.name.clone(),
            inputs: Vec::new(),
            queue: Queue::new(reader.name.clone(), wiring.inputs),
            orders: wiring.orders,
            accesses: wiring.accesses,
            outputs: Outputs::new(reader.outputs.iter().map(|&(_, port)| port)),
            stop: wiring.stop,
            pace: wiring.pace,
            ignore: reader.ignore.clone(),
            select: reader.select.clone(),
            up_since: None,
            down_because: None,
        }
    }

    pub async fn run(mut self, mut driver: impl Driver) {
        // Readers often lose power together, and should not all be dialled at once.
        let mut backoff = Backoff::jittered(FIRST_WAIT, LONGEST_WAIT);
        while let Err(reason) = driver.connect_and_read(&mut self).await {
            if (self.up_since.take()).is_some_and(|since| since.elapsed() >= SUCCESS) {
                backoff.reset();
            }
            self.went_down(reason);
            let delay = backoff.next_delay();
            if !driver.is_listening() && driver.wait(&mut self, delay).await.is_none() {
                break;
            }
        }
        self.forward();
        // An engine that takes nothing more has no use for them.
        let _ = timeout(DRAIN_PATIENCE, self.queue.drain()).await;
    }

    /// For a reader with `enabled = false`, whose antennas are blind like those of any that is down.
    pub async fn stand_by(mut self) {
        let reason = String::from("it has `enabled = false`");
        self.down_because = Some(reason.clone());
        self.signal(Signal::Down { reason });
        self.forward();
        self.meanwhile(std::future::pending::<()>()).await;
    }

    /// Waits for `work` with no connection, or gives `None` if the task is asked to stop first.
    pub async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::pin!(work);
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return None,
                Some(order) = self.orders.recv() => match order {
                    ReaderOrder::SetOutput(change) => {
                        self.outputs.order(&change, now());
                    }
                },
                Some(request) = self.accesses.recv() => self.refuse(request),
                () = self.queue.advance() => {}
                done = &mut work => return Some(done),
            }
        }
    }

    /// For an access that comes while the reader is not up.
    pub fn refuse(&self, request: AccessRequest) {
        let why = (self.down_because.as_deref()).unwrap_or("it is being connected to");
        let refusal = Accessor::refusal(format!("the reader is down: {why}"));
        // Whoever asked may have gone.
        let _ = request.reply.send(refusal);
    }

    pub fn came_up(&mut self) {
        (self.up_since, self.down_because) = (Some(Instant::now()), None);
    }

    pub fn is_up(&self) -> bool {
        self.up_since.is_some()
    }

    /// For a driver that goes on listening.
    pub fn go_down(&mut self, reason: String) {
        self.up_since = None;
        self.went_down(reason);
    }

    /// Says so once for each new reason, however long the reader stays away.
    fn went_down(&mut self, reason: String) {
        if self.down_because.as_ref() == Some(&reason) {
            debug!(reader = %self.name, "still down: {reason}");
        } else {
            warn!(reader = %self.name, "down: {reason}");
            self.down_because = Some(reason.clone());
            self.signal(Signal::Down { reason });
        }
        self.forward();
    }

    pub fn signal(&mut self, signal: Signal) {
        let reader = self.name.clone();
        self.inputs.push(Input::Link { reader, signal });
    }

    /// Moves [`Self::inputs`] to the queue.
    pub fn forward(&mut self) {
        self.sift();
        for input in self.inputs.drain(..) {
            self.queue.push(input, now);
        }
    }

    /// Gives [`Self::inputs`] to a driver that has another way to the engine.
    pub fn take_inputs(&mut self) -> Vec<Input> {
        self.sift();
        std::mem::take(&mut self.inputs)
    }

    fn sift(&mut self) {
        let is_up = self.is_up();
        self.inputs.retain_mut(|input| {
            if let Input::Reads { reader, reads } | Input::Placed { reader, reads, .. } = input
                && !(self.ignore.is_empty() && self.select.is_empty())
            {
                reads.retain(|read| {
                    let is_among = |all: &[Pattern]| all.iter().any(|it| it.matches(&read.epc));
                    (self.select.is_empty() || is_among(&self.select)) && !is_among(&self.ignore)
                });
                // A busy reader sends no keepalives, so foreign tags must stand in for them.
                if reads.is_empty() {
                    let (reader, signal) = (reader.clone(), Signal::Alive);
                    *input = Input::Link { reader, signal };
                }
            }
            // A reader that is being set up answers, but it does not read yet.
            is_up || !matches!(input, Input::Link { signal, .. } if *signal == Signal::Alive)
        });
    }
}
