//! `GET /search`: the tags, products and loads that some text may mean.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use tagwarden_engine::Engine;
use tagwarden_epc::Epc;
use tagwarden_history::{Search, Term};
use tagwarden_model::{Body, RecordType};
use tagwarden_monitor::TagMatcher;
use utoipa::{IntoParams, ToSchema};

use crate::{Context, Failure};

/// Of each kind.
const MOST_FOUND: usize = 20;

/// The engine's thread looks through open loads, and so goes no further than this.
const MOST_LOADS: usize = 200;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// A tag in any form, its last digits, part of a name in the catalogue, or a load's name.
    q: String,
}

#[derive(Serialize, ToSchema)]
pub struct Found {
    tags: Vec<FoundThing>,
    /// Whether more tags match than are listed.
    more_tags: bool,
    products: Vec<FoundThing>,
    loads: Vec<FoundLoad>,
}

#[derive(Serialize, ToSchema)]
pub struct FoundThing {
    /// What `/tag` takes for it, or its GTIN.
    id: String,
    label: String,
}

#[derive(Serialize, ToSchema)]
pub struct FoundLoad {
    load: String,
    at: String,
    /// It is `named` so, or it `expects` the tag, or it `left_without` it.
    because: &'static str,
}

/// Finds tags, products and loads.
#[utoipa::path(get, path = "/search", operation_id = "search", params(SearchQuery),
    responses((status = OK, description = "Up to 20 of each.", body = Found)))]
pub async fn get(
    State(context): State<Context>,
    query: Result<Query<SearchQuery>, QueryRejection>,
) -> Result<Json<Found>, Failure> {
    let (text, site) = (query?.q.trim().to_owned(), context.daemon.site());
    let wanted = TagMatcher::new(&text, &site.catalog).unwrap_or_default();
    let known = context.monitor.tags_meant(&wanted).await;
    let thing = |epc: &Epc| FoundThing {
        id: epc.to_string(),
        label: site.catalog.unique_label(epc),
    };
    let mut tags = Vec::from_iter(known.iter().take(MOST_FOUND).map(thing));
    let assets = named_like(&text, site.catalog.assets());
    let unlisted = Vec::from_iter(
        assets
            .into_iter()
            .filter(|it| tags.iter().all(|tag| tag.label != it.label)),
    );
    tags.extend(unlisted);
    Ok(Json(Found {
        tags,
        more_tags: known.len() > MOST_FOUND,
        products: named_like(&text, site.catalog.products()),
        loads: loads(text, wanted, &context).await?,
    }))
}

fn named_like<'a>(text: &str, all: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<FoundThing> {
    let part = text.to_lowercase();
    let mut found =
        Vec::from_iter(all.filter(|(id, name)| *id == text || name.to_lowercase().contains(&part)));
    found.sort_unstable_by_key(|&(id, name)| (name, id));
    let thing = |(id, label): (&str, &str)| FoundThing {
        id: id.into(),
        label: label.into(),
    };
    found.into_iter().take(MOST_FOUND).map(thing).collect()
}

/// The open ones, and then the closed ones, newest first.
async fn loads(
    text: String,
    wanted: TagMatcher,
    context: &Context,
) -> Result<Vec<FoundLoad>, Failure> {
    let (name, tag) = (text.clone(), wanted.clone());
    let open = move |engine: &Engine| {
        let found = engine
            .open_loads()
            .take(MOST_LOADS)
            .filter_map(|(at, load)| {
                let because = reason(&name, &load.name, "expects", || {
                    is_among(&tag, load.missing())
                })?;
                Some(FoundLoad {
                    load: load.name.to_string(),
                    at: at.to_string(),
                    because,
                })
            });
        Vec::from_iter(found.take(MOST_FOUND))
    };
    let mut loads = context.daemon.inspect(open).await?;
    let closed = context.daemon.history().read(move |history| {
        let mut terms = wanted.terms(history)?.unwrap_or_default();
        terms.extend([&text, &text.to_ascii_uppercase()].map(|it| Term::load(it)));
        let search = Search {
            terms: vec![terms, Term::of_type(RecordType::Verdict)],
            newest_first: true,
            ..Search::default()
        };
        let verdicts = history.records(&search, None, MOST_FOUND, |_| true)?.items;
        Ok(Vec::from_iter(verdicts.iter().filter_map(|stored| {
            let Body::Verdict(verdict) = &stored.record.body else {
                return None;
            };
            let lacked = || is_among(&wanted, verdict.missing.iter().cloned());
            let because = reason(&text, &verdict.load, "left_without", lacked)?;
            Some(FoundLoad {
                load: verdict.load.to_string(),
                at: verdict.at.to_string(),
                because,
            })
        })))
    });
    loads.extend(closed.await?);
    Ok(loads)
}

fn reason(
    text: &str,
    load: &str,
    for_the_tag: &'static str,
    lacks_it: impl FnOnce() -> bool,
) -> Option<&'static str> {
    (text.eq_ignore_ascii_case(load))
        .then_some("named")
        .or_else(|| lacks_it().then_some(for_the_tag))
}

/// The engine's thread runs this, so it looks no further down a list than a truck is long.
fn is_among(wanted: &TagMatcher, entries: impl Iterator<Item = String>) -> bool {
    const MOST_ENTRIES: usize = 500;

    entries
        .take(MOST_ENTRIES)
        .any(|entry| wanted.is_listed_as(&entry))
}
