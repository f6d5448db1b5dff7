//! What a portal's two sides heard in one tick, and over the last few seconds.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Channel, Rssi, Span, Time};
use wide::f32x8;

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
const STAGES: [f32; 8] = [0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.12, 0.1];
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

    pub fn shape(&self) -> Shape {
        let stages = |source: usize| f32x8::from_array(self.0.map(|stage| stage[source]));
        Shape([stages(0), stages(1), stages(2)]).unit()
    }
}

/// A history scaled to length 1, so that a weak tag and a strong one on one load look alike. It has
/// the stages for each place where the tag was heard.
#[derive(Clone, Copy, Debug)]
pub struct Shape([f32x8; 3]);

impl Shape {
    /// From 0 for nothing in common to 1 for the same.
    #[inline]
    pub fn likeness(&self, other: &Self) -> f32 {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        // One by one, since the order in which a vector is summed depends on the processor.
        (a * x + b * y + c * z).as_array().iter().sum()
    }

    #[inline]
    pub fn add(&mut self, other: &Self, weight: f32) {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        self.0 = [a + x * weight, b + y * weight, c + z * weight];
    }

    #[inline]
    pub fn unit(self) -> Self {
        let ([a, b, c], length) = (self.0, self.likeness(&self).sqrt().max(1e-9));
        Self([a / length, b / length, c / length])
    }
}

/// Some shapes, laid out so that one more can be compared with several of them at once.
#[derive(Default)]
pub struct Shapes(Vec<Block>);

pub const AT_ONCE: usize = 8;

/// By stage, then by where it was heard, then by shape.
type Block = [[f32x8; 3]; STAGES.len()];

impl Shapes {
    pub fn of<'a>(shapes: impl ExactSizeIterator<Item = &'a Shape>) -> Self {
        let mut blocks = vec![Block::default(); shapes.len().div_ceil(AT_ONCE)];
        for (position, shape) in shapes.enumerate() {
            for (stage, sources) in blocks[position / AT_ONCE].iter_mut().enumerate() {
                for (values, stages) in sources.iter_mut().zip(&shape.0) {
                    values.as_mut_array()[position % AT_ONCE] = stages.as_array()[stage];
                }
            }
        }
        Self(blocks)
    }

    /// The [`Shape::likeness`] of `shape` to each of them. A few zeros may follow.
    #[inline]
    pub fn compare(&self, shape: &Shape) -> impl Iterator<Item = f32x8> {
        let [a, b, c] = shape.0.map(f32x8::to_array);
        self.0.iter().map(move |block| {
            let mut sums = f32x8::ZERO;
            for (i, &[x, y, z]) in block.iter().enumerate() {
                sums += x * a[i] + y * b[i] + z * c[i];
            }
            sums
        })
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

    #[test]
    fn shapes_compare_together_just_as_they_do_one_by_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut shape = |_| Shape([[0.0; 8]; 3].map(|it| it.map(|_| random.f32()).into())).unit();
        let shapes = Vec::from_iter((0..2 * AT_ONCE + 3).map(&mut shape));
        let all = Shapes::of(shapes.iter());
        let together = Vec::from_iter(all.compare(&shapes[0]).flat_map(f32x8::to_array));
        let one_by_one = Vec::from_iter(shapes.iter().map(|it| shapes[0].likeness(it)));
        assert_eq!(together[..shapes.len()], one_by_one);
    }
}
