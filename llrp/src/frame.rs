//! A message as bytes, and as a value.

use std::fmt;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use nom::number::complete::{be_u16, be_u32};
use nom::{IResult, Parser};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::message::RoAccessReport;
use crate::wire::{Context, TYPE_MASK, Writer};
use crate::{Body, DecodeError, DecodeErrorKind, EncodeError, MAX_FRAME_LEN, TagReads};

/// The version sits above the ten bits of the type, and takes three.
const VERSION_SHIFT: u32 = 10;
const VERSION_MASK: u8 = 0b111;
/// Where the length is in a header.
const LENGTH_AT: usize = 2;

/// A version of LLRP, as numbered in a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u8);

impl Version {
    /// LLRP 1.0.1, which every reader speaks.
    pub const V1_0_1: Self = Self(1);
    /// LLRP 1.1.
    pub const V1_1: Self = Self(2);
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::V1_0_1 => f.write_str("1.0.1"),
            Self::V1_1 => f.write_str("1.1"),
            Self(number) => write!(f, "unknown ({number})"),
        }
    }
}

/// The start of every frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The version that the message is written in.
    pub version: Version,
    /// The type of the message.
    pub kind: u16,
    /// The length of the frame, this header included.
    pub len: usize,
    /// Ties a response to its request.
    pub id: u32,
}

impl Header {
    /// The length of a header.
    pub const LEN: usize = 10;

    /// Reads the header at the start of `bytes`, and checks its length against [`MAX_FRAME_LEN`].
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Self, DecodeError> {
        let parsed: IResult<_, _, ()> = (be_u16, be_u32, be_u32).parse(bytes);
        let (_, (first, len, id)) = parsed.map_err(|_| truncated(Self::LEN, bytes))?;
        if !(Self::LEN..=MAX_FRAME_LEN).contains(&(len as usize)) {
            return Err(DecodeError::new(
                DecodeErrorKind::FrameLength(len),
                LENGTH_AT,
            ));
        }
        let version = Version((first >> VERSION_SHIFT) as u8 & VERSION_MASK);
        Ok(Self {
            version,
            kind: first & TYPE_MASK,
            len: len as usize,
            id,
        })
    }

    /// Appends the header of a message that is empty so far.
    pub(crate) fn begin(version: Version, kind: u16, id: u32, out: &mut BytesMut) {
        out.put_u16(u16::from(version.0 & VERSION_MASK) << VERSION_SHIFT | kind & TYPE_MASK);
        out.put_u32(Self::LEN as u32);
        out.put_u32(id);
    }

    /// Makes the header at the start of `frame` cover all of it.
    #[inline]
    pub(crate) fn cover(frame: &mut [u8], name: &'static str) -> Result<(), EncodeError> {
        if frame.len() > MAX_FRAME_LEN {
            return Err(EncodeError { name });
        }
        let len = (frame.len() as u32).to_be_bytes();
        frame[LENGTH_AT..][..len.len()].copy_from_slice(&len);
        Ok(())
    }
}

fn truncated(needed: usize, bytes: &[u8]) -> DecodeError {
    let available = bytes.len();
    DecodeError::new(
        DecodeErrorKind::TruncatedFrame { needed, available },
        available,
    )
}

/// The bytes of one whole message, of which only the header has been looked at. Cheap to clone.
#[derive(Clone)]
pub struct Frame {
    header: Header,
    /// Other frames may follow its own.
    bytes: Bytes,
}

impl PartialEq for Frame {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Frame {}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Frame").field("header", &self.header))
            .field("bytes", &self.bytes.slice(..self.header.len))
            .finish()
    }
}

impl Frame {
    /// Takes bytes that hold exactly one message. For a stream, use [`Codec`](crate::Codec).
    pub fn new(bytes: impl Into<Bytes>) -> Result<Self, DecodeError> {
        let bytes = bytes.into();
        let header = Header::parse(&bytes)?;
        if bytes.len() < header.len {
            return Err(truncated(header.len, &bytes));
        }
        if bytes.len() > header.len {
            let kind = DecodeErrorKind::FrameLength(header.len as u32);
            return Err(DecodeError::new(kind, LENGTH_AT));
        }
        Ok(Self { header, bytes })
    }

    /// For bytes that are nothing but whole frames.
    pub(crate) fn each_in(mut bytes: Bytes, mut take: impl FnMut(&Self)) {
        while !bytes.is_empty()
            && let Ok(header) = Header::parse(&bytes)
        {
            let frame = Self { header, bytes };
            take(&frame);
            bytes = frame.bytes;
            bytes.advance(header.len);
        }
    }

    /// The header.
    #[inline]
    pub fn header(&self) -> Header {
        self.header
    }

    /// The whole frame, header included.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.header.len]
    }

    /// Decodes the whole message.
    pub fn decode(&self) -> Result<Message, DecodeError> {
        let Header {
            version, kind, id, ..
        } = self.header;
        let bytes = self.as_bytes();
        let body = Body::decode(kind, &bytes[Header::LEN..], Context::new(bytes))?;
        Ok(Message { version, id, body })
    }

    /// The tags in an RO_ACCESS_REPORT, without allocating. Any other message has none.
    #[inline]
    pub fn tag_reads(&self) -> TagReads<'_> {
        let is_report = self.header.kind == RoAccessReport::TYPE;
        let start = if is_report {
            Header::LEN
        } else {
            self.header.len
        };
        TagReads::new(self.as_bytes(), start)
    }
}

/// A decoded message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The version in the header.
    pub version: Version,
    /// Ties a response to its request.
    pub id: u32,
    /// What the message says.
    pub body: Body,
}

impl Message {
    /// A message in LLRP 1.0.1.
    pub fn new(id: u32, body: impl Into<Body>) -> Self {
        Self {
            version: Version::V1_0_1,
            id,
            body: body.into(),
        }
    }

    /// Appends the message's frame to `out`, which an error leaves as it was.
    pub fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let start = out.len();
        Header::begin(self.version, self.body.kind(), self.id, out);
        let mut writer = Writer::new(out);
        self.body.encode(&mut writer);
        writer
            .finish()
            .and_then(|()| Header::cover(&mut out[start..], self.body.name()))
            .inspect_err(|_| out.truncate(start))
    }

    /// The message's frame.
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        let mut out = BytesMut::new();
        self.encode(&mut out)?;
        Ok(out.freeze())
    }
}

/// Serializes as `message` (the standard's name), `version`, `message_id` and `body`.
impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Message", 4)?;
        object.serialize_field("message", self.body.name())?;
        object.serialize_field("version", &format_args!("{}", self.version))?;
        object.serialize_field("message_id", &self.id)?;
        object.serialize_field("body", &self.body)?;
        object.end()
    }
}
