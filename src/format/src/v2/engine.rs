//! How far the engine has got, what it has yet to put in order, its relays and its lamps.

use super::{
    Bits, Digest, Event, Health, Micros, PackedReads, Read, Signal, SourceState, Text, stored,
};

stored! {
    struct Progress {
        /// That of the engine which wrote the checkpoint, and so of the journal after it.
        0 behaviour: u32,
        /// The latest arrival.
        1 now: Micros,
        /// Every instant before this is settled.
        2 watermark: Micros,
        /// The first instant that has not been through the stages.
        3 next_instant: Micros,
        4 stopped: bool,
        /// Of the records that arrivals give at once, and of those that settled instants give.
        5 immediate_ids: RecentIds,
        6 settled_ids: RecentIds,
    }

    /// The records made at one instant: the first id for each content, and how many followed it.
    struct RecentIds {
        0 instant: Micros,
        1 made: Vec<(Digest, u32)>,
    }

    struct ReaderHealth {
        0 reader: Text,
        1 latest: Option<Health>,
        2 antennas_down: Vec<u16>,
    }

    /// Those of one instant are in their order of arrival.
    enum Unsettled {
        0 Start(0 Micros),
        1 Signal { 0 time: Micros, 1 reader: Text, 2 signal: Signal },
        /// No longer written.
        2 Read { 0 reader: Text, 1 read: Read },
        3 Event(0 Event),
        4 Delayed { 0 time: Micros, 1 reader: Text, 2 read: Read },
        5 Placing { 0 time: Micros, 1 reader: Text, 2 read: Read, 3 place: Text },
        6 Reads { 0 reader: Text, 1 reads: PackedReads },
    }

    /// What an edge has yet to relay, and the `sequence` and `until` of its last relay.
    struct Outgoing {
        0 events: Vec<Event>,
        1 sequence: u64,
        2 sent_until: Option<Micros>,
    }

    /// What a detector knows of its edges.
    struct Edges {
        /// The `until` and `sequence` of each edge's latest relay.
        0 latest: Vec<(Text, (Micros, u64))>,
        /// When each place, portal or input was blind.
        1 blind: Vec<(Text, Vec<(Micros, Micros)>)>,
        /// When events were lost or came too late.
        2 unknown: Vec<(Micros, Micros)>,
    }

    /// When the daemon, its sources and its rules could not have known of an event.
    struct Witnesses {
        0 downtime: Vec<(Micros, Micros)>,
        1 source_outages: Vec<(Micros, Micros)>,
        2 sources: Vec<SourceStanding>,
        /// The nodes whose memory begins later than the daemon's, by their fingerprints.
        3 remembered_since: Vec<(Digest, Micros)>,
    }

    struct SourceStanding {
        0 name: Text,
        1 state: SourceState,
        2 since: Micros,
        3 has_been_up: bool,
    }

    struct Lamps {
        0 rules: Vec<RuleClaims>,
        /// Each reader and port that was last ordered on, and until when.
        1 ordered: Vec<((Text, u16), Micros)>,
    }

    /// The matches of one rule that want an output on.
    struct RuleClaims {
        0 rule: Text,
        /// Oldest first.
        1 claims: Vec<Claim>,
        /// Releases that may yet be retracted: their records' ids, and the ends of their matches.
        2 suspensions: Vec<((Latch, Digest), Micros)>,
    }

    struct Claim {
        0 output: Text,
        1 matched: Micros,
        2 starts: Option<Micros>,
        3 ends: Micros,
        4 latches: Vec<Latch>,
        5 provisional: Option<Digest>,
    }

    /// A rule that releases a claim, and the values that its match must have.
    struct Latch {
        0 rule: Text,
        1 values: Vec<LatchValue>,
    }

    enum LatchValue {
        0 Text(0 Text),
        1 Tag(0 Bits),
    }
}
