//! Why an operation on a tag did not succeed.

use std::fmt;

use tagwarden_epc::Epc;
use tagwarden_model::{AccessFailure, Name};

#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub cause: Cause,
    /// Without this, no tag has changed.
    pub may_have_changed: bool,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("reader `{0}` may not write; give it `writable = true`")]
    NotWritable(Name),
    /// The reader is down, or would not take the request. It says nothing about the tag.
    #[error("{0}")]
    Reader(String),
    #[error("reader `{0}` runs operations on tags other than their target, so none is safe")]
    TargetsIgnored(Name),
    #[error("it cannot be told from another tag that is in view")]
    Ambiguous,
    #[error("another tag answered in its place")]
    Stranger,
    #[error("the tag is no longer in view")]
    Gone,
    #[error("{0}")]
    Failed(AccessFailure),
    /// A failure with a password, from a reader that has no code for a wrong one.
    #[error("{0}; the password may be wrong")]
    Denied(AccessFailure),
    #[error("it was read back as {0}")]
    ReadBackAs(Epc),
    #[error("{0}")]
    Impossible(&'static str),
}

impl Cause {
    /// Whether the same operation may well succeed a moment later.
    pub(crate) fn is_transient(&self) -> bool {
        use AccessFailure::{Reader, Silent, Tag, WeakPower};

        matches!(
            self,
            Self::Gone
                | Self::ReadBackAs(_)
                | Self::Failed(Silent | WeakPower | Tag | Reader)
                | Self::Denied(Silent)
        )
    }
}

impl From<Cause> for Miss {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            may_have_changed: false,
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match (&self.cause, self.may_have_changed) {
            (Cause::ReadBackAs(_), _) | (_, false) => "",
            (Cause::Stranger, true) => ", and may have been changed",
            (_, true) => "; the tag may have been changed",
        };
        write!(f, "{}{state}", self.cause)
    }
}
