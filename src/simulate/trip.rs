//! One journey of a load, worked out in full: its tags, where each is at every moment, and what
//! happens to them on the way.

use fastrand::Rng;
use serde_json::{Map, Value};

use super::geometry::{Point, Track};
use super::random::derive;
use super::scenario::{Load, Route, Scenario, Step, Varied};
use crate::epc::Epc;

/// Its tags exist from `start` until `end`, which is infinite for a load that is parked for good.
#[derive(Debug)]
pub struct Trip {
    pub start: f64,
    pub end: f64,
    pub size: f64,
    /// The way of the load's middle, on the floor.
    pub track: Track,
    pub pallet: Option<Epc>,
    pub tags: Vec<Tag>,
    pub events: Vec<(f64, Map<String, Value>)>,
}

#[derive(Debug)]
pub struct Tag {
    pub epc: Epc,
    pub track: Track,
    /// Decides its sensitivity and its fading.
    pub seed: u64,
    /// When it was put on the load, unless it was there from the start.
    pub packed: Option<f64>,
    /// When it was taken off or left behind.
    pub parted: Option<f64>,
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

impl Trip {
    fn plan(scenario: &Scenario, position: usize, repeat: u64) -> Self {
        let load = &scenario.loads[position];
        let number = repeat * scenario.loads.len() as u64 + position as u64 + 1;
        let mut rng = Rng::with_seed(derive(scenario.seed, number));
        let route = &load.routes[rng.usize(..load.routes.len())];
        let door = load.door.map(|door| &scenario.doors[door]);
        let origin = door.map_or(Point::default(), |door| door.at);
        let start = load.start.draw(&mut rng) + load.every * repeat as f64;
        let trip = Self {
            start,
            end: start,
            size: load.size,
            track: Track::starting(start, origin + route.from.draw(&mut rng)),
            pallet: load.pallet.then(|| pallet_epc(number)),
            tags: Vec::new(),
            events: Vec::new(),
        };
        let planner = Planner {
            load,
            origin,
            door: door.map_or("", |door| &door.name),
            repeat,
            first_serial: number * serials_for_each_trip(scenario),
            rng,
            aboard: Vec::new(),
            trip,
        };
        planner.follow(route)
    }
}

struct Planner<'a> {
    load: &'a Load,
    origin: Point,
    door: &'a str,
    repeat: u64,
    first_serial: u64,
    rng: Rng,
    /// The tags on the load, each with its offset from the load's middle. A pallet comes first.
    aboard: Vec<(usize, Point)>,
    trip: Trip,
}

