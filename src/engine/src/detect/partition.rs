//! Shares a rule's work among detectors, by the values of its key.

use tagwarden_site::Partition;
use xxhash_rust::xxh3::Xxh3Default;

use super::occurrence::Value;

/// The occurrences of a leaf that are this detector's to match.
#[derive(Debug)]
pub struct Share {
    pub partition: Partition,
    /// The positions of the key's values. A rule that has no key falls to the first partition.
    pub key: Vec<usize>,
}

impl Share {
    /// Every detector must agree on this, whatever its release, so the hash is fixed.
    pub fn includes(&self, values: &[Value]) -> bool {
        let mut hasher = Xxh3Default::new();
        for &position in &self.key {
            hasher.update(&values[position].identity());
        }
        let owner = if self.key.is_empty() {
            0
        } else {
            hasher.digest() % u64::from(self.partition.count)
        };
        owner + 1 == u64::from(self.partition.number)
    }
}
