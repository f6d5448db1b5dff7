//! Everything that changes a tag.
//!
//! ```text
//! encoding stations ─┬─ Tags ─ Host ─ a reader's task
//!   the tag command ─┤
//! ALE's writing API ─┴─ Ledger
//! ```
//!
//! It is beside the engine and not in it, so that neither a replay nor a recovery can touch a tag.

pub mod ale;
mod host;
mod issued;
mod ledger;
mod refusal;
pub mod single;
pub mod station;
mod tags;

use std::path::Path;
use std::sync::Arc;

use tagwarden_system::trouble::Troubles;

pub use host::Host;
pub use ledger::{Documents, Ledger, LedgerError};
pub use refusal::Refusal;
pub use tags::{Cause, Found, Miss, Performed, Port, Tags};

pub struct Writing {
    pub tags: Tags,
    pub ledger: Ledger,
    pub stations: station::Stations,
}

impl Writing {
    pub fn new(host: Arc<dyn Host>, state_dir: Option<&Path>, troubles: Troubles) -> Self {
        let (tags, ledger) = (Tags::new(Arc::clone(&host)), Ledger::new(state_dir));
        Self {
            stations: station::Stations::new(host, tags.clone(), ledger.clone(), troubles),
            tags,
            ledger,
        }
    }
}
