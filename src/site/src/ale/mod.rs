//! ALE specifications: reading them, checking them against a site, and shaping their reports.
//!
//! Nothing here has state. The engine runs the event cycles that a [`plan::Plan`] describes.

pub mod fault;
mod field;
mod integer;
pub mod plan;
pub mod readers;
pub mod select;
mod target;
pub mod trigger;
pub mod xml;

pub use fault::{Exception, Fault};
pub use plan::check_spec;
pub use readers::{Readers, check_smoothing};
pub use target::{AllowedHost, Target};
