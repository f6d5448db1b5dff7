//! Why a request to a station or for a tag was not carried out.

use super::LedgerError;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The request is at fault.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The configuration does not allow it.
    #[error("{0}")]
    Forbidden(String),
    /// It is well formed, and cannot be done as things stand.
    #[error("{0}")]
    Conflict(String),
    #[error("the ledger cannot be used: {0}")]
    Ledger(#[from] LedgerError),
}
