//! The records that each output and ALE subscriber has still to be given.
//!
//! Each has a stream of its own, so a dead one holds only what it asked for. Only the engine's
//! thread stores, releases and trims. Deliveries fetch and advance.

mod limit;
mod names;
mod stream;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tagwarden_model::{Name, Record};
use tagwarden_site::Site;
use tagwarden_store::{self as store, Backlog, Chunk, Mark, Store};
use tagwarden_system::trouble::{Kind, Troubles};

pub use self::names::*;
use self::stream::Stream;
pub use self::stream::Wake;
use super::EncodedRecords;

const DEFAULT_STORED_LIMIT: u64 = 1_000_000_000;

/// The default limit without a store, and all that is held in memory while the store fails.
const MEMORY_LIMIT: u64 = 64_000_000;

/// A delivery takes chunks until it has its batch or this many bytes.
const FETCHED_BYTES: u64 = 1 << 20;

/// How one stream is doing. The totals are since the daemon started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputStatus {
    pub name: Name,
    /// Records that wait in the outbox.
    pub backlog: u64,
    pub backlog_bytes: u64,
    pub delivered: u64,
    /// Records given up because the outbox was full, or their subscriber had left.
    pub dropped: u64,
    /// Records that were put with the dead letters.
    pub refused: u64,
    /// Why the last attempt failed, until one succeeds.
    pub failure: Option<String>,
}

/// Consecutive records of a stream, of which there is at least one.
#[derive(Default)]
pub struct Fetched {
    pub records: Vec<Record>,
    /// The place after each.
    pub marks: Vec<Mark>,
}

pub struct Outbox {
    store: Option<Arc<Store>>,
    state: Mutex<State>,
    pub troubles: Troubles,
}

#[derive(Default)]
struct State {
    limit: u64,
    streams: BTreeMap<Name, Stream>,
    /// What the subscribers that have gone were delivered, and what they were not.
    of_former_subscribers: (u64, u64),
}

impl Outbox {
    pub fn open(store: Option<Arc<Store>>, troubles: Troubles) -> Result<Self, store::Error> {
        let backlogs = store.as_deref().map(Store::backlogs).transpose()?;
        let streams = backlogs.iter().flatten();
        let state = Mutex::new(State {
            streams: streams
                .map(|it| (it.output.clone(), Stream::of(it)))
                .collect(),
            ..State::default()
        });
        Ok(Self {
            store,
            state,
            troubles,
        })
    }

    pub fn configure(&self, site: &Site) {
        let mut state = self.state();
        state.limit = match (site.outbox_limit, &self.store) {
            (Some(limit), _) => limit.0,
            (None, Some(_)) => DEFAULT_STORED_LIMIT,
            (None, None) => MEMORY_LIMIT,
        };
        for output in &site.outputs {
            state.streams.entry(output.name.clone()).or_default();
        }
        for (name, stream) in &mut state.streams {
            stream.is_configured = site.outputs.iter().any(|output| output.name == *name);
        }
    }

    /// Adds records to a stream. They are not sent before [`Self::release`].
    pub fn append(&self, name: &Name, encoded: EncodedRecords) {
        self.change(name, |stream| stream.append(encoded));
    }

    /// Moves the first records of one stream to the end of another, in one commit. Returns how many
    /// of them were still there.
    pub fn transfer(&self, from: &Name, records: &[Record], end: Mark, to: &Name) -> u64 {
        let mut state = self.state();
        let passed = state.stream(from).advance(end);
        let still_there = &records[records.len().saturating_sub(passed as usize)..];
        for chunk in EncodedRecords::of(still_there) {
            state.stream(to).append(chunk);
        }
        passed
    }

    /// Whether the store lacks any record or position.
    pub fn has_unstored(&self) -> bool {
        self.state().streams.values().any(Stream::has_unstored)
    }

