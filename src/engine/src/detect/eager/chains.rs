//! The chains of one rule, by their keys and by their timers.

use std::collections::BTreeMap;

use ahash::RandomState;
use hashbrown::HashTable;
use slab::Slab;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Time, preload};

use super::chain::{Chain, Timer, Workbench};
use crate::detect::Graph;
use crate::detect::graph::NodeId;
use crate::detect::occurrence::{Occurrence, Values};

/// Valid until its chain is removed.
pub type ChainId = usize;

#[derive(Clone, Default)]
pub struct Chains {
    all: Slab<Keyed>,
    /// Each with the hash of its key.
    by_key: HashTable<(u64, ChainId)>,
    hasher: RandomState,
    timers: BTreeMap<Timer, ChainId>,
    pub timers_set: u64,
    pub weight: usize,
}

#[derive(Clone)]
struct Keyed {
    key: Values,
    hash: u64,
    chain: Chain,
}

impl Chains {
    pub fn save(&self) -> Vec<(Vec<v2::Value>, v2::Chain)> {
        let save = |(_, it): (_, &Keyed)| (Save::save(&it.key), it.chain.save());
        self.all.iter().map(save).collect()
    }

    pub fn restore(graph: &Graph, stored: v2::EagerRule) -> Self {
        let mut chains = Self {
            timers_set: stored.timers_set,
            ..Self::default()
        };
        for (key, chain) in stored.chains {
            chains.add(key.load(), Chain::restore(graph, chain));
        }
        chains
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn find(&self, key: &Values) -> Option<ChainId> {
        let hash = self.hasher.hash_one(key);
        let is_it = |&(own, id): &(u64, ChainId)| own == hash && self.all[id].key == *key;
        self.by_key.find(hash, is_it).map(|&(_, id)| id)
    }

    /// For a key that has no chain.
    pub fn add(&mut self, key: Values, chain: Chain) -> ChainId {
        let (hash, timer) = (self.hasher.hash_one(&key), chain.timer);
        self.weight += chain.weight();
        let id = self.all.insert(Keyed { key, hash, chain });
        self.by_key.insert_unique(hash, (hash, id), |it| it.0);
        self.timers.extend(timer.map(|timer| (timer, id)));
        id
    }

    pub fn insert(&mut self, id: ChainId, leaf: NodeId, occurrence: Occurrence) {
        let chain = &mut self.all[id].chain;
        self.weight -= chain.weight();
        chain.insert(leaf, occurrence);
        self.weight += chain.weight();
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.first_key_value().map(|(timer, _)| timer.at)
    }

    #[inline]
    pub fn take_due(&mut self, now: Time, due: &mut Vec<ChainId>) {
        while let Some(timer) = self.timers.first_entry().filter(|it| it.key().at <= now) {
            due.push(timer.remove());
        }
        // Their chains have long left the cache.
        (due.iter().filter_map(|&id| self.all.get(id))).for_each(preload::fetch);
    }

    /// Matches a chain, then sets its timer or, if it is spent, removes it.
    pub fn visit(&mut self, id: ChainId, bench: &mut Workbench<'_>) {
        let Some(Keyed { chain, .. }) = self.all.get_mut(id) else {
            return;
        };
        let armed = chain.timer.filter(|timer| timer.at > bench.now);
        let before = chain.weight();
        let wanted = chain.visit(bench);
        self.weight = self.weight - before + chain.weight();
        // A timer that is too early is left alone: it costs one visit, and saves moving it.
        if armed
            .zip(wanted)
            .is_some_and(|(armed, wanted)| armed.at <= wanted)
        {
            return;
        }
        self.timers_set += 1;
        let serial = self.timers_set;
        chain.timer = wanted.map(|at| Timer { at, serial });
        if let Some(armed) = armed {
            self.timers.remove(&armed);
        }
        match chain.timer {
            Some(timer) => drop(self.timers.insert(timer, id)),
            None => self.remove(id),
        }
    }

    pub fn remove(&mut self, id: ChainId) {
        let Keyed { hash, chain, .. } = self.all.remove(id);
        if let Ok(entry) = self.by_key.find_entry(hash, |it| it.1 == id) {
            entry.remove();
        }
        self.weight -= chain.weight();
        chain.timer.map(|timer| self.timers.remove(&timer));
    }
}
