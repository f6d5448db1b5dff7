//! What a portal's two sides heard in one tick, and over the last few seconds.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Channel, Rssi, Span, Time};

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
    pub amount: Amount,
    pub count: u16,
    pub channel: Option<Channel>,
    pub radians: Option<f32>,
}

/// A read of this strength has a mass of 1, as has a read of unknown strength.
const UNIT_DBM: f32 = -60.0;
/// No read counts as stronger than this, so that a tag which brushes an antenna is one of its load.
const LOUDEST: Rssi = Rssi(-4200);
/// Hardly any reader hears a weaker one.
const WEAKEST_USUAL: Rssi = Rssi(-9000);
/// How far each stage of a history follows the one before in a tick. Together they reach back
/// about seven seconds, finely at first and then coarsely.
pub const STAGES: [f32; 8] = [0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.12, 0.1];
/// In a history, what other portals hear counts for this much beside the portal's own sides.
const ELSEWHERE: f32 = 0.3;

/// Some reads: how many, and their mass, which is the sum of their signal amplitudes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub reads: f32,
    pub mass: f32,
}

impl Amount {
    pub fn of_read(rssi: Option<Rssi>) -> Self {
        /// For each strength from the loudest down, since a power takes longer than all else in a read.
        static MASSES: LazyLock<Vec<f32>> = LazyLock::new(|| {
            (WEAKEST_USUAL.0..=LOUDEST.0)
                .rev()
                .map(Rssi)
                .map(mass_of)
                .collect()
        });

        fn mass_of(rssi: Rssi) -> f32 {
            libm::powf(10.0, (rssi.dbm() as f32 - UNIT_DBM) / 20.0)
        }

        let mass = rssi.map_or(1.0, |rssi| {
            let known = MASSES.get(usize::from(LOUDEST.0.abs_diff(rssi.min(LOUDEST).0)));
            known.copied().unwrap_or_else(|| mass_of(rssi))
        });
        Self { reads: 1.0, mass }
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
    #[inline]
    pub fn dbm(self) -> f32 {
        UNIT_DBM + 20.0 * libm::log10f(self.mass.max(1e-9) / self.reads.max(1e-6))
    }
}

/// An [`Amount`] for each side.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sample(pub [Amount; 2]);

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

    /// Without the branch of [`Self::louder_side`], which for a tag in a doorway goes either way.
    pub fn louder_share(&self) -> f32 {
        self.0[0].mass.max(self.0[1].mass) / self.both().mass.max(f32::MIN_POSITIVE)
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
pub struct History(
    /// By stage. The fourth of each is always zero, and fills a vector register.
    [[f32; 4]; STAGES.len()],
);

impl History {
    #[inline]
    pub fn push(&mut self, sample: &Sample, mass_elsewhere: f32) {
        let [inner, outer] = sample.0;
        // The root keeps one lucky reflection from deciding what the history looks like.
        let mut inputs = [inner.mass, outer.mass, mass_elsewhere * ELSEWHERE, 0.0];
        inputs.iter_mut().for_each(|mass| *mass = mass.sqrt());
        for (stage, &rate) in self.0.iter_mut().zip(&STAGES) {
            for (input, old) in inputs.iter_mut().zip(&*stage) {
                let new = old + (*input - old) * rate;
                // Subnormal numbers are many times slower, and a silent side would decay into them.
                *input = if new < 1e-6 { 0.0 } else { new };
            }
            *stage = inputs;
        }
    }

    /// At one stage: on the inner side, on the outer and elsewhere.
    #[inline(always)]
    pub fn stage(&self, stage: usize) -> [f32; 3] {
        let [inner, outer, elsewhere, _] = self.0[stage];
        [inner, outer, elsewhere]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_has_the_mass_of_its_amplitude_at_every_strength() {
        for rssi in (i16::MIN..=i16::MAX).map(Rssi) {
            let mass = libm::powf(10.0, ((rssi.dbm() as f32).min(-42.0) + 60.0) / 20.0);
            assert_eq!(Amount::of_read(Some(rssi)).mass, mass, "{rssi:?}");
        }
    }
}
