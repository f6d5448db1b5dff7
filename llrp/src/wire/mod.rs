//! The rules that all layouts share. A message or parameter is some [`Field`]s in a fixed order,
//! then parameters, each of which goes to the first [`Slot`] that wants it.

mod field;
pub(crate) mod macros;
mod slot;
mod writer;

use nom::Offset;

pub use field::{BitString, Octets, Payload, Text};
pub(crate) use field::{Field, Fields, Hex, Input, Parsed, bits};
pub(crate) use slot::{Order, Slot, decode_slots, encode_slots};
pub(crate) use writer::Writer;

use crate::parameter::value_len;
use crate::{DecodeError, DecodeErrorKind, MAX_DEPTH};

/// The type of both the custom message and the custom parameter.
pub(crate) const CUSTOM: u16 = 1023;
/// Set in the first byte of a type-value parameter, which has no length field.
pub(crate) const TYPE_VALUE: u8 = 0x80;
/// Types take ten bits; the six above them are reserved, or hold the version.
pub(crate) const TYPE_MASK: u16 = 0x3FF;
/// The type and the length of a type-length-value parameter.
pub(crate) const TLV_HEADER_LEN: usize = 4;

/// The inside of a message or parameter, without its header.
pub(crate) trait Layout: Sized {
    fn decode_body(body: &[u8], context: Context<'_>) -> Result<Self, DecodeError>;
    fn encode_body(&self, writer: &mut Writer<'_>);
}

/// Something that can stand where a parameter does.
pub(crate) trait Parameter: Sized {
    const NAME: &'static str;
    fn matches(raw: &Raw<'_>) -> bool;
    fn decode(raw: &Raw<'_>, context: Context<'_>) -> Result<Self, DecodeError>;
    fn encode(&self, writer: &mut Writer<'_>);
}

impl<T: Parameter> Parameter for Box<T> {
    const NAME: &'static str = T::NAME;

    fn matches(raw: &Raw<'_>) -> bool {
        T::matches(raw)
    }

    fn decode(raw: &Raw<'_>, context: Context<'_>) -> Result<Self, DecodeError> {
        T::decode(raw, context).map(Box::new)
    }

    fn encode(&self, writer: &mut Writer<'_>) {
        T::encode(self, writer);
    }
}

/// Where in a frame the decoder is.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    frame: &'a [u8],
    depth: usize,
}

impl<'a> Context<'a> {
    pub fn new(frame: &'a [u8]) -> Self {
        Self { frame, depth: 0 }
    }

    /// An error at the start of `at`, which must be a part of the frame.
    pub fn error(self, kind: DecodeErrorKind, at: &[u8]) -> DecodeError {
        DecodeError::new(kind, self.frame.offset(at))
    }

    /// Decodes `body` one level further in.
    pub fn enter<T: Layout>(self, name: &'static str, body: &[u8]) -> Result<T, DecodeError> {
        if self.depth > MAX_DEPTH {
            return Err(self.error(DecodeErrorKind::TooDeep, body));
        }
        let inner = Self {
            depth: self.depth + 1,
            ..self
        };
        T::decode_body(body, inner).map_err(|error| error.inside(name))
    }
}

/// A parameter that has been cut from its frame and not looked into.
pub(crate) struct Raw<'a> {
    pub is_type_value: bool,
    pub kind: u16,
    pub body: &'a [u8],
}

impl<'a> Raw<'a> {
    /// Cuts the first parameter from `input`, and returns what follows it too. Every tag read
    /// passes through here, and slice patterns are quicker than parsers.
    #[inline(always)]
    pub fn split(input: &'a [u8]) -> Result<(&'a [u8], Self), DecodeErrorKind> {
        let (is_type_value, kind, len, rest) = match *input {
            [first, ref rest @ ..] if first & TYPE_VALUE != 0 => {
                let kind = first & !TYPE_VALUE;
                let len = value_len(kind).ok_or(DecodeErrorKind::UnknownTypeValue(kind))?;
                (true, u16::from(kind), Some(len), rest)
            }
            [kind_high, kind_low, len_high, len_low, ref rest @ ..] => {
                let kind = u16::from_be_bytes([kind_high, kind_low]) & TYPE_MASK;
                let len = usize::from(u16::from_be_bytes([len_high, len_low]));
                (false, kind, len.checked_sub(TLV_HEADER_LEN), rest)
            }
            _ => return Err(DecodeErrorKind::ParameterLength),
        };
        let (body, rest) = len
            .and_then(|len| rest.split_at_checked(len))
            .ok_or(DecodeErrorKind::ParameterLength)?;
        Ok((
            rest,
            Self {
                is_type_value,
                kind,
                body,
            },
        ))
    }

    /// Whether this is the type-length-value parameter `kind`.
    #[inline]
    pub fn is(&self, kind: u16) -> bool {
        !self.is_type_value && self.kind == kind
    }

    /// The vendor, subtype and data of a custom parameter.
    #[inline]
    pub fn custom(&self) -> Option<(u32, u32, &'a [u8])> {
        let (vendor, rest) = self.body.split_first_chunk().filter(|_| self.is(CUSTOM))?;
        let (subtype, data) = rest.split_first_chunk()?;
        Some((
            u32::from_be_bytes(*vendor),
            u32::from_be_bytes(*subtype),
            data,
        ))
    }
}
