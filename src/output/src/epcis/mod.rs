//! Records as EPCIS 2.0 JSON-LD documents, as `docs/epcis.md` describes them.
//!
//! A document depends on nothing but the site and its records, so one that is sent again is the
//! same to the byte.

mod event;
mod query;
#[cfg(test)]
mod tests;

use tagwarden_model::json::{ToJson, Written, array, object};
use tagwarden_model::{Record, Time};
use tagwarden_site::{Identifiers, Site};

use event::EpcisEvent;
pub use query::Query;

pub const MEDIA_TYPE: &str = "application/ld+json";

/// GS1's terms, and the namespace of the fields that are tagwarden's own.
const CONTEXT: &str = r#"["https://ref.gs1.org/standards/epcis/2.0.0/epcis-context.jsonld",{"tagwarden":"urn:tagwarden:epcis:"}]"#;

/// Whether `record` gives an EPCIS event.
pub fn describes(site: &Site, record: &Record) -> bool {
    EpcisEvent::of(site, record).is_some()
}

/// Appends one document, on one line, with an event for each record that gives one.
pub fn write_document<'a>(
    site: &'a Site,
    identifiers: Identifiers,
    records: impl IntoIterator<Item = &'a Record>,
    out: &mut Vec<u8>,
) {
    let events: Vec<_> = records
        .into_iter()
        .filter_map(|record| EpcisEvent::of(site, record))
        .map(|event| event.naming_by(identifiers))
        .collect();
    let created = events
        .iter()
        .map(|event| event.decided)
        .max()
        .unwrap_or_default();
    let events = array(&events, EpcisEvent::write_json);
    object(out, |json| {
        json.field("@context", &context())
            .field("type", "EPCISDocument")
            .field("schemaVersion", "2.0")
            .field("creationDate", &created)
            .field("epcisBody", &holding("eventList", &events));
    });
}

/// The answer to a query, made at `now`, for records with the times at which they were stored.
pub fn query_document<'a>(
    site: &'a Site,
    identifiers: Identifiers,
    records: impl IntoIterator<Item = (&'a Record, Time)>,
    next_page_token: Option<&str>,
    now: Time,
) -> Vec<u8> {
    let events = Vec::from_iter(records.into_iter().filter_map(|(record, stored)| {
        let mut event = EpcisEvent::of(site, record)?.naming_by(identifiers);
        event.recorded = Some(stored);
        Some(event)
    }));
    let results = Written(|out: &mut Vec<u8>| {
        object(out, |json| {
            json.field("queryName", "SimpleEventQuery").field(
                "resultsBody",
                &holding("eventList", array(&events, EpcisEvent::write_json)),
            );
        });
    });
    let mut out = Vec::new();
    object(&mut out, |json| {
        json.field("@context", &context())
            .field("type", "EPCISQueryDocument")
            .field("schemaVersion", "2.0")
            .field("creationDate", &now)
            .field("epcisBody", &holding("queryResults", &results))
            .optional("nextPageToken", next_page_token);
    });
    out
}

fn context() -> impl ToJson {
    Written(|out: &mut Vec<u8>| out.extend_from_slice(CONTEXT.as_bytes()))
}

/// An object with one member.
fn holding(key: &'static str, value: impl ToJson) -> impl ToJson {
    Written(move |out: &mut Vec<u8>| {
        object(out, |json| {
            json.field(key, &value);
        });
    })
}
