//! Loads and their lists.

use super::{Bits, Digest, Micros, Spot, Text, stored};

stored! {
    /// The notices that have been accepted, whether or not they have taken effect.
    struct Registry {
        0 open: Vec<(Text, Booking)>,
        /// Oldest first.
        1 closed: Vec<(Text, Booking)>,
        /// The time of the latest notice for each door.
        2 latest: Vec<(Spot, Micros)>,
    }

    struct Booking {
        0 at: Spot,
        1 time: Micros,
        2 sent: Micros,
        /// Of its latest `load-open`, to know a repeat by.
        3 digest: Digest,
        4 entries: usize,
    }

    struct Loads {
        /// Those that have yet to take effect, in order.
        0 notices: Vec<Notice>,
        1 stations: Vec<Station>,
    }

    /// The loads as eager rules know them, and how far their time has got.
    struct EagerLoads {
        0 reached: Micros,
        1 loads: Loads,
    }

    struct Notice {
        0 time: Micros,
        1 load: Text,
        2 at: Spot,
        3 change: Change,
    }

    enum Change {
        0 Open(0 List),
        1 Amend { 0 from: Spot, 1 list: Option<List> },
        2 Close,
    }

    struct List {
        0 entries: Vec<ListEntry>,
    }

    struct ListEntry {
        /// As compact JSON.
        0 sent: Text,
        1 demand: Demand,
        2 quantity: u64,
    }

    enum Demand {
        0 Tag(0 Bits),
        1 Gtin(0 Text),
        2 AnyTag,
    }

    /// A door or gated place where loads are checked.
    struct Station {
        0 at: Spot,
        1 open: Vec<OpenLoad>,
        /// Loads that wait for what was under way at the time of their close.
        2 closing: Vec<(Micros, OpenLoad)>,
        3 not_before: Option<Micros>,
        4 alarms: Vec<Alarm>,
        /// How many loads have come with no `load-open` to name them.
        5 unnamed: u64,
        /// When its loads are closed, unless something happens first.
        6 idle_until: Option<Micros>,
        /// When the door was last left by a load that has had its verdict, or has moved.
        7 judged_until: Option<Micros>,
    }

    struct OpenLoad {
        0 name: Text,
        1 start: Micros,
        2 uncertain: bool,
        3 arrived: Micros,
        4 list: List,
        /// Expected or not, in the order in which they came.
        5 aboard: Vec<Bits>,
    }

    /// A tag that was unexpected, and has not been cleared.
    struct Alarm {
        0 epc: Bits,
        1 time: Micros,
        2 is_stray: bool,
    }
}
