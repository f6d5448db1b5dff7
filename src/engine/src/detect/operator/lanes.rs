//! The open windows of one node.
//!
//! A lane is a series of windows that never overlap. The values of an opener pick a group, which
//! usually has just its shared lane. But a closer may have bound variables that the opener lacks,
//! as in `collect(shift-starts, picked(case), shipped(case))`. It then closes the window for its
//! own values alone, so those get a lane of their own, forked from the shared one.
//!
//! Invariants between instants: every open window has one timer; every group has an open window;
//! and a closed fork exists only while its shared lane is open.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use ahash::HashMap;
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::{Span, Time};

use crate::detect::occurrence::{Occurrence, Value, Values, project, values_weight};
use crate::detect::store::hash;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaneId {
    pub group: Values,
    /// Empty for the shared lane.
    pub fork: Values,
}

#[derive(Clone, Debug)]
pub struct Open {
    pub opener: Occurrence,
    /// When it ends if no closer comes.
    pub limit: Time,
    /// The earlier of `limit` and the next tick of an `every`.
    pub timer: Time,
    /// The lane's last window ended as this one opened, and took what happened at that instant.
    pub abuts: bool,
}

impl Open {
    /// Whether the window holds something that has ended by now.
    pub fn holds(&self, occurrence: &Occurrence) -> bool {
        occurrence.start >= self.opener.end && !(self.abuts && occurrence.end == self.opener.end)
    }
}

#[derive(Clone, Debug, Default)]
struct Lane {
    open: Option<Open>,
    last_ended: Option<Time>,
}

#[derive(Clone, Debug, Default)]
struct Group {
    shared: Lane,
    forks: BTreeMap<Values, Lane>,
    /// The forks that have no window.
    closed: Vec<Values>,
    /// When one of its lanes last opened, which is where the directories have it.
    opened: Option<Time>,
}

impl Group {
    fn lane_mut(&mut self, fork: &Values) -> Option<&mut Lane> {
        if fork.is_empty() {
            Some(&mut self.shared)
        } else {
            self.forks.get_mut(fork)
        }
    }
}

/// Finds groups by some of their values, and by when they last opened a window.
#[derive(Clone, Debug)]
struct Directory {
    key: Vec<usize>,
    /// Each after the hash of its key.
    groups: BTreeSet<(NonZeroU32, Time, Values)>,
}

/// Moves a group in the directories, or with `None` into or out of them.
fn refile(
    directories: &mut [Option<Directory>],
    values: &Values,
    from: Option<Time>,
    to: Option<Time>,
) {
    for Directory { key, groups } in directories.iter_mut().flatten().filter(|_| from != to) {
        let entry = |opened| (hash(values, key), opened, values.clone());
        from.map(|from| groups.remove(&entry(from)));
        groups.extend(to.map(entry));
    }
}

/// Which operand is looking for the groups that it agrees with.
#[derive(Clone, Copy)]
pub enum Seeker {
    Contents,
    Closer,
}

#[derive(Clone, Debug)]
pub struct Lanes {
    groups: HashMap<Values, Group>,
    /// By [`Seeker`], and absent where the key is all the values.
    directories: [Option<Directory>; 2],
    timers: BTreeSet<(Time, LaneId)>,
    forks: usize,
    /// Of the open windows' openers, and of the values that name the lanes.
    weight: usize,
    /// The groups in which a window ended in this instant.
    ended: Vec<Values>,
}

impl Lanes {
    /// `keys` gives, for each [`Seeker`] that the node has, the positions among the opener's
    /// `width` values that it shares.
    pub fn new(width: usize, keys: [Option<&[usize]>; 2], stored: Vec<v2::Lane>) -> Self {
        let directory = |key: Option<&[usize]>| {
            Some(Directory {
                key: key.filter(|key| key.len() < width)?.into(),
                groups: BTreeSet::new(),
            })
        };
        let mut lanes = Self {
            groups: HashMap::default(),
            directories: keys.map(directory),
            timers: BTreeSet::new(),
            forks: 0,
            weight: 0,
            ended: Vec::new(),
        };
        stored.into_iter().for_each(|lane| lanes.restore(lane));
        lanes
    }

    fn restore(&mut self, stored: v2::Lane) {
        let id = LaneId {
            group: stored.group.load(),
            fork: stored.fork.load(),
        };
        let lane = Lane {
            open: stored.open.load(),
            last_ended: stored.last_ended.load(),
        };
        self.timers
            .extend(lane.open.as_ref().map(|open| (open.timer, id.clone())));
        self.weight += lane.open.as_ref().map_or(0, |open| open.opener.weight());
        self.enter(&id.group);
        let group = self.groups.entry(id.group.clone()).or_default();
        let opened = (group.opened).max(lane.open.as_ref().map(|open| open.opener.end));
        refile(&mut self.directories, &id.group, group.opened, opened);
        group.opened = opened;
        if id.fork.is_empty() {
            group.shared = lane;
        } else {
            group
                .closed
                .extend(lane.open.is_none().then(|| id.fork.clone()));
            self.weight += lane_weight(&id.fork);
            group.forks.insert(id.fork, lane);
            self.forks += 1;
        }
    }

    pub fn save(&self) -> Vec<v2::Lane> {
        let no_fork = Values::new();
        let lanes = self.groups.iter().flat_map(|(values, group)| {
            let lanes = std::iter::once((&no_fork, &group.shared)).chain(&group.forks);
            lanes.map(move |(fork, lane)| v2::Lane {
                group: Save::save(values),
                fork: Save::save(fork),
                open: Save::save(&lane.open),
                last_ended: Save::save(&lane.last_ended),
            })
        });
        lanes.collect()
    }

