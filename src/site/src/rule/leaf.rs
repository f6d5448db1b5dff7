//! The leaves of a rule: patterns over primitive events.

use tagwarden_model::{Judgement, Name, Relation};

/// Matches the events of one topic whose parts equal `constants` and suit `bindings`.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub topic: Topic,
    /// Sorted, so that the order of writing makes no difference.
    pub constants: Vec<(Part, Name)>,
    /// One for each of the leaf's variables, also sorted.
    pub bindings: Vec<(Part, Domain)>,
}

impl Leaf {
    pub fn constant(&self, part: &Part) -> Option<&Name> {
        self.constants
            .iter()
            .find(|(own, _)| own == part)
            .map(|(_, text)| text)
    }

    pub fn domain(&self, part: &Part) -> Option<&Domain> {
        self.bindings
            .iter()
            .find(|(own, _)| own == part)
            .map(|(_, domain)| domain)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Outside(Name),
    Gpi,
    Place(Relation),
    Pair(Relation),
    Passed,
    Judged(Judgement),
    Verdict,
}

/// A part of an event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Tag,
    OtherTag,
    Place,
    Portal,
    Input,
    /// A passage's direction, an input's level, or whether a verdict is good.
    Way,
    /// Of an outside event, by its lower-case name.
    Field(Name),
}

/// What a variable ranges over.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Domain {
    /// Any text, place, portal or input: whatever the part holds.
    Text,
    /// Any tag. In a field, text that names a tag is that tag.
    Tag,
    Class(Name),
    PlacesOfKind(Name),
    PortalsOfKind(Name),
}
