//! Passages through portals.
//!
//! Reads are summed into ticks. At the end of each, every tag at a portal is given the mean of the
//! tags that move like it ([`panel`]). That mean is watched for a change of side ([`course`]) or,
//! between facing antennas, for a peak ([`peak`]). Whatever speaks for or against a passage is then
//! added up to a probability ([`order`], [`doorway`]): the tag's own reads, its phase ([`links`]),
//! the other portals and the light barriers ([`barriers`]). [`track`] ties these together.

mod barriers;
mod course;
mod door;
mod doorway;
mod links;
mod load;
mod odds;
mod order;
mod panel;
mod peak;
mod poll;
mod sample;
mod shapes;
mod shortcuts;
mod track;
mod visits;
mod wiring;

use ahash::HashSet;
use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, Direction, Level, Name, Sighting, Span, Time};
use tagwarden_site::Portal;

use super::decisions::Reason;
use super::layout::{Layout, PortalIx, Side};
use super::presence::{Presence, Tag};
use super::radio::CLEAR_DBM;
use super::refusal::Refusal;
use super::remap::Remap;
use super::step::{Grounds, Step};
use door::{Build, Door};
use sample::{Amount, Heard, Tick, start_of, tick_of};
use track::{Finding, HARDLY_READ, Track};
use visits::{PassageSink, Visits};
use wiring::Wiring;

/// A crossing depends on what the antennas could hear for this long before it.
const RUN_UP: Span = Span::from_secs(2);

#[derive(Clone, Debug)]
pub struct Passage {
    pub tag: Epc,
    pub portal: PortalIx,
    /// `None` where nothing told which way the tag went.
    pub to: Option<Side>,
    /// When the portal first heard the tag.
    pub began: Time,
    pub grounds: Grounds,
    pub companions: u32,
    /// It was heard no better than the next door's loads are.
    pub is_faint: bool,
    /// Present if it was found in delayed reads: those of the tag's contents that went along.
    pub delayed_with: Option<HashSet<Epc>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Portals {
    visits: Visits,
    /// In the order of the site's portals.
    doors: Vec<Door>,
    /// The tick that is under way. The clock stops while no portal remembers any tag.
    tick: Option<Tick>,
    /// In this step, and not yet announced.
    #[serde(skip)]
    pub decided: Vec<Passage>,
    #[serde(skip)]
    wiring: Wiring,
}

impl Portals {
    /// Ticks that have ended must have been run.
    pub fn hear(&mut self, portal: PortalIx, side: Option<Side>, sighting: &Sighting, now: Time) {
        let read = &sighting.read;
        let tick = *self.tick.get_or_insert_with(|| tick_of(now));
        let heard = Heard {
            time: read.time,
            antenna: sighting.antenna(),
            side: side.unwrap_or(Side::Inner),
            dbm: read.rssi.map(|rssi| rssi.dbm() as f32),
            amount: Amount::of_read(read.rssi),
            count: read.count,
            channel: read.channel,
            radians: read.phase.map(|phase| phase.radians() as f32),
        };
        self.visits.hear(&read.epc, portal, &heard, tick);
    }

    /// Takes the new level of an input, which may be some portals' light barrier.
    pub fn set_input(&mut self, input: &Name, level: Level, step: &Step<'_>) {
        for (door, portal) in self.doors.iter_mut().zip(&step.layout.site.portals) {
            for (side, _) in beams_of(portal).filter(|(_, name)| *name == input) {
                door.barriers.set(side, level == Level::High, step.now);
            }
        }
        self.report_barriers(step);
    }

    /// After a restart nobody knows whether a beam that was broken still is.
    pub fn forget_inputs(&mut self) {
        for door in &mut self.doors {
            door.barriers.forget_levels();
        }
    }

    /// Each light barrier that has stopped working: its portal, and its input.
    pub fn dead_barriers<'a>(
        &'a self,
        layout: &'a Layout,
        now: Time,
    ) -> impl Iterator<Item = (&'a Name, &'a Name)> {
        let portals = self.doors.iter().zip(&layout.site.portals);
        portals.flat_map(move |(door, portal)| {
            let dead = beams_of(portal).filter(move |&(side, _)| door.barriers.is_dead(side, now));
            dead.map(|(_, input)| (&portal.name, input))
        })
    }

    fn report_barriers(&mut self, step: &Step<'_>) {
        if !step.decisions.silent {
            let dead = self.dead_barriers(step.layout, step.now);
            let dead = dead
                .map(|(portal, input)| (portal.clone(), input.clone()))
                .collect();
            self.wiring.note_dead_barriers(dead);
        }
    }

    pub fn deadline(&self) -> Time {
        self.tick.map_or(Time::MAX, |tick| start_of(tick + 1))
    }

    #[inline]
    pub fn run_ticks(&mut self, presence: &Presence, step: &mut Step<'_>) {
        while self.tick.is_some() && self.deadline() <= step.now {
            self.end_tick(false, presence, step);
        }
    }

    /// Twice, so that the tags which pass first can speak for the rest of their loads.
    pub fn finish(&mut self, presence: &Presence, step: &mut Step<'_>) {
        self.end_tick(true, presence, step);
        self.end_tick(true, presence, step);
    }

