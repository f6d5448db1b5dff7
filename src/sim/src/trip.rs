//! One journey of a load, worked out in full: its tags, where each is at every moment, and what
//! happens to them on the way.

use std::sync::Arc;

use serde_json::{Map, Value};
use tagwarden_epc::Epc;

use super::chip::Chip;
use super::geometry::{Point, Track};
use super::scenario::{Preset, Scenario};

/// Its tags exist from `start` until `end`, which is infinite for a load that is parked for good.
#[derive(Debug)]
pub struct Trip {
    pub start: f64,
    pub end: f64,
    pub seed: u64,
    pub size: f64,
    /// The discs, each `size` across, that break beams and cast shadows, as offsets from `track`.
    pub body: Vec<Point>,
    /// The way of the load's middle, on the floor.
    pub track: Track,
    pub tags: Vec<Tag>,
    pub events: Vec<(f64, Map<String, Value>)>,
}

#[derive(Debug)]
pub struct Tag {
    /// No other tag of the scenario has it.
    pub serial: u64,
    /// As it was made. A reader may have written another since.
    pub epc: Epc,
    pub preset: Option<Arc<Preset>>,
    pub track: Track,
    /// Decides its sensitivity and its fading.
    pub seed: u64,
    /// The pallets that it has been on, in order. A pallet counts as being on itself.
    pub stays: Vec<Stay>,
}

impl Tag {
    pub fn fresh_chip(&self) -> Chip {
        let chip = Chip::new(self.serial, &self.epc);
        (self.preset.iter()).fold(chip, |chip, preset| preset.apply(chip))
    }
}

/// `until` is infinite for a case that is still on the pallet when the trip ends.
#[derive(Debug)]
pub struct Stay {
    pub pallet: Epc,
    pub from: f64,
    pub until: f64,
}

/// Hands out a scenario's trips as their time comes.
pub struct Timetable {
    /// For each load, how many trips it has made.
    made: Vec<u64>,
}

impl Timetable {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            made: vec![0; scenario.loads.len()],
        }
    }

    /// The trips not yet handed out that could start by `time`. A repeat that the end of the
    /// scenario would cut short is left out.
    pub fn due(&mut self, scenario: &Scenario, time: f64) -> Vec<Trip> {
        let mut trips = Vec::new();
        for (position, (load, made)) in scenario.loads.iter().zip(&mut self.made).enumerate() {
            while load.times.is_none_or(|times| *made < times)
                && load.start.least + load.every * *made as f64 <= time
            {
                let trip = Trip::plan(scenario, position, *made);
                let last_move = trip.track.end().time;
                if *made == 0 || scenario.duration.is_none_or(|end| last_move <= end) {
                    trips.push(trip);
                }
                *made += 1;
            }
        }
        trips
    }
}
