//! A rule with its names resolved: a tree of operators over leaves.
//!
//! Inside a node, variables are numbered slots. Those that the node binds come first, in order of
//! appearance, so that trees which differ only in their variables' names have one fingerprint.

use std::sync::Arc;

use ahash::HashSet;
use tagwarden_model::{Name, Span};

use super::fingerprint::Fingerprint;
use super::leaf::Leaf;
use super::operator::{Limits, Operator};

#[derive(Debug)]
pub struct Expr {
    pub operator: Operator,
    pub operands: Vec<Operand>,
    /// The variable in each slot, as written.
    pub variables: Vec<Name>,
    /// How many of the variables the node binds. The rest mean "any".
    pub bound: usize,
    pub limits: Limits,
    /// Bounds on how long an occurrence lasts.
    pub shortest: Span,
    pub longest: Span,
    pub depth: usize,
    pub fingerprint: Fingerprint,
    /// Equal for nodes that differ only in bounds, so that what one remembers suits the other.
    pub shape: Fingerprint,
}

#[derive(Debug)]
pub struct Operand {
    pub expr: Arc<Expr>,
    /// The slot of each variable that the operand binds.
    pub slots: Vec<usize>,
}

/// `case` for `case:a`. Different variables of one family are different objects.
pub fn family(variable: &str) -> &str {
    variable
        .split_once(':')
        .map_or(variable, |(family, _)| family)
}

impl Expr {
    pub fn leaf(leaf: Leaf, variables: Vec<Name>) -> Arc<Self> {
        Self::assemble(
            Operator::Leaf(leaf),
            Vec::new(),
            variables.len(),
            variables,
            Limits::NONE,
        )
    }

    pub fn node(operator: Operator, operands: Vec<Arc<Self>>, limits: Limits) -> Arc<Self> {
        let is_bound = |variable: &Name| {
            let mut binders = operands
                .iter()
                .enumerate()
                .filter(|(position, _)| operator.binds(*position));
            let has = |(_, operand): (usize, &Arc<Self>)| operand.binds().contains(variable);
            if operator == Operator::Or {
                binders.all(has)
            } else {
                binders.any(has)
            }
        };
        let mut variables: Vec<Name> = Vec::new();
        for variable in operands.iter().flat_map(|operand| operand.binds()) {
            if !variables.contains(variable) {
                variables.push(variable.clone());
            }
        }
        variables.sort_by_cached_key(|variable| !is_bound(variable));
        let bound = variables.partition_point(is_bound);
        Self::assemble(operator, operands, bound, variables, limits)
    }

    fn assemble(
        operator: Operator,
        operands: Vec<Arc<Self>>,
        bound: usize,
        variables: Vec<Name>,
        mut limits: Limits,
    ) -> Arc<Self> {
        let shortest = operator.shortest(&Vec::from_iter(operands.iter().map(|it| it.shortest)));
        let longest = operator.longest(&Vec::from_iter(operands.iter().map(|it| it.longest)));
        if operator == Operator::Or && longest <= limits.within {
            // The bound changes nothing here, and would only keep equal nodes apart.
            limits.within = Span::MAX;
        }
        let slot_of = |variable: &Name| variables.iter().position(|known| known == variable);
        let operands: Vec<Operand> = operands
            .into_iter()
            .map(|expr| Operand {
                slots: expr.binds().iter().filter_map(slot_of).collect(),
                expr,
            })
            .collect();

        let first_of_family = |variable: &Name| {
            variables
                .iter()
                .position(|known| family(known) == family(variable))
        };
        let families: Vec<_> = variables.iter().map(first_of_family).collect();
        let digest = |operator: &Operator, of_operand: fn(&Self) -> Fingerprint, limits| {
            let wiring = (operands.iter()).map(|it| (of_operand(&it.expr), it.slots.as_slice()));
            Fingerprint::of_node(operator, &Vec::from_iter(wiring), bound, &families, limits)
        };
        Arc::new(Self {
            fingerprint: digest(&operator, |it| it.fingerprint, limits),
            shape: digest(&operator.without_bounds(), |it| it.shape, Limits::NONE),
            depth: operands
                .iter()
                .map(|operand| operand.expr.depth + 1)
                .max()
                .unwrap_or(0),
            shortest,
            longest: longest.min(limits.within),
            operator,
            operands,
            variables,
            bound,
            limits,
        })
    }

    /// The operator's word in rules.
    pub fn word(&self) -> &'static str {
        match self.operator.word() {
            "each" if self.limits.within == Span::MAX => "while",
            word => word,
        }
    }

    /// The leaves whose events can be the evidence for what the node binds, each once.
    pub fn binding_leaves(&self) -> Vec<&Leaf> {
        let (mut unvisited, mut seen, mut leaves) = (vec![self], HashSet::default(), Vec::new());
        while let Some(node) = unvisited.pop() {
            if !seen.insert(node.fingerprint) {
                continue;
            }
            if let Operator::Leaf(leaf) = &node.operator {
                leaves.push(leaf);
            }
            let operands = node.operands.iter().enumerate();
            let binders = operands.filter(|(position, _)| node.operator.binds(*position));
            unvisited.extend(binders.map(|(_, operand)| &*operand.expr));
        }
        leaves
    }

    /// The variables that an occurrence has values for.
    pub fn binds(&self) -> &[Name] {
        &self.variables[..self.bound]
    }

    /// Whether two slots must hold different objects. Two that both mean "any" need not.
    pub fn must_differ(&self, left: usize, right: usize) -> bool {
        left != right
            && left.min(right) < self.bound
            && family(&self.variables[left]) == family(&self.variables[right])
    }
}
