//! What can go wrong between bytes and messages.

use std::fmt;

use crate::{MAX_DEPTH, MAX_FRAME_LEN};

/// Bytes that are not LLRP: what is wrong with them, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DecodeError {
    /// What is wrong.
    pub kind: DecodeErrorKind,
    /// Where, in bytes from the start of the frame.
    pub offset: usize,
    /// The message and the parameters around the fault, outermost first.
    pub path: Vec<&'static str>,
}

/// The cause of a [`DecodeError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeErrorKind {
    /// The input ends before the frame does.
    #[error("the frame is cut short: {available} of {needed} bytes")]
    TruncatedFrame {
        /// The length of the frame, or of a header if that is incomplete.
        needed: usize,
        /// The bytes that are there.
        available: usize,
    },
    /// The header gives a length that no frame may have, or less than the bytes supplied.
    #[error("a frame cannot be {0} bytes long (10 to {MAX_FRAME_LEN}, and all of its input)")]
    FrameLength(u32),
    /// The named field runs past the end of its message or parameter.
    #[error("the field `{0}` is cut short")]
    TruncatedField(&'static str),
    /// A parameter is shorter than its own header, or runs past the end of what holds it.
    #[error("a parameter's length does not fit what holds it")]
    ParameterLength,
    /// A type-value parameter carries no length, so an unknown one cannot be skipped.
    #[error("unknown type-value parameter {0}")]
    UnknownTypeValue(u8),
    /// The named parameter is required, and absent.
    #[error("the parameter {0} is missing")]
    MissingParameter(&'static str),
    /// A vendor's parameter or message was read as one of another vendor or subtype.
    #[error("this is not {0}")]
    WrongSubtype(&'static str),
    /// Parameters are nested deeper than [`MAX_DEPTH`].
    #[error("parameters are nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

impl DecodeError {
    pub(crate) fn new(kind: DecodeErrorKind, offset: usize) -> Self {
        Self {
            kind,
            offset,
            path: Vec::new(),
        }
    }

    pub(crate) fn inside(mut self, name: &'static str) -> Self {
        self.path.insert(0, name);
        self
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at byte {} of the frame", self.kind, self.offset)?;
        if !self.path.is_empty() {
            write!(f, " in {}", self.path.join("/"))?;
        }
        Ok(())
    }
}

impl std::error::Error for DecodeError {}

/// A message, or a parameter in it, is longer than its length field can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} is too long to encode")]
#[non_exhaustive]
pub struct EncodeError {
    /// The innermost message or parameter that does not fit.
    pub name: &'static str,
}
