//! Finds the `max_lateness` that would have done for the delays seen.

use tagwarden_model::{Late, LateReason, Span, Time};

/// The settings worth suggesting, in milliseconds. A longer delay is an outage or a wrong clock,
/// and waiting that long for everything would be no cure.
const SETTINGS: [i64; 15] = [
    250, 500, 1000, 2000, 3000, 5000, 8000, 10_000, 15_000, 20_000, 30_000, 45_000, 60_000,
    120_000, 300_000,
];
/// The advice lapses when nothing has been late for this long.
const MEMORY: Span = Span::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Advice {
    pub longest_delay: Span,
    pub setting: Span,
}

#[derive(Default)]
pub struct Lateness {
    advice: Option<Advice>,
    last_late: Time,
    /// How many came too late for any setting.
    pub stale: u64,
}

impl Lateness {
    pub fn note(&mut self, late: &Late) {
        if late.reason == LateReason::Late {
            self.note_delay(late.delay, late.arrival);
        }
    }

    fn note_delay(&mut self, delay: Span, now: Time) {
        let with_margin = delay + Span::from_micros(delay.micros() / 10);
        let mut settings = SETTINGS.into_iter().map(Span::from_millis);
        let Some(setting) = settings.find(|&setting| setting >= with_margin) else {
            self.stale += 1;
            return;
        };
        let standing = self.advice(Span::ZERO, now);
        if standing.is_none_or(|advice| advice.longest_delay < delay) {
            self.advice = Some(Advice {
                longest_delay: Span::from_millis(delay.millis()),
                setting,
            });
        }
        self.last_late = now;
    }

    pub fn advice(&self, max_lateness: Span, now: Time) -> Option<Advice> {
        self.advice
            .filter(|advice| advice.longest_delay >= max_lateness && now - self.last_late < MEMORY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_covers_the_worst_delay_until_it_is_taken_or_stale() {
        let (mut lateness, now) = (Lateness::default(), Time::from_millis(0));
        for millis in [2100, 4700, 3000, 86_400_000] {
            lateness.note_delay(Span::from_millis(millis), now);
        }
        let setting = |configured, now| {
            let advice = lateness.advice(Span::from_secs(configured), now);
            advice.map(|advice| advice.setting)
        };
        assert_eq!(setting(2, now), Some(Span::from_secs(8)));
        assert_eq!(setting(8, now), None);
        assert_eq!(lateness.stale, 1);
        assert_eq!(setting(2, now + MEMORY), None);
    }
}
