//! Finds operators that are well formed but can never occur.

use tagwarden_model::{Name, Span};

use super::{Expr, Gives, Operand, Operator, Part};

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
        (Operator::During(schedule), [only]) if is_end_of(&only.expr, &schedule.name) => {
            Some("a schedule does not include its end".into())
        }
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

fn is_end_of(expr: &Expr, schedule: &Name) -> bool {
    matches!(&expr.operator, Operator::Leaf(leaf)
        if leaf.constant(&Part::Schedule) == Some(schedule)
            && leaf.constant(&Part::Way).is_some_and(|way| way == "end"))
}

/// A field on the right of a comparison that is also a variable of another of the rule's events.
pub(super) fn borrowed_field<'a>(event: &'a Expr, all: &[&Expr]) -> Option<&'a Name> {
    let Operator::Leaf(leaf) = &event.operator else {
        return None;
    };
    let mut rights = leaf.comparisons.iter().filter_map(|it| it.fields().nth(1));
    rights.find(|field| {
        !event.variables.contains(field) && all.iter().any(|it| it.variables.contains(field))
    })
}
