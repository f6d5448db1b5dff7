//! From readers, files and messages to the engine's inputs.

pub mod capture;
pub mod files;
pub mod reader;
pub mod shipments;
pub mod vendor;
