//! The probability that a tag went from one side of a portal to the other.
//!
//! It rests on the order in which the two sides heard the tag over its whole visit, on how evenly
//! they heard it, and on what phase, barriers and the tags around it add. The weights were fitted
//! together.

use serde::{Deserialize, Serialize};

use super::barriers::Seen;
use super::course::Crossing;
use super::load::{Example, PooledEvidence};
use super::odds::log_odds;
use super::sample::{Amount, Sample, Tick};
use super::track::Own;
use crate::locate::layout::Side;

/// What is kept of the past at each tick, so that it fades to a third in 20 s.
const KEPT: f32 = 0.99;
/// A lag of less than this tells no direction, and each unit beyond it gives these log-odds.
const LEAST_LAG: f32 = 0.05;
const WAY_BY_LAG: f32 = 8.0;

/// When each side heard a tag, and when it heard the tag's load.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    own: [Moments; 2],
    load: [Moments; 2],
}

/// Sums over the ticks, each weighted by the power that was received in it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Moments {
    power: f32,
    /// Of the ticks since, and of their squares.
    age: f32,
    age_squared: f32,
    dbm: f32,
    reads: f32,
}

/// How two sides compare, for a passage from the first to the second.
struct Comparison {
    /// How much later the second heard it, in deviations of the times at which each did.
    lag: f32,
    /// By how many dB the first got more power.
    excess_db: f32,
    weaker_dbm: f32,
    fewer_reads: f32,
}

impl Order {
    pub fn add(&mut self, own: &Sample, load: &Sample) {
        for side in [Side::Inner, Side::Outer] {
            let (own, load) = (own.on(side), load.on(side));
            let dbm = |amount: Amount| (amount.reads > 0.0).then(|| amount.dbm());
            // Most tags are their own load, and a logarithm is dear.
            let own_dbm = dbm(own);
            let load_dbm = if load == own { own_dbm } else { dbm(load) };
            self.own[side as usize].add(own, own_dbm);
            self.load[side as usize].add(load, load_dbm);
        }
    }

    /// The tag has passed to the side `to`, so only what the other hears from now on can bring it back.
    pub fn settle_on(&mut self, to: Side) {
        self.own[to.opposite() as usize] = Moments::default();
        self.load[to.opposite() as usize] = Moments::default();
    }

    /// The side that heard the tag later, and the tick half way, if both have heard it.
    pub fn later_side(&self, tick: Tick) -> Option<(Side, Tick)> {
        let [inner, outer] = self.load.map(|it| it.mean_age());
        let to = if inner < outer {
            Side::Inner
        } else {
            Side::Outer
        };
        let both = self.own.iter().all(|it| it.reads > 0.0);
        both.then(|| (to, tick - ((inner + outer) / 2.0).round() as Tick))
    }

    /// The log-odds of a passage, when the lead has just changed sides.
    pub fn weigh_crossing(&self, crossing: &Crossing, load: &PooledEvidence, own: &Own) -> f32 {
        let (alone, pooled) = self.compare(crossing.to);
        let measured = f32::from(own.measured);
        let weaker_db = measured * (crossing.weaker_dbm + 56.0).clamp(-14.0, 4.0);
        // Only a tag that is faint on one side can seem to cross by fading.
        let faintness = ((-50.0 - crossing.weaker_dbm) / 4.0).clamp(0.0, 1.0);
        let swing_db = swing_db(own).max(faintness * swing_db(own));
        let reads = (pooled.fewer_reads * load.tags).clamp(1.0, 50.0);
        log_odds(&[
            (-1.0, 1.0),
            (-0.87, 1.0 - measured),
            // The sides heard it one after the other.
            (1.0, pooled.lag.clamp(-1.0, 2.5)),
            (0.62, alone.lag.clamp(-1.0, 2.5)),
            // Both heard it well.
            (0.3, weaker_db),
            (1.2, libm::logf(reads)),
            (1.5, f32::from(own.is_sparse && load.sparse)),
            (-1.5, f32::from(own.is_sparse)),
            // It moved, and so did the tags that came with it.
            (0.62, swing_db / load.tags),
            (-6.0, own.recent_steadiness.stillness()),
            (0.82, 1.0 - 1.0 / load.tags),
            (-3.3, 1.0 - load.peers_heading[crossing.to as usize]),
            // Few tags come straight back, and one that is cut short might have.
            (-3.6, f32::from(own.has_passed)),
            (-2.5, f32::from(own.is_quiet && !own.has_left)),
        ])
    }

