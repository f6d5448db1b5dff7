//! The calls of the ALE API that change something.

use super::{LogicalReader, Name, Spec, TmSpec};

/// Pairs a call with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Define {
        name: Name,
        spec: Spec,
    },
    Undefine {
        name: Name,
    },
    Subscribe {
        name: Name,
        uri: String,
    },
    Unsubscribe {
        name: Name,
        uri: String,
    },
    Poll {
        name: Name,
    },
    Immediate {
        spec: Spec,
    },
    /// The client that made the poll or immediate with this call's ticket has gone.
    Abandon,
    /// Fires the HTTP trigger of this name.
    Trigger {
        name: Name,
    },
    Reader {
        name: Name,
        change: ReaderChange,
    },
    DefineTm {
        name: Name,
        spec: TmSpec,
    },
    UndefineTm {
        name: Name,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReaderChange {
    Define(LogicalReader),
    Update(LogicalReader),
    Undefine,
    AddReaders(Vec<Name>),
    SetReaders(Vec<Name>),
    RemoveReaders(Vec<Name>),
    SetSmoothing(super::Smoothing),
}
