//! A door's two light barriers: what went through them, and whether they still work.
//!
//! Barriers know nothing of tags, and are also broken by people and empty trucks. So they give no
//! passage by themselves, but are asked what they saw at the time when the radio saw a load.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tagwarden_model::{Span, Time};

use crate::locate::layout::Side;

/// A beam that is clear for less than this has bounced, or has seen through a gap in a load.
const GAP: Span = Span::from_millis(120);
/// A beam that is broken for less than this has seen nothing.
const GLITCH: Span = Span::from_millis(25);
/// How far from a load's loudest moment it may break a beam.
const NEAR: Span = Span::from_millis(1500);
/// A load that just fits between the beams leaves one this long before it breaks the other.
const HANDOVER: Span = Span::from_millis(200);
const BREAKS_KEPT: usize = 32;
/// A beam that has been broken for this long is stuck, or something stands in it.
const STUCK: Span = Span::from_secs(30);
/// A beam is dead after this much suspicion with no change of its own. A break of the other beam
/// adds 1, since things do turn back, and a load that the radio is sure of adds more.
const DEAD: u8 = 8;
const MISSED_LOAD: u8 = 3;
/// Tags that pass within this time are one load.
const ONE_LOAD: Span = Span::from_secs(5);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Barriers([Beam; 2]);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Beam {
    /// Oldest first. Only the last can be unfinished.
    breaks: VecDeque<Break>,
    suspicion: u8,
    last_missed: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Break {
    start: Time,
    end: Option<Time>,
}

/// What the barriers saw at some time.
#[derive(Clone, Copy, Debug)]
pub struct Sighted {
    pub seen: Seen,
    /// How many seconds from that time it was in a beam.
    pub off: f32,
    /// It has left the beams.
    pub is_over: bool,
}

impl Sighted {
    pub const UNKNOWN: Self = Self {
        seen: Seen::Unknown,
        off: 0.0,
        is_over: true,
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    /// Something went through to this side.
    Through(Side),
    /// Something came in towards this side, and is still in both beams.
    Entering(Side),
    /// Something broke both beams and left the way that it came, or two things met. If a
    /// load went through for all that, it was more likely to this side.
    Muddle(Side),
    /// One beam was broken, and the other works and was not.
    OneBeam,
    /// One beam was broken, and the other is dead.
    Something,
    /// No beam that works was broken.
    Nothing,
    /// Both are dead.
    Unknown,
}

impl Seen {
    pub fn has_crossed(self) -> bool {
        matches!(self, Self::Through(_) | Self::Entering(_))
    }
}

impl Barriers {
    pub fn set(&mut self, side: Side, broken: bool, now: Time) {
        let beam = &mut self.0[side as usize];
        let last = beam.breaks.back_mut();
        let is_new = match last {
            Some(last) if last.end.is_none() => {
                last.end = (!broken).then_some(now);
                false
            }
            Some(last) if broken && last.end.is_some_and(|end| now - end < GAP) => {
                last.end = None;
                false
            }
            _ => broken,
        };
        if is_new {
            if beam.breaks.len() == BREAKS_KEPT {
                beam.breaks.pop_front();
            }
            beam.breaks.push_back(Break {
                start: now,
                end: None,
            });
            beam.suspicion = 0;
            let other = &mut self.0[side.opposite() as usize];
            other.suspicion = other.suspicion.saturating_add(1);
        }
    }

    /// After a restart nobody knows whether a beam that was broken still is.
    pub fn forget_levels(&mut self) {
        for beam in &mut self.0 {
            beam.breaks.pop_back_if(|it| it.end.is_none());
        }
    }

    pub fn is_dead(&self, side: Side, now: Time) -> bool {
        let beam = &self.0[side as usize];
        let stuck = |it: &Break| it.end.is_none() && now - it.start >= STUCK;
        beam.suspicion >= DEAD || beam.breaks.back().is_some_and(stuck)
    }

    /// The radio is sure that a load was in the doorway `at` that time.
    pub fn note_load(&mut self, at: Time, now: Time) {
        for beam in &mut self.0 {
            let is_news = beam.last_missed.is_none_or(|last| at - last > ONE_LOAD);
            if is_news && beam.nearest(at, now).is_none() {
                beam.last_missed = Some(at);
                beam.suspicion = beam.suspicion.saturating_add(MISSED_LOAD);
            }
        }
    }

    /// What was seen `at` a time.
    pub fn seen(&self, at: Time, now: Time) -> Sighted {
        let dead = [Side::Inner, Side::Outer].map(|side| self.is_dead(side, now));
        let near = |side: Side| {
            Some((side, self.0[side as usize].nearest(at, now)?)).filter(|_| !dead[side as usize])
        };
        let breaks = [Side::Inner, Side::Outer].into_iter().filter_map(near);
        let Some((side, own)) = breaks.min_by_key(|(_, it)| it.misfit(it.distance(at, at))) else {
            let seen = if dead == [true; 2] {
                Seen::Unknown
            } else {
                Seen::Nothing
            };
            return Sighted {
                seen,
                ..Sighted::UNKNOWN
            };
        };
        let other = side.opposite() as usize;
        let partner = self.0[other].partner(own, at, now).filter(|_| !dead[other]);
        let seen = match partner {
            Some(partner) => order_of((side, own), partner, at, now),
            None if dead[other] => Seen::Something,
            None => Seen::OneBeam,
        };
        Sighted {
            seen,
            off: own.distance(at, at).secs_f64() as f32,
            is_over: own.end.is_some() && partner.is_none_or(|it| it.end.is_some()),
        }
    }
}

fn order_of((side, own): (Side, Break), partner: Break, at: Time, now: Time) -> Seen {
    let (first, second, to) = match own.start <= partner.start {
        true => (own, partner, side.opposite()),
        false => (partner, own, side),
    };
    let settled = |it: Break| it.end.filter(|&end| now - end >= GAP);
    match (settled(first), settled(second)) {
        (None, None) => Seen::Entering(to),
        (Some(_), None) => Seen::Through(to),
        (Some(first), Some(second)) if first <= second => Seen::Through(to),
        // Whichever of the two edges is nearer in time is taken to be the load's.
        (_, Some(end)) if end - at < at - second.start => Seen::Muddle(to.opposite()),
        _ => Seen::Muddle(to),
    }
}

impl Beam {
    fn real_breaks(&self, now: Time) -> impl Iterator<Item = Break> {
        (self.breaks.iter().copied()).filter(move |it| it.length(now) >= GLITCH)
    }

    fn nearest(&self, at: Time, now: Time) -> Option<Break> {
        let near = self
            .real_breaks(now)
            .filter(|it| it.distance(at, at) <= NEAR);
        near.min_by_key(|it| it.misfit(it.distance(at, at)))
    }

    /// The break that was made by the same thing as `other`. A thing that is too short to be in
    /// both beams at once takes about as long over each.
    fn partner(&self, other: Break, at: Time, now: Time) -> Option<Break> {
        let distance = |it: &Break| it.distance(other.start, other.end.unwrap_or(now));
        let alike = |it: &Break| {
            let [one, another] = [it.length(now), other.length(now)];
            it.end.and(other.end).is_some() && one.max(another) <= one.min(another).times(2)
        };
        let possible = (self.real_breaks(now))
            .filter(|it| distance(it) <= HANDOVER || distance(it) <= NEAR && alike(it));
        // Someone may walk past a load that waits in one beam.
        let is_muddle =
            |it: Break| matches!(order_of((Side::Inner, other), it, at, now), Seen::Muddle(_));
        possible.min_by_key(|it| {
            (
                distance(it) > HANDOVER,
                is_muddle(*it),
                it.misfit(it.distance(at, at) + distance(it).times(3)),
            )
        })
    }
}

impl Break {
    fn length(&self, now: Time) -> Span {
        self.end.unwrap_or(now) - self.start
    }

    /// How far it is from the time between `from` and `to`.
    fn distance(&self, from: Time, to: Time) -> Span {
        let after = self.end.map_or(Span::ZERO, |end| from - end);
        (self.start - to).max(after).max(Span::ZERO)
    }

    /// Of two breaks that are about as near, the longer is the load and the shorter a person.
    fn misfit(&self, distance: Span) -> i64 {
        let length = self.end.map_or(NEAR, |end| (end - self.start).min(NEAR));
        distance.micros() - length.micros() / 4
    }
}
