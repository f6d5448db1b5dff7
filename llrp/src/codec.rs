//! Framing for tokio.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};

use crate::{DecodeError, EncodeError, Frame, Header, Message};

/// Cuts a stream into [`Frame`]s, and writes [`Message`]s.
///
/// Frames are not looked into, so a malformed one does not end the stream; only an impossible
/// length does. The buffer grows with the bytes that arrive, never with what a header claims.
#[derive(Clone, Debug, Default)]
pub struct Codec {
    position: u64,
}

/// Why a stream cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CodecError {
    /// The transport failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A frame has an impossible length, or the stream ends inside one.
    #[error("{}, at byte {position} of the stream", error.kind)]
    Framing {
        /// Where in the stream the frame starts.
        position: u64,
        /// What is wrong with it.
        error: DecodeError,
    },
    /// A message is too long to send.
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

impl Codec {
    /// A codec at the start of a stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where in the stream the next frame starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Gives `take` each whole frame that is in `input`, as repeated calls of [`Decoder::decode`]
    /// would. It is quicker where frames are many and short, since they share one buffer.
    pub fn decode_each(
        &mut self,
        input: &mut BytesMut,
        take: impl FnMut(&Frame),
    ) -> Result<(), CodecError> {
        let mut whole = 0;
        while let Some(rest) = input.get(whole..).filter(|rest| rest.len() >= Header::LEN)
            && let Ok(header) = Header::parse(rest)
            && header.len <= rest.len()
        {
            whole += header.len;
        }
        Frame::each_in(input.split_to(whole).freeze(), take);
        self.position += whole as u64;
        // What is left is either incomplete or impossible.
        self.decode(input).map(drop)
    }

    fn framing(&self, error: DecodeError) -> CodecError {
        CodecError::Framing {
            position: self.position,
            error,
        }
    }

    fn cut(&mut self, input: &mut BytesMut, len: usize) -> Result<Option<Frame>, CodecError> {
        let frame = Frame::new(input.split_to(len)).map_err(|error| self.framing(error))?;
        self.position += len as u64;
        Ok(Some(frame))
    }
}

impl Decoder for Codec {
    type Item = Frame;
    type Error = CodecError;

    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, CodecError> {
        if input.len() < Header::LEN {
            return Ok(None);
        }
        let header = Header::parse(input).map_err(|error| self.framing(error))?;
        if input.len() < header.len {
            return Ok(None);
        }
        self.cut(input, header.len)
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, CodecError> {
        match self.decode(input)? {
            None if !input.is_empty() => self.cut(input, input.len()),
            frame => Ok(frame),
        }
    }
}

impl Encoder<Message> for Codec {
    type Error = CodecError;

    fn encode(&mut self, message: Message, out: &mut BytesMut) -> Result<(), CodecError> {
        Ok(message.encode(out)?)
    }
}
