//! The periods in which something was not being watched.

use std::collections::VecDeque;

use tagwarden_model::Time;

/// In order of time. Past a bound the oldest are joined, which errs towards doubt.
#[derive(Clone, Default)]
pub struct Periods(pub VecDeque<(Time, Time)>);

impl Periods {
    const MOST: usize = 256;

    pub fn add(&mut self, mut from: Time, mut until: Time) {
        while let Some(earlier) = self.0.pop_back_if(|(_, end)| *end >= from) {
            (from, until) = (from.min(earlier.0), until.max(earlier.1));
        }
        self.0.push_back((from, until));
        if self.0.len() > Self::MOST
            && let Some((oldest, _)) = self.0.pop_front()
        {
            self.0[0].0 = oldest;
        }
    }

    pub fn overlap(&self, from: Time, to: Time) -> bool {
        self.0
            .get(self.0.partition_point(|(_, end)| *end < from))
            .is_some_and(|(start, _)| *start <= to)
    }
}
