//! The shapes of the JSON that is read or written without serde, and so has no type to derive a
//! schema from.

#![expect(dead_code, reason = "these types are only described, never made")]

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use tagwarden_model::{Condition, RecordType};
use utoipa::ToSchema;

/// RFC 3339, in UTC.
#[derive(ToSchema)]
#[schema(format = DateTime)]
pub struct Time(String);

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum TextOrNumber {
    Text(String),
    Number(f64),
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum OutsideEvents {
    One(OutsideEvent),
    Many(Vec<OutsideEvent>),
}

/// Every other member is a field of the event.
#[derive(Serialize, ToSchema)]
pub struct OutsideEvent {
    /// The name that rules use.
    event: String,
    /// RFC 3339, or Unix time in s, ms or µs. Default: its arrival.
    #[schema(nullable = false)]
    time: Option<TextOrNumber>,
    /// Makes a retry harmless.
    #[schema(nullable = false)]
    id: Option<TextOrNumber>,
    #[serde(flatten)]
    fields: BTreeMap<String, Value>,
}

/// docs/records.md gives each type's fields.
#[derive(Serialize, ToSchema)]
pub struct Record {
    r#type: RecordType,
    id: String,
    #[serde(flatten)]
    fields: BTreeMap<String, Value>,
}

#[derive(ToSchema)]
pub struct Tag {
    epc: String,
    uri: String,
    label: String,
    class: Option<String>,
    attributes: BTreeMap<String, String>,
    /// Its last passage, if it is in no place.
    #[schema(nullable = false)]
    left: Option<TagDeparture>,
    element_string: Option<String>,
    place: Option<String>,
    #[schema(nullable = false)]
    since: Option<Time>,
    container: Option<String>,
    contents: Vec<String>,
    #[schema(nullable = false)]
    last_read: Option<Time>,
    reasons: Vec<TagReason>,
    antennas: Vec<TagAntenna>,
    reads: Vec<TagRead>,
    records: Vec<Record>,
    /// The label of each tag that is named, by its URI.
    labels: BTreeMap<String, String>,
    /// In hex, as last read.
    tid: Option<String>,
    /// The first word of `tid`, unless that is 0.
    tid_word: Option<u16>,
    user: Option<String>,
    user_word: Option<u16>,
    /// The tags that have this EPC, if there are several.
    duplicates: Option<Vec<TagDuplicate>>,
}

#[derive(ToSchema)]
pub struct TagDuplicate {
    tid: String,
    reader: String,
    antenna: u16,
}

#[derive(ToSchema)]
pub struct TagDeparture {
    time: Time,
    portal: String,
    load: Option<String>,
}

#[derive(ToSchema)]
pub struct TagReason {
    time: Time,
    reason: String,
}

#[derive(ToSchema)]
pub struct TagAntenna {
    reader: String,
    antenna: u16,
    serves: Vec<String>,
}

#[derive(ToSchema)]
pub struct TagRead {
    time: Time,
    reader: String,
    antenna: u16,
    /// dBm
    rssi: Option<f64>,
}

#[derive(ToSchema)]
pub struct AleReport {
    spec: String,
    start: Time,
    end: Time,
    initiation: Condition,
    initiation_trigger: Option<String>,
    termination: Condition,
    termination_trigger: Option<String>,
    uncertain: Option<bool>,
    reports: Vec<AleReportSet>,
}

#[derive(ToSchema)]
pub struct AleReportSet {
    name: String,
    groups: Vec<AleGroup>,
}

#[derive(ToSchema)]
pub struct AleGroup {
    name: Option<String>,
    count: usize,
    members: Option<Vec<AleMember>>,
}

#[derive(ToSchema)]
pub struct AleMember {
    epc: String,
    uri: String,
    tag_uri: Option<String>,
    raw_hex: Option<String>,
    raw_decimal: Option<String>,
    #[schema(nullable = false)]
    first_seen: Option<Time>,
    #[schema(nullable = false)]
    last_seen: Option<Time>,
    fields: Option<BTreeMap<String, String>>,
}
