//! The kinds of field: integers, flags, and counted vectors.

use std::borrow::Cow;
use std::fmt;

use bytes::BufMut;
use nom::bytes::complete::take;
use nom::combinator::rest;
use nom::multi::{length_count, length_data};
use nom::number::complete::{be_i8, be_i16, be_u8, be_u16, be_u32, be_u64};
use nom::{IResult, Parser};
use serde::{Serialize, Serializer};

use super::{Context, Writer};
use crate::{DecodeError, DecodeErrorKind};

/// The bytes left, and how many bits of the first are used up.
pub(crate) type Input<'a> = (&'a [u8], usize);
/// A field can only fail by being cut short, so the error says nothing.
pub(crate) type Parsed<'a, T> = IResult<Input<'a>, T, ()>;

/// A value with a fixed place in a layout.
pub(crate) trait Field: Sized {
    fn parse(input: Input<'_>) -> Parsed<'_, Self>;
    fn put(&self, writer: &mut Writer<'_>);
}

/// Reads the fields of one layout in turn.
pub(crate) struct Fields<'a> {
    input: Input<'a>,
    context: Context<'a>,
}

impl<'a> Fields<'a> {
    pub fn new(body: &'a [u8], context: Context<'a>) -> Self {
        Self {
            input: (body, 0),
            context,
        }
    }

    pub fn read<T: Field>(&mut self, name: &'static str) -> Result<T, DecodeError> {
        self.advance(T::parse(self.input), name)
    }

    /// Skips reserved bits, whatever they hold: some readers set them.
    pub fn skip(&mut self, width: usize) -> Result<(), DecodeError> {
        self.advance(bits(self.input, width), "reserved").map(drop)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.input.0
    }

    fn advance<T>(&mut self, parsed: Parsed<'a, T>, name: &'static str) -> Result<T, DecodeError> {
        let cut_short = |_| {
            self.context
                .error(DecodeErrorKind::TruncatedField(name), self.rest())
        };
        let (input, value) = parsed.map_err(cut_short)?;
        self.input = input;
        Ok(value)
    }
}

pub(crate) fn bits(input: Input<'_>, width: usize) -> Parsed<'_, u64> {
    nom::bits::complete::take(width)(input)
}

/// Runs a parser of whole bytes. Layouts pad their flags, so such fields start on a byte.
fn aligned<'a, T>(
    (bytes, used): Input<'a>,
    mut parser: impl Parser<&'a [u8], Output = T, Error = ()>,
) -> Parsed<'a, T> {
    debug_assert_eq!(used, 0, "a layout lacks reserved bits");
    parser
        .parse(bytes)
        .map(|(bytes, value)| ((bytes, 0), value))
}

macro_rules! integers {
    ($($type:ty: $parser:ident),*) => {$(
        impl Field for $type {
            fn parse(input: Input<'_>) -> Parsed<'_, Self> {
                aligned(input, $parser)
            }

            fn put(&self, writer: &mut Writer<'_>) {
                writer.out.put_slice(&self.to_be_bytes());
            }
        }
    )*};
}

integers!(u8: be_u8, i8: be_i8, u16: be_u16, i16: be_i16, u32: be_u32, u64: be_u64);

impl Field for bool {
    fn parse(input: Input<'_>) -> Parsed<'_, Self> {
        nom::bits::complete::bool(input)
    }

    fn put(&self, writer: &mut Writer<'_>) {
        writer.bits(u64::from(*self), 1);
    }
}

impl<T: Field> Field for Vec<T> {
    fn parse(input: Input<'_>) -> Parsed<'_, Self> {
        let item = |bytes| T::parse((bytes, 0)).map(|((bytes, _), item)| (bytes, item));
        aligned(input, length_count(be_u16, item))
    }

    fn put(&self, writer: &mut Writer<'_>) {
        writer.count(self.len());
        self.iter().for_each(|item| item.put(writer));
    }
}

impl<const N: usize> Field for [u8; N] {
    fn parse(input: Input<'_>) -> Parsed<'_, Self> {
        aligned(input, take(N).map_opt(|bytes: &[u8]| bytes.try_into().ok()))
    }

    fn put(&self, writer: &mut Writer<'_>) {
        writer.out.put_slice(self);
    }
}

/// Shows bytes as upper-case hex.
pub(crate) struct Hex<'a>(pub &'a [u8]);

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02X}"))
    }
}

impl Serialize for Hex<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Bytes that follow their count. Serializes as hex.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Octets(pub Vec<u8>);

impl Field for Octets {
    fn parse(input: Input<'_>) -> Parsed<'_, Self> {
        aligned(
            input,
            length_data(be_u16).map(|bytes: &[u8]| Self(bytes.to_vec())),
        )
    }

    fn put(&self, writer: &mut Writer<'_>) {
        writer.count(self.0.len());
        writer.out.put_slice(&self.0);
    }
}

impl Serialize for Octets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Hex(&self.0).serialize(serializer)
    }
}

/// Bytes that run to the end of their message or parameter. Serializes as hex.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Payload(pub Vec<u8>);

impl Field for Payload {
    fn parse(input: Input<'_>) -> Parsed<'_, Self> {
        aligned(input, rest.map(|bytes: &[u8]| Self(bytes.to_vec())))
    }

    fn put(&self, writer: &mut Writer<'_>) {
        writer.out.put_slice(&self.0);
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Hex(&self.0).serialize(serializer)
    }
}

/// Text that should be UTF-8. It is kept as it was sent, and shown with bad bytes replaced.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Text(Octets);

impl Text {
    /// The bytes that were sent.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0.0
    }

    fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.as_bytes())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(Octets(text.into()))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(Octets(text.into()))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.lossy())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lossy().fmt(f)
    }
}

impl Field for Text {
    fn parse(input: Input<'_>) -> Parsed<'_, Self> {
        Octets::parse.map(Self).parse(input)
    }

    fn put(&self, writer: &mut Writer<'_>) {
        self.0.put(writer);
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.lossy())
    }
}

/// Up to 65,535 bits, padded at the end to whole bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BitString {
    bits: u16,
    hex: Payload,
}

impl BitString {
    /// The first `bits` bits of `bytes`, with zeros added if there are too few.
    pub fn new(bytes: &[u8], bits: u16) -> Self {
        let mut bytes = bytes.to_vec();
        bytes.resize(usize::from(bits).div_ceil(8), 0);
        Self {
            bits,
            hex: Payload(bytes),
        }
    }

    /// The length in bits.
    pub fn bits(&self) -> u16 {
        self.bits
    }

    /// The bits, with their padding.
    pub fn as_bytes(&self) -> &[u8] {
        &self.hex.0
    }
}

impl Field for BitString {
    fn parse(input: Input<'_>) -> Parsed<'_, Self> {
        let (input, bits) = u16::parse(input)?;
        aligned(
            input,
            take(bits.div_ceil(8)).map(|bytes| Self::new(bytes, bits)),
        )
    }

    fn put(&self, writer: &mut Writer<'_>) {
        self.bits.put(writer);
        self.hex.put(writer);
    }
}
