//! The Low Level Reader Protocol (LLRP 1.0.1 and 1.1), which UHF RFID readers speak.
//!
//! - [`Codec`] cuts a byte stream into [`Frame`]s.
//! - [`Frame::decode`] gives a typed [`Message`], which encodes back to the same bytes and
//!   serializes with serde. Its parts are in [`message`], [`parameter`], [`impinj`] and [`zebra`].
//! - [`Frame::tag_reads`] walks a tag report without allocating, and [`ReportWriter`] writes one.
//! - [`client::Client`] sets a reader up, keeps it reading and runs operations on tags. It has no
//!   socket or clock of its own.
//!
//! Messages and parameters have public fields. To build one, start from `default()` and chain the
//! setters, which have the names of the fields:
//!
//! ```
//! use llrp::parameter::{KeepaliveSpec, KeepaliveTrigger};
//! use llrp::{Body, Frame, Message, message::SetReaderConfig};
//!
//! let every_second = KeepaliveSpec::default().trigger(KeepaliveTrigger::PERIODIC).period_ms(1000);
//! let bytes = Message::new(7, SetReaderConfig::default().keepalive(every_second)).to_bytes()?;
//!
//! let Body::SetReaderConfig(config) = Frame::new(bytes)?.decode()?.body else { panic!() };
//! assert_eq!(config.keepalive.unwrap().period_ms, 1000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

pub mod client;
mod codec;
mod error;
mod frame;
pub mod message;
pub mod parameter;
mod report;
#[cfg(test)]
mod tests;
mod vendor;
mod wire;

pub use codec::{Codec, CodecError};
pub use error::{DecodeError, DecodeErrorKind, EncodeError};
pub use frame::{Frame, Header, Message, Version};
pub use message::Body;
pub use report::{Failure, OperationResult, ReportWriter, TagRead, TagReads};
pub use vendor::{impinj, zebra};

/// The TCP port assigned to LLRP.
pub const PORT: u16 = 5084;

/// The TCP port assigned to LLRP over TLS.
pub const TLS_PORT: u16 = 5085;

/// The longest frame accepted, header included. Real reports reach a few megabytes.
pub const MAX_FRAME_LEN: usize = 16 << 20;

/// The deepest nesting of parameters accepted. The standard's own layouts need less than half.
pub const MAX_DEPTH: usize = 32;
