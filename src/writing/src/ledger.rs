//! The ledger for tasks, and its account of the EPCs that have been issued.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_model::Words;
pub use tagwarden_store::{Documents, Error as LedgerError};
use tokio::sync::Mutex;

use crate::Found;

const ISSUED: &str = "issued";
/// By EPC: the TID of the tag that it was written to.
const RESERVED: &str = "reserved";
/// The EPCs that stations have replaced.
const BLANK: &str = "blank";
/// By TID: the EPC that a station gave it.
const CHIP: &str = "chip";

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
    let is_new = !is_taken(documents, epc)?;
    if is_new {
        documents.put(ISSUED, &identity(epc), &())?;
    }
    Ok(is_new)
}

/// The same for an EPC that a person or a client chose for `tag`. It may be that of a whole roll
/// of blank labels, so it does not show that any other tag has been encoded.
pub(crate) fn reserve(
    documents: &mut Documents<'_>,
    epc: &Epc,
    tag: &Found,
) -> Result<bool, LedgerError> {
    let is_new = !is_taken(documents, epc)?;
    documents.put(RESERVED, &identity(epc), &tag.unique_tid())?;
    Ok(is_new)
}

fn reserved_for(
    documents: &mut Documents<'_>,
    epc: &Epc,
) -> Result<Option<Option<Words>>, LedgerError> {
    documents.get(RESERVED, &identity(epc))
}

/// Whether the tag's EPC was issued, or chosen for this very tag and not to make it blank.
pub(crate) fn has_own_epc(documents: &mut Documents<'_>, tag: &Found) -> Result<bool, LedgerError> {
    let holder = reserved_for(documents, &tag.epc)?.flatten();
    let is_chosen = holder.is_some_and(|tid| tag.unique_tid() == Some(&tid))
        && documents.get::<()>(BLANK, &identity(&tag.epc))?.is_none();
    Ok(is_chosen || is_issued(documents, &tag.epc)?)
}

pub(crate) fn note_blank(documents: &mut Documents<'_>, epc: &Epc) -> Result<(), LedgerError> {
    documents.put(BLANK, &identity(epc), &())
}

pub fn is_issued(documents: &mut Documents<'_>, epc: &Epc) -> Result<bool, LedgerError> {
    Ok(documents.get::<()>(ISSUED, &identity(epc))?.is_some())
}

/// Whether it has been issued or reserved.
pub(crate) fn is_taken(documents: &mut Documents<'_>, epc: &Epc) -> Result<bool, LedgerError> {
    Ok(is_issued(documents, epc)? || reserved_for(documents, epc)?.is_some())
}

/// Only for an EPC that was new, and certainly reached no tag.
pub(crate) fn take_back(documents: &mut Documents<'_>, epc: &Epc) -> Result<(), LedgerError> {
    ([ISSUED, RESERVED].iter())
        .try_for_each(|kind| documents.remove(kind, &identity(epc)).map(drop))
}

/// The EPC that a station gave this chip, as far as its TID can tell.
pub(crate) fn encoded_as(
    documents: &mut Documents<'_>,
    tag: &Found,
) -> Result<Option<Epc>, LedgerError> {
    (tag.unique_tid()).map_or(Ok(None), |tid| documents.get(CHIP, &tid.to_string()))
}

/// With `None`, a station may encode the chip again.
pub(crate) fn set_encoded_as(
    documents: &mut Documents<'_>,
    tag: &Found,
    epc: Option<&Epc>,
) -> Result<(), LedgerError> {
    match (tag.unique_tid().map(ToString::to_string), epc) {
        (Some(tid), Some(epc)) => documents.put(CHIP, &tid, epc),
        (Some(tid), None) => documents.remove(CHIP, &tid).map(drop),
        (None, _) => Ok(()),
    }
}

/// The same for every scheme and filter value that names one thing.
pub(crate) fn identity(epc: &Epc) -> String {
    epc.element_string().unwrap_or_else(|| epc.identity_uri())
}
