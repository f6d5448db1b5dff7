//! Rebuilds the engine from the checkpoint and the journal.

use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Outcome};
use tagwarden_format::{FORMAT, Load, v2};
use tagwarden_site::Site;
use tagwarden_store::{self as store, stored_site};
use tracing::info;

use super::crash_loop::CrashLoop;
use super::journal::{Journal, Memory};

#[derive(Default)]
pub struct Recovered {
    /// The state is from a release that behaves otherwise. Passages under way were given up.
    pub is_from_facts: bool,
    /// The last input, if the daemon died while storing its records, and how many it had stored.
    /// The engine has not had it.
    pub unfinished: Option<(Arrival, u64)>,
}

/// Replaces `memory` with what is stored, if anything is. After an error it holds as much as could
/// be read.
pub fn recover(
    behaviour: u32,
    journal: &mut Journal,
    memory: &mut Memory,
    present: &Arc<Site>,
    crash_loop: &mut CrashLoop,
) -> Result<Recovered, store::Error> {
    if crash_loop.is_hopeless() {
        return Err(store::Error::Damaged(
            "the daemon has died again and again in starting from it".into(),
        ));
    }
    crash_loop.begin_restoring();
    let Some(checkpoint) = journal.store.checkpoint()? else {
        crash_loop.end_step();
        return Ok(Recovered::default());
    };
    info!("restoring the stored state; readers are connected once that is done");
    for id in checkpoint.items::<v2::EventId>()? {
        memory.event_ids.insert(id?.load());
    }
    let site = stored_site(checkpoint.required::<v2::Source>()?.load(), present);
    let restored = Engine::restore_as(behaviour, site, &checkpoint)?;
    memory.engine = restored.engine;
    let checkpoint_bytes = checkpoint.size();
    drop(checkpoint);
    crash_loop.end_step();

    let mut rerun = Rerun {
        memory,
        present,
        crash_loop,
        last: None,
        routed: None,
    };
    let mut journal_bytes = 0;
    let read = journal.store.journal(|format, block| {
        journal_bytes += block.len();
        rerun.take(format, block)
    });
    let tail = read.and_then(|()| journal.store.tail());
    let tail = tail.and_then(|tail| rerun.take(FORMAT, &tail).map(|()| tail));
    let unfinished = match rerun.routed.filter(|_| tail.is_ok()) {
        Some(routed) => rerun.last.take().map(|arrival| (arrival, routed)),
        None => None,
    };
    rerun.run_last();

    journal.resume(checkpoint_bytes, journal_bytes, tail?);
    if !restored.is_exact {
        // So that no journal holds the inputs of two behaviours.
        journal.checkpoint_next();
        memory.engine.give_up_passages();
    }
    Ok(Recovered {
        is_from_facts: !restored.is_exact,
        unfinished,
    })
}

/// Rebuilds the state alone. Each input's records were committed with it, and its warnings were
/// logged at the time.
struct Rerun<'a> {
    memory: &'a mut Memory,
    present: &'a Arc<Site>,
    crash_loop: &'a mut CrashLoop,
    /// It is run once it is known that all its records were stored.
    last: Option<Arrival>,
    routed: Option<u64>,
}

impl Rerun<'_> {
    fn take(&mut self, format: u32, block: &[u8]) -> Result<(), store::Error> {
        let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
        for entry in tagwarden_format::journal_entries(format, block)? {
            match entry {
                v2::JournalEntry::EventId(id) => drop(self.memory.event_ids.insert(id.load())),
                v2::JournalEntry::Routed(count) => self.routed = count,
                v2::JournalEntry::Arrival(stored) => {
                    self.run_last();
                    self.last = Some(Arrival::load(stored, |it| stored_site(it, self.present)));
                    self.routed = None;
                }
            }
        }
        Ok(())
    }

    fn run_last(&mut self) {
        let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
        if let Some(mut arrival) = self.last.take() {
            let engine = &mut self.memory.engine;
            self.crash_loop.begin_step(engine, &mut arrival);
            engine.handle_draining(arrival, &mut Outcome::default(), &mut |it| {
                *it = Outcome::default()
            });
            self.crash_loop.end_step();
        }
    }
}
