//! One reader at work in a scenario: it serves its antennas in turn, and reads one tag at a time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;
use tagwarden_epc::Epc;

use super::band::{Band, Carrier};
use super::chip::{Changed, Chip};
use super::contacts::{Contacts, Edge};
use super::faults::Faults;
use super::feeder::{Feed, Feeder};
use super::radio::{Answer, Obstacle, Path};
use super::random::derive;
use super::scenario::{Antenna, Scenario};
use super::trip::{Timetable, Trip};

/// One answer from one tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub time: f64,
    pub antenna: u16,
    /// Tells the tag from the others in its field, whatever their EPCs.
    pub serial: u64,
    pub epc: Epc,
    /// How much more power reached the tag than it needed to answer.
    pub spare_db: f64,
    pub rssi: Option<f64>,
    pub carrier: Option<Carrier>,
    /// In radians, from 0 to 2π.
    pub phase: Option<f64>,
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
    band: Band,
    contacts: Contacts,
    changed: Arc<Mutex<Changed>>,
    pub faults: Faults,
    feeders: Vec<Feeder>,
    /// The labels that feeders have taken away, until they are asked for.
    fed: Vec<Chip>,
    /// When the radio is next free.
    time: f64,
    /// The earliest that the next round can begin.
    round_ends: f64,
    antenna: usize,
    /// The trip and tag of each tag still to be read in this round.
    round: Vec<(usize, usize)>,
    /// Those of the last that was read.
    singulated: (usize, usize),
}

/// Switching antennas and finding that no more tags answer.
const ROUND_OVERHEAD: f64 = 0.008;
/// The longest that a crowd at one antenna keeps the others waiting.
const LONGEST_ROUND: f64 = 0.2;
/// A reader spends at least this long at an antenna that has any tag, so even a lone tag is read
/// no more than about 23 times a second.
const SHORTEST_ROUND: f64 = 0.04;

impl Inventory {
    pub fn new(scenario: Arc<Scenario>, reader: usize) -> Self {
        let seed = derive(!scenario.seed, reader as u64);
        let feeders = (scenario.feeders.iter().enumerate())
            .filter(|(_, feeder)| feeder.reader == reader)
            .map(|(position, _)| Feeder::new(&scenario, position));
        Self {
            changed: Arc::default(),
            faults: Faults {
                seed,
                ..scenario.faults
            },
            feeders: feeders.collect(),
            fed: Vec::new(),
            singulated: (0, 0),
            antennas: scenario.readers[reader].antennas.clone(),
            timetable: Timetable::new(&scenario),
            band: scenario.radio.band,
            contacts: Contacts::new(scenario.barriers.iter().filter(|it| it.reader == reader)),
            scenario,
            reader,
            seed,
            rng: Rng::with_seed(seed),
            trips: Vec::new(),
            time: 0.0,
            round_ends: 0.0,
            antenna: 0,
            round: Vec::new(),
        }
    }

    /// Readers that share `changed` see what each other has written.
    pub fn sharing(mut self, changed: &Arc<Mutex<Changed>>) -> Self {
        self.changed = Arc::clone(changed);
        self
    }

    /// Acts on the tag that was read last.
    pub fn with_chip<T>(&self, act: impl FnOnce(&mut Chip) -> T) -> T {
        let tag = &self.trips[self.singulated.0].tags[self.singulated.1];
        self.changed().with(tag.serial, || tag.fresh_chip(), act)
    }

    /// Keeps the radio busy. A round that has grown too long gives way to the next antenna.
    pub fn spend(&mut self, seconds: f64) {
        self.time += seconds;
        if seconds > 0.0 && self.time > self.round_ends - SHORTEST_ROUND + LONGEST_ROUND {
            self.round.clear();
        }
    }

    /// Gives back the time of the last read, of a tag that a filter has kept quiet.
    pub fn pass_over(&mut self) {
        self.time -= self.scenario.readers[self.reader].rate.recip();
    }

    pub fn see_lamp(&mut self, port: u16, time: f64) {
        (self.feeders.iter_mut()).for_each(|feeder| feeder.see_lamp(port, time));
    }

    pub fn take_fed(&mut self) -> Vec<Chip> {
        std::mem::take(&mut self.fed)
    }

    pub fn antennas(&self) -> u16 {
        self.antennas.len() as u16
    }

