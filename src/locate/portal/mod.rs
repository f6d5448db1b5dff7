//! Passages through portals.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::journal::Reason;
use super::layout::{PortalIx, Side};
use super::remap::Remap;
use super::step::{Step, TagMap};
use super::timers::Timers;
use crate::epc::Epc;
use crate::model::{Sighting, Span, Time};

const QUIET: Span = Span::from_secs(1);

#[derive(Clone, Debug)]
pub enum Refusal {
    OneSide(Side),
    NoOrder,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OneSide(side) => write!(f, "only the {} side heard it well", side.word()),
            Self::NoOrder => write!(f, "both sides heard it, but neither before the other"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Passage {
    pub tag: Epc,
    pub portal: PortalIx,
    pub to: Side,
    pub at: Time,
    pub confidence: f32,
    pub companions: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Portals {
    doors: Vec<TagMap<Visit>>,
    timers: Timers<(PortalIx, Epc)>,
    #[serde(skip)]
    pub decided: Vec<Passage>,
}

/// For each side, the sum of the reads' weights and of their weighted times.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Visit {
    first: Time,
    last: Time,
    sides: [(f64, f64); 2],
}

impl Portals {
    pub fn hear(&mut self, portal: PortalIx, side: Side, sighting: &Sighting, step: &mut Step<'_>) {
        let read = &sighting.read;
        let visit = self.doors[portal.index()]
            .entry(read.epc.clone())
            .or_insert_with(|| {
                self.timers
                    .set(step.now + QUIET, (portal, read.epc.clone()));
                Visit {
                    first: read.time,
                    last: read.time,
                    sides: [(0.0, 0.0); 2],
                }
            });
        let weight = read
            .rssi
            .map_or(1.0, |it| 10f64.powf((it.dbm() + 60.0) / 20.0));
        visit.last = visit.last.max(read.time);
        visit.sides[side as usize].0 += weight;
        visit.sides[side as usize].1 += weight * (read.time - visit.first).secs_f64();
    }

    pub fn deadline(&self) -> Time {
        self.timers.next()
    }

    pub fn run_timers(&mut self, step: &mut Step<'_>) {
        self.run_until(step.now, step);
    }

    pub fn finish(&mut self, step: &mut Step<'_>) {
        self.run_until(Time::MAX - QUIET, step);
    }

    fn run_until(&mut self, now: Time, step: &mut Step<'_>) {
        while let Some((_, keys)) = self.timers.pop(now) {
            for (portal, tag) in keys {
                let door = &mut self.doors[portal.index()];
                if now < door[&tag].last + QUIET {
                    self.timers.set(door[&tag].last + QUIET, (portal, tag));
                } else if let Some(visit) = door.swap_remove(&tag) {
                    match visit.judge() {
                        Ok((to, at)) => self.decided.push(Passage {
                            tag,
                            portal,
                            to,
                            at,
                            confidence: 0.8,
                            companions: 0,
                        }),
                        Err(why) => step.note(
                            &tag,
                            Reason::NotPassed {
                                portal: step.layout.portal_name(portal),
                                why,
                            },
                        ),
                    }
                }
            }
        }
    }

    /// Whether a tag is going, or has just gone, the way of `passage`.
    pub fn went_along(&self, tag: &Epc, passage: &Passage) -> bool {
        self.doors[passage.portal.index()].contains_key(tag)
            || self.decided.iter().any(|it| it.tag == *tag)
    }

    pub fn is_deciding(&self, portal: PortalIx, began_before: Time) -> bool {
        let recent =
            |it: &Visit| it.first < began_before && it.last - it.first < Span::from_secs(15);
        self.doors[portal.index()].values().any(recent)
    }

    pub fn remap(&mut self, remap: &Remap) {
        self.doors = remap.portals.carry(&mut self.doors, TagMap::default);
        self.timers = Timers::default();
        for (portal, door) in (0..).map(PortalIx).zip(&self.doors) {
            for (tag, visit) in door {
                self.timers.set(visit.last + QUIET, (portal, tag.clone()));
            }
        }
    }
}

impl Visit {
    fn judge(&self) -> Result<(Side, Time), Refusal> {
        let [inner, outer] = self.sides;
        if inner.0.min(outer.0) < 0.1 * inner.0.max(outer.0) {
            return Err(Refusal::OneSide(if inner.0 > outer.0 {
                Side::Inner
            } else {
                Side::Outer
            }));
        }
        let (inner, outer) = (inner.1 / inner.0, outer.1 / outer.0);
        if (inner - outer).abs() < 0.15 * (self.last - self.first).secs_f64() {
            return Err(Refusal::NoOrder);
        }
        let to = if inner < outer {
            Side::Outer
        } else {
            Side::Inner
        };
        Ok((
            to,
            self.first + Span::from_secs_f64(f64::midpoint(inner, outer)),
        ))
    }
}
