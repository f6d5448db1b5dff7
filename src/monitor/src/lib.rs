//! Watches the running daemon on behalf of its operator. Nothing here affects a record.

mod antennas;
mod downsample;

mod labels;
mod lateness;
mod lookup;
mod matcher;
mod metrics;
mod observer;
mod poll;
mod rate;
mod recent;
mod ring;
mod status;
mod systemd;
mod table;
mod tag;
mod tag_trace;
mod trend;
mod warnings;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ahash::HashMap;
use tagwarden_daemon::Handle;
use tagwarden_model::{Name, Record, Time};
use tokio::sync::broadcast;

use self::antennas::Antennas;
pub use self::labels::{Labels, ListEntry};
use self::lateness::Lateness;
pub use self::lookup::LookupError;
pub use self::matcher::TagMatcher;
use self::observer::Counts;
pub use self::observer::Observer;
use self::rate::Rate;
pub use self::recent::{Recent, with_earlier};
pub use self::status::*;
pub use self::table::Table;
pub use self::tag::attributes_of;
pub use self::tag_trace::TagTrace;
use self::trend::AntennaTrends;
pub use self::trend::Trend;

#[derive(Clone)]
pub struct Monitor {
    daemon: Handle,
    started: Time,
    /// The status page, if there is a listener.
    page: Option<String>,
    observed: Arc<Mutex<Observed>>,
    trends: Arc<Mutex<Trends>>,
    live_reads: broadcast::Sender<Arc<[Record]>>,
}

/// What the [`Observer`] gathers. The engine's thread waits for this lock, so hold it briefly.
#[derive(Default)]
struct Observed {
    recent: Recent,
    counts: Counts,
    lateness: Lateness,
}

/// What comes of sampling the engine each second.
#[derive(Default)]
struct Trends {
    readers: HashMap<Name, Rate>,
    antennas: Antennas,
    plotted: AntennaTrends,
}

impl Monitor {
    /// Reports that a slow listener may fall behind by.
    const LIVE_REPORTS: usize = 1024;

    /// Starts the tasks that sample the engine, write the summary and talk to systemd.
    pub fn start(daemon: Handle, page: Option<String>) -> Self {
        let monitor = Self {
            daemon,
            started: tagwarden_system::clock::now(),
            page,
            observed: Arc::default(),
            trends: Arc::default(),
            live_reads: broadcast::Sender::new(Self::LIVE_REPORTS),
        };
        tokio::spawn(systemd::announce(monitor.daemon.phases()));
        tokio::spawn(poll::run(monitor.clone()));
        monitor
    }

    /// Runs `search` on a copy of the recent past, on a thread where it can delay no reader.
    pub async fn search<T: Send + 'static>(
        &self,
        search: impl FnOnce(&Recent) -> T + Send + 'static,
    ) -> T {
        let recent = self.observed().recent.clone();
        let found = tokio::task::spawn_blocking(move || search(&recent)).await;
        match found.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(found) => found,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    pub fn trends_of(&self, reader: &str) -> Vec<Trend> {
        self.trends().plotted.of(reader)
    }

    /// Whether the antenna has been found quiet or weak.
    pub fn suspects(&self, reader: &Name, port: u16) -> bool {
        self.trends().antennas.fault(reader, port).is_some()
    }

    /// Reads as they arrive, before they are put in order.
    pub fn subscribe_to_reads(&self) -> broadcast::Receiver<Arc<[Record]>> {
        self.live_reads.subscribe()
    }

    fn observed(&self) -> MutexGuard<'_, Observed> {
        self.observed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn trends(&self) -> MutexGuard<'_, Trends> {
        self.trends.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
