//! One load: its list, and the tags that are aboard.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tagwarden_epc::{Epc, TagKey};
use tagwarden_format::{Save, v2};
use tagwarden_model::{Name, Time, Verdict};

use super::list::{Demand, List};

/// A load that nobody closes stops taking unexpected tags at this many, and becomes uncertain.
const MOST_EXTRA: usize = 100_000;

/// The order in which tags came aboard.
type Turn = u64;

#[derive(Clone, Debug)]
pub struct Load {
    pub name: Name,
    pub start: Time,
    /// Something that the verdict depends on may have gone unseen.
    pub uncertain: bool,
    /// Since when it has been where it is.
    pub arrived: Time,
    list: Arc<List>,
    aboard: BTreeMap<TagKey, Turn>,
    last_turn: Turn,
    /// How many of the tags aboard meet each demand, up to the number wanted.
    met: BTreeMap<Demand, u64>,
    matched: BTreeMap<Turn, Epc>,
    extra: BTreeMap<Turn, Epc>,
    /// The extra tags that would meet a demand, were it not met already.
    surplus: BTreeSet<(Demand, Turn)>,
}

impl Load {
    pub fn new(name: Name, list: Arc<List>, start: Time) -> Self {
        Self {
            name,
            start,
            uncertain: false,
            arrived: start,
            list,
            aboard: BTreeMap::new(),
            last_turn: 0,
            met: BTreeMap::new(),
            matched: BTreeMap::new(),
            extra: BTreeMap::new(),
            surplus: BTreeSet::new(),
        }
    }

    pub fn expected(&self) -> u64 {
        self.list.total()
    }

    pub fn matched(&self) -> impl ExactSizeIterator<Item = &Epc> {
        self.matched.values()
    }

    pub fn extra(&self) -> impl ExactSizeIterator<Item = &Epc> {
        self.extra.values()
    }

    /// The entries of its list that are not met, each as JSON.
    pub fn missing(&self) -> impl Iterator<Item = String> {
        self.list.missing(&self.met)
    }

    pub fn holds(&self, epc: &Epc) -> bool {
        self.aboard.contains_key(&epc.key())
    }

    /// Whether the list has room for a tag.
    pub fn wants(&self, epc: &Epc) -> bool {
        let demand = self.list.demand_for(&epc.key(), epc);
        demand.is_some_and(|demand| self.has_room(&demand))
    }

    fn has_room(&self, demand: &Demand) -> bool {
        self.met.get(demand).copied().unwrap_or(0) < self.list.wanted(demand)
    }

    /// Puts a tag aboard, unless it is already, and says whether it belongs there.
    pub fn put(&mut self, epc: &Epc) -> bool {
        let key = epc.key();
        if let Some(turn) = self.aboard.get(&key) {
            return self.matched.contains_key(turn);
        }
        self.last_turn += 1;
        let turn = self.last_turn;
        match self.list.demand_for(&key, epc) {
            Some(demand) if self.has_room(&demand) => {
                *self.met.entry(demand).or_default() += 1;
                self.matched.insert(turn, epc.clone());
            }
            _ if self.extra.len() >= MOST_EXTRA => {
                self.uncertain = true;
                return false;
            }
            demand => {
                self.surplus.extend(demand.map(|demand| (demand, turn)));
                self.extra.insert(turn, epc.clone());
            }
        }
        self.aboard.insert(key, turn);
        self.matched.contains_key(&turn)
    }

    /// Takes a tag off. Returns the extra tag of the same GTIN that now belongs in its stead.
    pub fn take_off(&mut self, epc: &Epc) -> Option<Epc> {
        let key = epc.key();
        let turn = self.aboard.remove(&key)?;
        self.extra.remove(&turn);
        let demand = self.list.demand_for(&key, epc)?;
        self.surplus.remove(&(demand.clone(), turn));
        self.matched.remove(&turn)?;

        let waiting = (demand.clone(), 0)..=(demand.clone(), Turn::MAX);
        let Some((_, turn)) = self.surplus.extract_if(waiting, |_| true).next() else {
            *self.met.get_mut(&demand)? -= 1;
            return None;
        };
        let heir = self.extra.remove(&turn)?;
        self.matched.insert(turn, heir.clone());
        Some(heir)
    }

    /// Judges all that is aboard against a new list, in the order that it came.
    pub fn amend(&mut self, list: Arc<List>) {
        let fresh = Self {
            uncertain: self.uncertain,
            arrived: self.arrived,
            ..Self::new(self.name.clone(), list, self.start)
        };
        let mut old = std::mem::replace(self, fresh);
        old.matched.append(&mut old.extra);
        for epc in old.matched.values() {
            self.put(epc);
        }
    }

    pub fn into_verdict(self, at: Name, end: Time) -> Verdict {
        let missing = Vec::from_iter(self.missing());
        Verdict {
            load: self.name,
            at,
            start: self.start,
            end,
            ok: missing.is_empty() && self.extra.is_empty(),
            matched: self.matched.len() as u64,
            missing,
            extra: self.extra.into_values().collect(),
            uncertain: self.uncertain,
            loaded: self.matched.into_values().collect(),
        }
    }
}

impl Save<Load> for v2::OpenLoad {
    fn save(live: &Load) -> Self {
        let aboard = BTreeMap::from_iter(live.matched.iter().chain(&live.extra));
        Self {
            name: Save::save(&live.name),
            start: Save::save(&live.start),
            uncertain: live.uncertain,
            arrived: Save::save(&live.arrived),
            list: Save::save(&live.list),
            aboard: aboard.into_values().map(Save::save).collect(),
        }
    }
}

/// The earliest tags of each demand are the ones that meet it, so their order gives all the rest.
impl tagwarden_format::Load<Load> for v2::OpenLoad {
    fn load(self) -> Load {
        let mut live = Load {
            uncertain: self.uncertain,
            arrived: self.arrived.load(),
            ..Load::new(self.name.load(), self.list.load(), self.start.load())
        };
        for epc in self.aboard {
            live.put(&epc.0);
        }
        live
    }
}
