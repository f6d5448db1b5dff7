//! `not(a, b, 30s)` and `not(30s, b, c)`, and the watch for `b` that `not(a, b, c)` keeps too.

use tagwarden_format::v2;
use tagwarden_model::{Span, Time};
use tagwarden_site::rule::{Expr, Operand};

use super::traits::{Operator, others};
use super::turn::Turn;
use crate::detect::link::Link;
use crate::detect::occurrence::{Evidence, Occurrence, Value, project};
use crate::detect::outages::Blindness;
use crate::detect::store::Store;

/// Remembers an operand that must not occur, to say later whether it did.
#[derive(Debug)]
pub struct Forbidden {
    /// From the node's values to the forbidden operand's.
    link: Link,
    /// Ranges always reach the present, so only the latest start for each key matters.
    keeps_latest_only: bool,
    pub blindness: Blindness,
}

impl Forbidden {
    /// The ranges that will be asked about end where `range_end` starts.
    pub fn new(
        node: &Expr,
        forbidden: &Operand,
        range_end: &Operand,
        blindness: Blindness,
    ) -> Self {
        let link = Link::from_bound(node, &forbidden.slots);
        Self {
            keeps_latest_only: link.is_equality() && range_end.expr.longest == Span::ZERO,
            link,
            blindness,
        }
    }

    pub fn restore(&self, stored: Vec<v2::Occurrence>) -> Store<Occurrence> {
        others(&self.link.right_key, stored)
    }

    /// Whether an `a` that has been ruled out once is ruled out for good.
    pub fn is_final_for(&self, a: &Operand) -> bool {
        self.keeps_latest_only && self.link.left_key.iter().all(|slot| a.slots.contains(slot))
    }

    pub fn note(&self, seen: &mut Store<Occurrence>, new: &Occurrence) {
        let key = &self.link.right_key;
        let previous = seen
            .newest_first(&new.values, key)
            .next()
            .filter(|_| self.keeps_latest_only);
        if let Some((handle, previous)) = previous
            .filter(|(_, previous)| key.iter().all(|&at| previous.values[at] == new.values[at]))
        {
            if previous.start >= new.start {
                return;
            }
            seen.remove(handle);
        }
        seen.push(Occurrence {
            start: new.start,
            end: new.end,
            values: new.values.clone(),
            evidence: Evidence::default(),
            counts: None,
        });
    }

    /// Whether it occurred for the node's `values`, wholly in the closed range.
    pub fn occurred(
        &self,
        seen: &Store<Occurrence>,
        values: &[Value],
        from: Time,
        to: Time,
    ) -> bool {
        let mut recent = seen
            .newest_first(values, &self.link.left_key)
            .take_while(|(_, b)| b.end >= from);
        recent.any(|(_, b)| b.start >= from && b.end <= to && self.link.holds(values, &b.values))
    }
}

/// `not(30s, b, c)`
#[derive(Debug)]
pub struct NotBefore {
    look_back: Span,
    forbidden: Forbidden,
    /// The positions in `c` of the node's variables.
    order: Vec<usize>,
    /// How long after its end a `b` can still rule out a `c`.
    life: Span,
}

impl NotBefore {
    pub fn new(node: &Expr, look_back: Span, blindness: Blindness) -> Self {
        let (b, c) = (&node.operands[0], &node.operands[1]);
        Self {
            look_back,
            forbidden: Forbidden::new(node, b, c, blindness),
            order: Link::from_bound(node, &c.slots).right_key,
            life: look_back + node.longest,
        }
    }
}

impl Operator for NotBefore {
    type Memory = Store<Occurrence>;

    fn memory(&self, stored: v2::Memory) -> Self::Memory {
        self.forbidden.restore(stored.others)
    }

    fn run(&self, seen: &mut Store<Occurrence>, turn: &mut Turn<'_>) -> Option<Time> {
        for b in turn.given(0) {
            self.forbidden.note(seen, b);
        }
        for c in turn.given(1) {
            let values = project(&c.values, &self.order);
            let from = c.start - self.look_back;
            if !self.forbidden.occurred(seen, &values, from, c.start) {
                let mut evidence = c.evidence.clone();
                evidence.uncertain |= from < turn.remembers_since
                    || (self.forbidden.blindness).could_hide(turn.outages, &values, from, c.start);
                turn.make(Occurrence {
                    start: c.start,
                    end: c.end,
                    values,
                    evidence,
                    counts: None,
                });
            }
        }
        turn.trim(seen, turn.now - self.life);
        seen.reclaim_time(self.life)
    }
}

/// `not(a, b, 30s)`. Each `a` waits until its time is up, unless a `b` removes it first.
#[derive(Debug)]
pub struct NotAfter {
    wait: Span,
    link: Link,
    blindness: Blindness,
}

impl NotAfter {
    pub fn new(node: &Expr, wait: Span, blindness: Blindness) -> Self {
        Self {
            wait,
            link: Link::new(node, &node.operands[0].slots, &node.operands[1].slots),
            blindness,
        }
    }

    fn rule_out(&self, waiting: &mut Store<Occurrence>, b: &Occurrence) {
        let mut next = waiting
            .chain(&b.values, &self.link.right_key)
            .map(|chain| chain.oldest);
        while let Some(handle) = next.filter(|&handle| waiting.get(handle).end <= b.start) {
            next = waiting.newer(handle);
            if self.link.holds(&waiting.get(handle).values, &b.values) {
                waiting.remove(handle);
            }
        }
    }
}

impl Operator for NotAfter {
    type Memory = Store<Occurrence>;

    fn memory(&self, stored: v2::Memory) -> Self::Memory {
        others(&self.link.left_key, stored.others)
    }

    fn run(&self, waiting: &mut Store<Occurrence>, turn: &mut Turn<'_>) -> Option<Time> {
        for a in turn
            .given(0)
            .iter()
            .filter(|a| a.length() + self.wait <= turn.limits.within)
        {
            waiting.push(a.clone());
        }
        for b in turn.given(1) {
            self.rule_out(waiting, b);
        }
        while let Some(mut a) =
            waiting.pop_ended_before(turn.now - self.wait + Span::from_micros(1))
        {
            a.evidence.uncertain |=
                self.blindness
                    .could_hide(turn.outages, &a.values, a.end, turn.now);
            turn.make(Occurrence {
                end: turn.now,
                counts: None,
                ..a
            });
        }
        turn.trim(waiting, Time::MIN);
        waiting.oldest().map(|a| a.end + self.wait)
    }
}
