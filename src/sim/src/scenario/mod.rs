//! From a TOML file to a checked [`Scenario`].

mod barrier;
mod layout;
mod load;
mod memory;
mod values;

use std::path::Path;

use tagwarden_site::{Invalid, Source, Table};

use super::faults::Faults;
use super::radio::Radio;
pub use barrier::{Barrier, GPIO_PORTS};
pub use layout::*;
pub use load::*;
pub use memory::{FeederPlan, Preset};
use values::Keys;
pub use values::Varied;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    /// Without one, the scenario lasts as long as its loads do, which may be for ever.
    pub duration: Option<f64>,
    pub radio: Radio,
    pub readers: Vec<Reader>,
    pub doors: Vec<Door>,
    pub barriers: Vec<Barrier>,
    pub loads: Vec<LoadPlan>,
    pub feeders: Vec<FeederPlan>,
    pub faults: Faults,
}

impl Scenario {
    pub fn load(path: &Path) -> Result<Self, Invalid> {
        Self::from_source(Source::read(path)?)
    }

    pub fn from_source(source: Source) -> Result<Self, Invalid> {
        Ok(source.check(Self::read)?.value)
    }

    /// Fails unless all its trips can be held at once, as they are to write files.
    pub fn check_size(&self) -> Result<(), String> {
        /// A few gigabytes.
        const MOST_TAGS: f64 = 5e6;

        let tags = self.loads.iter().map(|load| {
            let fitting = self
                .duration
                .map_or(f64::INFINITY, |end| end / load.every + 1.0);
            let trips = load
                .times
                .map_or(fitting, |times| fitting.min(times as f64));
            trips * (load.most_cases() + 1) as f64
        });
        match tags.sum::<f64>() {
            f64::INFINITY => {
                Err("the scenario repeats for ever: give it a `duration`, or pass --for".into())
            }
            tags if tags > MOST_TAGS => Err(format!(
                "the scenario has up to {tags:.0} tags, and {MOST_TAGS} can be written: shorten it with --for"
            )),
            _ => Ok(()),
        }
    }

    fn read(root: &Table<'_>) -> Self {
        let radio = root.get("radio");
        let mut readers = layout::read_readers(root);
        let (mut doors, beams) = layout::read_doors(root, &mut readers);
        layout::check_readers(root, &readers);
        Self {
            seed: root.get("seed").unwrap_or(1),
            duration: root.seconds("duration"),
            radio: radio.as_ref().map_or(Radio::USUAL, read_radio),
            barriers: barrier::read_all(root, &readers, &mut doors, &beams),
            loads: load::read_all(root, &doors),
            feeders: memory::read_feeders(root, &readers),
            faults: memory::read_faults(root),
            readers,
            doors,
        }
    }
}

fn read_radio(table: &Table<'_>) -> Radio {
    let usual = Radio::USUAL;
    let decibels = |key, usual| table.number(key, 0.0..=40.0).unwrap_or(usual);
    let share = |key, usual| table.number(key, 0.0..=1.0).unwrap_or(usual);
    Radio {
        band: table.get("band").unwrap_or(usual.band),
        power_dbm: decibels("power_dbm", usual.power_dbm),
        fading_db: decibels("fading_db", usual.fading_db),
        tag_spread_db: decibels("tag_spread_db", usual.tag_spread_db),
        shadow_db: decibels("shadow_db", usual.shadow_db),
        front_to_back_db: decibels("front_to_back_db", usual.front_to_back_db),
        beam_degrees: (table.number("beam_degrees", 10.0..=360.0)).unwrap_or(usual.beam_degrees),
        path_loss: (table.number("path_loss", 1.0..=6.0)).unwrap_or(usual.path_loss),
        missed: share("missed", usual.missed),
        phase_flips: share("phase_flips", usual.phase_flips),
        rssi: table.get("rssi").unwrap_or(usual.rssi),
        channel: table.get("channel").unwrap_or(usual.channel),
        phase: table.get("phase").unwrap_or(usual.phase),
    }
}
