//! A tag as a person names it: in any standard form, by its label, or by the last digits on it.

use tagwarden_epc::{self as epc, Encoding, Epc, Identifier, TagKey, parse_gtin};
use tagwarden_history::{self as history, Reader, Term};
use tagwarden_model::{Body, Event, Fact, Record, Straggler};
use tagwarden_site::Catalog;

/// Recognises the tags that a person has named, in EPCs and in records.
#[derive(Clone, Default)]
pub struct TagMatcher {
    identities: Vec<(Identifier, TagKey)>,
    /// Upper-case hex digits, when there are too few to be an ordinary EPC.
    ending: Option<String>,
    /// Any tag of these products.
    gtins: Vec<String>,
}

impl TagMatcher {
    /// More tags than this are too many to choose from.
    pub const MOST: usize = 100;

    pub fn new(text: &str, catalog: &Catalog) -> Result<Self, epc::Error> {
        /// Fewer digits match too much, and 18 are an SSCC.
        const ENDING_DIGITS: std::ops::Range<usize> = 3..18;

        let text = text.trim();
        let mut matcher = Self::by_name(text, catalog);
        if !matcher.identities.is_empty() || !matcher.gtins.is_empty() {
            return Ok(matcher);
        }
        let is_ending =
            ENDING_DIGITS.contains(&text.len()) && text.bytes().all(|c| c.is_ascii_hexdigit());
        matcher.ending = is_ending.then(|| text.to_ascii_uppercase());
        matcher
            .gtins
            .extend(parse_gtin(text.strip_prefix("GTIN").unwrap_or(text)));
        match Identifier::parse(text) {
            Ok(identifier) => matcher.add(identifier),
            Err(error) if !is_ending && matcher.gtins.is_empty() => return Err(error),
            Err(_) => {}
        }
        Ok(matcher)
    }

    /// For the name of a thing or a product, or a product's with `#` and a serial.
    fn by_name(text: &str, catalog: &Catalog) -> Self {
        let named = |name: &str| {
            let name = name.trim().to_lowercase();
            move |(_, other): &(&str, &str)| {
                other.chars().flat_map(char::to_lowercase).eq(name.chars())
            }
        };
        let mut matcher = Self {
            gtins: catalog
                .products()
                .filter(named(text))
                .map(|it| it.0.into())
                .collect(),
            ..Self::default()
        };
        let things = catalog
            .assets()
            .filter(named(text))
            .map(|it| it.0.to_owned());
        let serials = text
            .rsplit_once('#')
            .into_iter()
            .flat_map(|(name, serial)| {
                catalog
                    .products()
                    .filter(named(name))
                    .map(move |(gtin, _)| format!("(01){gtin}(21){serial}"))
            });
        things
            .chain(serials)
            .flat_map(|it| Identifier::parse(&it))
            .for_each(|it| matcher.add(it));
        matcher
    }

