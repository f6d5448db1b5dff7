//! Format 2: CBOR, with a number for every field and variant.
//!
//! Older data must go on opening, so:
//!
//! - A number is never reused, and a field never changes its type or meaning.
//! - A new field takes the next number, and is an `Option`. Earlier releases pass over it.
//! - A new section takes a new name. Whoever restores it must be content to find it empty.
//! - A new variant takes the next number. An earlier release cannot read it, so once a release has
//!   shipped, it also needs its section's version raised or, in an input or record, [`FORMAT`].
//!
//! Sections hold facts, and name things rather than number them by their place in a configuration.
//! Indexes, and whatever else follows from the facts, are worked out again.
//!
//! [`FORMAT`]: crate::FORMAT

mod ale;
mod engine;
mod history;
mod input;
mod live;
mod loads;
mod location;
mod memory;
mod packed;
mod record;
mod rules;
mod scalar;
mod spec;

pub use ale::*;
pub use engine::*;
pub use history::*;
pub use input::*;
pub use loads::*;
pub use location::*;
pub use memory::*;
pub use packed::PackedReads;
pub use record::*;
pub use rules::*;
pub use scalar::*;
pub use spec::*;

/// Declares stored types, with the number of each field and variant before its name. An enum of
/// `words` has no fields, and is stored as its number alone.
macro_rules! stored {
    () => {};
    ($(#[$meta:meta])* struct $name:ident {
        $($(#[$field_meta:meta])* $number:literal $field:ident: $type:ty),+ $(,)?
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(minicbor::Encode, minicbor::Decode)]
        pub struct $name {
            $($(#[$field_meta])* #[n($number)] pub $field: $type,)+
        }
        $crate::v2::stored!($($rest)*);
    };
    ($(#[$meta:meta])* enum $name:ident {
        $($(#[$variant_meta:meta])* $number:literal $variant:ident
            $(($($item_number:literal $item:ty),+))?
            $({ $($field_number:literal $field:ident: $type:ty),+ })?
        ),+ $(,)?
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(minicbor::Encode, minicbor::Decode)]
        #[allow(clippy::large_enum_variant, reason = "a value lasts only until it is written or loaded")]
        pub enum $name {
            $($(#[$variant_meta])* #[n($number)] $variant
                $(($(#[n($item_number)] $item),+))?
                $({ $(#[n($field_number)] $field: $type),+ })?,
            )+
        }
        $crate::v2::stored!($($rest)*);
    };
    ($(#[$meta:meta])* words $name:ident { $($number:literal $variant:ident),+ $(,)? } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(minicbor::Encode, minicbor::Decode)]
        #[cbor(index_only)]
        pub enum $name {
            $(#[n($number)] $variant,)+
        }
        $crate::v2::stored!($($rest)*);
    };
}
pub(crate) use stored;

/// Makes each type that of a section's items, with the section's name and version.
macro_rules! sections {
    ($($type:ty = $name:literal, version $version:literal;)+) => {$(
        $crate::items!($type);

        impl $crate::Section for $type {
            const NAME: &str = $name;
            const VERSION: u32 = $version;
        }
    )+};
}
#[cfg(test)]
pub(crate) use sections;

sections! {
    Source = "configuration", version 1;
    Progress = "progress", version 1;
    EventId = "event-ids", version 1;
    ReaderHealth = "readers", version 1;
    Unsettled = "unsettled", version 1;
    Listening = "listening", version 1;
    Tag = "tags", version 1;
    Companion = "companions", version 1;
    Awaited = "statements", version 1;
    Postponed = "postponed-passages", version 1;
    Gate = "gates", version 1;
    Registry = "load-registry", version 1;
    Loads = "loads", version 1;
    PartialMatches = "partial-matches", version 1;
    Occupants = "occupants", version 1;
    EagerOccupants = "eager-occupants", version 1;
    Provisional = "provisionals", version 1;
    EagerRule = "eager-rules", version 1;
    EagerLoads = "eager-loads", version 1;
    AleRequests = "ale-requests", version 1;
    AleRun = "ale-runs", version 1;
    Outgoing = "relays-to-send", version 1;
    Edges = "edges", version 1;
    Lamps = "lamps", version 1;
    Witnesses = "witnesses", version 1;
    TagMemory = "tag-memory", version 1;
    EagerTagMemory = "eager-tag-memory", version 1;
}

/// The working memory of the location models, for settled reads and for eager rules.
pub const LOCATION_MEMORY: &str = "location-memory";
pub const EAGER_LOCATION_MEMORY: &str = "eager-location-memory";

crate::items!(JournalEntry, Arrival, Read, Record, HistoryEntry);
