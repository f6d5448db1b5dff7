//! What the tags at one portal say about each other.
//!
//! Fading makes any one tag's reads a poor witness, but the tags of a load fade independently.
//! So each tag is judged on the mean of the tags whose last few seconds look like its own. Loads
//! are never named or split: a pallet that drives by simply stops looking like one that turns in.

use super::links::Reception;
use super::sample::{Sample, Shape, Tick};
use crate::locate::layout::Side;

/// Each tag is compared with at most this many others, evenly picked, so the cost is linear.
const MOST_WITNESSES: usize = 128;
/// A noisy shape is first drawn towards those within `PULL_WIDTH` of its best match, if they are
/// at least this alike. A tag that is like no other stays as it is.
const PULL_FROM: f32 = 0.7;
const PULL_WIDTH: f32 = 0.25;
/// Shapes that have been drawn together are of one load from this likeness up.
const ALIKE: f32 = 0.95;
/// What a difference in age takes off the likeness of raw shapes, and of those drawn together.
const AGE_COSTS: (f32, f32) = (0.8, 0.24);
/// Tags whose ages differ by less than this came into view together.
const SAME_AGE: f32 = 0.15;
/// A passage speaks for the rest of its load for this long.
pub const EXAMPLE_LIFE: Tick = 20;

/// One tag at one portal, as the others see it.
pub struct Witness {
    pub shape: Shape,
    pub sample: Sample,
    /// How long it has been in view, on a scale that tells a second from two but not a minute from ten.
    pub age: f32,
    /// This portal's share of all that portals hear of it.
    pub here: f32,
    pub reception: Reception,
    /// Whether the others can learn from it, and whether it needs to learn from them.
    pub speaks: bool,
    pub listens: bool,
    pub hardly_read: bool,
    pub is_read: bool,
    pub heading: Option<Side>,
    pub passed: Option<Pass>,
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Pass {
    pub to: Option<Side>,
    pub at: Tick,
    pub decided: Tick,
}

/// A tag's load: weighted means over the tags that are like it, itself included.
pub struct PooledEvidence {
    pub sample: Sample,
    pub tags: f32,
    pub here: f32,
    pub reception: Reception,
    /// Every tag at the portal is new and hardly read.
    pub sparse: bool,
    /// Where most of them have just gone.
    pub example: Option<Example>,
    /// Of the tags that came into view with it, alike or not, the share that is going to each side.
    pub peers_heading: [f32; 2],
    /// Where those have just gone.
    pub peers_example: Option<Example>,
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Example {
    pub to: Option<Side>,
    pub at: Tick,
    /// How many went, and their share of those asked.
    pub tags: f32,
    pub share: f32,
}

impl Witness {
    pub fn age_of(ticks: Tick) -> f32 {
        libm::logf(ticks as f32 + 20.0).min(5.0)
    }

    fn age_gap(&self, other: &Self) -> f32 {
        (self.age - other.age) * (self.age - other.age)
    }
}

/// The load of each witness, in their order.
pub fn find(witnesses: &[Witness], tick: Tick) -> Vec<PooledEvidence> {
    let speakers = || (0..witnesses.len()).filter(|&index| witnesses[index].speaks);
    let stride = speakers().count().div_ceil(MOST_WITNESSES).max(1);
    let panel = Panel {
        witnesses,
        members: speakers().step_by(stride).collect(),
        weight: stride as f32,
        sparse: witnesses.iter().all(|it| it.hardly_read),
        tick,
    };
    let everyone = 0..witnesses.len();
    let shapes: Vec<Shape> = everyone
        .clone()
        .map(|own| panel.steady_shape(own))
        .collect();
    everyone.map(|own| panel.load_of(own, &shapes)).collect()
}

/// The witnesses that every tag is compared with, each standing for `weight` tags.
struct Panel<'a> {
    witnesses: &'a [Witness],
    members: Vec<usize>,
    weight: f32,
    sparse: bool,
    tick: Tick,
}

impl Panel<'_> {
    fn heard_by(&self, own: usize) -> impl Iterator<Item = (usize, &Witness)> {
        let members = if self.witnesses[own].listens {
            &self.members[..]
        } else {
            &[]
        };
        let others = members.iter().filter(move |&&other| other != own);
        others.map(|&other| (other, &self.witnesses[other]))
    }

