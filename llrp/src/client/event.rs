//! What a client tells its user.

use std::time::Duration;

use super::{AccessId, Accessed, Description, Vendor};
use crate::DecodeError;
use crate::parameter::{LlrpStatus, MemoryBank, Session, Text};

/// A step in the life of a connection.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The reader has accepted the connection and described itself. Nothing on it has been
    /// changed. Call [`Client::start`](super::Client::start) or [`Client::close`](super::Client::close).
    Described(Box<Description>),
    /// The reader is reading, or waits for its trigger, and has sent any backlog that it had.
    Started(Inventory),
    /// Nothing has been heard for this long, and the connection is being kept for
    /// [`Settings::catch_up`](super::Settings::catch_up). [`Event::Started`] follows if it recovers.
    Stalled(Duration),
    /// Something is amiss, and the connection goes on.
    Warning(Warning),
    /// The connection is over: send what is left to send, then hang up. This is the last event,
    /// and it is `Ok` only after [`Client::close`](super::Client::close).
    Closed(Result<(), Error>),
    /// An access has ended. Each has this once; one asked of a closed client has it even then.
    Accessed(AccessId, Box<Accessed>),
}

/// How a reader has been set to read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Inventory {
    /// Each antenna port in use, with its power in dBm if that was chosen.
    pub antennas: Vec<(u16, Option<f64>)>,
    /// The Gen2 session, unless the reader would only run with its own radio settings.
    pub session: Option<Session>,
    /// Whose extensions are in use.
    pub extensions: Option<Vendor>,
}

/// Something that an operator may want to know.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The reader turned someone else away.
    #[error("another client tried to connect to the reader")]
    AnotherClient,
    /// The reader refused something that reading can do without.
    #[error("the reader refused {what}: {status}")]
    Refused {
        /// What was asked for.
        what: &'static str,
        /// The reader's answer.
        status: Box<LlrpStatus>,
    },
    /// The reader refused to set an output.
    #[error("the reader refused to set output {port}: {status}")]
    OutputRefused {
        /// The output.
        port: u16,
        /// The reader's answer.
        status: Box<LlrpStatus>,
    },
    /// An antenna in the settings is beyond the reader's last port, and is left out.
    #[error("the reader has no antenna port {0}")]
    NoSuchAntenna(u16),
    /// With these settings a tag that stays in view is not read again, and so seems to have gone.
    #[error("a tag that stays in view is read only once, in session {} without dual target", .0.0)]
    TagsFallSilent(Session),
    /// The reader says that it cannot hold reports for a client that is away.
    #[error("the reader cannot hold reports, so reads made between two connections are lost")]
    CannotHold,
    /// Several channels were asked for, and only this one is in use.
    #[error("a list of channels needs Impinj's extensions, so only channel {0} is used")]
    OneChannel(u16),
    /// The reader stopped reading of its own accord, and is being started again.
    #[error("the reader stopped reading, and is being started again")]
    Restarting,
    /// The reader's own words about a fault.
    #[error("the reader reports a fault: {0:?}")]
    Exception(Text),
    /// A frame that the client needed to look into could not be decoded, and was skipped.
    #[error("a malformed message was skipped: {0}")]
    Malformed(DecodeError),
    /// The reader would not take [`Settings::filters`](super::Settings::filters).
    #[error("the reader would not take the Select filters, so every tag answers")]
    CannotFilter,
    /// A part of [`Settings::memory`](super::Settings::memory) is left out.
    #[error("the reader will not read the {bank} bank with every tag: {cause}")]
    CannotRead {
        /// The bank that is not read.
        bank: MemoryBank,
        /// The reader's answer, or the limit that it has.
        cause: String,
    },
}

/// Why a connection ended.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A reader serves one client at a time.
    #[error("the reader is in use by another client")]
    InUse,
    /// The reader turned the connection down without a reason.
    #[error("the reader turned the connection down")]
    Rejected,
    /// The ConnectionAttemptEvent with which a reader opens a connection never came.
    #[error("the connection opened, but no LLRP greeting came")]
    NoGreeting,
    /// A request was not answered in time.
    #[error("the reader did not answer {0}")]
    NoReply(&'static str),
    /// Three keepalives were missed.
    #[error("nothing heard from the reader for {0:?}")]
    Silent(Duration),
    /// The reader announced that it is hanging up.
    #[error("the reader closed the connection")]
    ClosedByReader,
    /// The reader refused something that reading cannot do without.
    #[error("the reader refused {what}: {status}")]
    Refused {
        /// The request.
        what: &'static str,
        /// The reader's answer.
        status: Box<LlrpStatus>,
    },
    /// An answer that reading cannot do without could not be decoded.
    #[error("the reader's answer is malformed: {0}")]
    Malformed(DecodeError),
    /// A frequency can only be set together with a power, and a guess might raise it.
    #[error(
        "the reader does not tell the power of antenna {0}, so a frequency needs `power_dbm` too"
    )]
    PowerUnknown(u16),
    /// A setting is outside the reader's capabilities.
    #[error("the reader cannot do {setting} = {value}; it offers {offered}")]
    Unsupported {
        /// The field of [`Settings`](super::Settings).
        setting: &'static str,
        /// What was asked for.
        value: String,
        /// What would be accepted.
        offered: String,
    },
}
