//! `and(a, b)`, `seq(a, b)` and `not(a, b, c)`: operators that pair a newcomer with partners that
//! are waiting, as the context decides.
//!
//! When one side has variables of its own, an occurrence on the other side is in many assignments
//! at once. Using it up in one of them leaves it waiting for the rest, with a mark. So
//! partners queue by all their values, and a newcomer looks only at the queues that its bookmark
//! says have something left for it.

mod memory;
mod search;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use smallvec::SmallVec;
use tagwarden_format::{Load, v2};
use tagwarden_model::preload::Leads;
use tagwarden_model::{Span, Time};
use tagwarden_site::rule::{Context, Expr, Operator as Written};

use self::memory::Memory;
use self::search::Search;
use super::absence::Forbidden;
use super::traits::Operator;
use super::turn::Turn;
use super::waiter::{Marks, Waiter, mark_weight};
use crate::detect::link::{Link, Merge, own_positions};
use crate::detect::occurrence::{Occurrence, Values, project};
use crate::detect::outages::{Blindness, Outages};
use crate::detect::store::{self, Handle, Position, Store};

#[derive(Debug)]
pub struct Pair {
    context: Context,
    /// The left must end before the right starts, so the right never waits.
    ordered: bool,
    /// Both sides have the same variables, nothing is forbidden, and each occurrence is used once. So
    /// a newcomer's partner is the first of its key that is not too old.
    is_first_in_first_out: bool,
    link: Link,
    merge: Merge,
    /// For each side, the positions of the variables that the other side lacks.
    own: [Vec<usize>; 2],
    forbidden: Option<Forbidden>,
    /// A left that `forbidden` rules out once can be thrown away.
    ruled_out_for_good: bool,
    /// It is at least ruled out for every later right with the same values, since a right has no
    /// length and so never starts before an earlier one.
    stays_ruled_out: bool,
    /// What rules out one left for a right rules out all that are as old.
    ruled_out_alike: bool,
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

/// Bookmarks are thrown away when they outnumber what waits by this much, which bounds their memory.
const BOOKMARKS_PER_WAITER: usize = 2;

type Handles = SmallVec<[Handle; 4]>;

impl Pair {
    pub fn new(node: &Expr, context: Context, blindness: Blindness) -> Self {
        let (left, right) = (&node.operands[0], &node.operands[node.operands.len() - 1]);
        let forbidden = matches!(node.operator, Written::NotBetween(_))
            .then(|| Forbidden::new(node, &node.operands[1], right, blindness));
        let stays_ruled_out = right.expr.longest == Span::ZERO;
        let ruled_out_for_good = forbidden.as_ref().is_some_and(|it| it.is_final_for(left));
        let link = Link::new(node, &left.slots, &right.slots);
        let own = [
            own_positions(node, &left.slots, &right.slots),
            own_positions(node, &right.slots, &left.slots),
        ];
        Self {
            context,
            ordered: !matches!(node.operator, Written::And(_)),
            is_first_in_first_out: context == Context::Sequence
                && own.iter().all(Vec::is_empty)
                && link.is_equality()
                && forbidden.is_none(),
            link,
            merge: Merge::new(node, &left.slots, &right.slots),
            own,
            ruled_out_for_good,
            stays_ruled_out,
            ruled_out_alike: stays_ruled_out
                && !ruled_out_for_good
                && forbidden
                    .as_ref()
                    .is_some_and(|it| it.depends_only_on(right)),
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

    #[inline(always)]
    fn hash(&self, side: usize, occurrence: &Occurrence) -> NonZeroU32 {
        store::hash(&occurrence.values, self.key(side))
    }

    /// Whether a partner can be of no use to one newcomer, and still wait for those with other values.
    fn needs_bookmarks(&self) -> bool {
        self.own.iter().any(|own| !own.is_empty())
            && (self.context != Context::Conjunction || self.forbidden.is_some())
    }

    fn store(&self, side: usize) -> Store<Waiter> {
        let is_split = self.needs_bookmarks() || !self.link.is_equality();
        Store::new(self.key(side), if is_split { &self.own[side] } else { &[] })
    }

    /// Finds the partners that the context gives a newcomer, oldest first, and reclaims the dead
    /// that it meets.
    fn partners(
        &self,
        side: usize,
        newcomer: &Occurrence,
        own: &Values,
        memory: &mut Memory,
        turn: &Turn<'_>,
    ) -> Handles {
        let (other, key, waiters) = (1 - side, self.key(side), memory.waiters());
        let store = &memory.sides[other];
        let mut search = Search {
            pair: self,
            side,
            newcomer,
            own,
            store,
            seen: &memory.forbidden,
            earliest_start: turn.now - turn.limits.within,
            ended_before: self.ended_before(newcomer),
            is_full: turn.is_full(),
            found: Handles::new(),
            dead: Handles::new(),
        };
        if self.needs_bookmarks() && !search.is_full && store.len() > 0 {
            let bookmarks = memory.bookmarks[other].get_or_insert_default();
            let mut bookmark = bookmarks.take(&newcomer.values);
            if self.ruled_out_alike
                && let Some(queue) = store.queues(&newcomer.values, key, bookmark.unseen).next()
                && let Some(ruled_out) = search.ruled_out_until(queue[0])
            {
                bookmark.unseen = bookmark.unseen.max(ruled_out);
            }
            bookmark.catch_up(store, newcomer, key);
            bookmark.advance(store, search.ended_before, |queue| search.scan(queue));
            bookmarks.put(newcomer.values.clone(), bookmark);
            memory.bookmarks[other].take_if(|it| it.size() > BOOKMARKS_PER_WAITER * waiters + 64);
        } else {
            for queue in store.queues(&newcomer.values, key, Position::FIRST) {
                search.scan(queue);
                if search.is_full && !search.found.is_empty() {
                    break;
                }
            }
        }
        let Search {
            mut found, dead, ..
        } = search;
        if found.len() > 1 {
            found.sort_by_key(|&handle| store.position(handle));
        }
        for &handle in &dead {
            memory.remove(other, handle);
        }
        found
    }

    /// A newcomer's partners end before this.
    fn ended_before(&self, newcomer: &Occurrence) -> Time {
        match self.ordered {
            true => newcomer.start,
            false => Time::MAX,
        }
    }

    /// What [`Self::pair_up`] comes to if the node [`Self::is_first_in_first_out`] and has room.
    /// The waiters of such a node have no marks to keep count of.
    #[inline(always)]
    fn pair_with_oldest(
        &self,
        side: usize,
        (newcomer, key): (&Occurrence, NonZeroU32),
        memory: &mut Memory,
        turn: &mut Turn<'_>,
    ) -> Served {
        let (store, time) = (&mut memory.sides[1 - side], self.ended_before(newcomer));
        while let Some(oldest) = store.pop_oldest_of(key, &newcomer.values, self.key(side), time) {
            if oldest.occurrence.start >= turn.now - turn.limits.within {
                let (now, outages) = (turn.now, turn.outages);
                turn.make_from(oldest.occurrence, |it| {
                    self.join(side, newcomer, it, now, outages)
                });
                return Served {
                    any: true,
                    marks: None,
                };
            }
        }
        Served::default()
    }

    #[inline(never)]
    fn pair_up(
        &self,
        side: usize,
        newcomer: &Occurrence,
        memory: &mut Memory,
        turn: &mut Turn<'_>,
    ) -> Served {
        let other = 1 - side;
        let own = project(&newcomer.values, &self.own[side]);
        let (mut served, now, outages) = (Served::default(), turn.now, turn.outages);
        let mut gathered: BTreeMap<Values, Occurrence> = BTreeMap::new();
        for &handle in &self.partners(side, newcomer, &own, memory, turn) {
            if !turn.has_room() {
                // The bookmark has moved past partners that will now go unused.
                if let Some(bookmarks) = &mut memory.bookmarks[other] {
                    bookmarks.take(&newcomer.values);
                }
                break;
            }
            let mut partner = self.take(memory, other, handle, &own);
            let theirs = project(&partner.values, &self.own[other]);
            if self.context != Context::Duration {
                turn.make_from(partner, |it| self.join(side, newcomer, it, now, outages));
            } else if let Some(all) = gathered.get_mut(&theirs) {
                all.start = all.start.min(partner.start);
                all.evidence.add(&partner.evidence);
                all.evidence.uncertain |=
                    self.is_doubtful(&all.values, partner.end, newcomer.start, outages);
            } else {
                self.join(side, newcomer, &mut partner, now, outages);
                gathered.insert(theirs.clone(), partner);
            }
            if self.context != Context::Conjunction {
                served.add(theirs);
            }
        }
        if !gathered.is_empty() {
            gathered.into_values().for_each(|all| turn.make(all));
        }
        served
    }

    /// A partner for the assignment with the newcomer's `own` values, which uses it up for those
    /// unless the context says otherwise.
    fn take(&self, memory: &mut Memory, side: usize, handle: Handle, own: &Values) -> Occurrence {
        if self.context != Context::Conjunction {
            if own.is_empty() {
                return memory.remove(side, handle);
            }
            let marks = &mut memory.sides[side].get_mut(handle).used_for;
            marks.get_or_insert_default().0.insert(own.clone());
            memory.marks += 1;
            memory.marks_weight += mark_weight(own);
        }
        memory.sides[side].get(handle).occurrence.clone()
    }

    /// Turns a `partner` into its match with the newcomer.
    #[inline(always)]
    fn join(
        &self,
        side: usize,
        newcomer: &Occurrence,
        partner: &mut Occurrence,
        now: Time,
        outages: &dyn Outages,
    ) {
        let [left, right] = by_side(side, newcomer, &*partner);
        let (from, to) = (left.end, right.start);
        if side == LEFT {
            partner.values = self.merge.values(&newcomer.values, &partner.values);
            partner.evidence = newcomer.evidence.with(&partner.evidence);
        } else {
            self.merge.onto_left(&mut partner.values, &newcomer.values);
            partner.evidence.add(&newcomer.evidence);
        }
        partner.evidence.uncertain |= self.is_doubtful(&partner.values, from, to, outages);
        partner.start = partner.start.min(newcomer.start);
        (partner.end, partner.counts) = (now, None);
    }

    /// Whether what is forbidden could have gone unseen between two times.
    #[inline]
    fn is_doubtful(&self, values: &Values, from: Time, to: Time, outages: &dyn Outages) -> bool {
        (self.forbidden.as_ref())
            .is_some_and(|it| it.blindness.could_hide(outages, values, from, to))
    }
}

impl Operator for Pair {
    type Memory = Memory;

    const KEEPS_LEFTS: bool = true;

    fn memory(&self, stored: v2::Memory) -> Memory {
        let mut memory = Memory {
            sides: [LEFT, RIGHT].map(|side| self.store(side)),
            marks: 0,
            marks_weight: 0,
            bookmarks: [None, None],
            forbidden: (self.forbidden.as_ref())
                .map_or_else(|| Store::new(&[], &[]), |it| it.restore(stored.others)),
        };
        for (side, waiters) in [(LEFT, stored.left), (RIGHT, stored.right)] {
            for waiter in waiters.into_iter().map(Load::<Waiter>::load) {
                memory.push(side, self.hash(side, &waiter.occurrence), waiter);
            }
        }
        memory
    }

    fn run(&self, memory: &mut Memory, turn: &mut Turn<'_>) -> Option<Time> {
        let within = turn.limits.within;
        memory.reclaim_ended_before(turn.now - within);
        for side in [LEFT, RIGHT] {
            // An empty memory may be used again, for an earlier time.
            memory.bookmarks[side].take_if(|_| memory.sides[side].len() == 0);
        }
        // One of the two is empty.
        let (lent, own) = (turn.given(0), turn.take_own_lefts());
        let (lefts, rights) = (lent.len() + own.len(), turn.given(turn.operands.len() - 1));
        if let Some(forbidden) = &self.forbidden
            && (memory.sides[LEFT].len() > 0 || lefts > 0)
        {
            for b in turn.given(1) {
                forbidden.note(&mut memory.forbidden, b);
            }
        }
        let newcomers = [if own.is_empty() { lent } else { &*own }, rights];
        let mut keys = [Leads::new(), Leads::new()];
        for side in [LEFT, RIGHT] {
            for newcomer in newcomers[side] {
                keys[side].push(self.hash(side, newcomer));
            }
        }
        let keys = [&*keys[LEFT], &*keys[RIGHT]];
        memory.preload(keys);
        // All of them end now, so they go in order of start, and the left wins a tie.
        let mut next = [0; 2];
        loop {
            let left = own.get(next[LEFT]).or(lent.get(next[LEFT]));
            let (side, newcomer) = match (left, rights.get(next[RIGHT])) {
                (Some(left), right) if right.is_none_or(|it| left.start <= it.start) => {
                    (LEFT, left)
                }
                (_, Some(right)) => (RIGHT, right),
                _ => break,
            };
            if next[side] == 0 {
                memory.sides[1 - side].preload_removal(keys[side], turn.completes > 0);
            }
            let key = keys[side][next[side]];
            let served = if self.ordered && side == LEFT {
                Served::default()
            } else if self.is_first_in_first_out && !turn.is_full() {
                self.pair_with_oldest(side, (newcomer, key), memory, turn)
            } else {
                self.pair_up(side, newcomer, memory, turn)
            };
            let used_up = served.any && self.own[1 - side].is_empty();
            if !(used_up || (self.ordered && side == RIGHT)) {
                let occurrence = match side == LEFT && !own.is_empty() {
                    true => std::mem::take(&mut own[next[LEFT]]),
                    false => newcomer.clone(),
                };
                memory.push(
                    side,
                    key,
                    Waiter {
                        occurrence,
                        used_for: served.marks,
                    },
                );
            }
            next[side] += 1;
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

/// The left and the right.
fn by_side<T>(side: usize, newcomer: T, partner: T) -> [T; 2] {
    if side == LEFT {
        [newcomer, partner]
    } else {
        [partner, newcomer]
    }
}

/// The assignments in which a newcomer has been used up, by its partners' own values.
#[derive(Default)]
struct Served {
    any: bool,
    marks: Option<Box<Marks>>,
}

impl Served {
    fn add(&mut self, theirs: Values) {
        self.any = true;
        if !theirs.is_empty() {
            self.marks.get_or_insert_default().0.insert(theirs);
        }
    }
}
