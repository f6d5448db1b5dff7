//! Turns one reader's events into the engine's inputs. It has no socket or clock of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::HashSet;
use tagwarden_engine::Input;
use tagwarden_model::text::{Printable, suggestion};
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Name, Read, Signal, Span, Time};
use tagwarden_site::{Reader, ReaderProtocol, Site};
use tracing::{info, warn};
use xxhash_rust::xxh3::Xxh3;

use super::Tally;
use super::advice::{Adviser, Duties};
use super::timing::Timing;
use crate::vendor::{Batch, Entry, Event, News};

/// At least this many of the latest events are known again, and always all of the last message.
const REMEMBERED: usize = 20_000;
/// Reads older than this are a backlog, and more of it is expected for as long. Zebra's batches
/// take 2 s.
const BEHIND: Span = Span::from_secs(3);
/// Readers miss antennas that work, so one that has read within this time is connected.
const PROOF_LASTS: Span = Span::from_secs(10);

pub struct Translator {
    reader: Reader,
    site: Arc<Site>,
    duties: Duties,
    timing: Timing,
    adviser: Adviser,
    /// Digests of events: the older ones, then the newer.
    seen: [HashSet<u64>; 2],
    /// When the daemon last listened, before this translator did.
    resumed_from: Time,
    /// By the reader's clock: its last event, and how far a new stream repeats what was seen.
    last_event: Option<Time>,
    replays_until: Option<Time>,
    backlog_at: Option<Time>,
    last_arrival: Time,
    unbroken_since: Time,
    /// When each port that has duties last read.
    heard: BTreeMap<u16, Time>,
    disconnected: BTreeSet<u16>,
    /// The reader has said that it is not reading.
    pub is_idle: bool,
    steps: Throttle,
    complaints: Throttle,
}

impl Translator {
    pub fn new(reader: Reader, site: Arc<Site>, resumed_from: Option<Time>, now: Time) -> Self {
        let stores = reader.protocol == ReaderProtocol::Json;
        Self {
            duties: duties(&reader, &site),
            timing: Timing::new(reader.catch_up, resumed_from.is_some(), stores),
            adviser: Adviser::default(),
            seen: Default::default(),
            resumed_from: resumed_from.unwrap_or(now),
            last_event: None,
            replays_until: None,
            backlog_at: None,
            last_arrival: now,
            unbroken_since: now,
            heard: BTreeMap::new(),
            disconnected: BTreeSet::new(),
            is_idle: false,
            steps: Throttle::default(),
            complaints: Throttle::default(),
            reader,
            site,
        }
    }

    pub fn set_site(&mut self, site: Arc<Site>) {
        (self.duties, self.site) = (duties(&self.reader, &site), site);
    }

    pub fn set_clock(&mut self, shown: Time, round_trip: Span, arrival: Time) {
        let step = self.timing.set(shown, round_trip, arrival);
        self.tell_step(step, arrival);
    }

    pub fn expect_backlog(&mut self) {
        self.timing.expect_backlog();
    }

    /// A new stream begins with the reader's buffer, of which only the end is news.
    pub fn expect_replay(&mut self, now: Time) {
        let last = (self.last_event).filter(|&it| it <= self.timing.reader_time(now + BEHIND));
        self.replays_until = last.or(Some(self.timing.reader_time(self.resumed_from)));
    }

    /// Whether reads are still on their way, so that silence about a tag means nothing yet.
    pub fn is_behind(&self, now: Time) -> bool {
        self.backlog_at.is_some_and(|at| now - at < BEHIND)
    }

    pub fn advice(&self, now: Time) -> Option<String> {
        self.adviser.advice(self.reader.protocol, &self.duties, now)
    }

    pub fn disconnected(&self) -> impl Iterator<Item = u16> {
        self.disconnected.iter().copied()
    }

    /// Tells this message from every other of any reader, if all its events can be told apart.
    pub fn id_of(&self, batch: &Batch) -> Option<u128> {
        let mut id = Xxh3::new();
        id.update(self.reader.name.as_bytes());
        for entry in &batch.entries {
            id.update(&entry.digest?.to_le_bytes());
        }
        Some(id.digest128())
    }

