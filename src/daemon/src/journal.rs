//! The engine's state in the store: a checkpoint, and the entries since.
//!
//! Writing a checkpoint costs as much as the state is large, so one is taken only when the
//! journal has outgrown it several times over. Its cost is then a fixed share of the journal's,
//! and recovery takes a time that depends on the live state, not on history.

use std::cell::Cell;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Outcome};
use tagwarden_format::{Item, Load, Save, v2};
use tagwarden_output::Outbox;
use tagwarden_site::Site;
use tagwarden_store::{self as store, Commit, Progress, Store, stored_site};

use super::event_ids::{Digest, EventIds};

const JOURNAL_PER_CHECKPOINT: usize = 4;

/// A journal this small replays in a moment, however small the state.
const SMALLEST_JOURNAL: usize = if cfg!(test) { 4 << 10 } else { 8 << 20 };

/// Everything that a checkpoint holds.
pub struct Memory {
    pub engine: Engine,
    pub event_ids: EventIds,
}

#[derive(Debug, PartialEq)]
pub enum Recovery {
    /// The engine goes on just as it would have, or there was nothing to recover.
    Exact,
    /// The state is from a release that behaves otherwise. Passages under way were given up.
    FromFacts,
}

pub struct Journal {
    pub store: Arc<Store>,
    uncommitted: Vec<u8>,
    /// How many more bytes may be committed before a checkpoint is due. It is zero too whenever
    /// the store lacks something that came before `uncommitted`.
    allowance: usize,
}

impl Journal {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            uncommitted: Vec::new(),
            allowance: 0,
        }
    }

    /// Replaces `memory` with what is stored, if anything is. After an error it holds as much as
    /// could be read.
    pub fn recover(
        &mut self,
        behaviour: u32,
        memory: &mut Memory,
        present: &Arc<Site>,
    ) -> Result<Recovery, store::Error> {
        let Some(checkpoint) = self.store.checkpoint()? else {
            return Ok(Recovery::Exact);
        };
        for id in checkpoint.items::<v2::EventId>()? {
            memory.event_ids.insert(id?.load());
        }
        let site = stored_site(checkpoint.required::<v2::Source>()?.load(), present);
        let restored = Engine::restore_as(behaviour, site, &checkpoint)?;
        memory.engine = restored.engine;
        let allowance = allowance_after(checkpoint.size());
        drop(checkpoint);

        let journal_bytes = self.run_again(memory, present)?;
        if !restored.is_exact {
            // The allowance stays zero, so that no journal holds the inputs of two behaviours.
            memory.engine.give_up_passages();
            return Ok(Recovery::FromFacts);
        }
        self.allowance = allowance.saturating_sub(journal_bytes);
        Ok(Recovery::Exact)
    }

    /// Rebuilds the state alone, and returns the journal's size. Each input's records were
    /// committed with it, and its warnings were logged at the time.
    fn run_again(&self, memory: &mut Memory, present: &Arc<Site>) -> Result<usize, store::Error> {
        let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
        let mut size = 0;
        self.store.journal(|format, block| {
            size += block.len();
            for entry in tagwarden_format::journal_entries(format, block)? {
                match entry {
                    v2::JournalEntry::EventId(id) => drop(memory.event_ids.insert(id.load())),
                    v2::JournalEntry::Arrival(stored) => {
                        let arrival = Arrival::load(stored, |it| stored_site(it, present));
                        memory.engine.handle(arrival, &mut Outcome::default());
                    }
                }
            }
            Ok(())
        })?;
        Ok(size)
    }

    pub fn add_arrival(&mut self, arrival: &Arrival) {
        if let Some(stored) = arrival.save() {
            v2::JournalEntry::Arrival(stored).append_to(&mut self.uncommitted);
        }
    }

    pub fn add_event_id(&mut self, id: Digest) {
        v2::JournalEntry::EventId(Save::save(&id)).append_to(&mut self.uncommitted);
    }

    pub fn uncommitted_bytes(&self) -> usize {
        self.uncommitted.len()
    }

    /// Makes the next commit a checkpoint, which needs no entries.
    pub fn skip_to_checkpoint(&mut self) {
        self.uncommitted.clear();
        self.allowance = 0;
    }

    /// Stores the new entries or a checkpoint, together with the outbox's changes.
    pub fn commit(&mut self, memory: &Memory, outbox: &Outbox) -> Result<(), store::Error> {
        let allowance = std::mem::take(&mut self.allowance);
        let commit = |progress: Progress<'_>| {
            let everything = matches!(progress, Progress::Checkpoint(_));
            outbox.store_with(everything, |backlogs| {
                self.store.commit(Commit { progress, backlogs })
            })
        };
        self.allowance = if self.uncommitted.len() < allowance {
            if !self.uncommitted.is_empty() || outbox.has_unstored() {
                commit(Progress::Journal(&self.uncommitted))?;
            }
            allowance - self.uncommitted.len()
        } else {
            let size = Cell::new(0);
            commit(Progress::Checkpoint(&|out| {
                out.section(memory.event_ids.oldest_first().map(v2::EventId::save));
                memory.engine.save(out);
                size.set(out.size());
            }))?;
            allowance_after(size.get())
        };
        self.uncommitted.clear();
        Ok(())
    }
}

fn allowance_after(checkpoint_bytes: usize) -> usize {
    (checkpoint_bytes * JOURNAL_PER_CHECKPOINT).max(SMALLEST_JOURNAL)
}
