//! `POST /recording` and `DELETE /recording`. They write a file, so only the Unix socket has them.

use std::path::PathBuf;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use tagwarden_daemon::{RecordingError, RecordingPlan};
use tagwarden_monitor::RecordingStatus;
use tagwarden_site::Size;

use super::{Context, Failure};

pub fn routes() -> Router<Context> {
    Router::new().route("/recording", post(start).delete(stop))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    file: PathBuf,
    max_bytes: u64,
}

async fn start(
    State(context): State<Context>,
    query: Result<Query<Start>, QueryRejection>,
) -> Result<Json<RecordingStatus>, Failure> {
    let Query(Start { file, max_bytes }) = query?;
    if file.is_relative() {
        return Err(Failure::bad_request("`file` must be an absolute path"));
    }
    let limit = Size(max_bytes);
    let started = context
        .daemon
        .start_recording(RecordingPlan { file, limit });
    Ok(Json(started.await?.into()))
}

async fn stop(State(context): State<Context>) -> Result<Json<RecordingStatus>, Failure> {
    Ok(Json(context.daemon.stop_recording().await?.into()))
}

impl From<RecordingError> for Failure {
    fn from(error: RecordingError) -> Self {
        let status = match error {
            RecordingError::LimitTooLow(_) => StatusCode::BAD_REQUEST,
            RecordingError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            RecordingError::AlreadyRecording(_)
            | RecordingError::NotRecording
            | RecordingError::Unwritable(..) => StatusCode::CONFLICT,
        };
        Self::new(status, error)
    }
}
