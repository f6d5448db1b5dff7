//! One tag at one portal, and the three ways in which it can be found to have passed.
//!
//! It passes when its load's course crosses; when the tags like it have passed; or, having fallen
//! silent with too few reads to be like anything, when the tags that came with it have passed.
//! In each case its own reads must agree.

use serde::{Deserialize, Serialize};

use super::course::{Course, Reads};
use super::load::{EXAMPLE_LIFE, Example, Pass, PooledEvidence, Witness};
use super::sample::{Amount, History, Sample, Tick};
use crate::locate::layout::{PortalIx, Side};
use crate::locate::refusal::Refusal;

/// Unread for this long, a tag has no more to say; for this long, it has left the portal.
const QUIET: Tick = 7;
const ASLEEP: Tick = 25;
/// A tag that has been in view this long is standing, not approaching.
const STANDING: Tick = 50;
/// How far a tag's own recent mean follows each tick, and how its energy fades: 0.6 s and 2 s.
const RECENT: f32 = 0.3;
const ENERGY_FADE: f32 = 0.9;
/// A reader's count of merged reads says less than as many reads at different times would.
const MOST_MERGED: u16 = 3;

/// With less than this share of a tag's energy, a portal is only overhearing it.
const OVERHEARD: f32 = 0.25;
/// The share that a large load needs, what a single tag needs on top, and what a follower needs.
const LOAD_HERE: f32 = 0.5;
const SINGLE_HERE: f32 = 0.3;
const FOLLOWER_HERE: f32 = 0.6;
/// The share of a tag's own recent mass that must be on the side that its load went to.
const OWN_SHARE: f32 = 0.25;
/// A crossing with a half fainter than this needs this share of its peers to go the same way.
const LOUD_DBM: f32 = -56.0;
const PEERS_IF_FAINT: f32 = 0.5;
const PEERS_IF_UNMEASURED: f32 = 0.3;
/// A follower was read on the side it came from no longer than this before its load crossed.
const LAST_AT_START: Tick = 15;
/// How far the tags at the ends of a load cross from its middle.
const LOAD_LENGTH: f32 = 3.0;
/// No tag goes round and passes the same way again within this time.
const ROUND_TRIP: Tick = 40;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Track {
    pub portal: PortalIx,
    /// These two outlast sleep, so that a parked tag read now and then never looks like an arrival.
    pub first: Tick,
    pub passed: Option<Pass>,
    pub last: Tick,
    /// Since it last woke.
    pub episode: Episode,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Episode {
    measured: bool,
    /// The reads of the tick that is under way.
    pub pending: Sample,
    recent: Sample,
    pub total: Sample,
    /// For each side, the sum of each read's mass times its ticks since `first`, and its last read.
    moments: [f32; 2],
    last_on: [Option<Tick>; 2],
    /// A fading sum of signal power, which the nearest portal has by far the most of.
    pub energy: f32,
    here: f32,
    history: History,
    course: Course,
    example: Option<Example>,
    pub has_passed: bool,
    /// The most telling reason so far for not having passed.
    pub refusal: Option<Refusal>,
}

/// A tag with no more reads than this cannot speak for itself.
pub const HARDLY_READ: f32 = 10.0;

/// A passage as one portal sees it.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub to: Side,
    pub at: Tick,
    pub confidence: f32,
    pub companions: u32,
}

impl Track {
    pub fn new(portal: PortalIx, tick: Tick) -> Self {
        Self {
            portal,
            first: tick,
            passed: None,
            last: tick,
            episode: Episode::default(),
        }
    }

    pub fn hear(&mut self, side: Side, dbm: Option<f32>, count: u16, tick: Tick) {
        if !self.is_awake(tick - 1) {
            self.episode = Episode::default();
        }
        self.last = tick;
        let (episode, amount) = (&mut self.episode, Amount::of_read(dbm));
        let count = f32::from(count.clamp(1, MOST_MERGED));
        episode.measured = dbm.is_some();
        episode.pending.add_on(side, amount, count);
        episode.total.add_on(side, amount, count);
        episode.moments[side as usize] += count * amount.mass * (tick - self.first) as f32;
        episode.last_on[side as usize] = Some(tick);
        episode.energy += count * amount.mass * amount.mass;
    }

