//! The engine with its journal and outbox, which store what goes in and what comes out.
//!
//! A record is released to the outputs only once it is stored with the inputs that caused it. So
//! a crash can repeat a record, but never change or lose one. While the store fails the engine
//! goes on from memory, and a checkpoint is tried now and then. There is no clock here.

use std::path::Path;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Input};
use tagwarden_engine::{BEHAVIOUR, Engine, Outcome};
use tagwarden_history::{History, Writer};
use tagwarden_model::{HealthState, Time};
use tagwarden_output::{Outbox, Router};
use tagwarden_site::Site;
use tagwarden_store::{self as store, Store};
use tagwarden_system::trouble::{Kind, Troubles};
use tracing::{error, info, warn};

use super::crash_loop::CrashLoop;
use super::event_ids::{Digest, EventIds};
use super::journal::{Journal, Memory};
use super::keeper::{Flow, Keeper, Publish, replace_database};
use super::recovery::{Recovered, recover};

pub struct DurableEngine {
    memory: Memory,
    keeper: Keeper,
    crash_loop: CrashLoop,
    recovered: Recovered,
    /// Until somebody takes it, to set it to work.
    pub history_writer: Option<Writer>,
}

impl DurableEngine {
    /// Takes up the stored state, with the configuration that it was stored under.
    /// [`Self::finish_recovery`] must follow.
    pub fn open(site: &Arc<Site>, state_dir: Option<&Path>) -> Result<Self, store::Error> {
        Self::open_as(BEHAVIOUR, site, state_dir)
    }

    /// As a release of another `behaviour` would.
    pub fn open_as(
        behaviour: u32,
        site: &Arc<Site>,
        state_dir: Option<&Path>,
    ) -> Result<Self, store::Error> {
        let mut memory = Memory {
            engine: Engine::new(Arc::clone(site)),
            event_ids: EventIds::default(),
        };
        let troubles = Troubles::default();
        let store = state_dir.map(Store::open).transpose()?.map(Arc::new);
        if let Some(lost @ 1..) = store.as_deref().map(Store::lost_commits) {
            troubles.lose(lost, |lost| {
                Kind::Damage.trouble(
                    "commits",
                    format!("the database lacks its last {lost} commits: its files were damaged, removed or replaced"),
                    "check the disk; events and records of that time may be lost",
                )
            });
        }
        let mut crash_loop = state_dir.map(CrashLoop::open).unwrap_or_default();
        let mut journal = store.clone().map(Journal::new);
        let recovered = (journal.as_mut()).map_or(Ok(Recovered::default()), |journal| {
            recover(behaviour, journal, &mut memory, site, &mut crash_loop)
        });
        crash_loop.end_step();
        let open_outbox = || Outbox::open(store.clone(), troubles.clone());
        let (recovered, outbox) = match (
            recovered.and_then(|it| Ok((it, open_outbox()?))),
            &mut journal,
        ) {
            (Err(damage @ store::Error::Damaged(_)), Some(journal)) => {
                warn!(%damage, "the stored state cannot all be read");
                replace_database(journal, &troubles)?;
                (Recovered::default(), open_outbox()?)
            }
            (opened, _) => opened?,
        };
        outbox.configure(site);
        let (recorder, writer) = History::open(site, store, &troubles)?;
        Ok(Self {
            memory,
            keeper: Keeper::new(journal, Router::new(site), outbox.into(), recorder),
            history_writer: Some(writer),
            crash_loop,
            recovered,
        })
    }

    /// Stores the rest of the records of an input that a crash interrupted. Returns news of the
    /// recovery, for the caller to hand back.
    pub fn finish_recovery(
        &mut self,
        outcome: &mut Outcome,
        publish: Publish<'_>,
    ) -> Option<Input> {
        let Recovered {
            is_from_facts,
            unfinished,
        } = std::mem::take(&mut self.recovered);
        if let Some((mut arrival, stored)) = unfinished {
            self.crash_loop
                .begin_step(&mut self.memory.engine, &mut arrival);
            self.run(arrival, Some(stored), outcome, publish);
        }
        self.report_set_aside();
        (is_from_facts && !self.engine().site().portals.is_empty()).then(|| {
            let news = "this release has other location models; tags keep their places and \
                        containers, but any passage that was under way has been given up";
            info!("{news}");
            notice(HealthState::Up, news)
        })
    }

    /// The start has got past all that it took over.
    pub fn note_started(&mut self) {
        self.crash_loop.end();
    }

    pub fn engine(&self) -> &Engine {
        &self.memory.engine
    }

    pub fn outbox(&self) -> &Arc<Outbox> {
        &self.keeper.outbox
    }

    pub fn history(&self) -> &History {
        &self.keeper.recorder.history
    }

    pub fn troubles(&self) -> &Troubles {
        &self.keeper.outbox.troubles
    }

    pub fn store(&self) -> Option<&Arc<Store>> {
        self.keeper.journal.as_ref().map(|journal| &journal.store)
    }

    /// Before any input: the last arrival of the run whose state was taken up.
    pub fn resumed_from(&self) -> Option<Time> {
        let unfinished = self
            .recovered
            .unfinished
            .as_ref()
            .map(|(arrival, _)| arrival.at);
        Some(unfinished.unwrap_or(self.engine().now())).filter(|&now| now != Time::MIN)
    }

