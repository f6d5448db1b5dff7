//! ALE specifications as their authors wrote them. The `site` crate checks what they mean.
//!
//! The field names are the keys of the configuration and of the JSON routes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Name, Span, schema, worded};

/// An ECSpec: where to look, when a cycle begins and ends, and what to say about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = AleSpec)]
pub struct Spec {
    #[schema(value_type = Vec<String>, required = true)]
    pub readers: Vec<Name>,
    #[serde(with = "duration")]
    #[schema(schema_with = schema::duration)]
    pub duration: Option<Span>,
    #[serde(with = "duration")]
    #[schema(schema_with = schema::duration)]
    pub repeat_period: Option<Span>,
    #[serde(with = "duration")]
    #[schema(schema_with = schema::duration)]
    pub stable_set: Option<Span>,
    pub when_data_available: bool,
    pub start_triggers: Vec<String>,
    pub stop_triggers: Vec<String>,
    /// Repeat the specification in every ECReports document.
    pub include_spec: bool,
    #[schema(required = true)]
    pub reports: Vec<ReportSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = AleReportSpec)]
pub struct ReportSpec {
    /// A report without a name goes by that of its set.
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    pub set: TagSet,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// A tag must pass every one, as well as `include` and `exclude`.
    pub filters: Vec<FilterSpec>,
    /// Group patterns, or [`ReportSpec::BY_GTIN`] alone.
    #[serde(deserialize_with = "one_or_more")]
    #[schema(schema_with = schema::group_by)]
    pub group_by: Vec<String>,
    #[schema(value_type = Option<String>)]
    pub group_field: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub group_datatype: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub group_format: Option<Name>,
    pub report_if_empty: bool,
    pub report_only_on_change: bool,
    pub output: Vec<Detail>,
    pub fields: Vec<FieldSpec>,
}

impl ReportSpec {
    pub const BY_GTIN: &str = "gtin";

    pub fn name(&self) -> Name {
        let word = super::Worded::word(self.set);
        self.name.clone().unwrap_or(Name::new(word))
    }
}

/// The defaults of TOML and JSON. XML has those of the standard.
impl Default for ReportSpec {
    fn default() -> Self {
        Self {
            name: None,
            set: TagSet::Current,
            include: Vec::new(),
            exclude: Vec::new(),
            filters: Vec::new(),
            group_by: Vec::new(),
            group_field: None,
            group_datatype: None,
            group_format: None,
            report_if_empty: true,
            report_only_on_change: false,
            output: vec![Detail::Epc, Detail::Count],
            fields: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = AleFilterSpec)]
pub struct FilterSpec {
    /// The EPC, unless another is named.
    #[schema(value_type = Option<String>)]
    pub field: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub datatype: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub format: Option<Name>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

/// A field to show for each member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = AleFieldSpec)]
pub struct FieldSpec {
    #[schema(value_type = String, required = true)]
    pub field: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub datatype: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub format: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    pub include_spec: bool,
}

impl FieldSpec {
    pub fn name(&self) -> &Name {
        self.name.as_ref().unwrap_or(&self.field)
    }
}

worded! {
    pub enum TagSet {
        Current = "current",
        Additions = "additions",
        Deletions = "deletions",
    }
}

worded! {
    /// Something that a report says about a group or its members.
    pub enum Detail {
        Epc = "epc",
        Tag = "tag",
        RawHex = "raw_hex",
        RawDecimal = "raw_decimal",
        Count = "count",
        Times = "times",
    }
}

/// Names for parts of a tag's memory, which other specifications can then use.
#[derive(Clone, Debug, PartialEq)]
pub enum TmSpec {
    Fixed(Vec<FixedField>),
    Variable(Vec<VariableField>),
}

impl TmSpec {
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Fixed(fields) => fields.iter().map(|it| &it.name).collect(),
            Self::Variable(fields) => fields.iter().map(|it| &it.name).collect(),
        }
    }
}

/// Its length and offset are in bits.
#[derive(Clone, Debug, PartialEq)]
pub struct FixedField {
    pub name: Name,
    pub bank: u32,
    pub length: u32,
    pub offset: u32,
    pub datatype: Name,
    pub format: Name,
}

/// An ISO 15962 data set.
#[derive(Clone, Debug, PartialEq)]
pub struct VariableField {
    pub name: Name,
    pub bank: u32,
    pub oid: Name,
}

/// A composite logical reader, with ALE's tag smoothing if any of its four settings is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogicalReader {
    #[schema(value_type = Vec<String>)]
    pub readers: Vec<Name>,
    pub smoothing: Smoothing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Smoothing {
    pub observed_count: Option<u32>,
    #[serde(with = "duration")]
    #[schema(schema_with = schema::duration)]
    pub observed_time: Option<Span>,
    #[serde(with = "duration")]
    #[schema(schema_with = schema::duration)]
    pub glimpsed_timeout: Option<Span>,
    #[serde(with = "duration")]
    #[schema(schema_with = schema::duration)]
    pub lost_timeout: Option<Span>,
}

/// Text such as `2s` in JSON, and microseconds when stored.
mod duration {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Span;

    pub fn serialize<S: Serializer>(span: &Option<Span>, to: S) -> Result<S::Ok, S::Error> {
        span.map(|span| span.to_string()).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Span>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        text.map(|text| text.parse().map_err(Error::custom))
            .transpose()
    }
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text, or a list of text")]
    enum Written {
        One(String),
        More(Vec<String>),
    }

    Ok(match Written::deserialize(from)? {
        Written::One(text) => vec![text],
        Written::More(texts) => texts,
    })
}
