//! Runs a graph, one instant at a time.
//!
//! Within an instant, nodes run in the order of their ids, so each has all its operands'
//! occurrences before it. Only nodes that have input or a timer due run at all.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use tagwarden_format::{Load, Save, v2};
use tagwarden_model::preload::push_with;
use tagwarden_model::{Event, Time};

use super::graph::{Graph, Node, NodeId, Root};
use super::occurrence::Occurrence;
use super::operator::{AnyMemory, Losses, Turn};
use super::outages::Outages;

/// What the nodes of a graph remember.
#[derive(Clone, Debug, Default)]
pub(super) struct Matcher {
    /// By node, and absent until a node first needs it.
    nodes: Vec<Option<Box<NodeState>>>,
    timers: BTreeSet<(Time, NodeId)>,
    last_capped: Option<Time>,
    /// Of all that waits.
    weight: usize,
}

#[derive(Clone, Debug)]
struct NodeState {
    memory: Box<dyn AnyMemory>,
    /// Its entry in `timers`. It may be early, which costs a wasted turn and saves moving it.
    timer: Option<Time>,
    last_capped: Option<Time>,
}

impl NodeState {
    fn save(&self) -> v2::NodeState {
        v2::NodeState {
            memory: self.memory.save(),
            timer: Save::save(&self.timer),
            last_capped: Save::save(&self.last_capped),
        }
    }

    fn restore(node: &Node, stored: v2::NodeState) -> Option<Self> {
        Some(Self {
            memory: node.plan.as_ref()?.memory(stored.memory),
            timer: stored.timer.load(),
            last_capped: stored.last_capped.load(),
        })
    }
}

/// The occurrences of the instant in hand. One serves any number of matchers of its graph.
#[derive(Debug)]
pub(super) struct Scratch {
    /// By node, in order of start.
    occurrences: Vec<Vec<Occurrence>>,
    due: BinaryHeap<Reverse<NodeId>>,
    /// The nodes that have occurrences, in order.
    fired: Vec<NodeId>,
    pub losses: Vec<(NodeId, Losses)>,
}

impl Scratch {
    pub fn new(graph: &Graph) -> Self {
        Self {
            occurrences: vec![Vec::new(); graph.nodes.len()],
            due: BinaryHeap::new(),
            fired: Vec::new(),
            losses: Vec::new(),
        }
    }

    /// Gives a leaf an occurrence for the next step.
    #[inline]
    pub fn seed(&mut self, leaf: NodeId, occurrence: Occurrence) {
        if self.occurrences[leaf].is_empty() {
            self.due.push(Reverse(leaf));
        }
        push_with(&mut self.occurrences[leaf], || occurrence);
    }

    /// The same for each leaf that any of some events is an occurrence of.
    #[inline]
    pub fn seed_with(&mut self, graph: &Graph, events: &[Arc<Event>]) {
        graph.index.for_each_candidate(events, |binder, event| {
            let occurrences = &mut self.occurrences[binder.leaf];
            let was_empty = occurrences.is_empty();
            binder.bind(event, occurrences);
            if was_empty && !occurrences.is_empty() {
                self.due.push(Reverse(binder.leaf));
            }
        });
    }

    /// The matches of the last step, each with its rule's position.
    pub fn matches<'a>(
        &'a self,
        graph: &'a Graph,
    ) -> impl Iterator<Item = (usize, &'a Occurrence)> {
        let rules = self.fired.iter().flat_map(|&id| {
            graph.nodes[id]
                .completes
                .iter()
                .map(move |&rule| (rule, id))
        });
        rules.flat_map(|(rule, id)| {
            self.occurrences[id]
                .iter()
                .map(move |occurrence| (rule, occurrence))
        })
    }

    /// The same with their events, which the last rule of a node takes rather than copies.
    #[inline]
    pub fn take_matches(
        &mut self,
        graph: &Graph,
        mut take: impl FnMut(usize, &Occurrence, Vec<Arc<Event>>),
    ) {
        for &id in &self.fired {
            let rules = &graph.nodes[id].completes;
            for rule in rules {
                for occurrence in &mut self.occurrences[id] {
                    let events = match rules.last() == Some(rule) {
                        true => occurrence.evidence.events.drain(..).collect(),
                        false => occurrence.evidence.events.to_vec(),
                    };
                    take(*rule, occurrence, events);
                }
            }
        }
    }

    pub fn clear(&mut self) {
        const KEPT: usize = 1024;
        for id in self.fired.drain(..) {
            self.occurrences[id].clear();
            self.occurrences[id].shrink_to(KEPT);
        }
        self.losses.clear();
    }
}

