//! Occurrences: what flows up the graph.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;
use tagwarden_epc::{Epc, Identifier, TagKey};
use tagwarden_format::{mirrors, v2};
use tagwarden_model::{Event, Name, Span, Time, content};

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub start: Time,
    pub end: Time,
    /// One for each variable that the node binds.
    pub values: Values,
    pub evidence: Evidence,
    pub counts: Option<Box<Counts>>,
}

impl Occurrence {
    pub fn length(&self) -> Span {
        self.end - self.start
    }
}

pub type Values = SmallVec<[Value; 2]>;

/// The values at some positions.
#[inline]
pub fn project(values: &[Value], positions: &[usize]) -> Values {
    let mut projected = Values::new();
    for &position in positions {
        projected.push(values[position].clone());
    }
    projected
}

/// What `collect` and `tally` found.
#[derive(Clone, Debug)]
pub struct Counts {
    pub total: u64,
    pub periods: Option<Vec<u64>>,
}

/// The events behind an occurrence.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub events: SmallVec<[Arc<Event>; 3]>,
    pub omitted: u64,
    pub uncertain: bool,
}

impl Evidence {
    /// Nested operators multiply evidence, so a record's size needs a bound of its own.
    const MOST: usize = 1000;

    pub fn of(event: &Arc<Event>) -> Self {
        Self {
            events: smallvec::smallvec![Arc::clone(event)],
            omitted: 0,
            uncertain: event.uncertain,
        }
    }

    pub fn add(&mut self, other: &Self) {
        let kept = other.events.len().min(Self::MOST - self.events.len());
        self.events.extend(other.events[..kept].iter().cloned());
        self.omitted = self
            .omitted
            .saturating_add(other.omitted)
            .saturating_add((other.events.len() - kept) as u64);
        self.uncertain |= other.uncertain;
    }

    pub fn with(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.add(other);
        both
    }
}

/// The value of a variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Text(Name),
    Tag(Arc<Tag>),
}

/// A tag, equal to any other spelling of the same identity.
#[derive(Debug)]
pub struct Tag {
    key: TagKey,
    spelling: Spelling,
}

/// From the least telling to the most.
#[derive(Debug)]
enum Spelling {
    /// Sent in a form that does not settle a URI, such as a bare SSCC.
    AsSent(Name),
    Uri(Name),
    Read(Epc),
}

/// Whether text is a GS1 key or an EPC URI by its looks, rather than a code of the site's own.
fn is_meant_as_identifier(text: &str) -> bool {
    const SHORTEST_KEY: usize = 13;

    let is_of_a_key = |byte: u8| byte.is_ascii_digit() || byte == b'(' || byte == b')';
    text.starts_with("urn:epc:") || (text.len() >= SHORTEST_KEY && text.bytes().all(is_of_a_key))
}

impl Value {
    pub fn of_tag(epc: &Epc) -> Self {
        Self::Tag(Arc::new(Tag {
            key: epc.key(),
            spelling: Spelling::Read(epc.clone()),
        }))
    }

    /// A field that should name a tag. One that does not is still text, and joins equal text.
    pub fn of_identifier(text: &Name) -> Self {
        let identifier = match Identifier::parse(text) {
            Ok(identifier) => identifier,
            Err(cause) => {
                if is_meant_as_identifier(text) {
                    tracing::warn!(
                        value = %text,
                        %cause,
                        remedy = "mend the sender",
                        "an outside event names a tag wrongly, so it matches no tag that is read"
                    );
                }
                return Self::Text(text.clone());
            }
        };
        // Short codes such as `A1` are hex by chance, and would be unrecognisable as raw URIs.
        let could_be_a_code = text.len() < 16;
        let spelling = match identifier.uri() {
            Some(uri) if !could_be_a_code => Spelling::Uri(uri.into()),
            _ => Spelling::AsSent(text.clone()),
        };
        Self::Tag(Arc::new(Tag {
            key: identifier.key(),
            spelling,
        }))
    }

    /// Of two equal values, the one that is better to show.
    pub fn better<'a>(&'a self, other: &'a Self) -> &'a Self {
        let rank = |value: &Self| match value {
            Self::Text(_) => 0,
            Self::Tag(tag) => match tag.spelling {
                Spelling::AsSent(_) => 0,
                Spelling::Uri(_) => 1,
                Spelling::Read(_) => 2,
            },
        };
        if rank(other) > rank(self) {
            other
        } else {
            self
        }
    }

    /// Bytes that are equal for equal values, in every process and release.
    pub fn identity(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match self {
            Self::Text(text) => bytes.extend_from_slice(text.as_bytes()),
            Self::Tag(tag) => content!(&mut bytes; tag.key),
        }
        bytes
    }

    /// As it stands in a record's `bindings`.
    pub fn shown(&self) -> Name {
        match self {
            Self::Text(text) => text.clone(),
            Self::Tag(tag) => match &tag.spelling {
                Spelling::AsSent(text) | Spelling::Uri(text) => text.clone(),
                Spelling::Read(epc) => epc.uri().into(),
            },
        }
    }
}

impl PartialEq for Tag {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Tag {}

impl PartialOrd for Tag {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Tag {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl Hash for Tag {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key.hash(hasher);
    }
}

mirrors! {
    struct v2::Occurrence => Occurrence { start, end, values, evidence, counts }
    struct v2::Evidence => Evidence { events, omitted, uncertain }
    struct v2::Counts => Counts { total, periods }
    enum v2::Value => Value { Text(text), Tag(tag) }
    struct v2::TagValue => Tag { key, spelling }
    enum v2::Spelling => Spelling { AsSent(text), Uri(uri), Read(epc) }
}
