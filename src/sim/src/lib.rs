//! Simulated sites: a scenario says what stands and moves where, and a radio model turns that into
//! reads. The reads go to files, or out of readers that speak LLRP or their makers' own protocols.
//!
//! Times here are seconds from the start of the scenario, and lengths are metres. A scenario and
//! its seed fix every read.

mod band;
mod chip;
mod contacts;
mod desk;
mod device;
mod faults;
mod feeder;
mod field;
mod files;
mod geometry;
mod inventory;
mod labels;
mod link;
mod live;
mod live_reader;
mod planner;
mod quirk;
mod radio;
mod random;
mod scenario;
#[cfg(test)]
mod tests;
mod trip;
mod truth;
mod web;

pub use chip::Chip;
pub use desk::{Desk, Spot};
pub use device::{Device, Happening, Totals};
pub use faults::{Fault, Faults};
pub use field::{Crowd, Field};
pub use files::write_files;
pub use labels::{case_epc, pallet_epc};
pub use link::tls_acceptor;
pub use live::{News, ReaderPlan, Simulation};
pub use quirk::{Quirk, Switch, Vendor};
pub use scenario::{Scenario, Varied};
pub use web::{Destination, WebPlan};
