//! `not(a, b, 30s)` and `not(30s, b, c)`, and the watch for `b` that `not(a, b, c)` keeps too.

use smallvec::SmallVec;
use tagwarden_format::{Load, v2};
use tagwarden_model::{Span, Time};
use tagwarden_site::rule::{Expr, Operand};

use super::traits::{Operator, others};
use super::turn::Turn;
use crate::detect::link::Link;
use crate::detect::occurrence::{Evidence, Occurrence, Value, project};
use crate::detect::outages::Blindness;
use crate::detect::store::{Handle, Position, Store};

/// Remembers an operand that must not occur, to say later whether it did. Each entry has the
/// latest start in its queue so far, so the last that has ended by some time speaks for all.
#[derive(Debug)]
pub struct Forbidden {
    /// From the node's values to the forbidden operand's.
    link: Link,
    split: Vec<usize>,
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
            split: link.right_split(),
            link,
            blindness,
        }
    }

    pub fn restore(&self, stored: Vec<v2::Occurrence>) -> Store<Occurrence> {
        let mut seen = Store::new(&self.link.right_key, &self.split);
        for b in stored {
            self.note(&mut seen, &b.load());
        }
        seen
    }

    /// Whether an `a` that has been ruled out once is ruled out for good.
    pub fn is_final_for(&self, a: &Operand) -> bool {
        self.keeps_latest_only && self.depends_only_on(a)
    }

    /// Whether an operand's values are all that decide which occurrences count.
    pub fn depends_only_on(&self, operand: &Operand) -> bool {
        (self.link.left_positions()).all(|slot| operand.slots.contains(&slot))
    }

    pub fn note(&self, seen: &mut Store<Occurrence>, new: &Occurrence) {
        let mut start = new.start;
        if let Some(&previous) = seen.queue_of(&new.values).last() {
            start = start.max(seen.get(previous).start);
            if self.keeps_latest_only {
                if start == seen.get(previous).start {
                    return;
                }
                seen.remove(previous);
            }
        }
        seen.push(Occurrence {
            start,
            end: new.end,
            values: new.values.clone(),
            evidence: Evidence::default(),
            counts: None,
        });
    }

    /// The latest start among its occurrences for the node's `values` that have ended by `to`. It
    /// occurred in any range from then or earlier to `to`.
    pub fn latest_start(
        &self,
        seen: &Store<Occurrence>,
        values: &[Value],
        to: Time,
    ) -> Option<Time> {
        let mut latest = None;
        for queue in seen.queues(values, &self.link.left_key, Position::FIRST) {
            if latest >= queue.last().map(|&newest| seen.get(newest).end) {
                break;
            }
            let b = seen.until(queue, Position::after(to)).last();
            let b = (b.map(|&b| seen.get(b))).filter(|b| self.link.holds(values, &b.values));
            latest = latest.max(b.map(|b| b.start));
        }
        latest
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
            if self.forbidden.latest_start(seen, &values, c.start) < Some(from) {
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
        let queues = waiting.queues(&b.values, &self.link.right_key, Position::FIRST);
        let ruled_out: SmallVec<[Handle; 4]> = queues
            .filter(|queue| self.link.holds(&waiting.get(queue[0]).values, &b.values))
            .flat_map(|queue| waiting.until(queue, Position::after(b.start)))
            .copied()
            .collect();
        for handle in ruled_out {
            waiting.remove(handle);
        }
    }
}

impl Operator for NotAfter {
    type Memory = Store<Occurrence>;

    fn memory(&self, stored: v2::Memory) -> Self::Memory {
        others(&self.link.left_key, &self.link.left_split(), stored.others)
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
