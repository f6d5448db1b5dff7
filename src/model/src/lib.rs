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
pub use order::ReaderOrder;
pub use outside::{FieldNames, FieldValues, OutsideEvent};
pub use read::*;
pub use record::*;
pub use relay::Relay;
pub use report::*;
pub use spec::*;
pub use time::*;
pub use weight::text_weight;

/// A short piece of text that is cheap to clone: a name from the configuration, or a field value.
pub type Name = smol_str::SmolStr;

/// The same as `Name::new`, without its call and its copies for a short text.
#[inline(always)]
pub fn name_of(text: &str) -> Name {
    match text.len() <= weight::INLINE_TEXT {
        true => Name::new_inline(text),
        false => Name::new(text),
    }
}