    fn end_tick(&mut self, last: bool, presence: &Presence, step: &mut Step<'_>) {
        let Some(tick) = self.tick else {
            return;
        };
        let mut check = PassageCheck {
            tick,
            decided: &mut self.decided,
            wiring: &mut self.wiring,
            presence,
            step,
        };
        self.visits
            .end_tick(tick, last, &mut self.doors, &mut check);
        self.report_barriers(step);
        self.tick = (!self.visits.is_empty()).then_some(tick + 1);
    }

    /// Whether a tag is going, or has just gone, the way of `passage`.
    pub fn goes_along(&self, tag: &Epc, passage: &Passage, now: Time) -> bool {
        (self.visits.tracks(tag))
            .any(|it| it.portal == passage.portal && it.goes_to(passage.to, tick_of(now)))
    }

    pub fn lately_heard_at(&self, tag: &Epc, now: Time) -> impl Iterator<Item = PortalIx> {
        let tracks = self.visits.tracks(tag);
        tracks
            .filter(move |it| it.is_awake(tick_of(now)))
            .map(|it| it.portal)
    }

    pub fn is_deciding(&self, portal: PortalIx, began_before: Time) -> bool {
        self.visits.under_way[portal.index()].is_some_and(|tick| start_of(tick) < began_before)
    }

    /// Why a tag that is at portals now has not passed them so far.
    pub fn refusals(&self, tag: &Epc, layout: &Layout) -> impl Iterator<Item = (Time, Reason)> {
        let tracks = self.visits.tracks(tag);
        let awake = tracks.filter(|track| self.tick.is_some_and(|tick| track.is_awake(tick - 1)));
        awake.filter_map(|track| Some((start_of(track.last), not_passed(track, layout)?)))
    }

    /// The tag of `passage` came to the portal from one of the site's places.
    pub fn note_departure(&mut self, passage: &Passage, step: &Step<'_>) {
        let has_sides = step.layout.portal(passage.portal).has_sides();
        if let Some(to) = passage.to.filter(|_| has_sides && !step.decisions.silent) {
            (self.wiring).note_departure(passage.portal, to, tick_of(step.now), step.layout);
        }
    }

    pub fn remap(&mut self, remap: &Remap, layout: &Layout) {
        self.doors = remap.portals.carry(&mut self.doors, Door::default);
        for (door, portal) in self.doors.iter_mut().zip(&layout.site.portals) {
            door.rebuild(build_of(portal));
        }
        self.visits.remap(remap);
        self.wiring = Wiring::default();
    }
}

fn beams_of(portal: &Portal) -> impl Iterator<Item = (Side, &Name)> {
    (portal.beams.iter())
        .flat_map(|beams| [(Side::Inner, &beams.inner), (Side::Outer, &beams.outer)])
}

fn build_of(portal: &Portal) -> Build {
    Build {
        has_sides: portal.has_sides(),
        has_barriers: portal.beams.is_some(),
        antennas: portal.antennas().len(),
        one_way: portal.one_way.map(|way| match way {
            Direction::In => Side::Inner,
            Direction::Out => Side::Outer,
        }),
    }
}

/// Turns what a tick finds into passages, reasons and warnings.
struct PassageCheck<'a, 'b> {
    tick: Tick,
    decided: &'a mut Vec<Passage>,
    wiring: &'a mut Wiring,
    presence: &'a Presence,
    step: &'a mut Step<'b>,
}

impl PassageSink for PassageCheck<'_, '_> {
    fn pass(&mut self, tag: &Epc, track: &Track, finding: Finding) -> Result<(), Refusal> {
        let portal = track.portal;
        let (sides, at) = (self.step.layout.portal(portal), start_of(finding.at));
        let blind = |antenna: &Antenna| {
            self.step
                .coverage
                .was_blind(&[*antenna], at - RUN_UP, self.step.now)
        };
        // When one side fails or comes back, every parked tag seems to change sides.
        match [&sides.inner, &sides.outer].map(|side| side.iter().all(blind)) {
            [true, false] => return Err(Refusal::Blind(Side::Inner)),
            [false, true] => return Err(Refusal::Blind(Side::Outer)),
            _ => {}
        }
        let own = track.episode.total.both();
        let stands =
            |it: &Tag| it.stands_after(at, own.dbm(), |antenna| sides.antennas().contains(antenna));
        if own.reads <= HARDLY_READ && self.presence.tag(tag).is_some_and(stands) {
            return Err(Refusal::StillPlaced);
        }
        let uncertain = finding.lacks_barrier || sides.antennas().iter().any(blind);
        self.decided.push(Passage {
            tag: tag.clone(),
            portal,
            to: finding.to,
            began: start_of(track.first),
            grounds: Grounds::since(at)
                .with_confidence(finding.confidence)
                .uncertain_if(uncertain),
            companions: finding.companions,
            is_faint: own.dbm() < CLEAR_DBM,
            delayed_with: None,
        });
        Ok(())
    }

    fn leave(&mut self, tag: &Epc, track: &Track, all: &[Track]) {
        if self.step.decisions.silent {
            return;
        }
        if let Some(reason) = not_passed(track, self.step.layout) {
            self.step.decisions.note(start_of(track.last), tag, reason);
        }
        if self.step.layout.portal(track.portal).has_sides() {
            (self.wiring).note_leaving(track, all, self.tick, self.step.layout);
        }
    }
}

fn not_passed(track: &Track, layout: &Layout) -> Option<Reason> {
    let why = track
        .episode
        .refusal
        .filter(|_| !track.episode.has_passed)?;
    let portal = layout.portal_name(track.portal);
    Some(Reason::NotPassed { portal, why })
}
