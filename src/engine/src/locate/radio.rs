//! What the models assume of passive UHF tags.

/// About the weakest reply that a fixed reader decodes.
pub const FAINTEST_DBM: f32 = -72.0;

/// A weaker read may have come through a wall, or from a tag that has barely enough power.
pub const CLEAR_DBM: f32 = -60.0;

/// A typical tag in the beam of a fixed reader, one metre away.
pub const DBM_AT_ONE_METRE: f32 = -42.0;

/// Free space would give 40 for the way there and back. Recordings indoors give 15 to 24, since a
/// tag reflects less of a strong field, and walls and floors add to a weak one.
const DB_PER_DECADE: f32 = 22.0;

/// The reply from `metres` away of a tag that gives `at_one_metre`.
pub fn dbm_at(metres: f32, at_one_metre: f32) -> f32 {
    at_one_metre - DB_PER_DECADE * libm::log10f(metres)
}

/// An S-curve from 0 to 1 through one half at zero, which is cheap enough for every read.
#[inline]
pub fn squash(x: f32) -> f32 {
    0.5 + 0.5 * x / (1.0 + x.abs())
}
