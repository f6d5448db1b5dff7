//! The tags at all the site's portals, taken through one tick at a time.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_epc::Epc;

use super::door::Door;
use super::load::{self, Witness};
use super::sample::{Heard, Tick};
use super::track::{Finding, Track};
use crate::locate::layout::PortalIx;
use crate::locate::refusal::Refusal;
use crate::locate::step::TagMap;

/// How long a portal remembers that it has heard a tag before.
const FORGOTTEN: Tick = 150;
/// No tag crosses two portals within this time.
const ONE_CROSSING: Tick = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Visits(pub TagMap<SmallVec<[Track; 1]>>);

/// The witnesses at a portal, and for each the positions of its tag and its track.
type Crowd = (Vec<Witness>, Vec<(usize, usize)>);

/// Is told what a tick comes to.
pub trait PassageSink {
    /// May still refuse the passage.
    fn pass(&mut self, tag: &Epc, track: &Track, finding: Finding) -> Result<(), Refusal>;

    /// The tag has gone from `track`'s portal. `all` its tracks include that one.
    fn leave(&mut self, tag: &Epc, track: &Track, all: &[Track]);
}

impl Visits {
    pub fn hear(&mut self, tag: &Epc, portal: PortalIx, heard: &Heard, tick: Tick) {
        let tracks = self.0.entry(tag.clone()).or_default();
        let index = tracks
            .iter()
            .position(|it| it.portal == portal)
            .unwrap_or_else(|| {
                tracks.push(Track::new(portal, tick));
                tracks.len() - 1
            });
        tracks[index].hear(heard, tick);
    }

    pub fn track(&self, tag: &Epc, portal: PortalIx) -> Option<&Track> {
        self.0.get(tag)?.iter().find(|it| it.portal == portal)
    }

    /// Ends `tick`. If it is the `last`, what is under way is decided on the evidence so far.
    pub fn end_tick(
        &mut self,
        tick: Tick,
        last: bool,
        doors: &mut [Door],
        sink: &mut impl PassageSink,
    ) {
        self.retire(tick, sink);
        for (witnesses, positions) in self.gather(doors, tick) {
            for (load, (visit, index)) in load::find(&witnesses, tick).iter().zip(positions) {
                let Some((tag, tracks)) = self.0.get_index_mut(visit) else {
                    continue;
                };
                let portal = tracks[index].portal;
                let door = &mut doors[portal.index()];
                let Some(finding) = tracks[index].decide(load, door, last, tick) else {
                    continue;
                };
                let mut elsewhere = tracks
                    .iter()
                    .filter(|it| it.portal != portal)
                    .filter_map(|it| it.passed);
                let verdict = match elsewhere.any(|it| (it.at - finding.at).abs() < ONE_CROSSING) {
                    true => Err(Refusal::Elsewhere),
                    false => sink.pass(tag, &tracks[index], finding),
                };
                match verdict {
                    Ok(()) => tracks[index].accept(finding, tick),
                    Err(refusal) => tracks[index].refuse(refusal),
                }
            }
        }
    }

    fn retire(&mut self, tick: Tick, sink: &mut impl PassageSink) {
        let mut visit = 0;
        while let Some((tag, tracks)) = self.0.get_index_mut(visit) {
            for track in tracks.iter().filter(|it| it.falls_asleep(tick)) {
                sink.leave(tag, track, tracks);
            }
            tracks.retain(|track| tick - track.last < FORGOTTEN);
            if tracks.is_empty() {
                self.0.swap_remove_index(visit);
            } else {
                visit += 1;
            }
        }
    }

    /// One crowd for each portal.
    fn gather(&mut self, doors: &[Door], tick: Tick) -> Vec<Crowd> {
        let mut portals: Vec<Crowd> = Vec::new();
        for (visit, tracks) in self.0.values_mut().enumerate() {
            let awake = || tracks.iter().filter(|it| it.is_awake(tick));
            let energy = awake().map(|it| it.episode.energy).sum();
            let mass = awake().map(|it| it.episode.pending.both().mass).sum();
            for (index, track) in tracks
                .iter_mut()
                .enumerate()
                .filter(|(_, it)| it.is_awake(tick))
            {
                let portal = track.portal.index();
                portals.resize_with(portals.len().max(portal + 1), Default::default);
                portals[portal]
                    .0
                    .push(track.testify(energy, mass, doors[portal].build, tick));
                portals[portal].1.push((visit, index));
            }
        }
        portals
    }
}
