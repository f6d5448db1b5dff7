//! The event queries of EPCIS 2.0's REST interface, over the history.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_TYPE, HOST, LINK};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{any, get};
use serde_json::json;
use tagwarden_history::{self as history, Page, Reader, Search, Stored, Term};
use tagwarden_model::RecordType;
use tagwarden_output::epcis::{self, Query};
use tagwarden_site::{Identifiers, Site};

use super::inspect::JSON;
use super::lists::request::{Cursor, Parameters};
use super::{Context, Failure};

const USUAL_PER_PAGE: usize = 30;

/// Each collection whose members have events, and the parameter that a member stands for.
const COLLECTIONS: [(&str, &str); 6] = [
    ("eventTypes", "eventType"),
    ("epcs", "MATCH_anyEPC"),
    ("bizSteps", "EQ_bizStep"),
    ("bizLocations", "EQ_bizLocation"),
    ("readPoints", "EQ_readPoint"),
    ("dispositions", "EQ_disposition"),
];

/// GS1's own OpenAPI description covers these.
pub fn routes() -> Router<Context> {
    Router::new()
        .route("/epcis/events", get(events))
        .route("/epcis/events/{id}", get(events))
        .route("/epcis/{collection}/{member}/events", get(events))
        .route("/epcis/{collection}", any(async || Problem(not_served())))
        .route(
            "/epcis/{collection}/{member}",
            any(async || Problem(not_served())),
        )
}

fn not_served() -> Failure {
    Failure::new(
        StatusCode::NOT_FOUND,
        "this repository serves only event queries, such as /epcis/events",
    )
}

/// A failure as the standard's exception.
pub struct Problem(pub Failure);

impl<F: Into<Failure>> From<F> for Problem {
    fn from(failure: F) -> Self {
        Self(failure.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Failure { status, message } = self.0;
        let exception = match status {
            StatusCode::BAD_REQUEST => "QueryParameterException",
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "SecurityException",
            StatusCode::NOT_FOUND => "NoSuchNameException",
            _ => "ImplementationException",
        };
        let problem = json!({
            "type": format!("epcisException:{exception}"),
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "detail": message,
        });
        (
            status,
            [(CONTENT_TYPE, "application/problem+json")],
            problem.to_string(),
        )
            .into_response()
    }
}

async fn events(
    State(context): State<Context>,
    uri: Uri,
    headers: HeaderMap,
    path: Result<Path<Vec<String>>, PathRejection>,
    parameters: Result<Parameters, Failure>,
) -> Result<Response, Problem> {
    let (Path(path), mut parameters) = (path.map_err(Failure::bad_request)?, parameters?);
    match &path[..] {
        [id] => parameters.0.push(("EQ_eventID".into(), id.clone())),
        [collection, member] => {
            let known = COLLECTIONS.iter().find(|(name, _)| name == collection);
            parameters
                .0
                .push((known.ok_or_else(not_served)?.1.into(), member.clone()));
        }
        _ => {}
    }
    let site = context.daemon.site();
    let read = || {
        let (limit, token) = (
            parameters.take_limit("perPage")?,
            parameters.take("nextPageToken")?,
        );
        let cursor = Cursor::new(
            "epcis",
            parameters.0,
            token.as_deref().filter(|it| !it.is_empty()),
        )?;
        let (query, from) = (Query::new(&cursor.filters, &site)?, cursor.position()?);
        Ok::<_, String>((
            limit.unwrap_or(USUAL_PER_PAGE),
            cursor,
            query,
            from,
            identifiers(&headers)?,
        ))
    };
    let (limit, cursor, query, from, identifiers) = read().map_err(Failure::bad_request)?;

    let searched = Arc::clone(&site);
    let page = (context.daemon.history())
        .read(move |it| search(it, &searched, &query, from, limit))
        .await?;
    if path.len() == 1 && page.items.is_empty() {
        return Err(Failure::new(
            StatusCode::NOT_FOUND,
            "the history has no event with that id",
        )
        .into());
    }
    let token = page.next.map(|it| cursor.at(&it));
    let link = token.as_ref().map(|token| {
        let scheme = if site.api.tls.is_some() {
            "https"
        } else {
            "http"
        };
        let origin = headers
            .get(HOST)
            .and_then(|it| it.to_str().ok())
            .map(|host| format!("{scheme}://{host}"));
        let target = format!(
            "{}{}?perPage={limit}&nextPageToken={token}",
            origin.unwrap_or_default(),
            uri.path()
        );
        (LINK, format!("<{target}>; rel=\"next\""))
    });
    // The schema has no place for the token in the document, but OpenEPCIS's client looks only there.
    let is_strict = ["version", "min", "max"]
        .iter()
        .any(|it| headers.contains_key(format!("gs1-epcis-{it}")));
    let write = move || {
        let records = page.items.iter().map(|it| (&it.record, it.stamp));
        let now = tagwarden_system::clock::now();
        epcis::query_document(
            &site,
            identifiers,
            records,
            token.as_deref().filter(|_| !is_strict),
            now,
        )
    };
    let document = tokio::task::spawn_blocking(write)
        .await
        .map_err(Failure::unavailable)?;
    let wants_ld = (headers.get("accept").and_then(|it| it.to_str().ok()))
        .is_some_and(|it| it.starts_with(epcis::MEDIA_TYPE));
    let about = [
        (
            "content-type",
            if wants_ld { epcis::MEDIA_TYPE } else { JSON },
        ),
        ("gs1-epcis-version", "2.0.0"),
        ("gs1-cbv-version", "2.0.0"),
    ];
    Ok((about, AppendHeaders(link), document).into_response())
}

fn identifiers(headers: &HeaderMap) -> Result<Identifiers, String> {
    match headers.get("gs1-epc-format").map(|it| it.as_bytes()) {
        Some(b"Always_GS1_Digital_Link") => Ok(Identifiers::DigitalLink),
        None | Some(b"Always_EPC_URN" | b"No_Preference" | b"Never_Translates") => {
            Ok(Identifiers::Urn)
        }
        Some(_) => Err("GS1-EPC-Format has none of the standard's values".into()),
    }
}

fn search(
    history: &Reader,
    site: &Site,
    query: &Query,
    from: Option<i64>,
    limit: usize,
) -> Result<Page<Stored, i64>, history::Error> {
    let is_wanted = |it: &Stored| query.admits(site, &it.record, it.stamp);
    if let Some(endings) = query.id_endings() {
        let mut items = history.records_holding(&endings)?;
        items.retain(is_wanted);
        return Ok(Page { items, next: None });
    }
    let mut kinds = Term::of_type(RecordType::Detection);
    kinds.extend(Term::of_type(RecordType::Encoded));
    kinds.extend(["inside", "outside", "passed"].map(Term::event));
    let tags = query
        .tags()
        .map(|keys| keys.into_iter().map(Term::tag).collect());
    let search = Search {
        terms: tags.chain([kinds]).collect(),
        times: query.event_times.clone(),
        stamps: query.record_times.clone(),
        newest_first: false,
    };
    history.records(&search, from, limit, is_wanted)
}
