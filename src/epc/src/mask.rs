//! Patterns as the masks of Gen2's Select command, which compares one run of bits.

use super::bits::Writer;
use super::{Epc, Pattern};

/// A shorter run keeps out too few tags to be worth a Select.
const SHORTEST: usize = 4;
/// Select counts its mask's bits in one byte.
const LONGEST: usize = 255;

/// Bits that an EPC has from its bit `offset` on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mask {
    pub offset: usize,
    pub bits: Epc,
}

/// A tag passes if it has one mask of `any`, and each of `all`. With none, every tag does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Masks {
    pub any: Vec<Mask>,
    pub all: Vec<Mask>,
}

/// The start of some EPCs, bit by bit, with `None` where they may differ.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Outline(Vec<Option<bool>>);

impl Masks {
    /// At most `limit` masks, which pass every tag that one of `patterns` selects, and maybe others.
    pub fn covering(patterns: &[Pattern], limit: usize) -> Self {
        let mut outlines: Vec<_> = patterns.iter().flat_map(Pattern::outlines).collect();
        outlines.sort_by(|one, other| one.0.cmp(&other.0));
        outlines.dedup();
        // Sorted, those that are most alike are neighbours.
        while outlines.len() > limit.max(1) {
            let kept = |at: &usize| outlines[at - 1].common(&outlines[*at]).longest_run();
            let at = (1..outlines.len()).max_by_key(kept).unwrap_or(1);
            let merged = outlines.remove(at);
            outlines[at - 1] = outlines[at - 1].common(&merged);
        }
        let longest = |outline: &Outline| outline.runs().into_iter().next();
        let any: Option<Vec<_>> = outlines.iter().map(longest).collect();
        let Some(mut any) = any.filter(|_| limit > 0) else {
            return Self::default();
        };
        any.dedup();
        let shared = outlines.into_iter().reduce(|one, other| one.common(&other));
        let mut all = shared.unwrap_or_default().runs();
        all.retain(|run| !any.iter().all(|mask| mask.spans(run)));
        all.truncate(limit - any.len());
        Self { any, all }
    }

    pub fn passes(&self, epc: &Epc) -> bool {
        let has = |mask: &Mask| {
            let mut found = bits_of(epc).skip(mask.offset);
            bits_of(&mask.bits).all(|bit| found.next() == Some(bit))
        };
        (self.any.is_empty() || self.any.iter().any(has)) && self.all.iter().all(has)
    }
}

impl Mask {
    fn spans(&self, other: &Self) -> bool {
        let end = |mask: &Self| mask.offset + mask.bits.bit_len();
        self.offset <= other.offset && end(other) <= end(self)
    }
}

impl Outline {
    pub fn of(start: &Epc) -> Self {
        Self(bits_of(start).map(Some).collect())
    }

    pub fn forget(&mut self, bits: std::ops::Range<usize>) {
        self.0[bits].fill(None);
    }

    fn common(&self, other: &Self) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        let agreed = pairs.map(|(one, other)| one.filter(|_| one == other));
        Self(agreed.collect())
    }

    fn longest_run(&self) -> usize {
        let runs = self.0.split(Option::is_none);
        runs.map(<[_]>::len).max().unwrap_or(0)
    }

    /// The longest first.
    fn runs(&self) -> Vec<Mask> {
        let (mut masks, mut offset) = (Vec::new(), 0);
        for run in self.0.split(Option::is_none) {
            if run.len() >= SHORTEST {
                let mut writer = Writer::default();
                (run.iter().flatten().take(LONGEST)).for_each(|&bit| writer.put(bit, 1));
                let bits = writer.finish();
                masks.push(Mask { offset, bits });
            }
            offset += run.len() + 1;
        }
        masks.sort_by_key(|mask| std::cmp::Reverse(mask.bits.bit_len()));
        masks
    }
}

fn bits_of(epc: &Epc) -> impl Iterator<Item = bool> {
    (0..epc.bit_len()).map(|at| epc.bytes()[at / 8] >> (7 - at % 8) & 1 == 1)
}
