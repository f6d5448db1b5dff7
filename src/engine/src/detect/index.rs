//! Finds the leaves that an event matches, without trying the others.

use std::sync::Arc;

use ahash::{HashMap, HashSet, RandomState};
use indexmap::IndexMap;
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::preload::push_with;
use tagwarden_model::text::Printable;
use tagwarden_model::{Event, Fact, Name, OutsideEvent, Spot, Worded};
use tagwarden_site::rule::{Comparison, Domain, Leaf, NotANumber, Part, Topic};
use tagwarden_site::{Class, Site};
use tracing::warn;

use super::graph::NodeId;
use super::occurrence::{Occurrence, Value};
use super::partition::Share;

type Constants = SmallVec<[Name; 2]>;

#[derive(Debug, Default)]
pub struct Index {
    /// By their names, which need not be copied into a topic to be looked up.
    outside: HashMap<Name, Vec<Shape>>,
    others: HashMap<Topic, Vec<Shape>>,
}

/// The leaves of one topic that fix the same parts, by the values that they fix them to.
#[derive(Debug)]
struct Shape {
    parts: Vec<Part>,
    /// Most have one entry, which this map finds without hashing.
    leaves: IndexMap<Constants, Vec<Binder>, RandomState>,
}

#[derive(Debug)]
pub struct Binder {
    pub leaf: NodeId,
    variables: Vec<(Part, Range)>,
    comparisons: Vec<Comparison>,
    share: Option<Share>,
}

impl Shape {
    #[inline(always)]
    fn binders(&self, event: &Event) -> Option<&[Binder]> {
        if self.parts.is_empty() {
            return Some(self.leaves.first()?.1);
        }
        self.binders_by_constants(event)
    }

    fn binders_by_constants(&self, event: &Event) -> Option<&[Binder]> {
        let mut constants = Constants::new();
        for part in &self.parts {
            constants.push(text(event, part)?);
        }
        Some(self.leaves.get(&constants)?)
    }
}

impl Binder {
    /// What the event makes at the leaf, if anything.
    #[inline(always)]
    pub fn occurrence(&self, event: &Arc<Event>) -> Option<Occurrence> {
        let mut occurrence = Occurrence::empty_at(event.time);
        self.fill(event, &mut occurrence)?;
        Some(occurrence)
    }

    /// Adds the same to the leaf's `occurrences`. It is made in its place, since what has just been
    /// written in pieces is slow to move.
    #[inline(always)]
    pub fn bind(&self, event: &Arc<Event>, occurrences: &mut Vec<Occurrence>) {
        push_with(occurrences, || Occurrence::empty_at(event.time));
        let last = occurrences.last_mut();
        if last.and_then(|it| self.fill(event, it)).is_none() {
            occurrences.pop();
        }
    }

    /// The value at a `position`, in the usual case that it is an outside event's field as it stands.
    #[inline(always)]
    pub fn text<'a>(&self, event: &'a Event, position: usize) -> Option<&'a Name> {
        match (&event.fact, &self.variables[position]) {
            (Fact::Outside(outside), (Part::Field(field), Range::Text)) => field_of(outside, field),
            _ => None,
        }
    }

    #[inline(always)]
    fn fill(&self, event: &Arc<Event>, occurrence: &mut Occurrence) -> Option<()> {
        let values = &mut occurrence.values;
        for (position, (part, range)) in self.variables.iter().enumerate() {
            match self.text(event, position) {
                Some(text) => values.push(Value::Text(text.clone())),
                None => values.push(range.value(event, part)?),
            }
        }
        let is_ours = self.share.as_ref().is_none_or(|it| it.includes(values));
        (is_ours && self.comparisons.iter().all(|it| holds(it, event)))
            .then(|| occurrence.evidence.begin_with(event))
    }
}

fn holds(comparison: &Comparison, event: &Event) -> bool {
    const MOST_SHOWN: usize = 80;

    comparison
        .holds(event)
        .unwrap_or_else(|NotANumber { field, value }| {
            warn!(
                event = %Printable(event.fact.word()),
                %field,
                value = %Printable(&value[..value.floor_char_boundary(MOST_SHOWN)]),
                %comparison,
                remedy = "send digits with no unit or separator; to compare text, put it in quotes",
                "a value is not a number, so the event does not match"
            );
            false
        })
}

/// A [`Domain`] with its names looked up.
#[derive(Debug)]
enum Range {
    Text,
    Tag,
    Class(Option<Class>),
    Spots(HashSet<Name>),
}

impl Index {
    pub fn add(&mut self, id: NodeId, leaf: &Leaf, share: Option<Share>, site: &Site) {
        let (parts, constants): (Vec<Part>, Constants) = leaf.constants.iter().cloned().unzip();
        let shapes = match &leaf.topic {
            Topic::Outside(name) => self.outside.entry(name.clone()).or_default(),
            topic => self.others.entry(topic.clone()).or_default(),
        };
        let position = shapes
            .iter()
            .position(|shape| shape.parts == parts)
            .unwrap_or_else(|| {
                shapes.push(Shape {
                    parts,
                    leaves: IndexMap::default(),
                });
                shapes.len() - 1
            });
        let variables = leaf
            .bindings
            .iter()
            .map(|(part, domain)| (part.clone(), Range::new(domain, site)))
            .collect();
        shapes[position]
            .leaves
            .entry(constants)
            .or_default()
            .push(Binder {
                leaf: id,
                variables,
                comparisons: leaf.comparisons.clone(),
                share,
            });
    }

