//! `POST /tags/{tag}/{action}`

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use tagwarden_model::Worded;
use tagwarden_site::Role;
use tagwarden_writing::single::{Action, Reply, Request};
use tokio::sync::Semaphore;
use tracing::{info, warn};

use super::access::Caller;
use super::encoders::read_json;
use super::{Context, Failure};

/// Each takes its reader for a second or more, so more of them would only wait.
static IN_PROGRESS: Semaphore = Semaphore::const_new(8);

/// Read, write, lock or kill a tag that is in view.
#[utoipa::path(post, path = "/tags/{tag}/{action}", operation_id = "accessTag",
    params(("tag" = String, Path), ("action" = inline(Action), Path)), request_body = Request,
    responses((status = OK, description = "It is done.", body = Reply)))]
pub async fn post(
    State(context): State<Context>,
    caller: Caller,
    Path((tag, action)): Path<(String, String)>,
    body: Bytes,
) -> Result<Json<Reply>, Failure> {
    let unknown = || {
        Failure::new(
            StatusCode::NOT_FOUND,
            "expected `read`, `write`, `lock` or `kill`",
        )
    };
    let action = Action::from_word(&action).ok_or_else(unknown)?;
    let request: Request = read_json(if body.is_empty() { b"{}" } else { &body })?;
    let is_privileged = request.is_privileged(action);
    if is_privileged {
        (caller.require(Role::Admin)).map_err(|lack| Failure::new(StatusCode::FORBIDDEN, lack))?;
    }
    let turn = (IN_PROGRESS.try_acquire())
        .map_err(|_| Failure::unavailable("too many tags are being worked on; try again"))?;
    // A change is finished and logged even if the client goes away.
    let acted = tokio::spawn(async move {
        let (daemon, key, _turn) = (context.daemon, caller.key.as_deref(), turn);
        let done = daemon
            .writing()
            .act(&daemon.site(), &tag, action, &request)
            .await;
        match &done {
            _ if !is_privileged => {}
            Ok(it) => info!(key, %action, tag, now = it.epc, tid = it.tid, "accessed a tag"),
            Err(cause) => warn!(key, %action, tag, %cause, "could not access a tag"),
        }
        done
    });
    Ok(Json(acted.await.map_err(Failure::unavailable)??))
}
