//! The engine with its journal and outbox, which store what goes in and what comes out.
//!
//! A record is released to the outputs only once it is stored with the inputs that caused it. So
//! a crash can repeat a record, but never change or lose one. While the store fails the engine
//! goes on from memory, and a checkpoint is tried now and then. There is no clock here.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Input};
use tagwarden_engine::{BEHAVIOUR, Engine, Outcome};
use tagwarden_model::{HealthState, Name, Span, Time};
use tagwarden_output::{Outbox, Router};
use tagwarden_site::Site;
use tagwarden_store::{self as store, Store};
use tracing::{error, info, warn};

use super::event_ids::{Digest, EventIds};
use super::journal::{Journal, Memory, Recovery};

const STORE_RETRY: Span = Span::from_secs(5);
const LOSS_REPORT_INTERVAL: Span = Span::from_secs(60);

pub struct DurableEngine {
    memory: Memory,
    journal: Option<Journal>,
    router: Router,
    outbox: Arc<Outbox>,
    failure: Option<Failure>,
    unreported_losses: BTreeMap<Name, u64>,
    next_loss_report: Time,
    notices: Vec<Input>,
}

struct Failure {
    reason: String,
    retry_at: Time,
}

impl DurableEngine {
    /// Takes up the stored state, with the configuration that it was stored under.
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
        let mut notices = Vec::new();
        let store = state_dir.map(Store::open).transpose()?.map(Arc::new);
        let mut journal = store.clone().map(Journal::new);
        let recovered = (journal.as_mut())
            .map_or(Ok(Recovery::Exact), |journal| {
                journal.recover(behaviour, &mut memory, site)
            })
            .and_then(|recovery| {
                if recovery == Recovery::FromFacts && !site.portals.is_empty() {
                    let news = "this release has other location models; tags keep their places and \
                                containers, but any passage that was under way has been given up";
                    info!("{news}");
                    notices.push(notice(HealthState::Up, news));
                }
                Outbox::open(store.clone())
            });
        let outbox = match (recovered, &mut journal) {
            (Err(damage @ store::Error::Damaged(_)), Some(journal)) => {
                warn!(%damage, "the stored state cannot all be read");
                notices.extend(replace_database(journal)?);
                Outbox::open(store)?
            }
            (outbox, _) => outbox?,
        };
        outbox.configure(site);
        Ok(Self {
            memory,
            journal,
            router: Router::new(site),
            outbox: outbox.into(),
            failure: None,
            unreported_losses: BTreeMap::new(),
            next_loss_report: Time::MIN,
            notices,
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.memory.engine
    }

    pub fn outbox(&self) -> &Arc<Outbox> {
        &self.outbox
    }

    /// Before any input: the last arrival of the run whose state was taken up.
    pub fn resumed_from(&self) -> Option<Time> {
        Some(self.engine().now()).filter(|&now| now != Time::MIN)
    }

    /// How much waits for a commit; `None` without a store.
    pub fn uncommitted_bytes(&self) -> Option<usize> {
        self.journal.as_ref().map(Journal::uncommitted_bytes)
    }

    /// Why commits are not reaching the disk.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| failure.reason.as_str())
    }

