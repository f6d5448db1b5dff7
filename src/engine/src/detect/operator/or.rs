//! `or(a, b, ...)`

use tagwarden_format::v2;
use tagwarden_model::Time;
use tagwarden_site::rule::Expr;

use super::traits::Operator;
use super::turn::Turn;
use crate::detect::link::Link;
use crate::detect::occurrence::{Occurrence, project};

#[derive(Debug)]
pub struct Or {
    /// For each operand, the positions of the variables that all the operands have.
    common: Vec<Vec<usize>>,
}

impl Or {
    pub fn new(node: &Expr) -> Self {
        Self {
            common: node
                .operands
                .iter()
                .map(|operand| Link::from_bound(node, &operand.slots).right_key)
                .collect(),
        }
    }
}

impl Operator for Or {
    type Memory = ();

    fn memory(&self, _: v2::Memory) {}

    fn run(&self, (): &mut (), turn: &mut Turn<'_>) -> Option<Time> {
        for (operand, common) in self.common.iter().enumerate() {
            for occurrence in turn.given(operand) {
                turn.make(Occurrence {
                    values: project(&occurrence.values, common),
                    ..occurrence.clone()
                });
            }
        }
        None
    }
}
