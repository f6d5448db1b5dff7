//! ALE's tag smoothing: a tag is glimpsed, then observed, and at last forgotten.
//!
//! Each track has at most one alarm, which is never later than its next change. A read only moves
//! that change later, so most reads leave the alarms alone.

use std::collections::BTreeSet;

use ahash::HashMap;
use tagwarden_epc::Epc;
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::{Read, Seen, Smoothing, Time};

use super::cycle::MOST_TAGS;

#[derive(Clone)]
pub struct Smoother {
    settings: Smoothing,
    tracks: HashMap<Epc, Track>,
    alarms: BTreeSet<(Time, Epc)>,
}

#[derive(Clone)]
struct Track {
    seen: Seen,
    reads: u32,
    observed: bool,
    alarm: Option<Time>,
}

impl Track {
    fn forgotten_at(&self, settings: &Smoothing) -> Option<Time> {
        let timeout = if self.observed {
            settings.lost_timeout
        } else {
            settings.glimpsed_timeout
        };
        timeout.map(|timeout| self.seen.last + timeout)
    }

    fn observed_at(&self, settings: &Smoothing) -> Option<Time> {
        let threshold = settings.observed_time.filter(|_| !self.observed);
        threshold.map(|threshold| self.seen.first + threshold)
    }

    fn set_alarm(&mut self, epc: &Epc, settings: &Smoothing, alarms: &mut BTreeSet<(Time, Epc)>) {
        if let Some(old) = self.alarm {
            alarms.remove(&(old, epc.clone()));
        }
        self.alarm = Time::earliest([self.forgotten_at(settings), self.observed_at(settings)]);
        alarms.extend(self.alarm.map(|alarm| (alarm, epc.clone())));
    }
}

impl Smoother {
    pub fn new(settings: Smoothing) -> Self {
        Self {
            settings,
            tracks: HashMap::default(),
            alarms: BTreeSet::new(),
        }
    }

    /// While it is full, tags that it does not know are not tracked.
    pub fn is_full(&self) -> bool {
        self.tracks.len() >= MOST_TAGS
    }

    /// Takes a read, and says whether its tag is now observed.
    pub fn hear(&mut self, read: &Read) -> bool {
        if self.is_full() && !self.tracks.contains_key(&read.epc) {
            return false;
        }
        let seen = Seen {
            first: read.first_seen,
            last: read.time,
        };
        let fresh = Track {
            seen,
            reads: 0,
            observed: false,
            alarm: None,
        };
        let track = self.tracks.entry(read.epc.clone()).or_insert(fresh);
        let is_new = track.reads == 0;
        track.seen.widen(seen);
        track.reads = track.reads.saturating_add(read.count.into());
        let promoted = !track.observed
            && (self
                .settings
                .observed_count
                .is_some_and(|count| track.reads >= count)
                || track
                    .observed_at(&self.settings)
                    .is_some_and(|at| at <= read.time));
        track.observed |= promoted;
        if is_new || promoted {
            track.set_alarm(&read.epc, &self.settings, &mut self.alarms);
        }
        track.observed
    }

    pub fn deadline(&self) -> Option<Time> {
        self.alarms.first().map(|(time, _)| *time)
    }

    /// Lets time pass, and gives `observe` each tag that becomes observed by it.
    pub fn advance(&mut self, now: Time, mut observe: impl FnMut(&Epc, Seen)) {
        let is_due = |time: Option<Time>| time.is_some_and(|time| time <= now);
        while is_due(self.deadline())
            && let Some((_, epc)) = self.alarms.pop_first()
            && let Some(track) = self.tracks.get_mut(&epc)
        {
            if is_due(track.forgotten_at(&self.settings)) {
                self.tracks.remove(&epc);
                continue;
            }
            if is_due(track.observed_at(&self.settings)) {
                track.observed = true;
                observe(&epc, track.seen);
            }
            track.set_alarm(&epc, &self.settings, &mut self.alarms);
        }
    }

    pub fn observed(&self) -> impl Iterator<Item = (&Epc, Seen)> {
        let observed = self.tracks.iter().filter(|(_, track)| track.observed);
        observed.map(|(epc, track)| (epc, track.seen))
    }
}

mirrors! {
    struct v2::SmoothedTag => Track { seen, reads, observed, alarm }
}

impl Save<Smoother> for v2::Smoother {
    fn save(live: &Smoother) -> Self {
        Self {
            settings: Save::save(&live.settings),
            tracks: Save::save(&live.tracks),
        }
    }
}

impl Load<Smoother> for v2::Smoother {
    fn load(self) -> Smoother {
        let tracks: HashMap<Epc, Track> = self.tracks.load();
        let alarm = |(epc, track): (&Epc, &Track)| Some((track.alarm?, epc.clone()));
        Smoother {
            settings: self.settings.load(),
            alarms: tracks.iter().filter_map(alarm).collect(),
            tracks,
        }
    }
}
