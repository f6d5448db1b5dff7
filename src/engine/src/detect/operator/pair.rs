//! `and(a, b)`, `seq(a, b)` and `not(a, b, c)`: operators that pair a newcomer with partners that
//! are waiting, as the context decides.
//!
//! When one side has variables of its own, an occurrence on the other side is in many assignments
//! at once. Using it up in one of them leaves it waiting for the rest, with a mark.

use std::collections::BTreeMap;

use ahash::HashSet;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::Time;
use tagwarden_site::rule::{Context, Expr, Operator as Written};

use super::absence::Forbidden;
use super::traits::{self, Operator};
use super::turn::Turn;
use crate::detect::link::{Link, Merge, own_positions};
use crate::detect::occurrence::{Occurrence, Values, project, values_weight};
use crate::detect::outages::Blindness;
use crate::detect::store::{Handle, Store};

#[derive(Debug)]
pub struct Pair {
    context: Context,
    /// The left must end before the right starts, so the right never waits.
    ordered: bool,
    link: Link,
    merge: Merge,
    /// For each side, the positions of the variables that the other side lacks.
    own: [Vec<usize>; 2],
    forbidden: Option<Forbidden>,
    /// A left that `forbidden` rules out once can be thrown away.
    ruled_out_for_good: bool,
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

#[derive(Clone, Debug)]
pub struct Memory {
    sides: [Store<Waiter>; 2],
    /// The size of all the waiters' `used_for`.
    marks: usize,
    marks_weight: usize,
    forbidden: Store<Occurrence>,
}

#[derive(Clone, Debug)]
struct Waiter {
    occurrence: Occurrence,
    /// The other side's own values for which it is used up.
    used_for: Option<Box<Marks>>,
}

#[derive(Clone, Debug, Default)]
struct Marks(HashSet<Values>);

fn mark_weight(own: &Values) -> usize {
    2 * size_of::<Values>() + size_of::<Marks>() + values_weight(own)
}

impl AsRef<Occurrence> for Waiter {
    fn as_ref(&self) -> &Occurrence {
        &self.occurrence
    }
}

impl Waiter {
    fn marks(&self) -> usize {
        self.used_for.as_ref().map_or(0, |marks| marks.0.len())
    }

    fn marks_weight(&self) -> usize {
        let marks = self.used_for.iter().flat_map(|marks| &marks.0);
        marks.map(mark_weight).sum()
    }

    fn is_used_for(&self, own: &Values) -> bool {
        self.used_for
            .as_ref()
            .is_some_and(|marks| marks.0.contains(own))
    }
}

impl Save<Waiter> for v2::Waiter {
    fn save(live: &Waiter) -> Self {
        let marks = live.used_for.iter().flat_map(|marks| &marks.0);
        Self {
            occurrence: Save::save(&live.occurrence),
            used_for: marks.map(Save::save).collect(),
        }
    }
}

impl Load<Waiter> for v2::Waiter {
    fn load(self) -> Waiter {
        Waiter {
            occurrence: self.occurrence.load(),
            used_for: (!self.used_for.is_empty()).then(|| Marks(self.used_for.load()).into()),
        }
    }
}

impl traits::Memory for Memory {
    fn len(&self) -> usize {
        self.waiters() + self.forbidden.len()
    }

    fn weight(&self) -> usize {
        let [left, right] = &self.sides;
        left.weight() + right.weight() + self.marks_weight + self.forbidden.weight()
    }

    fn drop_oldest(&mut self) {
        match self.waiters() {
            0 => drop(self.forbidden.pop_oldest()),
            _ => self.drop_oldest_waiter(),
        }
    }

    fn compact(&mut self) {
        self.sides.iter_mut().for_each(Store::compact);
        self.forbidden.compact();
    }

    fn save(&self) -> v2::Memory {
        let side = |side: usize| self.sides[side].oldest_first().map(Save::save).collect();
        v2::Memory {
            left: side(LEFT),
            right: side(RIGHT),
            ..self.forbidden.save()
        }
    }
}

impl Memory {
    fn waiters(&self) -> usize {
        self.sides[LEFT].len() + self.sides[RIGHT].len() + self.marks
    }

    fn push(&mut self, side: usize, waiter: Waiter) {
        self.marks += waiter.marks();
        self.marks_weight += waiter.marks_weight();
        self.sides[side].push(waiter);
    }

    fn forget_marks(&mut self, gone: &Waiter) {
        self.marks -= gone.marks();
        self.marks_weight -= gone.marks_weight();
    }

