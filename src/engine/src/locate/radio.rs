//! What the models assume of passive UHF tags.

/// About the weakest reply that a fixed reader decodes.
pub const FAINTEST_DBM: f32 = -72.0;

/// A typical tag in the beam of a fixed reader, one metre away.
const DBM_AT_ONE_METRE: f32 = -42.0;

/// A reply has travelled both ways, so it falls by 40 dB for each tenfold distance.
pub fn dbm_at(metres: f32) -> f32 {
    DBM_AT_ONE_METRE - 40.0 * libm::log10f(metres)
}

/// An S-curve from 0 to 1 through one half at zero, which is cheap enough for every read.
#[inline]
pub fn squash(x: f32) -> f32 {
    0.5 + 0.5 * x / (1.0 + x.abs())
}
