//! The engine: inputs in, records out, and no socket, file or clock of its own.
//!
//! Start at [`Engine`], which wires the stages together. Each stage has a module of its own.

mod actuate;
pub mod ale;
pub mod detect;
mod input;
pub mod locate;
pub mod manifest;
mod memory;
mod occupancy;
mod periods;
mod pipeline;
pub mod relay;
mod reorder;

pub use input::{Arrival, Input};
pub use memory::Memories;
pub use pipeline::{BEHAVIOUR, Engine, Outcome, ReaderHealth, Restored, Stats};
pub use reorder::FUTURE_LIMIT;