    /// News of the store and the outbox, for the caller to hand back as inputs.
    pub fn take_notices(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.notices)
    }

    /// Notes an outside event's id, and returns whether it is new.
    pub fn is_first_sight(&mut self, id: &str) -> bool {
        let id = Digest::of(id);
        let is_new = self.memory.event_ids.insert(id);
        if is_new && let Some(journal) = &mut self.journal {
            journal.add_event_id(id);
        }
        is_new
    }

    pub fn has_seen(&self, id: &str) -> bool {
        self.memory.event_ids.contains(Digest::of(id))
    }

    pub fn handle(&mut self, arrival: Arrival, outcome: &mut Outcome) {
        if let Some(journal) = &mut self.journal {
            journal.add_arrival(&arrival);
            // The next start may be of a newer release, which might rerun these inputs otherwise.
            if matches!(arrival.input, Input::Stop) {
                journal.skip_to_checkpoint();
            }
        }
        let is_reload = matches!(arrival.input, Input::Reload(_));
        let earlier = outcome.records.len();
        self.memory.engine.handle(arrival, outcome);
        for record in &outcome.records[earlier..] {
            self.router.add(record, &self.outbox);
        }
        if is_reload {
            self.router.flush(&self.outbox);
            self.router = Router::new(self.memory.engine.site());
            self.outbox.configure(self.memory.engine.site());
        }
    }

    /// Stores everything so far if that can be done, and releases its records.
    pub fn commit(&mut self, now: Time) {
        self.router.flush(&self.outbox);
        self.trim_outbox(now);
        match (&self.failure, &mut self.journal) {
            (Some(failure), Some(journal)) if now < failure.retry_at => {
                journal.skip_to_checkpoint();
            }
            _ => match self.store() {
                Ok(()) => self.note_success(),
                Err(error) => self.note_failure(&error, now),
            },
        }
        self.outbox.release();
    }

    /// Stores the outputs' last positions.
    pub fn close(mut self) -> Result<(), store::Error> {
        let stored = self.store();
        let is_kept = self.journal.is_some() && stored.is_ok();
        for status in self.outbox.statuses() {
            let (output, records) = (status.name, status.backlog);
            match records {
                0 => {}
                _ if is_kept => info!(%output, records, "records wait for the next start"),
                _ => error!(%output, records, "records were neither delivered nor stored"),
            }
        }
        stored
    }

    fn store(&mut self) -> Result<(), store::Error> {
        let Some(journal) = &mut self.journal else {
            return Ok(());
        };
        if journal.store.is_damaged() {
            self.notices.extend(replace_database(journal)?);
        }
        journal.commit(&self.memory, &self.outbox)
    }

    fn note_success(&mut self) {
        if self.failure.take().is_some() {
            let news = "the state is being stored again";
            info!("{news}");
            self.notices.push(notice(HealthState::Up, news));
        }
    }

    fn note_failure(&mut self, error: &store::Error, now: Time) {
        let reason = format!("the state cannot be stored: {error}");
        if self.failure() != Some(&reason) {
            error!(
                remedy = "make room in the state directory, or mend its disk; until then outside \
                          events are refused, and a restart forgets what has happened since now",
                "{reason}"
            );
            self.notices.push(notice(HealthState::Degraded, &reason));
        }
        let retry_at = now + STORE_RETRY;
        self.failure = Some(Failure { reason, retry_at });
    }

    fn trim_outbox(&mut self, now: Time) {
        for (output, lost) in self.outbox.trim() {
            *self.unreported_losses.entry(output).or_default() += lost;
        }
        if !self.unreported_losses.is_empty() && now >= self.next_loss_report {
            self.next_loss_report = now + LOSS_REPORT_INTERVAL;
            self.report_losses();
        }
    }

    pub fn report_losses(&mut self) {
        for (output, lost) in std::mem::take(&mut self.unreported_losses) {
            let reason = format!("the outbox is full: dropped {lost} records for `{output}`");
            error!(
                remedy = "bring the output back, or raise outbox.max_size",
                "{reason}"
            );
            self.notices.push(notice(HealthState::Degraded, reason));
        }
    }

    #[cfg(test)]
    pub fn checkpoint_next(&mut self) {
        self.journal.as_mut().unwrap().skip_to_checkpoint();
    }

    #[cfg(test)]
    pub fn limit_pages(&self, pages: u32) {
        self.journal.as_ref().unwrap().store.limit_pages(pages);
    }
}

fn replace_database(journal: &mut Journal) -> Result<Option<Input>, store::Error> {
    journal.skip_to_checkpoint();
    Ok(journal.store.replace()?.map(|kept| {
        let reason = format!(
            "the database was damaged and is kept as {}; what could not be read from it is lost",
            kept.display()
        );
        error!(remedy = "check the disk", "{reason}");
        notice(HealthState::Degraded, reason)
    }))
}

pub fn notice(state: HealthState, reason: impl Into<String>) -> Input {
    let reason = reason.into();
    Input::Notice { state, reason }
}
