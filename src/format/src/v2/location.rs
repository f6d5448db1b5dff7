//! What is known of tags and antennas, whichever models worked it out.

use super::{Bits, Event, Micros, Spot, Text, stored};

stored! {
    /// When antennas could hear.
    struct Listening {
        /// The last instant that the location stage went through.
        0 reached: Micros,
        /// False in the replay of a read log, whose readers are always up.
        1 live: bool,
        2 readers: Vec<ReaderOutages>,
    }

    struct ReaderOutages {
        0 reader: Text,
        1 last_message: Option<Micros>,
        2 link: Link,
        /// The antennas that are down, and since when.
        3 unplugged: Vec<(u16, Micros)>,
        4 past: Vec<Outage>,
    }

    enum Link {
        0 Up,
        /// Not heard from since the daemon started.
        1 Awaited(0 Micros),
        2 Down(0 Micros),
    }

    struct Outage {
        /// Absent for the whole reader.
        0 port: Option<u16>,
        1 from: Micros,
        2 to: Micros,
    }

    /// A tag that is in a place, or near one.
    struct Tag {
        0 epc: Bits,
        /// The innermost.
        1 place: Option<Text>,
        2 since: Micros,
        3 last_read: Micros,
        4 near: Vec<Text>,
        /// Absent if the tag is in its place for another reason than being read there.
        5 heard: Option<Heard>,
    }

    /// The antenna of a tag's place that makes most of its reads, and when the place last made one.
    struct Heard {
        0 reader: Text,
        1 port: u16,
        2 last: Micros,
    }

    /// A tag whose relations to other tags are followed.
    struct Companion {
        0 epc: Bits,
        1 last_read: Micros,
        /// When something last changed for it.
        2 changed: Micros,
        /// The last place that it came to, and when.
        3 place: Option<(Text, Micros)>,
        /// Each is kept by one of its two tags only.
        4 ties: Vec<Tie>,
        /// How many of its contents it has lately left behind, and when the last.
        5 left_behind: (u32, Micros),
    }

    struct Tie {
        0 other: Bits,
        1 near: bool,
        2 with: bool,
        /// The other tag is the container.
        3 inside: bool,
        /// When the two were last known to be together.
        4 confirmed: Micros,
    }

    /// The statements of packing that wait for the first read of the tag with this key.
    struct Awaited {
        0 key: Bits,
        1 statements: Vec<Statement>,
    }

    struct Statement {
        0 tag: Text,
        1 container: Text,
        2 packed: bool,
        3 time: Micros,
    }

    /// A passage that has been decided, and is about to be announced.
    struct Postponed {
        0 event: Event,
    }

    struct Gate {
        0 at: Spot,
        /// Whether its input is at the level that opens it.
        1 active: bool,
        /// When the input left that state, if too lately to be believed yet.
        2 changed: Option<Micros>,
        /// The end of the last period that was closed.
        3 last_end: Micros,
        4 open: Option<Period>,
        /// Those that are over and have yet to be counted, earliest first.
        5 ended: Vec<Period>,
    }

    struct Period {
        0 start: Micros,
        1 end: Option<Micros>,
        2 tags: Vec<PeriodTag>,
    }

    struct PeriodTag {
        0 epc: Bits,
        1 first_read: Micros,
        /// It has been reported as inside the place.
        2 admitted: bool,
    }
}
