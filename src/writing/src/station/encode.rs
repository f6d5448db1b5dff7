//! Writes, verifies and locks the tag of one attempt.

use tagwarden_epc::Epc;
use tagwarden_model::{AccessFailure, Bank, Lock, Lockable, Operation, Password};

use super::Stations;
use super::jobs::{Attempt, Outcome};
use crate::issued::is_taken;
use crate::tags::{Cause, Found, Miss, Tags};

/// How often the reader may fail a tag that it can still read, before the tag is given up.
const MOST_SETBACKS: u32 = 5;
/// The serials that a tag without a TID of its own may cost.
const MOST_SERIALS: u32 = 3;

/// What has gone wrong with the present tag so far. A restart forgets it, and so only tries longer.
#[derive(Default)]
pub(super) struct Progress {
    /// Nothing has been sent for the attempt yet.
    pub is_fresh: bool,
    pub setbacks: u32,
    pub serials_lost: u32,
}

/// An error says why the reader cannot be used. The attempt then stays open, and the next call
/// begins by finding out what became of it.
pub(super) async fn encode(
    Stations { tags, ledger, .. }: &Stations,
    attempt: &Attempt,
    epc: &Epc,
    lock: Option<Password>,
    progress: &mut Progress,
) -> Result<Outcome, String> {
    let is_fresh = std::mem::take(&mut progress.is_fresh);
    let found = match is_fresh {
        true => Ok(attempt.tag.clone()),
        false => tags.read_back(&attempt.tag, epc, attempt.by_tid).await,
    };
    let tag = match found.map_err(|miss| miss.cause) {
        Err(Cause::Reader(why)) => return Err(why),
        Err(cause) => return Ok(failed(format!("it could not be verified: {cause}"))),
        Ok(tag) => tag,
    };
    if ![epc, &attempt.tag.epc].contains(&&tag.epc) {
        let now = tag.epc.clone();
        let is_taken = ledger.transact(move |documents| is_taken(documents, &now));
        if is_taken.await.map_err(|error| error.to_string())? {
            return Ok(failed(format!("it has since been given {}", tag.epc.uri())));
        }
    }
    let written = match tag.epc == *epc {
        true => Ok(tag),
        false if is_fresh || attempt.by_tid => tags.write_epc(&tag, epc, Password::default()).await,
        // The write may have reached another tag.
        false => {
            return Ok(retry_or_reject(
                "the write was interrupted".into(),
                attempt,
                progress,
            ));
        }
    };
    let (miss, is_verified) = match written {
        Err(miss) => (miss, false),
        Ok(tag) => match protect(tags, &tag, lock).await {
            Ok(()) => return Ok(Outcome::Verified),
            Err(miss) => (miss, true),
        },
    };
    match miss.cause {
        Cause::Reader(why) if progress.setbacks < MOST_SETBACKS => {
            progress.setbacks += 1;
            Err(why)
        }
        cause if is_verified => Ok(failed(format!(
            "it has its EPC, but is not locked: {cause}"
        ))),
        ref cause
            if cause.is_transient()
                && attempt.tag.unique_tid().is_none()
                && miss.may_have_changed =>
        {
            Ok(retry_or_reject(miss.to_string(), attempt, progress))
        }
        _ => Ok(Outcome::Failed {
            reason: miss.to_string(),
            is_epc_free: !miss.may_have_changed || lacks(tags, attempt, epc).await,
            is_rejected: true,
        }),
    }
}

pub(super) fn failed(reason: String) -> Outcome {
    Outcome::Failed {
        reason,
        is_epc_free: false,
        is_rejected: true,
    }
}

fn retry_or_reject(reason: String, attempt: &Attempt, progress: &mut Progress) -> Outcome {
    progress.serials_lost += 1;
    match attempt.is_of_series && progress.serials_lost < MOST_SERIALS {
        true => Outcome::Failed {
            reason: format!("{reason}; it is tried again with another serial"),
            is_epc_free: false,
            is_rejected: false,
        },
        false => failed(reason),
    }
}

/// Whether the only tag that the writes could reach is seen with another EPC.
async fn lacks(tags: &Tags, attempt: &Attempt, epc: &Epc) -> bool {
    attempt.by_tid
        && !attempt.is_of_series
        && (tags.read_back(&attempt.tag, epc, true).await).is_ok_and(|tag| tag.epc != *epc)
}

/// Both passwords are locked too. Otherwise anyone could read the one, or set the other and kill the tag.
async fn protect(tags: &Tags, tag: &Found, password: Option<Password>) -> Result<(), Miss> {
    let Some(password) = password else {
        return Ok(());
    };
    let parts = [
        Lockable::Epc,
        Lockable::AccessPassword,
        Lockable::KillPassword,
    ];
    let steps = [
        Operation::Write {
            bank: Bank::Reserved,
            first: Password::ACCESS_WORD,
            words: password.words(),
            password: Password::default(),
        },
        Operation::Lock {
            locks: parts.map(|part| (part, Lock::Lock)).into(),
            password,
        },
    ];
    let mut performed = tags.perform(tag, &steps).await;
    let cause = performed.miss.as_ref().map(|miss| &miss.cause);
    // An earlier try may have locked it. Then it takes our password.
    if performed.results.is_empty() && cause == Some(&Cause::Failed(AccessFailure::Locked)) {
        performed = tags.perform(tag, &steps[1..]).await;
    }
    performed.into_result().map(drop)
}