    pub fn len(&self) -> usize {
        self.groups.len() + self.forks
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Gives up the window whose timer is next.
    pub fn drop_next(&mut self) {
        if let Some((_, id)) = self.timers.first() {
            self.end(id.clone(), Time::MIN);
            self.sweep();
        }
    }

    pub fn next_timer(&self) -> Option<&(Time, LaneId)> {
        self.timers.first()
    }

    /// The groups whose values include the seeker's `values` at `positions`, in no order. Those
    /// that did not last open a window in the range may be left out.
    pub fn find<'a>(
        &'a self,
        seeker: Seeker,
        values: &'a [Value],
        positions: &'a [usize],
        opened: RangeInclusive<Time>,
    ) -> impl Iterator<Item = &'a Values> {
        let (mut whole, mut listed) = (None, None);
        match &self.directories[seeker as usize] {
            None => whole = self.groups.get_key_value(&project(values, positions)),
            Some(directory) => {
                let (key, (first, last)) = (hash(values, positions), opened.into_inner());
                let groups = directory.groups.range((key, first, Values::new())..);
                let groups = groups.take_while(move |it| it.0 == key && it.1 <= last);
                listed = Some(groups.map(|(.., group)| group).filter(move |group| {
                    (directory.key.iter().zip(positions))
                        .all(|(&own, &at)| group[own] == values[at])
                }));
            }
        }
        let listed = listed.into_iter().flatten();
        whole.map(|(group, _)| group).into_iter().chain(listed)
    }

    /// The window that is open for a lane. Values that have no fork yet are in the shared lane.
    pub fn window(&self, group: &Values, fork: &Values) -> Option<&Open> {
        let group = self.groups.get(group)?;
        group.forks.get(fork).unwrap_or(&group.shared).open.as_ref()
    }

    pub fn has_forks(&self, group: &Values) -> bool {
        self.groups
            .get(group)
            .is_some_and(|group| !group.forks.is_empty())
    }

    /// Weighs a group that is about to be made.
    fn enter(&mut self, values: &Values) {
        if !self.groups.contains_key(values) {
            self.weight += lane_weight(values);
        }
    }

    /// Opens a window in each of the opener's lanes that has none.
    pub fn open(&mut self, opener: &Occurrence, limit: Time, tick: Option<Span>) {
        let values = &opener.values;
        self.enter(values);
        let group = self.groups.entry(values.clone()).or_default();
        let timer = tick.map_or(limit, |tick| limit.min(opener.end + tick));
        let (shared, before) = (group.shared.open.is_none().then(Values::new), group.opened);
        for fork in std::mem::take(&mut group.closed).into_iter().chain(shared) {
            let lane = group.lane_mut(&fork).expect("a closed fork has a lane");
            self.weight += opener.weight();
            lane.open = Some(Open {
                opener: opener.clone(),
                limit,
                timer,
                abuts: lane.last_ended == Some(opener.end),
            });
            group.opened = Some(opener.end);
            let group = values.clone();
            self.timers.insert((timer, LaneId { group, fork }));
        }
        refile(&mut self.directories, values, before, group.opened);
    }

    /// Moves a window's timer on by one tick, or to its limit.
    pub fn tick(&mut self, id: &LaneId, tick: Span) {
        let Some(open) = self
            .groups
            .get_mut(&id.group)
            .and_then(|group| group.lane_mut(&id.fork)?.open.as_mut())
        else {
            return;
        };
        self.timers.remove(&(open.timer, id.clone()));
        open.timer = open.limit.min(open.timer + tick);
        self.timers.insert((open.timer, id.clone()));
    }

    /// Ends the window that [`Self::window`] gives, forking its lane if need be.
    pub fn end(&mut self, id: LaneId, now: Time) -> Option<Open> {
        let group = self.groups.get_mut(&id.group)?;
        let open = if let Some(lane) = group.lane_mut(&id.fork) {
            lane.last_ended = Some(now);
            let open = lane.open.take()?;
            self.weight -= open.opener.weight();
            self.timers.remove(&(open.timer, id.clone()));
            open
        } else {
            let open = group.shared.open.clone()?;
            group.forks.insert(
                id.fork.clone(),
                Lane {
                    open: None,
                    last_ended: Some(now),
                },
            );
            self.forks += 1;
            self.weight += lane_weight(&id.fork);
            open
        };
        if !id.fork.is_empty() {
            group.closed.push(id.fork);
        }
        self.ended.push(id.group);
        Some(open)
    }

    /// Restores the invariants at the end of an instant.
    pub fn sweep(&mut self) {
        for values in std::mem::take(&mut self.ended) {
            let group = self.groups.get_mut(&values);
            let Some(group) = group.filter(|group| group.shared.open.is_none()) else {
                continue;
            };
            for fork in std::mem::take(&mut group.closed) {
                group.forks.remove(&fork);
                self.forks -= 1;
                self.weight -= lane_weight(&fork);
            }
            if group.forks.is_empty() {
                refile(&mut self.directories, &values, group.opened, None);
                self.groups.remove(&values);
                self.weight -= lane_weight(&values);
            }
        }
    }
}

/// A lane has an entry in a table, in the timers and perhaps in the directories.
fn lane_weight(values: &[Value]) -> usize {
    let texts = values.iter().filter(|it| matches!(it, Value::Text(_)));
    let texts = texts.map(|it| values_weight(std::slice::from_ref(it)));
    size_of::<Group>() + 2 * size_of::<LaneId>() + texts.sum::<usize>()
}

mirrors! {
    struct v2::OpenWindow => Open { opener, limit, timer, abuts }
}
