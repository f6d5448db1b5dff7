//! Randomness that is a function of the seed, so that any part of a scenario can be made alone.

use std::f64::consts::FRAC_PI_2;

/// Derives an independent seed for one part of what `seed` covers. This is SplitMix64's mixer.
pub fn derive(seed: u64, part: u64) -> u64 {
    let mut bits = (seed.rotate_left(23) ^ part).wrapping_add(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}

/// Turns random bits into a bell-shaped value with mean 0 and deviation 1, by summing four
/// uniform ones.
pub fn normal(bits: u64) -> f64 {
    const PART: u64 = 0xFFFF;

    let sum = (bits & PART) + (bits >> 16 & PART) + (bits >> 32 & PART) + (bits >> 48);
    (sum as f64 / PART as f64 - 2.0) * 3_f64.sqrt()
}

/// A smooth curve with mean 0 and deviation 1, whose values are unrelated two units apart.
pub fn wander(seed: u64, at: f64) -> f64 {
    let knot = at.floor();
    let (after, before) = ((at - knot) * FRAC_PI_2).sin_cos();
    let value = |knot: f64| normal(derive(seed, knot as i64 as u64));
    before * value(knot) + after * value(knot + 1.0)
}
