//! Runs simulated readers in real time, on real sockets.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use fastrand::Rng;
use llrp::Frame;
use serde_json::{Map, Value};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_rustls::TlsAcceptor;

use super::device::{Device, Happening};
use super::field::Field;
use super::inventory::Inventory;
use super::link::{self, Link, Parcel};
use super::quirk::{Quirk, Switch, Vendor};
use super::scenario::{Scenario, Varied};
use super::trip::Timetable;
use super::truth;
use crate::epc::Epc;
use crate::model::{Direction, Name, Span, Time};

/// How often a reader looks at its field, and so the longest that a read waits to be sent.
const TICK: Duration = Duration::from_millis(10);

/// Readers that share a clock, which starts when this is made. Dropping it stops them.
pub struct Simulation {
    clock: Clock,
    tasks: JoinSet<()>,
    observer: Observer,
}

/// Is told what happens, with the time on the simulation's clock.
type Observer = Arc<dyn Fn(Time, News) + Send + Sync>;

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
struct Clock {
    started: Instant,
    epoch: Time,
}

impl Clock {
    fn seconds(self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    fn time(self, seconds: f64) -> Time {
        self.epoch + Span::from_secs_f64(seconds)
    }
}

impl ReaderPlan {
    /// One for each of a scenario's readers.
    pub fn all_of(scenario: &Arc<Scenario>) -> Vec<Self> {
        let readers = scenario.readers.iter().enumerate();
        let plans = readers.map(|(position, reader)| Self {
            name: reader.name.clone(),
            field: Field::Scenario(Box::new(Inventory::new(Arc::clone(scenario), position))),
            vendor: reader.vendor,
            switches: reader.quirks.clone(),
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
                epoch: crate::clock::now(),
            },
            tasks: JoinSet::new(),
            observer: Arc::new(observer),
        }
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
        self.tasks.spawn(link::accept(listener, tls, links));
        Ok(address)
    }

    /// Starts a reader that connects to its client.
    pub fn dial(&mut self, plan: ReaderPlan, address: String) {
        let links = self.start(plan);
        self.tasks.spawn(link::dial(address, links));
    }

    /// Tells the observer of a scenario's passages and outside events as they happen.
    pub fn narrate(&mut self, scenario: Arc<Scenario>) {
        self.tasks
            .spawn(narrate(scenario, self.clock, Arc::clone(&self.observer)));
    }

