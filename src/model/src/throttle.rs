//! Keeps a repeating condition from flooding the log.

use crate::{Span, Time};

/// Lets one log line through each interval, and counts the repeats in between.
#[derive(Clone, Debug, Default)]
pub struct Throttle {
    last_passed: Option<Time>,
    unreported: u64,
}

impl Throttle {
    const INTERVAL: Span = Span::from_secs(10);

    /// Notes one occurrence. Returns how many there have been since the last line, this one
    /// included, when it is time for another.
    pub fn hit(&mut self, now: Time) -> Option<u64> {
        self.unreported += 1;
        if self
            .last_passed
            .is_some_and(|last| (last..last + Self::INTERVAL).contains(&now))
        {
            return None;
        }
        self.last_passed = Some(now);
        Some(std::mem::take(&mut self.unreported))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_counted_into_the_next_line() {
        let mut throttle = Throttle::default();
        let lines = [0, 1, 9, 10, 11].map(|second| throttle.hit(Time::from_millis(second * 1000)));
        assert_eq!(lines, [Some(1), None, None, Some(3), None]);
    }
}
