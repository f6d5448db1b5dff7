//! Runs operations on a tag that has been found, and tries again where that is safe.

use tagwarden_model::{AccessEnd, AccessFailure, Answer, Bank, Lock, Operation, Password, Words};

use super::survey::read_tid;
use super::targeting::{Aim, epc_words, masks};
use super::{Cause, Found, Miss, TRIES, Tags, Turn};

/// The rounds that a tag is given to answer a read.
const READ_ROUNDS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Performed {
    /// One for each operation that succeeded, in order. Only a read gives words.
    pub results: Vec<Words>,
    /// What stopped the next operation, if not all succeeded.
    pub miss: Option<Miss>,
}

impl Performed {
    pub fn into_result(self) -> Result<Vec<Words>, Miss> {
        self.miss.map_or(Ok(self.results), Err)
    }

    fn of(miss: impl Into<Miss>) -> Self {
        Self {
            results: Vec::new(),
            miss: Some(miss.into()),
        }
    }
}

impl Tags {
    /// Runs the operations on this tag, and on no other. Readers take about seven at a time.
    /// For a new EPC there is [`Self::write_epc`].
    pub async fn perform(&self, tag: &Found, operations: &[Operation]) -> Performed {
        let mut turn = self.turn(&tag.port).await;
        let is_checksum = |it: &Operation| {
            matches!(
                it,
                Operation::Write {
                    bank: Bank::Epc,
                    first: 0,
                    ..
                }
            )
        };
        if operations.iter().any(is_checksum) {
            let why = "word 0 of the EPC bank is a checksum, which the tag keeps itself";
            return Performed::of(Cause::Impossible(why));
        }
        let performed = match operations.iter().any(Operation::changes_the_tag) {
            true => turn.change(tag, operations).await,
            false => turn.read(tag, operations).await,
        };
        performed.unwrap_or_else(Performed::of)
    }
}

impl Turn<'_> {
    /// A read harms no tag, so it needs no proof: the answers of others are passed over.
    pub(super) async fn read(
        &mut self,
        tag: &Found,
        reads: &[Operation],
    ) -> Result<Performed, Miss> {
        let mut last = Performed::of(Cause::Gone);
        for _ in 0..READ_ROUNDS {
            let target = masks(None, epc_words(&tag.epc));
            let accessed = self.round(target, with_tid_read(tag, reads)).await?;
            for answer in accessed.answers {
                let performed = judge(tag, reads, answer);
                match performed.miss.as_ref().map(|miss| &miss.cause) {
                    Some(Cause::Stranger) => {}
                    Some(cause) if cause.is_transient() => last = performed,
                    _ => return Ok(performed),
                }
            }
        }
        Ok(last)
    }

    async fn change(&mut self, tag: &Found, operations: &[Operation]) -> Result<Performed, Miss> {
        let aim = self.aim(tag).await?;
        let mut performed = self.change_once(tag, aim, operations).await;
        for _ in 1..TRIES {
            let Some(earlier) = performed.miss.clone().filter(|it| it.cause.is_transient()) else {
                break;
            };
            // Without a unique TID, the tag that is still there may be the first one's twin.
            let is_risky = earlier.may_have_changed
                && tag.unique_tid().is_none()
                && operations.iter().any(is_for_good);
            if is_risky || self.aim(tag).await != Ok(aim) {
                break;
            }
            let done = performed.results.len();
            let next = self.change_once(tag, aim, &operations[done..]).await;
            performed.results.extend(next.results);
            performed.miss = next.miss.map(|miss| Miss {
                may_have_changed: miss.may_have_changed || earlier.may_have_changed,
                ..miss
            });
        }
        Ok(performed)
    }

    pub(super) async fn change_once(
        &mut self,
        tag: &Found,
        aim: Aim,
        operations: &[Operation],
    ) -> Performed {
        let accessed = self.once(aim.at(tag), with_tid_read(tag, operations)).await;
        let unknown = |cause| {
            Performed::of(Miss {
                cause,
                may_have_changed: true,
            })
        };
        let mut answers = accessed.answers.into_iter();
        match (answers.next(), answers.next(), accessed.end) {
            (Some(answer), None, _) => judge(tag, operations, answer),
            (Some(_), Some(_), _) => unknown(Cause::Stranger),
            (None, _, AccessEnd::Complete) => Performed::of(Cause::Gone),
            (None, _, AccessEnd::Refused(why)) => Performed::of(Cause::Reader(why)),
            (None, _, AccessEnd::Interrupted(why)) => unknown(Cause::Reader(why)),
        }
    }
}

fn is_for_good(operation: &Operation) -> bool {
    match operation {
        Operation::Kill { .. } => true,
        Operation::Lock { locks, .. } => {
            (locks.iter()).any(|(_, lock)| matches!(lock, Lock::Permalock | Lock::Permaunlock))
        }
        _ => false,
    }
}

/// The TID comes first, to tell which tag answered.
fn with_tid_read(tag: &Found, operations: &[Operation]) -> Vec<Operation> {
    let first = tag.tid.is_some().then(read_tid);
    first
        .into_iter()
        .chain(operations.iter().cloned())
        .collect()
}

fn judge(tag: &Found, operations: &[Operation], answer: Answer) -> Performed {
    let mut results = answer.results.into_iter();
    let tid = tag.tid.as_ref().and_then(|_| results.next());
    let doubt = match tid {
        _ if answer.epc != tag.epc => Some(Cause::Stranger),
        Some(Ok(tid)) if tag.tid.as_ref() != Some(&tid) => Some(Cause::Stranger),
        Some(Err(failure)) => Some(Cause::Failed(failure)),
        _ => None,
    };
    if let Some(cause) = doubt {
        let mut run = operations.iter().take(results.len());
        return Performed::of(Miss {
            cause,
            may_have_changed: run.any(Operation::changes_the_tag),
        });
    }
    let mut performed = Performed {
        results: Vec::new(),
        miss: None,
    };
    let mut has_changed = false;
    for operation in operations {
        match results.next().unwrap_or(Err(AccessFailure::Silent)) {
            Ok(words) => performed.results.push(words),
            Err(failure) => {
                // Some readers go on after a failure.
                let may_have_changed =
                    has_changed || may_take_effect(operation, failure) || results.len() > 0;
                performed.miss = Some(Miss {
                    cause: cause_of(operation, failure),
                    may_have_changed,
                });
                break;
            }
        }
        has_changed |= operation.changes_the_tag();
    }
    performed
}

/// Words are written one at a time, and silence may be only the loss of a reply.
fn may_take_effect(operation: &Operation, failure: AccessFailure) -> bool {
    use AccessFailure::{Locked, Silent, WrongPassword};

    match operation {
        Operation::Read { .. } => false,
        Operation::Write { .. } => !matches!(failure, Locked | WrongPassword),
        _ => failure == Silent,
    }
}

fn cause_of(operation: &Operation, failure: AccessFailure) -> Cause {
    let (Operation::Read { password, .. }
    | Operation::Write { password, .. }
    | Operation::Lock { password, .. }
    | Operation::Kill { password }) = operation;
    match failure {
        AccessFailure::Silent | AccessFailure::Tag if *password != Password::default() => {
            Cause::Denied(failure)
        }
        _ => Cause::Failed(failure),
    }
}
