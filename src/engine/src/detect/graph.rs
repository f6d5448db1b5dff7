//! The parse graph: rules' trees with their equal parts merged.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{HashMap, HashSet};
use tagwarden_model::{Detection, Event, Name, Severity, Span, Status};
use tagwarden_site::rule::{Expr, Fingerprint, Key, Operator};
use tagwarden_site::{Partition, Rule, Site};

use super::index::Index;
use super::message::Wording;
use super::occurrence::Occurrence;
use super::operator::{self, Plan};
use super::outages::Lookout;
use super::partition::Share;

/// A position in [`Graph::nodes`]. A node comes after all its operands.
pub(super) type NodeId = usize;

#[derive(Debug, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) rules: Vec<Root>,
    pub(super) index: Index,
    /// The most bytes that may wait in one matcher, and that the matches of one instant may take.
    pub(super) most_bytes: usize,
}

#[derive(Debug)]
pub(super) struct Node {
    /// As the first rule to use the node wrote it.
    pub expr: Arc<Expr>,
    /// Nodes with the same identity are one node, and it names their state when that is stored.
    pub identity: Fingerprint,
    /// The same, less its bounds.
    pub shape: Fingerprint,
    /// Absent in a leaf.
    pub plan: Option<Box<dyn Plan>>,
    pub operands: Vec<NodeId>,
    pub parents: Vec<NodeId>,
    /// The positions of the rules whose matches are this node's occurrences.
    pub completes: Vec<usize>,
    /// The positions of all the rules that it is part of.
    pub used_by: Vec<usize>,
    lookouts: Vec<Lookout>,
}

/// A rule's place in the graph.
#[derive(Debug)]
pub(super) struct Root {
    pub name: Name,
    pub node: NodeId,
    /// Every node that it is made of.
    pub parts: Vec<NodeId>,
    /// How long the loss of one occurrence can bear on its matches.
    pub memory: Span,
    /// For how long after such a loss its matches are marked.
    pub capped_for: Span,
    /// The names and positions of its variables, sorted by name.
    variables: Vec<(Name, usize)>,
    severity: Option<Severity>,
    wording: Option<Wording>,
}

