//! The operators of the rule language, and what follows from their shape alone.

use std::sync::Arc;

use tagwarden_model::{Span, worded};

use super::leaf::Leaf;
use crate::Schedule;

/// A rule's bounds, which are pushed down to each of its nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub within: Span,
    pub max_waiting: usize,
}

impl Limits {
    pub(super) const NONE: Self = Self {
        within: Span::MAX,
        max_waiting: usize::MAX,
    };
}

#[derive(Clone, Debug, PartialEq)]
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
    /// unless it closes after a time. `while` is an `each` that has no `within`.
    Window {
        gives: Gives,
        closes_after: Option<Span>,
    },
    /// A rule's `during`: the occurrences of its one operand that end in the schedule.
    During(Arc<Schedule>),
    /// A rule's `cooldown`: the occurrences of its one operand, less those that end sooner than
    /// this after the last that was given with the same values.
    Cooldown(Span),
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
#[derive(Clone, Debug, PartialEq)]
pub enum Gives {
    Each,
    Every(Span),
    /// `collect`, or with a period `tally`.
    Count(Counting),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counting {
    pub period: Option<Span>,
    /// The variable of the contents whose values are counted once each.
    pub distinct: Option<usize>,
    pub min: Option<u64>,
    pub max: Option<u64>,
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
            Self::During(_) => "during",
            Self::Cooldown(_) => "cooldown",
        }
    }

    /// The same operator, less the settings that do not decide what it remembers.
    pub(super) fn without_bounds(&self) -> Self {
        let mut operator = self.clone();
        match &mut operator {
            Self::NotAfter(span) | Self::NotBefore(span) | Self::Cooldown(span) => {
                *span = Span::ZERO
            }
            Self::Window {
                gives: Gives::Count(counting),
                ..
            } => (counting.min, counting.max) = (None, None),
            _ => {}
        }
        operator
    }

    /// Whether the operator binds the variables of the operand at `position`.
    pub fn binds(&self, position: usize) -> bool {
        match self {
            Self::Leaf(_) | Self::Or | Self::And(_) | Self::Seq(_) => true,
            Self::During(_) | Self::Cooldown(_) => true,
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

    /// The least that an occurrence lasts, given the same of each operand.
    pub(super) fn shortest(&self, operands: &[Span]) -> Span {
        const GAP: Span = Span::from_micros(1);
        let of = |position: usize| operands[position];
        match self {
            Self::Leaf(_)
            | Self::Window {
                gives: Gives::Every(_),
                ..
            } => Span::ZERO,
            Self::Or => (0..operands.len()).map(of).min().unwrap_or_default(),
            Self::During(_) | Self::Cooldown(_) => of(0),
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

    /// The most that an occurrence lasts, given the same of each operand.
    pub(super) fn longest(&self, operands: &[Span]) -> Span {
        match self {
            Self::Leaf(_)
            | Self::Window {
                gives: Gives::Every(_),
                ..
            } => Span::ZERO,
            Self::Or => operands.iter().copied().max().unwrap_or_default(),
            Self::NotBefore(_)
            | Self::Window {
                gives: Gives::Each, ..
            } => operands[1],
            Self::During(_) | Self::Cooldown(_) => operands[0],
            Self::NotAfter(wait) => operands[0] + *wait,
            Self::And(_) | Self::Seq(_) | Self::NotBetween(_) | Self::Window { .. } => Span::MAX,
        }
    }
}
