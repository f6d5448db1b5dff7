//! How well one place hears one tag.

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Sighting, Span, Time};
use tagwarden_site::Place;

use crate::locate::coverage::Coverage;
use crate::locate::layout::PlaceIx;
use crate::locate::radio::{CLEAR_DBM, squash};

/// A person walking past hides a tag for about this long, however well it was being read.
const SHORTEST_WAIT: f32 = 3.0;
/// A weak tag drops out for this long at any time, and any tag does so in the course of a long stay.
const DROPOUT: f32 = 10.0;
const STAY_PER_DROPOUT: f32 = 30.0;
/// A site that sets a long `leave_after` expects long gaps. A body or a liquid can hide a tag for
/// minutes, and its reads until then give no warning. So this share of it is always waited, up to
/// this many seconds.
const SHARE_OF_LEAVE_AFTER: f32 = 0.3;
const LONGEST_HIDDEN: f32 = 300.0;
/// Reads at random times leave a gap of this many mean gaps once in nine million.
const MEAN_GAPS_WAITED: f32 = 16.0;
/// Fading makes reads come in bursts, which the mean gap does not show.
const LONGEST_GAPS_WAITED: f32 = 3.0;
/// A weak tag is read only at the top of its fades, so its gaps have a long tail.
const LONGEST_GAPS_WAITED_IF_WEAK: f32 = 5.0;
/// The seconds over which a long gap is forgotten.
const GAP_MEMORY: f32 = 600.0;
/// Fewer reads than this say little about their rate.
const READS_TO_ADAPT: u8 = 8;
/// Averages follow about this many reads.
const READS_AVERAGED: u8 = 8;
/// A tag's usual signal strength follows this many, so that its last reads as it leaves count little.
const READS_IN_USUAL: u8 = 64;

/// A silence of more than this many mean gaps is out of character. From then on the place loses
/// about what a tag does that is carried out of a beam.
const MEAN_GAPS_EXCUSED: f32 = 2.0;
const DB_PER_SILENT_SECOND: f32 = 5.0;