    pub fn is_awake(&self, tick: Tick) -> bool {
        tick - self.last < ASLEEP
    }

    pub fn falls_asleep(&self, tick: Tick) -> bool {
        tick - self.last == ASLEEP
    }

    /// Ends the tick, given the sums of energy and of pending mass over all the tag's portals.
    pub fn testify(&mut self, all_energy: f32, all_mass: f32, tick: Tick) -> Witness {
        let episode = &mut self.episode;
        let sample = std::mem::take(&mut episode.pending);
        episode.here = episode.energy / all_energy.max(f32::MIN_POSITIVE);
        episode.energy *= ENERGY_FADE;
        episode.recent.follow(&sample, RECENT);
        episode
            .history
            .push(&sample, (all_mass - sample.both().mass).max(0.0));
        // Most tags at a portal are parked on one side of it, and need no second opinion.
        let across = episode
            .course
            .side()
            .and_then(|it| episode.last_on[it.opposite() as usize]);
        let parked = tick - self.first > STANDING
            && !episode.course.has_rival()
            && across.is_none_or(|it| tick - it > LAST_AT_START);
        Witness {
            shape: episode.history.shape(),
            sample,
            age: Witness::age_of(tick - self.first),
            here: episode.here,
            speaks: episode.here >= OVERHEARD,
            listens: episode.here >= OVERHEARD && !parked,
            hardly_read: episode.total.both().reads <= HARDLY_READ && tick - self.first < STANDING,
            is_read: tick - self.last <= QUIET,
            heading: episode.course.heading().map(|(side, _)| side),
            passed: self.passed,
        }
    }

    /// Takes the tag's load for this tick, and says whether it has now passed. In the `last` tick
    /// there is nothing more to wait for.
    pub fn decide(&mut self, load: &PooledEvidence, last: bool, tick: Tick) -> Option<Finding> {
        self.episode.course.add(&load.sample, load.tags, tick);
        let own = self.passed;
        self.episode.example = load.example.or(self.episode.example).filter(|example| {
            let followed = own.is_some_and(|it| it.to == example.to || it.at >= example.at);
            !followed && tick - example.at <= EXAMPLE_LIFE + QUIET
        });
        let silence = if last { ASLEEP } else { tick - self.last };
        let found = self
            .by_course(load, silence >= QUIET, tick)
            .or_else(|refusal| {
                (self
                    .by_example(load)
                    .or_else(|| self.by_peers(load, silence)))
                .ok_or(refusal)
            });
        let found = found.and_then(|found| {
            self.episode.course.settle_on(found.to, tick);
            self.episode.example = None;
            let repeats = own.is_some_and(|it| it.to == found.to && found.at - it.at < ROUND_TRIP);
            if repeats {
                Err(Refusal::Repeat)
            } else {
                Ok(found)
            }
        });
        found.inspect_err(|&refusal| self.refuse(refusal)).ok()
    }

    pub fn refuse(&mut self, refusal: Refusal) {
        let kept = &mut self.episode.refusal;
        if kept.is_none_or(|it| matches!(it, Refusal::OneSide(_) | Refusal::TooSoon))
            || !matches!(refusal, Refusal::OneSide(_) | Refusal::TooSoon)
        {
            *kept = Some(refusal);
        }
    }

    pub fn accept(&mut self, Finding { to, at, .. }: Finding, decided: Tick) {
        self.passed = Some(Pass { to, at, decided });
        (self.episode.has_passed, self.episode.refusal) = (true, None);
    }

