//! The values that flow between stages: inputs in, events in the middle, records out.
//!
//! Their serde forms are the stored format of recordings and checkpoints, so variants are only
//! ever appended. The JSON that users see is written by [`json`].

mod call;
mod event;
mod id;
mod input;
pub mod json;
mod moment;
mod plain;
mod record;
mod relay;
mod report;
mod spec;
mod time;

pub use call::*;
pub use event::*;
pub use id::*;
pub use input::*;
pub use moment::*;
pub use plain::{Plain, plain_line};
pub use record::*;
pub use relay::Relay;
pub use report::*;
pub use spec::*;
pub use time::*;

/// A short piece of text that is cheap to clone: a name from the configuration, or a field value.
pub type Name = smol_str::SmolStr;
