//! Sets aside an input that kills the daemon at every start.
//!
//! The file `starting` exists until a start has got past all that it took over. A start that finds
//! it notes there each step that it begins, by the instant that the step is about. The same step
//! must be the last one twice before anything is set aside, so a `kill -9` costs nothing.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Input};
use tagwarden_model::json::ToJson;
use tagwarden_model::{Event, Time};
use tagwarden_system::trouble::{Kind, Troubles};

/// After so many deaths at one step: its events go, then the partial matches, then all the state.
const EVENTS_GO: usize = 2;
const MATCHES_GO: usize = 3;
const STATE_GOES: usize = 4;

const IDLE: Time = Time::MAX;
const RESTORING: Time = Time::MIN;

#[derive(Default)]
pub struct CrashLoop {
    directory: Option<PathBuf>,
    /// The step under way, and then those that earlier starts died in. Only after a start that failed.
    file: Option<File>,
    deaths: Vec<Time>,
    set_aside: Vec<Arc<Event>>,
    has_intervened: bool,
}

impl CrashLoop {
    pub fn open(directory: &Path) -> Self {
        let path = directory.join("starting");
        let earlier = fs::read(&path).ok();
        let (steps, _) = earlier.as_deref().unwrap_or_default().as_chunks();
        let steps = steps
            .iter()
            .map(|&step| Time::from_micros(i64::from_le_bytes(step)));
        let deaths = Vec::from_iter(steps.filter(|&step| step != IDLE));
        let mut watch = Self {
            directory: Some(directory.into()),
            deaths,
            ..Self::default()
        };
        let steps = [IDLE].into_iter().chain(
            watch
                .deaths
                .iter()
                .copied()
                .filter(|_| !watch.is_hopeless()),
        );
        let bytes = Vec::from_iter(steps.flat_map(|step| step.micros().to_le_bytes()));
        // A full disk must not keep the daemon from starting.
        let file = File::create(&path).and_then(|mut file| file.write_all(&bytes).map(|()| file));
        watch.file = file.ok().filter(|_| earlier.is_some());
        watch
    }

    pub fn is_hopeless(&self) -> bool {
        self.deaths
            .iter()
            .any(|&step| self.deaths_at(step) >= STATE_GOES)
    }

    fn deaths_at(&self, step: Time) -> usize {
        self.deaths.iter().filter(|&&it| it == step).count()
    }

    pub fn begin_restoring(&self) {
        self.note(RESTORING);
    }

    /// Takes out of the engine, and out of the arrival, what has killed the daemon before.
    pub fn begin_step(&mut self, engine: &mut Engine, arrival: &mut Arrival) {
        if self.file.is_none() {
            return;
        }
        let step = engine
            .next_instant()
            .map_or(arrival.at, |instant| instant.min(arrival.at));
        let deaths = self.deaths_at(step);
        if deaths >= EVENTS_GO {
            self.deaths.retain(|&it| it != step);
            self.has_intervened = true;
            self.set_aside
                .extend(engine.set_aside(deaths >= MATCHES_GO));
            if let Input::Event(event) = &arrival.input {
                self.set_aside.push(Arc::clone(event));
                arrival.input = Input::Tick;
            }
        }
        self.note(step);
        #[cfg(test)]
        crate::tests::die_of_poison(engine, arrival);
    }

    pub fn end_step(&self) {
        self.note(IDLE);
    }

    fn note(&self, step: Time) {
        if let Some(file) = &self.file {
            let _ = file.write_all_at(&step.micros().to_le_bytes(), 0);
        }
    }

    /// Saves and shows what has been set aside. If anything has, the journal no longer leads to the
    /// engine's state, and this returns true.
    pub fn report(&mut self, troubles: &Troubles) -> bool {
        let (true, Some(directory)) = (std::mem::take(&mut self.has_intervened), &self.directory)
        else {
            return false;
        };
        let (path, events) = (
            directory.join("set-aside.jsonl"),
            std::mem::take(&mut self.set_aside),
        );
        let saved = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut file| {
                (events.iter()).try_for_each(|event| writeln!(file, "{}", event.to_json()))?;
                file.sync_data()
            });
        let place = saved.map_or_else(
            |error| format!("lost ({error})"),
            |()| format!("in {}", path.display()),
        );
        troubles.lose(events.len().max(1) as u64, |_| {
            Kind::Damage.trouble(
                "set aside",
                format!("the daemon died of one input at every start, so {} outside events were set aside; they are {place}", events.len()),
                "post those that are harmless again, and report the fault",
            )
        });
        true
    }

    /// The start is over.
    pub fn end(&mut self) {
        if let Some(directory) = std::mem::take(self).directory {
            let _ = fs::remove_file(directory.join("starting"));
        }
    }
}
