//! The ways in which a tag passes a door with sides.
//!
//! It passes when its load's course crosses; when the tags like it have passed; or, having fallen
//! silent, with the tags that came with it or by the order in which the sides heard it.

use super::{ASLEEP, Ended, Finding, LAST_AT_START, OVERHEARD, QUIET, Track};
use crate::locate::layout::Side;
use crate::locate::portal::course::Reads;
use crate::locate::portal::door::Door;
use crate::locate::portal::load::{EXAMPLE_LIFE, Example, PooledEvidence};
use crate::locate::portal::odds::probability;
use crate::locate::portal::order::weigh_barriers;
use crate::locate::portal::sample::Tick;
use crate::locate::refusal::Refusal;

/// The share that a large load needs, what a single tag needs on top, and what a follower needs.
const LOAD_HERE: f32 = 0.5;
const SINGLE_HERE: f32 = 0.3;
const FOLLOWER_HERE: f32 = 0.6;
/// The share of a tag's own recent mass that must be on the side that its load went to.
const OWN_SHARE: f32 = 0.25;
/// The log-odds that a crossing needs while there may be more evidence to come.
const SURE: f32 = 2.0;
/// And those of a faint one that the tags around it do not share.
const SURE_ALONE: f32 = 5.0;
/// A half of a crossing that is this loud is no reflection.
const LOUD_DBM: f32 = -56.0;
/// How far the tags at the ends of a load cross from its middle.
const LOAD_LENGTH: Tick = 3;

impl Track {
    pub(super) fn between_sides(
        &mut self,
        load: &PooledEvidence,
        door: &Door,
        ended: Ended,
    ) -> Result<Finding, Refusal> {
        let tick = ended.tick;
        self.episode.course.add(&load.sample, load.tags, tick);
        self.episode.order.add(&self.episode.latest, &load.sample);
        let passed = self.passed;
        self.episode.example = load.example.or(self.episode.example).filter(|example| {
            let followed = passed.is_some_and(|it| it.to == example.to || it.at >= example.at);
            !followed && tick - example.at <= EXAMPLE_LIFE + QUIET
        });
        let found = self.by_course(load, door, ended).or_else(|refusal| {
            (self.by_example(load, door, ended))
                .or_else(|| self.by_peers(load, door, ended))
                .or_else(|| self.by_order(load, door, ended))
                .ok_or(refusal)
        })?;
        if let Some(to) = found.to {
            self.episode.course.settle_on(to, tick);
            self.episode.order.settle_on(to);
        }
        self.episode.example = None;
        Ok(found)
    }

    fn by_course(
        &mut self,
        load: &PooledEvidence,
        door: &Door,
        ended: Ended,
    ) -> Result<Finding, Refusal> {
        let (tick, quiet) = (ended.tick, ended.silence >= QUIET);
        let reads = Reads {
            measured: self.episode.measured,
            sparse: load.sparse,
        };
        let crossing = self.episode.course.judge(reads, quiet, tick)?;
        if !self.has_reached(crossing.to) {
            return Err(Refusal::NotWithLoad);
        }
        if !self.is_here(load, OVERHEARD) {
            // It may yet turn out to be nearest here, but not for long.
            if quiet || tick - crossing.at > QUIET {
                self.episode.course.settle_on(crossing.to, tick);
            }
            return Err(Refusal::Elsewhere);
        }
        let own = &self.own(door, ended);
        let barriers = weigh_barriers(door.seen(crossing.at, tick).seen, crossing.to);
        let odds = self.episode.order.weigh_crossing(&crossing, load, own) + barriers;
        if odds <= 0.0 {
            return Err(Refusal::Unlikely);
        }
        // A reflection can take one faint tag across, but hardly half of those that came with it.
        let is_alone = own.measured
            && crossing.weaker_dbm < LOUD_DBM
            && load.peers_heading[crossing.to as usize] < 0.5;
        if odds < SURE && !quiet || is_alone && odds < SURE_ALONE && !own.has_left {
            return Err(Refusal::TooSoon);
        }
        Ok(Finding {
            to: Some(crossing.to),
            at: crossing.at,
            confidence: probability(odds),
            companions: (load.tags - 1.0).round() as u32,
            lacks_barrier: false,
        })
    }

    /// For a tag that has gone without its course crossing, as where the sides differ little.
    fn by_order(&self, load: &PooledEvidence, door: &Door, ended: Ended) -> Option<Finding> {
        // A parked tag that is read now and then would sooner or later show an order by chance.
        if ended.silence < 2 * QUIET || self.is_old() {
            return None;
        }
        let (to, at) = self.episode.order.later_side(ended.tick)?;
        if self.episode.has_passed && self.passed.is_some_and(|it| it.to == Some(to)) {
            return None;
        }
        let at = self.passed.map_or(at, |it| at.max(it.at + 1));
        let own = &self.own(door, ended);
        let barriers = weigh_barriers(door.seen(at, ended.tick).seen, to);
        let odds = self.episode.order.weigh_visit(to, at, load, own) + barriers;
        (odds > 0.0).then(|| Finding {
            to: Some(to),
            at,
            confidence: probability(odds),
            companions: (own.most_tags - 1.0).round() as u32,
            lacks_barrier: false,
        })
    }

    fn by_example(&self, load: &PooledEvidence, door: &Door, ended: Ended) -> Option<Finding> {
        let example = self.episode.example?;
        let to = example.to?;
        let last_at_start = self.episode.last_on[to.opposite() as usize]?;
        let came_with_it =
            self.first <= example.at + LOAD_LENGTH && last_at_start >= example.at - LAST_AT_START;
        if !(came_with_it && self.has_reached(to) && self.is_here(load, FOLLOWER_HERE)) {
            return None;
        }
        self.following(example, true, door, ended)
    }

    fn by_peers(&self, load: &PooledEvidence, door: &Door, ended: Ended) -> Option<Finding> {
        let example = load.peers_example.filter(|it| it.tags >= 2.0)?;
        let around = |tick: Tick| (tick - example.at).abs() < ASLEEP;
        // One side can miss a tag that is hardly read at all. But this is also how a tag that only
        // drives by looks, so it must stay away for longer.
        let wait = if self.episode.last_on.contains(&None) {
            2 * QUIET
        } else {
            QUIET
        };
        if self.passed.is_some()
            || ended.silence < wait
            || !around(self.first)
            || !around(self.last)
        {
            return None;
        }
        self.following(example, false, door, ended)
    }

    fn following(
        &self,
        example: Example,
        reached: bool,
        door: &Door,
        ended: Ended,
    ) -> Option<Finding> {
        let (own, tick) = (&self.own(door, ended), ended.tick);
        let odds = (self.episode.order).weigh_following(example, example.to?, reached, own, tick);
        (odds > 0.0).then(|| Finding {
            to: example.to,
            at: example.at,
            confidence: probability(odds),
            companions: example.tags.round() as u32,
            lacks_barrier: false,
        })
    }

    fn has_reached(&self, side: Side) -> bool {
        self.episode.recent.share(side) >= OWN_SHARE
            && self.episode.last_on[side.opposite() as usize].is_some()
    }

    fn is_here(&self, load: &PooledEvidence, own_share: f32) -> bool {
        self.episode.here >= own_share && load.here >= LOAD_HERE + SINGLE_HERE / load.tags.sqrt()
    }
}
