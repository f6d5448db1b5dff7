//! Makes sure that the ROSpec really runs. Asking with GET_ROSPECS would do, but makes some readers
//! hang up, so it is simply started again: a reader that is running refuses, at no cost.

use std::time::{Duration, Instant};

/// How long to wait for word that the ROSpec runs, before starting it again.
const PATIENCE: Duration = Duration::from_secs(1);
/// Starts to send after one that was accepted, if nothing shows that it worked.
const REPEATS: u8 = 2;

#[derive(Clone, Copy, Debug)]
pub(super) enum Watch {
    Settled,
    /// It was told to start, and has not been heard to.
    Unconfirmed {
        since: Instant,
        repeats: u8,
    },
    /// It said that it has ended. That may be stale news of the ROSpec that ours replaced, in
    /// which case word of the start follows.
    Ended {
        since: Instant,
    },
}

impl Watch {
    pub fn told_to_start(now: Instant) -> Self {
        Self::Unconfirmed {
            since: now,
            repeats: REPEATS,
        }
    }

    /// A report confirms a start. It does not disprove an end, which it may trail.
    pub fn saw_report(&mut self) {
        if matches!(self, Self::Unconfirmed { .. }) {
            *self = Self::Settled;
        }
    }

    pub fn saw_end(&mut self, now: Instant) {
        if !matches!(self, Self::Ended { .. }) {
            *self = Self::Ended { since: now };
        }
    }

    /// When to start the ROSpec again.
    pub fn due(self) -> Option<Instant> {
        match self {
            Self::Settled | Self::Unconfirmed { repeats: 0, .. } => None,
            Self::Unconfirmed { since, .. } | Self::Ended { since } => Some(since + PATIENCE),
        }
    }
}
