//! ALE specifications: reading them, checking them against a site, and shaping their reports.
//!
//! Nothing here has state. The engine runs the event cycles that a [`plan::Plan`] describes.

pub mod cc;
pub mod fault;
pub mod field;
mod integer;
mod patterns;
pub mod plan;
pub mod readers;
pub mod select;
mod target;
pub mod tm;
pub mod trigger;
pub mod xml;

pub use fault::{Exception, Fault};
pub use field::Field;
pub use patterns::FilterPattern;
pub use plan::check_spec;
pub use readers::{Readers, check_smoothing};
pub use target::{AllowedHost, Target};
pub use tm::TmSpecs;