impl Matcher {
    pub fn new(graph: &Graph) -> Self {
        Self {
            nodes: vec![None; graph.nodes.len()],
            ..Self::default()
        }
    }

    /// The state of each node of its graph that has any.
    pub fn save(&self) -> impl Iterator<Item = Option<v2::NodeState>> {
        self.nodes.iter().map(|state| Some(state.as_ref()?.save()))
    }

    /// `stored` has an entry for each node of `graph`.
    pub fn restore(graph: &Graph, stored: impl IntoIterator<Item = Option<v2::NodeState>>) -> Self {
        let mut stored = stored.into_iter();
        let restore = |node| Some(NodeState::restore(node, stored.next()??)?.into());
        Self::of(graph.nodes.iter().map(restore).collect())
    }

    /// The matcher for `new`, in which each node has the state of its predecessor in `old`. One
    /// whose bounds have changed gets a turn `at`, to set its timer by them.
    pub fn carried_over(mut self, old: &Graph, new: &Graph, at: Time) -> Self {
        let inherit = |(node, predecessor): (&Node, Option<NodeId>)| {
            let predecessor = predecessor?;
            if old.nodes[predecessor].identity == node.identity {
                return self.nodes[predecessor].take();
            }
            let mut state = self.nodes[predecessor].clone()?;
            state.timer = Some(at);
            Some(state)
        };
        Self::of(
            new.nodes
                .iter()
                .zip(new.predecessors(old))
                .map(inherit)
                .collect(),
        )
    }

    fn of(nodes: Vec<Option<Box<NodeState>>>) -> Self {
        Self {
            timers: nodes
                .iter()
                .zip(0..)
                .filter_map(|(state, id)| Some((state.as_ref()?.timer?, id)))
                .collect(),
            last_capped: nodes
                .iter()
                .flatten()
                .filter_map(|state| state.last_capped)
                .max(),
            weight: nodes.iter().flatten().map(|it| it.memory.weight()).sum(),
            nodes,
        }
    }

    /// This matcher as good as new, if nothing is waiting in it and it has never been capped.
    pub fn into_spare(mut self) -> Option<Self> {
        if self.last_capped.is_some() || self.waiting() > 0 {
            return None;
        }
        // Unlike `clear`, this keeps their room.
        while self.timers.pop_first().is_some() {}
        for node in &mut self.nodes {
            node.take_if(|state| !state.memory.is_reusable());
            node.iter_mut().for_each(|state| state.timer = None);
        }
        Some(self)
    }

