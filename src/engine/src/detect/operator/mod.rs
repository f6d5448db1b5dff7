//! The operators. Each has a plan, worked out once from its variables, and a memory.
//!
//! All of them keep to one principle: an operator runs on its own for every assignment of the
//! variables that it binds, and an occurrence takes part in every assignment that it agrees with.

mod absence;
mod count;
mod lanes;
mod or;
mod pair;
mod window;

use serde::{Deserialize, Serialize};
use tagwarden_model::Time;
use tagwarden_site::rule::{Expr, Limits, Operator};

use self::absence::{NotAfter, NotBefore};
use self::or::Or;
use self::pair::Pair;
use self::window::Window;
use super::graph::NodeId;
use super::matcher::Losses;
use super::occurrence::Occurrence;
use super::outages::{Blindness, Lookout, Outages};
use super::store::Store;

#[derive(Debug)]
pub(super) enum Plan {
    Leaf,
    Or(Or),
    Pair(Box<Pair>),
    NotAfter(NotAfter),
    NotBefore(NotBefore),
    Window(Box<Window>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Memory {
    None,
    Pair(Box<pair::Memory>),
    Occurrences(Box<Store<Occurrence>>),
    Window(Box<window::Memory>),
}

impl Plan {
    /// `lookouts` has an entry for each operand.
    pub fn new(node: &Expr, lookouts: &[&[Lookout]]) -> Self {
        let blindness = |position: usize| match node.operands.get(position) {
            Some(operand) => Blindness::of(node, operand, lookouts[position]),
            None => Blindness::default(),
        };
        match &node.operator {
            Operator::Leaf(_) => Self::Leaf,
            Operator::Or => Self::Or(Or::new(node)),
            Operator::And(context) | Operator::Seq(context) | Operator::NotBetween(context) => {
                Self::Pair(Pair::new(node, *context, blindness(1)).into())
            }
            Operator::NotAfter(wait) => Self::NotAfter(NotAfter::new(node, *wait, blindness(1))),
            Operator::NotBefore(look_back) => {
                Self::NotBefore(NotBefore::new(node, *look_back, blindness(0)))
            }
            Operator::Window {
                gives,
                closes_after,
            } => Self::Window(Window::new(node, gives, *closes_after, blindness(1)).into()),
        }
    }

    pub fn memory(&self) -> Memory {
        match self {
            Self::Leaf | Self::Or(_) => Memory::None,
            Self::Pair(plan) => Memory::Pair(plan.memory().into()),
            Self::NotAfter(plan) => Memory::Occurrences(plan.memory().into()),
            Self::NotBefore(plan) => Memory::Occurrences(plan.memory().into()),
            Self::Window(plan) => Memory::Window(plan.memory().into()),
        }
    }

    /// Takes the node's turn, and returns when it needs another even if it gets no input.
    pub fn run(&self, memory: &mut Memory, turn: &mut Turn<'_>) -> Option<Time> {
        match (self, memory) {
            (Self::Pair(plan), Memory::Pair(memory)) => plan.run(memory, turn),
            (Self::NotAfter(plan), Memory::Occurrences(memory)) => plan.run(memory, turn),
            (Self::NotBefore(plan), Memory::Occurrences(memory)) => plan.run(memory, turn),
            (Self::Window(plan), Memory::Window(memory)) => plan.run(memory, turn),
            (Self::Or(plan), _) => {
                plan.run(turn);
                None
            }
            _ => unreachable!("leaves take no turn, and a node's memory is made by its plan"),
        }
    }
}

impl Memory {
    pub fn len(&self) -> usize {
        match self {
            Self::None => 0,
            Self::Pair(memory) => memory.len(),
            Self::Occurrences(store) => store.len(),
            Self::Window(memory) => memory.len(),
        }
    }
}

/// One node's part of one instant. Every occurrence, given or made, ends `now`.
pub(super) struct Turn<'a> {
    pub now: Time,
    pub limits: Limits,
    pub outages: &'a dyn Outages,
    pub operands: &'a [NodeId],
    /// The occurrences of all the nodes before this one.
    pub below: &'a [Vec<Occurrence>],
    pub made: &'a mut Vec<Occurrence>,
    pub losses: Losses,
}

impl<'a> Turn<'a> {
    /// An operand's occurrences in order of start. Those of a named rule with a looser bound may
    /// be too long for this one, and are left out.
    fn given(&self, operand: usize) -> &'a [Occurrence] {
        let all = &self.below[self.operands[operand]];
        &all[all.partition_point(|occurrence| occurrence.length() > self.limits.within)..]
    }

    /// Whether the cap leaves room to make another occurrence. If not, one is counted as dropped.
    fn has_room(&mut self) -> bool {
        let has_room = self.made.len() < self.limits.max_waiting;
        self.losses.dropped += u64::from(!has_room);
        has_room
    }

    fn make(&mut self, occurrence: Occurrence) {
        if self.has_room() {
            self.made.push(occurrence);
        }
    }

    /// Reclaims the entries that ended before `time`, then the oldest of any beyond the cap.
    fn trim(&mut self, store: &mut Store<Occurrence>, time: Time) {
        while store.pop_ended_before(time).is_some() {}
        while store.len() > self.limits.max_waiting {
            store.pop_oldest();
            self.losses.dropped += 1;
        }
    }
}