impl Planner<'_> {
    fn follow(mut self, route: &Route) -> Trip {
        /// On the leading face, just above the forks.
        const PALLET_LABEL: Point = Point::new(0.0, 0.5, 0.3);

        let here = self.trip.track.end().at;
        if let Some(pallet) = self.trip.pallet.clone() {
            let tag = self.add_tag(pallet, here + PALLET_LABEL);
            self.aboard.push((tag, PALLET_LABEL));
        }
        for _ in 0..self.load.cases.draw_count(&mut self.rng) {
            let offset = self.spot_in_stack();
            let tag = self.add_case(here + offset);
            self.aboard.push((tag, offset));
        }
        for step in &route.steps {
            self.take(step);
        }
        self.trip.end = match (route.steps.is_empty(), self.load.times) {
            (false, _) => self.trip.track.end().time,
            (true, Some(1)) => f64::INFINITY,
            (true, _) => self.trip.start + self.load.every,
        };
        self.trip
    }

    fn take(&mut self, step: &Step) {
        let now = self.trip.track.end();
        match step {
            Step::Go { to, speed } => {
                let to = self.origin + to.draw(&mut self.rng);
                let speed = speed.unwrap_or(self.load.speed).draw(&mut self.rng);
                self.travel((to - now.at).length() / speed, to);
            }
            Step::Wait(seconds) => self.wait(*seconds),
            Step::Pack { cases, from, each } => {
                for _ in 0..cases.draw_count(&mut self.rng) {
                    let from = self.origin + from.draw(&mut self.rng) + self.spot_in_stack();
                    self.pack(from, *each);
                }
            }
            Step::Unpack { cases, to, each } => {
                for _ in 0..cases.draw_count(&mut self.rng) {
                    let Some(tag) = self.part_with_case() else {
                        break;
                    };
                    let to = self.origin + to.draw(&mut self.rng) + self.spot_in_stack();
                    self.wait(*each);
                    self.trip.tags[tag]
                        .track
                        .extend(self.trip.track.end().time, to);
                }
            }
            Step::Drop(cases) => {
                for _ in 0..cases.draw_count(&mut self.rng) {
                    self.part_with_case();
                }
            }
            Step::Send(fields) => {
                let filled = fields
                    .iter()
                    .map(|(key, value)| (key.clone(), self.fill(value)));
                self.trip.events.push((now.time, filled.collect()));
            }
        }
    }

    fn travel(&mut self, seconds: f64, to: Point) {
        let time = self.trip.track.end().time + seconds;
        self.trip.track.extend(time, to);
        for &(tag, offset) in &self.aboard {
            self.trip.tags[tag].track.extend(time, to + offset);
        }
    }

    fn wait(&mut self, seconds: Varied) {
        let seconds = seconds.draw(&mut self.rng);
        self.travel(seconds, self.trip.track.end().at);
    }

    fn pack(&mut self, from: Point, takes: Varied) {
        let (tag, offset) = (self.add_case(from), self.spot_in_stack());
        self.trip.tags[tag]
            .track
            .extend(self.trip.track.end().time, from);
        self.aboard.push((tag, offset));
        self.wait(takes);
        self.trip.tags[tag].packed = Some(self.trip.track.end().time);
    }

    fn part_with_case(&mut self) -> Option<usize> {
        let has_case = self.aboard.len() > usize::from(self.load.pallet);
        let (tag, _) = self.aboard.pop_if(|_| has_case)?;
        self.trip.tags[tag].parted = Some(self.trip.track.end().time);
        Some(tag)
    }

    fn spot_in_stack(&mut self) -> Point {
        const LOWEST: f64 = 0.3;
        const TALLEST: f64 = 1.3;

        let size = self.load.size;
        let mut across = || (self.rng.f64() - 0.5) * size;
        Point::new(
            across(),
            across(),
            LOWEST + self.rng.f64() * (size * TALLEST).min(TALLEST),
        )
    }

    fn add_case(&mut self, at: Point) -> usize {
        let cases = self.trip.tags.len() - usize::from(self.load.pallet);
        let serial = self.first_serial + cases as u64 + 1;
        self.add_tag(case_epc(self.load.product, serial), at)
    }

    fn add_tag(&mut self, epc: Epc, at: Point) -> usize {
        self.trip.tags.push(Tag {
            epc,
            track: Track::starting(self.trip.start, at),
            seed: self.rng.u64(..),
            packed: None,
            parted: None,
        });
        self.trip.tags.len() - 1
    }

    /// Fills in the placeholders of an event's field.
    fn fill(&self, value: &Value) -> Value {
        match value {
            Value::String(text) if text == "{cases}" => {
                let cases = self.aboard.iter().skip(usize::from(self.load.pallet));
                cases
                    .map(|&(tag, _)| self.trip.tags[tag].epc.uri())
                    .collect()
            }
            Value::String(text) => {
                let pallet = self.trip.pallet.as_ref().map(Epc::uri).unwrap_or_default();
                text.replace("{pallet}", &pallet)
                    .replace("{trip}", &(self.repeat + 1).to_string())
                    .replace("{door}", self.door)
                    .into()
            }
            Value::Array(values) => values.iter().map(|value| self.fill(value)).collect(),
            other => other.clone(),
        }
    }
}

/// A power of ten, so that a case's serial number begins with its pallet's.
fn serials_for_each_trip(scenario: &Scenario) -> u64 {
    let packed = |step: &Step| match step {
        Step::Pack { cases, .. } => cases.most,
        _ => 0.0,
    };
    let most_cases = scenario.loads.iter().flat_map(|load| {
        let routes = load.routes.iter();
        routes.map(|route| (load.cases.most + route.steps.iter().map(packed).sum::<f64>()) as u64)
    });
    10_u64.pow(most_cases.max().unwrap_or(0).max(10).ilog10() + 1)
}

/// Header, filter, partition and company of a 96-bit EPC. GS1 keeps company 0614141 for examples.
fn epc_96(header: u128, filter: u128, rest: u64) -> Epc {
    const SEVEN_DIGIT_COMPANY: u128 = 5;
    const COMPANY: u128 = 614_141;

    let bits = header << 88 | filter << 85 | SEVEN_DIGIT_COMPANY << 82 | COMPANY << 58;
    Epc::from_bytes(&(bits | u128::from(rest)).to_be_bytes()[4..])
}

/// An SGTIN-96 of a full case.
pub fn case_epc(product: u16, serial: u64) -> Epc {
    epc_96(0x30, 2, u64::from(product) << 38 | (serial % (1 << 38)))
}

/// An SSCC-96.
fn pallet_epc(serial: u64) -> Epc {
    epc_96(0x31, 0, (serial % 10_000_000_000) << 24)
}
