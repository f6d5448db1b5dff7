//! The values that flow between stages: inputs in, events in the middle, records out.
//!
//! The JSON that users see is written by [`json`]. Their stored forms are in the `format` crate.

mod access;
mod call;
pub mod content;
mod event;
mod field;
mod id;
pub mod json;
mod memory;
mod moment;
mod name;
mod order;
mod outside;
pub mod preload;
mod read;
mod record;
mod relay;
mod report;
pub mod schema;
mod spec;
pub mod text;
pub mod throttle;
mod time;
mod weight;

pub use access::*;
pub use call::*;
pub use event::*;
pub use id::*;
pub use memory::*;
pub use moment::*;
pub use name::Name;
pub use order::ReaderOrder;
pub use outside::{FieldNames, FieldValues, OutsideEvent};
pub use read::*;
pub use record::*;
pub use relay::Relay;
pub use report::*;
pub use spec::*;
pub use time::*;
