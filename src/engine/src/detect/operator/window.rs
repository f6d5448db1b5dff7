//! `each`, `every`, `collect` and `tally`: operators over a window from an opener to a closer.
//!
//! Within one instant, open windows first take their contents, then close, and only then do new
//! ones open. So a window includes both its ends, and what happens at the instant where two
//! windows meet belongs to the first.

use ahash::HashMap;
use tagwarden_format::v2;
use tagwarden_model::{Span, Time};
use tagwarden_site::rule::{Expr, Gives};

use super::count::Counter;
use super::lanes::{LaneId, Lanes, Open, Seeker};
use super::traits::{self, Operator};
use super::turn::Turn;
use crate::detect::link::{Link, Merge, own_positions};
use crate::detect::occurrence::{Occurrence, Values, project};
use crate::detect::outages::Blindness;
use crate::detect::store::Store;

const OPENER: usize = 0;
const CONTENTS: usize = 1;

#[derive(Debug)]
pub struct Window {
    work: Work,
    /// From the opener to the contents, which `every` does not have.
    contents: Option<Link>,
    closer: Closer,
    /// Of the opener with the contents for `each`, and with the closer for a count.
    merge: Merge,
    opener_width: usize,
    /// By [`Seeker`], the positions of the values that decide which lanes a closer ends. They are
    /// absent where lanes never fork, or the seeker lacks one of them.
    closed_by: [Option<Vec<usize>>; 2],
}

#[derive(Debug)]
enum Work {
    /// With the positions in the contents of the values that pick a lane.
    Each {
        fork: Vec<usize>,
    },
    Every(Span),
    Count(Counter),
}

#[derive(Debug)]
enum Closer {
    After(Span),
    /// With the link from the opener, and the positions of the values that pick a lane.
    Event {
        link: Link,
        fork: Vec<usize>,
    },
}

#[derive(Clone, Debug)]
pub struct Memory {
    lanes: Lanes,
    /// What some open window may have to count.
    contents: Store<Occurrence>,
    /// By the values in `closed_by`, the latest start of a closer. The groups that have opened no
    /// window since then have none for those values. This only saves looking, and is not stored.
    closed_until: HashMap<Values, Time>,
}

impl Memory {
    fn note_closer(&mut self, values: Values, start: Time) {
        // Only those that have a closed fork are of use.
        if self.closed_until.len() > 2 * self.lanes.len() {
            self.closed_until = HashMap::default();
        }
        let until = self.closed_until.entry(values).or_insert(start);
        *until = start.max(*until);
    }
}

impl traits::Memory for Memory {
    fn len(&self) -> usize {
        self.lanes.len() + self.contents.len()
    }

    fn weight(&self) -> usize {
        self.lanes.weight() + self.contents.weight()
    }

    fn drop_oldest(&mut self) {
        match self.contents.weight() > self.lanes.weight() {
            true => drop(self.contents.pop_oldest()),
            false => self.lanes.drop_next(),
        }
    }

    fn compact(&mut self) {
        self.contents.compact();
    }

    fn save(&self) -> v2::Memory {
        v2::Memory {
            lanes: self.lanes.save(),
            ..self.contents.save()
        }
    }

    /// A window remembers more than what is waiting in it.
    fn is_reusable(&self) -> bool {
        false
    }
}

impl Window {
    pub fn new(
        node: &Expr,
        gives: &Gives,
        closes_after: Option<Span>,
        blindness: Blindness,
    ) -> Self {
        let slots = |position: usize| node.operands[position].slots.as_slice();
        let opener = slots(OPENER);
        let closer = if closes_after.is_some() {
            &[]
        } else {
            slots(node.operands.len() - 1)
        };
        let fork = own_positions(node, closer, opener);
        let link = Link::new(node, opener, closer);
        let in_contents =
            |&position: &usize| (slots(CONTENTS).iter()).position(|&slot| slot == closer[position]);
        let of_closer = (!fork.is_empty() && link.right_split().iter().all(|it| fork.contains(it)))
            .then(|| [link.right_key.as_slice(), &fork].concat());
        let of_contents = (of_closer.as_ref()).and_then(|it| it.iter().map(in_contents).collect());
        let (work, merged_with) = match gives {
            Gives::Each => {
                let fork = fork.iter().filter_map(in_contents).collect();
                (Work::Each { fork }, slots(CONTENTS))
            }
            Gives::Every(period) => (Work::Every(*period), closer),
            Gives::Count(counting) => {
                (Work::Count(Counter::new(node, counting, blindness)), closer)
            }
        };
        Self {
            contents: (!matches!(work, Work::Every(_)))
                .then(|| Link::new(node, opener, slots(CONTENTS))),
            closer: closes_after.map_or(Closer::Event { link, fork }, Closer::After),
            closed_by: [of_contents, of_closer],
            merge: Merge::new(node, opener, merged_with),
            opener_width: opener.len(),
            work,
        }
    }