impl Graph {
    pub fn new<'a>(site: &Site, rules: impl IntoIterator<Item = &'a Rule>) -> Self {
        let mut graph = Self {
            most_bytes: site.rule_memory,
            ..Self::default()
        };
        let mut known = HashMap::default();
        for rule in rules {
            let split = site
                .partition()
                .map(|partition| (partition, Key::of(&rule.expr)));
            let node = graph.add_node(&rule.expr, split.as_ref(), site, &mut known);
            graph.add_root(rule, node, site);
        }
        graph
    }

    /// For each node, the one in `old` whose memory it takes over: its equal, or else one that has
    /// gone and differed only in its bounds.
    pub(super) fn predecessors(&self, old: &Self) -> Vec<Option<NodeId>> {
        let kept = HashSet::from_iter(self.nodes.iter().map(|node| node.identity));
        let (mut equal, mut alike) = (HashMap::default(), HashMap::default());
        for (id, node) in old.nodes.iter().enumerate() {
            match kept.contains(&node.identity) {
                true => equal.insert(node.identity, id),
                false => alike.insert(node.shape, id),
            };
        }
        let predecessor = |node: &Node| equal.get(&node.identity).or(alike.get(&node.shape));
        self.nodes
            .iter()
            .map(|it| predecessor(it).copied())
            .collect()
    }

    fn add_node(
        &mut self,
        expr: &Arc<Expr>,
        split: Option<&(Partition, Key)>,
        site: &Site,
        known: &mut HashMap<Fingerprint, NodeId>,
    ) -> NodeId {
        // Equal subtrees see different events if their rules are split by different keys.
        let share = split.map(|(partition, key)| Share {
            partition: *partition,
            key: key.positions_in(expr),
        });
        let [identity, shape] = [expr.fingerprint, expr.shape].map(|whole| {
            share.as_ref().map_or(whole, |share| {
                let Partition { number, count } = share.partition;
                whole.in_partition(number, count, &share.key)
            })
        });
        if let Some(&id) = known.get(&identity) {
            return id;
        }
        let operands: Vec<NodeId> = expr
            .operands
            .iter()
            .map(|operand| self.add_node(&operand.expr, split, site, known))
            .collect();
        let id = self.nodes.len();
        known.insert(identity, id);
        for &operand in &operands {
            self.nodes[operand].parents.push(id);
        }
        if let Operator::Leaf(leaf) = &expr.operator {
            self.index.add(id, leaf, share, site);
        }
        let lookouts: Vec<&[Lookout]> = operands
            .iter()
            .map(|&operand| self.nodes[operand].lookouts.as_slice())
            .collect();
        self.nodes.push(Node {
            expr: Arc::clone(expr),
            identity,
            shape,
            plan: operator::plan(expr, &lookouts),
            lookouts: Lookout::all_of(expr, lookouts.iter().copied()),
            operands,
            parents: Vec::new(),
            completes: Vec::new(),
            used_by: Vec::new(),
        });
        id
    }

    fn add_root(&mut self, rule: &Rule, node: NodeId, site: &Site) {
        let position = self.rules.len();
        self.nodes[node].completes.push(position);
        let mut parts = Vec::new();
        let mut unvisited = BTreeSet::from([node]);
        while let Some(part) = unvisited.pop_last() {
            self.nodes[part].used_by.push(position);
            unvisited.extend(&self.nodes[part].operands);
            parts.push(part);
        }
        let bounds = parts
            .iter()
            .map(|&part| self.nodes[part].expr.limits.within)
            .filter(|&within| within != Span::MAX);
        // An occurrence is lost up to one bound before its match would end, and that match could
        // have been the first operand of another.
        let memory = bounds.max().unwrap_or_default().times(2);
        // What a `while` loses is lost for good, but a mark that never went would tell nothing.
        let has_while = parts.iter().any(|&part| self.nodes[part].is_while());
        let capped_for = memory.max(Span::from_secs(if has_while { 86_400 } else { 0 }));
        let mut variables: Vec<(Name, usize)> =
            rule.expr.binds().iter().cloned().zip(0..).collect();
        variables.sort();
        self.rules.push(Root {
            name: rule.name.clone(),
            node,
            parts,
            memory,
            capped_for,
            variables,
            severity: rule.severity,
            wording: rule.message.clone().map(|message| Wording {
                message,
                catalog: Arc::clone(&site.catalog),
            }),
        });
    }
}

impl Node {
    pub fn is_while(&self) -> bool {
        self.expr.word() == "while"
    }

    /// How far back it looks for an absence, if it is `not(30s, b, c)`.
    pub fn look_back(&self) -> Option<Span> {
        match self.expr.operator {
            Operator::NotBefore(look_back) => Some(look_back),
            _ => None,
        }
    }
}

impl Root {
    /// The `evidence` is a copy of the occurrence's events, or has been taken out of it.
    #[inline]
    pub fn detection(
        &self,
        occurrence: &Occurrence,
        mut evidence: Vec<Arc<Event>>,
        status: Status,
    ) -> Detection {
        evidence.sort_by_key(|event| event.time);
        // For the record that is about to be written.
        evidence.iter().for_each(|it| it.preload_values());
        Detection {
            rule: self.name.clone(),
            status,
            confirms: None,
            start: occurrence.start,
            end: occurrence.end,
            bindings: self
                .variables
                .iter()
                .map(|(name, position)| (name.clone(), occurrence.values[*position].shown()))
                .collect(),
            count: occurrence.counts.as_ref().map(|counts| counts.total),
            periods: occurrence
                .counts
                .as_ref()
                .and_then(|counts| counts.periods.clone()),
            severity: self.severity,
            message: (self.wording.as_ref()).map(|it| it.fill(occurrence, &evidence)),
            evidence,
            evidence_omitted: occurrence.evidence.omitted,
            uncertain: occurrence.evidence.uncertain,
            capped: false,
        }
    }
}
