//! Events and records, as backlogs hold them.

use super::{Banks, Bits, Digest, Duplicate, Encoded, Micros, Read, Report, Text, stored};

stored! {
    struct Record {
        0 id: Digest,
        1 body: Body,
    }

    enum Body {
        0 Read { 0 reader: Text, 1 read: Read },
        1 Event(0 Event),
        2 Detection(0 Detection),
        3 Report(0 Report),
        4 Verdict(0 Verdict),
        5 Late(0 Late),
        6 Health(0 Health),
        7 Relay(0 Relay),
    }

    struct Event {
        0 time: Micros,
        1 fact: Fact,
        2 since: Micros,
        /// In hundredths.
        3 confidence: Option<u8>,
        4 uncertain: bool,
        5 delayed: bool,
        6 undelayed_time: Option<Micros>,
        7 memory: Option<Banks>,
    }

    enum Fact {
        0 Outside(0 OutsideEvent),
        1 Gpi { 0 input: Text, 1 level: Level },
        2 Place { 0 tag: Bits, 1 relation: Relation, 2 place: Text },
        3 Pair { 0 tag: Bits, 1 relation: Relation, 2 other: Bits },
        4 Passed { 0 tag: Bits, 1 portal: Text, 2 direction: Option<Direction>, 3 contents: Option<Contents> },
        5 Judged { 0 tag: Bits, 1 judgement: Judgement, 2 at: Spot, 3 load: Option<Text> },
        6 Verdict { 0 at: Spot, 1 ok: bool, 2 load: Option<Text> },
        7 Count { 0 class: Option<Text>, 1 place: Text, 2 previous: u64, 3 count: u64 },
        8 Schedule { 0 schedule: Text, 1 boundary: Boundary },
        9 Health { 0 reader: Text, 1 state: HealthState, 2 reason: Option<Text> },
        10 Encoded(0 Encoded),
        11 Duplicate(0 Duplicate),
    }

    struct OutsideEvent {
        0 name: Text,
        1 fields: Vec<(Text, Text)>,
    }

    struct Contents {
        0 carried: u32,
        1 packed: u32,
    }

    #[derive(Clone)]
    enum Spot {
        0 Place(0 Text),
        1 Portal(0 Text),
    }

    words Relation { 0 Inside, 1 Outside, 2 Near, 3 Far, 4 With, 5 Without }
    words Direction { 0 In, 1 Out }
    words Level { 0 Low, 1 High }
    words Judgement { 0 Expected, 1 Unexpected, 2 Cleared }
    words Boundary { 0 Start, 1 End }

    struct Detection {
        0 rule: Text,
        1 status: Status,
        2 confirms: Option<Digest>,
        3 start: Micros,
        4 end: Micros,
        5 bindings: Vec<(Text, Text)>,
        6 count: Option<u64>,
        7 periods: Option<Vec<u64>>,
        8 evidence: Vec<Event>,
        9 evidence_omitted: u64,
        10 uncertain: bool,
        11 capped: bool,
        12 severity: Option<Severity>,
        13 message: Option<Text>,
    }

    words Severity { 0 Info, 1 Warning, 2 Error, 3 Critical }
    words Status { 0 Confirmed, 1 Provisional, 2 Retracted }

    struct Verdict {
        0 load: Text,
        1 at: Text,
        2 start: Micros,
        3 end: Micros,
        4 ok: bool,
        5 matched: u64,
        6 missing: Vec<String>,
        7 extra: Vec<Bits>,
        8 uncertain: bool,
        9 loaded: Vec<Bits>,
    }

    struct Late {
        0 arrival: Micros,
        1 delay: Micros,
        2 reason: LateReason,
        3 what: Straggler,
    }

    words LateReason { 0 Late, 1 Future, 2 Overflow }

    enum Straggler {
        0 Read { 0 reader: Text, 1 read: Read },
        1 Event(0 Event),
    }

    struct Health {
        0 time: Micros,
        1 reader: Option<Text>,
        2 state: HealthState,
        3 reason: Option<String>,
    }

    words HealthState { 0 Up, 1 Down, 2 Degraded }

    struct Relay {
        0 site: Text,
        1 sequence: u64,
        2 until: Micros,
        3 events: Vec<Event>,
        4 blind: Vec<Text>,
    }
}
