//! The records that each output has still to deliver.
//!
//! Each output has a stream of its own, so a dead output holds only what it asked for. Along a
//! stream, `position` is what has been delivered or dropped, `stored` is what the store has been
//! given, `released` is what may be sent, and `end` is all of it. What lies beyond `stored` is in
//! memory: everything when there is no store, and otherwise only a commit's worth.
//!
//! Only the engine's thread appends, stores, releases and trims. Deliveries fetch and advance.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tagwarden_format::FORMAT;
use tagwarden_model::{Name, Record};
use tagwarden_site::Site;
use tagwarden_store::{self as store, Backlog, Chunk, Mark, Store};
use tokio::sync::Notify;

use super::EncodedRecords;

const DEFAULT_STORED_LIMIT: u64 = 1_000_000_000;

/// The default limit without a store, and all that is held in memory while the store fails.
const MEMORY_LIMIT: u64 = 64_000_000;

/// About what a chunk costs beside its records, in memory or on disk.
const CHUNK_OVERHEAD: u64 = 64;

/// A delivery takes chunks until it has its batch or this many bytes.
const PARCEL_BYTES: u64 = 1 << 20;

/// How one output is doing. The totals are since the daemon started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputStatus {
    pub name: Name,
    /// Records that wait in the outbox.
    pub backlog: u64,
    pub backlog_bytes: u64,
    pub delivered: u64,
    /// Records given up because the outbox was full.
    pub dropped: u64,
    /// Records that were refused for good, and put with the dead letters.
    pub refused: u64,
    /// Why the last attempt failed, until one succeeds.
    pub failure: Option<String>,
}

/// Records that follow an output's position.
pub struct Fetched {
    pub start: Mark,
    pub end: Mark,
    pub records: Vec<Record>,
}

pub struct Outbox {
    store: Option<Arc<Store>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    limit: u64,
    streams: BTreeMap<Name, Stream>,
}

#[derive(Default)]
struct Stream {
    position: Mark,
    stored_position: Mark,
    stored: Mark,
    released: Mark,
    end: Mark,
    unstored: VecDeque<Chunk>,
    /// An output that has left the configuration keeps its backlog, in case it comes back.
    is_configured: bool,
    status: OutputStatus,
    wake: Arc<Notify>,
}

