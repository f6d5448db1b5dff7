//! Runs simulated readers in real time, on real sockets.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Map, Value};
use tagwarden_epc::Epc;
use tagwarden_model::{Direction, Name, Span, Time};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::band::Band;
use super::device::{Happening, Totals};
use super::field::Field;
use super::inventory::Inventory;
use super::link::{self, Link};
use super::live_reader::LiveReader;
use super::quirk::{Quirk, Switch, Vendor};
use super::scenario::{Scenario, Varied};
use super::trip::{Timetable, Trip};
use super::truth;
use super::web::{self, WebPlan};

/// How often a reader looks at its field, and so the longest that a read waits to be sent.
const TICK: Duration = Duration::from_millis(10);

/// Readers that share a clock, which starts when this is made. Dropping it stops them.
pub struct Simulation {
    clock: Clock,
    tick: Duration,
    readers: JoinSet<Totals>,
    helpers: JoinSet<()>,
    stop: CancellationToken,
    observer: Observer,
}

/// Is told what happens, with the time on the simulation's clock.
pub type Observer = Arc<dyn Fn(Time, News) + Send + Sync>;

#[derive(Clone, Debug, PartialEq)]
pub enum News {
    Reader {
        reader: Name,
        happening: Happening,
    },
    /// A tag has really gone through a door.
    Passage {
        door: Name,
        direction: Direction,
        epc: Epc,
    },
    /// One of the scenario's outside events.
    Event(Map<String, Value>),
}

pub struct ReaderPlan {
    pub name: Name,
    pub field: Field,
    pub vendor: Vendor,
    pub switches: Vec<Switch>,
    pub delay: Varied,
}

#[derive(Clone, Copy)]
pub struct Clock {
    started: Instant,
    pub epoch: Time,
}

impl Clock {
    pub fn seconds(self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn time(self, seconds: f64) -> Time {
        self.epoch + Span::from_secs_f64(seconds)
    }
}

impl ReaderPlan {
    /// A plain reader, with no quirk or delay.
    pub fn new(name: impl Into<Name>, field: Field) -> Self {
        Self {
            name: name.into(),
            field,
            vendor: Vendor::Plain,
            switches: Vec::new(),
            delay: Varied::default(),
        }
    }

    /// One for each of a scenario's readers.
    pub fn all_of(scenario: &Arc<Scenario>) -> Vec<Self> {
        let etsi = (scenario.radio.band == Band::Etsi).then(|| Switch::from(Quirk::Etsi));
        let readers = scenario.readers.iter().enumerate();
        let changed = Arc::default();
        let inventory = |reader| Inventory::new(Arc::clone(scenario), reader).sharing(&changed);
        let plans = readers.map(|(position, reader)| Self {
            name: reader.name.clone(),
            field: Field::Scenario(Box::new(inventory(position))),
            vendor: reader.vendor,
            switches: reader.quirks.iter().copied().chain(etsi).collect(),
            delay: reader.delay,
        });
        plans.collect()
    }

    /// A locally administered EUI-64 that depends only on the name.
    pub fn id(&self) -> [u8; 8] {
        let [a, b, c, ..] = xxhash_rust::xxh3::xxh3_64(self.name.as_bytes()).to_be_bytes();
        [0x02, 0x00, 0x00, 0xFF, 0xFE, a, b, c]
    }
}

impl Simulation {
    pub fn new(observer: impl Fn(Time, News) + Send + Sync + 'static) -> Self {
        Self {
            clock: Clock {
                started: Instant::now(),
                epoch: tagwarden_system::clock::now(),
            },
            tick: TICK,
            readers: JoinSet::new(),
            helpers: JoinSet::new(),
            stop: CancellationToken::new(),
            observer: Arc::new(observer),
        }
    }

    /// Has hundreds of readers look at their fields less often, or waking would be all they did.
    pub fn expect_readers(&mut self, count: usize) {
        const FOR_EACH_READER: Duration = Duration::from_micros(50);

        self.tick = (FOR_EACH_READER * count as u32).clamp(TICK, TICK * 10);
    }

    /// Stops the readers, once they have sent what they have read.
    pub async fn finish(self) -> Totals {
        drop(self.helpers);
        self.stop.cancel();
        let add = |sum: Totals, one: Totals| Totals {
            sent: sum.sent + one.sent,
            lost: sum.lost + one.lost,
        };
        self.readers
            .join_all()
            .await
            .into_iter()
            .fold(Totals::default(), add)
    }

    /// Starts a reader that waits for its client, and returns where.
    pub async fn listen(
        &mut self,
        plan: ReaderPlan,
        address: SocketAddr,
        tls: Option<TlsAcceptor>,
    ) -> anyhow::Result<SocketAddr> {
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        let address = listener.local_addr()?;
        let links = self.start(plan);
        self.helpers.spawn(link::accept(listener, tls, links));
        Ok(address)
    }

    /// Starts a reader that connects to its client.
    pub fn dial(&mut self, plan: ReaderPlan, address: String) {
        let links = self.start(plan);
        self.helpers.spawn(link::dial(address, links));
    }

    /// Starts a reader that does not speak LLRP. With an `address` it has a control interface, and
    /// this returns where.
    pub async fn speak(
        &mut self,
        plan: ReaderPlan,
        web: WebPlan,
        address: Option<SocketAddr>,
    ) -> anyhow::Result<Option<SocketAddr>> {
        let mut listener = None;
        if let Some(address) = address {
            let bound = TcpListener::bind(address).await;
            listener = Some(bound.with_context(|| format!("cannot listen on {address}"))?);
        }
        let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let (observer, stop) = (Arc::clone(&self.observer), self.stop.child_token());
        let pace = (self.clock, self.tick);
        (self.readers).spawn(web::run(plan, web, listener, pace, observer, stop));
        Ok(address)
    }

    /// Tells the observer of a scenario's passages and outside events as they happen.
    pub fn narrate(&mut self, scenario: Arc<Scenario>) {
        self.helpers
            .spawn(narrate(scenario, self.clock, Arc::clone(&self.observer)));
    }

    fn start(&mut self, plan: ReaderPlan) -> mpsc::Sender<Link> {
        let (links, newcomers) = mpsc::channel(1);
        let reader = LiveReader::new(plan, self.clock, Arc::clone(&self.observer));
        self.readers
            .spawn(reader.run(self.tick, newcomers, self.stop.child_token()));
        links
    }
}

async fn narrate(scenario: Arc<Scenario>, clock: Clock, observer: Observer) {
    let mut timetable = Timetable::new(&scenario);
    let mut coming: Vec<(f64, News)> = Vec::new();
    loop {
        let now = clock.seconds();
        for trip in timetable.due(&scenario, now) {
            coming.extend(news_of(trip, &scenario));
            coming.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let due = coming.partition_point(|(time, _)| *time <= now);
        for (time, news) in coming.drain(..due) {
            observer(clock.time(time), news);
        }
        tokio::time::sleep(TICK).await;
    }
}

fn news_of(trip: Trip, scenario: &Scenario) -> Vec<(f64, News)> {
    let events = trip.events.into_iter();
    let mut news: Vec<_> = events
        .map(|(time, fields)| (time, News::Event(fields)))
        .collect();
    for tag in &trip.tags {
        for door in &scenario.doors {
            for (time, direction) in truth::passages(&tag.track, door) {
                let (door, epc) = (door.name.clone(), tag.epc.clone());
                news.push((
                    time,
                    News::Passage {
                        door,
                        direction,
                        epc,
                    },
                ));
            }
        }
    }
    news
}
