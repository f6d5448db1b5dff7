//! How the antennas around a tag hear it. Tags that stand close together sound alike.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_model::{Antenna, Sighting, Span, Time};

use crate::locate::layout::{Layout, Target};
use crate::locate::radio::{FAINTEST_DBM, squash};
use crate::locate::step::Step;

const ECHOES_KEPT: usize = 8;
const ECHO_LIFE: Span = Span::from_secs(10);
/// An antenna that has been silent this long while others read the tag no longer describes it.
const SUPERSEDED_AFTER: Span = Span::from_secs(3);
/// Stands in for the signal strength of a reader that gives none.
const MIDDLING_DBM: f32 = -60.0;
/// Tags this far apart are as likely near as not, where antenna positions tell.
const NEAR_METRES: f32 = 2.5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signature(pub SmallVec<[Echo; 2]>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Echo {
    pub antenna: Antenna,
    pub first: Time,
    pub last: Time,
    pub dbm: f32,
}

impl Echo {
    /// Roughly the logarithm of closeness, and a little above zero at the edge of range.
    fn weight(&self) -> f32 {
        (self.dbm - FAINTEST_DBM + 6.0).max(1.0)
    }

    /// Where a standing tag is filed: in steps of 3 dB, so that noise seldom moves it.
    pub fn key(&self) -> (Antenna, i64) {
        (self.antenna, (self.dbm / 3.0) as i64)
    }
}

impl Signature {
    #[inline]
    pub fn add(&mut self, sighting: &Sighting) {
        let (antenna, time) = (sighting.antenna(), sighting.read.time);
        let dbm = (sighting.read.rssi).map_or(MIDDLING_DBM, |rssi| rssi.dbm() as f32);
        if let Some(echo) = self.0.iter_mut().find(|it| it.antenna == antenna) {
            echo.dbm += (dbm - echo.dbm) / 4.0;
            echo.last = echo.last.max(time);
            return;
        }
        if self.0.len() == ECHOES_KEPT {
            self.0.sort_by_key(|echo| std::cmp::Reverse(echo.last));
            self.0.pop();
        }
        self.0.push(Echo {
            antenna,
            first: time,
            last: time,
            dbm,
        });
    }

    /// Drops the echoes of antennas that have listened long enough in vain.
    pub fn expire(&mut self, step: &Step<'_>) {
        self.0.retain(|echo| {
            let vouched = step.coverage.vouched_until(echo.antenna.reader, step.now);
            (step.coverage.listening_since(echo.antenna))
                .is_none_or(|since| vouched - since.max(echo.last) < ECHO_LIFE)
        });
    }

    pub fn echo(&self, antenna: Antenna) -> Option<&Echo> {
        self.0.iter().find(|it| it.antenna == antenna)
    }

    pub fn current(&self) -> impl Iterator<Item = &Echo> {
        let latest = self.0.iter().map(|it| it.last).max().unwrap_or(Time::MIN);
        (self.0.iter()).filter(move |it| latest - it.last < SUPERSEDED_AFTER)
    }

    /// The echoes that say where a tag stands. A door's antennas hear only what is going by.
    pub fn standing(&self, layout: &Layout) -> impl Iterator<Item = &Echo> {
        self.current().filter(|echo| {
            let duties = &layout.role(echo.antenna).duties;
            duties.is_empty()
                || duties
                    .iter()
                    .any(|it| matches!(it.target, Target::Place(_)))
        })
    }

    /// The confidence that two tags stand near each other.
    pub fn nearness(&self, other: &Self, layout: &Layout) -> f32 {
        let overlap = self.overlap(other, layout);
        let Some((one, other)) = self.position(layout).zip(other.position(layout)) else {
            return overlap;
        };
        let squared: f32 = one.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum();
        f32::midpoint(overlap, squash(2.0 * (NEAR_METRES - squared.sqrt())))
    }

    /// The share of their signals that two tags have in common.
    fn overlap(&self, other: &Self, layout: &Layout) -> f32 {
        let total = |it: &Self| it.standing(layout).map(Echo::weight).sum::<f32>();
        let shared = |echo: &Echo| {
            let twin = other.standing(layout).find(|it| it.antenna == echo.antenna);
            twin.map_or(0.0, |twin| twin.weight().min(echo.weight()))
        };
        let common: f32 = self.standing(layout).map(shared).sum();
        common / (total(self) + total(other) - common).max(1.0)
    }

    /// The mean of the positions of the antennas that hear the tag, weighted by signal.
    fn position(&self, layout: &Layout) -> Option<[f32; 3]> {
        let (mut sum, mut total) = ([0.0; 3], 0.0);
        for echo in self.standing(layout) {
            let position = layout.role(echo.antenna).position?;
            let weight = echo.weight() * echo.weight();
            total += weight;
            sum = std::array::from_fn(|axis| sum[axis] + position[axis] * weight);
        }
        (total > 0.0).then(|| sum.map(|axis| axis / total))
    }
}

pub fn strongest<'a>(echoes: impl Iterator<Item = &'a Echo>) -> Option<&'a Echo> {
    echoes.max_by(|one, other| one.dbm.total_cmp(&other.dbm))
}
