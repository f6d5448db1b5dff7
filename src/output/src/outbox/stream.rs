//! The records for one receiver.
//!
//! Along a stream, `position` is what has been dealt with, `stored` is what the store has been
//! given, `released` is what may be sent, and `end` is all of it. What lies beyond `stored` is in
//! memory: everything when there is no store, and otherwise only a commit's worth.

use std::collections::VecDeque;
use std::sync::Arc;

use tagwarden_format::FORMAT;
use tagwarden_store::{Backlog, CHUNK_OVERHEAD, Chunk, Mark};
use tokio::sync::Notify;

use super::OutputStatus;
use crate::EncodedRecords;

#[derive(Default)]
pub struct Stream {
    pub position: Mark,
    pub stored_position: Mark,
    pub stored: Mark,
    pub released: Mark,
    pub end: Mark,
    pub unstored: VecDeque<Chunk>,
    /// An output that has left the configuration keeps its backlog, in case it comes back.
    pub is_configured: bool,
    pub status: OutputStatus,
    pub wake: Arc<Wake>,
}

/// What a stream's delivery waits for. It holds this for as long as it runs.
#[derive(Default)]
pub struct Wake {
    pub more: Notify,
    /// The records that it was stuck at have gone.
    pub skipped: Notify,
}

impl Stream {
    pub fn of(backlog: &Backlog) -> Self {
        Self {
            position: backlog.position,
            stored_position: backlog.position,
            stored: backlog.end,
            released: backlog.end,
            end: backlog.end,
            ..Self::default()
        }
    }

    pub fn backlog(&self) -> Mark {
        Mark {
            bytes: self.end.bytes.saturating_sub(self.position.bytes),
            records: self.end.records.saturating_sub(self.position.records),
        }
    }

    pub fn has_delivery(&self) -> bool {
        self.is_configured || Arc::strong_count(&self.wake) > 1
    }

    pub fn bytes_in_memory(&self) -> u64 {
        (self.end.bytes).saturating_sub(self.stored.max(self.position).bytes)
    }

    /// Whether it holds records in memory from before this commit.
    pub fn is_hoarding(&self) -> bool {
        self.stored.max(self.position) < self.released
    }

    pub fn has_unstored(&self) -> bool {
        self.stored != self.end || self.stored_position != self.position
    }

    pub fn append(&mut self, encoded: EncodedRecords) {
        self.end.records += encoded.records;
        self.end.bytes += encoded.bytes.len() as u64 + CHUNK_OVERHEAD;
        self.unstored.push_back(Chunk {
            end: self.end,
            format: FORMAT,
            bytes: encoded.bytes.into_boxed_slice().into(),
        });
    }

    /// Returns the number of records passed.
    pub fn advance(&mut self, mark: Mark) -> u64 {
        let mark = mark.min(self.end);
        let passed = mark.records.saturating_sub(self.position.records);
        self.position = self.position.max(mark);
        self.forget_up_to(mark);
        passed
    }

    pub fn forget_up_to(&mut self, mark: Mark) {
        while (self.unstored.pop_front_if(|chunk| chunk.end <= mark)).is_some() {}
    }

    /// Takes back what has been appended but not released, and returns the number of records.
    pub fn drop_newest(&mut self) -> u64 {
        let kept = self.released.max(self.position);
        let lost = self.end.records - kept.records;
        while (self.unstored.pop_back_if(|chunk| chunk.end > kept)).is_some() {}
        self.end = kept;
        self.status.dropped += lost;
        lost
    }

    pub fn released_chunks(&self, after: Mark, enough: impl Fn(Mark) -> bool) -> Vec<Chunk> {
        let first = self.unstored.partition_point(|chunk| chunk.end <= after);
        let mut chunks = Vec::new();
        for chunk in (self.unstored.range(first..)).take_while(|it| it.end <= self.released) {
            chunks.push(chunk.clone());
            if enough(chunk.end) {
                break;
            }
        }
        chunks
    }
}
