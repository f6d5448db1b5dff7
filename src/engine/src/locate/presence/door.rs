//! What a passage through a portal does to the place that a tag is in.
//!
//! A door knows better than an antenna that sees through it. So the places that a tag has left by
//! a door are shut to it: they ignore its reads, until those are clear enough to show that it is
//! back.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::{Read, Span, Time};

use super::tag::{IN_VIEW, Tag};
use crate::locate::decisions::Reason;
use crate::locate::layout::{Layout, PlaceIx, PortalIx};
use crate::locate::radio::CLEAR_DBM;
use crate::locate::remap::{Remap, follow};
use crate::locate::step::{Grounds, Step};

/// A load is in the doorway, and so in reach of both sides, for this long around its crossing.
const IN_THE_DOORWAY: Span = Span::from_secs(5);
/// The side of a door stays shut until it has not overheard the tag for this long.
const SHUT_FOR: Span = Span::from_secs(600);
/// A shut place has the tag back when the mean of its latest reads is clear.
const READS_TO_RETURN: u8 = 4;
const READS_AVERAGED: u8 = 16;

/// A passage, as far as places are concerned.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    /// `None` for a tag that is said to have been put on the `far` side.
    pub portal: Option<PortalIx>,
    /// The places on the side that the tag came from, and on the side that it went to.
    pub near: Option<PlaceIx>,
    pub far: Option<PlaceIx>,
    /// When the portal first heard the tag, and when the tag crossed.
    pub began: Time,
    pub at: Time,
    pub uncertain: bool,
    /// False for a tag that is only believed to be on a container that went through.
    pub witnessed: bool,
}

impl Crossing {
    pub fn has_places(&self) -> bool {
        self.near.is_some() || self.far.is_some()
    }

    /// Whether the door's own places say that the tag is no longer in `place`.
    fn leaves(&self, place: PlaceIx, layout: &Layout) -> bool {
        let is_in = |side: Option<PlaceIx>| side.filter(|&it| layout.encloses(it, place));
        match (is_in(self.near), is_in(self.far)) {
            (Some(near), Some(far)) => layout.encloses(far, near),
            (near, _) => near.is_some(),
        }
    }
}

/// The places that a tag has left through a door.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exit {
    /// Each with all that is within it, apart from `far`.
    shut: SmallVec<[PlaceIx; 2]>,
    far: Option<PlaceIx>,
    crossed: Time,
    pub until: Time,
    /// Whether being overheard puts off `until`.
    lasting: bool,
    /// The reads that those places have made since the tag cleared the door, and their mean.
    reads: u8,
    dbm: f32,
}

impl Exit {
    fn shuts(&self, place: PlaceIx, layout: &Layout) -> bool {
        let far = self.far.filter(|&far| layout.encloses(far, place));
        self.shut.iter().any(|&shut| {
            layout.encloses(shut, place) && far.is_none_or(|far| !layout.encloses(shut, far))
        })
    }

    /// Takes a read in a shut place, and says whether the tag still counts as gone from there.
    fn holds_against(&mut self, read: &Read) -> bool {
        if self.lasting {
            self.until = self.until.max(read.time + SHUT_FOR);
        }
        if read.time >= self.crossed + IN_THE_DOORWAY {
            let dbm = read.rssi.map_or(CLEAR_DBM, |rssi| rssi.dbm() as f32);
            self.reads = (self.reads + 1).min(READS_AVERAGED);
            self.dbm += (dbm - self.dbm) / f32::from(self.reads);
        }
        self.reads < READS_TO_RETURN || self.dbm < CLEAR_DBM
    }

    pub fn remap(&mut self, remap: &Remap) {
        self.shut.retain(|it| follow(it, |it| remap.place(it)));
        self.far = self.far.and_then(|far| remap.place(far));
    }
}

impl Tag {
    /// Whether `place` has to ignore this read, because the tag has left it through a door.
    #[inline]
    pub(super) fn is_shut_out(&mut self, place: PlaceIx, read: &Read, layout: &Layout) -> bool {
        let Some(extra) = &mut self.extra else {
            return false;
        };
        let Some(exit) = extra.exit.as_mut().filter(|it| it.shuts(place, layout)) else {
            return false;
        };
        let holds = read.time < exit.until && exit.holds_against(read);
        extra.exit.take_if(|_| !holds);
        holds
    }

