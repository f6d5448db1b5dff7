//! Follows a load's path step by step, and draws everything that varies, to make a [`Trip`].

use fastrand::Rng;
use serde_json::Value;
use tagwarden_epc::Epc;

use super::geometry::{Point, Track};
use super::labels::{case_epc, pallet_epc};
use super::random::derive;
use super::scenario::{LoadPlan, Route, Scenario, Step, Varied};
use super::trip::{Stay, Tag, Trip};

impl Trip {
    pub(super) fn plan(scenario: &Scenario, position: usize, repeat: u64) -> Self {
        let load = &scenario.loads[position];
        let number = trip_number(scenario, position, repeat);
        let mut rng = Rng::with_seed(derive(scenario.seed, number));
        let route = &load.routes[rng.usize(..load.routes.len())];
        let door = load.door.map(|door| &scenario.doors[door]);
        let origin = door.map_or(Point::default(), |door| door.at);
        let start = load.start.draw(&mut rng) + load.every * repeat as f64;
        let trip = Self {
            start,
            end: start,
            seed: derive(!scenario.seed, !number),
            size: load.size,
            body: Vec::new(),
            track: Track::starting(start, origin + route.from.draw(&mut rng)),
            tags: Vec::new(),
            events: Vec::new(),
        };
        let planner = Planner {
            scenario,
            load,
            origin,
            door: door.map_or("", |door| &door.name),
            repeat,
            number,
            pallet: None,
            pallets_used: 0,
            cases_made: 0,
            first_serial: number * serials_for_each_trip(scenario),
            rng,
            aboard: Vec::new(),
            trip,
        };
        planner.follow(route)
    }
}

struct Planner<'a> {
    scenario: &'a Scenario,
    load: &'a LoadPlan,
    origin: Point,
    door: &'a str,
    repeat: u64,
    /// Its place among all the trips of the scenario.
    number: u64,
    pallet: Option<Epc>,
    pallets_used: u64,
    cases_made: u64,
    first_serial: u64,
    rng: Rng,
    /// The tags on the load, each with its offset from the load's middle. A pallet comes first.
    aboard: Vec<(usize, Point)>,
    trip: Trip,
}

