//! The ledger for tasks, and its account of the EPCs that have been issued.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use tagwarden_epc::Epc;
pub use tagwarden_store::{Documents, Error as LedgerError};
use tokio::sync::Mutex;

const ISSUED: &str = "issued";

#[derive(Clone)]
pub struct Ledger(Arc<Mutex<tagwarden_store::Ledger>>);

impl Ledger {
    /// Without a state directory it is in memory, and [`Documents::vouch`] fails.
    pub fn new(state_dir: Option<&Path>) -> Self {
        Self(Arc::new(tagwarden_store::Ledger::new(state_dir).into()))
    }

    /// Runs `work` as one transaction, on a thread that may block. If it succeeds, its changes are
    /// on disk. Once begun it runs to its end, even if this future is dropped.
    pub async fn transact<T, E>(
        &self,
        work: impl FnOnce(&mut Documents<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<LedgerError> + Send + 'static,
    {
        self.with(|ledger| ledger.transact(work)).await
    }

    /// For a backup. `None` if nothing is on disk.
    pub async fn copy(&self) -> Result<Option<File>, LedgerError> {
        self.with(tagwarden_store::Ledger::copy).await
    }

    async fn with<T, E>(
        &self,
        work: impl FnOnce(&mut tagwarden_store::Ledger) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<LedgerError> + Send + 'static,
    {
        let mut ledger = Arc::clone(&self.0).lock_owned().await;
        let done = tokio::task::spawn_blocking(move || work(&mut ledger)).await;
        done.map_err(|error| LedgerError::Other(error.to_string()))?
    }
}

/// Notes that `epc` is about to be written, and returns whether it is new. Whatever hands out EPCs
/// does so through this, so that no two of them can hand out the same.
pub fn issue(documents: &mut Documents<'_>, epc: &Epc) -> Result<bool, LedgerError> {
    let is_new = !is_issued(documents, epc)?;
    if is_new {
        documents.put(ISSUED, &identity(epc), &())?;
    }
    Ok(is_new)
}

pub fn is_issued(documents: &mut Documents<'_>, epc: &Epc) -> Result<bool, LedgerError> {
    Ok(documents.get::<()>(ISSUED, &identity(epc))?.is_some())
}

/// Only for an EPC that certainly reached no tag.
pub(crate) fn take_back(documents: &mut Documents<'_>, epc: &Epc) -> Result<(), LedgerError> {
    documents.remove(ISSUED, &identity(epc)).map(drop)
}

/// The same for every scheme and filter value that names one thing.
pub(crate) fn identity(epc: &Epc) -> String {
    epc.element_string().unwrap_or_else(|| epc.identity_uri())
}
