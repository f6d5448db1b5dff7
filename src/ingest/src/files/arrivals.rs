//! The inputs of any kind of file.

use tagwarden_engine::Arrival;

/// Inputs whose arrival times never go backwards.
pub struct Arrivals(Box<dyn Source>);

trait Source: Iterator<Item = Arrival> {
    fn fill(&mut self, batch: &mut Vec<Arrival>, length: usize) {
        while batch.len() < length {
            let Some(arrival) = self.next() else { break };
            batch.push(arrival);
        }
    }
}

impl<I: Iterator<Item = Arrival>> Source for I {}

impl Arrivals {
    pub(super) fn new(arrivals: impl Iterator<Item = Arrival> + 'static) -> Self {
        Self(Box::new(arrivals))
    }

    /// Adds to a `batch` until it has this `length` or the inputs end. That is quicker than taking
    /// them one by one, since each is copied less.
    pub fn fill(&mut self, batch: &mut Vec<Arrival>, length: usize) {
        (*self.0).fill(batch, length);
    }
}

impl Iterator for Arrivals {
    type Item = Arrival;

    fn next(&mut self) -> Option<Arrival> {
        self.0.next()
    }
}
