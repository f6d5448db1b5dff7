//! A rule's key: the variables that every one of its events has. Events with different values for
//! them can never meet in a match, so each value can be matched on its own.

use ahash::HashMap;

use super::{Expr, Fingerprint};

/// For each node of a rule, the positions of the key among its values.
pub struct Key(Vec<HashMap<Fingerprint, usize>>);

impl Key {
    pub fn of(rule: &Expr) -> Self {
        let traced = |variable| {
            let mut positions = HashMap::default();
            trace(rule, variable, &mut positions).then_some(positions)
        };
        Self((0..rule.bound).filter_map(traced).collect())
    }

    /// Then all the rule's events have to be seen together.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn positions_in(&self, node: &Expr) -> Vec<usize> {
        self.0
            .iter()
            .map(|positions| positions[&node.fingerprint])
            .collect()
    }
}

/// Follows a variable down to every node. It is no part of the key if a node lacks it, or is
/// shared by two uses that hold it in different positions.
fn trace(node: &Expr, position: usize, positions: &mut HashMap<Fingerprint, usize>) -> bool {
    if let Some(known) = positions.insert(node.fingerprint, position) {
        return known == position;
    }
    node.operands.iter().all(|operand| {
        let below = operand.slots.iter().position(|&slot| slot == position);
        below.is_some_and(|below| trace(&operand.expr, below, positions))
    })
}
