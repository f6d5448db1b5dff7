//! What the engine asks of the world around it.

use tagwarden_model::{OutputChange, Record};

use crate::ale;

/// The engine only ever appends; its caller takes things out.
#[derive(Debug, Default)]
pub struct Outcome {
    pub records: Vec<Record>,
    pub outputs: Vec<OutputChange>,
    /// Answers and notifications for ALE clients.
    pub ale: Vec<ale::Message>,
}
