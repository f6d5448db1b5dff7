//! The results of access operations, read in place.

use super::TagRead;
use crate::parameter::*;
use crate::wire::Raw;

/// How one Gen2 read, write, kill, lock or erase went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperationResult<'a> {
    /// The id of its OpSpec.
    pub id: u16,
    /// The bytes that a read gave. Other operations give none.
    pub outcome: Result<&'a [u8], Failure>,
}

/// Why an operation failed. The standard numbers these differently for each kind of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// The tag has no such memory.
    Overrun,
    /// The memory is locked.
    Locked,
    /// The tag had too little power.
    WeakPower,
    /// The password is wrong (1.1).
    WrongPassword,
    /// A tag whose kill password is zero cannot be killed.
    ZeroKillPassword,
    /// No answer came, which does not prove that the tag is unchanged.
    NoResponse,
    /// The tag gave no reason.
    Tag,
    /// The reader gave no reason, or one that the standard lacks.
    Reader,
}

impl<'a> TagRead<'a> {
    /// The results of the operations that ran on the tag, in the order in which they were sent.
    /// Those that 1.1 added need [`Frame::decode`](crate::Frame::decode).
    pub fn results(&self) -> impl Iterator<Item = OperationResult<'a>> + use<'a> {
        let mut rest = self.from_first_result;
        let parameters = std::iter::from_fn(move || {
            let raw;
            (rest, raw) = Raw::split(rest).ok()?;
            Some(raw)
        });
        parameters.filter_map(|raw| parse(&raw))
    }

    /// Whether [`Self::results`] may give any.
    #[inline]
    pub fn has_results(&self) -> bool {
        !self.from_first_result.is_empty()
    }
}

#[inline(always)]
pub(super) fn is_result(raw: &Raw<'_>) -> bool {
    (C1G2ReadOpSpecResult::TYPE..=C1G2BlockWriteOpSpecResult::TYPE).contains(&raw.kind)
}

fn parse<'a>(raw: &Raw<'a>) -> Option<OperationResult<'a>> {
    let (&[code, high, low], rest) = raw.body.split_first_chunk().filter(|_| is_result(raw))?;
    let outcome = match (code, raw.kind) {
        (0, C1G2ReadOpSpecResult::TYPE) => words(rest).ok_or(Failure::Reader),
        (0, _) => Ok(&[][..]),
        _ => Err(failure(raw.kind, code)),
    };
    let id = u16::from_be_bytes([high, low]);
    Some(OperationResult { id, outcome })
}

fn words(field: &[u8]) -> Option<&[u8]> {
    let (count, bytes) = field.split_first_chunk()?;
    bytes.get(..usize::from(u16::from_be_bytes(*count)) * 2)
}

fn failure(kind: u16, code: u8) -> Failure {
    use Failure::*;

    // In the order of their codes, from 1.
    #[rustfmt::skip]
    let failures: &[Failure] = match kind {
        C1G2ReadOpSpecResult::TYPE => &[Tag, NoResponse, Reader, Overrun, Locked, WrongPassword],
        C1G2KillOpSpecResult::TYPE => &[ZeroKillPassword, WeakPower, Tag, NoResponse, Reader, WrongPassword],
        C1G2LockOpSpecResult::TYPE => &[WeakPower, Tag, NoResponse, Reader, WrongPassword, Overrun, Locked],
        _ => &[Overrun, Locked, WeakPower, Tag, NoResponse, Reader, WrongPassword],
    };
    *failures.get(usize::from(code) - 1).unwrap_or(&Reader)
}
