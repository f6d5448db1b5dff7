//! `POST /reload`, `GET /backup` and `DELETE /warnings`. Only the Unix socket has them.

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use tokio_util::io::ReaderStream;

use super::{Context, Failure};

pub fn routes() -> Router<Context> {
    Router::new()
        .route("/reload", post(reload))
        .route("/backup", get(backup))
        .route("/warnings", delete(clear_losses))
}

async fn reload(State(context): State<Context>) -> Result<StatusCode, Failure> {
    context
        .daemon
        .reload()
        .await?
        .map_err(Failure::bad_request)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn backup(State(context): State<Context>) -> Result<Response, Failure> {
    let failed = |error| Failure::unavailable(format!("the state cannot be copied: {error:#}"));
    let copy = context.daemon.backup().await.map_err(failed)?;
    let copy = copy.ok_or(Failure::new(
        StatusCode::CONFLICT,
        "this daemon has no `state_dir`, and stores nothing",
    ))?;
    let length = copy.metadata().map_err(Failure::unavailable)?.len();
    let body = Body::from_stream(ReaderStream::with_capacity(
        tokio::fs::File::from(copy),
        1 << 20,
    ));
    Ok(([(CONTENT_LENGTH, length)], body).into_response())
}

/// Answers with the number of warnings that it has cleared.
async fn clear_losses(State(context): State<Context>) -> Json<usize> {
    Json(context.daemon.troubles().clear_losses())
}