/// The confidences at which a tag comes near and goes far. The gap between them stops flapping.
const NEAR_FROM: f32 = 0.6;
const FAR_BELOW: f32 = 0.25;
/// A reader's channels differ by several dB, and each lasts a fifth of a second. So a change of
/// nearness needs the signal to be beyond the edge of range by this much, in dB times seconds,
/// not counting the first [`DB_OF_DOUBT`].
const DB_SECONDS_TO_CHANGE: f32 = 5.0;
const DB_OF_DOUBT: f32 = 2.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hearing {
    pub place: PlaceIx,
    /// The antenna that makes most of the reads, by a running majority vote.
    pub antenna: Antenna,
    votes: u8,
    pub reads: u8,
    /// Its reads since the last by the place that has the tag.
    pub unanswered: u8,
    pub near: bool,
    /// False from when the place gives the tag up until it reads it again.
    pub fresh: bool,
    pub first: Time,
    pub last: Time,
    /// Since when it has been clearly better than the tag's own place; [`Time::MAX`] if it is not.
    pub leading_since: Time,
    /// Mean signal strength; NaN from a reader that gives none.
    dbm: f32,
    usual_dbm: f32,
    /// The evidence that `near` is wrong. It starts full, so that a tag comes near at once.
    db_seconds: f32,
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
            unanswered: 0,
            near: false,
            fresh: true,
            first: at,
            last: at,
            leading_since: Time::MAX,
            dbm: f32::NAN,
            usual_dbm: f32::NAN,
            db_seconds: DB_SECONDS_TO_CHANGE,
            mean_gap: 0.0,
            longest_gap: 0.0,
        }
    }

    /// Whether a read at `time` starts a new visit, which the last one says nothing about.
    pub fn has_lapsed(&self, time: Time) -> bool {
        let usual = match self.reads {
            0 | 1 => DROPOUT,
            _ => SHORTEST_WAIT.max(self.mean_gap * MEAN_GAPS_WAITED / 2.0),
        };
        (time - self.last).secs_f64() as f32 > usual
    }

    #[inline]
    pub fn add(&mut self, sighting: &Sighting, place: &Place) {
        let read = &sighting.read;
        if self.reads > 0 {
            let gap = (read.time - self.last).clamp(Span::ZERO, place.longest_wait);
            let gap = gap.secs_f64() as f32;
            self.mean_gap += (gap - self.mean_gap) / f32::from(self.reads.min(READS_AVERAGED));
            self.longest_gap = gap.max(self.longest_gap * (1.0 - gap / GAP_MEMORY));
        }
        self.reads = self.reads.saturating_add(1);
        self.last = self.last.max(read.time);
        if let Some(rssi) = read.rssi {
            let dbm = rssi.dbm() as f32;
            for (mean, reads) in [
                (&mut self.dbm, READS_AVERAGED),
                (&mut self.usual_dbm, READS_IN_USUAL),
            ] {
                let old = if mean.is_nan() { dbm } else { *mean };
                *mean = old + (dbm - old) / f32::from(self.reads.min(reads));
            }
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

    /// Whether it is heard no better than through a wall. False with no signal strength.
    pub fn is_faint(&self) -> bool {
        self.dbm < CLEAR_DBM
    }

    /// Whether it is faint, and by more than a channel's fading below its usual strength.
    pub fn has_grown_faint(&self) -> bool {
        self.is_faint() && self.dbm < self.usual_dbm - 2.0 * DB_OF_DOUBT
    }

    fn is_weak(&self) -> bool {
        self.usual_dbm < CLEAR_DBM
    }

    /// How long a silence must be before it means that the tag has gone.
    #[inline]
    pub fn patience(&self, place: &Place) -> Span {
        let span = |seconds: f32| Span::from_micros((seconds * 1e6) as i64);
        let stay = (self.last - self.first).secs_f64() as f32;
        let (dropout, longest_gaps, most) = match self.is_weak() {
            true => (DROPOUT, LONGEST_GAPS_WAITED_IF_WEAK, place.longest_wait),
            false => (
                stay / STAY_PER_DROPOUT,
                LONGEST_GAPS_WAITED,
                place.leave_after,
            ),
        };
        let hidden = SHARE_OF_LEAVE_AFTER * place.leave_after.secs_f64() as f32;
        let least = (dropout.clamp(SHORTEST_WAIT, DROPOUT)).max(hidden.min(LONGEST_HIDDEN));
        let by_rate = match self.reads < READS_TO_ADAPT {
            true => place.leave_after,
            false => span(least.max(self.mean_gap * MEAN_GAPS_WAITED)),
        };
        let by_bursts = span(self.longest_gap * longest_gaps);
        by_rate.min(place.leave_after).max(by_bursts.min(most))
    }

    /// Until when it is worth keeping after the tag has gone, to learn from a return.
    pub fn kept_until(&self, place: &Place) -> Time {
        match self.is_weak() {
            true => self.last + place.longest_wait,
            false => self.last + place.leave_after,
        }
    }

    /// Weighs the latest read, which came `gap` after the one before, against the edge of range.
    /// Returns the confidence in the new value of `near`, if that changes.
    #[inline]
    pub fn judge_nearness(&mut self, edge_dbm: f32, gap: Span, place: &Place) -> Option<f32> {
        const WITHOUT_SIGNAL: f32 = 0.95;
        /// One read speaks for no more seconds than this.
        const LONGEST_READ: f32 = 0.5;

        let inside_db = self.dbm().map(|dbm| dbm - edge_dbm);
        let against = inside_db.map_or(0.0, |db| if self.near { -db } else { db } - DB_OF_DOUBT);
        if self.near || self.db_seconds < DB_SECONDS_TO_CHANGE {
            let seconds = (gap.secs_f64() as f32).clamp(0.0, LONGEST_READ);
            self.db_seconds = (self.db_seconds + against * seconds).max(0.0);
        }
        if self.db_seconds < DB_SECONDS_TO_CHANGE {
            return None;
        }
        let strong = inside_db.map_or(WITHOUT_SIGNAL, |db| squash(db / DB_OF_DOUBT));
        let repeated = f32::from(self.reads) / (f32::from(self.reads) + 0.5);
        let frequent = 1.0 - 0.3 * (self.mean_gap / place.leave_after.secs_f64() as f32).min(1.0);
        let nearness = strong * repeated * frequent;
        let near = nearness >= if self.near { FAR_BELOW } else { NEAR_FROM };
        if near == self.near {
            self.db_seconds = DB_SECONDS_TO_CHANGE;
            return None;
        }
        self.set_near(near);
        Some(if near { nearness } else { 1.0 - nearness })
    }

    pub fn set_near(&mut self, near: bool) {
        (self.near, self.db_seconds) = (near, 0.0);
    }

    /// The place has stopped hearing the tag. Returns whether it was near.
    pub fn give_up(&mut self) -> bool {
        if self.near {
            self.db_seconds = DB_SECONDS_TO_CHANGE;
        }
        self.fresh = false;
        std::mem::take(&mut self.near)
    }

    /// By how many dB this place's reads are better than the `other`'s. Read rate counts for less
    /// where there is signal strength to go by, because it also depends on how many other tags a
    /// reader has to serve.
    pub fn lead_over(&self, other: &Self) -> f32 {
        /// Reads closer than this come from one visit of the antenna.
        const SHORTEST_GAP: f32 = 0.05;

        let gap = |it: &Self| it.mean_gap.max(SHORTEST_GAP);
        let rate_db = match self.reads.min(other.reads) {
            0 | 1 => 0.0,
            _ => 10.0 * libm::log10f(gap(other) / gap(self)),
        };
        match self.dbm().zip(other.dbm()) {
            Some((own, others)) => own - others + rate_db / 2.0,
            None => rate_db * 1.5,
        }
    }

    pub fn db_lost_in_silence(&self, coverage: &Coverage, now: Time) -> f32 {
        let silence = self.silence(coverage, now).secs_f64() as f32;
        DB_PER_SILENT_SECOND * (silence - MEAN_GAPS_EXCUSED * self.mean_gap).max(0.0)
    }

    /// For how long its antenna is known to have listened since the last read.
    pub fn silence(&self, coverage: &Coverage, now: Time) -> Span {
        let listening = coverage.listening_since(self.antenna);
        listening.map_or(Span::ZERO, |since| {
            let vouched = coverage.vouched_until(self.antenna.reader, now);
            (vouched - since.max(self.last)).max(Span::ZERO)
        })
    }
}
