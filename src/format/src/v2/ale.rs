//! What ALE clients have asked for, and the event cycles that are under way.

use super::{
    Banks, Bits, Cause, LogicalReader, Micros, Seen, Smoothing, Spec, Text, TmSpec, stored,
};

stored! {
    struct AleRequests {
        0 directory: Directory,
        /// Accepted, and waiting for their instants to settle.
        1 orders: Vec<(Micros, Order)>,
        2 begun: bool,
        3 quiet_since: Micros,
    }

    struct Directory {
        0 specs: Vec<(Text, Spec)>,
        1 readers: Vec<(Text, LogicalReader)>,
        /// Pairs of specification and URI.
        2 subscriptions: Vec<(Text, String)>,
        /// The names of the configuration's own specifications.
        3 configured: Vec<Text>,
        4 tm_specs: Option<Vec<(Text, TmSpec)>>,
    }

    enum Order {
        0 Join(0 Text, 1 Definition, 2 Requester),
        1 Unsubscribe(0 Text, 1 String),
        2 Abandon(0 u64),
        3 Redefine(0 Text, 1 Definition),
        4 Undefine(0 Text),
        5 Trigger(0 Text),
        6 Confirm(0 u64),
    }

    enum Requester {
        0 Site,
        1 Subscriber(0 String),
        2 Poll(0 u64),
    }

    struct Definition {
        0 spec: Spec,
        1 sources: Sources,
        /// Those that name the specification's fields.
        2 tm_specs: Option<Vec<(Text, TmSpec)>>,
    }

    /// A port is a reader's name and a number, which is 0 for all that the reader has.
    struct Sources {
        0 places: Vec<Text>,
        1 ports: Vec<(Text, u16)>,
        2 smoothed: Vec<(Smoothing, Vec<(Text, u16)>)>,
    }

    /// A specification that somebody wants.
    struct AleRun {
        0 name: Text,
        1 definition: Definition,
        2 audience: Audience,
        3 cycle: Option<Cycle>,
        4 schedule: Schedule,
        /// The last cycle's tags.
        5 prior: Vec<(Bits, Option<Seen>)>,
        6 prior_uncertain: bool,
        7 smoothers: Vec<Smoother>,
        8 prior_memory: Option<Vec<(Bits, Banks)>>,
    }

    struct Audience {
        0 site: bool,
        1 subscribers: Vec<String>,
        2 polls: Vec<u64>,
    }

    struct Cycle {
        0 start: Micros,
        1 initiation: Cause,
        /// The tags that readers gave, and the times of those that places hold.
        2 tags: Vec<(Bits, Seen)>,
        3 times: Vec<(Bits, Seen)>,
        4 last_news: Micros,
        5 clock_stop: Option<(Micros, Cause)>,
        6 has_data: bool,
        7 overflowed: bool,
    }

    /// When the next cycle begins.
    struct Schedule {
        0 repeat: Option<(Micros, Cause)>,
        1 clock: Option<(Micros, Cause)>,
        2 stride: Micros,
        3 quiet_since: Micros,
        4 repetitions: usize,
        5 asleep: bool,
    }

    struct Smoother {
        0 settings: Smoothing,
        1 tracks: Vec<(Bits, SmoothedTag)>,
    }

    struct SmoothedTag {
        0 seen: Seen,
        1 reads: u32,
        2 observed: bool,
        3 alarm: Option<Micros>,
    }
}
