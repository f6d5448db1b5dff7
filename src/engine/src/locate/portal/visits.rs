//! The tags at all the site's portals, taken through one tick at a time.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::preload::{self, SMALL_TABLE};

use super::door::Door;
use super::load::{PooledEvidence, Witness};
use super::panel;
use super::sample::{Heard, Tick};
use super::shortcuts::Shortcuts;
use super::track::{Finding, Track};
use crate::locate::layout::PortalIx;
use crate::locate::refusal::Refusal;
use crate::locate::remap::{Remap, follow};
use crate::locate::step::TagMap;

/// How long a portal remembers that it has heard a tag before.
const FORGOTTEN: Tick = 150;
/// No tag crosses two portals within this time.
const ONE_CROSSING: Tick = 8;
/// Where there are many tags, each one's tracks are fetched while so many before it are worked on.
const LOOK_AHEAD: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Visits {
    tags: TagMap<Visit>,
    /// For each portal, the earliest start of a passage that may be under way.
    pub under_way: Vec<Option<Tick>>,
    /// One for each portal, kept for their buffers.
    #[serde(skip)]
    crowds: Vec<Crowd>,
}

/// One tag at the portals that remember it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Visit {
    tracks: SmallVec<[Track; 4]>,
    #[serde(skip)]
    by_portal: Shortcuts,
    /// While all its tracks sleep, when the first is forgotten. Ticks pass it over until then.
    sleeps_until: Option<Tick>,
}

impl Visit {
    fn sleeps(&self, tick: Tick) -> bool {
        self.sleeps_until.is_some_and(|it| tick < it)
    }
}

/// The tags that are awake at one portal.
#[derive(Clone, Debug, Default)]
struct Crowd {
    /// For each, the positions of its tag and its track, and whether it is a witness that listens.
    members: Vec<(usize, usize, bool)>,
    witnesses: Vec<Witness>,
    /// Of those that listen.
    loads: Vec<PooledEvidence>,
    /// Not all of them are new and hardly read.
    is_dense: bool,
}

/// Is told what a tick comes to.
pub trait PassageSink {
    /// May still refuse the passage.
    fn pass(&mut self, tag: &Epc, track: &Track, finding: Finding) -> Result<(), Refusal>;

    /// The tag has gone from `track`'s portal. `all` its tracks include that one.
    fn leave(&mut self, tag: &Epc, track: &Track, all: &[Track]);
}

impl Visits {
    pub fn hear(&mut self, tag: &Epc, portal: PortalIx, heard: &Heard, tick: Tick) {
        let Visit {
            tracks,
            by_portal,
            sleeps_until,
        } = self.tags.entry(tag.clone()).or_default();
        *sleeps_until = None;
        let index = by_portal
            .find(portal.index(), tracks, |it| it.portal == portal)
            .unwrap_or_else(|| {
                tracks.push(Track::new(portal, tick));
                tracks.len() - 1
            });
        tracks[index].hear(heard, tick);
    }

    pub fn is_empty(&self) -> bool {
        self.tags.is_empty()
    }

