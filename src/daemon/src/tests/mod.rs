//! The durable engine under crashes and failing disks, in virtual time.

mod crashes;
mod faults;
mod floods;
mod history;
mod samples;
mod soak;
mod upgrades;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Input};
use tagwarden_engine::{Engine, Outcome};
use tagwarden_model::{
    Event, Fact, Level, Name, OutsideEvent, Read, Record, Relation, Rssi, Signal, Span, Time,
};
use tagwarden_site::Site;

use tempfile::TempDir;

use super::durable::DurableEngine;

const SITE: &str = include_str!("site.toml");

/// Tags that wander between the site's antennas, among outside events and outages. Arrival times
/// are all different, and some inputs are too late.
fn history(seed: u64, length: usize) -> Vec<Arrival> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut at: Time = "2026-03-02T08:00:00Z".parse().unwrap();
    let mut antennas = [1; 6];
    let arrival = |step| {
        at = at + Span::from_millis(random.i64(1..150));
        let time = at - Span::from_millis(random.i64(0..1020));
        let tag = random.usize(..antennas.len());
        let epc = format!("3074257BF7194E400000000{tag}");
        let reader = Name::new("dock");
        let link = |signal| Input::Link {
            reader: reader.clone(),
            signal,
        };
        let input = match (step, random.u8(..100)) {
            (0, _) => Input::Start,
            (1, _) | (_, 0..3) => link(Signal::Up),
            (_, 3) => link(Signal::Down {
                reason: "unplugged".into(),
            }),
            (_, 4..10) => Input::Tick,
            (_, 10..15) => Input::Gpi {
                reader,
                port: 1,
                level: [Level::Low, Level::High][random.usize(..2)],
                time,
            },
            (_, 15..35) => {
                let name = ["ordered", "picked"][random.usize(..2)];
                let event = OutsideEvent::new(name.into(), vec![("case".into(), epc.into())]);
                Input::Event(Event::exact(time, Fact::Outside(event)).into())
            }
            _ => {
                if random.u8(..12) == 0 {
                    antennas[tag] = random.u16(1..=4);
                }
                let rssi = Some(Rssi(random.i16(-6000..-5000)));
                let reads = vec![Read::single(
                    time,
                    epc.parse().unwrap(),
                    antennas[tag],
                    rssi,
                )];
                Input::Reads { reader, reads }
            }
        };
        Arrival { at, input }
    };
    (0..length).map(arrival).collect()
}

/// What an engine that is never interrupted makes of a history.
fn uninterrupted(site: &Arc<Site>, history: &[Arrival]) -> Vec<Record> {
    let (mut engine, mut outcome) = (Engine::new(Arc::clone(site)), Outcome::default());
    for arrival in history {
        engine.handle(arrival.clone(), &mut outcome);
    }
    outcome.records
}

fn open(site: &Arc<Site>, folder: impl AsRef<Path>) -> DurableEngine {
    let mut durable = DurableEngine::open(site, Some(folder.as_ref())).unwrap();
    durable.finish_recovery(&mut Outcome::default(), &mut drop);
    durable
}

/// The messages of the troubles that stand.
fn troubles(durable: &DurableEngine) -> Vec<String> {
    let standing = durable.troubles().standing().into_iter();
    standing.map(|trouble| trouble.message).collect()
}

fn event(time: Time, name: &str, fields: &[(&str, &str)]) -> Arrival {
    let fields = fields
        .iter()
        .map(|&(key, value)| (key.into(), value.into()));
    let fact = Fact::Outside(OutsideEvent::new(name.into(), fields.collect()));
    Arrival {
        at: time,
        input: Input::Event(Event::exact(time, fact).into()),
    }
}

/// Stands in for a bug: a step that would settle the instant [`floods::POISONED`] panics.
pub fn die_of_poison(engine: &Engine, arrival: &Arrival) {
    let is_due = engine.deadline().is_some_and(|due| due <= arrival.at);
    assert!(
        !is_due || engine.next_instant() != Some(floods::POISONED),
        "poisoned"
    );
}

fn feed(durable: &mut DurableEngine, arrivals: &[Arrival]) {
    for arrival in arrivals {
        durable.handle(arrival.clone(), &mut Outcome::default(), &mut drop);
    }
}

fn commit(durable: &mut DurableEngine) {
    durable.commit(durable.engine().now());
}

/// Takes up to `parcels` parcels for the site's one output.
fn deliver(durable: &DurableEngine, parcels: usize) -> Vec<Record> {
    deliver_to(durable, "stdout", parcels)
}

fn deliver_to(durable: &DurableEngine, output: &str, parcels: usize) -> Vec<Record> {
    let (outbox, output) = (durable.outbox(), Name::new(output));
    let next = || {
        let parcel = outbox.fetch(&output, 10).unwrap()?;
        outbox.advance(&output, *parcel.marks.last()?);
        Some(parcel.records)
    };
    std::iter::from_fn(next).take(parcels).flatten().collect()
}

const SECTOR: usize = 512;
const FILES: [&str; 4] = ["state.db", "state.db-wal", "state.db-tail", "lock"];

type Image = [Vec<u8>; FILES.len()];

/// The files as they are at this instant, with the database still open.
fn image(folder: &TempDir) -> Image {
    FILES.map(|name| fs::read(folder.path().join(name)).unwrap_or_default())
}

fn folder_of(image: Image) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in FILES.iter().zip(image) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

/// The `log` when only part of what it has beyond `old_log` had been written.
fn torn(old_log: &[u8], mut log: Vec<u8>, random: &mut fastrand::Rng) -> Vec<u8> {
    let sectors = log.chunks(SECTOR).zip(old_log.chunks(SECTOR));
    let unchanged = sectors.take_while(|(new, old)| new == old).count() * SECTOR;
    log.truncate(random.usize(unchanged.min(log.len())..=log.len()));
    log.extend_from_slice(old_log.get(log.len()..).unwrap_or_default());
    log
}

/// Commits, and returns the files as they were when only part of that had been written.
fn torn_commit(durable: &mut DurableEngine, folder: &TempDir, random: &mut fastrand::Rng) -> Image {
    let [database, old_log, old_tail, lock] = image(folder);
    commit(durable);
    let [_, log, tail, _] = image(folder);
    [
        database,
        torn(&old_log, log, random),
        torn(&old_tail, tail, random),
        lock,
    ]
}
