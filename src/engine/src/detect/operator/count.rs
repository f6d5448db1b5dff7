//! What `collect` and `tally` make of a window when it closes.

use ahash::HashSet;
use tagwarden_model::Time;
use tagwarden_site::rule::{Counting, Expr};

use super::lanes::Open;
use super::turn::Turn;
use crate::detect::link::Link;
use crate::detect::occurrence::{Counts, Occurrence, Value};
use crate::detect::outages::Blindness;
use crate::detect::store::{Handle, Store};

#[derive(Debug)]
pub struct Counter {
    counting: Counting,
    /// From the node's values to those of the counted operand.
    link: Link,
    /// Each counted occurrence agrees with one assignment only, so its window can discard it.
    exclusive: bool,
    blindness: Blindness,
}

impl Counter {
    pub fn new(node: &Expr, counting: &Counting, blindness: Blindness) -> Self {
        let link = Link::from_bound(node, &node.operands[1].slots);
        Self {
            counting: counting.clone(),
            exclusive: link.left_key.len() == node.bound,
            link,
            blindness,
        }
    }

    pub fn key(&self) -> &[usize] {
        &self.link.right_key
    }

    /// Completes `result`, the occurrence of a window that has just closed, and makes it if its
    /// count is in range.
    pub(super) fn count(
        &self,
        window: &Open,
        mut result: Occurrence,
        contents: &mut Store<Occurrence>,
        turn: &mut Turn<'_>,
    ) {
        let opened = window.opener.end;
        let held = self.held(window, &result.values, contents);
        let period_of = |time: Time| {
            self.counting.period.map_or(0, |period| {
                ((time - opened).micros() / period.micros()) as usize
            })
        };
        let mut periods = vec![0; period_of(turn.now) + 1];
        let mut counted = HashSet::default();
        for b in held.iter().rev().map(|&handle| contents.get(handle)) {
            if self
                .counting
                .distinct
                .is_none_or(|position| counted.insert(&b.values[position]))
            {
                periods[period_of(b.end)] += 1;
                result.evidence.add(&b.evidence);
            }
        }
        if self.exclusive {
            held.into_iter()
                .for_each(|handle| drop(contents.remove(handle)));
        }

        let total = periods.iter().sum();
        if self.counting.min.is_none_or(|min| total >= min)
            && self.counting.max.is_none_or(|max| total <= max)
        {
            result.evidence.uncertain |=
                self.blindness
                    .could_hide(turn.outages, &result.values, opened, turn.now);
            result.counts = Some(Box::new(Counts {
                total,
                periods: self.counting.period.map(|_| periods),
            }));
            turn.make(result);
        }
    }

    /// Newest first.
    fn held(&self, window: &Open, values: &[Value], contents: &Store<Occurrence>) -> Vec<Handle> {
        let recent = contents
            .newest_first(values, &self.link.left_key)
            .take_while(|(_, b)| b.end >= window.opener.end);
        recent
            .filter(|(_, b)| window.holds(b) && self.link.holds(values, &b.values))
            .map(|(handle, _)| handle)
            .collect()
    }
}
