//! How long to wait: for one attempt, and between attempts at something that keeps failing.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// How long the slowest link that is catered for takes over this many bytes.
pub fn transfer_time(bytes: usize) -> Duration {
    const BYTES_A_SECOND: f64 = 5000.0;

    Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND)
}

/// Delays that double from the first to the longest, and never run out.
#[derive(Debug)]
pub struct Backoff {
    policy: ExponentialBuilder,
    delays: ExponentialBackoff,
}

impl Backoff {
    /// Each delay is cut by a random part, up to half, so that many clients do not retry as one.
    pub fn jittered(first: Duration, longest: Duration) -> Self {
        // `backon` adds up to as much again.
        Self::of(doubling(first / 2, longest / 2).with_jitter())
    }

    pub fn exact(first: Duration, longest: Duration) -> Self {
        Self::of(doubling(first, longest))
    }

    fn of(policy: ExponentialBuilder) -> Self {
        let delays = policy.build();
        Self { policy, delays }
    }

    pub fn next_delay(&mut self) -> Duration {
        // Only a limit on attempts or on their total would end the series.
        self.delays.next().unwrap_or(Duration::MAX)
    }

    /// Starts over, after a success.
    pub fn reset(&mut self) {
        self.delays = self.policy.build();
    }
}

fn doubling(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest)
        .without_max_times()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_to_the_longest_and_jitter_takes_off_up_to_half() {
        let (first, longest) = (Duration::from_millis(250), Duration::from_millis(1500));
        let mut exact = Backoff::exact(first, longest);
        let mut jittered = Backoff::jittered(first, longest);
        let mut shares = Vec::new();
        for _ in 0..100 {
            for millis in [250.0, 500.0, 1000.0, 1500.0, 1500.0, 1500.0] {
                assert_eq!((exact.next_delay().as_secs_f64() * 1000.0).round(), millis);
                shares.push(jittered.next_delay().as_secs_f64() * 1000.0 / millis);
            }
            exact.reset();
            jittered.reset();
        }
        shares.sort_by(f64::total_cmp);
        assert!((0.499..0.6).contains(&shares[0]), "{shares:?}");
        assert!((0.9..1.001).contains(&shares[599]), "{shares:?}");
    }
}