    fn remove(&mut self, side: usize, handle: Handle) {
        let waiter = self.sides[side].remove(handle);
        self.forget_marks(&waiter);
    }

    fn reclaim_ended_before(&mut self, time: Time) {
        for side in [LEFT, RIGHT] {
            while let Some(waiter) = self.sides[side].pop_ended_before(time) {
                self.forget_marks(&waiter);
            }
        }
    }

    fn drop_oldest_waiter(&mut self) {
        let oldest = self
            .sides
            .iter_mut()
            .min_by_key(|side| side.oldest().map_or(Time::MAX, |oldest| oldest.end));
        if let Some(waiter) = oldest.and_then(Store::pop_oldest) {
            self.forget_marks(&waiter);
        }
    }
}

impl Pair {
    pub fn new(node: &Expr, context: Context, blindness: Blindness) -> Self {
        let (left, right) = (&node.operands[0], &node.operands[node.operands.len() - 1]);
        let forbidden = matches!(node.operator, Written::NotBetween(_))
            .then(|| Forbidden::new(node, &node.operands[1], right, blindness));
        Self {
            context,
            ordered: !matches!(node.operator, Written::And(_)),
            link: Link::new(node, &left.slots, &right.slots),
            merge: Merge::new(node, &left.slots, &right.slots),
            own: [
                own_positions(node, &left.slots, &right.slots),
                own_positions(node, &right.slots, &left.slots),
            ],
            ruled_out_for_good: forbidden
                .as_ref()
                .is_some_and(|forbidden| forbidden.is_final_for(left)),
            forbidden,
        }
    }

    fn key(&self, side: usize) -> &[usize] {
        if side == LEFT {
            &self.link.left_key
        } else {
            &self.link.right_key
        }
    }

    fn receive(
        &self,
        side: usize,
        newcomer: &Occurrence,
        memory: &mut Memory,
        turn: &mut Turn<'_>,
    ) {
        let served = if self.ordered && side == LEFT {
            Served::default()
        } else {
            self.pair_up(side, newcomer, memory, turn)
        };
        let used_up = served.any && self.own[1 - side].is_empty();
        if used_up || (self.ordered && side == RIGHT) {
            return;
        }
        let waiter = Waiter {
            occurrence: newcomer.clone(),
            used_for: served.marks,
        };
        memory.push(side, waiter);
    }

    /// Walks the newcomer's chain of partners from the oldest, reclaiming the dead on the way.
    fn pair_up(
        &self,
        side: usize,
        newcomer: &Occurrence,
        memory: &mut Memory,
        turn: &mut Turn<'_>,
    ) -> Served {
        let other = 1 - side;
        let own = project(&newcomer.values, &self.own[side]);
        let mut served = Served::default();
        let mut gathered: BTreeMap<Values, Occurrence> = BTreeMap::new();
        let mut next = memory.sides[other]
            .chain(&newcomer.values, self.key(side))
            .map(|chain| chain.oldest);
        while let Some(handle) = next {
            next = memory.sides[other].newer(handle);
            let waiter = memory.sides[other].get(handle);
            let partner = &waiter.occurrence;
            let theirs = project(&partner.values, &self.own[other]);
            if self.ordered && partner.end >= newcomer.start {
                break;
            }
            if waiter.is_used_for(&own)
                || (self.context == Context::Sequence && served.contains(&theirs))
            {
                continue;
            }
            let (left, right) = if side == LEFT {
                (newcomer, partner)
            } else {
                (partner, newcomer)
            };
            let pair = match self.fit(left, right, &memory.forbidden, turn) {
                Ok(pair) => pair,
                Err(Misfit::ThisTime) => continue,
                Err(Misfit::ForGood) => {
                    memory.remove(other, handle);
                    continue;
                }
            };
            if !turn.has_room() {
                break;
            }
            match (self.context, gathered.get_mut(&theirs)) {
                (Context::Duration, Some(all)) => {
                    all.start = all.start.min(partner.start);
                    all.evidence.add(&partner.evidence);
                    all.evidence.uncertain |= pair.evidence.uncertain;
                }
                (Context::Duration, None) => drop(gathered.insert(theirs.clone(), pair)),
                (Context::Sequence | Context::Conjunction, _) => turn.make(pair),
            }
            if self.context != Context::Conjunction {
                Self::use_up(memory, other, handle, &own);
                served.add(theirs);
            }
            if self.context == Context::Sequence && self.own[other].is_empty() {
                break;
            }
        }
        gathered.into_values().for_each(|all| turn.make(all));
        served
    }