    /// Appends a message's inputs to `out`, in the reader's order.
    pub fn batch(&mut self, batch: Batch, arrival: Time, out: &mut Vec<Input>) -> Tally {
        let Batch {
            mut entries,
            mut faults,
        } = batch;
        entries.retain(|entry| {
            let objection = self.objection(&entry.event);
            (objection.inspect(|cause| faults.add(entry.position, cause))).is_none()
        });
        let sent = entries.len();
        self.drop_repeats(&mut entries);
        let tally = Tally {
            accepted: entries.len(),
            duplicates: sent - entries.len(),
            faults,
        };
        if arrival - self.last_arrival > self.reader.keepalive.times(3) {
            self.unbroken_since = arrival;
        }
        // An empty message has no timestamp, and after a silence it may have waited. A Zebra's
        // may come by another way than its reads.
        if sent + tally.faults.count == 0
            && arrival - self.unbroken_since > BEHIND
            && self.reader.protocol != ReaderProtocol::ZebraIotc
        {
            self.timing.note_emptied(arrival);
        }
        let is_set_back = |it: &Entry| it.event.time.is_some_and(|it| self.timing.is_set_back(it));
        let step = entries.iter().position(is_set_back);
        let stepped = entries.split_off(step.unwrap_or(entries.len()));
        self.run(entries, arrival, out);
        if let Some(newest) = stepped.iter().filter_map(|it| it.event.time).max() {
            if self.timing.is_set_back(newest) {
                let step = self.timing.follow(newest, arrival);
                self.tell_step(Some(step), arrival);
            }
            self.run(stepped, arrival, out);
        }
        self.last_arrival = arrival;
        tally
    }

    /// Takes events between which the reader's clock has not stepped.
    fn run(&mut self, entries: Vec<Entry>, arrival: Time, out: &mut Vec<Input>) {
        let times = || entries.iter().filter_map(|it| it.event.time);
        if let Some(newest) = times().max() {
            let is_read = |it: &Entry| matches!(it.event.news, News::Read(_) | News::Placed(..));
            let has_reads = entries.iter().any(is_read);
            let step = self.timing.observe(newest, has_reads, arrival);
            self.tell_step(step, arrival);
            self.last_event = times().next_back();
            if has_reads {
                let lag = arrival - self.timing.correct(newest, arrival);
                self.backlog_at = (lag > BEHIND).then_some(arrival);
                if lag <= BEHIND {
                    self.timing.note_emptied(arrival);
                }
            }
        }
        for entry in entries {
            self.event(entry.event, arrival, out);
        }
    }

    /// Only antennas that have duties count, since most readers have ports to spare.
    fn antennas(&mut self, states: &[(u16, bool)], out: &mut Vec<Input>) {
        for &(antenna, is_connected) in states {
            if is_connected && self.disconnected.remove(&antenna) {
                self.signal(Signal::AntennaUp { antenna }, out);
            } else if !is_connected
                && self.duties.ports.contains(&antenna)
                && self.disconnected.insert(antenna)
            {
                self.signal(Signal::AntennaDown { antenna }, out);
            }
        }
    }

    /// The same for a reader that goes over all its ports again and again.
    pub fn survey(&mut self, states: &[(u16, bool)], now: Time, out: &mut Vec<Input>) {
        let has_read = |port| (self.heard.get(&port)).is_some_and(|&at| now - at < PROOF_LASTS);
        let states = states
            .iter()
            .map(|&(port, is)| (port, is || has_read(port)));
        self.antennas(&Vec::from_iter(states), out);
    }

    /// What only the site can show to be wrong with an event.
    fn objection(&self, event: &Event) -> Option<String> {
        let unknown = |kind, name: &Name, known: Vec<&str>| {
            let advice = || suggestion(name, known.iter().copied()).map(|it| format!("; {it}"));
            (!known.contains(&name.as_str())).then(|| {
                let name = Printable(&name[..name.floor_char_boundary(60)]);
                format!(
                    "there is no {kind} `{name}`{}",
                    advice().unwrap_or_default()
                )
            })
        };
        if let Some(sender) = &event.sender
            && self.reader.protocol == ReaderProtocol::Json
            && *sender != self.reader.name
            && self.site.reader_id(sender).is_some()
        {
            return Some(format!(
                "it is a read of `{sender}`; send it to that reader"
            ));
        }
        match &event.news {
            News::Placed(_, place)
                if self
                    .site
                    .places
                    .iter()
                    .any(|it| it.name == *place && it.gate.is_some()) =>
            {
                Some(format!(
                    "`{place}` has a gate, and holds tags only while that is open"
                ))
            }
            News::Placed(_, place) => {
                let places = self.site.places.iter().map(|it| it.name.as_str());
                unknown("place", place, places.collect())
            }
            News::NamedInput { name, .. } => {
                let inputs = self.reader.inputs.iter().map(|(name, _)| name.as_str());
                unknown("input", name, inputs.collect())
            }
            _ => None,
        }
    }

