//! One task for each reader, and the way back to it for orders and for operations on tags.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use ahash::HashMap;
use anyhow::Context;
use futures_util::future::join_all;
use tagwarden_ingest::reader::web::{Letterbox, Parcel, WebWiring};
use tagwarden_ingest::reader::{self, Accessor, Pace, Wiring};
use tagwarden_model::{Access, Accessed, Name, OutputChange, ReaderOrder, Time};
use tagwarden_site::{Reader, ReaderProtocol, Site};
use tagwarden_system::clock;
use tokio::runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::inbox::Command;
use super::{Handle, Unavailable};

/// Their senders wait, so these are few.
const PARCEL_QUEUE: usize = 64;

const ORDER_QUEUE: usize = 256;

/// How long a reader's task may take to close its connection.
const CLOSING_TIME: Duration = Duration::from_secs(3);

pub struct Readers {
    handle: Handle,
    running: HashMap<Name, Running>,
    routes: Routes,
    /// For the LLRP readers, but those that may write: their exchanges would never let it rest.
    paced: Lane,
    /// For the others.
    prompt: Lane,
    _paced_thread: DropGuard,
    parcels: mpsc::Sender<Parcel>,
    forwarder: JoinHandle<Result<(), Unavailable>>,
    /// When the last task of each reader ended; at first, when the last run did.
    stopped: HashMap<Name, Time>,
}

/// Where readers' tasks run.
struct Lane {
    runtime: runtime::Handle,
    pace: Pace,
}

impl Lane {
    /// Its thread ends with `end`.
    fn paced(end: CancellationToken) -> std::io::Result<Self> {
        let pace = Pace::default();
        let own = pace.runtime()?;
        let runtime = own.handle().clone();
        let serve = move || {
            own.block_on(end.cancelled());
            own.shutdown_background();
        };
        thread::Builder::new().name("readers".into()).spawn(serve)?;
        Ok(Self { runtime, pace })
    }
}