    fn open(&self, opener: &Occurrence, lanes: &mut Lanes, within: Span) {
        let limit = match self.closer {
            Closer::After(length) => (opener.start + within).min(opener.end + length),
            Closer::Event { .. } => opener.start + within,
        };
        lanes.open(
            opener,
            limit,
            if let Work::Every(period) = self.work {
                Some(period)
            } else {
                None
            },
        );
    }

    /// The groups that may have a window for a seeker that opened no earlier than `first`, and no
    /// later than the seeker's start.
    fn groups<'a>(
        &self,
        memory: &'a Memory,
        (seeker, link): (Seeker, &'a Link),
        occurrence: &'a Occurrence,
        first: Time,
    ) -> impl Iterator<Item = &'a Values> + use<'a> {
        let Occurrence { values, start, .. } = occurrence;
        let closed_until = (self.closed_by[seeker as usize].as_ref())
            .and_then(|positions| memory.closed_until.get(&project(values, positions)));
        // Where lanes fork, one may be older than the last that its group opened.
        let forks = matches!(&self.closer, Closer::Event { fork, .. } if !fork.is_empty());
        let opened =
            first.max(*closed_until.unwrap_or(&first))..=if forks { Time::MAX } else { *start };
        memory.lanes.find(seeker, values, &link.right_key, opened)
    }

    /// Keeps for counting whatever agrees with a window that is open, or may be about to open.
    fn keep_contents(&self, memory: &mut Memory, turn: &Turn<'_>) {
        let (Work::Count(_), Some(link)) = (&self.work, &self.contents) else {
            return;
        };
        for b in turn.given(CONTENTS) {
            if !turn.given(OPENER).is_empty()
                || memory
                    .lanes
                    .find(
                        Seeker::Contents,
                        &b.values,
                        &link.right_key,
                        Time::MIN..=Time::MAX,
                    )
                    .next()
                    .is_some()
            {
                memory.contents.push(b.clone());
            }
        }
    }

    /// Only windows that opened no earlier than `first` take part.
    fn give_each(&self, memory: &Memory, turn: &mut Turn<'_>, first: Time) {
        let (Work::Each { fork }, Some(link)) = (&self.work, &self.contents) else {
            return;
        };
        for b in turn.given(CONTENTS) {
            let fork = project(&b.values, fork);
            let windows = self
                .groups(memory, (Seeker::Contents, link), b, first)
                .filter_map(|group| memory.lanes.window(group, &fork));
            let mut windows: Vec<&Open> = windows
                .filter(|window| {
                    window.opener.end >= first
                        && window.holds(b)
                        && link.holds(&window.opener.values, &b.values)
                })
                .collect();
            // Which of them the cap cuts off must not depend on hashes.
            windows.sort_unstable_by_key(|window| &window.opener.values);
            for Open { opener, .. } in windows {
                if !turn.has_room() {
                    return;
                }
                let values = self.merge.values(&opener.values, &b.values);
                turn.make(Occurrence {
                    start: b.start,
                    end: b.end,
                    values,
                    evidence: opener.evidence.with(&b.evidence),
                    counts: None,
                });
            }
        }
    }

    fn take_closers(&self, memory: &mut Memory, turn: &mut Turn<'_>) {
        let Closer::Event { link, fork } = &self.closer else {
            return;
        };
        for c in turn.given(turn.operands.len() - 1) {
            let fork = project(&c.values, fork);
            let is_closed_by = |window: &Open| {
                c.start > window.opener.end && link.holds(&window.opener.values, &c.values)
            };
            let groups = self.groups(memory, (Seeker::Closer, link), c, Time::MIN);
            let mut groups: Vec<_> = groups
                .filter(|group| memory.lanes.window(group, &fork).is_some_and(is_closed_by))
                .cloned()
                .collect();
            groups.sort_unstable();
            if let Some(positions) = &self.closed_by[Seeker::Closer as usize] {
                memory.note_closer(project(&c.values, positions), c.start);
            }
            for group in groups {
                if let Some(window) = memory.lanes.end(
                    LaneId {
                        group,
                        fork: fork.clone(),
                    },
                    turn.now,
                ) {
                    self.close(&window, Some(c), &mut memory.contents, turn);
                }
            }
        }
    }

