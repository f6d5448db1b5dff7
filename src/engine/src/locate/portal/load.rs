//! What the tags at one portal say about each other.
//!
//! Fading makes any one tag's reads a poor witness, but the tags of a load fade independently.
//! So each tag is judged on the mean of the tags whose last few seconds look like its own. Loads
//! are never named or split: a pallet that drives by simply stops looking like one that turns in.

use super::links::Reception;
use super::sample::{Sample, Shape, Shapes, Tick};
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

/// One tag at a portal that does more than overhear it, as the others see it.
#[derive(Clone, Debug)]
pub struct Witness {
    pub shape: Shape,
    pub sample: Sample,
    /// How long it has been in view, on a scale that tells a second from two but not a minute from ten.
    pub age: f32,
    /// This portal's share of all that portals hear of it.
    pub here: f32,
    pub reception: Reception,
    /// Whether it needs to learn from the others.
    pub listens: bool,
    pub is_read: bool,
    /// The side that it has just passed to, or else that its load is on the way to.
    pub heading: Option<Side>,
    /// Within the last [`EXAMPLE_LIFE`].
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

    /// One step of mean shift towards the `members` of a panel, which have these `shapes`. It takes
    /// most of the noise out of a shape.
    fn steady_shape(&self, members: &[&Self], shapes: &mut Shapes) -> Shape {
        if !self.listens {
            return self.shape.blended(std::iter::empty());
        }
        let (likenesses, mut best) = (shapes.compare(&self.shape), 0.0);
        for (&other, like) in members.iter().zip(&mut *likenesses) {
            *like = match std::ptr::eq(self, other) {
                true => 0.0,
                false => *like - AGE_COSTS.0 * self.age_gap(other),
            };
            best = if *like > best { *like } else { best };
        }
        let floor = (best - PULL_WIDTH).max(PULL_FROM);
        let close = (members.iter().zip(&*likenesses)).filter(|&(_, &like)| like > floor);
        (self.shape).blended(close.map(|(other, like)| (&other.shape, (like - floor) / PULL_WIDTH)))
    }
}

impl PooledEvidence {
    /// Of a tag that is its own load.
    pub fn alone(sample: Sample, here: f32, reception: Reception, sparse: bool) -> Self {
        Self {
            sample,
            tags: 1.0,
            here,
            reception,
            sparse,
            example: None,
            peers_heading: [1.0; 2],
            peers_example: None,
        }
    }
}

/// The witnesses at a portal. Each that listens is compared with the members: every `stride`th one.
pub struct Panel<'a> {
    witnesses: &'a [Witness],
    stride: usize,
    /// Of each witness once its noise is taken out; and the same of the members.
    steady: Vec<Shape>,
    steady_members: Shapes,
    tick: Tick,
}

impl<'a> Panel<'a> {
    pub fn new(witnesses: &'a [Witness], tick: Tick) -> Self {
        let stride = witnesses.len().div_ceil(MOST_WITNESSES).max(1);
        let mut steady = Vec::new();
        if witnesses.iter().any(|it| it.listens) {
            let members = Vec::from_iter(witnesses.iter().step_by(stride));
            let mut shapes = Shapes::of(members.iter().map(|it| &it.shape));
            steady.extend(
                witnesses
                    .iter()
                    .map(|own| own.steady_shape(&members, &mut shapes)),
            );
        }
        Self {
            witnesses,
            stride,
            steady_members: Shapes::of(steady.iter().step_by(stride)),
            steady,
            tick,
        }
    }

    /// Adds the tags that are like the witness at `index` to its `load`, which so far is it alone.
    pub fn pool(&mut self, index: usize, load: &mut PooledEvidence) {
        let own = &self.witnesses[index];
        if !own.listens {
            return;
        }
        let likenesses = self.steady_members.compare(&self.steady[index]);
        let (mut sample, mut here) = (own.sample, own.here);
        let mut reception = own.reception;
        let (mut alike, mut peers) = (Poll::default(), Poll::default());
        let (mut heading, mut being_read) = ([1_u32; 2], 1_u32);
        let stands_for = self.stride as f32;
        let members = self.witnesses.iter().step_by(self.stride).zip(&*likenesses);
        for (other, likeness) in members.filter(|it| !std::ptr::eq(own, it.0)) {
            let age_gap = own.age_gap(other);
            let likeness = likeness - AGE_COSTS.1 * age_gap;
            if likeness > ALIKE {
                let weight = stands_for * (likeness - ALIKE) / (1.0 - ALIKE);
                sample.add(&other.sample, weight);
                here += other.here * weight;
                reception.add(other.reception, weight);
                alike.count(other.passed, weight, self.tick);
            }
            if age_gap < SAME_AGE {
                peers.count(other.passed, stands_for, self.tick);
                let goes_to = |side| u32::from(other.is_read & (other.heading == Some(side)));
                being_read += u32::from(other.is_read);
                heading = [
                    heading[0] + goes_to(Side::Inner),
                    heading[1] + goes_to(Side::Outer),
                ];
            }
        }
        let tags = 1.0 + alike.asked;
        *load = PooledEvidence {
            sample: sample.scaled(1.0 / tags),
            tags,
            here: here / tags,
            reception: reception.scaled(1.0 / tags),
            sparse: load.sparse,
            example: alike
                .result(self.tick)
                .filter(|it| it.share > 0.5 && it.tags >= 1.5),
            peers_heading: heading.map(|count| count as f32 / being_read as f32),
            peers_example: peers.result(self.tick),
        };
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
        if self.went.iter().all(|way| way.0 == 0.0) {
            return None;
        }
        let ways = Self::WAYS.into_iter().zip(self.went);
        let (to, (tags, ago)) = ways.max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        Some(Example {
            to,
            at: tick - (ago / tags).round() as Tick,
            tags,
            share: tags / (self.asked + 1.0),
        })
    }
}
