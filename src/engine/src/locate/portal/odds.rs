//! Adds up evidence. Each kind counts in log-odds, so that the sum gives a probability.
//!
//! The weights that callers give were fitted by logistic regression, to simulated docks of many
//! builds and to the recordings that `docs/doors.md` lists. Those of phase and of light barriers
//! were set beforehand. `tests/interop/doors.rs` measures any change to them.

/// A weight, and how much there is of what it weighs.
pub type Term = (f32, f32);

pub fn log_odds(terms: &[Term]) -> f32 {
    terms.iter().map(|(weight, amount)| weight * amount).sum()
}

pub fn probability(log_odds: f32) -> f32 {
    1.0 / (1.0 + libm::expf(-log_odds))
}
