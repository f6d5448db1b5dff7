//! Puts what the engine makes in the outbox and the history, and commits it with the inputs that caused it.
//!
//! One input can make more records than fit in memory. They are then committed in parts while the
//! engine is still at work, each with a note in the journal of how many that makes.

use std::sync::Arc;
use std::time::Duration;

use tagwarden_engine::Outcome;
use tagwarden_engine::ale::Message;
use tagwarden_history::Recorder;
use tagwarden_model::{Span, Time};
use tagwarden_output::{Outbox, Router};
use tagwarden_store as store;
use tagwarden_system::trouble::{Kind, Troubles};

use super::journal::{Backlogs, Journal, Memory};

const STORE_RETRY: Span = Span::from_secs(5);

/// A part is committed when its records weigh this much.
const PART_BYTES: usize = if cfg!(test) { 64 << 10 } else { 8 << 20 };

/// How long one input may wait, in all, for the outputs to make room for its records.
const PATIENCE_FOR_ROOM: Duration = Duration::from_secs(30);

/// Is given what has been committed in the middle of an input.
pub type Publish<'a> = &'a mut dyn FnMut(Outcome);

pub struct Keeper {
    pub journal: Option<Journal>,
    pub router: Router,
    pub outbox: Arc<Outbox>,
    pub recorder: Recorder,
    failure: Option<Failure>,
    /// Of the records since the last commit.
    pub weight: usize,
}

struct Failure {
    reason: String,
    since: Time,
}

/// How far the records and notifications of one input have been taken.
pub struct Flow {
    at: Time,
    /// The lengths of the outcome's lists that have been.
    records: usize,
    messages: usize,
    pub count: u64,
    /// So many were put in the outbox before a crash.
    stored_before: u64,
    pub is_in_parts: bool,
    patience: Duration,
}

impl Flow {
    pub fn new(at: Time, outcome: &Outcome, stored_before: Option<u64>) -> Self {
        Self {
            at,
            records: outcome.records.len(),
            messages: outcome.ale.len(),
            count: 0,
            stored_before: stored_before.unwrap_or(0),
            is_in_parts: stored_before.is_some(),
            patience: PATIENCE_FOR_ROOM,
        }
    }

    /// Counts one more, and says whether the outbox has yet to get it.
    fn is_new(&mut self) -> bool {
        self.count += 1;
        self.count > self.stored_before
    }
}

impl Keeper {
    pub fn new(
        journal: Option<Journal>,
        router: Router,
        outbox: Arc<Outbox>,
        recorder: Recorder,
    ) -> Self {
        Self {
            journal,
            router,
            outbox,
            recorder,
            failure: None,
            weight: 0,
        }
    }

    /// Why commits are not reaching the disk.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| failure.reason.as_str())
    }

    /// Takes what has been added to the outcome.
    pub fn take(&mut self, outcome: &mut Outcome, flow: &mut Flow, publish: Publish<'_>) {
        for unpacked in outcome.unpacked.drain(..) {
            self.recorder.add_unpacked(unpacked, flow.at);
        }
        loop {
            if let Some(record) = outcome.records.get(flow.records) {
                flow.records += 1;
                self.weight += record.weight();
                if flow.is_new() {
                    self.router.add(record, &self.outbox);
                    self.recorder.add(record, flow.at);
                }
            } else if let Some(message) = outcome.ale.get(flow.messages) {
                flow.messages += 1;
                if let Message::Notification { uri, report } = message {
                    self.weight += report.weight();
                    if flow.is_new() {
                        self.router.notify(uri, report, &self.outbox);
                    }
                }
            } else {
                return;
            }
            if self.weight >= PART_BYTES {
                self.commit_part(outcome, flow, publish);
            }
        }
    }

    fn commit_part(&mut self, outcome: &mut Outcome, flow: &mut Flow, publish: Publish<'_>) {
        let part = Outcome {
            records: outcome
                .records
                .drain(..std::mem::take(&mut flow.records))
                .collect(),
            outputs: std::mem::take(&mut outcome.outputs),
            ale: outcome
                .ale
                .drain(..std::mem::take(&mut flow.messages))
                .collect(),
            unpacked: Vec::new(),
        };
        self.weight = 0;
        if flow.count <= flow.stored_before {
            return;
        }
        flow.is_in_parts = true;
        if let Some(journal) = &mut self.journal {
            journal.add_routed(Some(flow.count));
        }
        self.commit(None, flow.at);
        publish(part);
        self.outbox.wait_for_room(&mut flow.patience);
    }

    /// Stores everything so far if that can be done, and releases its records. Without the
    /// `memory`, there can be no checkpoint.
    pub fn commit(&mut self, memory: Option<&Memory>, now: Time) {
        self.weight = 0;
        self.router.flush(&self.outbox);
        self.outbox.trim();
        self.recorder.flush();
        let is_resting =
            |it: &Failure| memory.is_none() || (it.since..it.since + STORE_RETRY).contains(&now);
        match &mut self.journal {
            Some(journal) if self.failure.as_ref().is_some_and(is_resting) => journal.break_off(),
            _ => match self.store(memory) {
                Ok(()) => self.note_success(),
                Err(error) => self.note_failure(&error, now),
            },
        }
        self.outbox.release();
        self.recorder.release();
    }

    pub fn store(&mut self, memory: Option<&Memory>) -> Result<(), store::Error> {
        let Some(journal) = &mut self.journal else {
            return Ok(());
        };
        let backlogs = Backlogs {
            outbox: &self.outbox,
            history: self.recorder.history.queue(),
        };
        let Some(memory) = memory else {
            return journal.commit_entries(backlogs);
        };
        if journal.store.is_damaged() {
            replace_database(journal, &self.outbox.troubles)?;
            backlogs.history.ask_for_census();
        }
        journal.commit(memory, backlogs)
    }

    fn note_success(&mut self) {
        if self.failure.take().is_some() {
            (self.outbox.troubles).clear(Kind::Store, "", "the state is being stored again");
        }
    }

    fn note_failure(&mut self, error: &store::Error, since: Time) {
        let reason = format!("the state cannot be stored: {error}");
        self.outbox.troubles.raise(Kind::Store.trouble(
            "",
            &reason,
            "make room in the state directory, or mend its disk; until then outside events are \
             refused, and a restart forgets what has happened since now",
        ));
        self.failure = Some(Failure { reason, since });
    }
}

pub fn replace_database(journal: &mut Journal, troubles: &Troubles) -> Result<(), store::Error> {
    journal.break_off();
    let message = match journal.store.replace()? {
        Some(kept) => format!(
            "the database was damaged and is kept as {}; what could not be read from it is lost",
            kept.display()
        ),
        None => {
            "the database has gone from the state directory, with the records that waited in it"
                .into()
        }
    };
    troubles.lose(1, |_| Kind::Damage.trouble("", &message, "check the disk"));
    Ok(())
}
