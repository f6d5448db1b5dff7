//! What an integrator writes, checked: the configuration, the rule language and ALE specifications.

mod advice;
pub mod ale;
mod config;
pub mod rule;
mod schedule;

pub use config::*;
pub use schedule::Schedule;
