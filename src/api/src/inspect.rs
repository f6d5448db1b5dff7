//! The routes that look into the daemon and change nothing.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tagwarden_engine::detect::{Description, Graph};
use tagwarden_model::json::ToJson;
use tagwarden_model::worded;
use tagwarden_monitor::{LookupError, Status};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use super::openapi::schemas::Tag;
use super::{Context, Failure};

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

/// `text` is for people, and its wording may change.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(default = "json")]
pub enum Format {
    #[default]
    Json,
    Text,
}

/// Health and counts.
#[utoipa::path(get, path = "/status", operation_id = "getStatus",
    responses((status = OK, description = "Totals are since the daemon started.", body = Status)))]
pub async fn status(State(context): State<Context>) -> Result<Json<Status>, Failure> {
    Ok(Json(context.monitor.status().await?))
}

#[derive(Serialize, ToSchema)]
pub struct Liveness {
    status: Alive,
}

worded! {
    enum Alive {
        Ok = "ok",
    }
}

/// 200 while the engine makes progress, and 503 otherwise.
///
/// A reader or an output that is down leaves the daemon alive: a restart would not mend it.
#[utoipa::path(get, path = "/healthz", operation_id = "getLiveness", security(),
    responses((status = OK, description = "Alive.", body = Liveness)))]
pub async fn liveness(State(context): State<Context>) -> Result<Json<Liveness>, Failure> {
    const STUCK_AFTER: Duration = Duration::from_secs(5);

    timeout(STUCK_AFTER, context.daemon.inspect(|_| ()))
        .await
        .map_err(|_| Failure::unavailable("the engine is not making progress"))??;
    Ok(Json(Liveness { status: Alive::Ok }))
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", operation_id = "getMetrics",
    responses((status = OK, description = "The text format, version 0.0.4.", body = String)))]
pub async fn metrics(State(context): State<Context>) -> Result<Response, Failure> {
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    Ok(([(CONTENT_TYPE, kind)], context.monitor.metrics().await?).into_response())
}

/// The rules' merged parse graph.
#[utoipa::path(get, path = "/graph", operation_id = "getGraph",
    responses((status = OK, description = "Each node comes after its operands.", body = Description)))]
pub async fn graph(State(context): State<Context>) -> Json<Description> {
    let site = context.daemon.site();
    Json(Graph::new(&site, &site.rules).describe())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TagQuery {
    /// A label, hex or the last digits of either, an EPC URI, an element string or a Digital Link.
    epc: String,
    #[serde(default)]
    format: Format,
}

/// Where a tag is, and why. 404 if nothing is known of it.
#[utoipa::path(get, path = "/tag", operation_id = "getTag", params(TagQuery),
    responses((status = OK, description = "The tag.",
        content((Tag = "application/json"), (String = "text/plain")))))]
pub async fn tag(
    State(context): State<Context>,
    query: Result<Query<TagQuery>, QueryRejection>,
) -> Result<Response, Failure> {
    let Query(query) = query?;
    let report = context.monitor.look_up(&query.epc).await.map_err(|why| {
        let status = match why {
            LookupError::NotATag(_) | LookupError::Ambiguous(_) => StatusCode::BAD_REQUEST,
            LookupError::Unknown => StatusCode::NOT_FOUND,
            LookupError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Failure::new(status, why)
    })?;
    let (kind, body) = match query.format {
        Format::Json => (JSON, report.to_json() + "\n"),
        Format::Text => (TEXT, report.to_string()),
    };
    Ok(([(CONTENT_TYPE, kind)], body).into_response())
}
