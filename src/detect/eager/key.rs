//! A rule's key: the variables that every one of its events has. Events with different values for
//! them can never meet in a match, so each value can be matched on its own.

use crate::config::{Rule, Site};
use crate::detect::Graph;
use crate::model::Name;

/// The names of the key's variables. With none, all the rule's events have to be seen together.
pub fn key_variables(site: &Site, rule: &Rule) -> Vec<Name> {
    let graph = Graph::new(site, [rule]);
    let positions = &positions_by_node(&graph)[graph.rules[0].node];
    positions
        .iter()
        .map(|&position| rule.expr.variables[position].clone())
        .collect()
}

/// For each node in the graph of a single rule, where its values hold the key.
pub(super) fn positions_by_node(graph: &Graph) -> Vec<Vec<usize>> {
    let root = graph.rules[0].node;
    let traces: Vec<Vec<usize>> = (0..graph.nodes[root].expr.bound)
        .filter_map(|variable| trace(graph, variable))
        .collect();
    (0..graph.nodes.len())
        .map(|node| traces.iter().map(|trace| trace[node]).collect())
        .collect()
}

/// Follows one of the root's variables down to every node. It is no part of the key if a node
/// lacks it, or is shared by two uses that hold it in different positions.
fn trace(graph: &Graph, variable: usize) -> Option<Vec<usize>> {
    let mut positions = vec![None; graph.nodes.len()];
    positions[graph.rules[0].node] = Some(variable);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let slot = positions[id]?;
        for (operand, &operand_id) in node.expr.operands.iter().zip(&node.operands) {
            let position = operand.slots.iter().position(|&own| own == slot)?;
            if *positions[operand_id].get_or_insert(position) != position {
                return None;
            }
        }
    }
    positions.into_iter().collect()
}
