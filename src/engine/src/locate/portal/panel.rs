//! Finds each tag's load among the tags at one portal.
//!
//! Fading makes any one tag's reads a poor witness, but the tags of a load fade independently.
//! So each tag is judged on the mean of the tags whose last few seconds look like its own. Loads
//! are never named or split: a pallet that drives by simply stops looking like one that turns in.

use wide::f32x8;

use super::load::{Example, Pass, PooledEvidence, Witness};
use super::sample::{AT_ONCE, Shape, Shapes, Tick};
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

/// The witnesses at a portal. Each that listens is compared with the members: every `stride`th one.
#[derive(Default)]
pub struct Panel<'a> {
    witnesses: &'a [Witness],
    stride: usize,
    members: Members<'a>,
    /// Of each witness once its noise is taken out.
    steady: Vec<Shape>,
    /// For each age that has been asked about, the members that came into view with such a tag.
    peers: Vec<(f32, Peers)>,
    tick: Tick,
}

#[derive(Default)]
struct Members<'a> {
    all: Vec<&'a Witness>,
    ages: Vec<f32x8>,
    shapes: Shapes,
    /// To each, of the witness that was last compared with them.
    likenesses: Vec<f32x8>,
}

impl<'a> Members<'a> {
    fn of(all: Vec<&'a Witness>) -> Self {
        let ages = all.chunks(AT_ONCE).map(|some| {
            f32x8::from_array(std::array::from_fn(|at| {
                some.get(at).map_or(0.0, |it| it.age)
            }))
        });
        Self {
            ages: ages.collect(),
            shapes: Shapes::of(all.iter().map(|it| &it.shape)),
            likenesses: Vec::new(),
            all,
        }
    }

    /// With a witness that may itself be the member at `position`, and is then not like that one.
    fn compare(&mut self, shape: &Shape, age: f32, age_cost: f32, position: Option<usize>) {
        let gaps = self.ages.iter().map(|&it| (age - it) * (age - it));
        let likenesses = self.shapes.compare(shape).zip(gaps);
        self.likenesses.clear();
        (self.likenesses).extend(likenesses.map(|(like, gap)| like - age_cost * gap));
        if let Some(at) = position {
            self.likenesses[at / AT_ONCE].as_mut_array()[at % AT_ONCE] = 0.0;
        }
    }

    fn best_likeness(&self) -> f32 {
        let best = (self.likenesses.iter()).fold(f32x8::ZERO, |best, &it| best.fast_max(it));
        best.to_array().into_iter().fold(0.0, f32::max)
    }

    /// Gives `take` the position of each that was more alike than `floor`, and its weight, which
    /// `weigh` makes of by how much.
    #[inline(always)]
    fn each_closer_than(
        &self,
        floor: f32,
        weigh: impl Fn(f32x8) -> f32x8,
        mut take: impl FnMut(usize, f32),
    ) {
        for (block, &likenesses) in self.likenesses.iter().enumerate() {
            let mut close = likenesses.simd_gt(f32x8::splat(floor)).to_bitmask();
            let weights = weigh(likenesses - floor).to_array();
            while close != 0 {
                let at = close.trailing_zeros() as usize % AT_ONCE;
                take(block * AT_ONCE + at, weights[at]);
                close &= close - 1;
            }
        }
    }
}

impl<'a> Panel<'a> {
    pub fn new(witnesses: &'a [Witness], tick: Tick) -> Self {
        let stride = witnesses.len().div_ceil(MOST_WITNESSES).max(1);
        let mut panel = Self {
            witnesses,
            stride,
            tick,
            ..Self::default()
        };
        if witnesses.iter().any(|it| it.listens) {
            panel.members = Members::of(witnesses.iter().step_by(stride).collect());
            panel.steady = (0..witnesses.len())
                .map(|it| panel.steady_shape(it))
                .collect();
            panel.members.shapes = Shapes::of(panel.steady.iter().step_by(stride));
        }
        panel
    }

    /// Among the members, of the witness at `index`.
    fn position(&self, index: usize) -> Option<usize> {
        index
            .is_multiple_of(self.stride)
            .then(|| index / self.stride)
    }

    /// One step of mean shift towards the members. It takes most of the noise out of a shape.
    fn steady_shape(&mut self, index: usize) -> Shape {
        let own = &self.witnesses[index];
        if !own.listens {
            return own.shape.unit();
        }
        (self.members).compare(&own.shape, own.age, AGE_COSTS.0, self.position(index));
        let floor = (self.members.best_likeness() - PULL_WIDTH).max(PULL_FROM);
        let (mut shape, members) = (own.shape, &self.members);
        let add = |at: usize, weight| shape.add(&members.all[at].shape, weight);
        members.each_closer_than(floor, |by| by / PULL_WIDTH, add);
        shape.unit()
    }

    /// Adds the tags that are like the witness at `index` to its `load`, which so far is it alone.
    pub fn pool(&mut self, index: usize, load: &mut PooledEvidence) {
        let (own, position) = (&self.witnesses[index], self.position(index));
        if !own.listens {
            return;
        }
        (self.members).compare(&self.steady[index], own.age, AGE_COSTS.1, position);
        let (mut sums, mut alike) = (own.measures, Poll::default());
        let stands_for = self.stride as f32;
        let add = |at: usize, weight: f32| {
            let other = self.members.all[at];
            sums.add(other.measures, weight);
            alike.count(other.passed, weight, self.tick);
        };
        (self.members).each_closer_than(ALIKE, |by| stands_for * by / (1.0 - ALIKE), add);
        let mut peers = self.peers_at(own.age);
        if position.is_some() {
            peers.count(own, -1.0, stands_for, self.tick);
        }
        let tags = 1.0 + alike.asked;
        let (sample, here, reception) = sums.means(tags);
        *load = PooledEvidence {
            sample,
            tags,
            here,
            reception,
            sparse: load.sparse,
            example: alike
                .result(self.tick)
                .filter(|it| it.share > 0.5 && it.tags >= 1.5),
            peers_heading: (peers.heading).map(|count| (1.0 + count) / (1.0 + peers.being_read)),
            peers_example: peers.poll.result(self.tick),
        };
    }

    fn peers_at(&mut self, age: f32) -> Peers {
        if let Some(&(_, peers)) = self.peers.iter().find(|it| it.0 == age) {
            return peers;
        }
        let mut peers = Peers::default();
        for other in &self.members.all {
            if (age - other.age) * (age - other.age) < SAME_AGE {
                peers.count(other, 1.0, self.stride as f32, self.tick);
            }
        }
        self.peers.push((age, peers));
        peers
    }
}

/// Tags that came into view together. Its sums are whole numbers, so a tag can be taken out exactly.
#[derive(Clone, Copy, Default)]
struct Peers {
    poll: Poll,
    being_read: f32,
    /// Of those, by the side that they are going to.
    heading: [f32; 2],
}

impl Peers {
    /// Counts a witness so many `times`.
    fn count(&mut self, witness: &Witness, times: f32, stands_for: f32, tick: Tick) {
        self.poll.count(witness.passed, times * stands_for, tick);
        if witness.is_read {
            self.being_read += times;
            (witness.heading.iter()).for_each(|&side| self.heading[side as usize] += times);
        }
    }
}

/// Which way some tags have just passed.
#[derive(Clone, Copy, Default)]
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