impl Planner<'_> {
    fn follow(mut self, route: &Route) -> Trip {
        let here = self.trip.track.end().at;
        if self.load.pallet {
            self.add_pallet(here);
        }
        for _ in 0..self.load.cases.draw_count(&mut self.rng) {
            let offset = self.spot_in_stack();
            let tag = self.add_case(here + offset);
            self.aboard.push((tag, offset));
            self.begin_stay(tag);
        }
        for step in &route.steps {
            self.take(step);
        }
        self.trip.end = match (route.steps.is_empty(), self.load.times) {
            (false, _) => self.trip.track.end().time,
            (true, Some(1)) => f64::INFINITY,
            (true, _) => self.trip.start + self.load.every,
        };
        self.trip.body = self.body();
        self.trip
    }

    /// A truck is behind its load as that first moves, and stays on that side, so it backs out of
    /// a door that it turns back from.
    fn body(&self) -> Vec<Point> {
        let Some(truck) = self.load.truck else {
            return Vec::new();
        };
        let mut legs = self.trip.track.legs().map(|(from, to)| from.at - to.at);
        let Some(back) = legs.find(|leg| truck > 0.0 && leg.length() > 0.0) else {
            return vec![Point::default()];
        };
        let discs = (2.0 * truck / self.load.size.max(0.2)).ceil();
        let step = back * (truck / discs / back.length());
        Vec::from_iter((0..=discs as u32).map(|disc| step * f64::from(disc)))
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
                    let tag = self.add_case(from);
                    self.pack(tag, *each);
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
            Step::Repack { at, each } => {
                let at = self.origin + at.draw(&mut self.rng);
                self.repack(at, *each);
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

    fn pack(&mut self, tag: usize, takes: Varied) {
        let (now, offset) = (self.trip.track.end().time, self.spot_in_stack());
        let Tag { track, stays, .. } = &mut self.trip.tags[tag];
        track.extend(now, track.end().at);
        if let Some(stay) = stays.last_mut() {
            stay.until = now;
        }
        self.aboard.push((tag, offset));
        self.wait(takes);
        self.begin_stay(tag);
    }

    /// Moves the cases to a fresh pallet, with which the load goes on.
    fn repack(&mut self, at: Point, each: Varied) {
        let cases: Vec<usize> = std::iter::from_fn(|| self.part_with_case()).collect();
        self.aboard.clear();
        self.travel(0.0, at);
        self.add_pallet(at);
        for tag in cases {
            self.pack(tag, each);
        }
    }

    fn begin_stay(&mut self, tag: usize) {
        let (from, until) = (self.trip.track.end().time, f64::INFINITY);
        let stay = self.pallet.clone().map(|pallet| Stay {
            pallet,
            from,
            until,
        });
        self.trip.tags[tag].stays.extend(stay);
    }

    fn part_with_case(&mut self) -> Option<usize> {
        let has_case = self.aboard.len() > usize::from(self.pallet.is_some());
        let (tag, _) = self.aboard.pop_if(|_| has_case)?;
        if let Some(stay) = self.trip.tags[tag].stays.last_mut() {
            stay.until = self.trip.track.end().time;
        }
        Some(tag)
    }

    fn add_pallet(&mut self, at: Point) {
        /// On the leading face, just above the forks.
        const LABEL: Point = Point::new(0.0, 0.5, 0.3);
        /// A trip's later pallets differ from its first in the SSCC's extension digit.
        const EXTENSION_DIGIT: u64 = 1_000_000_000;

        let epc = pallet_epc(self.pallets_used * EXTENSION_DIGIT + self.number);
        self.pallets_used += 1;
        self.pallet = Some(epc.clone());
        let tag = self.add_tag(epc, at + LABEL);
        self.trip.tags[tag]
            .track
            .extend(self.trip.track.end().time, at + LABEL);
        self.aboard.push((tag, LABEL));
        self.begin_stay(tag);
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
        self.cases_made += 1;
        let serial = self.first_serial + self.cases_made;
        let preset = self.load.preset.clone();
        let given = preset.as_ref().and_then(|preset| preset.epc.clone());
        let tag = self.add_tag(given.unwrap_or(case_epc(self.load.product, serial)), at);
        self.trip.tags[tag].preset = preset;
        tag
    }

    fn add_tag(&mut self, epc: Epc, at: Point) -> usize {
        /// Leaves room for a million tags on a trip.
        const TRIP_SHIFT: u32 = 20;

        self.trip.tags.push(Tag {
            serial: (self.number << TRIP_SHIFT) + self.trip.tags.len() as u64,
            epc,
            preset: None,
            track: Track::starting(self.trip.start, at),
            seed: self.rng.u64(..),
            stays: Vec::new(),
        });
        self.trip.tags.len() - 1
    }

    /// Fills in each `{pallet:NAME}`. Of a load at several doors, the one at this door is meant.
    fn name_pallets(&self, text: &str) -> String {
        let loads = self.scenario.loads.iter().enumerate();
        let at_this_door = loads
            .clone()
            .filter(|(_, load)| load.door == self.load.door);
        let mut text = text.to_owned();
        for (position, load) in at_this_door.chain(loads) {
            if let Some(name) = &load.name {
                let pallet = pallet_epc(trip_number(self.scenario, position, self.repeat));
                text = text.replace(&format!("{{pallet:{name}}}"), &pallet.uri());
            }
        }
        text
    }

    /// Fills in the placeholders of an event's field.
    fn fill(&self, value: &Value) -> Value {
        match value {
            Value::String(text) if text == "{cases}" => {
                let cases = self.aboard.iter().skip(usize::from(self.pallet.is_some()));
                cases
                    .map(|&(tag, _)| self.trip.tags[tag].epc.uri())
                    .collect()
            }
            Value::String(text) => {
                let pallet = self.pallet.as_ref().map(Epc::uri).unwrap_or_default();
                self.name_pallets(text)
                    .replace("{pallet}", &pallet)
                    .replace("{trip}", &(self.repeat + 1).to_string())
                    .replace("{door}", self.door)
                    .into()
            }
            Value::Array(values) => values.iter().map(|value| self.fill(value)).collect(),
            other => other.clone(),
        }
    }
}

fn trip_number(scenario: &Scenario, load: usize, repeat: u64) -> u64 {
    repeat * scenario.loads.len() as u64 + load as u64 + 1
}

/// A power of ten, so that a case's serial number begins with its pallet's.
fn serials_for_each_trip(scenario: &Scenario) -> u64 {
    let most_cases = scenario.loads.iter().map(LoadPlan::most_cases);
    10_u64.pow(most_cases.max().unwrap_or(0).max(10).ilog10() + 1)
}