    fn fit(
        &self,
        left: &Occurrence,
        right: &Occurrence,
        seen: &Store<Occurrence>,
        turn: &Turn<'_>,
    ) -> Result<Occurrence, Misfit> {
        let start = left.start.min(right.start);
        // The newcomer is not too long by itself, so it is the partner that is too old.
        if turn.now - start > turn.limits.within {
            return Err(Misfit::ForGood);
        }
        if !self.link.holds(&left.values, &right.values) {
            return Err(Misfit::ThisTime);
        }
        let values = self.merge.values(&left.values, &right.values);
        if self
            .forbidden
            .as_ref()
            .is_some_and(|forbidden| forbidden.occurred(seen, &values, left.end, right.start))
        {
            return Err(if self.ruled_out_for_good {
                Misfit::ForGood
            } else {
                Misfit::ThisTime
            });
        }
        let mut evidence = left.evidence.with(&right.evidence);
        evidence.uncertain |= self.forbidden.as_ref().is_some_and(|forbidden| {
            forbidden
                .blindness
                .could_hide(turn.outages, &values, left.end, right.start)
        });
        Ok(Occurrence {
            start,
            end: turn.now,
            values,
            evidence,
            counts: None,
        })
    }

    /// Uses a partner up for the assignment with the newcomer's `own` values.
    fn use_up(memory: &mut Memory, side: usize, handle: Handle, own: &Values) {
        if own.is_empty() {
            memory.remove(side, handle);
        } else {
            memory.sides[side]
                .get_mut(handle)
                .used_for
                .get_or_insert_default()
                .0
                .insert(own.clone());
            memory.marks += 1;
            memory.marks_weight += mark_weight(own);
        }
    }
}

impl Operator for Pair {
    type Memory = Memory;

    fn memory(&self, stored: v2::Memory) -> Memory {
        let mut memory = Memory {
            sides: [LEFT, RIGHT].map(|side| Store::new(self.key(side))),
            marks: 0,
            marks_weight: 0,
            forbidden: (self.forbidden.as_ref())
                .map_or_else(|| Store::new(&[]), |it| it.restore(stored.others)),
        };
        for (side, waiters) in [(LEFT, stored.left), (RIGHT, stored.right)] {
            (waiters.into_iter()).for_each(|waiter| memory.push(side, waiter.load()));
        }
        memory
    }

    fn run(&self, memory: &mut Memory, turn: &mut Turn<'_>) -> Option<Time> {
        let within = turn.limits.within;
        memory.reclaim_ended_before(turn.now - within);
        let (mut lefts, mut rights) = (turn.given(0), turn.given(turn.operands.len() - 1));
        if let Some(forbidden) = &self.forbidden
            && (memory.sides[LEFT].len() > 0 || !lefts.is_empty())
        {
            for b in turn.given(1) {
                forbidden.note(&mut memory.forbidden, b);
            }
        }
        memory.sides[LEFT].preload(rights, self.key(RIGHT));
        memory.sides[RIGHT].preload(lefts, self.key(LEFT));
        // All of them end now, so they go in order of start, and the left wins a tie.
        loop {
            let left_is_next = lefts
                .first()
                .is_some_and(|left| rights.first().is_none_or(|right| left.start <= right.start));
            let (side, queue) = if left_is_next {
                (LEFT, &mut lefts)
            } else {
                (RIGHT, &mut rights)
            };
            let Some(newcomer) = queue.split_off_first() else {
                break;
            };
            self.receive(side, newcomer, memory, turn);
            while memory.waiters() > turn.limits.max_waiting {
                memory.drop_oldest_waiter();
                turn.losses.dropped += 1;
            }
        }
        turn.trim(&mut memory.forbidden, turn.now - within);
        let [left, right] = &memory.sides;
        Time::earliest([
            left.reclaim_time(within),
            right.reclaim_time(within),
            memory.forbidden.reclaim_time(within),
        ])
    }
}

/// Why a partner does not fit.
enum Misfit {
    ThisTime,
    ForGood,
}

/// The assignments in which a newcomer has been used up, by its partners' own values.
#[derive(Default)]
struct Served {
    any: bool,
    marks: Option<Box<Marks>>,
}

impl Served {
    fn contains(&self, theirs: &Values) -> bool {
        self.marks
            .as_ref()
            .is_some_and(|marks| marks.0.contains(theirs))
    }

    fn add(&mut self, theirs: Values) {
        self.any = true;
        if !theirs.is_empty() {
            self.marks.get_or_insert_default().0.insert(theirs);
        }
    }
}
