//! The inputs of any kind of file.

use std::iter::FusedIterator;

use tagwarden_engine::Arrival;

/// Gives inputs a batch at a time. One that is made in its batch need not be copied there, which is
/// slow just after it was written.
pub trait Source {
    /// Adds to a `batch` until it has this `length` or the inputs have ended for good.
    fn fill(&mut self, batch: &mut Vec<Arrival>, length: usize);
}

impl<I: FusedIterator<Item = Arrival>> Source for I {
    fn fill(&mut self, batch: &mut Vec<Arrival>, length: usize) {
        batch.extend(self.take(length.saturating_sub(batch.len())));
    }
}

/// Inputs whose arrival times never go backwards. As an iterator it reads no further than it must.
pub struct Arrivals {
    source: Box<dyn Source>,
    /// Empty, and kept for its room.
    one: Vec<Arrival>,
}

impl Arrivals {
    pub(super) fn new(source: impl Source + 'static) -> Self {
        Self {
            source: Box::new(source),
            one: Vec::new(),
        }
    }

    /// Adds to a `batch` until it has this `length` or the inputs end.
    pub fn fill(&mut self, batch: &mut Vec<Arrival>, length: usize) {
        self.source.fill(batch, length);
    }
}

impl Iterator for Arrivals {
    type Item = Arrival;

    fn next(&mut self) -> Option<Arrival> {
        self.source.fill(&mut self.one, 1);
        self.one.pop()
    }
}
