//! For each listener in a row, which way the tags around it have just passed or are heading.

use fearless_simd::prelude::*;

use super::load::{Example, Pass, Witness};
use super::sample::Tick;
use super::shapes::Lanes;
use crate::locate::layout::Side;

const WAYS: [Option<Side>; 3] = [Some(Side::Inner), Some(Side::Outer), None];

/// Each lane has asked some tags which way they have just passed.
pub struct Poll<S: Simd> {
    pub asked: Lanes<S>,
    /// For each of the [`WAYS`], how many went that way and the sum of the ticks since.
    went: [(Lanes<S>, Lanes<S>); WAYS.len()],
    tick: Tick,
}

impl<S: Simd> Poll<S> {
    #[inline(always)]
    pub fn new(simd: S, tick: Tick) -> Self {
        let zero = Lanes::<S>::splat(simd, 0.0);
        Self {
            asked: zero,
            went: [(zero, zero); WAYS.len()],
            tick,
        }
    }

    #[inline(always)]
    pub fn count(&mut self, passed: Option<Pass>, weights: Lanes<S>) {
        self.asked += weights;
        if let Some(pass) = passed {
            let (tags, ago) = &mut self.went[pass.to.map_or(2, |side| side as usize)];
            *tags += weights;
            *ago += weights * (self.tick - pass.at) as f32;
        }
    }

    #[inline(always)]
    pub fn result(&self, lane: usize) -> Option<Example> {
        if self.went.iter().all(|way| way.0[lane] == 0.0) {
            return None;
        }
        let went = self.went.iter().map(|way| (way.0[lane], way.1[lane]));
        let (to, (tags, ago)) =
            (WAYS.into_iter().zip(went)).max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        Some(Example {
            to,
            at: self.tick - (ago / tags).round() as Tick,
            tags,
            share: tags / (self.asked[lane] + 1.0),
        })
    }
}

/// For each lane, the other tags that came into view with its own.
pub struct Peers<S: Simd> {
    pub poll: Poll<S>,
    being_read: Lanes<S>,
    /// Of those, by the side that they are going to.
    heading: [Lanes<S>; 2],
}

impl<S: Simd> Peers<S> {
    #[inline(always)]
    pub fn new(simd: S, tick: Tick) -> Self {
        let zero = Lanes::<S>::splat(simd, 0.0);
        Self {
            poll: Poll::new(simd, tick),
            being_read: zero,
            heading: [zero; 2],
        }
    }

    /// `is_peer` is 1 or 0 in each lane.
    #[inline(always)]
    pub fn count(&mut self, witness: &Witness, is_peer: Lanes<S>, stands_for: f32) {
        self.poll.count(witness.passed, is_peer * stands_for);
        if witness.is_read {
            self.being_read += is_peer;
            if let Some(side) = witness.heading {
                self.heading[side as usize] += is_peer;
            }
        }
    }

    /// The share that is going to each side, with the lane's own tag counted for both.
    #[inline(always)]
    pub fn heading(&self, lane: usize) -> [f32; 2] {
        [0, 1].map(|side| (1.0 + self.heading[side][lane]) / (1.0 + self.being_read[lane]))
    }
}
