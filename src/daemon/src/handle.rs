//! How the rest of the process talks to a running daemon.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use ahash::HashMap;
use tagwarden_engine::Engine;
use tagwarden_engine::Input;
use tagwarden_history::History;
use tagwarden_ingest::reader::web::Letterbox;
use tagwarden_model::{Name, Record};
use tagwarden_output::{Outbox, OutputStatus};
use tagwarden_site::Site;
use tagwarden_store::Store;
use tagwarden_system::trouble::Troubles;
use tagwarden_writing::{Writing, ale};
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::clients::Clients;
use super::command_cycles;
use super::inbox::{Command, Inbox, Reply};
use super::live::{Broadcast, Subscription};
use super::readers::Routes;
use super::recording::{RecordingError, RecordingPlan, RecordingState};
use super::submissions::Submission;
use super::supervisor::ReloadReply;
use super::tasks::Tasks;
use super::writing::DaemonHost;

/// Far more than can happen between two looks by a task that only follows them.
const PHASES: usize = 16;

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
    #[error("too many wait to be put in order; try again")]
    Full,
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

#[derive(Clone)]
pub(super) struct WeakHandle(Weak<Shared>);

impl WeakHandle {
    pub fn upgrade(&self) -> Option<Handle> {
        self.0.upgrade().map(Handle)
    }
}

struct Shared {
    routes: Routes,
    writing: Writing,
    command_cycles: ale::Service,
    inbox: Arc<Inbox>,
    clients: Clients,
    tasks: Tasks,
    letterboxes: watch::Sender<HashMap<Name, Letterbox>>,
    outbox: Arc<Outbox>,
    history: History,
    site: watch::Receiver<Arc<Site>>,
    live: Broadcast,
    reloads: mpsc::Sender<ReloadReply>,
    state: Option<(PathBuf, Arc<Store>)>,
    phases: broadcast::Sender<Phase>,
    recording: watch::Sender<Option<RecordingState>>,
    stopping: CancellationToken,
}

impl Handle {
    /// `state` is the state directory and its store.
    pub(super) fn new(
        site: watch::Receiver<Arc<Site>>,
        outbox: Arc<Outbox>,
        history: History,
        state: Option<(PathBuf, Arc<Store>)>,
        reloads: mpsc::Sender<ReloadReply>,
    ) -> Self {
        let routes = Routes::default();
        Self(Arc::new_cyclic(|shared| {
            let (daemon, troubles) = (WeakHandle(Weak::clone(shared)), &outbox.troubles);
            let host = DaemonHost {
                daemon: daemon.clone(),
                sites: site.clone(),
                routes: routes.clone(),
            };
            let directory = state.as_ref().map(|(directory, _)| directory.as_path());
            let writing = Writing::new(Arc::new(host), directory, troubles.clone());
            Shared {
                command_cycles: command_cycles::service(
                    &writing,
                    daemon,
                    site.clone(),
                    troubles.clone(),
                ),
                writing,
                routes,
                inbox: Inbox::new().into(),
                clients: Clients::new(),
                tasks: Tasks::default(),
                letterboxes: watch::Sender::default(),
                outbox,
                history,
                site,
                live: Broadcast::new(),
                reloads,
                state,
                phases: broadcast::Sender::new(PHASES),
                recording: watch::Sender::default(),
                stopping: CancellationToken::new(),
            }
        }))
    }

    pub fn writing(&self) -> &Writing {
        &self.0.writing
    }

    /// ALE's writing API.
    pub fn command_cycles(&self) -> &ale::Service {
        &self.0.command_cycles
    }

    pub(super) fn routes(&self) -> Routes {
        self.0.routes.clone()
    }

    pub(super) fn tasks(&self) -> &Tasks {
        &self.0.tasks
    }

    /// Of a reader that posts. Waits for it while the daemon starts, or a reload changes the reader.
    pub async fn letterbox(&self, reader: &str) -> Option<Letterbox> {
        const PATIENCE: Duration = Duration::from_secs(5);

        let mut letterboxes = self.0.letterboxes.subscribe();
        let reader = Name::new(reader);
        let found = letterboxes.wait_for(|all| all.contains_key(&reader));
        let all = tokio::time::timeout(PATIENCE, found).await.ok()?.ok()?;
        all.get(&reader).cloned()
    }

    pub(super) fn set_letterbox(&self, reader: &Name, letterbox: Option<Letterbox>) {
        self.0.letterboxes.send_modify(|all| match letterbox {
            Some(letterbox) => drop(all.insert(reader.clone(), letterbox)),
            None => drop(all.remove(reader)),
        });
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

    /// A number that grows for as long as the engine is working through its queue.
    pub fn progress(&self) -> u64 {
        self.inbox().done()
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

    /// Reads the configuration again. The inner error says why nothing has changed.
    pub async fn reload(&self) -> Result<Result<(), String>, Unavailable> {
        let (reply, answer) = oneshot::channel();
        (self.0.reloads.send(reply).await).map_err(|_| Unavailable::Stopping)?;
        answer.await.map_err(|_| Unavailable::Stopping)
    }

    /// Returns once all that has happened so far is in the database.
    pub async fn commit(&self) -> Result<(), Unavailable> {
        self.request(Command::Commit).await.map(drop)
    }

    /// A copy of the database, the history and the ledger, with all that has happened so far. `None` without a state directory.
    pub async fn backup(&self) -> anyhow::Result<Option<File>> {
        let Some((_, store)) = self.0.state.clone() else {
            return Ok(None);
        };
        self.commit().await?;
        let history = self.history().clone();
        let ledger = self.writing().ledger.copy().await?;
        Ok(Some(
            tokio::task::spawn_blocking(move || store.copy(|| history.copy(), ledger)).await??,
        ))
    }

    pub fn state_dir(&self) -> Option<&Path> {
        self.0
            .state
            .as_ref()
            .map(|(directory, _)| directory.as_path())
    }

    pub fn history(&self) -> &History {
        &self.0.history
    }

    pub fn troubles(&self) -> &Troubles {
        &self.0.outbox.troubles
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
        self.0.live.subscribe()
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
    pub(super) fn publish(&self, serial: u64, records: Vec<Record>) {
        self.0.live.send(serial, records);
    }

    pub(super) fn clients(&self) -> &Clients {
        &self.0.clients
    }

    pub(super) fn inbox(&self) -> &Arc<Inbox> {
        &self.0.inbox
    }

    pub fn outbox(&self) -> &Arc<Outbox> {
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
