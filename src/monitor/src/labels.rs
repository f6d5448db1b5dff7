//! What people know the tags in an answer by.

use std::collections::BTreeMap;

use serde_json::Value;
use tagwarden_epc::{Encoding, Epc, Identifier, parse_product};
use tagwarden_model::json::{ToJson, object};
use tagwarden_model::{Body, Event, Fact, Record, Straggler};
use tagwarden_output::tag_in;
use tagwarden_site::Catalog;

/// No screen shows more of one record's tags than this.
const MOST_OF_A_RECORD: usize = 1000;

/// Each label under the text that stands for its tag or product in the answer.
pub struct Labels<'a> {
    catalog: &'a Catalog,
    labels: BTreeMap<String, String>,
}

/// An entry of a load's list.
pub struct ListEntry {
    /// The tag or the GTIN, as it was sent.
    pub sent: String,
    pub label: String,
    /// Absent for one tag.
    pub quantity: Option<u64>,
}

impl ListEntry {
    /// From its JSON in a verdict.
    pub fn of(json: &str, catalog: &Catalog) -> Self {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        let Ok(Value::Object(line)) = json.parse() else {
            let sent = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
            let tag = Identifier::parse(&sent).and_then(|it| it.encode(Encoding::default()));
            let label = tag.map(|epc| catalog.unique_label(&epc));
            return Self {
                label: label.unwrap_or_else(|_| sent.clone()),
                sent,
                quantity: None,
            };
        };
        let member = |name| {
            line.iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|it| it.1)
        };
        let sent = member("gtin").or(member("epcClass"));
        let sent = sent.map(text).unwrap_or_default();
        let label = match parse_product(&sent) {
            Ok(gtin) => catalog
                .product_name(&gtin)
                .map_or_else(|| format!("GTIN {gtin}"), String::from),
            Err(_) => "any tag".into(),
        };
        Self {
            sent,
            label,
            quantity: member("quantity").and_then(Value::as_u64),
        }
    }
}

impl std::fmt::Display for ListEntry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.quantity {
            Some(quantity) => write!(f, "{quantity} x {}", self.label),
            None => f.write_str(&self.label),
        }
    }
}

impl<'a> Labels<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            labels: BTreeMap::new(),
        }
    }

    pub fn add_tag(&mut self, epc: &Epc) {
        self.labels
            .entry(epc.uri())
            .or_insert_with(|| self.catalog.unique_label(epc));
    }

    pub fn add_list_entry(&mut self, json: &str) {
        let ListEntry { sent, label, .. } = ListEntry::of(json, self.catalog);
        self.labels.insert(sent, label);
    }

    pub fn add_record(&mut self, record: &Record) {
        match &record.body {
            Body::Read { read, .. } => self.add_tag(&read.epc),
            Body::Event(event) => self.add_event(event),
            Body::Detection(found) => {
                let tags = found.bindings.iter().filter_map(|(_, value)| tag_in(value));
                tags.for_each(|it| self.add_tag(&it));
                found
                    .evidence
                    .iter()
                    .take(MOST_OF_A_RECORD)
                    .for_each(|it| self.add_event(it));
            }
            Body::Verdict(verdict) => {
                verdict
                    .extra
                    .iter()
                    .take(MOST_OF_A_RECORD)
                    .for_each(|it| self.add_tag(it));
                verdict
                    .missing
                    .iter()
                    .take(MOST_OF_A_RECORD)
                    .for_each(|it| self.add_list_entry(it));
            }
            Body::Late(late) => match &late.what {
                Straggler::Read { read, .. } => self.add_tag(&read.epc),
                Straggler::Event(event) => self.add_event(event),
            },
            Body::Report(_) | Body::Health(_) | Body::Relay(_) => {}
        }
    }

    fn add_event(&mut self, event: &Event) {
        event.fact.tag().inspect(|it| self.add_tag(it));
        if let Fact::Pair { other, .. } = &event.fact {
            self.add_tag(other);
        }
    }
}

impl ToJson for Labels<'_> {
    fn write_json(&self, out: &mut Vec<u8>) {
        object(out, |json| {
            for (text, label) in &self.labels {
                json.entry(text, label);
            }
        });
    }
}
