//! Whether a passive UHF tag gets enough power from an antenna to answer, and what the reader
//! measures of the answer.
//!
//! Cross-reads need no rule of their own: a beam does not stop at the next door, and fading
//! sometimes lifts a far tag over its threshold. `tests/radio.rs` holds the constants to what
//! recordings of real readers show.

use std::f64::consts::{PI, SQRT_2, TAU};

use fastrand::Rng;

use super::band::Band;
use super::geometry::Point;
use super::random::{derive, normal, wander};
use super::scenario::Antenna;

#[derive(Clone, Copy, Debug)]
pub struct Radio {
    pub band: Band,
    pub power_dbm: f64,
    /// The deviation of one-way fading, over all spots and channels.
    pub fading_db: f64,
    /// The one-way deviation among tags, for their chips, their angles and what they are on.
    pub tag_spread_db: f64,
    /// What a load or a person takes, one way, from a signal that it stands squarely in.
    pub shadow_db: f64,
    /// How much weaker an antenna is behind than ahead.
    pub front_to_back_db: f64,
    /// The width of the beam at half power.
    pub beam_degrees: f64,
    /// The exponent of distance: 2 in free space.
    pub path_loss: f64,
    /// The share of answers that are lost although the tag had power.
    pub missed: f64,
    /// The share of reads whose phase is half a turn out.
    pub phase_flips: f64,
    /// Whether readers report signal strength.
    pub rssi: bool,
    /// Whether they report the channel.
    pub channel: bool,
    /// Whether they report phase.
    pub phase: bool,
}

/// The way from one antenna to one tag, at one moment.
pub struct Path<'a> {
    pub antenna: &'a Antenna,
    pub port_seed: u64,
    pub tag_seed: u64,
    pub at: Point,
    /// How far the tag has been carried so far.
    pub travelled: f64,
    pub time: f64,
    pub mhz: f64,
}

/// A load, a truck or a person that may stand in a path.
pub struct Obstacle {
    /// Its middle, on the floor.
    pub at: Point,
    pub size: f64,
}

/// A tag's answer as it reaches the antenna.
pub struct Answer {
    dbm: f64,
    /// How much more power reached the tag than it needed.
    pub spare_db: f64,
    /// What obstacles add to its phase.
    phase_shift: f64,
}

/// Free-space loss over the first metre at 915 MHz.
const FIRST_METRE_DB: f64 = 31.7;
/// A 6 dBi antenna, less 3 dB for circular polarisation and 3 dB for the goods behind the tag.
const GAINS_DB: f64 = 0.0;
/// The least power that wakes a usual chip.
const WAKES_AT_DBM: f64 = -18.0;
/// What a tag that has only just woken loses in reflecting.
const BACKSCATTER_DB: f64 = 5.0;
/// A chip shunts the power that it does not need, so each dB to spare adds only this much to its
/// answer. Signal strength therefore falls with distance far more slowly than the radar equation says.
const BACKSCATTER_SLOPE: f64 = 0.3;
/// Reflections change over about half a wavelength.
const FADE_METRES: f64 = 0.16;
/// Indoors they also change over this much of the band.
const FADE_MHZ: f64 = 6.0;
/// Closer than this, the far-field law would give a tag more power than was sent.
const NEAR_FIELD: f64 = 0.3;

impl Radio {
    pub const USUAL: Self = Self {
        band: Band::Fcc,
        power_dbm: 30.0,
        fading_db: 3.0,
        tag_spread_db: 2.8,
        shadow_db: 3.0,
        front_to_back_db: 20.0,
        beam_degrees: 70.0,
        path_loss: 2.2,
        missed: 0.1,
        phase_flips: 0.0,
        rssi: true,
        channel: true,
        phase: true,
    };

    /// A tag's answer, if it has the power to give one.
    pub fn answer(
        &self,
        path: &Path<'_>,
        obstacles: impl Iterator<Item = Obstacle>,
    ) -> Option<Answer> {
        /// Fading is not worked out for a tag that would need more deviations of it than this.
        const HOPELESS: f64 = 4.0;

        let least_gain = WAKES_AT_DBM - path.antenna.power_dbm.unwrap_or(self.power_dbm);
        let steady = self.gain(path.antenna, path.at) + self.tag_spread_db * path.tag_bias();
        if steady + HOPELESS * self.fading_db < least_gain {
            return None;
        }
        let mut gain = steady + self.fading_db * path.fading();
        if gain < least_gain {
            return None;
        }
        let mut phase_shift = 0.0;
        for obstacle in obstacles {
            let (shadow, shift) = path.disturbance(&obstacle);
            gain -= self.shadow_db * shadow;
            phase_shift += self.shadow_db / Self::USUAL.shadow_db * shift;
        }
        let spare = gain - least_gain;
        (spare >= 0.0).then_some(Answer {
            dbm: WAKES_AT_DBM - BACKSCATTER_DB + BACKSCATTER_SLOPE * spare + gain,
            spare_db: spare,
            phase_shift,
        })
    }

    /// The strength that a reader reports, to half a dB. A weak answer is measured less well.
    pub fn measure_rssi(&self, answer: &Answer, rng: &mut Rng) -> Option<f64> {
        let noise_db = (0.15 + (-45.0 - answer.dbm) * 0.015).clamp(0.15, 0.6);
        let measured = answer.dbm + noise_db * normal(rng.u64(..));
        self.rssi.then_some((measured * 2.0).round() / 2.0)
    }

