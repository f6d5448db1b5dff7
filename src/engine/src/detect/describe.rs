//! The parse graph for people: as text, as DOT, and as data for the screens.

use std::fmt::{self, Write};

use serde::Serialize;
use tagwarden_model::text::Printable;
use tagwarden_model::{Name, Span, Worded};
use tagwarden_site::rule::{Counting, Expr, Gives, Leaf, Operator, Part, Topic};
use utoipa::ToSchema;

use super::Graph;
use super::graph::Node;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Graph)]
pub struct Description {
    /// Each after its operands.
    pub nodes: Vec<NodeDescription>,
    /// How many nodes the rules would have if they shared none.
    pub unmerged: u64,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = GraphNode)]
pub struct NodeDescription {
    /// From 1 up. Labels refer to their operands as `#id`.
    pub id: usize,
    pub label: String,
    pub operands: Vec<usize>,
    /// The rules whose matches are this node's occurrences.
    #[schema(value_type = Vec<String>)]
    pub rules: Vec<Name>,
    /// How many operators and rules take its occurrences. Above 1, the node is shared.
    pub uses: usize,
}

impl Graph {
    pub fn describe(&self) -> Description {
        let mut tree_sizes: Vec<u64> = Vec::new();
        for node in &self.nodes {
            tree_sizes.push(
                node.operands
                    .iter()
                    .fold(1, |size, &operand| size.saturating_add(tree_sizes[operand])),
            );
        }
        let describe = |(node, id): (&Node, usize)| NodeDescription {
            id,
            label: label(node),
            operands: node.operands.iter().map(|operand| operand + 1).collect(),
            rules: node
                .completes
                .iter()
                .map(|&rule| self.rules[rule].name.clone())
                .collect(),
            uses: node.parents.len() + node.completes.len(),
        };
        Description {
            nodes: self.nodes.iter().zip(1..).map(describe).collect(),
            unmerged: self
                .rules
                .iter()
                .fold(0, |size, rule| size.saturating_add(tree_sizes[rule.node])),
        }
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.nodes.len().to_string().len();
        for node in &self.nodes {
            write!(f, "#{:<width$}  {}", node.id, node.label)?;
            if node.uses > 1 {
                write!(f, "  [shared by {}]", node.uses)?;
            }
            if !node.rules.is_empty() {
                write!(
                    f,
                    "  => {}",
                    Vec::from_iter(node.rules.iter().map(Name::as_str)).join(", ")
                )?;
            }
            writeln!(f)?;
        }
        let shared = self.nodes.iter().filter(|node| node.uses > 1).count();
        writeln!(
            f,
            "nodes: {}, shared: {shared}, without merging: {}",
            self.nodes.len(),
            self.unmerged
        )
    }
}

impl Description {
    /// For Graphviz. Events are at the bottom, rules at the top, and shared nodes are filled.
    pub fn to_dot(&self) -> String {
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let mut dot = String::from("digraph rules {\n  rankdir=BT;\n  node [shape=box];\n");
        for NodeDescription {
            id,
            label,
            operands,
            rules,
            uses,
        } in &self.nodes
        {
            let fill = if *uses > 1 {
                ", style=filled, fillcolor=lightblue"
            } else {
                ""
            };
            let _ = writeln!(
                dot,
                "  n{id} [label={}{fill}];",
                quoted(&format!("#{id} {label}"))
            );
            for operand in operands {
                let _ = writeln!(dot, "  n{operand} -> n{id};");
            }
            for (position, rule) in rules.iter().enumerate() {
                let _ = writeln!(
                    dot,
                    "  r{id}_{position} [label={}, shape=ellipse];\n  n{id} -> r{id}_{position};",
                    quoted(rule)
                );
            }
        }
        dot + "}\n"
    }
}

fn label(node: &Node) -> String {
    let expr = &node.expr;
    let mut arguments: Vec<String> = node
        .operands
        .iter()
        .map(|operand| format!("#{}", operand + 1))
        .collect();
    let mut settings = Vec::new();
    if expr.limits.within != Span::MAX {
        settings.push(format!("within {}", expr.limits.within));
    }
    match &expr.operator {
        Operator::Leaf(leaf) => return leaf_label(leaf, expr),
        Operator::Or => {}
        Operator::During(schedule) => arguments.push(Printable(&schedule.name).to_string()),
        Operator::Cooldown(length) => arguments.push(length.to_string()),
        Operator::And(context) | Operator::Seq(context) | Operator::NotBetween(context) => {
            settings.push(context.to_string())
        }
        Operator::NotAfter(wait) => arguments.push(wait.to_string()),
        Operator::NotBefore(look_back) => arguments.insert(0, look_back.to_string()),
        Operator::Window {
            gives,
            closes_after,
        } => {
            if let Gives::Every(period)
            | Gives::Count(Counting {
                period: Some(period),
                ..
            }) = gives
            {
                arguments.insert(1, period.to_string());
            }
            if let Gives::Count(counting) = gives {
                settings.extend(counting.distinct.map(|position| {
                    format!("distinct {}", expr.operands[1].expr.variables[position])
                }));
                settings.extend(counting.min.map(|min| format!("at least {min}")));
                settings.extend(counting.max.map(|max| format!("at most {max}")));
            }
            arguments.extend(closes_after.map(|length| length.to_string()));
        }
    }
    format!(
        "{}({}) {}",
        expr.word(),
        arguments.join(", "),
        settings.join(", ")
    )
    .trim_end()
    .into()
}

fn leaf_label(leaf: &Leaf, expr: &Expr) -> String {
    let constants = leaf.constants.iter().map(|(part, text)| match part {
        Part::Field(field) => (part, format!("{field} = {text:?}")),
        _ => (part, text.to_string()),
    });
    let variables = leaf
        .bindings
        .iter()
        .zip(&expr.variables)
        .map(|((part, _), name)| (part, name.to_string()));
    let mut arguments: Vec<(&Part, String)> = constants.chain(variables).collect();
    arguments.sort();
    let mut arguments: Vec<String> = arguments.into_iter().map(|(_, text)| text).collect();
    let word = match &leaf.topic {
        Topic::Outside(name) => {
            arguments.insert(0, name.to_string());
            "event"
        }
        Topic::Gpi => "gpi",
        Topic::Place(relation) | Topic::Pair(relation) => relation.word(),
        Topic::Passed => "passed",
        Topic::Judged(judgement) => judgement.word(),
        Topic::Verdict => "verdict",
        Topic::Count(class) => {
            arguments.insert(0, class.as_deref().unwrap_or("tag").into());
            "count"
        }
        Topic::Schedule => "schedule",
        Topic::Health => "health",
        Topic::Encoded => "encoded",
        Topic::Duplicate => "duplicate",
    };
    arguments.extend(leaf.comparisons.iter().map(ToString::to_string));
    Printable(&format!("{word}({})", arguments.join(", "))).to_string()
}
