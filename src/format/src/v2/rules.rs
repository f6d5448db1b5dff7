//! What rules have matched so far.

use super::{Bits, Detection, Digest, Event, Micros, Text, stored};

stored! {
    /// What waits at the node with this fingerprint, in whichever rules have it.
    struct PartialMatches {
        0 node: Digest,
        1 state: NodeState,
    }

    struct NodeState {
        0 memory: Memory,
        1 timer: Option<Micros>,
        2 last_capped: Option<Micros>,
    }

    /// One shape serves every operator, which uses the parts that it needs.
    #[derive(Default)]
    struct Memory {
        /// Occurrences of the first operand that wait for a partner, oldest first.
        0 left: Vec<Waiter>,
        /// The same of the last operand.
        1 right: Vec<Waiter>,
        /// Any others, such as those that a match may count or be ruled out by, oldest first.
        2 others: Vec<Occurrence>,
        3 lanes: Vec<Lane>,
    }

    struct Waiter {
        0 occurrence: Occurrence,
        /// The other side's own values for which it is used up.
        1 used_for: Vec<Vec<Value>>,
    }

    /// The window for the opener's values in `group` and, unless it is empty, the others in `fork`.
    struct Lane {
        0 group: Vec<Value>,
        1 fork: Vec<Value>,
        2 open: Option<OpenWindow>,
        3 last_ended: Option<Micros>,
    }

    struct OpenWindow {
        0 opener: Occurrence,
        1 limit: Micros,
        2 timer: Micros,
        3 abuts: bool,
    }

    struct Occurrence {
        0 start: Micros,
        1 end: Micros,
        /// One for each variable that the node binds.
        2 values: Vec<Value>,
        3 evidence: Evidence,
        4 counts: Option<Counts>,
    }

    struct Evidence {
        0 events: Vec<Event>,
        1 omitted: u64,
        2 uncertain: bool,
    }

    struct Counts {
        0 total: u64,
        1 periods: Option<Vec<u64>>,
    }

    #[derive(Clone)]
    enum Value {
        0 Text(0 Text),
        1 Tag(0 TagValue),
    }

    #[derive(Clone)]
    struct TagValue {
        0 key: Bits,
        1 spelling: Spelling,
    }

    #[derive(Clone)]
    enum Spelling {
        0 AsSent(0 Text),
        1 Uri(0 Text),
        2 Read(0 Bits),
    }

    /// The tags of a class, or all tags, in a place that `above` or `below` counts.
    struct Occupants {
        0 class: Option<Text>,
        1 place: Text,
        2 tags: Vec<Bits>,
    }

    /// The same as the eager rules know them.
    struct EagerOccupants {
        0 occupants: Occupants,
    }

    /// A provisional record that has been neither confirmed nor retracted.
    struct Provisional {
        0 id: Digest,
        1 detection: Detection,
        2 deadline: Micros,
    }

    /// Its nodes are numbered in the order of a walk that takes operands first and no node twice.
    struct EagerRule {
        0 name: Text,
        1 root: Digest,
        2 chains: Vec<(Vec<Value>, Chain)>,
        3 timers_set: u64,
    }

    /// The events of one key.
    struct Chain {
        /// Each with the number of its leaf, in order of time.
        0 links: Vec<(usize, Occurrence)>,
        1 long: Option<LongChain>,
        /// How many matches of each end and first id have been announced.
        2 announced: Vec<((Micros, Digest), u32)>,
        3 idle_since: Option<Micros>,
        4 timer: Option<ChainTimer>,
    }

    struct ChainTimer {
        0 at: Micros,
        1 serial: u64,
    }

    struct LongChain {
        /// Over the settled events, which are no longer among the links.
        0 base: ChainRun,
        1 run: Option<ChainRun>,
        2 rests_until: Micros,
    }

    struct ChainRun {
        0 nodes: Vec<Option<NodeState>>,
        /// How many links it has taken.
        1 taken: usize,
        2 reached: Micros,
    }
}
