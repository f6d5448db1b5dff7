//! A tag as a person names it: in any standard form, or by the last digits on its label.

use std::str::FromStr;

use tagwarden_epc::{self as epc, Encoding, Epc, Identifier, TagKey};
use tagwarden_model::{Body, Event, Fact, Record, Straggler};

/// Recognises the tag that a person has named, in EPCs and in records.
pub struct TagMatcher {
    identity: Option<(Identifier, TagKey)>,
    /// Upper-case hex digits, when there are too few to be an ordinary EPC.
    ending: Option<String>,
}

impl FromStr for TagMatcher {
    type Err = epc::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        /// Fewer digits match too much, and 18 are an SSCC.
        const ENDING_DIGITS: std::ops::Range<usize> = 3..18;

        let text = text.trim();
        let is_ending =
            ENDING_DIGITS.contains(&text.len()) && text.bytes().all(|c| c.is_ascii_hexdigit());
        let identifier = match Identifier::parse(text) {
            Err(error) if !is_ending => return Err(error),
            parsed => parsed.ok(),
        };
        Ok(Self {
            identity: identifier.map(|identifier| (identifier.clone(), identifier.key())),
            ending: is_ending.then(|| text.to_ascii_uppercase()),
        })
    }
}

impl TagMatcher {
    pub fn exactly(epc: &Epc) -> Self {
        let identifier = Identifier::parse(&epc.uri()).ok();
        Self {
            identity: identifier.map(|identifier| (identifier, epc.key())),
            ending: None,
        }
    }

    pub fn is(&self, epc: &Epc) -> bool {
        let ends_so = |ending: &String| epc.to_string().ends_with(ending);
        self.identity
            .as_ref()
            .is_some_and(|(_, key)| *key == epc.key())
            || self.ending.as_ref().is_some_and(ends_so)
    }

    /// The bits that a tag of this identity is likely to hold. An identity leaves open the filter
    /// value, and often the length of the company prefix.
    pub fn encodings(&self) -> Vec<Epc> {
        let Some((identifier, _)) = &self.identity else {
            return Vec::new();
        };
        let lengths = [None].into_iter().chain((6..=12).map(Some));
        let choices = lengths.flat_map(|company_digits| {
            (0..8).map(move |filter| Encoding {
                scheme: None,
                filter: Some(filter),
                company_digits,
            })
        });
        let encoded = choices.filter_map(|encoding| identifier.encode(encoding).ok());
        identifier.epc().into_iter().chain(encoded).collect()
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
            Body::Verdict(verdict) => verdict.extra.iter().any(|epc| self.is(epc)),
            Body::Late(late) => match &late.what {
                Straggler::Read { read, .. } => self.is(&read.epc),
                Straggler::Event(event) => self.takes_part_in(event),
            },
            Body::Health(_) | Body::Relay(_) => false,
        }
    }

    fn takes_part_in(&self, event: &Event) -> bool {
        match &event.fact {
            Fact::Pair { tag, other, .. } => self.is(tag) || self.is(other),
            Fact::Outside(logged) => logged
                .fields()
                .iter()
                .any(|(_, value)| self.is_named_by(value)),
            fact => fact.tag().is_some_and(|tag| self.is(tag)),
        }
    }

    fn is_named_by(&self, text: &str) -> bool {
        let has_key = |key: &TagKey| Identifier::parse(text).is_ok_and(|id| id.key() == *key);
        self.identity.as_ref().is_some_and(|(_, key)| has_key(key))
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
            let wanted: TagMatcher = text.parse().unwrap();
            assert!(wanted.is(&pallet) && !wanted.is(&other), "{text}");
            assert!(wanted.encodings().contains(&pallet), "{text}");
        }
        let ending: TagMatcher = "2d2000000".parse().unwrap();
        assert!(ending.is(&pallet) && !ending.is(&other));
        assert!("my pallet".parse::<TagMatcher>().is_err());
    }
}
