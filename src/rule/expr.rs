//! A rule with its names resolved: a tree of operators over leaves.
//!
//! Inside a node, variables are numbered slots. Those that the node binds come first, in order of
//! appearance, so that trees which differ only in their variables' names have one fingerprint.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::Leaf;
use crate::model::{Name, Span, worded};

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
}

/// Equal for nodes that always have the same occurrences, in any rule of any configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of(shape: &impl Serialize) -> Self {
        Self(xxh3_128(
            &postcard::to_stdvec(shape).expect("a shape can be written to memory"),
        ))
    }
}

#[derive(Debug)]
pub struct Operand {
    pub expr: Arc<Expr>,
    /// The slot of each variable that the operand binds.
    pub slots: Vec<usize>,
}

/// A rule's bounds, which are pushed down to each of its nodes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limits {
    pub within: Span,
    pub max_waiting: usize,
}

impl Limits {
    const NONE: Self = Self {
        within: Span::MAX,
        max_waiting: usize::MAX,
    };
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Operator {
    Leaf(Leaf),
    Or,
    And(Context),
    Seq(Context),
    /// `not(a, b, c)`
    NotBetween(Context),
    /// `not(a, b, 30s)`, with operands `a` and `b`.
    NotAfter(Span),
    /// `not(30s, b, c)`, with operands `b` and `c`.
    NotBefore(Span),
    /// The operands are the opener, then the contents unless it is `every`, then the closer
    /// unless it closes after a time.
    Window {
        gives: Gives,
        closes_after: Option<Span>,
    },
}

worded! {
    /// Whom a new occurrence pairs with.
    pub enum Context {
        Sequence = "sequence",
        Conjunction = "conjunction",
        Duration = "duration",
    }
}

/// What a window makes of its contents.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Gives {
    Each,
    Every(Span),
    /// `collect`, or with a period `tally`.
    Count(Counting),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Counting {
    pub period: Option<Span>,
    /// The variable of the contents whose values are counted once each.
    pub distinct: Option<usize>,
    pub min: Option<u64>,
    pub max: Option<u64>,
}

/// `case` for `case:a`. Different variables of one family are different objects.
pub fn family(variable: &str) -> &str {
    variable
        .split_once(':')
        .map_or(variable, |(family, _)| family)
}

impl Operator {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Leaf(_) => "event",
            Self::Or => "or",
            Self::And(_) => "and",
            Self::Seq(_) => "seq",
            Self::NotBetween(_) | Self::NotAfter(_) | Self::NotBefore(_) => "not",
            Self::Window {
                gives: Gives::Each, ..
            } => "each",
            Self::Window {
                gives: Gives::Every(_),
                ..
            } => "every",
            Self::Window {
                gives: Gives::Count(Counting { period: None, .. }),
                ..
            } => "collect",
            Self::Window {
                gives: Gives::Count(_),
                ..
            } => "tally",
        }
    }

    /// Whether the operator binds the variables of the operand at `position`.
    pub fn binds(&self, position: usize) -> bool {
        match self {
            Self::Leaf(_) | Self::Or | Self::And(_) | Self::Seq(_) => true,
            Self::NotBetween(_)
            | Self::NotAfter(_)
            | Self::Window {
                gives: Gives::Count(_),
                ..
            } => position != 1,
            Self::NotBefore(_) => position == 1,
            Self::Window {
                gives: Gives::Each, ..
            } => position <= 1,
            Self::Window {
                gives: Gives::Every(_),
                ..
            } => position == 0,
        }
    }

    /// Whether every occurrence includes one of the operand at `position`.
    pub fn needs(&self, position: usize) -> bool {
        *self != Self::Or && self.binds(position)
    }

    fn shortest(&self, operands: &[Arc<Expr>]) -> Span {
        const GAP: Span = Span::from_micros(1);
        let of = |position: usize| operands[position].shortest;
        match self {
            Self::Leaf(_)
            | Self::Window {
                gives: Gives::Every(_),
                ..
            } => Span::ZERO,
            Self::Or => (0..operands.len()).map(of).min().unwrap_or_default(),
            Self::And(_) => of(0).max(of(1)),
            Self::NotBefore(_)
            | Self::Window {
                gives: Gives::Each, ..
            } => of(1),
            Self::NotAfter(wait)
            | Self::Window {
                closes_after: Some(wait),
                ..
            } => of(0) + *wait,
            Self::Seq(_) | Self::NotBetween(_) | Self::Window { .. } => {
                of(0) + GAP + of(operands.len() - 1)
            }
        }
    }

    fn longest(&self, operands: &[Arc<Expr>]) -> Span {
        match self {
            Self::Leaf(_)
            | Self::Window {
                gives: Gives::Every(_),
                ..
            } => Span::ZERO,
            Self::Or => operands
                .iter()
                .map(|operand| operand.longest)
                .max()
                .unwrap_or_default(),
            Self::NotBefore(_)
            | Self::Window {
                gives: Gives::Each, ..
            } => operands[1].longest,
            Self::NotAfter(wait) => operands[0].longest + *wait,
            Self::And(_) | Self::Seq(_) | Self::NotBetween(_) | Self::Window { .. } => Span::MAX,
        }
    }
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
        let (shortest, longest) = (operator.shortest(&operands), operator.longest(&operands));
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
        let wiring: Vec<_> = operands
            .iter()
            .map(|operand| (operand.expr.fingerprint, &operand.slots))
            .collect();
        let fingerprint = Fingerprint::of(&(&operator, wiring, bound, families, limits));
        Arc::new(Self {
            fingerprint,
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
