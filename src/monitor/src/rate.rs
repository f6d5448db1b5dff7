//! Reads a second, from samples of a count.

use std::collections::VecDeque;

use tagwarden_model::Time;

const RATE_SAMPLES: usize = 5;

/// A count that only rises, and how fast it has lately.
#[derive(Clone, Default)]
pub struct Rate(VecDeque<(Time, u64)>);

impl Rate {
    /// Returns whether the count has risen.
    pub fn sample(&mut self, now: Time, total: u64) -> bool {
        let risen = total > self.0.back().map_or(0, |&(_, last)| last);
        if self.0.len() > RATE_SAMPLES {
            self.0.pop_front();
        }
        self.0.push_back((now, total));
        risen
    }

    pub fn per_second(&self) -> f64 {
        match (self.0.front(), self.0.back()) {
            (Some(&(start, first)), Some(&(end, last))) if end > start => {
                let rate = last.saturating_sub(first) as f64 / (end - start).secs_f64();
                (rate * 10.0).round() / 10.0
            }
            _ => 0.0,
        }
    }
}