    /// About how many bytes of inputs and records wait for a commit.
    pub fn uncommitted_bytes(&self) -> usize {
        self.keeper.weight
            + self
                .keeper
                .journal
                .as_ref()
                .map_or(0, Journal::uncommitted_bytes)
    }

    /// Why commits are not reaching the disk.
    pub fn failure(&self) -> Option<&str> {
        self.keeper.failure()
    }

    /// Notes an outside event's id, and returns whether it is new.
    pub fn is_first_sight(&mut self, id: &str) -> bool {
        let id = Digest::of(id);
        let is_new = self.memory.event_ids.insert(id);
        if is_new && let Some(journal) = &mut self.keeper.journal {
            journal.add_event_id(id);
        }
        is_new
    }

    /// A reader is about to be told that its message is stored.
    pub fn note_message(&mut self, id: Option<u128>) {
        let id = id.map(Digest::of_message);
        let new = id.filter(|&id| self.memory.event_ids.insert(id));
        match (&mut self.keeper.journal, new) {
            (Some(journal), Some(id)) => journal.add_event_id(id),
            (Some(journal), None) => journal.empty_tail_next(),
            (None, _) => {}
        }
    }

    pub fn has_seen_message(&self, id: u128) -> bool {
        self.memory.event_ids.contains(Digest::of_message(id))
    }

    pub fn has_seen(&self, id: &str) -> bool {
        self.memory.event_ids.contains(Digest::of(id))
    }

    /// Adds what follows from an input to `outcome`, or gives it to `publish` if there is so much
    /// that it had to be committed. That includes what was in `outcome` before.
    pub fn handle(&mut self, mut arrival: Arrival, outcome: &mut Outcome, publish: Publish<'_>) {
        self.crash_loop
            .begin_step(&mut self.memory.engine, &mut arrival);
        let is_tick = matches!(arrival.input, Input::Tick);
        // The next start may be of a newer release, which might rerun the inputs otherwise.
        let is_last = matches!(arrival.input, Input::Stop | Input::Cut);
        let before = self.keeper.journal.as_mut().map_or(0, |journal| {
            let before = journal.uncommitted_bytes();
            journal.add_arrival(&arrival);
            before
        });
        let made = self.run(arrival, None, outcome, publish);
        match &mut self.keeper.journal {
            Some(journal) if is_last => journal.checkpoint_next(),
            // The next input moves the clock just as well.
            Some(journal) if is_tick && made == 0 => journal.take_back(before),
            _ => {}
        }
        self.report_set_aside();
    }

    /// Returns how many records and notifications it made.
    fn run(
        &mut self,
        arrival: Arrival,
        stored: Option<u64>,
        outcome: &mut Outcome,
        publish: Publish<'_>,
    ) -> u64 {
        let (keeper, engine) = (&mut self.keeper, &mut self.memory.engine);
        let is_reload = matches!(arrival.input, Input::Reload(_));
        match &arrival.input {
            Input::Reads { reader, reads } | Input::Placed { reader, reads, .. } => {
                keeper.recorder.hear(reader, reads, arrival.at)
            }
            Input::Shift(_) => keeper.recorder.history.queue().ask_for_census(),
            _ => {}
        }
        let mut flow = Flow::new(arrival.at, outcome, stored);
        engine.handle_draining(arrival, outcome, &mut |it| {
            keeper.take(it, &mut flow, publish)
        });
        keeper.take(outcome, &mut flow, publish);
        self.crash_loop.end_step();
        if let Some(journal) = keeper.journal.as_mut().filter(|_| flow.is_in_parts) {
            journal.add_routed(None);
        }
        if is_reload {
            keeper.router.flush(&keeper.outbox);
            keeper.router = Router::new(engine.site());
            keeper.outbox.configure(engine.site());
            keeper.recorder.reload(engine.site());
        }
        flow.count
    }

    fn report_set_aside(&mut self) {
        if self.crash_loop.report(&self.keeper.outbox.troubles) {
            self.checkpoint_next();
        }
    }

    /// Stores everything so far if that can be done, and releases its records.
    pub fn commit(&mut self, now: Time) {
        self.keeper.recorder.count(&self.memory.engine, now);
        self.keeper.commit(Some(&self.memory), now);
    }

    /// Stores the outputs' last positions, and leaves the state as one file.
    pub fn close(mut self) -> Result<(), store::Error> {
        let stored = self.keeper.store(Some(&self.memory));
        self.crash_loop.end();
        let is_kept = self.store().inspect(|store| store.close()).is_some() && stored.is_ok();
        for status in self.outbox().all_statuses() {
            let (output, records) = (status.name, status.backlog);
            match records {
                0 => {}
                _ if is_kept => info!(%output, records, "records wait for the next start"),
                _ => error!(%output, records, "records were neither delivered nor stored"),
            }
        }
        stored
    }

    /// Makes the next commit leave nothing outside the database.
    pub fn empty_tail_next(&mut self) {
        self.keeper
            .journal
            .iter_mut()
            .for_each(Journal::empty_tail_next);
    }

    pub fn checkpoint_next(&mut self) {
        self.keeper
            .journal
            .iter_mut()
            .for_each(Journal::checkpoint_next);
    }
}

pub fn notice(state: HealthState, reason: impl Into<String>) -> Input {
    let reason = reason.into();
    Input::Notice { state, reason }
}
