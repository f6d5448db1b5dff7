//! Eager rules: matches announced the moment they are whole, ahead of order correction.
//!
//! Events are hashed by the rule's key into chains kept in time order, and each chain is matched
//! on its own, waiting for no other. What it finds is a guess that an event still on its way may
//! spoil. The guesses never touch the settled matcher; [`Provisionals`] resolves them against it.

mod chain;
mod chains;
mod provisionals;
mod small_map;

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::HashMap;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::preload::Leads;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Event, Name, Record, Span, Time};
use tagwarden_site::rule::{Fingerprint, Key, Topic};
use tagwarden_site::{Emit, Rule, Site};
use tracing::warn;

use self::chain::{Chain, Workbench};
use self::chains::{ChainId, Chains};
pub use self::provisionals::Provisionals;
use super::graph::NodeId;
use super::matcher::{Matcher, Scratch};
use super::occurrence::project;
use super::{Detector, Graph, Outages, store};

pub struct Eager {
    lateness: Span,
    rules: Vec<EagerRule>,
    /// For the chains of all rules together.
    most_bytes: usize,
    /// For the [`Workbench`].
    content: Vec<u8>,
    /// Events and matches that were left to the settled stages for want of room.
    pub passed_over: u64,
}

/// Chains and unresolved records may each take this part of the rules' memory again.
const SHARE_OF_MEMORY: usize = 4;

struct EagerRule {
    /// Of this rule alone.
    graph: Graph,
    /// By node, the positions of the key's values.
    keys: Vec<Vec<usize>>,
    /// The leaves that every match includes.
    essential: Vec<NodeId>,
    max_chains: usize,
    chains: Chains,
    /// The chains that have taken an event since they were last matched.
    touched: Vec<ChainId>,
    scratch: Scratch,
    spare: Option<Matcher>,
    full_log: Throttle,
}

impl Eager {
    pub fn new(site: &Site) -> Self {
        let rules = site.rules.iter().filter(|rule| rule.emit == Emit::Eager);
        Self {
            lateness: site.max_lateness,
            rules: rules.map(|rule| EagerRule::new(site, rule)).collect(),
            most_bytes: site.rule_memory / SHARE_OF_MEMORY,
            content: Vec::new(),
            passed_over: 0,
        }
    }

    pub fn save(&self) -> impl Iterator<Item = v2::EagerRule> {
        self.rules.iter().map(|rule| {
            let (name, root) = rule.identity();
            v2::EagerRule {
                name: Save::save(&name),
                root: Save::save(&root),
                chains: rule.chains.save(),
                timers_set: rule.chains.timers_set,
            }
        })
    }

    /// Rules that are unchanged since they were `stored` get their chains back.
    pub fn restore(site: &Site, stored: Vec<v2::EagerRule>) -> Self {
        let identified = |it: v2::EagerRule| ((it.name.0.clone(), it.root.load()), it);
        let mut stored: HashMap<(Name, Fingerprint), _> =
            stored.into_iter().map(identified).collect();
        let mut eager = Self::new(site);
        for rule in &mut eager.rules {
            if let Some(stored) = stored.remove(&rule.identity()) {
                rule.chains = Chains::restore(&rule.graph, stored);
            }
        }
        eager
    }

    /// Rules that are unchanged but for their bounds keep their chains. Any other starts from the
    /// `settled` states of its `while`s, which would never come again, and the `unsettled` events.
    pub fn reload(&mut self, site: &Site, settled: &Detector, unsettled: &[Arc<Event>]) {
        let old = std::mem::replace(self, Self::new(site));
        let chains = old
            .rules
            .into_iter()
            .map(|rule| (rule.shape(), rule.chains));
        let mut chains: HashMap<_, _> = chains.collect();
        for rule in &mut self.rules {
            let states = rule.graph.nodes.iter().filter(|node| node.is_while());
            let states = Vec::from_iter(states.map(|node| node.identity));
            match chains.remove(&rule.shape()) {
                Some(chains) => rule.chains = chains,
                None if states.is_empty() => {}
                None => {
                    let openers = states.into_iter().flat_map(|node| settled.openers(node));
                    for event in BTreeSet::from_iter(openers).iter().chain(unsettled) {
                        rule.take(event, false);
                    }
                }
            }
        }
        self.passed_over = old.passed_over;
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether some rule is over events that are worked out from reads.
    pub fn needs_location(&self) -> bool {
        let is_told = |topic: Topic| {
            matches!(
                topic,
                Topic::Outside(_) | Topic::Gpi | Topic::Schedule | Topic::Health | Topic::Encoded
            )
        };
        !self.topics().all(is_told)
    }

    pub fn needs_counts(&self) -> bool {
        self.topics().any(|topic| matches!(topic, Topic::Count(_)))
    }

    fn topics(&self) -> impl Iterator<Item = Topic> {
        self.rules.iter().flat_map(|rule| rule.graph.index.topics())
    }

    /// When [`Self::announce`] next has work to do, on the clock of arrivals.
    pub fn deadline(&self) -> Option<Time> {
        self.rules
            .iter()
            .filter_map(|rule| rule.chains.deadline())
            .filter(|&time| time < Time::MAX)
            .min()
    }

    /// Fetches the chains that some `events` are about to join, where their keys are plain text.
    /// Tags are left out, since parsing one may log a warning.
    pub fn preload<'a>(&self, events: impl Iterator<Item = &'a Arc<Event>> + Clone) {
        for rule in self.rules.iter().filter(|it| it.chains.are_many()) {
            let mut hashes = Leads::new();
            (rule.graph.index).for_each_candidate(events.clone(), |binder, event| {
                let key = (rule.keys[binder.leaf].iter()).map(|&at| binder.text(event, at));
                if key.clone().all(|text| text.is_some()) {
                    hashes.push(store::hash_of(key.flatten()));
                }
            });
            rule.chains.preload_keys(&hashes);
        }
    }

