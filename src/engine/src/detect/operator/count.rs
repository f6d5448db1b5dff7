//! What `collect` and `tally` make of a window when it closes.

use ahash::HashSet;
use tagwarden_format::v2;
use tagwarden_model::Time;
use tagwarden_site::rule::{Counting, Expr};

use super::lanes::Open;
use super::traits::others;
use super::turn::Turn;
use crate::detect::link::Link;
use crate::detect::occurrence::{Counts, Occurrence, Value};
use crate::detect::outages::Blindness;
use crate::detect::store::{Handle, Position, Store};

#[derive(Debug)]
pub struct Counter {
    counting: Counting,
    /// From the node's values to those of the counted operand.
    link: Link,
    /// The positions outside its key that it tests, or that `distinct` names.
    split: Vec<usize>,
    /// Each counted occurrence agrees with one assignment only, so its window can discard it.
    exclusive: bool,
    blindness: Blindness,
}

impl Counter {
    pub fn new(node: &Expr, counting: &Counting, blindness: Blindness) -> Self {
        let link = Link::from_bound(node, &node.operands[1].slots);
        let mut split = link.right_split();
        let is_new = |it: &usize| !link.right_key.contains(it) && !split.contains(it);
        let exclusive = link.left_key.len() == node.bound;
        // An exclusive window goes through all that it holds anyway, to discard it.
        split.extend(counting.distinct.filter(is_new).filter(|_| !exclusive));
        Self {
            split,
            counting: counting.clone(),
            exclusive,
            link,
            blindness,
        }
    }

    pub fn restore(&self, stored: Vec<v2::Occurrence>) -> Store<Occurrence> {
        others(&self.link.right_key, &self.split, stored)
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
        let held = self.held(window, &result.values, contents);
        let mut seen = HashSet::default();
        let distinct = self.counting.distinct;
        let counted = (held.iter().map(|&it| contents.get(it)))
            .filter(|b| distinct.is_none_or(|position| seen.insert(&b.values[position])));
        let counted = Vec::from_iter(counted);
        let (opened, total) = (window.opener.end, counted.len() as u64);
        if self.counting.min.is_none_or(|min| total >= min)
            && self.counting.max.is_none_or(|max| total <= max)
        {
            let periods = self.counting.period.map(|period| {
                let period_of = |time: Time| ((time - opened).micros() / period.micros()) as usize;
                let mut periods = vec![0; period_of(turn.now) + 1];
                counted.iter().for_each(|b| periods[period_of(b.end)] += 1);
                periods
            });
            counted
                .iter()
                .for_each(|b| result.evidence.add(&b.evidence));
            result.evidence.uncertain |=
                self.blindness
                    .could_hide(turn.outages, &result.values, opened, turn.now);
            result.counts = Some(Box::new(Counts { total, periods }));
            turn.make(result);
        }
        if self.exclusive {
            for handle in held {
                contents.remove(handle);
            }
        }
    }

    /// What the window holds, oldest first. Unless it is exclusive, that is no more than it takes
    /// to count: the first with each `distinct` value, and nothing beyond one too many.
    fn held(&self, window: &Open, values: &[Value], contents: &Store<Occurrence>) -> Vec<Handle> {
        let (mut of_each_queue, mut in_all) = (usize::MAX, usize::MAX);
        let is_distinct = self.counting.distinct.is_some();
        if !self.exclusive && is_distinct {
            of_each_queue = 1;
        }
        // Queues that differ in what the link tests can have one `distinct` value.
        let may_repeat = is_distinct
            && self
                .split
                .iter()
                .any(|&it| Some(it) != self.counting.distinct);
        if let Some(max) = self.counting.max.filter(|_| !self.exclusive && !may_repeat) {
            in_all = (max as usize).saturating_add(1);
        }
        let opened = Position::before(window.opener.end);
        let mut held: Vec<Handle> = (contents.queues(values, &self.link.left_key, opened))
            .filter(|queue| self.link.holds(values, &contents.get(queue[0]).values))
            .flat_map(|queue| {
                let held = queue.iter().filter(|&&b| window.holds(contents.get(b)));
                held.take(of_each_queue).copied()
            })
            .take(in_all)
            .collect();
        if !self.split.is_empty() {
            held.sort_by_cached_key(|&b| contents.position(b));
        }
        held
    }
}