    /// The phase that a reader reports, from 0 to 2π.
    pub fn measure_phase(&self, path: &Path<'_>, answer: &Answer, rng: &mut Rng) -> Option<f64> {
        // 0.013 rad at -45 dBm, and 0.07 rad at -65 dBm.
        let noise = (0.013 * 10_f64.powf((-45.0 - answer.dbm) / 27.4)).max(0.01);
        let flip = if rng.f64() < self.phase_flips {
            PI
        } else {
            0.0
        };
        let measured = path.phase() + answer.phase_shift + flip + noise * normal(rng.u64(..));
        self.phase.then_some(measured.rem_euclid(TAU))
    }

    /// One way, for a usual tag without fading.
    fn gain(&self, antenna: &Antenna, at: Point) -> f64 {
        let way = at - antenna.at;
        let distance = way.length().max(f64::MIN_POSITIVE);
        let off_axis = (way.dot(antenna.facing) / distance).clamp(-1.0, 1.0).acos();
        // A parabola that is 3 dB down at half the beam's width.
        let off_beam = 12.0 * (off_axis.to_degrees() / self.beam_degrees).powi(2);
        let spreading = 10.0 * self.path_loss * distance.max(NEAR_FIELD).log10();
        GAINS_DB - FIRST_METRE_DB - spreading - off_beam.min(self.front_to_back_db)
    }
}

impl Path<'_> {
    /// A seed for one property of this pair of antenna and tag.
    fn seed(&self, part: u64) -> u64 {
        derive(derive(self.tag_seed, self.port_seed), part)
    }

    /// How good the tag is, in deviations. Part of that is its angle to this antenna and the goods
    /// between them, so two antennas disagree about a tag wherever it is. Another part shifts as
    /// it is carried, so no two laps are alike.
    fn tag_bias(&self) -> f64 {
        const SHIFT_METRES: f64 = 3.0;

        let shift = wander(derive(self.tag_seed, 0), self.travelled / SHIFT_METRES);
        0.73 * normal(self.tag_seed) + 0.55 * normal(self.seed(0)) + 0.4 * shift
    }

    /// The tag's position in units of `metres`, on axes that are askew to the aisles, so that
    /// travel changes both numbers.
    fn spot(&self, metres: f64) -> (f64, f64) {
        let Point { x, y, .. } = self.at * metres.recip();
        (0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x)
    }

    /// In deviations. It belongs to the spot and the channel, and hardly to the time, so a parked
    /// tag can sit in a null for good, or be heard on only a few channels.
    fn fading(&self) -> f64 {
        const ON_ALL_CHANNELS: f64 = 0.83;
        const BY_CHANNEL: f64 = 0.55;
        const DRIFT: f64 = 0.05;
        const DRIFT_SECONDS: f64 = 5.0;

        let (x, y) = self.spot(FADE_METRES);
        let plane = |part: u64, shift: f64| {
            (wander(self.seed(part), x + shift) + wander(self.seed(part + 1), y - shift)) / SQRT_2
        };
        ON_ALL_CHANNELS * plane(1, 0.0)
            + BY_CHANNEL * plane(3, self.mhz / FADE_MHZ)
            + DRIFT * wander(self.seed(5), self.time / DRIFT_SECONDS)
    }

    /// The way there and back, and reflections that scramble it within a few centimetres.
    fn phase(&self) -> f64 {
        const LIGHT_METRES_A_MICROSECOND: f64 = 299.79;
        const SCRAMBLE_METRES: f64 = 0.05;
        const SCRAMBLE_RADIANS: f64 = 2.0;

        let metres = 2.0 * (self.at - self.antenna.at).length();
        let (x, y) = self.spot(SCRAMBLE_METRES);
        let scramble = |part, along: f64| {
            SCRAMBLE_RADIANS * wander(self.seed(part), along + self.mhz / FADE_MHZ)
        };
        TAU * metres * self.mhz / LIGHT_METRES_A_MICROSECOND + scramble(6, x) + scramble(7, y)
    }

    /// The share of a full shadow that an obstacle casts, and the radians that it adds. So a
    /// parked tag looks disturbed while traffic goes by.
    fn disturbance(&self, obstacle: &Obstacle) -> (f64, f64) {
        const MIDDLE_HEIGHT: f64 = 0.9;
        /// A signal needs about this much room on each side of the straight line.
        const FRESNEL_METRES: f64 = 0.4;

        let middle = obstacle.at + Point::new(0.0, 0.0, MIDDLE_HEIGHT);
        let distance = middle.distance_to_segment(self.antenna.at, self.at);
        let off_line = distance / (obstacle.size / 2.0 + FRESNEL_METRES);
        if off_line > 3.0 {
            return (0.0, 0.0);
        }
        let share = (-off_line * off_line).exp();
        let along = (obstacle.at.x + obstacle.at.y) / FADE_METRES;
        let ripple = |part| wander(self.seed(part), along);
        (share * (1.0 + 0.4 * ripple(8)).max(0.0), share * ripple(9))
    }
}
