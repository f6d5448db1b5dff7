//! The job sites in `config/`, measured over many simulated loads on a virtual clock.
//!
//! Run them with `cargo test --workspace --test trials -- --ignored --nocapture`. `TAGWARDEN_TRIAL_MINUTES` sets
//! how much time each one simulates.

mod dock;
mod encoding;
mod facing_doors;
mod pack_station;
mod stalls;
mod tool_crib;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use tagwarden_engine::{Arrival, Input};
use tagwarden_engine::{Engine, Outcome};
use tagwarden_epc::Epc;
use tagwarden_ingest::files::{self, Faults, Position};
use tagwarden_model::{Body, Event, OutputChange, Span, Time};
use tagwarden_sim::{Scenario, write_files};
use tagwarden_site::{Site, Source};
use tempfile::TempDir;

/// A site, and the files of a scenario to run through it.
struct Trial {
    site: Arc<Site>,
    folder: TempDir,
}

/// A tag that really went through a door.
struct Crossing {
    time: Time,
    portal: String,
    epc: Epc,
}

/// What the engine did. An order has the time at which it was given.
#[derive(Default)]
struct Results {
    /// Less the events.
    records: Vec<Body>,
    passed: Vec<Arc<Event>>,
    orders: Vec<(Time, OutputChange)>,
}

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("config")
        .join(path)
}

fn text_of(path: &str) -> String {
    std::fs::read_to_string(shipped(path)).unwrap()
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole as f64
}

impl Trial {
    fn new(site: &str, scenario: &str, usual_minutes: f64) -> Self {
        let minutes = std::env::var("TAGWARDEN_TRIAL_MINUTES");
        let minutes = minutes.map_or(usual_minutes, |minutes| minutes.parse().unwrap());
        let scenario = Scenario {
            duration: Some(minutes * 60.0),
            ..Scenario::from_source(Source::new("scenario.toml", scenario)).unwrap()
        };
        let folder = tempfile::tempdir().unwrap();
        write_files(scenario, folder.path()).unwrap();
        let site = Site::load(&shipped(site)).unwrap().into();
        Self { site, folder }
    }

    /// In order of time.
    fn crossings(&self) -> Vec<Crossing> {
        #[derive(Deserialize)]
        struct Row {
            time: String,
            portal: String,
            epc: String,
        }
        let truth = csv::Reader::from_path(self.folder.path().join("truth.csv")).unwrap();
        let crossing = |row: Row| Crossing {
            time: row.time.parse().unwrap(),
            portal: row.portal,
            epc: row.epc.parse().unwrap(),
        };
        truth
            .into_deserialize()
            .map(|row| crossing(row.unwrap()))
            .collect()
    }

    fn tags_heard(&self) -> BTreeSet<Epc> {
        let reads = self
            .inputs(&["reads.csv"])
            .flat_map(|arrival| match arrival.input {
                Input::Reads { reads, .. } => reads,
                _ => Vec::new(),
            });
        reads.map(|read| read.epc).collect()
    }

    fn inputs(&self, files: &[&str]) -> files::Arrivals {
        let paths = Vec::from_iter(files.iter().map(|name| self.folder.path().join(name)));
        files::open_all(
            &paths,
            &self.site,
            &Faults::new(|fault| panic!("{fault}")),
            &Position::default(),
        )
        .unwrap()
    }

    fn run(&self, files: &[&str]) -> Results {
        self.play(self.inputs(files))
    }

    /// Ticks the engine at each deadline, as the daemon does.
    fn play(&self, arrivals: impl IntoIterator<Item = Arrival>) -> Results {
        let mut engine = Engine::new(Arc::clone(&self.site));
        let mut results = Results::default();
        for arrival in arrivals {
            results.run_until(arrival.at, &mut engine);
            results.take(arrival, &mut engine);
        }
        results.run_until(engine.now() + Span::from_secs(30), &mut engine);
        results
    }
}

impl Results {
    fn run_until(&mut self, time: Time, engine: &mut Engine) {
        while let Some(at) = engine.deadline().filter(|&due| due < time) {
            let input = Input::Tick;
            self.take(Arrival { at, input }, engine);
        }
    }

    fn take(&mut self, arrival: Arrival, engine: &mut Engine) {
        let mut outcome = Outcome::default();
        engine.handle(arrival, &mut outcome);
        for record in outcome.records {
            match record.body {
                Body::Event(event) if event.fact.word() == "passed" => self.passed.push(event),
                Body::Event(_) => {}
                body => self.records.push(body),
            }
        }
        let orders = outcome.outputs.into_iter();
        self.orders
            .extend(orders.map(|order| (engine.now(), order)));
    }
}
