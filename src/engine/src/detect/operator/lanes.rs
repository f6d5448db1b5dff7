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

use ahash::{HashMap, HashSet};
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::{Span, Time};

use crate::detect::occurrence::{Occurrence, Value, Values, project, values_weight};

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

/// Finds groups by some of their values.
#[derive(Clone, Debug)]
struct Directory {
    /// Absent when the key is all the values, and needs no directory.
    key: Option<Vec<usize>>,
    groups: HashMap<Values, HashSet<Values>>,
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
    /// By [`Seeker`].
    directories: [Directory; 2],
    timers: BTreeSet<(Time, LaneId)>,
    forks: usize,
    /// Of the open windows' openers, and of the values that name the lanes.
    weight: usize,
    /// The lanes whose window ended in this instant.
    ended: Vec<LaneId>,
}

impl Lanes {
    /// `keys` gives, for each [`Seeker`] that the node has, the positions among the opener's
    /// `width` values that it shares.
    pub fn new(width: usize, keys: [Option<&[usize]>; 2], stored: Vec<v2::Lane>) -> Self {
        let directory = |key: Option<&[usize]>| Directory {
            key: key.filter(|key| key.len() < width).map(Vec::from),
            groups: HashMap::default(),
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
        let group = self.groups.entry(id.group).or_default();
        if id.fork.is_empty() {
            group.shared = lane;
        } else {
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

    /// The groups whose values include the seeker's `values` at `positions`, in no order.
    pub fn find(
        &self,
        seeker: Seeker,
        values: &[Value],
        positions: &[usize],
    ) -> impl Iterator<Item = &Values> + use<'_> {
        let (directory, key) = (
            &self.directories[seeker as usize],
            project(values, positions),
        );
        let whole = directory
            .key
            .is_none()
            .then(|| self.groups.get_key_value(&key))
            .flatten();
        whole
            .map(|(group, _)| group)
            .into_iter()
            .chain(directory.groups.get(&key).into_iter().flatten())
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

    /// Puts a group that is about to be made in the directories.
    fn enter(&mut self, values: &Values) {
        if !self.groups.contains_key(values) {
            self.weight += lane_weight(values);
            for Directory { key, groups } in &mut self.directories {
                if let Some(key) = key {
                    groups
                        .entry(project(values, key))
                        .or_default()
                        .insert(values.clone());
                }
            }
        }
    }

    /// Opens a window in each of the opener's lanes that has none.
    pub fn open(&mut self, opener: &Occurrence, limit: Time, tick: Option<Span>) {
        let values = &opener.values;
        self.enter(values);
        let Group { shared, forks } = self.groups.entry(values.clone()).or_default();
        let timer = tick.map_or(limit, |tick| limit.min(opener.end + tick));
        let no_fork = Values::new();
        for (fork, lane) in std::iter::once((&no_fork, shared))
            .chain(forks)
            .filter(|(_, lane)| lane.open.is_none())
        {
            self.weight += opener.weight();
            lane.open = Some(Open {
                opener: opener.clone(),
                limit,
                timer,
                abuts: lane.last_ended == Some(opener.end),
            });
            self.timers.insert((
                timer,
                LaneId {
                    group: values.clone(),
                    fork: fork.clone(),
                },
            ));
        }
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
        self.ended.push(id);
        Some(open)
    }

    /// Restores the invariants at the end of an instant.
    pub fn sweep(&mut self) {
        for id in std::mem::take(&mut self.ended) {
            let Some(group) = self
                .groups
                .get_mut(&id.group)
                .filter(|group| group.shared.open.is_none())
            else {
                continue;
            };
            let before = group.forks.len();
            if id.fork.is_empty() {
                let closed = group.forks.extract_if(.., |_, lane| lane.open.is_none());
                self.weight -= closed.map(|(fork, _)| lane_weight(&fork)).sum::<usize>();
            } else if group
                .forks
                .get(&id.fork)
                .is_some_and(|lane| lane.open.is_none())
            {
                group.forks.remove(&id.fork);
                self.weight -= lane_weight(&id.fork);
            }
            self.forks -= before - group.forks.len();
            if group.forks.is_empty() {
                self.forget(&id.group);
            }
        }
    }

    fn forget(&mut self, values: &Values) {
        self.groups.remove(values);
        self.weight -= lane_weight(values);
        for Directory { key, groups } in &mut self.directories {
            let Some(key) = key.as_ref().map(|key| project(values, key)) else {
                continue;
            };
            if groups
                .get_mut(&key)
                .is_some_and(|members| members.remove(values) && members.is_empty())
            {
                groups.remove(&key);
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
