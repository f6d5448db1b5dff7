//! The rule language: from the text of `when` to an [`Expr`] with every name checked.
//!
//! `docs/rules.md` says what rules mean, and `detect` runs them.

mod comparison;
mod expr;
mod fingerprint;
mod key;
mod leaf;
mod lint;
mod operator;
mod primitive;
mod resolve;
pub mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use comparison::{Comparator, Comparison, NotANumber, Number, Side, number};
pub use expr::*;
pub use fingerprint::Fingerprint;
pub use key::Key;
pub use leaf::*;
pub use operator::*;
pub use primitive::Vocabulary;
pub use primitive::recorded_events;
pub use resolve::{Draft, resolve_all};

/// Something wrong with a rule, or suspect in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    /// Byte offsets in the rule's text.
    pub at: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Flaw {
    fn new(at: &Range<usize>, message: impl Into<String>) -> Self {
        Self {
            at: at.clone(),
            message: message.into(),
            help: None,
        }
    }

    fn help(self, help: impl Into<Option<String>>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }
}

/// The deepest that a rule may nest, counting the rules that it names. `seq(a, b, c)` is two deep.
const MAX_DEPTH: usize = 100;

fn too_deep(at: &Range<usize>) -> Flaw {
    Flaw::new(at, format!("the rule is nested more than {MAX_DEPTH} deep"))
}
