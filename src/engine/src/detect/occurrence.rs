//! Occurrences: what flows up the graph.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;
use tagwarden_epc::{Epc, Identifier, TagKey};
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::{Event, Name, Span, Time, content, preload};
use tagwarden_site::Catalog;

#[derive(Debug, Default)]
pub struct Occurrence {
    pub start: Time,
    pub end: Time,
    /// One for each variable that the node binds.
    pub values: Values,
    pub evidence: Evidence,
    pub counts: Option<Box<Counts>>,
}

/// One that is larger is moved by a call.
const _: () = assert!(size_of::<Occurrence>() <= 128);

/// Written out, because a small vector's own `clone` takes several times as long.
impl Clone for Occurrence {
    fn clone(&self) -> Self {
        let mut values = Values::new();
        self.values.iter().for_each(|it| values.push(it.clone()));
        let mut events = SmallVec::with_capacity(self.evidence.events.len());
        (self.evidence.events.iter()).for_each(|it| events.push(Arc::clone(it)));
        Self {
            values,
            evidence: Evidence {
                events,
                ..self.evidence
            },
            counts: self.counts.clone(),
            ..*self
        }
    }
}

impl Occurrence {
    /// About its size. It is fixed, since what a rule finds at its limit depends on it.
    const BYTES: usize = 136;

    /// Of no length, with no values or evidence.
    #[inline(always)]
    pub fn empty_at(time: Time) -> Self {
        Self {
            start: time,
            end: time,
            ..Self::default()
        }
    }

    pub fn length(&self) -> Span {
        self.end - self.start
    }

    /// About how many bytes it takes while it waits, if it shares nothing.
    pub fn weight(&self) -> usize {
        /// Its entries in a store's list and table, which are at most half empty.
        const WAITING: usize = Occurrence::BYTES + 96;

        WAITING
            + values_weight(&self.values)
            + self.evidence.weight as usize
            + self.periods_weight()
    }

    /// The same as a new match, which shares its events and texts with its operands.
    pub fn weight_as_match(&self) -> usize {
        let pointers = size_of_val(self.evidence.events.as_slice());
        Self::BYTES
            + self.values.len() * size_of::<(Name, Name)>()
            + pointers
            + self.periods_weight()
    }

    fn periods_weight(&self) -> usize {
        let periods = self.counts.as_ref().and_then(|it| it.periods.as_deref());
        periods.map_or(0, size_of_val)
    }
}

pub type Values = SmallVec<[Value; 2]>;

pub fn values_weight(values: &[Value]) -> usize {
    let weight = |value: &Value| match value {
        Value::Text(text) => text.weight(),
        Value::Tag(tag) => match &tag.spelling {
            Spelling::AsSent(text) | Spelling::Uri(text) => size_of::<Tag>() + text.weight(),
            Spelling::Read(_) => size_of::<Tag>(),
        },
    };
    values.iter().map(weight).sum()
}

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
    /// Of the events.
    weight: u32,
}

impl Evidence {
    /// Nested operators multiply evidence, so a record's size needs a bound of its own.
    const MOST: usize = 1000;
    const MOST_BYTES: u32 = 16 << 20;

    /// For evidence that is empty.
    #[inline(always)]
    pub fn begin_with(&mut self, event: &Arc<Event>) {
        self.events.push(Arc::clone(event));
        (self.uncertain, self.weight) = (event.uncertain, weight_of(event));
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        let mut kept = other.events.len();
        let mut weight = other.weight;
        while kept > 0
            && (self.events.len() + kept > Self::MOST || self.weight + weight > Self::MOST_BYTES)
        {
            kept -= 1;
            weight -= weight_of(&other.events[kept]);
        }
        self.weight += weight;
        for event in &other.events[..kept] {
            self.events.push(Arc::clone(event));
        }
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

/// No input can be long enough for this to be cut short.
fn weight_of(event: &Event) -> u32 {
    event.weight().min(1 << 30) as u32
}

/// The value of a variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    const SHORTEST_KEY: usize = 8;
    /// An AI and a GTIN, after which a scan may have any characters.
    const SCANNED_KEY: usize = 16;

    let is_of_a_key = |byte: &u8| byte.is_ascii_digit() || matches!(byte, b'(' | b')');
    let digits = text.bytes().take_while(is_of_a_key).count();
    text.starts_with("urn:epc:")
        || text.starts_with(']')
        || text.contains('\u{1D}')
        || digits >= text.len().clamp(SHORTEST_KEY, SCANNED_KEY)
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
        if identifier.epc().is_some() && identifier.other_reading().is_some() {
            tracing::warn!(
                value = %text,
                remedy = "send a barcode with its brackets or symbology identifier, and hex after `0x`",
                "an outside event's value is taken for hex, though it may be a barcode"
            );
        }
        // Short codes such as `A1` are hex by chance, and would be unrecognisable as raw URIs.
        let could_be_a_code = text.len() < 16;
        let (key, uri) = identifier.key_and_uri();
        let spelling = match uri {
            Some(uri) if !could_be_a_code => Spelling::Uri(uri.into()),
            _ => Spelling::AsSent(text.clone()),
        };
        Self::Tag(Arc::new(Tag { key, spelling }))
    }

    /// Starts to fetch what it points to.
    #[inline(always)]
    pub fn preload(&self) {
        match self {
            Self::Text(text) => text.preload(),
            Self::Tag(tag) => preload::fetch_shared(tag),
        }
    }

    /// Whether it is better to show than an equal value.
    #[inline]
    pub fn is_better_than(&self, other: &Self) -> bool {
        let rank = |value: &Self| match value {
            Self::Text(_) => 0,
            Self::Tag(tag) => match tag.spelling {
                Spelling::AsSent(_) => 0,
                Spelling::Uri(_) => 1,
                Spelling::Read(_) => 2,
            },
        };
        rank(self) > rank(other)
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

    /// As a person knows it.
    pub fn label(&self, catalog: &Catalog) -> Name {
        let label = match self {
            Self::Text(_) => None,
            Self::Tag(tag) => match &tag.spelling {
                Spelling::Read(epc) => Some(catalog.unique_label(epc)),
                Spelling::AsSent(text) | Spelling::Uri(text) => {
                    (Identifier::parse(text).ok()).and_then(|it| catalog.unique_label_of(&it))
                }
            },
        };
        label.map_or_else(|| self.shown(), Name::from)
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

/// Quicker than the derived hash.
impl Hash for Value {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Text(text) => text.hash(hasher),
            Self::Tag(tag) => tag.key.hash(hasher),
        }
    }
}

impl Save<Evidence> for v2::Evidence {
    fn save(live: &Evidence) -> Self {
        Self {
            events: Save::save(&live.events),
            omitted: live.omitted,
            uncertain: live.uncertain,
        }
    }
}

impl Load<Evidence> for v2::Evidence {
    fn load(self) -> Evidence {
        let events: SmallVec<[Arc<Event>; 3]> = self.events.load();
        Evidence {
            weight: events.iter().map(|event| weight_of(event)).sum(),
            events,
            omitted: self.omitted,
            uncertain: self.uncertain,
        }
    }
}

mirrors! {
    struct v2::Occurrence => Occurrence { start, end, values, evidence, counts }
    struct v2::Counts => Counts { total, periods }
    enum v2::Value => Value { Text(text), Tag(tag) }
    struct v2::TagValue => Tag { key, spelling }
    enum v2::Spelling => Spelling { AsSent(text), Uri(uri), Read(epc) }
}
