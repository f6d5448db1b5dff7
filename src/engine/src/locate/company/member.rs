//! One tag that is followed in pairs: its last move, and its ties to others.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, Span, Time};

use super::signature::{Signature, strongest};
use crate::locate::kinds::KindSet;
use crate::locate::layout::{Layout, PlaceIx, PortalIx, Side, Target};

/// A tag still read where it was this long after its partner moved has stayed behind.
const STAYED_AFTER: Span = Span::from_secs(3);
/// Two tags that have been read in different places for this long are not merely at a border.
const APART_FOR: Span = Span::from_secs(5);
/// Tags of one load differ by up to this much at one antenna.
const LOAD_SPREAD_DB: f32 = 10.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Member {
    pub kinds: KindSet,
    pub last_read: Time,
    pub signature: Signature,
    /// The last place that it came to, and when.
    pub place: Option<(PlaceIx, Time)>,
    /// When it left that place, if it has.
    pub left: Option<Time>,
    pub last_move: Option<Move>,
    /// It is still looking for the tags that made its last move with it.
    pub seeking: bool,
    /// A tie is kept by one of its two tags only: the one that found the other.
    pub ties: SmallVec<[Tie; 1]>,
    pub contents: BTreeSet<Epc>,
    /// How many of its contents it has lately left behind, and when the last.
    pub left_behind: (u32, Time),
    /// Where it is filed among standing tags.
    pub filed: Option<(Antenna, i64)>,
    /// When something last changed for it.
    pub stirred: Time,
    pub due: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tie {
    pub other: Epc,
    pub bonds: Bonds,
    /// When the two were last known to be together. Only later moves can part them.
    pub confirmed: Time,
    /// Since when two tags that are only near have not sounded it.
    pub doubted: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bonds {
    pub near: bool,
    pub with: bool,
    /// The other tag is this one's container.
    pub inside: bool,
}

impl Bonds {
    /// Whether the bond outlasts silence.
    pub fn lasting(self) -> bool {
        self.with || self.inside
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub route: Route,
    pub began: Time,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum End {
    Departure,
    Arrival,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Route {
    /// Ending on this side, if the portal could tell.
    Through(PortalIx, Option<Side>),
    Between(PlaceIx, PlaceIx),
}

impl Route {
    /// How far apart in time the tags of one load make this move. The edge of a place is vaguer
    /// than a doorway, since a weak tag is picked up later.
    pub fn spread(self) -> Span {
        match self {
            Self::Through(..) => Span::from_secs(2),
            Self::Between(..) => Span::from_secs(3),
        }
    }

    fn ends_at(self, antenna: Antenna, layout: &Layout) -> bool {
        let duties = &layout.role(antenna).duties;
        duties.iter().any(|duty| match (self, duty.target) {
            (Self::Through(portal, to), Target::Portal(at, side)) => {
                at == portal && (side.is_none() || side == to)
            }
            (Self::Between(_, to), Target::Place(place)) => !layout.are_apart(to, place),
            (Self::Through(..), Target::Place(_)) | (Self::Between(..), Target::Portal(..)) => {
                false
            }
        })
    }
}

impl Move {
    pub fn keys(self) -> [((Route, End), i64); 2] {
        [(End::Departure, self.began), (End::Arrival, self.at)]
            .map(|(end, time)| ((self.route, end), time.micros()))
    }

    /// How far out of step two moves are, at the end where they agree better and at the other. A
    /// tag in a null is lost early or found late, but seldom both.
    pub fn offsets(self, other: Self) -> (Span, Span) {
        let [start, end] =
            [self.began - other.began, self.at - other.at].map(|it| it.max(Span::ZERO - it));
        (start.min(end), start.max(end))
    }

    /// Whether two tags already known to travel together have both made this move.
    pub fn agrees_with(self, other: Self) -> bool {
        let same_end = match (self.route, other.route) {
            (Route::Between(_, one), Route::Between(_, other)) => one == other,
            (one, other) => one == other,
        };
        let (spread, later) = (self.route.spread(), self.at - other.at);
        let set_off_together = self.offsets(other).0 <= spread;
        let allowed = spread.times(if set_off_together { 5 } else { 2 });
        same_end && later.max(Span::ZERO - later) <= allowed
    }
}

impl Member {
    pub fn container(&self) -> Option<&Epc> {
        let tie = self.ties.iter().find(|tie| tie.bonds.inside)?;
        Some(&tie.other)
    }

    pub fn tie(&self, other: &Epc) -> Option<&Tie> {
        self.ties.iter().find(|tie| tie.other == *other)
    }

    /// Whether one of a portal's antennas is what has lately heard it best.
    pub fn is_at(&self, portal: PortalIx, now: Time, layout: &Layout) -> bool {
        let lately = self
            .signature
            .current()
            .filter(|it| now - it.last < STAYED_AFTER);
        let duties = strongest(lately).map_or(&[][..], |it| &layout.role(it.antenna).duties);
        (duties.iter()).any(|it| matches!(it.target, Target::Portal(at, _) if at == portal))
    }

    /// When `mover` went on without this tag, if it has since `together`. Silence never shows that.
    pub fn left_by(&self, mover: &Self, together: Time, layout: &Layout) -> Option<Time> {
        let went = mover.last_move.filter(|it| it.at > together)?;
        if self.last_move.is_some_and(|own| own.agrees_with(went)) {
            return None;
        }
        let later = (self.signature.current()).filter(|it| it.last > went.at + STAYED_AFTER);
        let echo = strongest(later)?;
        let heard_too = (mover.signature.echo(echo.antenna)).is_some_and(|it| {
            echo.last - it.last < STAYED_AFTER && it.dbm > echo.dbm - LOAD_SPREAD_DB
        });
        if heard_too || went.route.ends_at(echo.antenna, layout) {
            return None;
        }
        let stayed = echo.first <= went.at || self.stands_since(went.at, echo.antenna, layout);
        (stayed || self.is_read_apart_from(mover, layout)).then_some(went.at)
    }

    fn stands_since(&self, time: Time, antenna: Antenna, layout: &Layout) -> bool {
        self.place.is_some_and(|(place, since)| {
            since <= time && layout.place(place).antennas.contains(&antenna)
        })
    }

    fn is_read_apart_from(&self, other: &Self, layout: &Layout) -> bool {
        (self.place.zip(other.place)).is_some_and(|((here, since), (there, other_since))| {
            let read_in = |tag: &Self, place| {
                let antennas = &layout.place(place).antennas;
                let mut echoes = tag.signature.current();
                echoes.any(|it| {
                    it.last > since.max(other_since) + APART_FOR && antennas.contains(&it.antenna)
                })
            };
            layout.are_apart(here, there) && read_in(self, here) && read_in(other, there)
        })
    }
}
