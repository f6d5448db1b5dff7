//! Detection: a site's rules, merged into one graph and run over settled events.
//!
//! [`Graph`] is what the rules compile to, and a [`Matcher`] is what its nodes remember. The
//! [`Detector`] here runs one matcher over settled time; [`eager`] runs many ahead of it.

mod describe;
pub mod eager;
mod graph;
mod index;
mod link;
mod matcher;
mod message;
mod occurrence;
mod operator;
mod outages;
mod partition;
mod queue;
mod queues;
mod store;

use std::sync::Arc;

use tagwarden_format::{Checkpoint, Error, Load, Save, Writer, v2};
use tagwarden_model::preload::push_with;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Detection, Event, Name, Status, Time};
use tagwarden_site::Site;
use tagwarden_site::rule::{Fingerprint, Operator};
use tracing::warn;

pub use self::describe::Description;
pub use self::graph::Graph;
use self::graph::{Node, NodeId};
use self::matcher::{Matcher, Scratch};
use self::operator::Losses;
pub use self::outages::{OUTSIDE, Outages};

pub struct Detector {
    graph: Graph,
    matcher: Matcher,
    scratch: Scratch,
    /// In the order of the site's rules.
    counts: Vec<RuleCounts>,
}

/// What has happened to one rule since the process started.
#[derive(Clone, Debug, Default)]
pub struct RuleCounts {
    pub rule: Name,
    pub detections: u64,
    /// `collect` and `tally` windows that ran out unclosed.
    pub expired: u64,
    /// Occurrences given up to stay under `max_waiting` and `rule_memory`.
    pub dropped: u64,
    /// Matches that fell in the rule's `cooldown`.
    pub suppressed: u64,
    expiry_log: Throttle,
    drop_log: Throttle,
}

impl Detector {
    pub fn new(site: &Site) -> Self {
        let graph = Graph::new(site, &site.rules);
        let counts = site
            .rules
            .iter()
            .map(|rule| RuleCounts {
                rule: rule.name.clone(),
                ..RuleCounts::default()
            })
            .collect();
        Self {
            matcher: Matcher::new(&graph),
            scratch: Scratch::new(&graph),
            graph,
            counts,
        }
    }

    /// By the fingerprints of their nodes, so that partial matches outlast a change of rules.
    pub fn save(&self, out: &mut Writer<'_>) {
        let nodes = self.graph.nodes.iter().zip(self.matcher.save());
        out.section(nodes.filter_map(|(node, state)| {
            Some(v2::PartialMatches {
                node: Save::save(&node.identity),
                state: state?,
            })
        }));
    }

    pub fn restore(site: &Site, stored: &Checkpoint) -> Result<Self, Error> {
        let stored = stored.all::<v2::PartialMatches>()?.into_iter();
        let mut states: ahash::HashMap<Fingerprint, _> =
            stored.map(|it| (it.node.load(), it.state)).collect();
        let fresh = Self::new(site);
        let states = (fresh.graph.nodes.iter()).map(|node| states.remove(&node.identity));
        Ok(Self {
            matcher: Matcher::restore(&fresh.graph, states),
            ..fresh
        })
    }