    /// One step of mean shift, which takes most of the noise out of a shape.
    fn steady_shape(&self, index: usize) -> Shape {
        let own = &self.witnesses[index];
        let mut likeness = [0.0; MOST_WITNESSES];
        let mut best = 0.0_f32;
        for (like, (_, other)) in likeness.iter_mut().zip(self.heard_by(index)) {
            *like = own.shape.likeness(&other.shape) - AGE_COSTS.0 * own.age_gap(other);
            best = best.max(*like);
        }
        let floor = (best - PULL_WIDTH).max(PULL_FROM);
        let close = self
            .heard_by(index)
            .zip(likeness)
            .filter(|&(_, like)| like > floor);
        own.shape
            .blended(close.map(|((_, other), like)| (&other.shape, (like - floor) / PULL_WIDTH)))
    }

    fn load_of(&self, index: usize, shapes: &[Shape]) -> PooledEvidence {
        let own = &self.witnesses[index];
        let (mut sample, mut here) = (own.sample, own.here);
        let mut reception = own.reception;
        let (mut alike, mut peers) = (Poll::default(), Poll::default());
        let (mut heading, mut being_read) = ([1.0; 2], 1.0);
        for (position, other) in self.heard_by(index) {
            let age_gap = own.age_gap(other);
            let likeness = shapes[index].likeness(&shapes[position]) - AGE_COSTS.1 * age_gap;
            let passed = other
                .passed
                .filter(|it| self.tick - it.decided < EXAMPLE_LIFE);
            if likeness > ALIKE {
                let weight = self.weight * (likeness - ALIKE) / (1.0 - ALIKE);
                sample.add(&other.sample, weight);
                here += other.here * weight;
                reception.add(other.reception, weight);
                alike.count(passed, weight, self.tick);
            }
            if age_gap < SAME_AGE {
                peers.count(passed, self.weight, self.tick);
            }
            if age_gap < SAME_AGE && other.is_read {
                being_read += 1.0;
                if let Some(side) = passed.and_then(|it| it.to).or(other.heading) {
                    heading[side as usize] += 1.0;
                }
            }
        }
        let tags = 1.0 + alike.asked;
        PooledEvidence {
            sample: sample.scaled(1.0 / tags),
            tags,
            here: here / tags,
            reception: reception.scaled(1.0 / tags),
            sparse: self.sparse,
            example: alike
                .result(self.tick)
                .filter(|it| it.share > 0.5 && it.tags >= 1.5),
            peers_heading: heading.map(|count| count / being_read),
            peers_example: peers.result(self.tick),
        }
    }
}

/// Which way some tags have just passed.
#[derive(Default)]
struct Poll {
    asked: f32,
    /// For each of [`Self::WAYS`], how many went that way and the sum of the ticks since.
    went: [(f32, f32); 3],
}

impl Poll {
    const WAYS: [Option<Side>; 3] = [Some(Side::Inner), Some(Side::Outer), None];

    fn count(&mut self, passed: Option<Pass>, weight: f32, tick: Tick) {
        self.asked += weight;
        if let Some(pass) = passed {
            let (tags, ago) = &mut self.went[pass.to.map_or(2, |side| side as usize)];
            *tags += weight;
            *ago += weight * (tick - pass.at) as f32;
        }
    }

    fn result(&self, tick: Tick) -> Option<Example> {
        let ways = Self::WAYS.into_iter().zip(self.went);
        let (to, (tags, ago)) = ways.max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        (tags > 0.0).then(|| Example {
            to,
            at: tick - (ago / tags).round() as Tick,
            tags,
            share: tags / (self.asked + 1.0),
        })
    }
}
