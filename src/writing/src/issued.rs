//! The ledger's account of the EPCs that have been issued, or that somebody has chosen for a tag.

use serde_json::Value;
use tagwarden_epc::Epc;
use tagwarden_model::Password;
use tracing::warn;

use crate::{Documents, Found, Ledger, LedgerError, Miss, Tags};

const ISSUED: &str = "issued";
/// By an EPC that a person or a client chose: how many writes may have put it on a tag.
const RESERVED: &str = "reserved";
/// The same by EPC and TID.
const CHOSEN: &str = "chosen";
/// The EPCs that stations have replaced.
const BLANK: &str = "blank";
/// By TID: the EPC that a station gave it.
const CHIP: &str = "chip";

/// Writes an EPC that a person or a client chose. A label may be replaced, so the EPC need not be
/// new, but no station or cache gives it out afterwards. On `Err`, nothing was written.
pub async fn write_chosen(
    tags: &Tags,
    ledger: &Ledger,
    tag: &Found,
    epc: &Epc,
    password: Password,
) -> Result<Result<Found, Miss>, LedgerError> {
    let (chosen, holder) = (epc.clone(), tag.clone());
    (ledger.transact(move |it| count_write(it, &chosen, &holder, 1))).await?;
    let written = tags.write_epc(tag, epc, password).await;
    let (outcome, epc, tag) = (written.clone(), epc.clone(), tag.clone());
    let settle = move |documents: &mut Documents<'_>| match outcome {
        Ok(_) => set_encoded_as(documents, &tag, None),
        Err(miss) if !miss.may_have_changed => count_write(documents, &epc, &tag, -1),
        Err(_) => Ok(()),
    };
    if let Err(error) = ledger.transact(settle).await {
        warn!(%error, "the ledger lacks the outcome of a write, so stations will avoid its EPC and its tag");
    }
    Ok(written)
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

/// Adds `by` to the writes of an EPC that was chosen for `tag`. It may be that of a whole roll of
/// blank labels, so it does not show that any other tag has been encoded.
fn count_write(
    documents: &mut Documents<'_>,
    epc: &Epc,
    tag: &Found,
    by: i64,
) -> Result<(), LedgerError> {
    for (kind, name) in [(RESERVED, Some(identity(epc))), (CHOSEN, choice(epc, tag))] {
        let Some(name) = name else { continue };
        match count(documents, kind, &name)? + by {
            ..=0 => drop(documents.remove(kind, &name)?),
            writes => documents.put(kind, &name, &writes)?,
        }
    }
    Ok(())
}

/// An entry that is no number counts once.
fn count(documents: &mut Documents<'_>, kind: &str, name: &str) -> Result<i64, LedgerError> {
    let entry = documents.get::<Value>(kind, name)?;
    Ok(entry.map_or(0, |it| it.as_i64().unwrap_or(1)))
}

fn choice(epc: &Epc, tag: &Found) -> Option<String> {
    Some(format!("{} {}", identity(epc), tag.unique_tid()?))
}

fn has(documents: &mut Documents<'_>, kind: &str, name: &str) -> Result<bool, LedgerError> {
    Ok(count(documents, kind, name)? > 0)
}

/// Whether the tag's EPC was issued, or chosen for this very tag and not to make it blank.
pub fn has_own_epc(documents: &mut Documents<'_>, tag: &Found) -> Result<bool, LedgerError> {
    let is_chosen = choice(&tag.epc, tag).map_or(Ok(false), |it| has(documents, CHOSEN, &it))?
        && !has(documents, BLANK, &identity(&tag.epc))?;
    Ok(is_chosen || is_issued(documents, &tag.epc)?)
}

pub fn note_blank(documents: &mut Documents<'_>, epc: &Epc) -> Result<(), LedgerError> {
    documents.put(BLANK, &identity(epc), &())
}

pub fn is_issued(documents: &mut Documents<'_>, epc: &Epc) -> Result<bool, LedgerError> {
    has(documents, ISSUED, &identity(epc))
}

/// Whether it has been issued or reserved.
pub fn is_taken(documents: &mut Documents<'_>, epc: &Epc) -> Result<bool, LedgerError> {
    Ok(is_issued(documents, epc)? || has(documents, RESERVED, &identity(epc))?)
}

/// Only for an EPC that was issued, and certainly reached no tag.
pub fn take_back(documents: &mut Documents<'_>, epc: &Epc) -> Result<(), LedgerError> {
    documents.remove(ISSUED, &identity(epc)).map(drop)
}

/// The EPC that a station gave this chip, as far as its TID can tell.
pub fn encoded_as(documents: &mut Documents<'_>, tag: &Found) -> Result<Option<Epc>, LedgerError> {
    (tag.unique_tid()).map_or(Ok(None), |tid| documents.get(CHIP, &tid.to_string()))
}

/// With `None`, a station may encode the chip again.
pub fn set_encoded_as(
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
pub fn identity(epc: &Epc) -> String {
    epc.element_string().unwrap_or_else(|| epc.identity_uri())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Port;

    #[test]
    fn a_write_that_fails_frees_only_what_no_other_write_has_reserved() {
        let epc: Epc = "3074257BF7194E4000001A85".parse().unwrap();
        let [one, other] = [1, 2].map(|serial| Found {
            port: Port {
                reader: "desk".into(),
                antenna: 1,
            },
            epc: epc.clone(),
            tid: format!("E2801160200000000000000{serial}").parse().ok(),
            is_faint: false,
        });
        let mut ledger = tagwarden_store::Ledger::new(None);
        let mut after = |tag: &Found, by| {
            let state = ledger.transact(|it| {
                count_write(it, &epc, tag, by)?;
                let (one, other) = (has_own_epc(it, &one)?, has_own_epc(it, &other)?);
                Ok::<_, LedgerError>([is_taken(it, &epc)?, one, other])
            });
            state.unwrap()
        };
        assert_eq!(after(&one, 1), [true, true, false]);
        assert_eq!(after(&other, 1), [true, true, true]);
        assert_eq!(after(&one, -1), [true, false, true]);
        assert_eq!(after(&other, -1), [false; 3]);
    }
}
