//! The engine's inputs, as journals and recordings hold them.

use minicbor::bytes::ByteVec;

use super::{
    Banks, Bits, Digest, Event, HealthState, Level, LogicalReader, Micros, PackedReads, Relay,
    Smoothing, Spec, Text, TmSpec, stored,
};

stored! {
    enum JournalEntry {
        0 Arrival(0 Arrival),
        1 EventId(0 EventId),
        /// Only this many of the last arrival's records are in the backlogs. Absent, it is all.
        2 Routed(0 Option<u64>),
    }

    /// The hash of the `id` of an outside event that was accepted.
    struct EventId {
        0 digest: Digest,
    }

    struct Arrival {
        0 at: Micros,
        1 input: Input,
    }

    enum Input {
        0 Start,
        1 Tick,
        /// No longer written.
        2 Reads { 0 reader: Text, 1 reads: Vec<Read> },
        3 Link { 0 reader: Text, 1 signal: Signal },
        4 Gpi { 0 reader: Text, 1 port: u16, 2 level: Level, 3 time: Micros },
        5 Event(0 Event),
        6 Reload(0 Source),
        7 Stop,
        8 End,
        9 Notice { 0 state: HealthState, 1 reason: String },
        10 Ale(0 u64, 1 Call),
        11 Mark,
        12 Relay(0 Relay),
        13 Cut,
        14 Downtime { 0 from: Micros, 1 until: Micros },
        15 Source { 0 name: Text, 1 state: SourceState },
        16 Shift(0 Micros),
        17 Placed { 0 reader: Text, 1 place: Text, 2 reads: Vec<Read> },
        18 PackedReads { 0 reader: Text, 1 reads: PackedReads },
    }

    words SourceState { 0 Draining, 1 Up, 2 Down }

    struct Read {
        0 time: Micros,
        1 epc: Bits,
        2 antenna: u16,
        /// In hundredths of a dBm.
        3 rssi: Option<i16>,
        4 count: u16,
        /// Microseconds from the first of the merged reads to `time`, which as a rule take one byte.
        5 lead: i64,
        /// The label of the carrier, in thousandths.
        6 channel: Option<u32>,
        /// In ten-thousandths of a radian.
        7 phase: Option<u16>,
        8 memory: Option<Banks>,
    }

    enum Signal {
        0 Up,
        1 Alive,
        2 AntennaUp { 0 antenna: u16 },
        3 AntennaDown { 0 antenna: u16 },
        4 Overflow { 0 since: Micros },
        5 Degraded { 0 reason: String },
        6 Down { 0 reason: String },
        7 AntennasDown { 0 antennas: Vec<u16> },
    }

    /// A configuration as it was written, which need not be valid in a later release.
    struct Source {
        0 path: ByteVec,
        1 text: String,
        /// The path and the contents of each file that it includes.
        2 included: Vec<(ByteVec, ByteVec)>,
    }

    enum Call {
        0 Define { 0 name: Text, 1 spec: Spec },
        1 Undefine { 0 name: Text },
        2 Subscribe { 0 name: Text, 1 uri: String },
        3 Unsubscribe { 0 name: Text, 1 uri: String },
        4 Poll { 0 name: Text },
        5 Immediate { 0 spec: Spec },
        6 Abandon,
        7 Trigger { 0 name: Text },
        8 Reader { 0 name: Text, 1 change: ReaderChange },
        9 DefineTm { 0 name: Text, 1 spec: TmSpec },
        10 UndefineTm { 0 name: Text },
    }

    enum ReaderChange {
        0 Define(0 LogicalReader),
        1 Update(0 LogicalReader),
        2 Undefine,
        3 AddReaders(0 Vec<Text>),
        4 SetReaders(0 Vec<Text>),
        5 RemoveReaders(0 Vec<Text>),
        6 SetSmoothing(0 Smoothing),
    }
}
