//! The probability that a load's peak between facing antennas was a passage.
//!
//! A load that drives by, turns back or uses the next door has a peak too. But it is fainter than
//! this door's loads are, fewer of the antennas hear it, another portal hears it better, it lingers
//! short of the doorway, or the barriers see nothing go through. The weights were fitted together.

use super::barriers::{Seen, Sighted};
use super::door::Door;
use super::load::PooledEvidence;
use super::odds::{log_odds, probability};
use super::peak::Summit;
use super::sample::{Tick, start_of};
use super::track::{Finding, HARDLY_READ, Own};
use crate::locate::refusal::Refusal;

/// The log-odds that a passage needs before its load has gone.
const SURE: f32 = 2.5;
/// A load that had backed out would have cleared the far beam by the time that it had faded by this.
const BEYOND_DB: f32 = 2.6;
/// And a single tag can fade by this much more where it stands.
const FADE_DB: f32 = 6.0;
/// What it counts for when something breaks both beams and leaves the way that it came.
const MUDDLE: f32 = -2.5;
/// Tags that peak within this time of each other went through together.
const TOGETHER: Tick = 8;

/// The log-odds of a passage, by what speaks against one.
struct Evidence {
    prior: f32,
    parked: f32,
    elsewhere: f32,
    outside_doorway: f32,
    barriers: f32,
}

pub fn judge(
    summit: &Summit,
    load: &PooledEvidence,
    own: &Own,
    door: &mut Door,
    tick: Tick,
) -> Result<Finding, Refusal> {
    let sighted = door.seen(summit.at, tick);
    let evidence = Evidence::of(summit, own, sighted, door);
    let radio = evidence.prior + evidence.parked + evidence.elsewhere + evidence.outside_doorway;
    let odds = radio + evidence.barriers;
    let has_ended = summit.has_gone && sighted.is_over;
    if has_ended && door.build.has_barriers && radio > SURE {
        (door.barriers).note_load(start_of(summit.at), start_of(tick + 1));
    }
    let with_others = (load.peers_example).filter(|it| (it.at - summit.at).abs() <= TOGETHER);
    let (to, is_ready) = match sighted.seen {
        Seen::Through(to) => (Some(to), true),
        Seen::Entering(to) => (
            Some(to),
            summit.fall_db >= BEYOND_DB + FADE_DB / summit.tags,
        ),
        Seen::Muddle(to) => (Some(to), has_ended),
        _ if door.build.has_barriers => (with_others.and_then(|it| it.to), has_ended),
        _ => (door.build.one_way, true),
    };
    let needed = if summit.has_gone { 0.0 } else { SURE };
    if odds <= 0.0 {
        Err(evidence.weightiest())
    } else if odds <= needed || !is_ready {
        Err(Refusal::TooSoon)
    } else {
        Ok(Finding {
            to,
            at: summit.at,
            confidence: probability(odds),
            companions: (summit.tags - 1.0).round() as u32,
            lacks_barrier: door.build.has_barriers && !sighted.seen.has_crossed(),
        })
    }
}

/// Whether a peak is that of a load in or at the doorway, by tests that owe nothing to what the
/// door has learnt. Otherwise a door whose power is turned down would never recover.
pub fn is_typical(summit: &Summit, door: &Door, tick: Tick) -> bool {
    summit.here > 0.6
        && summit.novelty_db > 12.0
        && summit.reception.margin_db > 5.0
        && !matches!(
            door.seen(summit.at, tick).seen,
            Seen::Nothing | Seen::OneBeam
        )
}

impl Evidence {
    fn of(summit: &Summit, own: &Own, Sighted { seen, off, .. }: Sighted, door: &Door) -> Self {
        let (measured, sparse) = (f32::from(own.measured), f32::from(own.is_sparse));
        let crossed = f32::from(seen.has_crossed());
        let (dense, unsure) = (1.0 - sparse, 1.0 - crossed);
        let dbm = summit.reception.best_dbm;
        let shortfall = measured * door.shortfall(dbm, summit.tags).clamp(-0.5, 6.0);
        // A tag that moves through the beams has lucky spots, and one that stands has only its own.
        let sweep_db = measured * dense * (dbm - summit.mean_dbm).clamp(-2.0, 4.0);
        let margin_db = measured * dense * (summit.reception.margin_db.min(14.0) - 14.0);
        // A parked tag that is read now and then is new each time, but never much louder.
        let flatness = match own.measured {
            true => (1.0 - own.reception.margin_db / 8.0).max(0.0),
            false => f32::from(own.reads <= HARDLY_READ),
        };
        let width = libm::logf((summit.ticks / 5.0).max(1.0));
        Self {
            prior: log_odds(&[
                (3.1, 1.0),
                (1.8, 1.0 - 1.0 / summit.tags),
                (3.4, (1.0 - measured) * dense),
            ]),
            parked: log_odds(&[
                (-0.33, (18.0 - summit.novelty_db).clamp(0.0, 15.0)),
                (-3.0, own.recent_steadiness.stillness()),
                (-3.0, f32::from(own.is_old) * flatness),
            ]),
            elsewhere: log_odds(&[(-1.9, 1.0 - summit.here), (-3.1, 1.0 - summit.own_here)]),
            outside_doorway: log_odds(&[
                (0.15, margin_db),
                (0.42, unsure * sweep_db),
                (
                    -12.2,
                    (1.0 - measured) * dense * (0.9 - summit.coverage).max(0.0),
                ),
                (-3.7, dense * (1.0 - summit.own_coverage)),
                (
                    -4.0,
                    sparse * (1.0 - own.reception.coverage.max(summit.own_coverage)),
                ),
                (0.12, summit.own_db.clamp(-15.0, 0.0)),
                (-0.35, unsure * shortfall),
                (-0.84, crossed * shortfall),
                (-0.11, unsure * width),
                (-2.8, unsure * width * shortfall.clamp(0.0, 2.0)),
            ]),
            barriers: log_odds(&[
                (1.5, crossed),
                (1.5, crossed / summit.tags),
                (-2.0, crossed * off),
                (-4.5, f32::from(seen == Seen::OneBeam)),
                (-6.0, f32::from(seen == Seen::Nothing)),
            ]) + MUDDLE * f32::from(matches!(seen, Seen::Muddle(_))),
        }
    }

    fn weightiest(&self) -> Refusal {
        let against = [
            (self.parked, Refusal::NoPeak),
            // A load at another door is also faint, which says less.
            (4.0 * self.elsewhere, Refusal::Elsewhere),
            (self.outside_doorway, Refusal::NotInDoorway),
            (self.barriers, Refusal::Barriers),
        ];
        let least = against.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        least.map_or(Refusal::NoPeak, |(_, refusal)| refusal)
    }
}
