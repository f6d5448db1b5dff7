//! Sorts records by the outputs that want them, between one commit and the next.

use std::sync::Arc;

use tagwarden_format::{Item, Save, v2};
use tagwarden_model::Record;
use tagwarden_site::Site;

use super::Outbox;
use super::encoder::can_encode;

/// A position moves a bundle at a time, so a bundle is the most that one crash repeats or one
/// drop overshoots by.
const BUNDLE_BYTES: usize = 16 << 10;

/// Records in their stored form.
#[derive(Default)]
pub struct Bundle {
    pub records: u64,
    pub bytes: Vec<u8>,
}

pub struct Sorter {
    site: Arc<Site>,
    /// One for each of the site's outputs.
    bundles: Vec<Bundle>,
    encoded: Vec<u8>,
}

impl Sorter {
    pub fn new(site: &Arc<Site>) -> Self {
        Self {
            site: Arc::clone(site),
            bundles: site.outputs.iter().map(|_| Bundle::default()).collect(),
            encoded: Vec::new(),
        }
    }

    pub fn add(&mut self, record: &Record, outbox: &Outbox) {
        self.encoded.clear();
        for (output, bundle) in self.site.outputs.iter().zip(&mut self.bundles) {
            if !output.selection.wants(&record.body)
                || !can_encode(output.format, &self.site, record)
            {
                continue;
            }
            if self.encoded.is_empty() {
                v2::Record::save(record).append_to(&mut self.encoded);
            }
            bundle.records += 1;
            bundle.bytes.extend_from_slice(&self.encoded);
            if bundle.bytes.len() >= BUNDLE_BYTES {
                outbox.append(&output.name, std::mem::take(bundle));
            }
        }
    }

    /// Passes on the bundles that are not yet full.
    pub fn flush(&mut self, outbox: &Outbox) {
        for (output, bundle) in self.site.outputs.iter().zip(&mut self.bundles) {
            if bundle.records > 0 {
                outbox.append(&output.name, std::mem::take(bundle));
            }
        }
    }
}
