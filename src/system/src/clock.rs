//! The one place where the daemon reads the time of day.
//!
//! It is the system's time, except that it never goes backwards. After the system's clock has
//! stepped back, this one runs a little slow until the two meet.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tagwarden_model::{Span, Time};

/// Slow by one part in this many: an hour's step is made up in twenty.
const SLOWING: u32 = 20;

static CLOCK: Mutex<Clock> = Mutex::new(Clock { anchor: None });

pub fn now() -> Time {
    let mut clock = lock();
    clock.read(jiff::Timestamp::now().into(), Instant::now())
}

/// Carries on from a time that an earlier run reached.
pub fn never_before(time: Time) {
    let behind = time - now();
    if behind > Span::ZERO {
        lock().read(time, Instant::now());
        tracing::warn!(
            %behind,
            remedy = "set the clock; if it is the stored time that is wrong, move the state aside",
            "the system's clock is behind the stored state, so records will be stamped ahead of it"
        );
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
        if system >= least {
            self.anchor = Some((system, instant));
        }
        system.max(least)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_step_back_is_made_up_slowly_and_a_step_ahead_at_once() {
        let (mut clock, start) = (Clock { anchor: None }, Instant::now());
        let readings = [(100, 0), (110, 20), (190, 100), (390, 300), (9000, 301)];
        let seconds = readings.map(|(system, elapsed)| {
            let instant = start + Duration::from_secs(elapsed);
            let time = clock.read(Time::from_millis(system * 1000), instant);
            time.micros() / 1_000_000
        });
        assert_eq!(seconds, [100, 119, 195, 390, 9000]);
    }
}
