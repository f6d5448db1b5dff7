//! The routes that look into the daemon and change nothing.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tagwarden_engine::detect::{Description, Graph};
use tagwarden_model::json::ToJson;
use tagwarden_monitor::{Status, Unanswered};
use tokio::time::timeout;

use super::{Context, Failure};

const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    /// For a person; the wording may change.
    Text,
}

pub async fn status(State(context): State<Context>) -> Result<Json<Status>, Failure> {
    Ok(Json(context.monitor.status().await?))
}

/// A reader or an output that is down leaves the daemon alive: a restart would not mend it.
pub async fn liveness(State(context): State<Context>) -> Result<Json<Value>, Failure> {
    const STUCK_AFTER: Duration = Duration::from_secs(5);

    timeout(STUCK_AFTER, context.daemon.inspect(|_| ()))
        .await
        .map_err(|_| Failure::unavailable("the engine is not making progress"))??;
    Ok(Json(json!({ "status": "ok" })))
}

pub async fn metrics(State(context): State<Context>) -> Result<Response, Failure> {
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    Ok(([(CONTENT_TYPE, kind)], context.monitor.metrics().await?).into_response())
}

pub async fn description() -> impl IntoResponse {
    ([(CONTENT_TYPE, JSON)], include_str!("openapi.json"))
}

pub async fn graph(State(context): State<Context>) -> Json<Description> {
    let site = context.daemon.site();
    Json(Graph::new(&site, &site.rules).describe())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TagQuery {
    epc: String,
    #[serde(default)]
    format: Format,
}

pub async fn tag(
    State(context): State<Context>,
    query: Result<Query<TagQuery>, QueryRejection>,
) -> Result<Response, Failure> {
    let Query(query) = query?;
    let report = context.monitor.look_up(&query.epc).await.map_err(|why| {
        let status = match why {
            Unanswered::NotATag(_) | Unanswered::Ambiguous(_) => StatusCode::BAD_REQUEST,
            Unanswered::Unknown => StatusCode::NOT_FOUND,
            Unanswered::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Failure::new(status, why)
    })?;
    let (kind, body) = match query.format {
        Format::Json => (JSON, report.to_json() + "\n"),
        Format::Text => (TEXT, report.to_string()),
    };
    Ok(([(CONTENT_TYPE, kind)], body).into_response())
}
