//! One reader at work in a scenario: it serves its antennas in turn, and reads one tag at a time.

use std::sync::Arc;

use fastrand::Rng;
use tagwarden_epc::Epc;
use tagwarden_model::Level;

use super::random::{derive, normal};
use super::scenario::{Antenna, Scenario};
use super::trip::{Tag, Timetable, Trip};
use super::truth;

/// One answer from one tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub time: f64,
    pub antenna: u16,
    pub epc: Epc,
    pub rssi: Option<f64>,
}

/// A change at one of a reader's inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub time: f64,
    pub port: u16,
    pub level: Level,
}

pub struct Inventory {
    scenario: Arc<Scenario>,
    reader: usize,
    /// The reader's, at the power that its client has set.
    antennas: Vec<Antenna>,
    seed: u64,
    rng: Rng,
    timetable: Timetable,
    trips: Vec<Trip>,
    /// Latest first.
    edges: Vec<Edge>,
    /// When the radio is next free.
    time: f64,
    antenna: usize,
    /// The trip and tag of each tag still to be read in this round.
    round: Vec<(usize, usize)>,
}

/// Switching antennas and finding that no more tags answer.
const ROUND_OVERHEAD: f64 = 0.008;
/// The longest that a crowd at one antenna keeps the others waiting.
const LONGEST_ROUND: f64 = 0.2;
/// The deviation of a reader's measurement of strength, which it rounds to half a dB.
const RSSI_NOISE_DB: f64 = 0.7;

impl Inventory {
    pub fn new(scenario: Arc<Scenario>, reader: usize) -> Self {
        let seed = derive(!scenario.seed, reader as u64);
        Self {
            antennas: scenario.readers[reader].antennas.clone(),
            timetable: Timetable::new(&scenario),
            scenario,
            reader,
            seed,
            rng: Rng::with_seed(seed),
            trips: Vec::new(),
            edges: Vec::new(),
            time: 0.0,
            antenna: 0,
            round: Vec::new(),
        }
    }

    pub fn antennas(&self) -> u16 {
        self.antennas.len() as u16
    }

    /// Turns a port down to `dbm`, if the scenario gives it more.
    pub fn limit_power(&mut self, port: u16, dbm: f64) {
        let position = usize::from(port - 1);
        let given = self.scenario.readers[self.reader].antennas[position].power_dbm;
        self.antennas[position].power_dbm =
            Some(given.unwrap_or(self.scenario.radio.power_dbm).min(dbm));
    }

    /// The next read that is made before `until`.
    pub fn next_sighting(&mut self, until: f64) -> Option<Sighting> {
        while self.time < until {
            let Some((trip, tag)) = self.round.pop() else {
                self.begin_round();
                continue;
            };
            let (time, tag) = (self.time, &self.trips[trip].tags[tag]);
            self.time += self.scenario.readers[self.reader].rate.recip();
            let radio = &self.scenario.radio;
            if let Some(rssi) = self.answer(tag, time)
                && self.rng.f64() >= radio.missed
            {
                let measured = rssi + RSSI_NOISE_DB * normal(self.rng.u64(..));
                return Some(Sighting {
                    time,
                    antenna: self.antenna as u16 + 1,
                    epc: tag.epc.clone(),
                    rssi: radio.rssi.then_some((measured * 2.0).round() / 2.0),
                });
            }
        }
        None
    }

    /// The next change of an input before `until`, which reads must have reached.
    pub fn next_edge(&mut self, until: f64) -> Option<Edge> {
        self.edges.pop_if(|edge| edge.time < until)
    }

    fn begin_round(&mut self) {
        let reader = &self.scenario.readers[self.reader];
        let most = (reader.rate * LONGEST_ROUND).ceil() as usize;
        self.antenna = (self.antenna + 1) % reader.antennas.len();
        self.time += ROUND_OVERHEAD;
        self.update_trips();
        let mut round = std::mem::take(&mut self.round);
        for (position, trip) in self.trips.iter().enumerate() {
            let tags = trip
                .tags
                .iter()
                .enumerate()
                .filter(|_| trip.start <= self.time);
            let powered = tags.filter(|(_, tag)| self.answer(tag, self.time).is_some());
            round.extend(powered.map(|(tag, _)| (position, tag)));
        }
        self.rng.shuffle(&mut round);
        round.truncate(most);
        self.round = round;
    }

    /// Trips are fetched a round ahead, so that their edges are known before they are due.
    fn update_trips(&mut self) {
        self.trips.retain(|trip| trip.end > self.time);
        for trip in self
            .timetable
            .due(&self.scenario, self.time + LONGEST_ROUND)
        {
            let barriers = self.scenario.barriers.iter();
            for barrier in barriers.filter(|barrier| barrier.reader == self.reader) {
                let port = barrier.port;
                let edges = truth::edges(&trip, barrier).into_iter();
                self.edges
                    .extend(edges.map(|(time, level)| Edge { time, port, level }));
            }
            self.edges.sort_by(|a, b| b.time.total_cmp(&a.time));
            self.trips.push(trip);
        }
    }

    fn answer(&self, tag: &Tag, time: f64) -> Option<f64> {
        let antenna = &self.antennas[self.antenna];
        let port_seed = self.seed.wrapping_add(self.antenna as u64);
        (self.scenario.radio).answer(antenna, port_seed, tag.seed, tag.track.at(time), time)
    }
}
