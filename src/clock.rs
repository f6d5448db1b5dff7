//! The one place where the daemon reads the time of day.

use crate::model::Time;

/// The system's time, which may step in either direction.
pub fn now() -> Time {
    jiff::Timestamp::now().into()
}
