//! One tag at one portal, and the ways in which it can be found to have passed.
//!
//! Between facing antennas it passes when its load has peaked. [`sides`] has the ways at a door
//! with sides.

mod sides;

use serde::{Deserialize, Serialize};

use super::course::Course;
use super::door::{Build, Door};
use super::doorway;
use super::links::{Links, Reception, Steadiness};
use super::load::{EXAMPLE_LIFE, Example, Measures, Pass, PooledEvidence, Witness};
use super::order::Order;
use super::peak::Peak;
use super::sample::{Heard, History, Sample, Tick};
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
/// What is kept of the evidence of phase at each tick with reads: for about 1.5 s, and for 5 s.
const STEADINESS_KEPT: (f32, f32) = (0.87, 0.96);
/// A reader's count of merged reads says less than as many reads at different times would.
const MOST_MERGED: u16 = 3;

/// With less than this share of a tag's energy, a portal is only overhearing it.
const OVERHEARD: f32 = 0.25;
/// A follower was read on the side it came from no longer than this before its load crossed.
const LAST_AT_START: Tick = 15;
/// No tag goes round and passes the same way again within this time.
const ROUND_TRIP: Tick = 40;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Track {
    pub portal: PortalIx,
    /// These two outlast sleep, so that a parked tag read now and then never looks like an arrival.
    pub first: Tick,
    pub passed: Option<Pass>,
    pub last: Tick,
    /// Since it last woke. Boxed, because every tick goes over the tracks that sleep too.
    pub episode: Box<Episode>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Episode {
    measured: bool,
    /// The reads of the tick that is under way.
    pub pending: Sample,
    recent: Sample,
    pub total: Sample,
    /// For each side, its last read.
    last_on: [Option<Tick>; 2],
    /// A fading sum of signal power, which the nearest portal has by far the most of.
    pub energy: f32,
    here: f32,
    history: History,
    links: Links,
    /// Of the tick that is under way, of the last second or two, and of some seconds more.
    pending_steadiness: Steadiness,
    recent_steadiness: Steadiness,
    steadiness: Steadiness,
    /// The reads of the last tick.
    latest: Sample,
    /// How well it was heard then. A door with sides seldom asks, and so does not keep it up to date.
    reception: Reception,
    most_tags: f32,
    course: Course,
    order: Order,
    peak: Peak,
    example: Option<Example>,
    pub has_passed: bool,
    /// The most telling reason so far for not having passed.
    pub refusal: Option<Refusal>,
}

/// A tag with no more reads than this cannot speak for itself.
pub const HARDLY_READ: f32 = 10.0;

/// What a tag's own reads say, as against those of its load.
pub struct Own {
    /// Its reads have a signal strength; and that is not always the same.
    pub measured: bool,
    pub varies: bool,
    /// The reads of the last tick, and how many there have been in all.
    pub latest: Sample,
    pub reads: f32,
    /// This portal's share of all that portals hear of it.
    pub here: f32,
    pub reception: Reception,
    /// Of its phase over some seconds, and over the last one or two.
    pub steadiness: Steadiness,
    pub recent_steadiness: Steadiness,
    /// Its reader reports each tag only once in a while.
    pub is_sparse: bool,
    /// The size of the largest load that it has been in.
    pub most_tags: f32,
    pub has_passed: bool,
    /// It has been in view for longer than going through takes.
    pub is_old: bool,
    /// It has no more to say.
    pub is_quiet: bool,
    /// That is because it has fallen silent, and not because the input has ended.
    pub has_left: bool,
}

/// The tick that has ended, as it bears on one track.
#[derive(Clone, Copy)]
struct Ended {
    tick: Tick,
    /// The ticks without a read. In the last tick of all there is nothing more to wait for.
    silence: Tick,
    is_sparse: bool,
}

/// A passage as one portal sees it.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub to: Option<Side>,
    pub at: Tick,
    pub confidence: f32,
    pub companions: u32,
    /// It needed light barriers for its direction, and they did not see it go through.
    pub lacks_barrier: bool,
}

