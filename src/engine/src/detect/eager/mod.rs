//! Eager rules: matches announced the moment they are whole, ahead of order correction.
//!
//! Events are hashed by the rule's key into chains kept in time order, and each chain is matched
//! on its own, waiting for no other. What it finds is a guess that an event still on its way may
//! spoil. The guesses never touch the settled matcher; [`Provisionals`] resolves them against it.

mod chain;
mod provisionals;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::HashMap;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Event, Name, Record, Span, Time};
use tagwarden_site::rule::{Fingerprint, Key, Topic};
use tagwarden_site::{Emit, Rule, Site};
use tracing::warn;

use self::chain::{Chain, Timer, Workbench};
pub use self::provisionals::Provisionals;
use super::graph::NodeId;
use super::matcher::{Matcher, Scratch};
use super::occurrence::{Values, project};
use super::{Graph, Outages};

pub struct Eager {
    lateness: Span,
    rules: Vec<EagerRule>,
}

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
    touched: Vec<Values>,
    scratch: Scratch,
    spare: Option<Matcher>,
    full_log: Throttle,
}

#[derive(Clone, Default)]
struct Chains {
    by_key: HashMap<Values, Chain>,
    timers: BTreeMap<Timer, Values>,
    timers_set: u64,
}

impl Eager {
    pub fn new(site: &Site) -> Self {
        let rules = site.rules.iter().filter(|rule| rule.emit == Emit::Eager);
        Self {
            lateness: site.max_lateness,
            rules: rules.map(|rule| EagerRule::new(site, rule)).collect(),
        }
    }

    pub fn save(&self) -> impl Iterator<Item = v2::EagerRule> {
        self.rules.iter().map(|rule| {
            let ((name, root), chains) = (rule.identity(), rule.chains.by_key.iter());
            v2::EagerRule {
                name: Save::save(&name),
                root: Save::save(&root),
                chains: chains
                    .map(|(key, chain)| (Save::save(key), chain.save()))
                    .collect(),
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

    /// Rules that are unchanged keep their chains.
    pub fn reload(&mut self, site: &Site) {
        let old = std::mem::replace(self, Self::new(site)).rules.into_iter();
        let mut chains: HashMap<_, _> = old.map(|rule| (rule.identity(), rule.chains)).collect();
        for rule in &mut self.rules {
            rule.chains = chains.remove(&rule.identity()).unwrap_or_default();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether some rule is over events that are worked out from reads.
    pub fn needs_location(&self) -> bool {
        self.rules
            .iter()
            .flat_map(|rule| rule.graph.index.topics())
            .any(|topic| !matches!(topic, Topic::Outside(_) | Topic::Gpi))
    }

    /// When [`Self::announce`] next has work to do, on the clock of arrivals.
    pub fn deadline(&self) -> Option<Time> {
        self.rules
            .iter()
            .filter_map(|rule| rule.chains.timers.keys().next())
            .map(|timer| timer.at)
            .min()
    }

    /// Puts an event in its chains, whatever its time. Call [`Self::announce`] afterwards.
    pub fn take(&mut self, event: &Arc<Event>) {
        for rule in &mut self.rules {
            rule.take(event);
        }
    }

    /// Adds a `provisional` record for each match that has become whole by `now`. Instants before
    /// the `watermark` are settled, so nothing in them is announced.
    pub fn announce(
        &mut self,
        now: Time,
        watermark: Time,
        outages: &dyn Outages,
        records: &mut Vec<Record>,
    ) {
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
            let mut bench = Workbench {
                graph,
                essential,
                scratch,
                spare,
                outages,
                now,
                watermark,
                lateness: self.lateness,
                records,
            };
            for key in touched.drain(..) {
                chains.visit(key, &mut bench);
            }
        }
    }
}

impl EagerRule {
    fn new(site: &Site, rule: &Rule) -> Self {
        let (graph, key) = (Graph::new(site, [rule]), Key::of(&rule.expr));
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

    fn take(&mut self, event: &Arc<Event>) {
        self.graph.index.for_each_match(event, |leaf, occurrence| {
            let key = project(&occurrence.values, &self.keys[leaf]);
            if self.chains.by_key.len() >= self.max_chains && !self.chains.by_key.contains_key(&key) {
                if let Some(count) = self.full_log.hit(event.time) {
                    warn!(rule = %self.graph.rules[0].name, count, "an eager rule has `max_waiting` keys; matches of new ones wait until they are settled");
                }
                return;
            }
            let chain = self.chains.by_key.entry(key.clone());
            chain.or_insert_with(|| Chain::with_capacity(self.essential.len())).insert(leaf, occurrence);
            if self.touched.last() != Some(&key) {
                self.touched.push(key);
            }
        });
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

impl Chains {
    fn restore(graph: &Graph, stored: v2::EagerRule) -> Self {
        let restore =
            |(key, chain): (Vec<v2::Value>, _)| (key.load(), Chain::restore(graph, chain));
        let by_key: HashMap<Values, Chain> = stored.chains.into_iter().map(restore).collect();
        let timer = |(key, chain): (&Values, &Chain)| Some((chain.timer?, key.clone()));
        Self {
            timers: by_key.iter().filter_map(timer).collect(),
            by_key,
            timers_set: stored.timers_set,
        }
    }

    fn take_due(&mut self, now: Time, due: &mut Vec<Values>) {
        while let Some(timer) = self.timers.first_entry().filter(|it| it.key().at <= now) {
            due.push(timer.remove());
        }
    }

    /// Matches a chain, then sets its timer or, if it is spent, removes it.
    fn visit(&mut self, key: Values, bench: &mut Workbench<'_>) {
        let Some(chain) = self.by_key.get_mut(&key) else {
            return;
        };
        let armed = chain.timer.filter(|timer| timer.at > bench.now);
        let wanted = chain.visit(bench);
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
            Some(timer) => drop(self.timers.insert(timer, key)),
            None => drop(self.by_key.remove(&key)),
        }
    }
}
