//! Tells the history what the engine makes. It runs on the engine's thread, and so only encodes.

use std::sync::Arc;

use tagwarden_engine::Engine;
use tagwarden_epc::Epc;
use tagwarden_format::{Item, Save, v2};
use tagwarden_model::{Body, Name, Read, Record, Time};
use tagwarden_site::Site;
use tagwarden_store::Batch;

use crate::History;
use crate::census::Census;
use crate::trace::Traces;

const BATCH_BYTES: usize = 256 << 10;

pub struct Recorder {
    pub history: History,
    site: Arc<Site>,
    traces: Traces,
    /// The stamp of the batch that is being filled.
    stamp: Option<Time>,
    bytes: Vec<u8>,
    entries: u64,
}

impl Recorder {
    pub(crate) fn new(history: History, site: &Arc<Site>) -> Self {
        Self {
            history,
            site: Arc::clone(site),
            traces: Traces::new(site),
            stamp: None,
            bytes: Vec::new(),
            entries: 0,
        }
    }

    /// A reload can take tags out of places and containers without an event.
    pub fn reload(&mut self, site: &Arc<Site>) {
        self.site = Arc::clone(site);
        self.traces = Traces::new(site);
        self.history.queue.configure(site.history.clone());
        self.history.queue.ask_for_census();
    }

    #[inline]
    pub fn hear(&mut self, reader: &Name, reads: &[Read], at: Time) {
        self.traces.hear(reader, reads, at);
    }

    /// For a record that an input gave which arrived `at` that time.
    pub fn add(&mut self, record: &Record, at: Time) {
        if !self.site.history.wants(&record.body) {
            return;
        }
        let traces = match &record.body {
            Body::Event(event) => self.traces.of_passage(event, &self.site),
            _ => None,
        };
        let entry = v2::HistoryEntry::Record {
            record: Save::save(record),
            traces,
        };
        let stamp = self.append(&entry, at);
        // Its load has left the open ones, and must not be missing from the closed ones too.
        if matches!(record.body, Body::Verdict(_)) {
            self.history.queue.have_awaited(stamp);
        }
    }

    pub fn add_unpacked(&mut self, (time, tag): (Time, Epc), at: Time) {
        let (time, tag) = (Save::save(&time), v2::Bits(tag));
        self.append(&v2::HistoryEntry::Unpacked { time, tag }, at);
    }

    fn append(&mut self, entry: &v2::HistoryEntry, at: Time) -> Time {
        let stamp = *(self.stamp).get_or_insert_with(|| self.history.queue.next_stamp(at));
        entry.append_to(&mut self.bytes);
        self.entries += 1;
        if self.bytes.len() >= BATCH_BYTES {
            self.flush();
        }
        stamp
    }

    /// Passes on the batch that is being filled.
    pub fn flush(&mut self) {
        if let Some(stamp) = self.stamp.take() {
            let bytes = std::mem::take(&mut self.bytes).into_boxed_slice().into();
            (self.history.queue).push(Batch { stamp, bytes }, std::mem::take(&mut self.entries));
        }
    }

    /// Lets all that has been flushed be taken in.
    pub fn release(&self) {
        self.history.queue.release();
    }

    /// Takes a census if one is due. Every record of the `engine` must have been added.
    pub fn count(&mut self, engine: &Engine, now: Time) {
        if self.history.queue.wants_census() {
            self.flush();
            let stamp = self.history.queue.next_stamp(now);
            self.history
                .queue
                .push_census(Census::of(engine, stamp, now));
        }
    }
}
