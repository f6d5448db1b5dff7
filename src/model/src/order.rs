//! What the engine's side asks of a reader.

use super::{Name, OutputChange};

/// An order for one reader. Orders are not stored: they follow from the inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReaderOrder {
    SetOutput(OutputChange),
}

impl ReaderOrder {
    pub fn reader(&self) -> &Name {
        match self {
            Self::SetOutput(change) => &change.reader,
        }
    }
}

impl From<OutputChange> for ReaderOrder {
    fn from(change: OutputChange) -> Self {
        Self::SetOutput(change)
    }
}
