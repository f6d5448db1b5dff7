//! The engine's state in the store: a checkpoint, and the entries since.
//!
//! Writing a checkpoint costs as much as the state is large, so one is taken only when the
//! journal has outgrown it several times over. Its cost is then a fixed share of the journal's,
//! and recovery takes a time that depends on the live state, not on history.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_engine::Arrival;
use tagwarden_engine::{Engine, Outcome, Unrestorable};
use tagwarden_output::Outbox;
use tagwarden_store::{self as store, Progress, Store};

use super::seen::{Digest, Seen};

const JOURNAL_PER_CHECKPOINT: usize = 4;

/// A journal this small replays in a moment, however small the state.
const SMALLEST_JOURNAL: usize = if cfg!(test) { 4 << 10 } else { 8 << 20 };

#[derive(Serialize, Deserialize)]
pub enum Entry<'a> {
    Arrival(Cow<'a, Arrival>),
    Seen(Digest),
}

/// Everything that a checkpoint holds.
pub struct Memory {
    pub engine: Engine,
    pub seen: Seen,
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
    pub fn recover(&mut self, memory: &mut Memory) -> Result<(), store::Error> {
        let Some(checkpoint) = self.store.checkpoint()? else {
            return Ok(());
        };
        let (seen, snapshot) = postcard::take_from_bytes::<VecDeque<Digest>>(&checkpoint)?;
        memory.seen = seen.into();
        memory.engine = Engine::restore(snapshot).map_err(|error| match error {
            Unrestorable::Damaged(error) => error.into(),
            Unrestorable::Configuration(_) => store::Error::Other(error.to_string()),
        })?;
        let mut allowance = allowance_after(checkpoint.len());
        drop(checkpoint);

        // Each input's records were committed with it, and its warnings were logged at the time.
        let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
        self.store.journal(|entries| {
            allowance = allowance.saturating_sub(entries.len());
            for entry in store::decode_all(entries) {
                match entry? {
                    Entry::Seen(id) => drop(memory.seen.insert(id)),
                    Entry::Arrival(arrival) => {
                        (memory.engine).handle(arrival.into_owned(), &mut Outcome::default());
                    }
                }
            }
            Ok(())
        })?;
        self.allowance = allowance;
        Ok(())
    }

    pub fn add(&mut self, entry: &Entry<'_>) {
        store::encode(entry, &mut self.uncommitted);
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
            outbox.store_with(everything, |backlogs| self.store.commit(progress, backlogs))
        };
        self.allowance = if self.uncommitted.len() < allowance {
            if !self.uncommitted.is_empty() || outbox.has_unstored() {
                commit(Progress::Journal(&self.uncommitted))?;
            }
            allowance - self.uncommitted.len()
        } else {
            let size = Cell::new(0);
            commit(Progress::Checkpoint(&|parts| {
                parts.add(memory.seen.oldest_first());
                size.set(parts.add(&memory.engine.saved()));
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
