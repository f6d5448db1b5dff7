//! Whether a passive UHF tag gets enough power from an antenna to answer, and how loud it is.
//!
//! Cross-reads need no rule of their own: a beam does not stop at the next door, and fading
//! sometimes lifts a far tag over its threshold.

use super::geometry::Point;
use super::random::{derive, normal, wander};
use super::scenario::Antenna;

#[derive(Clone, Copy, Debug)]
pub struct Radio {
    pub power_dbm: f64,
    /// The deviation of one-way fading.
    pub fading_db: f64,
    /// The deviation of sensitivity among tags, for their chips, their angles and what they are on.
    pub tag_spread_db: f64,
    /// How much weaker an antenna is behind than ahead.
    pub front_to_back_db: f64,
    /// The width of the beam at half power.
    pub beam_degrees: f64,
    /// The exponent of distance: 2 in free space.
    pub path_loss: f64,
    /// The share of answers that are lost although the tag had power.
    pub missed: f64,
    /// Whether readers report signal strength.
    pub rssi: bool,
}

/// Free-space loss over the first metre at 915 MHz.
const FIRST_METRE_DB: f64 = 31.7;
/// A 6 dBi antenna, less 3 dB for circular polarisation and 3 dB for the goods behind the tag.
const GAINS_DB: f64 = 0.0;
/// The least power that wakes a usual chip.
const WAKES_AT_DBM: f64 = -18.0;
/// What a tag loses in reflecting.
const BACKSCATTER_DB: f64 = 5.0;
/// Reflections change over about a wavelength.
const FADE_METRES: f64 = 0.33;
/// Around a tag that stands still they change too, as people and trucks move.
const FADE_SECONDS: f64 = 2.0;
/// Closer than this, the far-field law would give a tag more power than was sent.
const NEAR_FIELD: f64 = 0.3;

impl Radio {
    pub const USUAL: Self = Self {
        power_dbm: 30.0,
        fading_db: 3.0,
        tag_spread_db: 2.0,
        front_to_back_db: 20.0,
        beam_degrees: 70.0,
        path_loss: 2.2,
        missed: 0.1,
        rssi: true,
    };

    /// The strength in dBm of a tag's answer, if it has the power to give one.
    pub fn answer(
        &self,
        antenna: &Antenna,
        port_seed: u64,
        tag_seed: u64,
        at: Point,
        time: f64,
    ) -> Option<f64> {
        /// Fading is not worked out for a tag that would need more deviations of it than this.
        const HOPELESS: f64 = 4.0;

        let power = antenna.power_dbm.unwrap_or(self.power_dbm);
        let least_gain = WAKES_AT_DBM - power;
        let steady = self.gain(antenna, at) + self.tag_spread_db * normal(tag_seed);
        if steady + HOPELESS * self.fading_db < least_gain {
            return None;
        }
        let gain = steady + self.fading_db * fading(derive(tag_seed, port_seed), at, time);
        (gain >= least_gain).then_some(power + 2.0 * gain - BACKSCATTER_DB)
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

/// Two thirds of the variance belong to the spot, so a parked tag can sit in a null for good.
fn fading(seed: u64, at: Point, time: f64) -> f64 {
    let sum = wander(derive(seed, 0), at.x / FADE_METRES)
        + wander(derive(seed, 1), at.y / FADE_METRES)
        + wander(derive(seed, 2), time / FADE_SECONDS);
    sum / 3_f64.sqrt()
}
