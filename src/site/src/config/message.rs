//! A rule's `message`: a sentence with gaps, like `{pallet} left through {portal}`.

use tagwarden_model::Name;
use tagwarden_model::text::suggestion;

use super::Table;
use super::template::{self, Template};
use crate::rule::{Expr, Gives, Leaf, Operator, Topic};

#[derive(Clone, Debug)]
pub struct Message(pub Vec<Piece>);

#[derive(Clone, Debug)]
pub enum Piece {
    Text(Name),
    /// By its position among the rule's values.
    Variable(usize),
    /// Of a `collect` or `tally`.
    Count,
    /// Of the latest event in the evidence that has it, and is of one of these topics.
    Field(Name, Vec<Topic>),
}

impl Message {
    /// `expr` is absent if the rule's `when` has an error.
    pub(super) fn of_rule(table: &Table<'_>, expr: Option<&Expr>) -> Option<Self> {
        let text = table.get::<&str>("message")?;
        let Ok(template) = text.trim().parse::<Template>() else {
            let help = "put each variable or field in braces, like \"{pallet} left\"";
            let at = table.position("message");
            table
                .problems()
                .error_with_help(at, "these braces do not pair up", help);
            return None;
        };
        let expr = expr?;
        let resolve = |piece: template::Piece| match piece {
            template::Piece::Text(text) => Some(Piece::Text(text)),
            template::Piece::Variable(name) => gap(&name, expr).or_else(|| {
                let start = text.find(&format!("{{{name}")).unwrap_or(0);
                let end = text[start..]
                    .find('}')
                    .map_or(text.len(), |it| start + it + 1);
                let at = table.position_within("message", &(start..end));
                let message = format!("the rule has no variable or field `{name}`");
                let help = suggestion(&name, names(expr));
                table.problems().add(true, at, message, help);
                None
            }),
        };
        Some(Self(template.0.into_iter().filter_map(resolve).collect()))
    }
}

/// A variable comes first, then a field that the rule names, then any other.
fn gap(name: &str, expr: &Expr) -> Option<Piece> {
    if let Some(position) = expr.binds().iter().position(|it| it == name) {
        return Some(Piece::Variable(position));
    }
    if name == "count" && counts(expr) {
        return Some(Piece::Count);
    }
    let (field, leaves) = (name.to_lowercase(), expr.binding_leaves());
    let among = |has_it: &dyn Fn(&Leaf) -> bool| {
        let topics = Vec::from_iter(
            leaves
                .iter()
                .filter(|it| has_it(it))
                .map(|it| it.topic.clone()),
        );
        (!topics.is_empty()).then(|| Piece::Field(field.as_str().into(), topics))
    };
    among(&|leaf| leaf.fields().any(|it| *it == field))
        .or_else(|| among(&|leaf| leaf.topic.fields().contains(&field.as_str())))
}

fn counts(expr: &Expr) -> bool {
    match &expr.operator {
        Operator::Window { gives, .. } => matches!(gives, Gives::Count(_)),
        Operator::Or | Operator::During(_) => expr.operands.iter().any(|it| counts(&it.expr)),
        _ => false,
    }
}

/// All that a gap may name.
fn names(expr: &Expr) -> Vec<&str> {
    let mut names = Vec::from_iter(expr.binds().iter().map(Name::as_str));
    names.extend(counts(expr).then_some("count"));
    for leaf in expr.binding_leaves() {
        for field in leaf.fields().map(Name::as_str).chain(leaf.topic.fields()) {
            if !names.contains(&field) {
                names.push(field);
            }
        }
    }
    names
}
