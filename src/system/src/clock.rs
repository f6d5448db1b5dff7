//! The one place where the daemon reads the time of day.
//!
//! It is the system's time, except that it does not follow a small step back, but runs a little slow
//! until the two meet. A larger step is followed, and is for the daemon to notice.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tagwarden_model::{Span, Time};

/// A clock that jumps further than this has been set.
pub const SMALLEST_STEP: Span = Span::from_secs(1);

/// Slow by one part in this many.
const SLOWING: u32 = 20;

static CLOCK: Mutex<Clock> = Mutex::new(Clock { anchor: None });

pub fn now() -> Time {
    let mut clock = lock();
    clock.read(jiff::Timestamp::now().into(), Instant::now())
}

/// Carries on from a time that an earlier run reached, if that is only a little ahead.
pub fn never_before(time: Time) {
    if (Span::ZERO..=SMALLEST_STEP).contains(&(time - now())) {
        lock().anchor = Some((time, Instant::now()));
    }
}

fn lock() -> MutexGuard<'static, Clock> {
    CLOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Clock {
    /// The last time that was taken from the system, and when.
    anchor: Option<(Time, Instant)>,
}

impl Clock {
    fn read(&mut self, system: Time, instant: Instant) -> Time {
        let least = self.anchor.map_or(Time::MIN, |(time, since)| {
            let elapsed = instant - since;
            time + Span::from(elapsed - elapsed / SLOWING)
        });
        if system < least && least - system <= SMALLEST_STEP {
            return least;
        }
        self.anchor = Some((system, instant));
        system
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_small_step_back_is_made_up_slowly_and_any_other_at_once() {
        let (mut clock, start) = (Clock { anchor: None }, Instant::now());
        let readings = [
            (1000, 0),
            (2100, 2000),
            (30_100, 30_000),
            (9, 31_000),
            (90_000, 32_000),
        ];
        let millis = readings.map(|(system, elapsed)| {
            let instant = start + Duration::from_millis(elapsed);
            clock.read(Time::from_millis(system), instant).micros() / 1000
        });
        assert_eq!(millis, [1000, 2900, 30_100, 9, 90_000]);
    }
}
