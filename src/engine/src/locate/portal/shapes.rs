//! The histories of several tags side by side, so that one instruction works on them all.
//!
//! Each tag has a lane of every vector, and nothing is summed across lanes. So the results are the
//! same to the bit whatever vector instructions the processor has.

use fearless_simd::prelude::*;

use super::sample::{History, STAGES};

/// A value for each of as many tags as the processor's vectors hold.
pub type Lanes<S> = <S as Simd>::f32s;

/// Histories scaled to length 1, so that a weak tag and a strong one on one load look alike. By
/// stage, and then by where they were heard. A lane that has no tag is all zeros.
#[derive(Clone, Copy)]
pub struct Shapes<S: Simd>([[Lanes<S>; 3]; STAGES.len()]);

/// One lane of some shapes.
#[derive(Clone, Copy)]
pub struct Shape<'a, S: Simd>(&'a Shapes<S>, usize);

impl<S: Simd> Shapes<S> {
    #[inline(always)]
    pub fn of<'a>(simd: S, histories: impl Iterator<Item = &'a History>) -> Self {
        let mut shapes = Self([[Lanes::<S>::splat(simd, 0.0); 3]; STAGES.len()]);
        for (lane, history) in (0..Lanes::<S>::LEN).zip(histories) {
            for (stage, sources) in shapes.0.iter_mut().enumerate() {
                for (lanes, value) in sources.iter_mut().zip(history.stage(stage)) {
                    lanes[lane] = value;
                }
            }
        }
        shapes.scale_to_unit();
        shapes
    }

    /// Of the tag at a position among `all`.
    #[inline(always)]
    pub fn at(all: &[Self], position: usize) -> Shape<'_, S> {
        Shape(&all[position / Lanes::<S>::LEN], position % Lanes::<S>::LEN)
    }

    /// From 0 for nothing in common to 1 for the same.
    #[inline(always)]
    pub fn likeness(&self, Shape(other, lane): Shape<'_, S>) -> Lanes<S> {
        let mut sums = self.zero();
        for ([a, b, c], [x, y, z]) in self.0.iter().zip(&other.0) {
            sums += *a * x[lane] + *b * y[lane] + *c * z[lane];
        }
        sums
    }

    /// [`Self::scale_to_unit`] must follow.
    #[inline(always)]
    pub fn add(&mut self, Shape(other, lane): Shape<'_, S>, weights: Lanes<S>) {
        for (own, other) in (self.0.as_flattened_mut().iter_mut()).zip(other.0.as_flattened()) {
            *own += weights * other[lane];
        }
    }

    #[inline(always)]
    pub fn scale_to_unit(&mut self) {
        let mut squares = self.zero();
        for &[a, b, c] in &self.0 {
            squares += a * a + b * b + c * c;
        }
        let length = squares.sqrt().max(1e-9);
        for lanes in self.0.as_flattened_mut() {
            *lanes /= length;
        }
    }

    #[inline(always)]
    fn zero(&self) -> Lanes<S> {
        Lanes::<S>::splat(self.0[0][0].token(), 0.0)
    }
}
