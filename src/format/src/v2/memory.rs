//! What has been read of tags' memory, and written to it.

use super::{Bits, Micros, Text, stored};

stored! {
    struct Banks {
        0 tid: Option<Excerpt>,
        1 user: Option<Excerpt>,
        2 epc: Option<Excerpt>,
    }

    struct Excerpt {
        0 first: u16,
        1 words: Vec<u16>,
    }

    struct Encoded {
        0 encoder: Text,
        1 job: Text,
        2 ok: bool,
        3 epc: Option<Bits>,
        4 old_epc: Bits,
        5 tid: Option<Vec<u16>>,
        6 reason: Option<Text>,
    }

    struct Duplicate {
        0 epc: Bits,
        1 found: Chip,
        2 other: Chip,
    }

    struct Chip {
        0 tid: Excerpt,
        1 reader: Text,
        2 antenna: u16,
    }

    /// What is known of the memory behind one EPC.
    struct TagMemory {
        0 epc: Bits,
        1 latest: Banks,
        2 read_at: Micros,
        /// The tags that have been found to have the EPC.
        3 chips: Vec<Chip>,
        /// When to see whether it can be forgotten.
        4 review_at: Micros,
    }

    struct EagerTagMemory {
        0 memory: TagMemory,
    }
}
