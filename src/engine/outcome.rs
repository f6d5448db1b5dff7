//! What the engine asks of the world around it.

use crate::ale;
use crate::model::{OutputChange, Record};

/// The engine only ever appends; its caller takes things out.
#[derive(Debug, Default)]
pub struct Outcome {
    pub records: Vec<Record>,
    pub outputs: Vec<OutputChange>,
    /// Answers and notifications for ALE clients.
    pub ale: Vec<ale::Message>,
}
