//! The chains of one rule, by their keys and by their timers.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use hashbrown::HashTable;
use slab::Slab;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::Time;
use tagwarden_model::preload::{self, Leads, SMALL_TABLE};

use super::chain::{Chain, Timer, Workbench};
use crate::detect::Graph;
use crate::detect::graph::NodeId;
use crate::detect::occurrence::{Occurrence, Value, Values};
use crate::detect::store;

/// Valid until its chain is removed.
pub type ChainId = usize;

#[derive(Clone, Default)]
pub struct Chains {
    all: Slab<Keyed>,
    /// Each with the hash of its key.
    by_key: HashTable<(NonZeroU32, u32)>,
    timers: BTreeMap<Timer, ChainId>,
    pub timers_set: u64,
    pub weight: usize,
}

#[derive(Clone)]
struct Keyed {
    key: Values,
    hash: NonZeroU32,
    chain: Chain,
}

/// The table takes bits from both ends.
fn widened(hash: NonZeroU32) -> u64 {
    u64::from(hash.get()) << 32 | u64::from(hash.get())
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
            let key: Values = key.load();
            chains.add(store::hash_of(&key), key, Chain::restore(graph, chain));
        }
        chains
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// The chain whose key is the `values` at `positions`, which have this [`store::hash`].
    #[inline]
    pub fn find(&self, hash: NonZeroU32, values: &[Value], positions: &[usize]) -> Option<ChainId> {
        let key = || positions.iter().map(|&at| &values[at]);
        self.find_by(hash, |id| self.all[id].key.iter().eq(key()))
    }

    #[inline]
    fn find_by(&self, hash: NonZeroU32, is_it: impl Fn(ChainId) -> bool) -> Option<ChainId> {
        let is_it = |&(own, id): &(NonZeroU32, u32)| own == hash && is_it(id as ChainId);
        Some(self.by_key.find(widened(hash), is_it)?.1 as ChainId)
    }

    /// Whether they are too many to stay in the cache.
    pub fn are_many(&self) -> bool {
        self.len() >= SMALL_TABLE
    }

    /// Fetches the chains of the keys that have these `hashes`.
    pub fn preload_keys(&self, hashes: &[NonZeroU32]) {
        let ids = hashes.iter().filter_map(|&it| self.find_by(it, |_| true));
        self.preload(&Leads::from_iter(ids));
    }

    fn preload(&self, ids: &[ChainId]) {
        let all = || ids.iter().filter_map(|&id| self.all.get(id));
        all().for_each(preload::fetch);
        all().for_each(|it| it.chain.preload_links());
        all().flat_map(|it| &it.key).for_each(Value::preload);
        all().for_each(|it| it.chain.preload_events());
    }

    /// For a key that has no chain.
    pub fn add(&mut self, hash: NonZeroU32, key: Values, chain: Chain) -> ChainId {
        let timer = chain.timer;
        self.weight += chain.weight();
        let id = self.all.insert(Keyed { key, hash, chain });
        (self.by_key).insert_unique(widened(hash), (hash, id as u32), |it| widened(it.0));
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
        let first = due.len();
        while let Some(timer) = self.timers.first_entry().filter(|it| it.key().at <= now) {
            due.push(timer.remove());
        }
        if due.len() > first && self.are_many() {
            self.preload(&due[first..due.len().min(first + preload::AT_A_TIME)]);
        }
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
        if let Ok(entry) = self
            .by_key
            .find_entry(widened(hash), |it| it.1 == id as u32)
        {
            entry.remove();
        }
        self.weight -= chain.weight();
        chain.timer.map(|timer| self.timers.remove(&timer));
    }
}
