//! How well one place hears one tag.

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Sighting, Span, Time};

use crate::locate::coverage::Coverage;
use crate::locate::layout::PlaceIx;
use crate::locate::radio::squash;

/// A person walking past hides a tag for about this long, however well it was being read.
const SHORTEST_WAIT: f32 = 3.0;
/// Reads at random times leave a gap of this many mean gaps once in nine million.
const MEAN_GAPS_WAITED: f32 = 16.0;
/// Fading makes reads come in bursts, which the mean gap does not show.
const LONGEST_GAPS_WAITED: f32 = 3.0;
/// The seconds over which a long gap is forgotten.
const GAP_MEMORY: f32 = 600.0;
/// Fewer reads than this say little about their rate.
const READS_TO_ADAPT: u8 = 8;
/// Averages follow about this many reads.
const READS_AVERAGED: u8 = 8;

/// A read weaker than this, and weaker than the tag was, may have come through a wall.
const OVERHEARD_DBM: f32 = -62.0;

/// The confidences at which a tag comes near and goes far. The gap between them stops flapping.
pub const NEAR_FROM: f32 = 0.6;
pub const FAR_BELOW: f32 = 0.25;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hearing {
    pub place: PlaceIx,
    /// The antenna that makes most of the reads, by a running majority vote.
    pub antenna: Antenna,
    votes: u8,
    pub reads: u8,
    pub near: bool,
    /// False from when the place gives the tag up until it reads it again.
    pub fresh: bool,
    pub first: Time,
    pub last: Time,
    /// Since when it has been clearly better than the tag's own place; [`Time::MAX`] if it is not.
    pub leading_since: Time,
    /// Mean signal strength; NaN from a reader that gives none.
    dbm: f32,
    mean_gap: f32,
    longest_gap: f32,
}

/// How far a wait for an unread tag has come.
pub enum Wait {
    Over {
        wait: Span,
        uncertain: bool,
    },
    Until(Time),
    /// The time is up, but the reader has not yet said anything since.
    ForReader,
}

impl Hearing {
    pub fn new(place: PlaceIx, antenna: Antenna, at: Time) -> Self {
        Self {
            place,
            antenna,
            votes: 0,
            reads: 0,
            near: false,
            fresh: true,
            first: at,
            last: at,
            leading_since: Time::MAX,
            dbm: f32::NAN,
            mean_gap: 0.0,
            longest_gap: 0.0,
        }
    }

    #[inline]
    pub fn add(&mut self, sighting: &Sighting, leave_after: Span) {
        let read = &sighting.read;
        if self.reads > 0 {
            let gap = (read.time - self.last).clamp(Span::ZERO, leave_after);
            let gap = gap.secs_f64() as f32;
            self.mean_gap += (gap - self.mean_gap) / f32::from(self.reads.min(READS_AVERAGED));
            self.longest_gap = gap.max(self.longest_gap * (1.0 - gap / GAP_MEMORY));
        }
        self.reads = self.reads.saturating_add(1);
        self.last = self.last.max(read.time);
        if let Some(rssi) = read.rssi {
            let dbm = rssi.dbm() as f32;
            let mean = if self.dbm.is_nan() { dbm } else { self.dbm };
            self.dbm = mean + (dbm - mean) / f32::from(self.reads.min(READS_AVERAGED));
        }
        if self.votes == 0 {
            self.antenna = sighting.antenna();
        }
        self.votes = if self.antenna == sighting.antenna() {
            (self.votes + 1).min(READS_AVERAGED)
        } else {
            self.votes - 1
        };
    }

    pub fn dbm(&self) -> Option<f32> {
        Some(self.dbm).filter(|dbm| !dbm.is_nan())
    }

    /// How long a silence must be before it means that the tag has gone.
    #[inline]
    pub fn patience(&self, leave_after: Span) -> Span {
        if self.reads < READS_TO_ADAPT {
            return leave_after;
        }
        let seconds = (self.mean_gap * MEAN_GAPS_WAITED)
            .max(self.longest_gap * LONGEST_GAPS_WAITED)
            .max(SHORTEST_WAIT);
        Span::from_micros((seconds * 1e6) as i64).min(leave_after)
    }

    /// The confidence that the tag is within range: strong, repeated and frequent reads raise it.
    #[inline]
    pub fn nearness(&self, edge_dbm: f32, leave_after: Span) -> f32 {
        const WITHOUT_SIGNAL: f32 = 0.95;
        const DB_OF_DOUBT: f32 = 2.0;
        let strong =
            (self.dbm()).map_or(WITHOUT_SIGNAL, |it| squash((it - edge_dbm) / DB_OF_DOUBT));
        let repeated = f32::from(self.reads) / (f32::from(self.reads) + 0.5);
        let frequent = 1.0 - 0.3 * self.mean_gap / leave_after.secs_f64() as f32;
        strong * repeated * frequent
    }

    /// By how many dB this place hears the tag better than `other` does, as of the times up to
    /// which each has listened. Read rate counts for less where there is signal strength to go by,
    /// because it also depends on how many other tags a reader has to serve.
    pub fn lead_over(&self, until: Time, other: &Self, other_until: Time) -> f32 {
        let rate_db = 10.0 * libm::log10f(other.gap(other_until) / self.gap(until));
        match self.dbm().zip(other.dbm()) {
            Some((own, others)) => own - others + rate_db / 2.0,
            None => rate_db * 1.5,
        }
    }

    fn gap(&self, until: Time) -> f32 {
        /// Reads closer than this come from one visit of the antenna.
        const SHORTEST: f32 = 0.05;
        let silence = (until - self.last).secs_f64() as f32;
        self.mean_gap.max(silence).max(SHORTEST)
    }

    /// Whether this place picked the tag up only after `other` lost it, and not just faintly.
    pub fn follows(&self, other: &Self) -> bool {
        let overheard = |(own, others): (f32, f32)| own < OVERHEARD_DBM && own < others - 6.0;
        self.fresh && self.first > other.last && !self.dbm().zip(other.dbm()).is_some_and(overheard)
    }

    /// Whether a silence up to `until` is out of character, though too short to leave on.
    pub fn has_lost_it(&self, until: Time) -> bool {
        (until - self.last).secs_f64() as f32
            >= (self.mean_gap * 8.0).max(self.longest_gap * 2.0).max(1.0)
    }

    /// The time up to which its antenna is known to have listened since the last read.
    pub fn listened_until(&self, coverage: &Coverage, now: Time) -> Time {
        match coverage.listening_since(self.antenna) {
            Some(since) => {
                let vouched = coverage.vouched_until(self.antenna.reader, now);
                self.last + (vouched - since.max(self.last)).max(Span::ZERO)
            }
            None => self.last,
        }
    }
}
