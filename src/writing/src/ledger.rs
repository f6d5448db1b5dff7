//! The ledger, for tasks that must not block.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

pub use tagwarden_store::{Documents, Error as LedgerError};
use tokio::sync::Mutex;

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