    pub fn topics(&self) -> impl Iterator<Item = Topic> {
        (self.outside.keys().cloned().map(Topic::Outside)).chain(self.others.keys().cloned())
    }

    /// Gives each event with each leaf whose topic and constants it has.
    #[inline(always)]
    pub fn for_each_candidate<'a>(
        &self,
        events: impl IntoIterator<Item = &'a Arc<Event>>,
        mut take: impl FnMut(&Binder, &Arc<Event>),
    ) {
        // Settled events are sorted, so that those of one name come together.
        let (mut last_name, mut shapes) = (None, None);
        for event in events {
            match &event.fact {
                Fact::Outside(outside) if last_name == Some(outside.name()) => {}
                Fact::Outside(outside) => {
                    let name = outside.name();
                    (last_name, shapes) = (Some(name), self.outside.get(name));
                }
                fact => (last_name, shapes) = (None, self.others.get(&Topic::of(fact))),
            }
            for shape in shapes.map_or(&[][..], Vec::as_slice) {
                let binders = shape.binders(event).unwrap_or_default();
                binders.iter().for_each(|it| take(it, event));
            }
        }
    }
}

impl Range {
    fn new(domain: &Domain, site: &Site) -> Self {
        match domain {
            Domain::Text => Self::Text,
            Domain::Tag => Self::Tag,
            Domain::Class(name) => Self::Class(
                site.classes
                    .iter()
                    .find(|class| class.name == *name)
                    .cloned(),
            ),
            Domain::PlacesOfKind(kind) => {
                let places = site
                    .places
                    .iter()
                    .filter(|place| place.kind.as_ref() == Some(kind));
                Self::Spots(places.map(|place| place.name.clone()).collect())
            }
            Domain::PortalsOfKind(kind) => {
                let portals = site.portal_kinds().filter(|(_, own)| *own == kind);
                Self::Spots(portals.map(|(name, _)| name.clone()).collect())
            }
        }
    }

    /// The part's value, if the event has that part and it is in range.
    #[inline(never)]
    fn value(&self, event: &Event, part: &Part) -> Option<Value> {
        let fact = &event.fact;
        match (self, part) {
            (Self::Text, _) => text(event, part).map(Value::Text),
            (Self::Spots(spots), _) => text(event, part)
                .filter(|name| spots.contains(name))
                .map(Value::Text),
            (Self::Tag | Self::Class(_), Part::Field(_)) => {
                text(event, part).as_ref().map(Value::of_identifier)
            }
            (Self::Tag, _) => tag(fact, part).map(Value::of_tag),
            (Self::Class(class), _) => tag(fact, part)
                .filter(|epc| class.iter().any(|class| class.contains(epc)))
                .map(Value::of_tag),
        }
    }
}

fn tag<'a>(fact: &'a Fact, part: &Part) -> Option<&'a Epc> {
    match (fact, part) {
        (Fact::Pair { other, .. }, Part::OtherTag) => Some(other),
        _ => fact.tag(),
    }
}

#[inline]
fn text(event: &Event, part: &Part) -> Option<Name> {
    let (Fact::Outside(outside), Part::Field(field)) = (&event.fact, part) else {
        return text_of_own(event, part);
    };
    field_of(outside, field).cloned()
}

/// Two names compare faster than a name and a `str`.
#[inline(always)]
fn field_of<'a>(outside: &'a OutsideEvent, field: &Name) -> Option<&'a Name> {
    Some(outside.fields().find(|(name, _)| *name == field)?.1)
}

fn text_of_own(event: &Event, part: &Part) -> Option<Name> {
    match (&event.fact, part) {
        (_, Part::Field(field)) => event.field(field),
        (Fact::Encoded(it), Part::Encoder) => Some(it.encoder.clone()),
        (Fact::Encoded(it), Part::Way) => Some(Name::new(if it.ok { "ok" } else { "failed" })),
        (Fact::Duplicate(it), Part::Reader) => Some(it.found.reader.clone()),
        (Fact::Gpi { input: name, .. }, Part::Input)
        | (Fact::Place { place: name, .. } | Fact::Count { place: name, .. }, Part::Place)
        | (Fact::Health { reader: name, .. }, Part::Reader)
        | (Fact::Schedule { schedule: name, .. }, Part::Schedule)
        | (Fact::Passed { portal: name, .. }, Part::Portal)
        | (
            Fact::Judged {
                at: Spot::Place(name),
                ..
            }
            | Fact::Verdict {
                at: Spot::Place(name),
                ..
            },
            Part::Place,
        )
        | (
            Fact::Judged {
                at: Spot::Portal(name),
                ..
            }
            | Fact::Verdict {
                at: Spot::Portal(name),
                ..
            },
            Part::Portal,
        ) => Some(name.clone()),
        (Fact::Gpi { level, .. }, Part::Way) => Some(Name::new(level.word())),
        (Fact::Health { state, .. }, Part::Way) => Some(Name::new(state.word())),
        (Fact::Schedule { boundary, .. }, Part::Way) => Some(Name::new(boundary.word())),
        (Fact::Passed { direction, .. }, Part::Way) => direction.map(|way| Name::new(way.word())),
        (Fact::Verdict { ok, .. }, Part::Way) => Some(Name::new(if *ok { "ok" } else { "bad" })),
        _ => None,
    }
}