struct Running {
    config: Reader,
    may_write: bool,
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Readers {
    pub fn new(handle: &Handle, resumed_from: Option<Time>) -> std::io::Result<Self> {
        let stopped = |reader: &Reader| Some((reader.name.clone(), resumed_from?));
        let end = CancellationToken::new();
        let (parcels, posted) = mpsc::channel(PARCEL_QUEUE);
        Ok(Self {
            handle: handle.clone(),
            running: HashMap::default(),
            routes: handle.routes(),
            paced: Lane::paced(end.clone())?,
            prompt: Lane {
                runtime: runtime::Handle::current(),
                pace: Pace::default(),
            },
            parcels,
            forwarder: tokio::spawn(forward(posted, handle.clone())),
            _paced_thread: end.drop_guard(),
            stopped: handle.site().readers.iter().filter_map(stopped).collect(),
        })
    }

    /// Reads the readers' passwords, and their brokers' secrets and certificates.
    pub fn verify(site: &Site) -> anyhow::Result<()> {
        let mut readers = site.readers.iter().filter(|it| it.enabled);
        readers.try_for_each(|reader| {
            let broker = reader.broker.iter().try_for_each(tagwarden_broker::verify);
            let password = || {
                reader
                    .login
                    .password
                    .iter()
                    .try_for_each(|it| it.reveal().map(drop))
            };
            (broker.and_then(|()| password()))
                .with_context(|| format!("reader `{}` cannot be used", reader.name))
        })
    }

    pub fn routes(&self) -> Routes {
        self.routes.clone()
    }

    pub fn start_missing(&mut self, site: &Site) {
        self.paced.pace.follow(site);
        for config in &site.readers {
            if self.running.contains_key(&config.name) {
                continue;
            }
            let may_write = site.may_write(&config.name);
            let lane = match config.protocol {
                ReaderProtocol::Llrp if !may_write => &self.paced,
                _ => &self.prompt,
            };
            let (route, orders) = mpsc::channel(ORDER_QUEUE);
            let (accessor, accesses) = Accessor::new(config);
            let route = Route {
                orders: route,
                accessor,
                pace: lane.pace.clone(),
            };
            self.routes.lock().insert(config.name.clone(), route);
            let stop = CancellationToken::new();
            let wiring = Wiring {
                inputs: self.handle.inbox().clone(),
                orders,
                accesses,
                may_write,
                stop: stop.clone(),
                pace: lane.pace.clone(),
            };
            let (letterbox, posts) = Letterbox::new(config, self.handle.troubles().clone());
            (self.handle).set_letterbox(&config.name, config.posts().then(|| letterbox.clone()));
            let web = WebWiring {
                letterbox,
                posts,
                parcels: self.parcels.clone(),
                site: self.handle.sites(),
                resumed_from: self.stopped.remove(&config.name),
            };
            let _on_its_lane = lane.runtime.enter();
            let running = Running {
                task: (self.handle.tasks()).spawn(reader::run(config.clone(), wiring, web)),
                config: config.clone(),
                may_write,
                stop,
            };
            self.running.insert(config.name.clone(), running);
        }
    }

    /// Stops those that `site` sets up otherwise. Leave to write changes only a reader's filters.
    pub async fn stop_changed(&mut self, site: &Site) {
        let has_other_filters = |(name, it): &(&Name, &Running)| {
            !it.config.select.is_empty() && it.may_write != site.may_write(name)
        };
        let refiltered = self.running.iter().filter(has_other_filters);
        let refiltered = Vec::from_iter(refiltered.map(|(name, _)| name.clone()));
        self.stop_unless(|old| site.readers.contains(old) && !refiltered.contains(&old.name))
            .await;
    }

    /// Returns when their connections are closed, since a reader takes only one at a time.
    pub async fn stop_unless(&mut self, is_wanted: impl Fn(&Reader) -> bool) {
        let unwanted = (self.running).extract_if(|_, running| !is_wanted(&running.config));
        let closings: Vec<_> = unwanted
            .map(|(name, running)| {
                self.routes.lock().remove(&name);
                self.handle.set_letterbox(&name, None);
                self.stopped.insert(name, clock::now());
                running.stop.cancel();
                timeout(CLOSING_TIME, running.task)
            })
            .collect();
        join_all(closings).await;
    }

    /// Returns when the last of their inputs is in the inbox.
    pub async fn close(mut self) {
        self.stop_unless(|_| false).await;
        drop(self.parcels);
        let _ = timeout(CLOSING_TIME, self.forwarder).await;
    }
}

/// Passes parcels to the inbox, and tells their senders when they are stored.
async fn forward(mut parcels: mpsc::Receiver<Parcel>, daemon: Handle) -> Result<(), Unavailable> {
    while let Some(Parcel { id, inputs, stored }) = parcels.recv().await {
        let (reply, answer) = oneshot::channel();
        daemon
            .inbox()
            .push(Command::Posted(id, inputs, reply))
            .await?;
        tokio::spawn(async move {
            let answer = answer.await.unwrap_or(Err(Unavailable::Stopping));
            stored.send(
                answer
                    .map(|it| it.duplicates == 0)
                    .map_err(|it| it.to_string()),
            )
        });
    }
    Ok(())
}

/// The way to each reader's task, by the reader's name.
#[derive(Clone, Default)]
pub struct Routes(Arc<Mutex<HashMap<Name, Route>>>);

#[derive(Clone)]
struct Route {
    orders: mpsc::Sender<ReaderOrder>,
    accessor: Accessor,
    pace: Pace,
}

impl Routes {
    /// Runs operations on tags. Whether the reader may write is for the caller to check.
    pub fn access(&self, reader: &Name, access: Access) -> impl Future<Output = Accessed> + use<> {
        let route = self.lock().get(reader).cloned();
        async move {
            match route {
                Some(Route { accessor, pace, .. }) => {
                    // A reader that a reload has let write is still on the paced lane.
                    pace.hurry();
                    accessor.run(access).await
                }
                None => Accessor::refusal("the reader is not running".into()),
            }
        }
    }

    /// Never waits. A reader with no task is being replaced, and is told what is held when it is
    /// up again.
    pub fn send(&self, orders: impl Iterator<Item: Into<ReaderOrder>>) {
        for order in orders.map(Into::into) {
            let route = self.lock().get(order.reader()).cloned();
            let Some(route) = route else { continue };
            let sent = route.orders.try_send(order);
            route.pace.hurry();
            if let Err(mpsc::error::TrySendError::Full(order)) = sent {
                match order {
                    ReaderOrder::SetOutput(OutputChange { reader, port, .. }) => {
                        warn!(%reader, port, "dropped an order for an output: the reader is not taking them");
                    }
                }
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Name, Route>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
