//! Drives an engine with inputs from files, on their own clock.

use std::io;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Input, Outcome};
use tagwarden_model::{Record, Span};
use tagwarden_site::Site;

/// A longer gap between inputs is crossed in steps, so that its records need not fit in memory.
const LONGEST_STEP: Span = Span::from_secs(60);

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

    #[inline]
    pub fn take(&mut self, arrival: Arrival, sink: &mut impl Sink) -> io::Result<()> {
        while arrival.at - self.engine.now() > LONGEST_STEP {
            let before = self.engine.now();
            let Some(at) = self.engine.deadline().filter(|&at| at < arrival.at) else {
                break;
            };
            let input = Input::Tick;
            self.step(Arrival { at, input }, sink)?;
            // An engine that a recording has stopped takes no ticks.
            if self.engine.now() == before {
                break;
            }
        }
        self.step(arrival, sink)
    }

    /// Gives the last input, at the time of the one before.
    pub fn finish(&mut self, input: Input, sink: &mut impl Sink) -> io::Result<()> {
        let at = self.engine.now();
        self.step(Arrival { at, input }, sink)
    }

    #[inline]
    fn step(&mut self, arrival: Arrival, sink: &mut impl Sink) -> io::Result<()> {
        self.engine.handle(arrival, &mut self.outcome);
        sink(&self.outcome.records)?;
        self.outcome.records.clear();
        self.outcome.outputs.clear();
        self.outcome.ale.clear();
        Ok(())
    }
}
