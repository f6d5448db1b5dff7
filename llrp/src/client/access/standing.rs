//! The AccessSpec that reads the memory of every tag.

use std::collections::VecDeque;

use super::{Access, MemoryRead, OPERATION_IDS, add, delete, disable, enable};
use crate::TagRead;
use crate::client::{Error, Event, Warning};
use crate::message::Body;
use crate::parameter::{C1G2Read, MemoryBank};

/// A reader whose first this many reads to the end of a TID all fail cannot do them.
const TRIES: u16 = 32;
/// After this many reads that all brought their TID by FastID, the spec would only cost air time.
const FAST_READS: u16 = 500;
/// FastID gives this many words.
const FAST_WORDS: u16 = 6;

#[derive(Debug, Default)]
pub(super) struct Standing {
    reads: Vec<MemoryRead>,
    max_operations: usize,
    antennas: Vec<u16>,
    /// Whether each antenna has a spec of its own, for a reader that refuses antenna 0.
    is_for_each: bool,
    /// Whether a TID is read to its end. Operations stop at the first failure, so a count that a
    /// short TID overruns would lose the reads after it too.
    reads_to_end: bool,
    /// How many specs the reader has enabled, and how it stands with the one after those.
    enabled: usize,
    next: State,
    /// Whether those that it has must all go before any is added.
    must_go: bool,
    /// Failures to read a TID to its end, until that has first worked.
    failures: Option<u16>,
    /// Reads with FastID, until one has come without.
    fast_reads: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Absent,
    Added,
    ToDelete,
    /// Some readers delete no spec that is enabled.
    ToDisable,
    ToDeleteAgain,
}

impl Standing {
    pub fn new(reads: Vec<MemoryRead>, max_operations: usize, antennas: Vec<u16>) -> Self {
        let is_fast = |read: &MemoryRead| {
            is_counted_tid(read) && read.first.saturating_add(read.count) <= FAST_WORDS
        };
        let reads_to_end = reads.iter().any(is_counted_tid);
        Self {
            max_operations,
            antennas,
            reads_to_end,
            failures: reads_to_end.then_some(0),
            fast_reads: matches!(&reads[..], [read] if is_fast(read)).then_some(0),
            reads,
            ..Self::default()
        }
    }

    /// How many specs there should be.
    #[inline]
    fn wanted(&self) -> usize {
        match self.is_for_each {
            _ if self.reads.is_empty() || self.fast_reads == Some(FAST_READS) => 0,
            true => self.antennas.len(),
            false => 1,
        }
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        self.enabled == self.wanted() && self.next == State::Absent && !self.must_go
    }

    /// Whether the request that is out, if any, is to add a spec.
    pub fn is_adding(&self) -> bool {
        self.next == State::Absent
    }

    pub fn is_watching(&self) -> bool {
        self.failures.is_some() || self.fast_reads.is_some()
    }

    /// The specs that the reader may have.
    pub fn ids(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.enabled + usize::from(!self.is_settled())).map(spec_id)
    }

    pub fn saw(&mut self, tag: &TagRead<'_>) {
        let fast_reads = self.fast_reads.filter(|_| tag.tid.is_some());
        self.fast_reads = fast_reads.map(|count| FAST_READS.min(count + 1));
        let id = MemoryRead::new(MemoryBank::TID, 0, 0).id();
        if let Some(failures) = self.failures.filter(|_| self.reads_to_end)
            && let Some(result) = tag.results().find(|result| result.id == id)
        {
            let has_worked = result.outcome.is_ok_and(|bytes| !bytes.is_empty());
            self.failures = (!has_worked).then_some(failures + 1);
            if self.failures == Some(TRIES) {
                (self.reads_to_end, self.failures, self.must_go) = (false, None, true);
            }
        }
    }

    /// The next request towards the reader having none.
    pub fn removal(&mut self) -> Option<Body> {
        match self.next {
            State::Absent if self.enabled == 0 => {
                self.must_go = false;
                return None;
            }
            State::Absent => (self.enabled, self.next) = (self.enabled - 1, State::ToDelete),
            State::Added => self.next = State::ToDelete,
            State::ToDisable => return Some(disable(spec_id(self.enabled))),
            State::ToDelete | State::ToDeleteAgain => {}
        }
        self.must_go = true;
        Some(delete(spec_id(self.enabled)))
    }

    /// The next request towards how it should be.
    pub fn request(&mut self, may_add: bool, events: &mut VecDeque<Event>) -> Option<Body> {
        while self.reads.len() > self.max_operations {
            self.give_up_one("it takes too few operations at once".into(), events);
        }
        if (self.must_go || self.wanted() == 0)
            && let Some(request) = self.removal()
        {
            return Some(request);
        }
        let id = spec_id(self.enabled);
        match self.next {
            State::Added => Some(enable(id)),
            _ => (may_add && self.enabled < self.wanted()).then(|| add(id, &self.access())),
        }
    }

    pub fn answered(&mut self, outcome: Result<Body, Error>, events: &mut VecDeque<Event>) {
        self.next = match (self.next, outcome) {
            (State::Absent, Ok(_)) => State::Added,
            (State::Added, Ok(_)) => {
                self.enabled += 1;
                State::Absent
            }
            (state @ (State::Absent | State::Added), Err(error)) => {
                self.try_another_form(&error, events);
                state
            }
            (State::ToDelete, Err(_)) => State::ToDisable,
            (State::ToDisable, _) => State::ToDeleteAgain,
            _ => State::Absent,
        };
    }

    /// A reader does not say reliably what it objects to, so every form is tried before a read is
    /// given up.
    fn try_another_form(&mut self, error: &Error, events: &mut VecDeque<Event>) {
        self.must_go = true;
        self.is_for_each = !self.is_for_each;
        match error {
            Error::Refused { .. } if self.is_for_each => {}
            Error::Refused { .. } if std::mem::take(&mut self.reads_to_end) => {}
            Error::Refused { status, .. } => {
                self.give_up_one(status.to_string(), events);
                self.reads_to_end = self.reads.iter().any(is_counted_tid);
            }
            // Each further try would keep the inventory waiting as long.
            _ => (0..self.reads.len()).for_each(|_| self.give_up_one(error.to_string(), events)),
        }
    }

    fn give_up_one(&mut self, cause: String, events: &mut VecDeque<Event>) {
        let warning = |MemoryRead { bank, .. }| Warning::CannotRead { bank, cause };
        events.extend(self.reads.pop().map(warning).map(Event::Warning));
    }

    fn access(&self) -> Access {
        let operation = |read: &MemoryRead| {
            let to_end = self.reads_to_end && read.bank == MemoryBank::TID;
            let operation = C1G2Read::default().id(read.id()).bank(read.bank);
            let count = if to_end { 0 } else { read.count };
            operation.pointer(read.first).words(count).into()
        };
        let antenna = self.antennas.get(self.enabled).filter(|_| self.is_for_each);
        Access {
            antenna: antenna.copied().unwrap_or(0),
            operations: self.reads.iter().map(operation).collect(),
            ..Access::default()
        }
    }
}

fn is_counted_tid(read: &MemoryRead) -> bool {
    read.bank == MemoryBank::TID && read.count > 0
}

/// Above every job's, for a reader that orders its specs by id.
fn spec_id(index: usize) -> u32 {
    u32::from(OPERATION_IDS.end) + index as u32
}
