//! Counts since the process started. They are for people, and never affect a record.

use tagwarden_model::{Late, LateReason, Read, Span, Time};
use tagwarden_site::Site;

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// In the order of the site's readers.
    pub readers: Vec<ReaderStats>,
    pub unknown_reader_reads: u64,
    pub outside_events: u64,
    /// `load-open` and `load-close` events that got as far as the engine and were refused there.
    pub refused_notices: u64,
    /// What was in the way of the last of those, if anything was.
    pub last_blockage: Option<crate::manifest::Blockage>,
    /// Times that relays of an edge were found to be missing.
    pub relay_gaps: u64,
    /// Reads and changes of inputs that missed their instants, and were caught up with.
    pub delayed: u64,
    pub late: u64,
    pub from_the_future: u64,
    pub overflowed: u64,
    /// Those that timers gave once the files of a replay had ended.
    pub detections_after_end: u64,
}

#[derive(Clone, Debug, Default)]
pub struct ReaderStats {
    /// Reads as the reader reported them, late ones included. Merged reads count once.
    pub reads: u64,
    /// The same by port, with 0 for reads that name none. Improbably high ports are left out.
    pub reads_by_port: Vec<u64>,
    /// From the latest read's time to its arrival.
    pub delay: Span,
}

impl Stats {
    pub(super) fn new(site: &Site) -> Self {
        Self {
            readers: vec![ReaderStats::default(); site.readers.len()],
            ..Self::default()
        }
    }

    /// How many reads and events have become `late` records, for any reason.
    pub fn refused(&self) -> u64 {
        self.late + self.from_the_future + self.overflowed
    }

    pub(super) fn count_late(&mut self, late: &Late) {
        *match late.reason {
            LateReason::Late => &mut self.late,
            LateReason::Future => &mut self.from_the_future,
            LateReason::Overflow => &mut self.overflowed,
        } += 1;
    }
}

impl ReaderStats {
    const HIGHEST_PORT: usize = 256;

    pub(super) fn count(&mut self, read: &Read, now: Time) {
        self.reads += 1;
        self.delay = now - read.time;
        let port = usize::from(read.antenna);
        if port <= Self::HIGHEST_PORT {
            if self.reads_by_port.len() <= port {
                self.reads_by_port.resize(port + 1, 0);
            }
            self.reads_by_port[port] += 1;
        }
    }
}
