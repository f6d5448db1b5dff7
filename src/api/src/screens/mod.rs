//! The routes that the screens need beside the lists and the status.

pub mod door;
pub mod search;

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tagwarden_model::{Span, Time, Worded};
use tagwarden_monitor::Trend;
use tagwarden_system::clock;
use utoipa::{IntoParams, ToSchema};

use super::access::Caller;
use super::lists::request::known;
use super::{Context, Failure};

#[derive(Serialize, ToSchema)]
pub struct Session {
    /// The name of the `[[api.key]]` that was sent, if one was.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// `read`, `post` or `admin`.
    role: &'static str,
    #[schema(format = DateTime)]
    now: String,
    time_zone: String,
    /// The portals and gated places where loads are checked.
    doors: Vec<String>,
    classes: Vec<String>,
    encoders: Vec<String>,
}

/// What the caller may do, the daemon's clock, and the names that a screen offers as choices.
#[utoipa::path(get, path = "/session", operation_id = "getSession",
    responses((status = OK, description = "For this caller.", body = Session)))]
pub async fn session(State(context): State<Context>, caller: Caller) -> Json<Session> {
    let site = context.daemon.site();
    Json(Session {
        key: caller.key.as_deref().map(String::from),
        role: caller.role.word(),
        now: clock::now().to_string(),
        time_zone: site.time_zone.name().into(),
        doors: site
            .manifests
            .iter()
            .flat_map(|it| &it.at)
            .map(|it| it.name().to_string())
            .collect(),
        classes: site.classes.iter().map(|it| it.name.to_string()).collect(),
        encoders: site.encoders.iter().map(|it| it.name.to_string()).collect(),
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PassagesQuery {
    /// Default: all.
    portal: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct Hour {
    #[schema(format = DateTime)]
    start: String,
    #[serde(rename = "in")]
    inward: u32,
    #[serde(rename = "out")]
    outward: u32,
    undirected: u32,
}

/// The tags that passed in each of the last 24 hours of the site's time zone.
#[utoipa::path(get, path = "/passages", operation_id = "getPassages", params(PassagesQuery),
    responses((status = OK, description = "Oldest first. The last hour is the present one.", body = Vec<Hour>)))]
pub async fn passages(
    State(context): State<Context>,
    query: Result<Query<PassagesQuery>, QueryRejection>,
) -> Result<Json<Vec<Hour>>, Failure> {
    const HOUR: Span = Span::from_secs(3600);

    let (Query(PassagesQuery { portal }), site, now) =
        (query?, context.daemon.site(), clock::now());
    if let Some(portal) = &portal {
        known(
            "portal",
            portal,
            site.portals.iter().map(|it| it.name.as_str()),
        )
        .map_err(Failure::bad_request)?;
    }
    let offset = Span::from_secs(site.time_zone.0.to_offset(now.into()).seconds().into());
    let hour_of =
        |time: Time| time - Span::from_micros((time + offset).micros().rem_euclid(HOUR.micros()));
    let first = hour_of(now) - HOUR.times(23);
    let starts = (0..24).map(|hour| first + HOUR.times(hour));
    let mut hours = BTreeMap::from_iter(starts.map(|it| {
        (
            it,
            Hour {
                start: it.to_string(),
                ..Hour::default()
            },
        )
    }));
    let quarters = context
        .daemon
        .history()
        .read(move |it| it.passages(first, portal.as_deref()));
    for (start, [inward, outward, undirected]) in quarters.await? {
        hours.entry(hour_of(start)).and_modify(|hour| {
            hour.inward += inward;
            hour.outward += outward;
            hour.undirected += undirected;
        });
    }
    Ok(Json(hours.into_values().collect()))
}

/// The rate and signal strength of a reader's antennas, every 10 s for up to two hours.
#[utoipa::path(get, path = "/trends/{reader}", operation_id = "getTrends", params(("reader" = String, Path)),
    responses((status = OK, description = "Since the daemon started.", body = Vec<Trend>)))]
pub async fn trends(
    State(context): State<Context>,
    reader: Result<Path<String>, PathRejection>,
) -> Result<Json<Vec<Trend>>, Failure> {
    let (Path(reader), site) = (reader.map_err(Failure::bad_request)?, context.daemon.site());
    known(
        "reader",
        &reader,
        site.readers.iter().map(|it| it.name.as_str()),
    )
    .map_err(not_found)?;
    Ok(Json(context.monitor.trends_of(&reader)))
}

fn not_found(message: String) -> Failure {
    Failure::new(StatusCode::NOT_FOUND, message)
}