    /// Every node that the new rules still have keeps its partial matches, also if its bounds have
    /// changed. The new rules run from the instant `at`. Returns from when each node that looks back
    /// for an absence has all that it needs.
    pub fn reload(
        &mut self,
        site: &Site,
        at: Time,
        outages: &dyn Outages,
    ) -> Vec<(Fingerprint, Time)> {
        let old = std::mem::replace(self, Self::new(site));
        let predecessors = self.graph.predecessors(&old.graph);
        // Whether an operand, at any depth, may now have matches that it would have missed before.
        // Operands come before their parents.
        let mut has_wider_operand = Vec::with_capacity(predecessors.len());
        for node in &self.graph.nodes {
            let is_wider = |&id: &NodeId| {
                let within = self.graph.nodes[id].expr.limits.within;
                has_wider_operand[id]
                    || predecessors[id]
                        .is_some_and(|it| old.graph.nodes[it].expr.limits.within < within)
            };
            has_wider_operand.push(node.operands.iter().any(is_wider));
        }
        let remembered = |(id, node): (NodeId, &Node)| {
            node.look_back()?;
            let predecessor = predecessors[id].filter(|_| !has_wider_operand[id]);
            let since = predecessor.map_or(at, |id| {
                let before = &old.graph.nodes[id];
                let forgotten = (before.look_back().filter(|&it| Some(it) < node.look_back()))
                    .map_or(Time::MIN, |shorter| at - shorter);
                forgotten.max(outages.remembered_since(before.identity))
            });
            Some((node.identity, since))
        };
        let remembered = self.graph.nodes.iter().enumerate().filter_map(remembered);
        let remembered = remembered.collect();
        for rule in &self.graph.rules {
            let is_new = |&part: &NodeId| {
                let operator = &self.graph.nodes[part].expr.operator;
                predecessors[part].is_none()
                    && !matches!(
                        operator,
                        Operator::Leaf(_) | Operator::During(_) | Operator::Cooldown(_)
                    )
            };
            if rule.parts.iter().any(is_new) && old.counts.iter().any(|it| it.rule == rule.name) {
                warn!(rule = %rule.name, "a rule has changed and starts afresh; an absence that reaches back before now is `uncertain`");
            }
        }
        for (id, node) in old.graph.nodes.iter().enumerate() {
            if node.is_while()
                && !predecessors.contains(&Some(id))
                && let states @ 1.. = old.matcher.openers(id).len()
            {
                let rule = &old.graph.rules[node.used_by[0]].name;
                warn!(%rule, states, remedy = "send the events that began them again", "a `while` has changed or gone, and its open states are forgotten");
            }
        }
        self.matcher = old.matcher.carried_over(&old.graph, &self.graph, at);
        let mut old_counts: ahash::HashMap<Name, RuleCounts> = old
            .counts
            .into_iter()
            .map(|counts| (counts.rule.clone(), counts))
            .collect();
        for counts in &mut self.counts {
            if let Some(old) = old_counts.remove(&counts.rule) {
                *counts = old;
            }
        }
        remembered
    }

    /// The events that opened the windows of a node.
    fn openers(&self, node: Fingerprint) -> impl Iterator<Item = Arc<Event>> {
        let id = self.graph.nodes.iter().position(|it| it.identity == node);
        id.into_iter()
            .flat_map(|id| self.matcher.openers(id))
            .flatten()
    }

    pub fn counts(&self) -> &[RuleCounts] {
        &self.counts
    }

    /// The occurrences that are waiting in all the nodes.
    pub fn waiting(&self) -> usize {
        self.matcher.waiting()
    }

    /// A `while` waits until the end of time, which never comes.
    pub fn deadline(&self) -> Option<Time> {
        self.matcher.deadline().filter(|&time| time < Time::MAX)
    }

    /// Takes all the events of one instant, and adds what they complete to `detections`. It must
    /// be called for each instant that has events or is a [`Self::deadline`], in order.
    pub fn step(
        &mut self,
        now: Time,
        events: &[Arc<Event>],
        outages: &dyn Outages,
        detections: &mut Vec<Detection>,
    ) {
        if events.is_empty() && self.deadline().is_none_or(|deadline| deadline > now) {
            return;
        }
        self.scratch.seed_with(&self.graph, events);
        self.matcher
            .step(&self.graph, &mut self.scratch, now, outages);
        self.scratch
            .take_matches(&self.graph, |position, occurrence, events| {
                let rule = &self.graph.rules[position];
                push_with(detections, || Detection {
                    capped: self.matcher.is_capped(rule, now),
                    ..rule.detection(occurrence, events, Status::Confirmed)
                });
                self.counts[position].detections += 1;
            });
        for (node, losses) in std::mem::take(&mut self.scratch.losses) {
            self.report(node, losses, now);
        }
        self.scratch.clear();
    }

    fn report(&mut self, node: NodeId, losses: Losses, now: Time) {
        let node = &self.graph.nodes[node];
        let operator = node.expr.word();
        for &position in &node.used_by {
            let RuleCounts {
                rule,
                expired,
                dropped,
                suppressed,
                expiry_log,
                drop_log,
                ..
            } = &mut self.counts[position];
            *expired += losses.expired;
            *dropped += losses.dropped;
            *suppressed += losses.suppressed;
            if losses.expired > 0 && expiry_log.hit(now).is_some() {
                warn!(%rule, operator, expired_in_all = *expired, "a window expired unclosed and detected nothing; raise `within` if it was only slow");
            }
            if losses.dropped > 0 && drop_log.hit(now).is_some() {
                warn!(
                    %rule, operator, max_waiting = node.expr.limits.max_waiting, dropped_in_all = *dropped,
                    "a rule has reached its cap and may miss matches; join its events on a variable, shorten any `within`, or raise `max_waiting` or limits.rule_memory"
                );
            }
        }
    }
}

#[cfg(test)]
mod tests;
