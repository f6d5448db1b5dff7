//! What is known of a portal apart from its tags: how it is built, and how loud its loads are.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::barriers::{Barriers, Sighted};
use super::sample::{Tick, start_of};
use crate::locate::layout::Side;

/// Until a door has seen loads, they are taken to peak at about this, give or take.
const USUAL_DBM: f32 = -55.0;
const USUAL_SPREAD_DB: f32 = 6.0;
/// The deviation of one tag's peak from its load's, and the least of a load's from the door's.
const TAG_SPREAD_DB: f32 = 4.0;
const LEAST_SPREAD_DB: f32 = 1.0;
const LOADS_KEPT: usize = 24;
/// Peaks within this time are one load's.
const ONE_LOAD: Tick = 15;
/// For an hour after a tag was read often, the reader is taken to read all tags so.
const DENSE_FOR: Tick = 18_000;
/// And so it is at first, until it has had the time to.
const DENSE_AT_FIRST: Tick = 8;

/// How a portal is built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub has_sides: bool,
    pub has_barriers: bool,
    pub antennas: usize,
    /// The side that all traffic goes to.
    pub one_way: Option<Side>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Door {
    pub build: Build,
    pub barriers: Barriers,
    /// The latest loads in the doorway, oldest first.
    loads: VecDeque<LoadPeak>,
    /// The level of a load that goes through, and its variance, once there has been one.
    usual: Option<(f32, f32)>,
    /// Until when the reader is taken to report every read.
    dense_until: Option<Tick>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct LoadPeak {
    at: Tick,
    /// The mean over its tags.
    dbm: f32,
    tags: f32,
}

impl Door {
    /// What was learnt of a door does not hold for one that is built differently.
    pub fn rebuild(&mut self, build: Build) {
        if self.build != build {
            *self = Self {
                build,
                ..Self::default()
            };
        }
    }

    /// Whether the reader seems to report each tag only once in a while, given whether one tag
    /// that is here now `is_read_often`.
    pub fn is_sparse(&mut self, is_read_often: bool, tick: Tick) -> bool {
        let until = self.dense_until.get_or_insert(tick + DENSE_AT_FIRST);
        *until = select_unpredictable(is_read_often, tick + DENSE_FOR, *until);
        tick > *until
    }

    /// What the barriers saw, as of the end of `tick`.
    pub fn seen(&self, at: Tick, tick: Tick) -> Sighted {
        match self.build.has_barriers {
            true => self.barriers.seen(start_of(at), start_of(tick + 1)),
            false => Sighted::UNKNOWN,
        }
    }

    /// By how many deviations the peak of a load of `tags` tags falls short of the usual one.
    pub fn shortfall(&self, dbm: f32, tags: f32) -> f32 {
        let (usual, variance) =
            (self.usual).unwrap_or((USUAL_DBM, USUAL_SPREAD_DB * USUAL_SPREAD_DB));
        (usual - dbm) / (variance + TAG_SPREAD_DB * TAG_SPREAD_DB / tags).sqrt()
    }

    /// Learns from a tag whose load peaked in or at the doorway.
    pub fn note_peak(&mut self, dbm: f32, at: Tick) {
        match (self.loads.back_mut()).filter(|it| (at - it.at).abs() < ONE_LOAD) {
            Some(load) => {
                load.tags += 1.0;
                load.dbm += (dbm - load.dbm) / load.tags;
            }
            None => {
                // A load is not judged against itself.
                self.usual = self.usual_level();
                if self.loads.len() == LOADS_KEPT {
                    self.loads.pop_front();
                }
                self.loads.push_back(LoadPeak { at, dbm, tags: 1.0 });
            }
        }
    }

    /// Some of the loads only came near, so the louder half speaks for those that went through.
    fn usual_level(&self) -> Option<(f32, f32)> {
        let mut loads = Vec::from_iter(self.loads.iter().copied());
        loads.sort_by(|a, b| a.dbm.total_cmp(&b.dbm));
        let weight = |load: &LoadPeak| load.tags.min(8.0);
        let total: f32 = loads.iter().map(weight).sum();
        let quantile = |share: f32| {
            let mut below = 0.0;
            let found = loads.iter().find(|load| {
                below += weight(load);
                below >= share * total
            });
            found.map(|load| load.dbm)
        };
        let spread = (quantile(0.8)? - quantile(0.45)?).max(LEAST_SPREAD_DB);
        let doubt = USUAL_SPREAD_DB / (1.0 + total / 8.0);
        Some((quantile(0.6)?, spread * spread + doubt * doubt))
    }
}
