//! One task for each reader, and the way back to it for orders.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ahash::HashMap;
use futures_util::future::join_all;
use tagwarden_engine::Input;
use tagwarden_ingest::reader::{self, Wiring};
use tagwarden_model::{Name, OutputChange, ReaderOrder};
use tagwarden_site::{Reader, Site};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::Handle;
use super::inbox::Command;

/// Inputs pass straight on to the inbox, so this only has to hold a moment's worth.
const INPUT_QUEUE: usize = 4096;

const ORDER_QUEUE: usize = 256;

/// How long a reader's task may take to close its connection.
const CLOSING_TIME: Duration = Duration::from_secs(3);

pub struct Readers {
    handle: Handle,
    running: HashMap<Name, Running>,
    routes: Routes,
    inputs: mpsc::Sender<Input>,
    forwarder: JoinHandle<()>,
}

struct Running {
    config: Reader,
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Readers {
    pub fn new(handle: &Handle) -> Self {
        let (inputs, mut received) = mpsc::channel(INPUT_QUEUE);
        let daemon = handle.clone();
        let forward = async move {
            while let Some(input) = received.recv().await
                && (daemon.inbox().push(Command::Input(input, None)).await).is_ok()
            {}
        };
        Self {
            handle: handle.clone(),
            running: HashMap::default(),
            routes: Routes::default(),
            inputs,
            forwarder: tokio::spawn(forward),
        }
    }

    pub fn routes(&self) -> Routes {
        self.routes.clone()
    }

    pub fn start_missing(&mut self, site: &Site) {
        for config in &site.readers {
            if self.running.contains_key(&config.name) {
                continue;
            }
            let (route, orders) = mpsc::channel(ORDER_QUEUE);
            self.routes.lock().insert(config.name.clone(), route);
            let stop = CancellationToken::new();
            let wiring = Wiring {
                inputs: self.inputs.clone(),
                orders,
                stop: stop.clone(),
                rest: reader::rest_among(site.readers.len()),
            };
            let running = Running {
                task: (self.handle.tasks()).spawn(reader::run(config.clone(), wiring)),
                config: config.clone(),
                stop,
            };
            self.running.insert(config.name.clone(), running);
        }
    }

    /// Returns when their connections are closed, since a reader takes only one at a time.
    pub async fn stop_unless(&mut self, is_wanted: impl Fn(&Reader) -> bool) {
        let unwanted = (self.running).extract_if(|_, running| !is_wanted(&running.config));
        let closings: Vec<_> = unwanted
            .map(|(name, running)| {
                self.routes.lock().remove(&name);
                running.stop.cancel();
                timeout(CLOSING_TIME, running.task)
            })
            .collect();
        join_all(closings).await;
    }

    /// Returns when the last of their inputs is in the inbox.
    pub async fn close(mut self) {
        self.stop_unless(|_| false).await;
        drop(self.inputs);
        let _ = timeout(CLOSING_TIME, self.forwarder).await;
    }
}

/// The queue of orders to each reader's task, by the reader's name.
#[derive(Clone, Default)]
pub struct Routes(Arc<Mutex<HashMap<Name, mpsc::Sender<ReaderOrder>>>>);

impl Routes {
    /// Never waits. A reader with no task is being replaced, and is told what is held when it is
    /// up again.
    pub fn send(&self, orders: impl Iterator<Item: Into<ReaderOrder>>) {
        for order in orders.map(Into::into) {
            let route = self.lock().get(order.reader()).cloned();
            if let Some(Err(mpsc::error::TrySendError::Full(order))) =
                route.map(|route| route.try_send(order))
            {
                match order {
                    ReaderOrder::SetOutput(OutputChange { reader, port, .. }) => {
                        warn!(%reader, port, "dropped an order for an output: the reader is not taking them");
                    }
                }
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Name, mpsc::Sender<ReaderOrder>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
