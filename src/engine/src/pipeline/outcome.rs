//! What the engine asks of the world around it.

use tagwarden_epc::Epc;
use tagwarden_model::{OutputChange, Record, Time};

use crate::ale;

/// Is given the outcome after each instant that adds to it, and may take out whatever it likes. So
/// the records of one input need never be in memory together.
pub type Drain<'a> = &'a mut dyn FnMut(&mut Outcome);

/// The engine only ever appends; its caller takes things out.
#[derive(Debug, Default)]
pub struct Outcome {
    pub records: Vec<Record>,
    pub outputs: Vec<OutputChange>,
    /// Answers and notifications for ALE clients.
    pub ale: Vec<ale::Message>,
    /// The tags whose container has been forgotten, which gives no record.
    pub unpacked: Vec<(Time, Epc)>,
}
