//! The engine's state in the store: a checkpoint, and the entries since.
//!
//! Writing a checkpoint costs as much as the state is large, so one is taken only when the
//! journal has outgrown it several times over. Its cost is then a fixed share of the journal's,
//! and recovery takes a time that depends on the live state, not on history.

use std::cell::Cell;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Input};
use tagwarden_format::{Item, Save, Writer, v2};
use tagwarden_history::Queue;
use tagwarden_output::Outbox;
use tagwarden_store::{self as store, Commit, Progress, Store};
use tracing::warn;

use super::event_ids::{Digest, EventIds};

const JOURNAL_PER_CHECKPOINT: usize = 3;

/// A journal this small replays in a moment, however small the state.
const SMALLEST_JOURNAL: usize = if cfg!(test) { 4 << 10 } else { 8 << 20 };

/// From this size on, a transaction costs little more than its bytes. The tail is also in memory.
pub const LONGEST_TAIL: usize = SMALLEST_JOURNAL / 8;

/// Everything that a checkpoint holds.
pub struct Memory {
    pub engine: Engine,
    pub event_ids: EventIds,
}

/// Where the records wait that are committed with their causes.
#[derive(Clone, Copy)]
pub struct Backlogs<'a> {
    pub outbox: &'a Outbox,
    pub history: &'a Queue,
}

impl Backlogs<'_> {
    fn commit_with(self, progress: Progress<'_>, store: &Store) -> Result<(), store::Error> {
        let is_checkpoint = matches!(progress, Progress::Checkpoint(_));
        self.outbox.store_with(is_checkpoint, |backlogs| {
            (self.history).store_with(|history| {
                store.commit(Commit {
                    progress,
                    backlogs,
                    history,
                })
            })
        })
    }
}

pub struct Journal {
    pub store: Arc<Store>,
    /// The entries that the database lacks. The first `in_tail` bytes are on disk all the same.
    pending: Vec<u8>,
    in_tail: usize,
    /// Some of them are more than a reader's, so their loss must never pass unnoticed.
    has_acknowledged: bool,
    /// How many more bytes may be committed before a checkpoint is due. Absent whenever the store
    /// lacks something that came before `pending`.
    allowance: Option<usize>,
    /// The journal would not lead to the present state, or must not be run again.
    needs_checkpoint: bool,
}

impl Journal {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            pending: Vec::new(),
            in_tail: 0,
            has_acknowledged: false,
            allowance: None,
            needs_checkpoint: false,
        }
    }

    /// Goes on from a checkpoint and a journal of these sizes, and the `tail` that follows them.
    pub fn resume(&mut self, checkpoint_bytes: usize, journal_bytes: usize, tail: Vec<u8>) {
        self.allowance = Some(allowance_after(checkpoint_bytes).saturating_sub(journal_bytes));
        (self.in_tail, self.pending) = (tail.len(), tail);
    }

    pub fn add_arrival(&mut self, arrival: &Arrival) {
        self.has_acknowledged |= !matches!(
            arrival.input,
            Input::Reads { .. }
                | Input::Link { .. }
                | Input::Gpi { .. }
                | Input::Tick
                | Input::Mark
        );
        if let Some(stored) = arrival.save() {
            v2::JournalEntry::Arrival(stored).append_to(&mut self.pending);
        }
    }

    pub fn add_event_id(&mut self, id: Digest) {
        self.has_acknowledged = true;
        v2::JournalEntry::EventId(Save::save(&id)).append_to(&mut self.pending);
    }

    /// Notes how many of the last arrival's records are in the outbox, unless it is all of them.
    pub fn add_routed(&mut self, count: Option<u64>) {
        v2::JournalEntry::Routed(count).append_to(&mut self.pending);
    }

    /// What is not yet on disk.
    pub fn uncommitted_bytes(&self) -> usize {
        self.pending.len() - self.in_tail
    }

    /// Forgets the entries that were added since there were so many [`Self::uncommitted_bytes`].
    pub fn take_back(&mut self, uncommitted_bytes: usize) {
        self.pending.truncate(self.in_tail + uncommitted_bytes);
    }

    pub fn empty_tail_next(&mut self) {
        self.has_acknowledged = true;
    }

    pub fn checkpoint_next(&mut self) {
        self.needs_checkpoint = true;
    }

    /// Gives up the entries, so that nothing but a checkpoint can follow.
    pub fn break_off(&mut self) {
        self.clear();
        self.allowance = None;
    }

    /// Stores the new entries or a checkpoint, together with the changes to the backlogs.
    pub fn commit(&mut self, memory: &Memory, backlogs: Backlogs<'_>) -> Result<(), store::Error> {
        let size = Cell::new(0);
        let write = |out: &mut Writer<'_>| {
            out.section(memory.event_ids.oldest_first().map(v2::EventId::save));
            memory.engine.save(out);
            size.set(out.size());
        };
        match self.allowance.filter(|_| !self.needs_checkpoint) {
            Some(left) if self.pending.len() < left || self.store.has_staged() => {
                return self.commit_entries(backlogs);
            }
            Some(_) => {
                self.empty_tail_next();
                self.commit_entries(backlogs)?;
                if let Err(error) = self.store.stage(write) {
                    warn!(%error, "a checkpoint cannot be written to a file, so the next commit stores it whole");
                    self.checkpoint_next();
                }
            }
            None => {
                self.break_off();
                backlogs.commit_with(Progress::Checkpoint(&write), &self.store)?;
                self.needs_checkpoint = false;
            }
        }
        self.allowance = Some(allowance_after(size.get()));
        Ok(())
    }

    /// The same while the engine is busy, and no checkpoint can be taken.
    pub fn commit_entries(&mut self, backlogs: Backlogs<'_>) -> Result<(), store::Error> {
        let lacking = || store::Error::Other("an earlier commit has failed".into());
        let allowance = self.allowance.take().ok_or_else(lacking)?;
        if self.has_acknowledged
            || self.pending.len() >= LONGEST_TAIL
            || self.store.has_staged()
            || backlogs.outbox.has_unstored()
            || backlogs.history.has_unstored()
        {
            backlogs.commit_with(Progress::Journal(&self.pending), &self.store)?;
            self.allowance = Some(allowance.saturating_sub(self.pending.len()));
            self.clear();
            return Ok(());
        }
        if self.uncommitted_bytes() > 0 {
            self.store.extend_tail(&self.pending[self.in_tail..])?;
            self.in_tail = self.pending.len();
        }
        self.allowance = Some(allowance);
        Ok(())
    }

    fn clear(&mut self) {
        self.pending.clear();
        self.pending.shrink_to(SMALLEST_JOURNAL);
        (self.in_tail, self.has_acknowledged) = (0, false);
    }
}

fn allowance_after(checkpoint_bytes: usize) -> usize {
    (checkpoint_bytes * JOURNAL_PER_CHECKPOINT).max(SMALLEST_JOURNAL)
}
