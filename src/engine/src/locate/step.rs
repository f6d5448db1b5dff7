//! What the models share while they work on one moment.

use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_model::{Confidence, Event, Fact, Relation, Time};

use super::coverage::Coverage;
use super::decisions::{DecisionLog, Reason};
use super::layout::{Layout, PlaceIx};

/// Keyed by outsiders, so the hash is seeded; iterated in an order that depends on the input alone.
pub type TagMap<V> = indexmap::IndexMap<Epc, V, ahash::RandomState>;

pub struct Step<'a> {
    pub now: Time,
    pub layout: &'a Layout,
    pub coverage: &'a Coverage,
    pub events: &'a mut Vec<Arc<Event>>,
    pub decisions: &'a mut DecisionLog,
    /// Changes of place in this step, for the tag-to-tag models.
    pub shifts: &'a mut Vec<Shift>,
    /// The tags whose container was forgotten in this step.
    pub unpacked: &'a mut Vec<Epc>,
    /// If what is being worked on came late, the instant that it belongs to.
    pub delayed: Option<Time>,
}

/// The innermost places that a tag has left and entered, and when it did.
#[derive(Clone, Debug)]
pub struct Shift {
    pub tag: Epc,
    pub left: Option<(PlaceIx, Time)>,
    pub entered: Option<(PlaceIx, Time)>,
}

/// What stands behind an event.
#[derive(Clone, Copy, Debug)]
pub struct Grounds {
    pub since: Time,
    pub confidence: Option<f32>,
    pub uncertain: bool,
}

impl Grounds {
    pub fn since(since: Time) -> Self {
        Self {
            since,
            confidence: None,
            uncertain: false,
        }
    }

    pub fn with_confidence(self, confidence: f32) -> Self {
        Self {
            confidence: Some(confidence),
            ..self
        }
    }

    pub fn uncertain_if(self, uncertain: bool) -> Self {
        Self { uncertain, ..self }
    }
}

impl Step<'_> {
    pub fn emit(&mut self, fact: Fact, grounds: Grounds) {
        self.events.push(Arc::new(Event {
            time: self.now,
            fact,
            since: grounds.since.min(self.now),
            confidence: (grounds.confidence).map(|it| Confidence::from_fraction(it.into())),
            uncertain: grounds.uncertain,
            delayed: self.delayed.is_some(),
            undelayed_time: self.delayed,
            memory: None,
        }));
    }

    pub fn emit_place(&mut self, tag: &Epc, relation: Relation, place: PlaceIx, grounds: Grounds) {
        let fact = Fact::Place {
            tag: tag.clone(),
            relation,
            place: self.layout.place_name(place),
        };
        self.emit(fact, grounds);
    }

    pub fn emit_pair(&mut self, tag: &Epc, relation: Relation, other: &Epc, grounds: Grounds) {
        let fact = Fact::Pair {
            tag: tag.clone(),
            relation,
            other: other.clone(),
        };
        self.emit(fact, grounds);
    }

    pub fn note(&mut self, tag: &Epc, reason: Reason) {
        self.decisions.note(self.now, tag, reason);
    }
}
