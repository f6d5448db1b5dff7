//! The leaves of a rule: patterns over primitive events.

use tagwarden_model::{Fact, Judgement, Name, Relation};

use super::Comparison;

/// Matches the events of one topic whose parts equal `constants` and suit `bindings`, and for which
/// the `comparisons` hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub topic: Topic,
    /// Sorted, so that the order of writing makes no difference.
    pub constants: Vec<(Part, Name)>,
    /// One for each of the leaf's variables, also sorted.
    pub bindings: Vec<(Part, Domain)>,
    /// Also sorted.
    pub comparisons: Vec<Comparison>,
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

    /// The fields that it names, without which an event does not match.
    pub fn fields(&self) -> impl Iterator<Item = &Name> {
        let constants = self.constants.iter().map(|(part, _)| part);
        let parts = constants.chain(self.bindings.iter().map(|(part, _)| part));
        let named = parts.filter_map(|part| match part {
            Part::Field(field) => Some(field),
            _ => None,
        });
        named.chain(self.comparisons.iter().flat_map(Comparison::fields))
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
    /// Changes in the number of a class's tags, or of all, in a place. `above` and `below` are
    /// comparisons over these, so that all thresholds share one count.
    Count(Option<Name>),
    Schedule,
    Health,
    Encoded,
    Duplicate,
}

impl Topic {
    #[inline]
    pub fn of(fact: &Fact) -> Self {
        match fact {
            Fact::Outside(outside) => Self::Outside(outside.name().clone()),
            Fact::Gpi { .. } => Self::Gpi,
            Fact::Place { relation, .. } => Self::Place(*relation),
            Fact::Pair { relation, .. } => Self::Pair(*relation),
            Fact::Passed { .. } => Self::Passed,
            Fact::Judged { judgement, .. } => Self::Judged(*judgement),
            Fact::Verdict { .. } => Self::Verdict,
            Fact::Count { class, .. } => Self::Count(class.clone()),
            Fact::Schedule { .. } => Self::Schedule,
            Fact::Health { .. } => Self::Health,
            Fact::Encoded(_) => Self::Encoded,
            Fact::Duplicate(_) => Self::Duplicate,
        }
    }

    /// The fields that its events can have. Those of an outside event are for its sender to choose.
    pub fn fields(&self) -> Vec<&'static str> {
        const OF_A_TAG: &[&str] = &[
            "confidence",
            "uncertain",
            "delayed",
            "epc",
            "uri",
            "element_string",
            "tid",
            "user",
        ];
        const OF_AN_IDENTITY: &[&str] = &["delayed", "epc", "uri", "element_string", "tid"];

        let (own, common): (&[&str], _) = match self {
            Self::Outside(_) => (&[], &[][..]),
            Self::Gpi => (&["input", "level", "delayed"], &[]),
            Self::Place(_) => (&["place"], OF_A_TAG),
            Self::Pair(_) => (&["other_epc", "other_uri"], OF_A_TAG),
            Self::Passed => (&["portal", "direction", "carried", "packed"], OF_A_TAG),
            Self::Judged(_) => (&["portal", "place", "load"], OF_A_TAG),
            Self::Verdict => (
                &["portal", "place", "load", "ok", "uncertain", "delayed"],
                &[],
            ),
            Self::Count(_) => (&["place", "count", "previous", "uncertain"], &[]),
            Self::Schedule => (&["schedule"], &[]),
            Self::Health => (&["reader", "state", "reason"], &[]),
            Self::Encoded => (
                &["encoder", "job", "ok", "old_epc", "reason"],
                OF_AN_IDENTITY,
            ),
            Self::Duplicate => (
                &[
                    "reader",
                    "antenna",
                    "other_tid",
                    "other_reader",
                    "other_antenna",
                ],
                OF_AN_IDENTITY,
            ),
        };
        [own, common].concat()
    }
}

/// A part of an event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Tag,
    OtherTag,
    Place,
    Portal,
    Input,
    Reader,
    Schedule,
    Encoder,
    /// A passage's direction, an input's level, whether a verdict or an encoding is good, a reader's
    /// state, or which end of a schedule it is.
    Way,
    /// Of an outside event, or of a tag's memory, by its lower-case name.
    Field(Name),
}

/// What a variable ranges over.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Domain {
    /// Any text, place, portal, input or reader: whatever the part holds.
    Text,
    /// Any tag. In a field, text that names a tag is that tag.
    Tag,
    Class(Name),
    PlacesOfKind(Name),
    PortalsOfKind(Name),
}
