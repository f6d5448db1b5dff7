//! Routes records to the outputs that want them, between one commit and the next.

use std::sync::Arc;

use tagwarden_format::{Item, Save, v2};
use tagwarden_model::{Body, Record, Report, Stamper};
use tagwarden_site::Site;

use super::encoder::can_encode;
use super::{Outbox, subscriber_stream};

/// A full outbox drops a chunk at a time, so this is the most that it overshoots by.
const CHUNK_BYTES: usize = 16 << 10;

/// Records in their stored form.
#[derive(Default)]
pub struct EncodedRecords {
    pub records: u64,
    pub bytes: Vec<u8>,
}

impl EncodedRecords {
    /// As chunks.
    pub fn of(records: &[Record]) -> Vec<Self> {
        let mut chunks = Vec::<Self>::new();
        for record in records {
            let open = chunks.pop_if(|chunk| chunk.bytes.len() < CHUNK_BYTES);
            let mut chunk = open.unwrap_or_default();
            v2::Record::save(record).append_to(&mut chunk.bytes);
            chunk.records += 1;
            chunks.push(chunk);
        }
        chunks
    }
}

/// Encodes each record once, and adds it to a chunk for each output that selects it.
pub struct Router {
    site: Arc<Site>,
    /// One for each of the site's outputs.
    chunks: Vec<EncodedRecords>,
    encoded: Vec<u8>,
}

impl Router {
    pub fn new(site: &Arc<Site>) -> Self {
        Self {
            site: Arc::clone(site),
            chunks: site
                .outputs
                .iter()
                .map(|_| EncodedRecords::default())
                .collect(),
            encoded: Vec::new(),
        }
    }

    pub fn add(&mut self, record: &Record, outbox: &Outbox) {
        self.encoded.clear();
        for (output, chunk) in self.site.outputs.iter().zip(&mut self.chunks) {
            if !output.selection.wants(&record.body)
                || !can_encode(output.format, &self.site, record)
            {
                continue;
            }
            if self.encoded.is_empty() {
                v2::Record::save(record).append_to(&mut self.encoded);
            }
            chunk.records += 1;
            chunk.bytes.extend_from_slice(&self.encoded);
            if chunk.bytes.len() >= CHUNK_BYTES {
                outbox.append(&output.name, std::mem::take(chunk));
            }
        }
    }

    /// Adds a report for the subscriber at `uri`.
    pub fn notify(&self, uri: &str, report: &Report, outbox: &Outbox) {
        let body = Body::Report(Box::new(report.clone()));
        let record = Stamper::default().stamp(&self.site.name, report.end, body);
        for chunk in EncodedRecords::of(&[record]) {
            outbox.append(&subscriber_stream(&report.spec, uri), chunk);
        }
    }

    /// Passes on the chunks that are not yet full.
    pub fn flush(&mut self, outbox: &Outbox) {
        for (output, chunk) in self.site.outputs.iter().zip(&mut self.chunks) {
            if chunk.records > 0 {
                outbox.append(&output.name, std::mem::take(chunk));
            }
        }
    }
}
