//! A rule's `during`.

use std::sync::Arc;

use tagwarden_format::v2;
use tagwarden_model::Time;
use tagwarden_site::Schedule;

use super::traits::Operator;
use super::turn::Turn;

#[derive(Debug)]
pub struct During(pub Arc<Schedule>);

impl Operator for During {
    type Memory = ();

    fn memory(&self, _: v2::Memory) {}

    fn run(&self, (): &mut (), turn: &mut Turn<'_>) -> Option<Time> {
        if self.0.contains(turn.now) {
            for occurrence in turn.given(0) {
                turn.make(occurrence.clone());
            }
        }
        None
    }
}
