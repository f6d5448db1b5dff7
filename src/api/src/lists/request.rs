//! What a request for a list asks: its filters, its form and its page.

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tagwarden_model::Time;
use tagwarden_model::text::{Printable, suggestion};
use xxhash_rust::xxh3::xxh3_64;

use crate::Failure;

const USUAL_LIMIT: usize = 100;
const LARGEST_LIMIT: usize = 10_000;

/// A query's names and values, in their order.
pub struct Parameters(pub Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        Ok(Self(Query::try_from_uri(&parts.uri)?.0))
    }
}

impl Parameters {
    /// Takes out a parameter that may be given once.
    pub fn take(&mut self, name: &str) -> Result<Option<String>, String> {
        let mut values = self.0.extract_if(.., |it| it.0 == name).map(|it| it.1);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(format!("`{name}` is given twice")),
        }
    }

    /// Takes out the size of a page. A page may be smaller than was asked.
    pub fn take_limit(&mut self, name: &str) -> Result<Option<usize>, String> {
        match self.take(name)?.map(|it| it.parse::<usize>()) {
            None => Ok(None),
            Some(Ok(limit @ 1..)) => Ok(Some(limit.min(LARGEST_LIMIT))),
            Some(_) => Err(format!("`{name}` is a whole number from 1")),
        }
    }
}

/// A query and how far it has got. As text it is a cursor, which needs nothing else beside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cursor {
    list: String,
    pub filters: Vec<(String, String)>,
    /// When the first page was asked for, which `today` and `4h` go by.
    pub now: Time,
    position: Option<Value>,
}

impl Cursor {
    /// At the start of the `list`, or where the cursor that was `given` says.
    pub fn new(
        list: &str,
        mut filters: Vec<(String, String)>,
        given: Option<&str>,
    ) -> Result<Self, String> {
        filters.sort();
        let Some(given) = given else {
            let now = tagwarden_system::clock::now();
            return Ok(Self {
                list: list.into(),
                filters,
                now,
                position: None,
            });
        };
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(given).unwrap_or_default();
        let whole = bytes
            .split_first_chunk()
            .filter(|(check, json)| **check == checksum(json));
        let cursor: Self = (whole.and_then(|(_, json)| serde_json::from_slice(json).ok()))
            .ok_or("the cursor is not one that was given; send it exactly as it came")?;
        match cursor.list == list && filters.iter().all(|it| cursor.filters.contains(it)) {
            true => Ok(cursor),
            false => Err(
                "the cursor belongs to another query; send it alone, or with the same filters"
                    .into(),
            ),
        }
    }

    pub fn position<P: DeserializeOwned>(&self) -> Result<Option<P>, String> {
        let position = self
            .position
            .clone()
            .map(serde_json::from_value)
            .transpose();
        position.map_err(|_| "the cursor is from another version of tagwarden; start again".into())
    }

    /// The text that goes on from `position`.
    pub fn at(&self, position: &impl Serialize) -> String {
        let moved = Self {
            position: Some(serde_json::json!(position)),
            ..self.clone()
        };
        let json = serde_json::json!(moved).to_string();
        BASE64_URL_SAFE_NO_PAD.encode([&checksum(json.as_bytes()), json.as_bytes()].concat())
    }

    /// Gives each filter to `take`, whose error follows the filter's name and value. `all` are the
    /// names that it takes.
    pub fn each_filter(
        &self,
        all: &[&str],
        mut take: impl FnMut(&str, &str) -> Result<(), String>,
    ) -> Result<(), Failure> {
        for (name, value) in &self.filters {
            let others = ["limit", "cursor", "format"];
            known("parameter", name, all.iter().copied().chain(others))
                .map_err(Failure::bad_request)?;
            let shown = Printable(&value[..value.floor_char_boundary(80)]);
            (take(name, value.trim()))
                .map_err(|cause| Failure::bad_request(format!("{name}={shown}: {cause}")))?;
        }
        Ok(())
    }
}

fn checksum(json: &[u8]) -> [u8; 4] {
    (xxh3_64(json) as u32).to_le_bytes()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// One page.
    Json,
    /// All of it.
    Csv,
    /// All of it as a table, whose wording may change.
    Text,
}

pub struct Request {
    pub cursor: Cursor,
    pub form: Form,
    pub limit: Option<usize>,
}

impl Request {
    pub fn new(list: &str, mut parameters: Parameters) -> Result<Self, Failure> {
        let read = move || {
            let form = match parameters.take("format")?.as_deref() {
                None | Some("json") => Form::Json,
                Some("csv") => Form::Csv,
                Some("text") => Form::Text,
                Some(_) => return Err("`format` is `json`, `csv` or `text`".to_owned()),
            };
            let (limit, given) = (parameters.take_limit("limit")?, parameters.take("cursor")?);
            let limit = limit
                .or((form == Form::Json).then_some(USUAL_LIMIT))
                .filter(|_| form != Form::Csv);
            Ok(Self {
                cursor: Cursor::new(list, parameters.0, given.as_deref())?,
                form,
                limit,
            })
        };
        read().map_err(Failure::bad_request)
    }
}

/// Refuses a `word` that is none of `all`, with advice.
pub fn known<'a>(
    kind: &str,
    word: &str,
    all: impl IntoIterator<Item = &'a str>,
) -> Result<(), String> {
    let all: Vec<&str> = all.into_iter().collect();
    if all.contains(&word) {
        return Ok(());
    }
    let advice = suggestion(word, all).unwrap_or("the site has none".into());
    Err(format!("unknown {kind} `{word}`; {advice}"))
}

/// For a filter that has no alternatives.
pub fn set_once<T>(slot: &mut Option<T>, value: T) -> Result<(), String> {
    slot.replace(value)
        .map_or(Ok(()), |_| Err("it is given twice".into()))
}
