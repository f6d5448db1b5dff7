//! Finds a tag's few likeliest partners without looking at the crowd.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;

use crate::locate::kinds::Kind;

/// Tags filed by kind and key, and within those in order of a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Index<K: Ord>(BTreeSet<(Kind, K, i64, Epc)>);

impl<K: Ord> Default for Index<K> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<K: Ord + Copy> Index<K> {
    pub fn insert(&mut self, kind: Kind, (key, number): (K, i64), tag: &Epc) {
        self.0.insert((kind, key, number, tag.clone()));
    }

    pub fn remove(&mut self, kind: Kind, (key, number): (K, i64), tag: &Epc) {
        self.0.remove(&(kind, key, number, tag.clone()));
    }

    /// Up to `most` other tags on each side of `number`.
    pub fn around(
        &self,
        kind: Kind,
        (key, number): (K, i64),
        own: &Epc,
        most: usize,
    ) -> impl Iterator<Item = &Epc> {
        let pivot = (kind, key, number, own.clone());
        let filed = move |entry: &&(Kind, K, i64, Epc)| (entry.0, entry.1) == (kind, key);
        let below = self.0.range((Unbounded, Excluded(pivot.clone()))).rev();
        let above = self.0.range((Excluded(pivot), Unbounded));
        (below.take_while(filed).take(most))
            .chain(above.take_while(filed).take(most))
            .map(|entry| &entry.3)
            .filter(move |&tag| tag != own)
    }
}