    /// Gives `commit` what the store lacks, or with `everything` every position too, and lets go
    /// of it on success.
    pub fn store_with(
        &self,
        everything: bool,
        commit: impl FnOnce(&[(Backlog, Vec<Chunk>)]) -> Result<(), store::Error>,
    ) -> Result<(), store::Error> {
        let change = |(name, stream): (&Name, &Stream)| {
            let backlog = Backlog {
                output: name.clone(),
                position: stream.position,
                end: stream.end,
            };
            (backlog, stream.unstored.iter().cloned().collect())
        };
        let changes: Vec<_> = (self.state().streams.iter())
            .filter(|(_, stream)| everything || stream.has_unstored())
            .map(change)
            .collect();
        commit(&changes)?;
        for (backlog, _) in changes {
            self.change(&backlog.output, |stream| {
                stream.stored_position = backlog.position;
                stream.stored = backlog.end;
                stream.forget_up_to(backlog.end);
            });
        }
        Ok(())
    }

    /// Lets everything that has been appended be sent.
    pub fn release(&self) {
        for stream in self.state().streams.values_mut() {
            if stream.released < stream.end {
                stream.released = stream.end;
                stream.wake.more.notify_one();
            }
        }
    }

    /// Warns of records that nothing will send by itself, and forgets streams that are spent.
    pub fn review(&self) {
        let state = &mut *self.state();
        let is_stored = self.store.is_some();
        let is_spent = |_: &Name, it: &mut Stream| {
            !it.has_delivery() && it.position >= it.end && !(is_stored && it.has_unstored())
        };
        for (name, Stream { status, .. }) in state.streams.extract_if(.., is_spent) {
            if subscriber_of(&name).is_some() {
                state.of_former_subscribers.0 += status.delivered;
                state.of_former_subscribers.1 += status.dropped + status.refused;
            }
        }
        let idle =
            (state.streams.iter()).filter(|(_, it)| !it.has_delivery() && it.position < it.end);
        let (mut refused, mut unsent) = (Vec::new(), Vec::new());
        for (name, count) in idle.map(|(name, it)| (name, it.backlog().records)) {
            match refused_by(name) {
                Some(name) => refused.push(Kind::Refused.trouble(
                    name,
                    format!("`{name}` has dead letters, which were refused or skipped: {count}"),
                    "see `tagwarden outbox list`; then `resend` or `discard` them",
                )),
                None => unsent.push(Kind::Unsent.trouble(
                    name,
                    format!("`{name}` is no longer configured, and its records are kept: {count}"),
                    "to send them, give an output this `name`; or use `tagwarden outbox discard`",
                )),
            }
        }
        self.troubles.set(Kind::Refused, refused);
        self.troubles.set(Kind::Unsent, unsent);
    }

    /// The next records of a stream, about `batch` of them, or none while it is up to date. This
    /// may wait for the disk.
    pub fn fetch(&self, name: &Name, batch: usize) -> Result<Option<Fetched>, store::Error> {
        loop {
            let position = self.position(name);
            let (start, fetched) = self.read(name, position, batch)?;
            if start.records <= position.records {
                return Ok(Some(fetched).filter(|it| !it.records.is_empty()));
            }
            if let lost @ 1.. = self.advance(name, start) {
                self.troubles.lose(lost, |all| {
                    let message =
                        format!("{all} records for `{name}` were lost to damage in the database");
                    Kind::Damage.trouble(name, message, "check the disk")
                });
            }
        }
    }

    /// The same for those after a place, leaving the position alone.
    pub fn fetch_after(
        &self,
        name: &Name,
        after: Mark,
        batch: usize,
    ) -> Result<Fetched, store::Error> {
        Ok(self.read(name, after, batch)?.1)
    }

    /// The last record that may be sent, if it is still waiting.
    pub fn fetch_newest(&self, name: &Name) -> Result<Fetched, store::Error> {
        let Mark { bytes, records } = self.change(name, |stream| stream.released);
        let (bytes, records) = (bytes.saturating_sub(1), records.saturating_sub(1));
        self.fetch_after(name, Mark { bytes, records }, 1)
    }