    /// Puts an event in its chains, whatever its time. Call [`Self::announce`] afterwards.
    pub fn take(&mut self, event: &Arc<Event>) {
        let mut weight: usize = self.rules.iter().map(|rule| rule.chains.weight).sum();
        let fair_share = self.most_bytes / self.rules.len().max(1);
        for rule in &mut self.rules {
            let before = rule.chains.weight;
            let is_full = weight > self.most_bytes && before > fair_share;
            self.passed_over += rule.take(event, is_full);
            weight = weight - before + rule.chains.weight;
        }
    }

    /// Adds a `provisional` record for each match that has become whole by `now`. Instants before
    /// the `watermark` are settled, so nothing in them is announced. Records that are not yet
    /// resolved weigh `unresolved`.
    pub fn announce(
        &mut self,
        now: Time,
        watermark: Time,
        outages: &dyn Outages,
        unresolved: usize,
        records: &mut Vec<Record>,
    ) {
        let mut room = self.most_bytes.saturating_sub(unresolved);
        for EagerRule {
            graph,
            essential,
            chains,
            touched,
            scratch,
            spare,
            ..
        } in &mut self.rules
        {
            chains.take_due(now, touched);
            if touched.is_empty() {
                continue;
            }
            let mut bench = Workbench {
                graph,
                essential,
                scratch,
                spare,
                content: &mut self.content,
                outages,
                now,
                watermark,
                lateness: self.lateness,
                records,
                room: &mut room,
                passed_over: &mut self.passed_over,
            };
            for id in touched.drain(..) {
                chains.visit(id, &mut bench);
            }
        }
    }
}

impl EagerRule {
    fn new(site: &Site, rule: &Rule) -> Self {
        let (mut graph, key) = (Graph::new(site, [rule]), Key::of(&rule.expr));
        // A chain has two matchers.
        graph.most_bytes /= 2 * SHARE_OF_MEMORY;
        Self {
            keys: graph
                .nodes
                .iter()
                .map(|node| key.positions_in(&node.expr))
                .collect(),
            essential: essential_leaves(&graph),
            max_chains: rule.expr.limits.max_waiting,
            chains: Chains::default(),
            touched: Vec::new(),
            scratch: Scratch::new(&graph),
            spare: None,
            full_log: Throttle::default(),
            graph,
        }
    }

    fn identity(&self) -> (Name, Fingerprint) {
        let root = &self.graph.rules[0];
        (root.name.clone(), self.graph.nodes[root.node].identity)
    }

    fn shape(&self) -> (Name, Vec<Fingerprint>) {
        let shapes = self.graph.nodes.iter().map(|node| node.shape);
        (self.graph.rules[0].name.clone(), shapes.collect())
    }

    /// Returns how many times the event was passed over. A chain that misses one is given up.
    fn take(&mut self, event: &Arc<Event>, is_full: bool) -> u64 {
        let mut passed_over = 0;
        self.graph.index.for_each_candidate([event], |binder, event| {
            let (leaf, Some(occurrence)) = (binder.leaf, binder.occurrence(event)) else {
                return;
            };
            let (key, chains) = (&self.keys[leaf], &mut self.chains);
            let hash = store::hash(&occurrence.values, key);
            let found = chains.find(hash, &occurrence.values, key);
            if is_full || chains.len() >= self.max_chains && found.is_none() {
                if let Some(count) = self.full_log.hit(event.time) {
                    warn!(rule = %self.graph.rules[0].name, count, "an eager rule has `max_waiting` keys, or its share of limits.rule_memory; further matches wait until they are settled");
                }
                passed_over += 1;
                return found.into_iter().for_each(|id| chains.remove(id));
            }
            let id = found.unwrap_or_else(|| {
                let chain = Chain::with_capacity(self.essential.len());
                chains.add(hash, project(&occurrence.values, key), chain)
            });
            chains.insert(id, leaf, occurrence);
            if self.touched.last() != Some(&id) {
                self.touched.push(id);
            }
        });
        passed_over
    }
}

fn essential_leaves(graph: &Graph) -> Vec<NodeId> {
    let (mut unvisited, mut leaves) = (BTreeSet::from([graph.rules[0].node]), Vec::new());
    while let Some(id) = unvisited.pop_last() {
        let node = &graph.nodes[id];
        let needed = node
            .operands
            .iter()
            .enumerate()
            .filter(|(position, _)| node.expr.operator.needs(*position));
        unvisited.extend(needed.map(|(_, operand)| operand));
        leaves.extend(node.operands.is_empty().then_some(id));
    }
    leaves
}
