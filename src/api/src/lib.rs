//! HTTP: the same routes on a Unix socket, always, and on `[api]`'s listener, if there is one.

mod access;
mod ale;
pub mod client;
mod connection;
mod events;
mod failure;
mod filter;
mod inspect;
mod limits;
mod page;
mod records;
mod server;
mod socket;
#[cfg(test)]
mod tests;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
use tagwarden_daemon::Handle;
use tagwarden_monitor::Monitor;
use tokio_util::sync::CancellationToken;

pub use self::failure::Failure;
pub use self::server::Server;

/// What every handler can reach.
#[derive(Clone)]
pub struct Context {
    pub daemon: Handle,
    pub monitor: Monitor,
    /// Tells an answer that would go on for ever to end.
    pub closing: CancellationToken,
}

/// `openapi.json` describes each of these, and a test holds it to that.
fn routes() -> Router<Context> {
    Router::new()
        .route("/events", post(events::post))
        .route("/status", get(inspect::status))
        .route("/tag", get(inspect::tag))
        .route("/graph", get(inspect::graph))
        .route("/records", get(records::follow))
        .route("/healthz", get(inspect::liveness))
        .route("/metrics", get(inspect::metrics))
        .route("/openapi.json", get(inspect::description))
        .merge(ale::routes())
        .merge(page::routes())
        .fallback(async || {
            Failure::new(
                StatusCode::NOT_FOUND,
                "no such route; /openapi.json lists them",
            )
        })
        .method_not_allowed_fallback(async || {
            Failure::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route takes another method",
            )
        })
}

/// Whether a route tells nothing about the site, and so needs no token.
fn is_open(path: &str) -> bool {
    matches!(path, "/healthz" | "/openapi.json") || page::serves(path)
}

async fn instruct_browsers(mut response: Response) -> Response {
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, page::CONTENT_SECURITY_POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