    fn by_course(
        &mut self,
        load: &PooledEvidence,
        quiet: bool,
        tick: Tick,
    ) -> Result<Finding, Refusal> {
        let reads = Reads {
            measured: self.episode.measured,
            sparse: load.sparse,
        };
        let crossing = self.episode.course.judge(reads, quiet, tick)?;
        let peers_needed = match self.episode.measured {
            true if crossing.weaker_dbm >= LOUD_DBM => 0.0,
            true => PEERS_IF_FAINT,
            false => PEERS_IF_UNMEASURED,
        };
        if load.peers_heading[crossing.to as usize] < peers_needed {
            return Err(Refusal::Alone);
        }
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
        let doubt = (1.0 - crossing.share * load.here + 0.2) / (1.0 + load.tags);
        Ok(Finding {
            to: crossing.to,
            at: crossing.at,
            confidence: (1.0 - doubt).min(0.99),
            companions: (load.tags - 1.0).round() as u32,
        })
    }

    fn by_example(&self, load: &PooledEvidence) -> Option<Finding> {
        let example = self.episode.example?;
        let last_at_start = self.episode.last_on[example.to.opposite() as usize]?;
        let came_with_it = self.first as f32 <= example.at as f32 + LOAD_LENGTH
            && last_at_start >= example.at - LAST_AT_START;
        (came_with_it && self.has_reached(example.to) && self.is_here(load, FOLLOWER_HERE))
            .then(|| following(example, 0.85))
    }

    fn by_peers(&self, load: &PooledEvidence, silence: Tick) -> Option<Finding> {
        let example = load
            .peers_example
            .filter(|it| it.tags >= 4.0 && it.share >= 0.5)?;
        let around = |tick: Tick| (tick - example.at).abs() < ASLEEP;
        if self.passed.is_some() || silence < QUIET || !around(self.first) || !around(self.last) {
            return None;
        }
        let [start, end] = [example.to.opposite(), example.to].map(|side| {
            let mass = self.episode.total.on(side).mass;
            (mass > 0.0).then(|| {
                self.episode.moments[side as usize] / mass + (self.first - example.at) as f32
            })
        });
        let in_time =
            start.is_none_or(|it| it <= LOAD_LENGTH) && end.is_none_or(|it| it >= -LOAD_LENGTH);
        let (fits, confidence) = match start.zip(end) {
            Some((start, end)) => (start < end && self.episode.here > FOLLOWER_HERE, 0.75),
            // One side can miss a tag that is hardly read at all. But this is also how a tag that
            // only drives by looks, so nearly all its peers must have gone, and it must stay away.
            None => {
                let hardly_read = (2.0..=HARDLY_READ).contains(&self.episode.total.both().reads);
                (
                    hardly_read
                        && example.share >= 0.8
                        && self.episode.here > 0.9
                        && silence >= 2 * QUIET,
                    0.6,
                )
            }
        };
        (in_time && fits).then(|| following(example, confidence))
    }

    fn has_reached(&self, side: Side) -> bool {
        self.episode.recent.share(side) >= OWN_SHARE
            && self.episode.last_on[side.opposite() as usize].is_some()
    }

    fn is_here(&self, load: &PooledEvidence, own_share: f32) -> bool {
        self.episode.here >= own_share && load.here >= LOAD_HERE + SINGLE_HERE / load.tags.sqrt()
    }

    /// Whether it has just passed to `side`, or its load is on the way there.
    pub fn goes_to(&self, side: Side, tick: Tick) -> bool {
        self.passed
            .is_some_and(|it| it.to == side && tick - it.decided < EXAMPLE_LIFE)
            || self.episode.course.heading().is_some_and(|it| it.0 == side)
    }

    /// Since when a passage that is still undecided may have been under way.
    pub fn under_way_since(&self, tick: Tick) -> Option<Tick> {
        if self.episode.here < OVERHEARD || tick - self.last > 2 * QUIET {
            None
        } else if self.passed.is_none() && tick - self.first < STANDING {
            Some(self.first)
        } else {
            let (_, since) = self.episode.course.heading()?;
            (tick - since < ASLEEP).then_some(since - QUIET)
        }
    }
}

fn following(example: Example, confidence: f32) -> Finding {
    Finding {
        to: example.to,
        at: example.at,
        confidence,
        companions: example.tags.round() as u32,
    }
}
