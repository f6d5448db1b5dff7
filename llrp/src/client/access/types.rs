//! What a user asks of tags, and what comes of it.

use std::fmt;
use std::time::Duration;

use crate::client::Error;
use crate::parameter::*;
use crate::{Failure, Message};

/// A target counts its place and its length in bits, in one word each.
const MAX_TARGET_WORDS: usize = u16::MAX as usize / 16;

/// Operations for the tags that the inventory finds while it lasts. Its `Debug` leaves the
/// operations out, since they hold passwords.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// The antenna port, or 0 for all.
    pub antenna: u16,
    /// At most two, which a tag must both match. With none, every tag does. Some readers ignore
    /// targets and the antenna, so try them with a read before a write.
    pub targets: Vec<Target>,
    /// Gen2 reads, writes, erases, locks and kills. The client sets their ids.
    pub operations: Vec<OpSpec>,
    /// Whether the reader itself ends it after one tag.
    pub once: bool,
    /// How long it lasts at most, from when the reader has enabled it.
    pub duration: Duration,
}

/// Words that a tag must have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The bank that they are in.
    pub bank: MemoryBank,
    /// The place of the first, in words. The EPC starts at 2.
    pub first: u16,
    /// Their values.
    pub words: Vec<u16>,
}

/// Words to read of every tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryRead {
    /// The bank that they are in.
    pub bank: MemoryBank,
    /// The place of the first.
    pub first: u16,
    /// How many; 0 reads to the end of the bank. A TID may come longer or shorter than this: it is
    /// read to its end where the reader can, since asking for more than a chip has gives nothing.
    pub count: u16,
}

/// Ties an [`Event::Accessed`](crate::client::Event::Accessed) to its access, within one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AccessId(pub(super) u64);

/// What came of an [`Access`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Accessed {
    /// One for each time that the operations ran on a tag, in order.
    pub answers: Vec<Answer>,
    /// The EPCs that the antenna heard meanwhile with none of the operations run, and how often.
    pub passed_over: Vec<(BitString, u32)>,
    /// Whether that is all.
    pub end: AccessEnd,
}

/// The operations' results on one tag.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// The EPC that the tag was found by.
    pub epc: BitString,
    /// The antenna port.
    pub antenna: Option<u16>,
    /// The signal strength in dBm.
    pub rssi: Option<f32>,
    /// In the order of the operations, up to the first failure, with the words that a read gave.
    /// If the reader went on to change the tag after a failure, those results are here too. One
    /// that the reader left out is [`Failure::NoResponse`].
    pub results: Vec<Result<Vec<u16>, Failure>>,
}

/// How an [`Access`] ended.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum AccessEnd {
    /// The reader has it no longer, and every answer has come.
    #[default]
    Complete,
    /// It never ran.
    Refused(Refusal),
    /// For this reason it may have run on tags that have no answer, and may run yet. No later
    /// access changes a tag before this one is gone.
    Interrupted(&'static str),
}

/// Why an [`Access`] never ran.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It is being set up, has stalled or is closed.
    #[error("the reader is not reading")]
    NotReading,
    /// Its radio is off until an input changes.
    #[error("the reader is waiting for its trigger")]
    AwaitingTrigger,
    /// Eight are waiting already, or this one waited for ten seconds.
    #[error("the reader is busy with other operations on tags, or with a backlog")]
    Busy,
    /// LLRP cannot express it.
    #[error("{0}")]
    Invalid(&'static str),
    /// The inventory does not use this port.
    #[error("the reader does not read on antenna {0}")]
    AntennaNotInUse(u16),
    /// The reader's capabilities do not allow it.
    #[error("the reader takes {most} operations at once, and this needs {asked}")]
    TooManyOperations {
        /// The operations of the access.
        asked: usize,
        /// The reader's limit.
        most: usize,
    },
    /// It would change a tag, which an earlier connection's AccessSpec might change too.
    #[error("the reader may still hold AccessSpecs that it would not delete; restart it")]
    StaleSpecs,
    /// The reader would not take it.
    #[error(transparent)]
    Reader(Error),
}

impl Access {
    /// Whether any operation is more than a read.
    pub fn changes_tags(&self) -> bool {
        self.operations.iter().any(changes_the_tag)
    }

    pub(super) fn fault(&self) -> Option<&'static str> {
        let is_beyond = |it: &Target| it.words.len().max(it.first.into()) > MAX_TARGET_WORDS;
        let is_empty = |it: &Target| it.words.is_empty();
        Some(match self {
            _ if self.operations.is_empty() => "an access needs an operation",
            _ if self.targets.len() > 2 => "an access has at most two targets",
            _ if self.targets.iter().any(is_empty) => "a target of no words would match any tag",
            _ if self.targets.iter().any(is_beyond) => "a target lies beyond what LLRP can reach",
            _ if !self.clone().number_from(0) => "only Gen2's own operations can be run",
            _ if Message::new(0, super::add(0, self)).to_bytes().is_err() => {
                "the operations are too long for one AccessSpec"
            }
            _ => return None,
        })
    }

    /// Gives the operations consecutive ids, and says whether all are of a known kind.
    pub(super) fn number_from(&mut self, first: u16) -> bool {
        (self.operations.iter_mut().zip(first..)).all(|(operation, id)| {
            match operation {
                OpSpec::C1G2Read(it) => it.id = id,
                OpSpec::C1G2Write(it) => it.id = id,
                OpSpec::C1G2Kill(it) => it.id = id,
                OpSpec::C1G2Lock(it) => it.id = id,
                OpSpec::C1G2BlockErase(it) => it.id = id,
                OpSpec::C1G2BlockWrite(it) => it.id = id,
                _ => return false,
            }
            true
        })
    }
}

pub(super) fn changes_the_tag(operation: &OpSpec) -> bool {
    !matches!(operation, OpSpec::C1G2Read(_))
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("antenna", &self.antenna)
            .field("once", &self.once)
            .field("duration", &self.duration)
            .finish_non_exhaustive()
    }
}

impl Target {
    /// A tag must have `words` in `bank`, from word `first` on.
    pub fn new(bank: MemoryBank, first: u16, words: Vec<u16>) -> Self {
        Self { bank, first, words }
    }

    pub(super) fn pattern(&self) -> C1G2TargetTag {
        let bytes = Vec::from_iter(self.words.iter().flat_map(|word| word.to_be_bytes()));
        let bits = self.words.len() as u16 * 16;
        C1G2TargetTag::default()
            .bank(self.bank)
            .must_match(true)
            .pointer(self.first * 16)
            .mask(BitString::new(&vec![0xFF; bytes.len()], bits))
            .data(BitString::new(&bytes, bits))
    }
}

impl MemoryRead {
    /// `count` words of `bank`, from word `first` on.
    pub fn new(bank: MemoryBank, first: u16, count: u16) -> Self {
        Self { bank, first, count }
    }

    /// The id that its result has among [`TagRead::results`](crate::TagRead::results). It is the
    /// same on every connection, so held reports can be read too.
    pub fn id(self) -> u16 {
        super::OPERATION_IDS.end + u16::from(self.bank.0)
    }
}