    /// Whether a place has got the tag, or has gone on hearing it, since a crossing at this time.
    pub fn has_had_a_place_since(&self, time: Time) -> bool {
        let heard = self.home.and_then(|home| self.hearing(home));
        self.home.is_some() && self.since > time
            || heard.is_some_and(|it| it.last > time + IN_THE_DOORWAY)
    }

    pub(super) fn cross(&mut self, epc: &Epc, crossing: &Crossing, step: &mut Step<'_>) {
        let layout = step.layout;
        let ended = self.home.filter(|&it| self.stay_ends(it, crossing, layout));
        let to = self.place_beyond(ended, crossing, layout);

        let lasting = crossing.has_places() && crossing.witnessed;
        let exit = Exit {
            shut: crossing.near.into_iter().chain(ended).collect(),
            far: crossing.far,
            crossed: crossing.at,
            until: step.now + if lasting { SHUT_FOR } else { IN_VIEW },
            lasting,
            reads: 0,
            dbm: 0.0,
        };

        let grounds = Grounds::since(crossing.at).uncertain_if(crossing.uncertain);
        if to != self.home {
            let portal = crossing.portal.map(|it| layout.portal_name(it));
            let [from, place] = [self.home, to].map(|it| it.map(|it| layout.place_name(it)));
            step.note(
                epc,
                Reason::ThroughPortal {
                    portal,
                    from,
                    to: place,
                },
            );
            let last_heard = ended.and_then(|it| self.hearing(it)).map(|it| it.last);
            let left = last_heard.map_or(crossing.at, |last| last.min(crossing.at));
            let shifts = step.shifts.len();
            let since = if crossing.has_places() {
                crossing.at
            } else {
                left
            };
            self.move_to(epc, to, Grounds { since, ..grounds }, step);
            // The tag-to-tag models get the passage itself, which is the better move to go by.
            for shift in &mut step.shifts[shifts..] {
                shift.entered = None;
            }
        } else if to.is_some() && to == crossing.far {
            self.since = self.since.max(crossing.at);
        }

        // What heard the tag before it crossed has no claim on it now.
        let stays = |place| Some(place) == to;
        self.hearings.retain(|it| {
            !exit.shuts(it.place, layout) && (it.last > crossing.at || stays(it.place))
        });
        self.update_near(epc, grounds.with_confidence(0.95), step);
        let has_just_crossed = |old: &Exit| old.crossed + IN_THE_DOORWAY > crossing.at;
        let adds_nothing = match crossing.witnessed {
            true => exit.shut.is_empty() && !crossing.has_places(),
            false => self.exit().is_some_and(has_just_crossed),
        };
        if !adds_nothing {
            self.extra.get_or_insert_default().exit =
                (!exit.shut.is_empty()).then(|| Box::new(exit));
        }
    }

    /// Whether the tag was in `home` before the passage, and the passage takes it out.
    fn stay_ends(&self, home: PlaceIx, crossing: &Crossing, layout: &Layout) -> bool {
        if crossing.leaves(home, layout) {
            return true;
        }
        if let Some(far) = crossing.far {
            return layout.are_apart(far, home);
        }
        // A building has portals within it, which do not lead out of it.
        let by_antennas = self.is_held(layout) && layout.place(home).forget_after.is_none();
        let is_around = !by_antennas && layout.nested(home).len() > 1;
        let door = crossing.portal.map(|it| layout.portal(it)).into_iter();
        let mut sides = door
            .flat_map(|it| [it.inner_place, it.outer_place])
            .flatten();
        let is_around_door = sides.any(|side| layout.encloses(home, side.into()));
        let hears_beyond = layout.place(home).gate.is_some()
            || self.hearing(home).is_some_and(|it| it.last > crossing.at);
        let began = crossing.began.max(crossing.at - IN_THE_DOORWAY);
        let came_with_it = self.since >= crossing.at || self.since >= began && hears_beyond;
        !is_around && !is_around_door && !came_with_it
    }

    fn place_beyond(
        &self,
        ended: Option<PlaceIx>,
        crossing: &Crossing,
        layout: &Layout,
    ) -> Option<PlaceIx> {
        match (crossing.far, ended) {
            (Some(far), Some(_)) => Some(far),
            (Some(far), None) => (self.home.filter(|&it| layout.encloses(far, it))).or(Some(far)),
            (None, Some(home)) => {
                let near = crossing.near.filter(|&near| layout.encloses(near, home));
                layout.lineage(near.or(Some(home))).nth(1)
            }
            (None, None) => self.home,
        }
    }
}
