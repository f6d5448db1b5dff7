//! What the history is told, and keeps.

use minicbor::bytes::ByteVec;

use super::{Bits, Micros, Record, Text, stored};

stored! {
    enum HistoryEntry {
        /// Only a passage has `traces`.
        0 Record { 0 record: Record, 1 traces: Option<Vec<Trace>> },
        /// The tag's container has been forgotten.
        1 Unpacked { 0 time: Micros, 1 tag: Bits },
    }

    /// How one antenna heard a tag around its passage.
    struct Trace {
        0 reader: Text,
        1 port: u16,
        /// Two signed bytes for each read: tenths of a second from the crossing, and dBm or else 127.
        2 reads: ByteVec,
    }
}
