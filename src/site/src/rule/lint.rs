//! Finds operators that are well formed but can never occur.

use tagwarden_model::Span;

use super::{Expr, Gives, Operand, Operator};

/// Why the node can never occur, if that is plain from its own shape.
pub(super) fn hopeless(expr: &Expr) -> Option<String> {
    let within = expr.limits.within;
    match (&expr.operator, expr.operands.as_slice()) {
        (Operator::NotAfter(_) | Operator::NotBefore(_) | Operator::NotBetween(_), operands)
            if operands
                .windows(2)
                .any(|pair| same_instant(&pair[0], &pair[1])) =>
        {
            Some(
                "the range of a `not` includes both its ends, so the event rules itself out".into(),
            )
        }
        (
            Operator::Window {
                gives: Gives::Every(period),
                closes_after,
            },
            _,
        ) if *period >= closes_after.unwrap_or(within) => Some(format!(
            "the window ends before its first period of {period} has passed"
        )),
        (_, operands)
            if expr.shortest > within
                && operands
                    .iter()
                    .all(|operand| operand.expr.shortest <= operand.expr.limits.within) =>
        {
            Some(format!(
                "its parts take longer than the rule's `within` of {within}"
            ))
        }
        _ => None,
    }
}

fn same_instant(left: &Operand, right: &Operand) -> bool {
    left.expr.fingerprint == right.expr.fingerprint
        && left.slots == right.slots
        && left.expr.longest == Span::ZERO
}