    /// The log-odds of a passage to the side `to` at the tick `at`, when the tag has gone and the
    /// lead was not seen to change.
    pub fn weigh_visit(&self, to: Side, at: Tick, load: &PooledEvidence, own: &Own) -> f32 {
        let (alone, pooled) = self.compare(to);
        let (measured, back) = (f32::from(own.measured), f32::from(own.has_passed));
        let motion = own.steadiness.motion();
        let evenness = (1.0 - pooled.excess_db.abs() / 8.0).max(0.0);
        let weaker_db = measured * (pooled.weaker_dbm + 60.0).clamp(-12.0, 8.0);
        let is_stray = alone.fewer_reads < 1.0 && alone.weaker_dbm < -66.0;
        let peers = (load.peers_example).filter(|it| it.to == Some(to) && (it.at - at).abs() <= 12);
        let odds = log_odds(&[
            (-5.9, 1.0),
            (-2.3, 1.0 - measured),
            // The sides heard it one after the other.
            (9.2, pooled.lag.clamp(0.0, 0.5)),
            (1.3, alone.lag.clamp(-1.0, 2.5)),
            // Both heard it well, about equally, and better than other portals did.
            (0.07, weaker_db),
            (-3.0, f32::from(is_stray)),
            (-0.39, (pooled.excess_db - 3.0).clamp(0.0, 25.0)),
            (-0.11, (-pooled.excess_db - 3.0).clamp(0.0, 25.0)),
            (-7.4, 1.0 - own.here),
            // It moved.
            (0.52, swing_db(own)),
            (-3.0, own.steadiness.stillness()),
            (1.3, motion),
            (4.7, motion * evenness),
            // A load gives clear evidence, so one that showed no change of side probably made none.
            (-2.0, 1.0 - 1.0 / own.most_tags),
            (7.5, peers.map_or(0.0, |it| it.share)),
            // What a tag's first side hears after a passage is mostly a back lobe.
            (-0.86, back),
            (-0.23, back * (pooled.excess_db + 3.0).clamp(0.0, 20.0)),
        ]);
        // However surely it went between the antennas, only the lag says which way.
        odds.min(WAY_BY_LAG * (pooled.lag - LEAST_LAG))
    }

    /// The log-odds that a tag went with others that have passed: those that are like it if it has
    /// `reached` the far side itself, and otherwise all that came into view with it.
    pub fn weigh_following(
        &self,
        example: Example,
        to: Side,
        reached: bool,
        own: &Own,
        tick: Tick,
    ) -> f32 {
        /// How many ticks from a load's middle most of its tags cross.
        const SPREAD: f32 = 1.5;
        let [start, end] = [to.opposite(), to].map(|side| {
            let heard = &self.own[side as usize];
            (heard.reads > 0.0).then(|| (tick - example.at) as f32 - heard.mean_age())
        });
        let late = start.map_or(0.0, |it| (it - SPREAD).clamp(0.0, 10.0));
        let early = end.map_or(0.0, |it| (-it - SPREAD).clamp(0.0, 10.0));
        let strength_db = (own.reception.best_dbm + 62.0).clamp(-10.0, 8.0);
        log_odds(&[
            (-2.8, 1.0),
            // Many went.
            (2.1, example.share),
            (0.88, libm::logf(example.tags.min(20.0))),
            // Its own reads fit theirs.
            (4.4, f32::from(reached)),
            (-0.43, late + early),
            (-3.3, f32::from(start.is_none() || end.is_none())),
            (-4.2, f32::from(own.reads < 2.0)),
            (0.13, f32::from(own.measured) * strength_db),
            (-3.6, 1.0 - own.here),
            (-3.5, own.steadiness.stillness()),
        ])
    }

    /// Of the tag's own reads, and of its load's.
    fn compare(&self, to: Side) -> (Comparison, Comparison) {
        let of = |sides: &[Moments; 2]| sides[to.opposite() as usize].compare(&sides[to as usize]);
        (of(&self.own), of(&self.load))
    }
}

/// What light barriers add to the log-odds of a passage to the side `to`. They can tip a doubtful
/// one, but not overrule a clear one, since they may just have failed.
pub fn weigh_barriers(seen: Seen, to: Side) -> f32 {
    match seen {
        Seen::Through(side) | Seen::Entering(side) if side == to => 2.5,
        Seen::Through(_) | Seen::Entering(_) | Seen::Nothing => -4.0,
        Seen::Muddle(_) | Seen::OneBeam => -1.5,
        Seen::Something | Seen::Unknown => 0.0,
    }
}

/// By how much more the tag's signal has risen and fallen than hopping and fading would make it.
/// Where each tag is read once or twice, its reads cannot span much of a range.
fn swing_db(own: &Own) -> f32 {
    f32::from(own.varies && !own.is_sparse) * (own.reception.margin_db.min(16.0) - 10.0)
}

impl Moments {
    /// There is a strength if there are any reads.
    #[inline]
    fn add(&mut self, amount: Amount, dbm: Option<f32>) {
        self.age_squared = KEPT * (self.age_squared + 2.0 * self.age + self.power);
        self.age = KEPT * (self.age + self.power);
        (self.power, self.dbm, self.reads) =
            (KEPT * self.power, KEPT * self.dbm, KEPT * self.reads);
        if let Some(dbm) = dbm {
            let power = amount.mass * amount.mass / amount.reads;
            self.power += power;
            self.dbm += power * dbm;
            self.reads += amount.reads;
        } else if self.power < 1e-12 {
            // Subnormal numbers are many times slower, and a silent side would decay into them.
            *self = Self::default();
        }
    }

    fn mean(&self, sum: f32) -> f32 {
        sum / self.power.max(f32::MIN_POSITIVE)
    }

    fn mean_age(&self) -> f32 {
        self.mean(self.age)
    }

    fn compare(&self, later: &Self) -> Comparison {
        /// No time is known better than to a tick or two.
        const LEAST_VARIANCE: f32 = 3.0;
        let variance =
            |it: &Self| (it.mean(it.age_squared) - it.mean_age() * it.mean_age()).max(0.0);
        let spread = ((variance(self) + variance(later)) / 2.0 + LEAST_VARIANCE).sqrt();
        let (first_dbm, later_dbm) = (self.mean(self.dbm), later.mean(later.dbm));
        Comparison {
            lag: (self.mean_age() - later.mean_age()) / spread,
            excess_db: 10.0 * libm::log10f(self.power.max(1e-9) / later.power.max(1e-9)),
            weaker_dbm: first_dbm.min(later_dbm),
            fewer_reads: self.reads.min(later.reads),
        }
    }
}
