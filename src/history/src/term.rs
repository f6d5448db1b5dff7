//! What records are found by.

use smallvec::SmallVec;
use tagwarden_epc::{Epc, Identifier, TagKey, parse_product};
use tagwarden_model::{Body, Event, Fact, RecordType, Severity, Straggler, Worded};

/// A record is found by no more of its tags than this.
const MOST_TAGS: usize = 10_000;
/// Only an outside event's field can be longer, and it then names nothing.
const LONGEST_TEXT: usize = 250;

/// A key of the index: a byte for its kind, and then its value. These bytes are stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(SmallVec<[u8; 32]>);

impl Term {
    fn new(kind: u8, value: &[u8]) -> Self {
        let mut bytes = SmallVec::from_slice(&[kind]);
        bytes.extend_from_slice(value);
        Self(bytes)
    }

    pub fn tag(key: &TagKey) -> Self {
        Self::new(b'k', key.packed().bytes())
    }

    /// For a GTIN of 14 digits.
    pub fn gtin(gtin: &str) -> Self {
        Self::new(b'g', &gtin.parse::<u64>().unwrap_or(0).to_be_bytes()[2..])
    }

    /// A place or a portal.
    pub fn spot(name: &str) -> Self {
        Self::new(b's', name.as_bytes())
    }

    pub fn load(name: &str) -> Self {
        Self::new(b'l', name.as_bytes())
    }

    pub fn rule(name: &str) -> Self {
        Self::new(b'r', name.as_bytes())
    }

    pub fn severity(severity: Severity) -> Self {
        Self::new(b'v', severity.word().as_bytes())
    }

    pub fn event(word: &str) -> Self {
        Self::new(b'e', word.as_bytes())
    }

    /// Any of these finds the records of a type. Events have only their own word.
    pub fn of_type(kind: RecordType) -> Vec<Self> {
        match kind {
            RecordType::Event => (tagwarden_site::rule::recorded_events())
                .map(|it| Self::event(&it))
                .collect(),
            kind => vec![Self::new(b't', kind.word().as_bytes())],
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Each once. They follow from the record alone, so they can be found again to delete them.
    pub(crate) fn all_of(body: &Body) -> Vec<Self> {
        let mut terms = Terms(match (body, body.record_type()) {
            (Body::Event(event), RecordType::Event) => vec![Self::event(event.fact.word())],
            (_, kind) => Self::of_type(kind),
        });
        match body {
            Body::Read { read, .. } => terms.add_tag(&read.epc),
            Body::Event(event) => terms.add_event(event),
            Body::Detection(detection) => {
                terms.0.push(Self::rule(&detection.rule));
                terms.0.extend(detection.severity.map(Self::severity));
                (detection.bindings.iter()).for_each(|(name, value)| terms.add_field(name, value));
                detection
                    .evidence
                    .iter()
                    .take(MOST_TAGS)
                    .for_each(|it| terms.add_event(it));
            }
            Body::Verdict(verdict) => {
                terms
                    .0
                    .extend([Self::load(&verdict.load), Self::spot(&verdict.at)]);
                let aboard = verdict.extra.iter().chain(&verdict.loaded);
                aboard.take(MOST_TAGS).for_each(|it| terms.add_tag(it));
                for entry in verdict.missing.iter().take(MOST_TAGS) {
                    terms.add_list_entry(entry);
                }
            }
            Body::Late(late) => match &late.what {
                Straggler::Read { read, .. } => terms.add_tag(&read.epc),
                Straggler::Event(event) => terms.add_event(event),
            },
            Body::Report(_) | Body::Health(_) | Body::Relay(_) => {}
        }
        terms.0.sort_unstable();
        terms.0.dedup();
        terms.0
    }
}

struct Terms(Vec<Term>);

impl Terms {
    fn add_tag(&mut self, epc: &Epc) {
        self.0.push(Term::tag(&epc.key()));
        self.0.extend(epc.gtin().as_deref().map(Term::gtin));
    }

    fn add_event(&mut self, event: &Event) {
        self.0.extend(event.fact.spot().map(|it| Term::spot(it)));
        event.fact.tag().inspect(|it| self.add_tag(it));
        match &event.fact {
            Fact::Pair { other, .. } => self.add_tag(other),
            Fact::Encoded(encoded) => self.add_tag(&encoded.old_epc),
            Fact::Judged { load, .. } => self.0.extend(load.as_deref().map(Term::load)),
            Fact::Outside(told) => {
                let fields = told.fields().take(MOST_TAGS);
                fields.for_each(|(name, value)| self.add_field(name, value));
            }
            _ => {}
        }
    }

    /// A tag, or a quantity of a product, as JSON.
    fn add_list_entry(&mut self, entry: &str) {
        let Ok(serde_json::Value::Object(line)) = entry.parse() else {
            return self.add_field("", entry.trim_matches('"'));
        };
        let member = |name| line.iter().find(|it| it.0.eq_ignore_ascii_case(name));
        let gtin = member("gtin").or_else(|| member("epcClass"));
        let gtin = gtin.and_then(|it| parse_product(it.1.to_string().trim_matches('"')).ok());
        self.0.extend(gtin.as_deref().map(Term::gtin));
    }

    /// Any short number would pass for hex, so a value counts as a tag only from 64 bits.
    fn add_field(&mut self, name: &str, value: &str) {
        if name == "load" && value.len() <= LONGEST_TEXT {
            self.0.push(Term::load(value));
        }
        if (16..=LONGEST_TEXT).contains(&value.len())
            && let Ok(tag) = Identifier::parse(value)
        {
            self.0.push(Term::tag(&tag.key()));
            self.0.extend(tag.gtin().as_deref().map(Term::gtin));
        }
    }
}
