//! How the rest of the process talks to a running daemon.

use std::sync::Arc;

use tagwarden_engine::Engine;
use tagwarden_engine::Input;
use tagwarden_model::{Event, Name, Record};
use tagwarden_output::{Outbox, OutputStatus};
use tagwarden_site::Site;
use tokio::sync::{broadcast, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::clients::Clients;
use super::inbox::{Command, Inbox, Reply};
use super::recording::{RecordingError, RecordingPlan, RecordingState};
use super::tasks::Tasks;

/// How many commits a subscriber may fall behind by.
const LIVE_BATCHES: usize = 256;

/// Far more than can happen between two looks by a task that only follows them.
const PHASES: usize = 16;

/// An event from another system.
#[derive(Clone, Debug)]
pub struct Submission {
    /// A second event with the same id is acknowledged and ignored.
    pub id: Option<Name>,
    pub event: Event,
    /// Whether the event's own times are to be replaced by that of its arrival.
    pub timed_on_arrival: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    /// Events that were new, late ones included.
    pub accepted: usize,
    pub duplicates: usize,
    /// Events that became `late` records.
    pub late: usize,
    /// Why [`Handle::submit_whole`] took none of them.
    pub refusal: Option<String>,
}

/// The sender should try again later.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unavailable {
    #[error("the daemon is stopping")]
    Stopping,
    #[error("{0}")]
    NotStored(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// The daemon has started, or a reload has ended for better or worse.
    Running,
    Reloading,
    Stopping,
}

#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    inbox: Inbox,
    clients: Clients,
    tasks: Tasks,
    outbox: Arc<Outbox>,
    site: watch::Receiver<Arc<Site>>,
    live: broadcast::Sender<Published>,
    phases: broadcast::Sender<Phase>,
    recording: watch::Sender<Option<RecordingState>>,
    stopping: CancellationToken,
}

impl Handle {
    pub(super) fn new(site: watch::Receiver<Arc<Site>>, outbox: Arc<Outbox>) -> Self {
        Self(Arc::new(Shared {
            inbox: Inbox::new(),
            clients: Clients::new(site.clone()),
            tasks: Tasks::default(),
            outbox,
            site,
            live: broadcast::Sender::new(LIVE_BATCHES),
            phases: broadcast::Sender::new(PHASES),
            recording: watch::Sender::default(),
            stopping: CancellationToken::new(),
        }))
    }

    pub(super) fn tasks(&self) -> &Tasks {
        &self.0.tasks
    }

    /// With a state directory, success means that the events are on disk.
    pub async fn submit(&self, events: Vec<Submission>) -> Result<Receipt, Unavailable> {
        self.request(|reply| Command::Submit(events, reply)).await
    }

    /// Like [`Self::submit`], but takes none of the events if one is a bad notice of a load.
    pub async fn submit_whole(&self, events: Vec<Submission>) -> Result<Receipt, Unavailable> {
        self.request(|reply| Command::SubmitWhole(events, reply))
            .await
    }

    /// Returns once the engine has handled the input and it is stored. After
    /// [`Unavailable::NotStored`] it has been handled all the same.
    pub async fn send(&self, input: Input) -> Result<(), Unavailable> {
        let command = |reply| Command::Input(input, Some(reply));
        self.request(command).await.map(drop)
    }

    /// Queues an input at once, even past the queue's bound, for a caller that cannot wait.
    pub fn send_now(&self, input: Input) -> Result<(), Unavailable> {
        self.inbox().push_regardless(Command::Input(input, None))
    }

