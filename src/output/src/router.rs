//! Routes records to the outputs that want them, between one commit and the next.

use std::sync::Arc;

use tagwarden_format::{Item, Save, v2};
use tagwarden_model::Record;
use tagwarden_site::Site;

use super::Outbox;
use super::encoder::can_encode;

/// A position moves a chunk at a time, so a chunk is the most that one crash repeats or one
/// drop overshoots by.
const CHUNK_BYTES: usize = 16 << 10;

/// Records in their stored form.
#[derive(Default)]
pub struct EncodedRecords {
    pub records: u64,
    pub bytes: Vec<u8>,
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

    /// Passes on the chunks that are not yet full.
    pub fn flush(&mut self, outbox: &Outbox) {
        for (output, chunk) in self.site.outputs.iter().zip(&mut self.chunks) {
            if chunk.records > 0 {
                outbox.append(&output.name, std::mem::take(chunk));
            }
        }
    }
}