    fn run_timers(&self, memory: &mut Memory, turn: &mut Turn<'_>) {
        let now = turn.now;
        while let Some((_, id)) = memory
            .lanes
            .next_timer()
            .filter(|(time, _)| *time <= now)
            .cloned()
        {
            let ticking = memory
                .lanes
                .window(&id.group, &id.fork)
                .filter(|window| now < window.limit);
            if let (Work::Every(period), Some(window)) = (&self.work, ticking) {
                turn.make(Occurrence {
                    start: now,
                    end: now,
                    counts: None,
                    ..window.opener.clone()
                });
                memory.lanes.tick(&id, *period);
                continue;
            }
            // A shared lane that has forked has served its purpose, though nothing closes it.
            let has_served = id.fork.is_empty() && memory.lanes.has_forks(&id.group);
            let Some(window) = memory.lanes.end(id, now) else {
                break;
            };
            if matches!(self.closer, Closer::After(length) if window.opener.end + length <= now) {
                self.close(&window, None, &mut memory.contents, turn);
            } else if matches!(self.work, Work::Count(_)) && !has_served {
                turn.losses.expired += 1;
            }
        }
    }

    fn close(
        &self,
        window: &Open,
        closer: Option<&Occurrence>,
        contents: &mut Store<Occurrence>,
        turn: &mut Turn<'_>,
    ) {
        let Work::Count(counter) = &self.work else {
            return;
        };
        let opener = &window.opener;
        let (values, evidence) = match closer {
            Some(closer) => (
                self.merge.values(&opener.values, &closer.values),
                opener.evidence.with(&closer.evidence),
            ),
            None => (opener.values.clone(), opener.evidence.clone()),
        };
        counter.count(
            window,
            Occurrence {
                start: opener.start,
                end: turn.now,
                values,
                evidence,
                counts: None,
            },
            contents,
            turn,
        );
    }
}

impl Operator for Window {
    type Memory = Memory;

    fn memory(&self, stored: v2::Memory) -> Memory {
        let closer = if let Closer::Event { link, .. } = &self.closer {
            Some(link)
        } else {
            None
        };
        let keys =
            [self.contents.as_ref(), closer].map(|link| link.map(|link| link.left_key.as_slice()));
        let contents = match &self.work {
            Work::Count(counter) => counter.restore(stored.others),
            _ => Store::new(&[], &[]),
        };
        Memory {
            lanes: Lanes::new(self.opener_width, keys, stored.lanes),
            contents,
            closed_until: HashMap::default(),
        }
    }

    fn run(&self, memory: &mut Memory, turn: &mut Turn<'_>) -> Option<Time> {
        let (now, within) = (turn.now, turn.limits.within);
        self.keep_contents(memory, turn);
        self.give_each(memory, turn, Time::MIN);
        self.take_closers(memory, turn);
        self.run_timers(memory, turn);

        // An opener as long as `within` has a window of no length, which ends in time for the next.
        let openers = turn.given(OPENER);
        let (spent, lasting) =
            openers.split_at(openers.partition_point(|opener| opener.length() == within));
        for openers in [spent, lasting]
            .into_iter()
            .filter(|openers| !openers.is_empty())
        {
            for opener in openers {
                self.open(opener, &mut memory.lanes, within);
            }
            self.give_each(memory, turn, now);
            self.run_timers(memory, turn);
        }

        memory.lanes.sweep();
        while memory.lanes.len() > turn.limits.max_waiting {
            memory.lanes.drop_next();
            turn.losses.dropped += 1;
        }
        turn.trim(
            &mut memory.contents,
            if memory.lanes.len() == 0 {
                Time::MAX
            } else {
                now - within
            },
        );
        Time::earliest([
            memory.lanes.next_timer().map(|(time, _)| *time),
            memory.contents.reclaim_time(within),
        ])
    }
}