    /// For each window that is open at a node, the events that opened it.
    pub fn openers(&self, node: NodeId) -> Vec<Vec<Arc<Event>>> {
        let lanes = self.nodes[node]
            .iter()
            .flat_map(|state| state.memory.save().lanes);
        lanes
            .filter_map(|lane| Some(lane.open?.opener.evidence.events.load()))
            .collect()
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn waiting(&self) -> usize {
        self.nodes
            .iter()
            .flatten()
            .map(|state| state.memory.len())
            .sum()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Whether a part of the rule reached its cap recently enough to bear on a match that ends `now`.
    pub fn is_capped(&self, rule: &Root, now: Time) -> bool {
        let is_recent = |time: Option<Time>| time.is_some_and(|time| now - time <= rule.capped_for);
        is_recent(self.last_capped)
            && rule
                .parts
                .iter()
                .filter_map(|&part| self.nodes[part].as_ref())
                .any(|state| is_recent(state.last_capped))
    }

    /// Runs the instant `now`, from the leaves seeded in `scratch` and the timers that are due.
    pub fn step(&mut self, graph: &Graph, scratch: &mut Scratch, now: Time, outages: &dyn Outages) {
        while let Some(&(_, id)) = self.timers.first().filter(|(time, _)| *time <= now) {
            self.timers.pop_first();
            if let Some(state) = &mut self.nodes[id] {
                state.timer = None;
            }
            scratch.due.push(Reverse(id));
        }
        let (mut previous, mut room) = (None, graph.most_bytes / 2);
        while let Some(Reverse(id)) = scratch.due.pop() {
            if previous.replace(id) == Some(id) {
                continue;
            }
            self.run(graph, id, scratch, now, outages, &mut room);
            if self.weight > graph.most_bytes {
                self.shed(graph.most_bytes, now, scratch);
            }
            let occurrences = &mut scratch.occurrences[id];
            if !occurrences.is_empty() {
                // Stable, since among equal starts the operators have already kept hash order out.
                occurrences.sort_by_key(|occurrence| occurrence.start);
                scratch
                    .due
                    .extend(graph.nodes[id].parents.iter().copied().map(Reverse));
                scratch.fired.push(id);
            }
        }
    }

    /// Gives up the oldest of what waits at the heaviest nodes, until there is a little room.
    fn shed(&mut self, most_bytes: usize, now: Time, scratch: &mut Scratch) {
        let wanted = most_bytes - most_bytes / 64;
        while self.weight > wanted {
            let states =
                (self.nodes.iter_mut().enumerate()).filter_map(|(id, it)| Some((id, it.as_mut()?)));
            let Some((id, state)) = states.max_by_key(|(_, it)| it.memory.weight()) else {
                return;
            };
            let (before, mut losses) = (state.memory.weight(), Losses::default());
            let kept = before.saturating_sub(self.weight - wanted).max(before / 2);
            while state.memory.weight() > kept {
                state.memory.drop_oldest();
                losses.dropped += 1;
            }
            state.memory.compact();
            self.weight -= before - state.memory.weight();
            (state.last_capped, self.last_capped) = (Some(now), Some(now));
            scratch.losses.push((id, losses));
        }
    }

    fn run(
        &mut self,
        graph: &Graph,
        id: NodeId,
        scratch: &mut Scratch,
        now: Time,
        outages: &dyn Outages,
        room: &mut usize,
    ) {
        let node = &graph.nodes[id];
        let Some(plan) = &node.plan else {
            return;
        };
        let state = self.nodes[id].get_or_insert_with(|| {
            Box::new(NodeState {
                memory: plan.memory(v2::Memory::default()),
                timer: None,
                last_capped: None,
            })
        });
        let left = &graph.nodes[node.operands[0]];
        let is_given = left.parents.len() + left.completes.len() == 1 && plan.keeps_lefts();
        let mut own_lefts = Vec::new();
        if is_given {
            std::mem::swap(&mut own_lefts, &mut scratch.occurrences[node.operands[0]]);
        }
        let (below, from_here) = scratch.occurrences.split_at_mut(id);
        let mut turn = Turn {
            now,
            limits: node.expr.limits,
            outages,
            operands: &node.operands,
            below,
            own_lefts: &mut own_lefts,
            made: &mut from_here[0],
            room,
            completes: node.completes.len(),
            remembers_since: (node.look_back())
                .map_or(Time::MIN, |_| outages.remembered_since(node.identity)),
            losses: Losses::default(),
        };
        let before = state.memory.weight();
        let deadline = plan.run(&mut *state.memory, &mut turn);
        state.memory.compact();
        self.weight = self.weight - before + state.memory.weight();

        if let Some(deadline) = deadline
            .filter(|&deadline| deadline > now && state.timer.is_none_or(|timer| deadline < timer))
        {
            if let Some(later) = state.timer.replace(deadline) {
                self.timers.remove(&(later, id));
            }
            self.timers.insert((deadline, id));
        }
        if turn.losses.dropped > 0 {
            state.last_capped = Some(now);
            self.last_capped = Some(now);
        }
        if turn.losses != Losses::default() {
            scratch.losses.push((id, turn.losses));
        }
        if is_given {
            scratch.occurrences[node.operands[0]] = own_lefts;
        }
    }
}
