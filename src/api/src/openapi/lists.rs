//! The parameters and answers of the routes that give lists.

#![expect(dead_code, reason = "these types are only described, never made")]

use std::collections::BTreeMap;

use serde_json::Value;
use tagwarden_model::RecordType;
use utoipa::{IntoParams, ToSchema};

use super::schemas::{Record, Time};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items on a page: 100 by default, and never more than 10,000.
    limit: Option<usize>,
    /// The `next` of the page before. It holds the filters.
    cursor: Option<String>,
    /// `json` for a page; `csv` or `text` for all of it.
    format: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StockFilters {
    /// With the places within it.
    place: Option<Vec<String>>,
    class: Option<Vec<String>>,
    gtin: Option<Vec<String>>,
    /// Only what has been in its place for this long, like `4h`.
    older_than: Option<String>,
    /// `gtin`, `place` or `class`.
    group_by: Option<String>,
    /// A past time: RFC 3339, a time in the site's zone, `today`, or a duration before now.
    at: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryFilters {
    /// A tag in any form, a label, or a GTIN.
    epc: Option<Vec<String>>,
    r#type: Option<Vec<RecordType>>,
    event: Option<Vec<String>>,
    rule: Option<Vec<String>>,
    severity: Option<Vec<tagwarden_model::Severity>>,
    /// With the places within it.
    place: Option<Vec<String>>,
    portal: Option<Vec<String>>,
    load: Option<Vec<String>>,
    /// RFC 3339, a time in the site's zone, `today`, or a duration before now.
    from: Option<String>,
    /// Up to, but not at, this time.
    to: Option<String>,
    /// Which come first: the `oldest` or the `newest`.
    order: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LoadFilters {
    /// `open` or `closed`.
    state: Option<String>,
    /// Only closed loads that were right, or wrong.
    ok: Option<bool>,
    /// A portal or a gated place.
    at: Option<Vec<String>>,
    load: Option<Vec<String>>,
    /// Bounds the time of the close. An open load counts as closing now.
    from: Option<String>,
    to: Option<String>,
}

#[derive(ToSchema)]
pub struct StockPage {
    items: Vec<StockLine>,
    next: Option<String>,
}

#[derive(serde::Serialize, ToSchema)]
#[serde(untagged)]
pub enum StockLine {
    Tag(StockItem),
    Group(StockGroup),
}

#[derive(serde::Serialize, ToSchema)]
pub struct StockItem {
    epc: String,
    uri: String,
    label: String,
    gtin: Option<String>,
    serial: Option<String>,
    class: Option<String>,
    place: String,
    #[schema(format = DateTime)]
    since: String,
    #[schema(format = DateTime)]
    last_seen: Option<String>,
    container: Option<String>,
    container_label: Option<String>,
    attributes: BTreeMap<String, String>,
}

#[derive(serde::Serialize, ToSchema)]
pub struct StockGroup {
    gtin: Option<String>,
    place: Option<String>,
    class: Option<String>,
    label: Option<String>,
    count: u64,
    #[schema(format = DateTime)]
    oldest: String,
    /// How many have been in their place for `1h`, `4h` and `24h`.
    older_than: BTreeMap<String, u64>,
}

#[derive(ToSchema)]
pub struct HistoryPage {
    items: Vec<Record>,
    next: Option<String>,
    /// The label of each tag and product, by the text that stands for it in the items.
    labels: BTreeMap<String, String>,
    /// Says so if a filter asks for records that are not kept.
    note: Option<String>,
}

#[derive(ToSchema)]
pub struct LoadPage {
    items: Vec<Load>,
    next: Option<String>,
}

#[derive(ToSchema)]
#[schema(as = LoadDetails)]
pub struct Load {
    load: String,
    at: String,
    /// `open` or `closed`.
    state: String,
    ok: Option<bool>,
    start: Time,
    #[schema(nullable = false)]
    end: Option<Time>,
    expected: u64,
    loaded: Vec<String>,
    /// Entries of its list, as they were sent.
    missing: Vec<Value>,
    extra: Vec<String>,
    uncertain: Option<bool>,
    labels: BTreeMap<String, String>,
}
