//! The running daemon: the engine, with sockets, files and a clock around it.
//!
//! ```text
//! reader tasks ─┬─ Inbox ─ Worker ─ DurableEngine ─ Outbox ─ delivery tasks
//! source tasks ─┤
//!       Handle ─┘          (the engine's thread)
//! ```
//!
//! The [`Daemon`] itself only starts, reloads and stops these.

mod clients;
mod commit_timer;
mod durable;
mod event_ids;
mod handle;
mod inbox;
mod intake;
mod journal;
mod observer;
mod outputs;
mod readers;
mod recording;
mod signals;
mod sources;
mod submissions;
mod tasks;
#[cfg(test)]
mod tests;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tagwarden_engine::Input;
use tagwarden_site::Site;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use self::durable::DurableEngine;
pub use self::handle::{Handle, Phase, Receipt, Submission, Subscription, Unavailable};
pub use self::observer::Observer;
use self::outputs::Outputs;
use self::readers::Readers;
use self::recording::Recording;
pub use self::recording::{RecordingError, RecordingPlan, RecordingState};
use self::signals::{Request, Signals};
use self::sources::Sources;
use self::worker::Worker;

#[derive(Default)]
pub struct Options {
    /// Without one, nothing is stored.
    pub state_dir: Option<PathBuf>,
    /// Where to save every input, for `replay`.
    pub record: Option<RecordingPlan>,
    /// Whether SIGHUP reads the site's file again.
    pub reloadable: bool,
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

/// A daemon that has recovered its state, and has not yet connected to anything.
pub struct Daemon {
    supervisor: Supervisor,
    worker: Worker,
    signals: Signals,
}

impl Daemon {
    pub fn open(site: Site, options: Options) -> anyhow::Result<Self> {
        let signals = Signals::listen(options.reloadable)?;
        let site = Arc::new(site);
        let state_dir = options.state_dir.as_deref();
        let durable = DurableEngine::open(&site, state_dir).with_context(|| {
            let directory = options.state_dir.clone().unwrap_or_default();
            format!("cannot use the state in {}", directory.display())
        })?;
        if let Some(last_arrival) = durable.resumed_from() {
            tagwarden_system::clock::never_before(last_arrival);
        }

        let (site_sender, current_site) = watch::channel(Arc::clone(&site));
        let handle = Handle::new(current_site, Arc::clone(durable.outbox()));
        let mut outputs = Outputs::new(handle.clone(), options.state_dir);
        outputs.prepare(&site).map_err(Misconfigured)?;
        Sources::verify(&site).map_err(Misconfigured)?;
        let mut recording = Recording::new(handle.recording_state());
        if let Some(plan) = options.record {
            recording.start_with_run(plan, durable.engine())?;
        }
        let readers = Readers::new(&handle);
        let worker = Worker::new(durable, &handle, readers.routes(), recording);
        let supervisor = Supervisor {
            sources: Sources::new(handle.clone()),
            handle,
            site: site_sender,
            readers,
            outputs,
        };
        Ok(Self {
            supervisor,
            worker,
            signals,
        })
    }

    pub fn handle(&self) -> Handle {
        self.supervisor.handle.clone()
    }

    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.worker.observe(observer);
    }

    pub async fn run(mut self, stop: CancellationToken) -> anyhow::Result<()> {
        let handle = self.handle();
        let site = handle.site();
        let mut supervisor = self.supervisor;
        supervisor.readers.start_missing(&site);
        let mut engine = self.worker.spawn(Arc::clone(&site))?;
        supervisor.outputs.apply(&site).await;
        supervisor.sources.apply(&site);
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
                    Request::Reload => supervisor.reload().await,
                },
                () = stop.cancelled() => break,
                () = handle.tasks().failure() => break,
                () = supervisor.outputs.all_closed() => break,
                () = handle.inbox().clock_stepped() => supervisor.reconnect().await,
                _ = &mut engine => anyhow::bail!(ENGINE_FAILED),
            }
        }

        handle.announce(Phase::Stopping);
        supervisor.readers.close().await;
        handle.inbox().close();
        let durable = engine.await.ok().context(ENGINE_FAILED)?;
        tokio::join!(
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

const TASK_FAILED: &str =
    "a reader, source or output has met a bug; what was stored is intact for the next start";

/// Keeps the tasks in step with the configuration.
struct Supervisor {
    handle: Handle,
    site: watch::Sender<Arc<Site>>,
    readers: Readers,
    outputs: Outputs,
    sources: Sources,
}

impl Supervisor {
    async fn reload(&mut self) {
        self.handle.announce(Phase::Reloading);
        match self.load() {
            Ok(site) => {
                self.switch_to(site).await;
                info!("reloaded the configuration");
            }
            Err(problem) => error!(
                detail = format!("{problem:#}"),
                "keeping the old configuration"
            ),
        }
        self.handle.announce(Phase::Running);
    }

    /// Everything that can fail, before anything changes.
    fn load(&mut self) -> anyhow::Result<Arc<Site>> {
        let old = self.handle.site();
        let site = Site::load(&old.source.path)?;
        Sources::verify(&site)?;
        self.outputs.prepare(&site)?;
        for warning in &site.warnings {
            warn!(detail = warning, "the configuration looks wrong");
        }
        if site.state_dir != old.state_dir {
            warn!("a new `state_dir` takes effect at the next start");
        }
        Ok(site.into())
    }

    async fn switch_to(&mut self, site: Arc<Site>) {
        self.readers
            .stop_unless(|old| site.readers.contains(old))
            .await;
        let reload = Input::Reload(Arc::clone(&site));
        // It takes effect even if the store is failing, which has been reported.
        let _ = self.handle.send(reload).await;
        self.site.send_replace(Arc::clone(&site));
        self.readers.start_missing(&site);
        self.outputs.apply(&site).await;
        self.sources.apply(&site);
    }

    /// A connection's idea of its reader's clock is relative to ours, so a step spoils it.
    async fn reconnect(&mut self) {
        self.readers.stop_unless(|_| false).await;
        self.readers.start_missing(&self.handle.site());
    }
}
