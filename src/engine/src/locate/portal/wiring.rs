//! Notices a portal whose antennas seem to be plugged in or aimed wrongly, or whose light
//! barrier has failed, and says so once.

use std::collections::BTreeMap;

use tagwarden_model::Name;
use tracing::{info, warn};

use super::sample::Tick;
use super::track::Track;
use crate::locate::layout::{Layout, PortalIx, Side};

/// Tags this close in time are one load, and so one piece of evidence.
const ONE_LOAD: Tick = 25;
/// How many loads make a case, if they are also this many times those that speak against it.
const LOADS_NEEDED: u32 = 10;
const ODDS_NEEDED: u32 = 3;
/// A tag with fewer reads than this says nothing about the antennas.
const TELLING_READS: f32 = 8.0;

#[derive(Clone, Debug, Default)]
pub struct Wiring {
    cases: BTreeMap<Suspicion, Case>,
    /// The portal and the input of each light barrier that has been reported.
    dead_barriers: Vec<(Name, Name)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Suspicion {
    Indistinct(PortalIx),
    Reversed(PortalIx),
    Opposed(PortalIx, PortalIx),
}

#[derive(Clone, Debug, Default)]
struct Case {
    /// Against, then for: how many loads, and when the last was.
    loads: [(u32, Option<Tick>); 2],
    reported: bool,
}

impl Wiring {
    pub fn note_leaving(&mut self, track: &Track, all: &[Track], tick: Tick, layout: &Layout) {
        let total = &track.episode.total;
        let is_nearest = all
            .iter()
            .all(|it| it.episode.total.both().mass <= total.both().mass);
        if total.both().reads < TELLING_READS || !is_nearest {
            return;
        }
        let even = total.share(total.louder_side()) < 0.7;
        if even || track.episode.has_passed {
            self.weigh(
                Suspicion::Indistinct(track.portal),
                !track.episode.has_passed,
                tick,
                layout,
            );
        }
        // What drives along a row of doors is on the same side of each.
        let passed_any = all.iter().any(|it| it.passed.is_some());
        for other in all.iter().filter(|it| {
            it.portal != track.portal && !passed_any && layout.portal(it.portal).has_sides()
        }) {
            if let Some((side, other_side)) = only_side(track).zip(only_side(other)) {
                let pair = Suspicion::Opposed(
                    track.portal.min(other.portal),
                    track.portal.max(other.portal),
                );
                self.weigh(pair, side != other_side, tick, layout);
            }
        }
    }

    /// A tag that was in one of the site's places has passed to the side `to`.
    pub fn note_departure(&mut self, portal: PortalIx, to: Side, tick: Tick, layout: &Layout) {
        self.weigh(Suspicion::Reversed(portal), to == Side::Inner, tick, layout);
    }

    /// Takes all the barriers that are `dead` now, and logs what has changed.
    pub fn note_dead_barriers(&mut self, dead: Vec<(Name, Name)>) {
        for (portal, input) in dead.iter().filter(|it| !self.dead_barriers.contains(it)) {
            warn!(
                %portal, %input,
                "a light barrier seems dead: it stays broken, or is not broken when loads pass; \
                 passages are decided without it, so check its alignment, power and wiring"
            );
        }
        for (portal, input) in self.dead_barriers.iter().filter(|it| !dead.contains(it)) {
            info!(%portal, %input, "the light barrier works again");
        }
        self.dead_barriers = dead;
    }

    fn weigh(&mut self, suspicion: Suspicion, supports: bool, tick: Tick, layout: &Layout) {
        let case = self.cases.entry(suspicion).or_default();
        let (count, last) = &mut case.loads[usize::from(supports)];
        if last.is_some_and(|last| tick - last < ONE_LOAD) {
            return;
        }
        (*count, *last) = (*count + 1, Some(tick));
        let [(against, _), (loads, _)] = &mut case.loads;
        if *loads >= LOADS_NEEDED && *loads >= *against * ODDS_NEEDED && !case.reported {
            case.reported = true;
            report(suspicion, *loads, layout);
        }
        // Old evidence fades, so that a fault still shows after a healthy year.
        if *against >= LOADS_NEEDED {
            (*against, *loads, case.reported) = (*against / 2, *loads / 2, false);
        }
    }
}

fn only_side(track: &Track) -> Option<Side> {
    let total = &track.episode.total;
    let side = total.louder_side();
    (total.both().reads >= TELLING_READS && total.share(side) > 0.9).then_some(side)
}

fn report(suspicion: Suspicion, loads: u32, layout: &Layout) {
    let name = |portal| layout.portal_name(portal);
    match suspicion {
        Suspicion::Indistinct(portal) => warn!(
            portal = %name(portal), loads,
            "the portal's sides look indistinguishable: both hear loads at once, so few pass; \
             check which ports are `inner` and `outer`, and turn the sides further apart"
        ),
        Suspicion::Reversed(portal) => warn!(
            portal = %name(portal), loads,
            "the portal's sides look swapped: tags that come from the site's places pass `in`; \
             if those places are indoors, exchange `inner` and `outer`"
        ),
        Suspicion::Opposed(one, other) => warn!(
            portal = %name(one), neighbour = %name(other), loads,
            "the sides of one of two portals look swapped: tags that go by are on the inner side \
             of one and the outer side of the other; if they are in one wall, exchange `inner` \
             and `outer` of one"
        ),
    }
}
