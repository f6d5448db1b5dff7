//! What a portal's two sides heard in one tick, and over the last few seconds.

use serde::{Deserialize, Serialize};

use tagwarden_model::{Antenna, Channel, Span, Time};

use crate::locate::layout::Side;

/// A count of the ticks, five to the second, in which portals work.
pub type Tick = i64;

/// About the time in which a reader goes round four antennas.
const TICK: Span = Span::from_millis(200);

pub fn tick_of(time: Time) -> Tick {
    time.micros().div_euclid(TICK.micros())
}

pub fn start_of(tick: Tick) -> Time {
    Time::from_micros(tick.saturating_mul(TICK.micros()))
}

/// What a portal uses of a read.
pub struct Heard {
    pub time: Time,
    pub antenna: Antenna,
    /// Antennas that face each other all count as inner ones.
    pub side: Side,
    pub dbm: Option<f32>,
    pub count: u16,
    pub channel: Option<Channel>,
    pub radians: Option<f32>,
}

/// A read of this strength has a mass of 1, as has a read of unknown strength.
const UNIT_DBM: f32 = -60.0;
/// No read counts as stronger than this, so that a tag which brushes an antenna is one of its load.
const LOUDEST_DBM: f32 = -42.0;
/// How far each stage of a history follows the one before in a tick. Together they reach back
/// about seven seconds, finely at first and then coarsely.
const STAGES: [f32; 8] = [0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.12, 0.1];
/// In a history, what other portals hear counts for this much beside the portal's own sides.
const ELSEWHERE: f32 = 0.3;

/// Some reads: how many, and their mass, which is the sum of their signal amplitudes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Amount {
    pub reads: f32,
    pub mass: f32,
}

impl Amount {
    pub fn of_read(dbm: Option<f32>) -> Self {
        let above_unit = dbm.map_or(0.0, |dbm| dbm.min(LOUDEST_DBM) - UNIT_DBM);
        Self {
            reads: 1.0,
            mass: libm::powf(10.0, above_unit / 20.0),
        }
    }

    pub fn add(&mut self, other: Self, weight: f32) {
        self.reads += other.reads * weight;
        self.mass += other.mass * weight;
    }

    /// Moves a running mean towards `other` by the share `rate`.
    pub fn follow(&mut self, other: Self, rate: f32) {
        self.add(*self, -rate);
        self.add(other, rate);
    }

    /// The mean strength of the reads.
    pub fn dbm(self) -> f32 {
        UNIT_DBM + 20.0 * libm::log10f(self.mass.max(1e-9) / self.reads.max(1e-6))
    }
}

/// An [`Amount`] for each side.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sample([Amount; 2]);

impl Sample {
    pub fn on(&self, side: Side) -> Amount {
        self.0[side as usize]
    }

    pub fn add_on(&mut self, side: Side, amount: Amount, weight: f32) {
        self.0[side as usize].add(amount, weight);
    }

    pub fn add(&mut self, other: &Self, weight: f32) {
        self.0[0].add(other.0[0], weight);
        self.0[1].add(other.0[1], weight);
    }

    pub fn scaled(&self, factor: f32) -> Self {
        let mut scaled = Self::default();
        scaled.add(self, factor);
        scaled
    }

    /// Moves a running mean towards `other` by the share `rate`.
    pub fn follow(&mut self, other: &Self, rate: f32) {
        *self = self.scaled(1.0 - rate);
        self.add(other, rate);
    }

    pub fn both(&self) -> Amount {
        let [mut inner, outer] = self.0;
        inner.add(outer, 1.0);
        inner
    }

    /// One side's share of the mass.
    pub fn share(&self, side: Side) -> f32 {
        self.on(side).mass / self.both().mass.max(f32::MIN_POSITIVE)
    }

    pub fn louder_side(&self) -> Side {
        if self.0[0].mass >= self.0[1].mass {
            Side::Inner
        } else {
            Side::Outer
        }
    }
}

/// How loud a tag has been on each side and at other portals, from now back to some seconds ago.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History([[f32; STAGES.len()]; 3]);

impl History {
    pub fn push(&mut self, sample: &Sample, mass_elsewhere: f32) {
        let masses = [
            sample.0[0].mass,
            sample.0[1].mass,
            mass_elsewhere * ELSEWHERE,
        ];
        for (stages, mass) in self.0.iter_mut().zip(masses) {
            // The root keeps one lucky reflection from deciding what the history looks like.
            let mut input = mass.sqrt();
            for (stage, rate) in stages.iter_mut().zip(STAGES) {
                *stage += (input - *stage) * rate;
                // Subnormal numbers are many times slower, and a silent side would decay into them.
                input = if *stage < 1e-6 { 0.0 } else { *stage };
                *stage = input;
            }
        }
    }

    pub fn shape(&self) -> Shape {
        Shape(self.0).unit()
    }
}

/// A history scaled to length 1, so that a weak tag and a strong one on one load look alike.
#[derive(Clone, Copy, Debug)]
pub struct Shape([[f32; STAGES.len()]; 3]);

impl Shape {
    /// From 0 for nothing in common to 1 for the same.
    pub fn likeness(&self, other: &Self) -> f32 {
        // One sum for each stage, which the compiler can keep in a vector register.
        let ([a, b, c], [x, y, z]) = (&self.0, &other.0);
        let stages: [f32; STAGES.len()] =
            std::array::from_fn(|i| a[i] * x[i] + b[i] * y[i] + c[i] * z[i]);
        stages.iter().sum()
    }

    /// The mean of this shape and others with their weights.
    pub fn blended<'a>(mut self, others: impl Iterator<Item = (&'a Self, f32)>) -> Self {
        for (other, weight) in others {
            let ([a, b, c], [x, y, z]) = (&mut self.0, &other.0);
            for i in 0..STAGES.len() {
                a[i] += x[i] * weight;
                b[i] += y[i] * weight;
                c[i] += z[i] * weight;
            }
        }
        self.unit()
    }

    fn unit(self) -> Self {
        let length = self.likeness(&self).sqrt().max(1e-9);
        Self(self.0.map(|stages| stages.map(|value| value / length)))
    }
}
