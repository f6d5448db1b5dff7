//! The links between a tag and a portal's antennas: which are up, and whether their phase is steady.
//!
//! On one antenna and channel a still tag keeps its phase, and a moving one has any. Phase is
//! compared over half a turn, because some readers flip it by that much at random.

use std::f32::consts::PI;

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Channel, Span, Time};

use super::sample::{Heard, Tick};
use super::shortcuts::Shortcuts;

/// Reads closer together than this have the same phase even at walking pace.
const LEAST_GAP: Span = Span::from_millis(60);
/// A reader that names no channel may have hopped after this long.
const LONGEST_GAP: Span = Span::from_millis(1000);
/// Several times the noise of a weak tag, and what 7 mm of travel gives.
const STEADY_RADIANS: f32 = 0.3;
/// A link is up for this long after a read.
const UP_FOR: Tick = 6;
/// A tag is read often if this many reads have each come within this time of the one before.
const OFTEN: u8 = 5;
const SOON: Tick = 2;
/// A link's strongest read is remembered for longer than a load usually waits in a doorway.
const BEST_FOR: Tick = 45;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Links {
    /// On the heap, since most ticks need none of them.
    links: Vec<Link>,
    #[serde(skip)]
    by_port: Shortcuts,
    weakest_dbm: Option<f32>,
    /// How many reads came soon after another on the same link.
    repeats: u8,
    varies: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Link {
    antenna: Antenna,
    last: Tick,
    /// Its strongest read of late.
    best: Option<(f32, Tick)>,
    /// The read that the next is compared with.
    reference: Option<(Time, Option<Channel>, f32)>,
}

/// How well a portal's antennas hear a tag, or on average the tags of a load.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Reception {
    /// The share of the antennas that hear it now. One that is between them is heard by all.
    pub coverage: f32,
    /// The mean over the antennas of the strongest read of late. It is greatest for a tag that has
    /// gone between them, wherever across the doorway that was.
    pub best_dbm: f32,
    /// By how much that is above the weakest read, which is about that at which the tag wakes.
    pub margin_db: f32,
}

/// Pairs of reads whose phase was compared, and those of them in which it had not changed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Steadiness {
    pairs: f32,
    steady: f32,
}

impl Links {
    /// Takes a read, and says what its phase showed.
    pub fn hear(&mut self, heard: &Heard, tick: Tick) -> Steadiness {
        let is_it = |it: &Link| it.antenna == heard.antenna;
        let known = (self.by_port).find(heard.antenna.port.into(), &self.links, is_it);
        let index = known.unwrap_or_else(|| {
            self.links.push(Link {
                antenna: heard.antenna,
                last: tick,
                best: None,
                reference: None,
            });
            self.links.len() - 1
        });
        let link = &mut self.links[index];
        let is_repeat = known.is_some() && tick - link.last <= SOON;
        self.repeats = self.repeats.saturating_add(is_repeat.into());
        link.last = tick;
        if let Some(dbm) = heard.dbm {
            self.varies |= link.best.is_some_and(|(best, _)| best != dbm);
            if link
                .best
                .is_none_or(|(best, at)| dbm >= best || tick - at > BEST_FOR)
            {
                link.best = Some((dbm, tick));
            }
            self.weakest_dbm = Some(self.weakest_dbm.map_or(dbm, |weakest| weakest.min(dbm)));
        }
        link.compare(heard).unwrap_or_default()
    }

    /// Whether any link's signal strength has ever changed. A real measurement soon does.
    pub fn varies(&self) -> bool {
        self.varies
    }

    pub fn is_read_often(&self) -> bool {
        self.repeats >= OFTEN
    }

    /// At a portal that has so many `antennas`.
    pub fn reception(&self, antennas: usize, tick: Tick) -> Reception {
        let floor = self.weakest_dbm.unwrap_or_default();
        let (mut coverage, mut margin_db) = (0.0, 0.0);
        let each = 1.0 / antennas as f32;
        for link in self.links.iter().filter(|it| tick - it.last <= BEST_FOR) {
            // A read that names no port could be from any of them.
            let share = if link.antenna.port == 0 { 1.0 } else { each };
            coverage += share * f32::from(tick - link.last <= UP_FOR);
            margin_db += share * link.best.map_or(0.0, |(dbm, _)| dbm - floor);
        }
        Reception {
            coverage: coverage.min(1.0),
            best_dbm: floor + margin_db,
            margin_db,
        }
    }
}

impl Link {
    fn compare(&mut self, heard: &Heard) -> Option<Steadiness> {
        // A reader or a log that has no phase to give may fill in zero.
        let radians = heard.radians.filter(|&radians| radians != 0.0)?;
        let comparable = (self.reference).filter(|&(time, channel, _)| {
            channel == heard.channel && heard.time - time <= LONGEST_GAP
        });
        if comparable.is_some_and(|(time, ..)| heard.time - time < LEAST_GAP) {
            return None;
        }
        let steady = comparable.map(|(.., before)| {
            // It is a turn at most, so this gives the remainder without a call.
            let change = (radians - before).abs();
            let change = [PI; 2]
                .iter()
                .fold(change, |it, half| if it >= *half { it - half } else { it });
            change.min(PI - change) < STEADY_RADIANS
        });
        // The reference stays while it matches, so that slow travel adds up.
        if steady != Some(true) {
            self.reference = Some((heard.time, heard.channel, radians));
        }
        Some(Steadiness {
            pairs: 1.0,
            steady: f32::from(steady?),
        })
    }
}

impl Steadiness {
    pub fn add(&mut self, other: Self, weight: f32) {
        self.pairs += other.pairs * weight;
        self.steady += other.steady * weight;
    }

    /// Keeps the share `kept` of the past, and adds what is new.
    pub fn follow(&mut self, new: Self, kept: f32) {
        let past = std::mem::replace(self, new);
        self.add(past, kept);
    }

    /// From 0 to 1, how surely the tag is moving. Without phase it is 0, as `stillness` is.
    pub fn motion(self) -> f32 {
        self.balance().max(0.0)
    }

    pub fn stillness(self) -> f32 {
        (-self.balance()).max(0.0)
    }

    /// By chance a fifth of a moving tag's pairs are steady.
    fn balance(self) -> f32 {
        const UNKNOWN_PAIRS: f32 = 4.0;
        ((1.6 * self.pairs - 3.0 * self.steady) / (self.pairs + UNKNOWN_PAIRS)).clamp(-1.0, 1.0)
    }
}
