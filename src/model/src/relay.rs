//! What an edge daemon tells detector daemons.

use std::sync::Arc;

use super::{Event, Name, Time};

/// An edge's settled events since its last relay, and how far its time has got.
#[derive(Clone, Debug, PartialEq)]
pub struct Relay {
    pub site: Name,
    /// One more than the last relay's, unless the edge has lost its state.
    pub sequence: u64,
    /// Every event before this has now been relayed.
    pub until: Time,
    pub events: Vec<Arc<Event>>,
    /// The places, portals and inputs that were blind at some time since the last relay.
    pub blind: Vec<Name>,
}
