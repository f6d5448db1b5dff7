//! Operations on tags, as they are asked of a reader, and how they went.
//!
//! None of this is an input of the engine. So it is never journalled or recorded, and neither a
//! replay nor a recovery can touch a tag.

use std::fmt;
use std::str::FromStr;

use tagwarden_epc::Epc;

use super::{Bank, Rssi, Span, Words, worded};

/// Operations for the tags that a reader's inventory finds while it lasts.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// The reader's port, or 0 for all.
    pub antenna: u16,
    /// At most two, which a tag must both match. With none, every tag does.
    pub target: Vec<Mask>,
    /// They stop at the first that fails.
    pub operations: Vec<Operation>,
    /// Whether the reader itself ends it after one tag. Whatever changes a tag sets this.
    pub once: bool,
    /// How long it lasts at most, from when the reader has enabled it.
    pub duration: Span,
}

/// Words that a tag must have.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    pub bank: Bank,
    pub first: u16,
    pub words: Words,
}

/// Its `Debug` shows neither passwords nor data, which may be a password.
#[derive(Clone, PartialEq)]
pub enum Operation {
    /// With a `count` of 0, to the end of the bank.
    Read {
        bank: Bank,
        first: u16,
        count: u16,
        password: Password,
    },
    Write {
        bank: Bank,
        first: u16,
        words: Words,
        password: Password,
    },
    Lock {
        locks: Vec<(Lockable, Lock)>,
        password: Password,
    },
    Kill {
        password: Password,
    },
}

impl Operation {
    pub fn changes_the_tag(&self) -> bool {
        !matches!(self, Self::Read { .. })
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read {
                bank, first, count, ..
            } => write!(f, "read {bank}:{first}:{count}"),
            Self::Write {
                bank, first, words, ..
            } => write!(f, "write {bank}:{first}:{}", words.0.len()),
            Self::Lock { locks, .. } => write!(f, "lock {locks:?}"),
            Self::Kill { .. } => f.write_str("kill"),
        }
    }
}

/// An access or kill password. Zero stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Password(pub u32);

impl Password {
    /// Where each is in the reserved bank.
    pub const KILL_WORD: u16 = 0;
    pub const ACCESS_WORD: u16 = 2;

    pub fn words(self) -> Words {
        Words::from_bytes(&self.0.to_be_bytes())
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

impl FromStr for Password {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse::<Words>().unwrap_or_default().0[..] {
            [high, low] => Ok(Self(u32::from(high) << 16 | u32::from(low))),
            _ => Err("a tag's password is 8 hex digits"),
        }
    }
}

worded! {
    pub enum Lockable {
        KillPassword = "kill-password",
        AccessPassword = "access-password",
        Epc = "epc",
        Tid = "tid",
        User = "user",
    }
}

worded! {
    pub enum Lock {
        Lock = "lock",
        Unlock = "unlock",
        Permalock = "permalock",
        Permaunlock = "permaunlock",
    }
}

/// What came of an [`Access`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Accessed {
    /// Differs between any two connections, since another may be to another device.
    pub connection: u64,
    /// One for each time that the operations ran on a tag, in order.
    pub answers: Vec<Answer>,
    /// The EPCs that the antenna heard meanwhile with no operation run, and how often.
    pub passed_over: Vec<(Epc, u32)>,
    pub end: AccessEnd,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum AccessEnd {
    /// The reader has it no longer, and every answer is here.
    #[default]
    Complete,
    /// It never ran: the reader is down, or would not take it.
    Refused(String),
    /// It may have run on tags that have no answer here, and may run yet, until the reader is next
    /// set up.
    Interrupted(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// As it was before the operations.
    pub epc: Epc,
    /// 0 if the reader does not say.
    pub antenna: u16,
    pub rssi: Option<Rssi>,
    /// In the order of the operations, up to the first failure. Only a read gives words.
    pub results: Vec<Result<Words, AccessFailure>>,
}

worded! {
    /// Why an operation failed. LLRP 1.0.1 has no code for a wrong password, and gives `Tag` or `Silent`.
    pub enum AccessFailure {
        Overrun = "the tag has no such memory",
        Locked = "that memory is locked",
        WeakPower = "the tag had too little power",
        WrongPassword = "the password is wrong",
        NoKillPassword = "the tag's kill password is zero",
        Silent = "the tag did not answer",
        Tag = "the tag refused",
        Reader = "the reader could not do it",
    }
}