    /// Runs `look` on the engine's thread, behind the work that is already waiting. So an answer
    /// is proof that the engine is making progress, and `look` must be quick.
    pub async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        let look = move |engine: &Engine| drop(reply.send(look(engine)));
        self.inbox().push(Command::Inspect(Box::new(look))).await?;
        answer.await.map_err(|_| Unavailable::Stopping)
    }

    /// Records every input that is queued after this call. The file must not exist.
    pub async fn start_recording(
        &self,
        plan: RecordingPlan,
    ) -> Result<RecordingState, RecordingError> {
        let (reply, answer) = oneshot::channel();
        self.inbox()
            .push(Command::StartRecording(plan, reply))
            .await?;
        answer.await.map_err(|_| Unavailable::Stopping)?
    }

    /// Returns once the file is whole.
    pub async fn stop_recording(&self) -> Result<RecordingState, RecordingError> {
        let (reply, answer) = oneshot::channel();
        self.inbox().push(Command::StopRecording(reply)).await?;
        answer.await.map_err(|_| Unavailable::Stopping)?
    }

    pub fn recording(&self) -> Option<RecordingState> {
        self.0.recording.borrow().clone()
    }

    pub(super) fn recording_state(&self) -> watch::Sender<Option<RecordingState>> {
        self.0.recording.clone()
    }

    /// The configuration now in force.
    pub fn site(&self) -> Arc<Site> {
        Arc::clone(&self.0.site.borrow())
    }

    /// Changes with each reload that succeeds.
    pub fn sites(&self) -> watch::Receiver<Arc<Site>> {
        self.0.site.clone()
    }

    /// Every record from now on, once it is stored.
    pub fn subscribe(&self) -> Subscription {
        Subscription {
            receiver: self.0.live.subscribe(),
            next_serial: None,
        }
    }

    pub fn outputs(&self) -> Vec<OutputStatus> {
        self.0.outbox.statuses()
    }

    /// Each change of phase from now on.
    pub fn phases(&self) -> broadcast::Receiver<Phase> {
        self.0.phases.subscribe()
    }

    /// Is cancelled when the daemon begins to stop.
    pub fn stopping(&self) -> CancellationToken {
        self.0.stopping.child_token()
    }

    pub(super) fn announce(&self, phase: Phase) {
        // It is no error that nobody listens.
        let _ = self.0.phases.send(phase);
        if phase == Phase::Stopping {
            self.0.stopping.cancel();
        }
    }

    /// `serial` counts the records that were published before these.
    pub(super) fn publish(&self, serial: u64, records: &mut Vec<Record>) {
        if self.0.live.receiver_count() > 0 && !records.is_empty() {
            let records = records.drain(..).collect();
            let _ = self.0.live.send(Published { serial, records });
        }
    }

    pub fn clients(&self) -> &Clients {
        &self.0.clients
    }

    pub(super) fn inbox(&self) -> &Inbox {
        &self.0.inbox
    }

    pub(super) fn outbox(&self) -> &Arc<Outbox> {
        &self.0.outbox
    }

    async fn request(
        &self,
        command: impl FnOnce(Reply) -> Command,
    ) -> Result<Receipt, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.inbox().push(command(reply)).await?;
        answer.await.unwrap_or(Err(Unavailable::Stopping))
    }
}

#[derive(Clone)]
struct Published {
    serial: u64,
    records: Arc<[Record]>,
}

/// A subscriber that falls behind misses records; it never holds the engine up.
pub struct Subscription {
    receiver: broadcast::Receiver<Published>,
    next_serial: Option<u64>,
}

pub struct Live {
    /// How many records were missed since the last that were received.
    pub missed: u64,
    pub records: Arc<[Record]>,
}

impl Subscription {
    /// `None` once the daemon and all its handles have gone.
    pub async fn next(&mut self) -> Option<Live> {
        loop {
            match self.receiver.recv().await {
                Ok(Published { serial, records }) => {
                    let expected = self.next_serial.replace(serial + records.len() as u64);
                    let missed = serial - expected.unwrap_or(serial);
                    return Some(Live { missed, records });
                }
                Err(broadcast::error::RecvError::Lagged(_)) => {}
                Err(broadcast::error::RecvError::Closed) => return None,
            }
        }
    }
}