impl Outbox {
    pub fn open(store: Option<Arc<Store>>) -> Result<Self, store::Error> {
        let backlogs = store.as_deref().map(Store::backlogs).transpose()?;
        let stream = |backlog: Backlog| {
            let stream = Stream {
                position: backlog.position,
                stored_position: backlog.position,
                stored: backlog.end,
                released: backlog.end,
                end: backlog.end,
                ..Stream::default()
            };
            (backlog.output, stream)
        };
        let streams = backlogs.into_iter().flatten().map(stream).collect();
        let state = Mutex::new(State { limit: 0, streams });
        Ok(Self { store, state })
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
            if !stream.is_configured && stream.position < stream.end {
                tracing::warn!(
                    output = %name,
                    records = stream.backlog().records,
                    remedy = "to send them, give an output this `name`",
                    "records are kept for an output that is no longer configured"
                );
            }
        }
    }

    /// Adds records to an output's stream. They are not sent before [`Self::release`].
    pub fn append(&self, output: &Name, encoded: EncodedRecords) {
        self.change(output, |stream| {
            stream.end.records += encoded.records;
            stream.end.bytes += encoded.bytes.len() as u64 + CHUNK_OVERHEAD;
            stream.unstored.push_back(Chunk {
                end: stream.end,
                format: FORMAT,
                bytes: encoded.bytes.into_boxed_slice().into(),
            });
        });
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
                stream.unstored.clear();
            });
        }
        Ok(())
    }

    /// Lets everything that has been appended be sent.
    pub fn release(&self) {
        for stream in self.state().streams.values_mut() {
            if stream.released < stream.end {
                stream.released = stream.end;
                stream.wake.notify_one();
            }
        }
    }

    /// Drops the oldest records of the largest backlog until the outbox is within its limit,
    /// beginning with outputs that are no longer configured. Returns how many each output lost.
    pub fn trim(&self) -> Vec<(Name, u64)> {
        let mut losses = Vec::new();
        let mut state = self.state();
        while let Some((name, stream, excess)) = state.over_limit() {
            let wanted = (stream.position.bytes + excess).min(stream.end.bytes);
            let in_store = self.store.as_ref().and_then(|store| {
                // Without the exact place, the whole stored part would have to go: wait instead.
                store.mark_from(name, wanted).transpose()
            });
            let Ok(in_store) = in_store.transpose() else {
                break;
            };
            let mut in_memory = stream.unstored.iter().map(|chunk| chunk.end);
            let kept_from = in_store.or_else(|| in_memory.find(|end| end.bytes >= wanted));
            let lost = stream.advance(kept_from.unwrap_or(stream.end));
            stream.status.dropped += lost;
            losses.push((name.clone(), lost));
        }
        while self.store.is_some()
            && let Some((name, stream)) = state.over_memory_limit()
        {
            losses.push((name.clone(), stream.drop_newest()));
        }
        losses
    }

    /// The next records for an output, about `batch` of them, or none while it is up to date.
    /// This may wait for the disk.
    pub fn fetch(&self, output: &Name, batch: usize) -> Result<Option<Fetched>, store::Error> {
        let enough = |start: Mark, end: Mark| {
            end.records.saturating_sub(start.records) >= batch as u64
                || end.bytes - start.bytes >= PARCEL_BYTES
        };
        let (start, stored, in_memory) = self.change(output, |stream| {
            let chunks = stream.released_chunks(|end| enough(stream.position, end));
            (stream.position, stream.stored, chunks)
        });
        let chunks = match &self.store {
            Some(store) if start < stored => {
                store.chunks(output, start, |end| enough(start, end))?
            }
            _ if in_memory.is_empty() => return Ok(None),
            _ => in_memory,
        };
        let mut records = Vec::new();
        for chunk in &chunks {
            records.append(&mut chunk.records()?);
        }
        Ok(Some(Fetched {
            start,
            // With no chunks, they were lost to damage.
            end: chunks.last().map_or(stored, |last| last.end),
            records,
        }))
    }

    /// Notes that everything up to `mark` has been dealt with.
    pub fn advance(&self, output: &Name, mark: Mark) {
        self.change(output, |stream| stream.advance(mark));
    }

    pub fn position(&self, output: &Name) -> Mark {
        self.change(output, |stream| stream.position)
    }

    /// Is notified when an output has more to fetch.
    pub fn waker(&self, output: &Name) -> Arc<Notify> {
        self.change(output, |stream| Arc::clone(&stream.wake))
    }

    pub fn update_status<T>(
        &self,
        output: &Name,
        update: impl FnOnce(&mut OutputStatus) -> T,
    ) -> T {
        self.change(output, |stream| update(&mut stream.status))
    }

    /// The configured outputs, by name.
    pub fn statuses(&self) -> Vec<OutputStatus> {
        let status = |(name, stream): (&Name, &Stream)| OutputStatus {
            name: name.clone(),
            backlog: stream.backlog().records,
            backlog_bytes: stream.backlog().bytes,
            ..stream.status.clone()
        };
        (self.state().streams.iter())
            .filter(|(_, stream)| stream.is_configured)
            .map(status)
            .collect()
    }

    fn change<T>(&self, output: &Name, change: impl FnOnce(&mut Stream) -> T) -> T {
        change(self.state().streams.entry(output.clone()).or_default())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// The stream that must give way, and by how many bytes the outbox is too large.
    fn over_limit(&mut self) -> Option<(&Name, &mut Stream, u64)> {
        let total: u64 = self.streams.values().map(|s| s.backlog().bytes).sum();
        let excess = total.checked_sub(self.limit).filter(|&excess| excess > 0)?;
        let (name, stream) = (self.streams.iter_mut())
            .filter(|(_, stream)| stream.backlog().bytes > 0)
            .max_by_key(|(_, stream)| (!stream.is_configured, stream.backlog().bytes))?;
        Some((name, stream, excess))
    }

    fn over_memory_limit(&mut self) -> Option<(&Name, &mut Stream)> {
        let total: u64 = self.streams.values().map(Stream::bytes_in_memory).sum();
        let largest = (self.streams.iter_mut())
            .filter(|(_, stream)| stream.released < stream.end)
            .max_by_key(|(_, stream)| stream.bytes_in_memory());
        largest.filter(|(_, stream)| total > MEMORY_LIMIT && stream.is_hoarding())
    }
}

impl Stream {
    fn backlog(&self) -> Mark {
        Mark {
            bytes: self.end.bytes.saturating_sub(self.position.bytes),
            records: self.end.records.saturating_sub(self.position.records),
        }
    }

    fn bytes_in_memory(&self) -> u64 {
        (self.end.bytes).saturating_sub(self.stored.max(self.position).bytes)
    }

    /// Whether it holds records in memory from before this commit.
    fn is_hoarding(&self) -> bool {
        self.stored.max(self.position) < self.released
    }

    fn has_unstored(&self) -> bool {
        self.stored != self.end || self.stored_position != self.position
    }

    /// Returns the number of records passed.
    fn advance(&mut self, mark: Mark) -> u64 {
        let passed = mark.records.saturating_sub(self.position.records);
        self.position = self.position.max(mark);
        while self
            .unstored
            .pop_front_if(|chunk| chunk.end <= mark)
            .is_some()
        {}
        passed
    }

    /// Takes back what has been appended but not released, and returns the number of records.
    fn drop_newest(&mut self) -> u64 {
        let kept = self.released.max(self.position);
        let lost = self.end.records - kept.records;
        while self
            .unstored
            .pop_back_if(|chunk| chunk.end > kept)
            .is_some()
        {}
        self.end = kept;
        self.status.dropped += lost;
        lost
    }

    fn released_chunks(&self, enough: impl Fn(Mark) -> bool) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        for chunk in self.unstored.iter().take_while(|c| c.end <= self.released) {
            chunks.push(chunk.clone());
            if enough(chunk.end) {
                break;
            }
        }
        chunks
    }
}
