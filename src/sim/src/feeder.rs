//! Brings blank labels before an antenna, one at a time.

use std::sync::Arc;

use fastrand::Rng;
use tagwarden_model::{Lock, Lockable};

use super::geometry::{Point, Track};
use super::random::derive;
use super::scenario::{FeederPlan, Preset, Scenario};
use super::trip::{Tag, Trip};

pub struct Feeder {
    plan: FeederPlan,
    /// Where its labels stop.
    at: Point,
    seed: u64,
    fed: u64,
    /// The serial of the label that is there, and when it came.
    label: Option<(u64, f64)>,
    /// When that one leaves, or else the next one comes.
    due: f64,
}

/// What a feeder does next.
pub enum Feed {
    Brings(Trip),
    Removes { serial: u64 },
}

impl Feeder {
    pub fn new(scenario: &Scenario, position: usize) -> Self {
        const METRES_AWAY: f64 = 0.3;

        let plan = scenario.feeders[position].clone();
        let antenna = &scenario.readers[plan.reader].antennas[usize::from(plan.antenna - 1)];
        Self {
            at: antenna.at + antenna.facing * METRES_AWAY,
            seed: derive(scenario.seed, !(position as u64)),
            fed: 0,
            label: None,
            due: plan.start,
            plan,
        }
    }

    /// One of the reader's outputs has gone high.
    pub fn see_lamp(&mut self, port: u16, time: f64) {
        let is_watched = self.plan.lamps.is_empty() || self.plan.lamps.contains(&port);
        if is_watched && self.label.is_some_and(|(_, came)| came <= time) {
            self.due = self.due.min(time);
        }
    }

    pub fn next(&mut self, now: f64) -> Option<Feed> {
        if now < self.due {
            None
        } else if let Some((serial, _)) = self.label.take() {
            self.due = now + self.plan.gap;
            Some(Feed::Removes { serial })
        } else if self.fed < self.plan.labels {
            self.fed += 1;
            self.due = now + self.plan.limit;
            Some(Feed::Brings(self.bring(now)))
        } else {
            None
        }
    }

    fn bring(&mut self, now: f64) -> Trip {
        /// Keeps labels' serials apart from those of loads' tags.
        const OF_A_FEEDER: u64 = 1 << 47;

        let mut rng = Rng::with_seed(derive(self.seed, self.fed));
        let serial = OF_A_FEEDER | (self.seed.wrapping_add(self.fed) % OF_A_FEEDER);
        let mut preset = Preset::clone(&self.plan.preset);
        match (rng.f64() < self.plan.bad, rng.bool()) {
            (true, true) => preset.is_unwritable = true,
            (true, false) => preset.locks.push((Lockable::Epc, Lock::Permalock)),
            (false, _) => {}
        }
        self.label = Some((serial, now));
        let tag = Tag {
            serial,
            epc: self.plan.epc.clone(),
            preset: Some(Arc::new(preset)),
            track: Track::starting(now, self.at),
            seed: rng.u64(..),
            stays: Vec::new(),
        };
        Trip {
            start: now,
            end: f64::INFINITY,
            seed: rng.u64(..),
            size: 0.0,
            body: Vec::new(),
            track: Track::starting(now, self.at),
            tags: vec![tag],
            events: Vec::new(),
        }
    }
}
