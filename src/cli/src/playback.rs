//! Drives an engine with inputs from files, on their own clock.

use std::io;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Input, Outcome};
use tagwarden_model::Record;
use tagwarden_site::Site;

pub struct Playback {
    pub engine: Engine,
    outcome: Outcome,
}

/// Takes the records of each step.
pub trait Sink: FnMut(&[Record]) -> io::Result<()> {}
impl<F: FnMut(&[Record]) -> io::Result<()>> Sink for F {}

impl Playback {
    pub fn new(site: Arc<Site>) -> Self {
        Self {
            engine: Engine::new(site),
            outcome: Outcome::default(),
        }
    }

    /// Takes all of a `batch`, and leaves it empty.
    pub fn take_all(&mut self, batch: &mut Vec<Arrival>, sink: &mut impl Sink) -> io::Result<()> {
        self.engine.preload(batch);
        for arrival in batch.drain(..) {
            self.take(arrival, sink)?;
        }
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, arrival: Arrival, sink: &mut impl Sink) -> io::Result<()> {
        let mut result = Ok(());
        let mut drain = |outcome: &mut Outcome| {
            if result.is_ok() {
                result = sink(&outcome.records);
            }
            outcome.records.clear();
            outcome.outputs.clear();
            outcome.ale.clear();
            outcome.unpacked.clear();
        };
        (self.engine).handle_draining(arrival, &mut self.outcome, &mut drain);
        drain(&mut self.outcome);
        result
    }

    /// Gives the last input, at the time of the one before.
    pub fn finish(&mut self, input: Input, sink: &mut impl Sink) -> io::Result<()> {
        let at = self.engine.now();
        self.take(Arrival { at, input }, sink)
    }
}
