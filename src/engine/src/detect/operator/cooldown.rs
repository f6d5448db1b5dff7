//! A rule's `cooldown`.

use tagwarden_format::v2;
use tagwarden_model::{Span, Time};
use tagwarden_site::rule::Expr;

use super::traits::{Operator, others};
use super::turn::Turn;
use crate::detect::occurrence::{Evidence, Occurrence};
use crate::detect::store::Store;

/// Remembers the values of each match that it lets through, for as long as they are to be quiet.
#[derive(Debug)]
pub struct Cooldown {
    length: Span,
    /// The positions of all the values.
    key: Vec<usize>,
}

impl Cooldown {
    pub fn new(node: &Expr, length: Span) -> Self {
        Self {
            length,
            key: (0..node.bound).collect(),
        }
    }
}

impl Operator for Cooldown {
    type Memory = Store<Occurrence>;

    fn memory(&self, stored: v2::Memory) -> Self::Memory {
        others(&self.key, &[], stored.others)
    }

    fn run(&self, recent: &mut Store<Occurrence>, turn: &mut Turn<'_>) -> Option<Time> {
        let oldest_kept = turn.now - self.length + Span::from_micros(1);
        turn.trim(recent, oldest_kept);
        for occurrence in turn.given(0) {
            let values = &occurrence.values;
            if !recent.queue_of(values).is_empty() {
                turn.losses.suppressed += 1;
                continue;
            }
            recent.push(Occurrence {
                values: values.clone(),
                evidence: Evidence::default(),
                counts: None,
                ..*occurrence
            });
            turn.make(occurrence.clone());
        }
        turn.trim(recent, oldest_kept);
        recent.reclaim_time(self.length)
    }
}
