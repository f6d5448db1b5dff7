//! The running daemon: the engine, with sockets, files and a clock around it.
//!
//! ```text
//! reader tasks ─┬─ Inbox ─ Worker ─ DurableEngine ─ Outbox ─ delivery tasks
//! source tasks ─┤                  │
//!       Handle ─┘                  └─ the history's queue ─ its writer
//! ```
//!
//! The [`Daemon`] itself only starts, reloads and stops these.

mod alarms;
mod clients;
mod command_cycles;
mod commit_timer;
mod crash_loop;
mod durable;
mod event_ids;
mod handle;
mod inbox;
mod intake;
mod journal;
mod keeper;
mod live;
mod observer;
mod outputs;
mod priority;
mod publisher;
mod readers;
mod recording;
mod recovery;
mod signals;
mod sources;
mod start;
mod submissions;
mod subscribers;
mod supervisor;
mod tasks;
#[cfg(test)]
mod tests;
mod worker;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tagwarden_engine::{Arrival, Engine, Input, Outcome};
use tagwarden_model::Span;
use tagwarden_output::{Delivery, Outbox};
use tagwarden_site::Site;
use tagwarden_system::clock;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::durable::DurableEngine;
pub use self::handle::{Handle, Phase, Receipt, Unavailable};
pub use self::live::Subscription;
pub use self::observer::Observer;
use self::outputs::Outputs;
use self::readers::Readers;
use self::recording::Recording;
pub use self::recording::{RecordingError, RecordingPlan, RecordingState};
use self::signals::{Request, Signals};
use self::sources::Sources;
pub use self::submissions::Submission;
pub use self::supervisor::Preparation;
use self::supervisor::{ReloadReply, Supervisor};
use self::worker::Worker;

#[derive(Default)]
pub struct Options {
    /// Without one, nothing is stored.
    pub state_dir: Option<PathBuf>,
    /// Where to save every input, for `replay`.
    pub record: Option<RecordingPlan>,
    /// Whether SIGHUP reads the site's file again.
    pub reloadable: bool,
    /// Stands in for a state directory.
    pub earlier_run: Option<EarlierRun>,
}

/// A state and a history in memory, for a daemon to go on from. It is for the demo.
pub struct EarlierRun(DurableEngine);

impl EarlierRun {
    pub fn of(site: &Arc<Site>, arrivals: Vec<Arrival>) -> anyhow::Result<Self> {
        let mut durable = DurableEngine::open(site, None)?;
        for arrival in arrivals {
            durable.commit(arrival.at);
            durable.handle(arrival, &mut Outcome::default(), &mut drop);
        }
        Ok(Self(durable))
    }
}

/// A configuration that reads well but names something that cannot be used, such as a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Misconfigured(pub anyhow::Error);

/// Runs a command that involves the daemon. It does not wait for a write that is stuck, as one
/// to a full pipe is.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// Reads the secrets and certificates of the site's readers, encoders, sources and outputs, as a start would.
pub fn verify(site: &Arc<Site>) -> anyhow::Result<()> {
    Sources::verify(site)?;
    Readers::verify(site)?;
    writing::verify(site)?;
    let outbox = Arc::new(Outbox::open(None, Default::default())?);
    let (_, sites) = watch::channel(Arc::clone(site));
    (site.outputs.iter())
        .try_for_each(|it| Delivery::new(it, Arc::clone(&outbox), sites.clone(), None).map(drop))
}

/// A daemon that has recovered its state, and has not yet connected to anything.
pub struct Daemon {
    supervisor: Supervisor,
    worker: Worker,
    history_writer: tagwarden_history::Writer,
    signals: Signals,
    reloads: mpsc::Receiver<ReloadReply>,
    is_reloadable: bool,
    is_restart: bool,
}

impl Daemon {
    pub fn open(site: Site, options: Options) -> anyhow::Result<Self> {
        let signals = Signals::listen(options.reloadable)?;
        let site = Arc::new(site);
        let state_dir = options.state_dir.as_deref();
        let mut durable = match options.earlier_run {
            Some(EarlierRun(durable)) => durable,
            None => DurableEngine::open(&site, state_dir).with_context(|| {
                let directory = options.state_dir.clone().unwrap_or_default();
                format!("cannot use the state in {}", directory.display())
            })?,
        };
        let resumed_from = (durable.resumed_from()).inspect(|&it| clock::never_before(it));

        let (site_sender, current_site) = watch::channel(Arc::clone(&site));
        let (reload_sender, reloads) = mpsc::channel(1);
        let state = options.state_dir.zip(durable.store().cloned());
        let handle = Handle::new(
            current_site,
            Arc::clone(durable.outbox()),
            durable.history().clone(),
            state,
            reload_sender,
        );
        let mut outputs = Outputs::new(handle.clone())?;
        outputs.prepare(&site).map_err(Misconfigured)?;
        Sources::verify(&site).map_err(Misconfigured)?;
        Readers::verify(&site).map_err(Misconfigured)?;
        writing::verify(&site).map_err(Misconfigured)?;
        let mut recording = Recording::new(handle.recording_state());
        if let Some(plan) = options.record {
            recording.start_with_run(plan, durable.engine())?;
        }
        let readers = Readers::new(&handle, resumed_from)?;
        let history_writer = durable
            .history_writer
            .take()
            .context("the history has a writer")?;
        let worker = Worker::new(durable, &handle, readers.routes(), recording);
        let supervisor = Supervisor {
            sources: Sources::new(handle.clone()),
            handle,
            site: site_sender,
            first_site: site,
            readers,
            outputs,
            preparations: Vec::new(),
        };
        Ok(Self {
            supervisor,
            worker,
            history_writer,
            signals,
            reloads,
            is_reloadable: options.reloadable,
            is_restart: resumed_from.is_some(),
        })
    }