    fn start(&mut self, plan: ReaderPlan) -> mpsc::Sender<Link> {
        let (links, newcomers) = mpsc::channel(1);
        let id = plan.id();
        let reader = LiveReader {
            device: Device::new(plan.vendor, id, plan.field, self.clock.epoch),
            name: plan.name,
            switches: plan.switches,
            delay: plan.delay,
            clock: self.clock,
            observer: Arc::clone(&self.observer),
            link: None,
            last_burst: 0.0,
        };
        self.tasks.spawn(reader.run(newcomers));
        links
    }
}

async fn narrate(scenario: Arc<Scenario>, clock: Clock, observer: Observer) {
    let mut timetable = Timetable::new(&scenario);
    let mut coming: Vec<(f64, News)> = Vec::new();
    loop {
        let now = clock.seconds();
        for trip in timetable.due(&scenario, now) {
            for (tag, door) in trip
                .tags
                .iter()
                .flat_map(|tag| scenario.doors.iter().map(move |door| (tag, door)))
            {
                let passages = truth::passages(&tag.track, door).into_iter();
                coming.extend(passages.map(|(time, direction)| {
                    (
                        time,
                        News::Passage {
                            door: door.name.clone(),
                            direction,
                            epc: tag.epc.clone(),
                        },
                    )
                }));
            }
            coming.extend(
                trip.events
                    .into_iter()
                    .map(|(time, fields)| (time, News::Event(fields))),
            );
            coming.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let due = coming.partition_point(|(time, _)| *time <= now);
        for (time, news) in coming.drain(..due) {
            observer(clock.time(time), news);
        }
        tokio::time::sleep(TICK).await;
    }
}

struct LiveReader {
    name: Name,
    device: Device,
    switches: Vec<Switch>,
    delay: Varied,
    clock: Clock,
    observer: Observer,
    link: Option<Link>,
    last_burst: f64,
}

impl LiveReader {
    async fn run(mut self, mut newcomers: mpsc::Receiver<Link>) {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // A client that leaves must be seen to go before its successor is turned away.
            tokio::select! {
                biased;
                frame = next_frame(&mut self.link) => {
                    self.advance();
                    match frame {
                        Some(frame) => self.device.handle(&frame),
                        None => drop(self.part()),
                    }
                }
                Some(link) = newcomers.recv() => {
                    self.advance();
                    self.greet(link);
                }
                _ = ticks.tick() => self.advance(),
            }
            self.transmit(0.0);
            for happening in self.device.take_happenings() {
                let news = News::Reader {
                    reader: self.name.clone(),
                    happening,
                };
                (self.observer)(self.clock.time(self.clock.seconds()), news);
            }
        }
    }

    fn advance(&mut self) {
        const HALF_OPEN_AFTER: Duration = Duration::from_secs(2);

        let now = self.clock.seconds();
        for &Switch { quirk, .. } in &self.switches {
            let is_on = |switch: &Switch| {
                switch.quirk == quirk && (switch.from..switch.until).contains(&now)
            };
            self.device.switch(quirk, self.switches.iter().any(is_on));
        }
        let is_old = self
            .link
            .as_ref()
            .is_some_and(|link| link.opened.elapsed() >= HALF_OPEN_AFTER);
        if is_old
            && self.device.has(Quirk::HalfOpen)
            && let Some(link) = self.part()
        {
            link.abandon();
        }
        self.device.advance(now);
        // The delay holds for a second at a time, as congestion does.
        let mut congestion = Rng::with_seed(super::random::derive(0, now as u64));
        self.transmit(self.delay.draw(&mut congestion));
    }

    fn greet(&mut self, link: Link) {
        match self.device.connect() {
            Ok(()) => self.link = Some(link),
            Err(bytes) => drop(link.parcels.try_send(Parcel {
                bytes,
                arrives: Instant::now(),
                piece: usize::MAX,
            })),
        }
    }

    fn part(&mut self) -> Option<Link> {
        self.device.disconnect();
        self.link.take()
    }

    /// Hands the reader's output to the link, as far as the link has room.
    fn transmit(&mut self, delay: f64) {
        /// With the link's limit on parcels, this bounds what a stalled client makes us hold.
        const LARGEST_PARCEL: usize = 64 << 10;
        const BURST_SECONDS: f64 = 0.5;

        let Some(link) = &self.link else { return };
        let mut bytes_left = self.device.output().len();
        if self.device.has(Quirk::Bursts) && !self.device.wants_to_hang_up() {
            let now = self.clock.seconds();
            if now < self.last_burst + BURST_SECONDS {
                return;
            }
            self.last_burst = now;
            bytes_left -= usize::from(bytes_left > llrp::Header::LEN);
        }
        let piece = if self.device.has(Quirk::Dribble) {
            3
        } else {
            usize::MAX
        };
        let arrives = Instant::now() + Duration::from_secs_f64(delay);
        while bytes_left > 0
            && let Ok(room) = link.parcels.try_reserve()
        {
            let bytes = self
                .device
                .output()
                .split_to(bytes_left.min(LARGEST_PARCEL))
                .freeze();
            bytes_left -= bytes.len();
            room.send(Parcel {
                bytes,
                arrives,
                piece,
            });
        }
        if self.device.wants_to_hang_up() {
            self.part();
        }
    }
}

async fn next_frame(link: &mut Option<Link>) -> Option<Frame> {
    match link {
        Some(link) => link.frames.recv().await,
        None => std::future::pending().await,
    }
}