    pub fn tracks(&self, tag: &Epc) -> impl Iterator<Item = &Track> + use<'_> {
        self.tags.get(tag).into_iter().flat_map(|it| &it.tracks)
    }

    pub fn remap(&mut self, remap: &Remap) {
        self.under_way = remap.portals.carry(&mut self.under_way, || None);
        for visit in self.tags.values_mut() {
            (visit.tracks).retain(|track| follow(&mut track.portal, |it| remap.portal(it)));
            visit.sleeps_until = None;
        }
    }

    /// Ends `tick`. If it is the `last`, what is under way is decided on the evidence so far.
    pub fn end_tick(
        &mut self,
        tick: Tick,
        last: bool,
        doors: &mut [Door],
        sink: &mut impl PassageSink,
    ) {
        self.gather(tick, doors, sink);
        self.under_way.fill(None);
        let are_many = self.are_many();
        for (crowd, door) in self.crowds.iter_mut().zip(doors) {
            panel::pool(&crowd.witnesses, !crowd.is_dense, tick, &mut crowd.loads);
            let mut loads = crowd.loads.iter();
            for (position, &(visit, index, listens)) in crowd.members.iter().enumerate() {
                if are_many
                    && let Some(&(visit, index, _)) = crowd.members.get(position + LOOK_AHEAD)
                {
                    preload::fetch(&*self.tags[visit].tracks[index].episode);
                }
                let Some((tag, Visit { tracks, .. })) = self.tags.get_index_mut(visit) else {
                    continue;
                };
                let tracks = tracks.as_mut_slice();
                let portal = tracks[index].portal;
                let load = match listens.then(|| loads.next()).flatten() {
                    Some(pooled) => pooled,
                    None => &tracks[index].alone(!crowd.is_dense),
                };
                if let Some(finding) = tracks[index].decide(load, door, last, tick) {
                    let mut elsewhere = tracks
                        .iter()
                        .filter(|it| it.portal != portal)
                        .filter_map(|it| it.passed);
                    let verdict =
                        match elsewhere.any(|it| (it.at - finding.at).abs() < ONE_CROSSING) {
                            true => Err(Refusal::Elsewhere),
                            false => sink.pass(tag, &tracks[index], finding),
                        };
                    match verdict {
                        Ok(()) => tracks[index].accept(finding, tick),
                        Err(refusal) => tracks[index].refuse(refusal),
                    }
                }
                if let Some(since) = tracks[index].under_way_since(tick).filter(|_| !last) {
                    let earliest = self.under_way[portal.index()].get_or_insert(since);
                    *earliest = since.min(*earliest);
                }
            }
            debug_assert!(loads.next().is_none(), "each listener has one load");
        }
    }

    /// Whether the tags are too many for their tracks to stay in the cache.
    fn are_many(&self) -> bool {
        self.tags.len() >= SMALL_TABLE
    }

    fn preload(&self, visit: usize, tick: Tick) {
        if self.are_many()
            && let Some((_, visit)) = self.tags.get_index(visit).filter(|it| !it.1.sleeps(tick))
        {
            let awake = visit.tracks.iter().filter(|it| it.is_awake(tick));
            awake.for_each(|it| preload::fetch(&*it.episode));
        }
    }

    /// Lets go of the tags that have left, and puts those that are awake in their crowds.
    fn gather(&mut self, tick: Tick, doors: &[Door], sink: &mut impl PassageSink) {
        self.crowds.resize_with(doors.len(), Crowd::default);
        for crowd in &mut self.crowds {
            crowd.members.clear();
            crowd.witnesses.clear();
            crowd.loads.clear();
            crowd.is_dense = false;
        }
        let mut visit = 0;
        while visit < self.tags.len() {
            self.preload(visit + LOOK_AHEAD, tick);
            let Some((tag, own)) = self
                .tags
                .get_index_mut(visit)
                .filter(|it| !it.1.sleeps(tick))
            else {
                visit += 1;
                continue;
            };
            let tracks = &mut own.tracks;
            let (mut energy, mut mass, mut oldest, mut is_awake) = (0.0, 0.0, tick, false);
            for track in tracks.iter() {
                if track.is_awake(tick) {
                    is_awake = true;
                    energy += track.episode.energy;
                    mass += track.episode.pending.both().mass;
                } else if track.falls_asleep(tick) {
                    sink.leave(tag, track, tracks);
                }
                oldest = oldest.min(track.last);
            }
            own.sleeps_until = (!is_awake).then_some(oldest + FORGOTTEN);
            if tick - oldest >= FORGOTTEN {
                tracks.retain(|track| tick - track.last < FORGOTTEN);
            }
            if tracks.is_empty() {
                self.tags.swap_remove_index(visit);
                continue;
            }
            let numbered = tracks.iter_mut().enumerate();
            for (index, track) in numbered.filter(|(_, it)| it.is_awake(tick)) {
                let portal = track.portal.index();
                let (crowd, build) = (&mut self.crowds[portal], doors[portal].build);
                track.end_tick(energy, mass, build, tick);
                let listens = track.is_heard_here() && {
                    preload::push_with(&mut crowd.witnesses, || track.testify(build, tick));
                    crowd.witnesses.last().is_some_and(|it| it.listens)
                };
                crowd.members.push((visit, index, listens));
                crowd.is_dense = crowd.is_dense || !track.is_hardly_read(tick);
            }
            visit += 1;
        }
    }
}
