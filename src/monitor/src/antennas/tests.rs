//! Simulated doors through the real engine, on a virtual clock.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Input, Outcome};
use tagwarden_ingest::files::{self, Faults, Position};
use tagwarden_model::{Read, Span};
use tagwarden_sim::{Scenario, write_files};
use tagwarden_site::Source;
use tempfile::TempDir;

use super::*;
use crate::downsample::Downsampler;

/// A simulated log, with the site that the simulator wrote for it.
struct Log(TempDir);

/// A change in how an antenna is judged: the second, its port, and its fault from then on.
type Change = (i64, u16, Option<Fault>);

impl Log {
    fn of(scenario: &str, seed: u64, seconds: f64) -> Self {
        let scenario = Scenario {
            seed,
            duration: Some(seconds),
            ..Scenario::from_source(Source::new("scenario.toml", scenario)).unwrap()
        };
        let folder = tempfile::tempdir().unwrap();
        write_files(scenario, folder.path()).unwrap();
        Self(folder)
    }

    /// `loss` gives the dB that a port has lost at a second. What sinks into the noise is not read.
    fn watch(&self, loss: impl Fn(i64, u16) -> f64) -> Vec<Change> {
        const NOISE: Rssi = Rssi(-7200);

        let site = Arc::new(Site::load(&self.0.path().join("site.toml")).unwrap());
        let (paths, faults) = (
            [self.0.path().join("reads.csv")],
            Faults::new(|it| panic!("{it}")),
        );
        let log = files::open_all(&paths, &site, &faults, &Position::default());
        let mut log = log.unwrap().peekable();
        let start = log.peek().unwrap().at;
        let (mut engine, mut antennas) = (Engine::new(Arc::clone(&site)), Antennas::default());
        let (mut downsampler, mut recent) = (Downsampler::default(), Recent::default());
        let (mut before, mut changes) = (BTreeMap::new(), Vec::new());
        for second in 1.. {
            let (now, mut outcome) = (start + Span::from_secs(second), Outcome::default());
            while let Some(mut arrival) = log.next_if(|arrival| arrival.at <= now) {
                if let Input::Reads { reader, reads } = &mut arrival.input {
                    reads.retain_mut(|read: &mut Read| {
                        let loss = loss(second, read.antenna);
                        read.rssi = read.rssi.map(|rssi| Rssi::from_dbm(rssi.dbm() - loss));
                        loss == 0.0 || read.rssi > Some(NOISE)
                    });
                    downsampler.add(reader, reads, arrival.at, &mut recent);
                }
                engine.handle(arrival, &mut outcome);
            }
            let (at, input) = (now, Input::Tick);
            engine.handle(Arrival { at, input }, &mut outcome);
            (outcome.records.iter()).for_each(|record| recent.note_record(record));

            let sample = |antenna: Antenna| {
                let reads = &engine.stats().readers[antenna.reader.index()].reads_by_port;
                let reads = reads.get(usize::from(antenna.port)).copied().unwrap_or(0);
                Sample {
                    antenna,
                    reads,
                    excused: false,
                }
            };
            let all = site.portals.iter().flat_map(|portal| portal.antennas());
            let samples: Vec<Sample> = all.map(sample).collect();
            antennas.sample(&site, now, &samples, &recent);
            for Sample { antenna, .. } in samples {
                let fault = antennas.fault(&site.reader(antenna.reader).name, antenna.port);
                if before.insert(antenna, fault.is_some()).unwrap_or(false) != fault.is_some() {
                    changes.push((second, antenna.port, fault));
                }
            }
            if log.peek().is_none() {
                break;
            }
        }
        changes
    }
}

/// A trip every 12 s, of which five in eight pass, beside a parked pallet.
fn busy(door: &str) -> String {
    format!(
        "door = [{{ name = 'door', {door} }}]
         [[load]]
         move = ['out', 'out', 'in', 'out', 'out', 'pause', 'turn-back', 'drive-by']
         cases = [1, 12]
         speed = [0.9, 2.2]
         every = '12s'
         [[load]]
         move = 'parked'
         cases = 2
         every = '1m'"
    )
}

#[test]
fn an_antenna_that_loses_10_db_is_weak_until_it_is_mended_and_no_other_is() {
    let doors = [
        ("antennas = 4", 4),
        ("antennas = 2", 1),
        ("antennas = 2, facing = true", 2),
    ];
    for (seed, (door, port)) in (2..).zip(doors) {
        let log = Log::of(&busy(door), seed, 900.0);
        assert_eq!(log.watch(|_, _| 0.0), [], "{door}");
        let is_cut = |second, at| at == port && (300..620).contains(&second);
        let changes = log.watch(|second, at| if is_cut(second, at) { 10.0 } else { 0.0 });
        let [
            (300..620, weak, Some(Fault::Weak { by_db })),
            (620.., mended, None),
        ] = changes[..]
        else {
            panic!("{door}: {changes:?}");
        };
        assert_eq!((weak, mended), (port, port), "{door}");
        assert!((6.0..16.0).contains(&by_db), "{door}: {by_db}");
    }
}

#[test]
fn goods_that_are_weaker_on_every_antenna_raise_nothing() {
    let log = Log::of(&busy("antennas = 4"), 5, 600.0);
    assert_eq!(
        log.watch(|second, _| if second > 200 { 10.0 } else { 0.0 }),
        []
    );
}

#[test]
fn an_antenna_that_never_worked_is_quiet() {
    for (door, port) in [("antennas = 4", 3), ("antennas = 2", 2)] {
        let log = Log::of(&busy(door), 6, 450.0);
        let changes = log.watch(|_, at| if at == port { 100.0 } else { 0.0 });
        assert!(
            matches!(changes[..], [(_, at, Some(Fault::Quiet))] if at == port),
            "{door}: {changes:?}"
        );
    }
}

#[test]
fn the_shipped_dock_raises_nothing() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/dock/scenario.toml");
    let scenario = std::fs::read_to_string(path).unwrap();
    for seed in 1..=3 {
        assert_eq!(
            Log::of(&scenario, seed, 100.0).watch(|_, _| 0.0),
            [],
            "seed {seed}"
        );
    }
}
