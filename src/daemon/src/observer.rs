//! How the monitor sees the engine's work.

use tagwarden_engine::Arrival;
use tagwarden_model::Record;

/// Watches the engine's work as it happens, on the engine's thread. Recovery is not shown.
pub trait Observer: Send {
    fn arrival(&mut self, arrival: &Arrival);

    /// Records that have just been committed.
    fn records(&mut self, records: &[Record]);
}