impl Track {
    pub fn new(portal: PortalIx, tick: Tick) -> Self {
        Self {
            portal,
            first: tick,
            passed: None,
            last: tick,
            episode: Box::default(),
        }
    }

    pub fn hear(&mut self, heard: &Heard, tick: Tick) {
        let Heard {
            side,
            dbm,
            amount,
            count,
            ..
        } = *heard;
        if !self.is_awake(tick - 1) {
            *self.episode = Episode::default();
        }
        self.last = tick;
        let episode = &mut *self.episode;
        let count = f32::from(count.clamp(1, MOST_MERGED));
        episode.measured = dbm.is_some();
        (episode.pending_steadiness).add(episode.links.hear(heard, tick), 1.0);
        episode.pending.add_on(side, amount, count);
        episode.total.add_on(side, amount, count);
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
    pub fn end_tick(&mut self, all_energy: f32, all_mass: f32, build: Build, tick: Tick) {
        let episode = &mut *self.episode;
        let sample = std::mem::take(&mut episode.pending);
        let steadiness = std::mem::take(&mut episode.pending_steadiness);
        if self.last == tick {
            (episode.recent_steadiness).follow(steadiness, STEADINESS_KEPT.0);
            episode.steadiness.follow(steadiness, STEADINESS_KEPT.1);
        }
        episode.latest = sample;
        if !build.has_sides {
            episode.reception = episode.links.reception(build.antennas, tick);
        }
        episode.here = episode.energy / all_energy.max(f32::MIN_POSITIVE);
        episode.energy *= ENERGY_FADE;
        episode.recent.follow(&sample, RECENT);
        episode
            .history
            .push(&sample, (all_mass - sample.both().mass).max(0.0));
    }

    /// Whether the portal does more than overhear it. Only then can other tags learn from it.
    pub fn is_heard_here(&self) -> bool {
        self.episode.here >= OVERHEARD
    }

    pub fn is_hardly_read(&self, tick: Tick) -> bool {
        self.episode.total.both().reads <= HARDLY_READ && tick - self.first < STANDING
    }

    /// Its load in the tick that has ended, if it learns from no other tag.
    pub fn alone(&self, sparse: bool) -> PooledEvidence {
        let episode = &*self.episode;
        PooledEvidence::alone(episode.latest, episode.here, episode.reception, sparse)
    }

    /// What it tells the other tags of the tick that has ended.
    pub fn testify(&self, build: Build, tick: Tick) -> Witness {
        let episode = &*self.episode;
        // Most tags at a portal are parked on one side of it, and need no second opinion.
        let across = episode
            .course
            .side()
            .and_then(|it| episode.last_on[it.opposite() as usize]);
        let stirs = match build.has_sides {
            true => {
                episode.course.has_rival() || across.is_some_and(|it| tick - it <= LAST_AT_START)
            }
            false => episode.peak.is_unusual(),
        };
        let parked = tick - self.first > STANDING && !stirs;
        let passed = self.passed.filter(|it| tick - it.decided < EXAMPLE_LIFE);
        let heading = episode.course.heading().map(|(side, _)| side);
        Witness {
            history: episode.history.clone(),
            measures: Measures::of(episode.latest, episode.here, episode.reception),
            age: Witness::age_of(tick - self.first),
            listens: !parked,
            is_read: tick - self.last <= QUIET,
            heading: passed.and_then(|it| it.to).or(heading),
            passed,
        }
    }

    /// Takes the tag's load for this tick, and says whether it has now passed. In the `last` tick
    /// there is nothing more to wait for.
    pub fn decide(
        &mut self,
        load: &PooledEvidence,
        door: &mut Door,
        last: bool,
        tick: Tick,
    ) -> Option<Finding> {
        self.episode.most_tags = self.episode.most_tags.max(load.tags);
        let ended = Ended {
            tick,
            silence: if last { ASLEEP } else { tick - self.last },
            is_sparse: door.is_sparse(self.episode.links.is_read_often(), tick),
        };
        let found = match door.build.has_sides {
            true => self.between_sides(load, door, ended),
            false => self.between_facing(load, &self.own(door, ended), door, tick),
        };
        let found = found.and_then(|found| {
            let may_be_same =
                |it: Pass| it.to.zip(found.to).is_none_or(|(one, other)| one == other);
            if (self.passed).is_some_and(|it| may_be_same(it) && found.at - it.at < ROUND_TRIP) {
                Err(Refusal::Repeat)
            } else if door.build.one_way.is_some_and(|to| found.to != Some(to)) {
                Err(Refusal::WrongWay)
            } else {
                Ok(found)
            }
        });
        found.inspect_err(|&refusal| self.refuse(refusal)).ok()
    }

    fn own(&self, door: &Door, ended: Ended) -> Own {
        let episode = &*self.episode;
        Own {
            measured: episode.measured,
            varies: episode.links.varies(),
            latest: episode.latest,
            reads: episode.total.both().reads,
            here: episode.here,
            reception: match door.build.has_sides {
                true => episode.links.reception(door.build.antennas, ended.tick),
                false => episode.reception,
            },
            steadiness: episode.steadiness,
            recent_steadiness: episode.recent_steadiness,
            is_sparse: ended.is_sparse,
            most_tags: episode.most_tags,
            has_passed: episode.has_passed,
            is_old: self.is_old(),
            is_quiet: ended.silence >= QUIET,
            has_left: ended.tick - self.last >= QUIET,
        }
    }

    fn is_old(&self) -> bool {
        self.last - self.first > 2 * STANDING
    }

    fn between_facing(
        &mut self,
        load: &PooledEvidence,
        own: &Own,
        door: &mut Door,
        tick: Tick,
    ) -> Result<Finding, Refusal> {
        let peak = &mut self.episode.peak;
        peak.add(load, own, tick);
        let summit = peak.summit(own, tick).ok_or(Refusal::NoPeak)?;
        let found = doorway::judge(&summit, load, own, door, tick);
        if doorway::is_typical(&summit, door, tick) && peak.note() {
            door.note_peak(summit.reception.best_dbm, summit.at);
        }
        found.inspect(|_| peak.spend())
    }

    pub fn refuse(&mut self, refusal: Refusal) {
        let kept = &mut self.episode.refusal;
        if kept.is_none_or(Refusal::is_provisional) || !refusal.is_provisional() {
            *kept = Some(refusal);
        }
    }

    pub fn accept(&mut self, Finding { to, at, .. }: Finding, decided: Tick) {
        self.passed = Some(Pass { to, at, decided });
        (self.episode.has_passed, self.episode.refusal) = (true, None);
    }

    /// Whether it has just passed to `side`, or its load is on the way there.
    pub fn goes_to(&self, side: Option<Side>, tick: Tick) -> bool {
        self.passed
            .is_some_and(|it| it.to == side && tick - it.decided < EXAMPLE_LIFE)
            || self
                .episode
                .course
                .heading()
                .is_some_and(|it| Some(it.0) == side)
            || self.episode.peak.rising_since(tick).is_some()
    }

    /// Since when a passage that is still undecided may have been under way.
    pub fn under_way_since(&self, tick: Tick) -> Option<Tick> {
        let since = if self.passed.is_none() && tick - self.first < STANDING {
            self.first
        } else {
            let heading = self.episode.course.heading().map(|(_, since)| since);
            let since = heading.or(self.episode.peak.rising_since(tick))?;
            (tick - since < ASLEEP).then_some(since - QUIET)?
        };
        // Last, since few tracks get this far and its outcome is hard to foresee.
        (self.is_heard_here() && tick - self.last <= 2 * QUIET).then_some(since)
    }
}