    pub fn handle(&self) -> Handle {
        self.supervisor.handle.clone()
    }

    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.worker.observe(observer);
    }

    pub fn join_reloads(&mut self, preparation: Preparation) {
        self.supervisor.preparations.push(preparation);
    }

    pub async fn run(mut self, stop: CancellationToken) -> anyhow::Result<()> {
        let handle = self.handle();
        let site = handle.site();
        let mut supervisor = self.supervisor;
        supervisor.readers.start_missing(&site);
        let mut engine = self.worker.spawn(Arc::clone(&site))?;
        let give_way = priority::giving_way(priority::HISTORY_NICENESS);
        let mut history = tokio::task::spawn_blocking(move || {
            give_way();
            self.history_writer.run(clock::now);
        });
        supervisor.outputs.apply(&site).await;
        supervisor.sources.apply(&site, self.is_restart);
        let writing = handle.tasks().spawn(writing::run(handle.clone()));
        handle.announce(Phase::Running);
        let (readers, outputs) = (site.readers.len(), site.outputs.len());
        info!(site = %site.name, readers, outputs, "started");

        loop {
            tokio::select! {
                () = tokio::time::sleep(RELAY_INTERVAL), if handle.site().outputs_want_relays => {
                    handle.send_now(Input::Mark)?;
                }
                request = self.signals.next() => match request {
                    Request::Stop => break,
                    Request::Reload => drop(supervisor.reload().await),
                },
                Some(reply) = self.reloads.recv() => drop(reply.send(match self.is_reloadable {
                    true => supervisor.reload().await,
                    false => Err("this daemon has no configuration file".into()),
                })),
                () = stop.cancelled() => break,
                () = handle.tasks().failure() => break,
                () = supervisor.outputs.all_closed() => break,
                () = handle.inbox().clock_stepped() => supervisor.reconnect().await,
                _ = &mut engine => anyhow::bail!(ENGINE_FAILED),
                _ = &mut history => anyhow::bail!(HISTORY_FAILED),
            }
        }

        handle.announce(Phase::Stopping);
        drop(self.reloads);
        let _ = tokio::time::timeout(WRITING_FINISHING_TIME, writing).await;
        if handle.state_dir().is_some() {
            let_settle(&handle).await;
        }
        supervisor.readers.close().await;
        handle.inbox().close();
        let durable = engine.await.ok().context(ENGINE_FAILED)?;
        handle.history().queue().close();
        let (_, (), ()) = tokio::join!(
            tokio::time::timeout(HISTORY_FINISHING_TIME, history),
            supervisor.outputs.finish(),
            handle.clients().subscribers.finish()
        );
        durable.close().context("the last state was not stored")?;
        anyhow::ensure!(!handle.tasks().have_failed(), TASK_FAILED);
        info!("stopped");
        Ok(())
    }
}

/// How often an edge relays the events that have settled.
const RELAY_INTERVAL: Duration = Duration::from_millis(200);

const ENGINE_FAILED: &str = "the engine has failed; what was stored is intact for the next start";

const HISTORY_FAILED: &str =
    "the history has met a bug; what was stored is intact for the next start";

/// What it has not taken in by then waits in the store.
const HISTORY_FINISHING_TIME: Duration = Duration::from_secs(5);

/// A label that is not done by then is taken up at the next start.
const WRITING_FINISHING_TIME: Duration = Duration::from_secs(3);

const TASK_FAILED: &str =
    "a reader, source or output has met a bug; what was stored is intact for the next start";

/// Lets what has been received so far settle in the usual way, unless that would take long. The
/// rest is stored, and settles after the next start.
async fn let_settle(handle: &Handle) {
    const LONGEST: Span = Span::from_secs(5);
    const LOOK_EVERY: Duration = Duration::from_millis(20);

    let (site, asked) = (handle.site(), clock::now());
    if site.max_lateness > LONGEST || site.detector.is_some() {
        return;
    }
    let is_pending = move |engine: &Engine| engine.next_instant().is_some_and(|it| it <= asked);
    let settled = async {
        while handle.inspect(is_pending).await == Ok(true) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    let _ = tokio::time::timeout((LONGEST + Span::from_secs(1)).into(), settled).await;
}