    pub fn set_band(&mut self, band: Band) {
        self.band = band;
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
            let time = self.time;
            self.time += self.scenario.readers[self.reader].rate.recip();
            if let Some(sighting) = self.read(trip, tag, time) {
                return Some(sighting);
            }
        }
        None
    }

    /// The next change of an input before `until`, which reads must have reached.
    pub fn next_edge(&mut self, until: f64) -> Option<Edge> {
        self.contacts.next_edge(until).map(|(_, edge)| edge)
    }

    fn begin_round(&mut self) {
        let reader = &self.scenario.readers[self.reader];
        let most = (reader.rate * LONGEST_ROUND).ceil() as usize;
        self.antenna = (self.antenna + 1) % reader.antennas.len();
        let begins = self.time.max(self.round_ends);
        self.time = begins + ROUND_OVERHEAD;
        self.update_trips();
        let mut round = std::mem::take(&mut self.round);
        for (position, trip) in self.trips.iter().enumerate() {
            let tags = (0..trip.tags.len()).filter(|_| trip.start <= self.time);
            let powered = tags.filter(|&tag| self.answer(position, tag, self.time).is_some());
            round.extend(powered.map(|tag| (position, tag)));
        }
        self.rng.shuffle(&mut round);
        round.truncate(most);
        if !round.is_empty() {
            self.round_ends = begins + SHORTEST_ROUND;
        }
        self.round = round;
    }

    /// Trips are fetched a round ahead, so that their edges are known before they are due.
    fn update_trips(&mut self) {
        self.trips.retain(|trip| trip.end > self.time);
        for trip in self
            .timetable
            .due(&self.scenario, self.time + LONGEST_ROUND + SHORTEST_ROUND)
        {
            self.contacts.add(&trip);
            self.trips.push(trip);
        }
        for feeder in 0..self.feeders.len() {
            match self.feeders[feeder].next(self.time) {
                Some(Feed::Brings(trip)) => self.trips.push(trip),
                Some(Feed::Removes { serial }) => self.remove_label(serial),
                None => {}
            }
        }
    }

    fn remove_label(&mut self, serial: u64) {
        /// Only an LLRP reader asks for them.
        const MOST_FED: usize = 1000;

        let is_it = |trip: &mut Trip| trip.tags.first().is_some_and(|tag| tag.serial == serial);
        let trip = self.trips.extract_if(.., is_it).next();
        let changed = self.changed().take(serial);
        let chip = changed.or_else(|| Some(trip?.tags[0].fresh_chip()));
        self.fed.extend(chip.filter(|_| self.fed.len() < MOST_FED));
    }

    fn changed(&self) -> MutexGuard<'_, Changed> {
        self.changed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&mut self, trip: usize, tag: usize, time: f64) -> Option<Sighting> {
        let (radio, mut rng) = (self.scenario.radio, self.rng.fork());
        self.singulated = (trip, tag);
        let (path, answer) = self.answer(trip, tag, time)?;
        let tag = &self.trips[trip].tags[tag];
        let epc = self.changed().epc(tag.serial, tag.epc.clone())?;
        (rng.f64() >= radio.missed).then(|| Sighting {
            time,
            antenna: self.antenna as u16 + 1,
            serial: tag.serial,
            epc,
            spare_db: answer.spare_db,
            rssi: radio.measure_rssi(&answer, &mut rng),
            carrier: radio.channel.then(|| self.band.carrier(self.seed, time)),
            phase: radio.measure_phase(&path, &answer, &mut rng),
        })
    }

    /// Only other loads that move cast shadows. What a tag's own load and its parked neighbours
    /// take is part of the spread among tags.
    fn answer(&self, trip: usize, tag: usize, time: f64) -> Option<(Path<'_>, Answer)> {
        let tag = &self.trips[trip].tags[tag];
        let reached = tag.track.reached(time);
        let path = Path {
            antenna: &self.antennas[self.antenna],
            port_seed: self.seed.wrapping_add(self.antenna as u64),
            tag_seed: tag.seed,
            at: reached.at,
            travelled: reached.travelled,
            time,
            mhz: self.band.carrier(self.seed, time).mhz,
        };
        let others = self.trips.iter().enumerate().filter(|(position, other)| {
            *position != trip && other.start <= time && other.track.legs().next().is_some()
        });
        let obstacles = others.filter_map(|(_, other)| {
            Some(Obstacle {
                at: other.track.at(time) + *other.body.get(other.body.len() / 2)?,
                size: other.size,
            })
        });
        let answer = self.scenario.radio.answer(&path, obstacles)?;
        Some((path, answer))
    }
}
