//! HTTP on a Unix socket, always, and on `[api]`'s listener, if there is one. They have the same
//! routes, but for those of [`control`], [`outbox`] and [`recording`].

mod access;
mod ale;
pub mod client;
mod connection;
mod control;
pub mod encoders;
mod epcis;
mod events;
mod failure;
mod filter;
mod inspect;
mod limits;
mod lists;
pub mod loads;
mod openapi;
pub mod outbox;
mod page;
mod readers;
mod recording;
mod records;
mod screens;
mod server;
mod socket;
mod tag_memory;
#[cfg(test)]
mod tests;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use tagwarden_daemon::Handle;
use tagwarden_monitor::Monitor;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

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

/// Each handler's `#[utoipa::path]` gives both its route and its part of `/openapi.json`.
fn described_routes() -> OpenApiRouter<Context> {
    OpenApiRouter::new()
        .routes(routes!(events::post))
        .routes(routes!(readers::post))
        .routes(routes!(loads::open, lists::loads::list))
        .routes(routes!(lists::loads::one))
        .routes(routes!(lists::stock::get))
        .routes(routes!(lists::history::get))
        .routes(routes!(inspect::status))
        .routes(routes!(inspect::tag))
        .routes(routes!(tag_memory::post))
        .routes(routes!(encoders::list))
        .routes(routes!(encoders::add_job))
        .routes(routes!(encoders::job, encoders::cancel_job))
        .routes(routes!(screens::session))
        .routes(routes!(screens::passages))
        .routes(routes!(screens::trends))
        .routes(routes!(screens::door::list))
        .routes(routes!(screens::door::get))
        .routes(routes!(screens::search::get))
        .routes(routes!(outbox::dead_letters))
        .routes(routes!(inspect::graph))
        .routes(routes!(records::follow))
        .routes(routes!(inspect::liveness))
        .routes(routes!(inspect::metrics))
        .routes(routes!(openapi::get))
        .merge(ale::json::routes())
}

/// The routes of both listeners, and the `extra` ones of one.
fn router(extra: Router<Context>) -> Router<Context> {
    Router::from(described_routes())
        .merge(extra)
        .merge(ale::soap::routes())
        .merge(epcis::routes())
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