    /// Equal events within one message are two reads in one tick of the reader's clock.
    fn drop_repeats(&mut self, entries: &mut Vec<Entry>) {
        if let Some(until) = self.replays_until {
            let is_old = |it: &&Entry| it.event.time.is_some_and(|time| time <= until);
            let old = entries.iter().take_while(is_old).count();
            if old < entries.len() {
                self.replays_until = None;
            }
            entries.drain(..old);
        }
        let short = |entry: &Entry| entry.digest.map(|it| it as u64);
        entries.retain(|it| short(it).is_none_or(|it| !self.seen.iter().any(|s| s.contains(&it))));
        if self.seen[1].len() >= REMEMBERED {
            self.seen[0] = std::mem::take(&mut self.seen[1]);
        }
        self.seen[1].extend(entries.iter().filter_map(short));
    }

    fn event(&mut self, Event { time, news, .. }: Event, arrival: Time, out: &mut Vec<Input>) {
        let reader = self.reader.name.clone();
        let correct = match news {
            News::Placed(..) => Timing::believe,
            _ => Timing::correct,
        };
        let timed = |read: Read| {
            let time = time.map_or(arrival, |_| correct(&self.timing, read.time, arrival));
            Read {
                time,
                first_seen: time,
                ..read
            }
        };
        let time = time.map_or(arrival, |time| self.timing.correct(time, arrival));
        let gpi = |port, level| Input::Gpi {
            reader: reader.clone(),
            port,
            level,
            time,
        };
        match news {
            News::Read(read) => {
                let read = timed(read);
                self.note_read(&read, arrival, out);
                match out.last_mut() {
                    Some(Input::Reads { reads, .. }) => reads.push(read),
                    _ => out.push(Input::Reads {
                        reader,
                        reads: vec![read],
                    }),
                }
            }
            News::Placed(read, to) => match out.last_mut() {
                Some(Input::Placed { place, reads, .. }) if *place == to => reads.push(timed(read)),
                _ => out.push(Input::Placed {
                    reader,
                    place: to,
                    reads: vec![timed(read)],
                }),
            },
            News::Input { port, level } => out.push(gpi(port, level)),
            News::NamedInput { name, level } => {
                let named = self.reader.inputs.iter().filter(|(it, _)| *it == name);
                out.extend(named.map(|&(_, port)| gpi(port, level)));
            }
            News::Status(status) => {
                self.is_idle = status.is_reading.map_or(self.is_idle, |it| !it);
                match self.reader.protocol {
                    ReaderProtocol::ZebraIotc => self.survey(&status.antennas, arrival, out),
                    _ => self.antennas(&status.antennas, out),
                }
            }
            News::Overflow { since } => {
                let since = since.map(|it| self.timing.correct(it, arrival));
                let since = since.unwrap_or(self.last_arrival.min(time));
                self.signal(Signal::Overflow { since }, out);
            }
            News::Complaint(message) => {
                if let Some(count) = self.complaints.hit(arrival) {
                    info!(%reader, count, "the reader says: {message}");
                }
            }
            News::Other => {}
        }
    }

    fn note_read(&mut self, read: &Read, arrival: Time, out: &mut Vec<Input>) {
        let antenna = read.antenna;
        self.is_idle = false;
        self.adviser.note(read, arrival);
        if self.duties.ports.contains(&antenna) {
            self.heard.insert(antenna, read.time);
        }
        if self.disconnected.remove(&antenna) {
            self.signal(Signal::AntennaUp { antenna }, out);
        }
    }

    fn tell_step(&mut self, step: Option<Span>, now: Time) {
        if let Some(by) = step
            && self.steps.hit(now).is_some()
        {
            warn!(reader = %self.reader.name, "the reader's clock has stepped by {by} against this machine's; read times are corrected for it");
        }
    }

    fn signal(&self, signal: Signal, out: &mut Vec<Input>) {
        let reader = self.reader.name.clone();
        out.push(Input::Link { reader, signal });
    }
}

fn duties(reader: &Reader, site: &Site) -> Duties {
    let id = site.reader_id(&reader.name);
    let of_doors = site.portals.iter().flat_map(|it| it.antennas());
    let of_doors = Vec::from_iter(of_doors.filter(|it| Some(it.reader) == id));
    let of_places = site.places.iter().flat_map(|it| &it.antennas);
    let served = of_places
        .filter(|it| Some(it.reader) == id)
        .chain(&of_doors);
    let mut ports = Vec::from_iter(served.map(|it| it.port));
    ports.extend(&reader.radio.antennas);
    Duties {
        ports,
        has_door: !of_doors.is_empty(),
    }
}