    /// Also gives where they start, which is later than `after` if some are missing.
    fn read(
        &self,
        name: &Name,
        after: Mark,
        batch: usize,
    ) -> Result<(Mark, Fetched), store::Error> {
        let enough = |end: Mark| {
            end.records.saturating_sub(after.records) >= batch as u64
                || end.bytes - after.bytes >= FETCHED_BYTES
        };
        let (stored, in_memory) =
            self.change(name, |it| (it.stored, it.released_chunks(after, enough)));
        let chunks = match &self.store {
            Some(store) if after < stored => store.chunks(name, after, enough)?,
            _ => in_memory,
        };
        let (mut first, mut fetched) = (None, Fetched::default());
        for chunk in &chunks {
            let records = chunk.records()?;
            let start = chunk.start(records.len());
            if fetched
                .marks
                .last()
                .is_some_and(|last| last.records != start.records)
            {
                break;
            }
            first.get_or_insert(start);
            let numbered = (start.records + 1..).zip(records);
            for (records, record) in numbered.filter(|(number, _)| *number > after.records) {
                let is_last = records == chunk.end.records;
                fetched.marks.push(if is_last {
                    chunk.end
                } else {
                    Mark { records, ..start }
                });
                fetched.records.push(record);
            }
        }
        Ok((first.unwrap_or(stored), fetched))
    }

    /// Notes that everything up to `mark` has been dealt with. Returns how many records that adds.
    pub fn advance(&self, name: &Name, mark: Mark) -> u64 {
        self.change(name, |stream| stream.advance(mark))
    }

    /// Gives up all of a stream, and returns the number of records.
    pub fn discard(&self, name: &Name) -> u64 {
        self.change(name, |stream| {
            let dropped = stream.advance(stream.end);
            stream.status.dropped += dropped;
            dropped
        })
    }

    pub fn position(&self, name: &Name) -> Mark {
        self.change(name, |stream| stream.position)
    }

    pub fn waker(&self, name: &Name) -> Arc<Wake> {
        self.change(name, |stream| Arc::clone(&stream.wake))
    }

    pub fn update_status<T>(&self, name: &Name, update: impl FnOnce(&mut OutputStatus) -> T) -> T {
        self.change(name, |stream| update(&mut stream.status))
    }

    /// The configured outputs, by name.
    pub fn statuses(&self) -> Vec<OutputStatus> {
        self.statuses_of(|stream| stream.is_configured)
    }

    /// Those, and subscribers, dead letters and what is kept for outputs that have gone.
    pub fn all_statuses(&self) -> Vec<OutputStatus> {
        self.statuses_of(|stream| stream.has_delivery() || stream.position < stream.end)
    }

    fn statuses_of(&self, is_wanted: impl Fn(&Stream) -> bool) -> Vec<OutputStatus> {
        let status = |(name, stream): (&Name, &Stream)| OutputStatus {
            name: name.clone(),
            backlog: stream.backlog().records,
            backlog_bytes: stream.backlog().bytes,
            ..stream.status.clone()
        };
        let state = self.state();
        state
            .streams
            .iter()
            .filter(|(_, it)| is_wanted(it))
            .map(status)
            .collect()
    }

    /// How many reports ALE subscribers have been given, and how many they have not.
    pub fn subscriber_totals(&self) -> (u64, u64) {
        let state = self.state();
        let own = state
            .streams
            .iter()
            .filter(|(name, _)| subscriber_of(name).is_some());
        own.fold(
            state.of_former_subscribers,
            |(delivered, dropped), (_, Stream { status, .. })| {
                (
                    delivered + status.delivered,
                    dropped + status.dropped + status.refused,
                )
            },
        )
    }

    fn change<T>(&self, name: &Name, change: impl FnOnce(&mut Stream) -> T) -> T {
        change(self.state().stream(name))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn stream(&mut self, name: &Name) -> &mut Stream {
        self.streams.entry(name.clone()).or_default()
    }
}
