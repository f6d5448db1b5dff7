//! Fingerprints of the nodes of rules.
//!
//! Partial matches are stored under them, so a rule has the same one in every release. See
//! [`tagwarden_model::content`] before changing anything here.

use tagwarden_model::content::Content;
use tagwarden_model::{content, numbered};
use xxhash_rust::xxh3::xxh3_128;

use super::comparison::{Comparator, Comparison, Number, Side};
use super::leaf::{Domain, Part, Topic};
use super::operator::{Context, Gives, Limits, Operator};

/// Equal for nodes that always have the same occurrences, in any rule of any configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub u128);

impl Fingerprint {
    /// `operands` has each one's fingerprint and slots, and `families` gives for each variable the
    /// first of its family.
    pub(super) fn of_node(
        operator: &Operator,
        operands: &[(Self, &[usize])],
        bound: usize,
        families: &[Option<usize>],
        limits: Limits,
    ) -> Self {
        let out = &mut Vec::new();
        content!(out; operator, operands, bound, families, limits.within, limits.max_waiting);
        Self(xxh3_128(out))
    }

    /// Of the same node in one of `count` detectors, which share its work by the values at `key`.
    pub fn in_partition(self, number: u16, count: u16, key: &[usize]) -> Self {
        let out = &mut Vec::new();
        content!(out; self, number, count, key);
        Self(xxh3_128(out))
    }
}

impl Content for Fingerprint {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.0);
    }
}

numbered! {
    Context { Sequence = 0, Conjunction = 1, Duration = 2 }
    Comparator { Less = 0, AtMost = 1, Greater = 2, AtLeast = 3, Equal = 4, Unequal = 5 }
}

impl Content for Operator {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Leaf(leaf) if leaf.comparisons.is_empty() => {
                content!(out; 0u8, leaf.topic, leaf.constants, leaf.bindings);
            }
            Self::Leaf(leaf) => {
                content!(out; 8u8, leaf.topic, leaf.constants, leaf.bindings, leaf.comparisons);
            }
            Self::Or => content!(out; 1u8),
            Self::And(context) => content!(out; 2u8, context),
            Self::Seq(context) => content!(out; 3u8, context),
            Self::NotBetween(context) => content!(out; 4u8, context),
            Self::NotAfter(wait) => content!(out; 5u8, wait),
            Self::NotBefore(look_back) => content!(out; 6u8, look_back),
            Self::Window {
                gives,
                closes_after,
            } => content!(out; 7u8, gives, closes_after),
            Self::During(schedule) => content!(out; 9u8, schedule.name),
            Self::Cooldown(length) => content!(out; 10u8, length),
        }
    }
}

impl Content for Comparison {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.field, self.comparator);
        match &self.right {
            Side::Number(Number::Real(number)) => content!(out; 0u8, number.to_bits()),
            Side::Number(Number::Whole(number)) => content!(out; 3u8, number.cast_unsigned()),
            Side::Field(field) => content!(out; 1u8, field),
            Side::Text(text) => content!(out; 2u8, text),
        }
    }
}

impl Content for Gives {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Each => content!(out; 0u8),
            Self::Every(period) => content!(out; 1u8, period),
            Self::Count(count) => {
                content!(out; 2u8, count.period, count.distinct, count.min, count.max);
            }
        }
    }
}

impl Content for Topic {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Outside(name) => content!(out; 0u8, name),
            Self::Gpi => content!(out; 1u8),
            Self::Place(relation) => content!(out; 2u8, relation),
            Self::Pair(relation) => content!(out; 3u8, relation),
            Self::Passed => content!(out; 4u8),
            Self::Judged(judgement) => content!(out; 5u8, judgement),
            Self::Verdict => content!(out; 6u8),
            Self::Count(class) => content!(out; 7u8, class),
            Self::Schedule => content!(out; 8u8),
            Self::Health => content!(out; 9u8),
            Self::Encoded => content!(out; 10u8),
            Self::Duplicate => content!(out; 11u8),
        }
    }
}

impl Content for Part {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Tag => content!(out; 0u8),
            Self::OtherTag => content!(out; 1u8),
            Self::Place => content!(out; 2u8),
            Self::Portal => content!(out; 3u8),
            Self::Input => content!(out; 4u8),
            Self::Way => content!(out; 5u8),
            Self::Field(name) => content!(out; 6u8, name),
            Self::Reader => content!(out; 7u8),
            Self::Schedule => content!(out; 8u8),
            Self::Encoder => content!(out; 9u8),
        }
    }
}

impl Content for Domain {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Text => content!(out; 0u8),
            Self::Tag => content!(out; 1u8),
            Self::Class(name) => content!(out; 2u8, name),
            Self::PlacesOfKind(name) => content!(out; 3u8, name),
            Self::PortalsOfKind(name) => content!(out; 4u8, name),
        }
    }
}