    pub fn exactly(epc: &Epc) -> Self {
        let identity = Identifier::parse(&epc.uri()).map(|identifier| (identifier, epc.key()));
        Self {
            identities: identity.into_iter().collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, identifier: Identifier) {
        let scanned = identifier.other_reading().filter(|it| it.epc().is_none());
        self.identities
            .extend(scanned.map(|it| (it.clone(), it.key())));
        let key = identifier.key();
        self.identities.push((identifier, key));
    }

    pub fn is(&self, epc: &Epc) -> bool {
        self.is_exactly(epc)
            || self
                .ending
                .as_ref()
                .is_some_and(|it| epc.printed().ends_with(it))
            || !self.gtins.is_empty() && epc.gtin().is_some_and(|it| self.gtins.contains(&it))
    }

    /// By its identity or the end of its hex, which go before the looser ways.
    pub fn is_exactly(&self, epc: &Epc) -> bool {
        self.identities.iter().any(|(_, key)| *key == epc.key())
            || self
                .ending
                .as_ref()
                .is_some_and(|it| epc.to_string().ends_with(it))
    }

    /// The tag's bits, if they were given.
    pub fn bits(&self) -> Option<Epc> {
        match &self.identities[..] {
            [(identifier, _)] => identifier.epc(),
            _ => None,
        }
    }

    /// The bits that a tag of this identity is likely to hold. An identity leaves open the filter
    /// value, and often the length of the company prefix.
    pub fn encodings(&self) -> Vec<Epc> {
        let lengths = [None].into_iter().chain((6..=12).map(Some));
        let choices = lengths.flat_map(|company_digits| {
            (0..8).map(move |filter| Encoding {
                scheme: None,
                filter: Some(filter),
                company_digits,
            })
        });
        let mut encodings = Vec::new();
        for (identifier, _) in self.identities.iter().take(Self::MOST) {
            encodings.extend(identifier.epc());
            encodings.extend(choices.clone().filter_map(|it| identifier.encode(it).ok()));
        }
        encodings
    }

    /// The tags that the history knows of and that are meant, up to one more than [`Self::MOST`].
    pub fn tags_in(&self, history: &Reader) -> Result<Vec<Epc>, history::Error> {
        let mut tags = history.known_tags(self.encodings())?;
        if self.ending.is_some() || !self.gtins.is_empty() {
            tags.extend(self.with_ending(history, &self.gtins)?);
        }
        Ok(tags)
    }

    /// Any of these finds its records in the history. `None` if too many tags have its ending.
    pub fn terms(&self, history: &Reader) -> Result<Option<Vec<Term>>, history::Error> {
        let ending = self.ending.as_ref().map(|_| self.with_ending(history, &[]));
        let ending = ending.transpose()?.unwrap_or_default();
        let keys =
            (self.identities.iter().map(|(_, key)| key.clone())).chain(ending.iter().map(Epc::key));
        let terms = keys
            .map(|it| Term::tag(&it))
            .chain(self.gtins.iter().map(|it| Term::gtin(it)));
        Ok((ending.len() <= Self::MOST).then(|| terms.collect()))
    }

    fn with_ending(&self, history: &Reader, or_of: &[String]) -> Result<Vec<Epc>, history::Error> {
        history.tags_like(self.ending.as_deref(), or_of, Self::MOST + 1)
    }

    pub fn appears_in(&self, record: &Record) -> bool {
        match &record.body {
            Body::Read { read, .. } => self.is(&read.epc),
            Body::Event(event) => self.takes_part_in(event),
            Body::Detection(detection) => {
                detection
                    .bindings
                    .iter()
                    .any(|(_, value)| self.is_named_by(value))
                    || detection
                        .evidence
                        .iter()
                        .any(|event| self.takes_part_in(event))
            }
            Body::Report(report) => {
                let groups = report.reports.iter().flat_map(|set| &set.groups);
                groups
                    .flat_map(|group| &group.members)
                    .any(|epc| self.is(epc))
            }
            Body::Verdict(verdict) => {
                verdict
                    .extra
                    .iter()
                    .chain(&verdict.loaded)
                    .any(|epc| self.is(epc))
                    || verdict.missing.iter().any(|it| self.is_listed_as(it))
            }
            Body::Late(late) => match &late.what {
                Straggler::Read { read, .. } => self.is(&read.epc),
                Straggler::Event(event) => self.takes_part_in(event),
            },
            Body::Health(_) | Body::Relay(_) => false,
        }
    }

    /// For an entry of a load's list, as JSON.
    pub fn is_listed_as(&self, entry: &str) -> bool {
        let entry = entry.trim_matches('"');
        self.is_named_by(entry) || self.ending.as_ref().is_some_and(|it| entry.ends_with(it))
    }

    fn takes_part_in(&self, event: &Event) -> bool {
        match &event.fact {
            Fact::Pair { tag, other, .. } => self.is(tag) || self.is(other),
            Fact::Encoded(it) => it.epc.iter().chain([&it.old_epc]).any(|tag| self.is(tag)),
            Fact::Outside(logged) => logged.values().iter().any(|value| self.is_named_by(value)),
            fact => fact.tag().is_some_and(|tag| self.is(tag)),
        }
    }

    fn is_named_by(&self, text: &str) -> bool {
        let has_key = |key: &TagKey| Identifier::parse(text).is_ok_and(|id| id.key() == *key);
        self.identities.iter().any(|(_, key)| has_key(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_finds_the_tag_and_no_other() {
        let pallet: Epc = "3154257BF4499602D2000000".parse().unwrap();
        let other: Epc = "3154257BF4499602D3000000".parse().unwrap();
        for text in [
            "3154257bf4499602d2000000",
            "urn:epc:id:sscc:0614141.1234567890",
            "(00)106141412345678908",
            " 106141412345678908 ",
        ] {
            let wanted: TagMatcher = TagMatcher::new(text, &Catalog::default()).unwrap();
            assert!(wanted.is(&pallet) && !wanted.is(&other), "{text}");
            assert!(wanted.encodings().contains(&pallet), "{text}");
        }
        for ending in ["2d2000000", "678908"] {
            let wanted = TagMatcher::new(ending, &Catalog::default()).unwrap();
            assert!(wanted.is(&pallet) && !wanted.is(&other), "{ending}");
        }
        assert!(TagMatcher::new("my pallet", &Catalog::default()).is_err());
    }
}
