//! When the next commit is due.

use tagwarden_model::{Span, Time};

/// The shortest time between commits, when a detection or an acknowledgement waits for one.
const URGENT_COMMIT_INTERVAL: Span = Span::from_millis(2);

/// With no input at all, the outputs' positions are still stored this often.
const IDLE_COMMIT_INTERVAL: Span = Span::from_secs(1);

pub struct CommitTimer {
    last: Time,
    next: Time,
}

impl CommitTimer {
    /// The first commit is due at once.
    pub fn new() -> Self {
        Self {
            last: Time::MIN,
            next: Time::MIN,
        }
    }

    pub fn due(&self) -> Time {
        self.next
    }

    /// The next is due no sooner than an input may wait, which is `within`.
    pub fn committed(&mut self, now: Time, within: Span) {
        (self.last, self.next) = (now, now + IDLE_COMMIT_INTERVAL.max(within));
    }

    /// An input that arrived `at` has to be stored `within` so long.
    pub fn soon(&mut self, at: Time, within: Span) {
        self.by(at.max(self.last) + within);
    }

    /// Somebody is waiting for the commit.
    pub fn urgently(&mut self) {
        self.by(self.last + URGENT_COMMIT_INTERVAL);
    }

    pub fn by(&mut self, time: Time) {
        self.next = self.next.min(time);
    }
}
