//! The routes under `/outbox`, for `tagwarden outbox`, which only the Unix socket has; and
//! `GET /dead-letters`, which only looks.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tagwarden_daemon::Handle;
use tagwarden_model::Name;
use tagwarden_model::json::ToJson;
use tagwarden_model::text::suggestion;
use tagwarden_output::{Handling, refused_by, refused_stream, subscriber_of};
use utoipa::ToSchema;

use super::{Context, Failure};

pub fn routes() -> Router<Context> {
    Router::new()
        .route(
            "/outbox",
            get(async |State(it): State<Context>| Json(backlogs(&it.daemon))),
        )
        .route("/outbox/records", get(records))
        .route("/outbox/skip", post(skip))
        .route("/outbox/resend", post(resend))
        .route("/outbox/discard", post(discard))
}

/// What the outbox holds for one output or ALE subscriber.
#[derive(Default, Serialize, Deserialize)]
pub struct Backlog {
    pub name: Name,
    pub waiting: u64,
    pub dead_letters: u64,
    pub bytes: u64,
    /// False for an output that has left the configuration.
    pub is_delivered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// With only one to choose from, it can be left out.
    output: Option<Name>,
    /// Absent for all.
    count: Option<u64>,
}

type Chosen = Result<Query<Choice>, QueryRejection>;

fn backlogs(daemon: &Handle) -> Vec<Backlog> {
    let (site, mut backlogs) = (daemon.site(), BTreeMap::<Name, Backlog>::new());
    let is_output = |name: &str| site.outputs.iter().any(|it| it.name == name);
    for status in daemon.outbox().all_statuses() {
        let owner = refused_by(&status.name).filter(|_| !is_output(&status.name));
        let name = Name::from(owner.unwrap_or(&status.name));
        let backlog = backlogs.entry(name.clone()).or_default();
        backlog.bytes += status.backlog_bytes;
        if owner.is_some() {
            backlog.dead_letters = status.backlog;
        } else {
            (backlog.waiting, backlog.problem) = (status.backlog, status.failure);
            backlog.is_delivered = is_output(&name) || subscriber_of(&name).is_some();
        }
        backlog.name = name;
    }
    backlogs.into_values().collect()
}

fn choose(daemon: &Handle, choice: Chosen) -> Result<(Backlog, Handling, u64), Failure> {
    let (Query(Choice { output, count }), mut all) = (choice?, backlogs(daemon));
    let names = || all.iter().map(|it| it.name.as_str());
    let position = match output {
        Some(name) => names().position(|it| it == name).ok_or_else(|| {
            let hint = suggestion(&name, names()).unwrap_or_default();
            Failure::bad_request(format!("there is no output `{name}`; {hint}"))
        })?,
        None if all.len() == 1 => 0,
        None => {
            return Err(Failure::bad_request(
                "name an output; `tagwarden outbox` lists them",
            ));
        }
    };
    let backlog = all.swap_remove(position);
    let handling = handling(&backlog, daemon);
    Ok((backlog, handling, count.unwrap_or(u64::MAX)))
}

fn handling(backlog: &Backlog, daemon: &Handle) -> Handling {
    Handling::new(
        &backlog.name,
        Arc::clone(daemon.outbox()),
        &daemon.site(),
        daemon.state_dir(),
    )
}

fn failed(error: anyhow::Error) -> Failure {
    Failure::unavailable(format!("{error:#}"))
}

/// The first records that wait and the first dead letters, a line each.
async fn records(
    State(Context { daemon, .. }): State<Context>,
    choice: Chosen,
) -> Result<String, Failure> {
    let (_, handling, count) = choose(&daemon, choice)?;
    let first = handling.first(count as usize).await.map_err(failed)?;
    let lines = ["waiting", "dead_letter"]
        .into_iter()
        .zip(&first)
        .flat_map(|(key, records)| {
            (records.iter()).map(move |record| format!("{{\"{key}\":{}}}\n", record.to_json()))
        });
    Ok(lines.collect())
}

#[derive(Serialize, ToSchema)]
pub struct DeadLetters {
    output: String,
    count: u64,
    /// The first few.
    #[schema(value_type = Vec<crate::openapi::schemas::Record>)]
    records: Vec<Value>,
}

/// The records that outputs have refused, or that were skipped.
#[utoipa::path(get, path = "/dead-letters", operation_id = "getDeadLetters",
    responses((status = OK, description = "For each output that has any.", body = Vec<DeadLetters>)))]
pub async fn dead_letters(
    State(Context { daemon, .. }): State<Context>,
) -> Result<Json<Vec<DeadLetters>>, Failure> {
    const SHOWN: usize = 10;

    let mut all = Vec::new();
    for backlog in backlogs(&daemon)
        .into_iter()
        .filter(|it| it.dead_letters > 0)
    {
        let [_, first] = handling(&backlog, &daemon)
            .first(SHOWN)
            .await
            .map_err(failed)?;
        all.push(DeadLetters {
            output: backlog.name.into(),
            count: backlog.dead_letters,
            records: first.iter().flat_map(|it| it.to_json().parse()).collect(),
        });
    }
    Ok(Json(all))
}

async fn skip(
    State(Context { daemon, .. }): State<Context>,
    choice: Chosen,
) -> Result<Json<u64>, Failure> {
    let (backlog, handling, count) = choose(&daemon, choice)?;
    in_parts(&daemon, count.min(backlog.waiting), |most| {
        handling.skip(most)
    })
    .await
}

async fn resend(
    State(Context { daemon, .. }): State<Context>,
    choice: Chosen,
) -> Result<Json<u64>, Failure> {
    let (backlog, handling, count) = choose(&daemon, choice)?;
    if !backlog.is_delivered {
        let message = format!("`{}` is no longer configured", backlog.name);
        return Err(Failure::new(StatusCode::CONFLICT, message));
    }
    in_parts(&daemon, count.min(backlog.dead_letters), |most| {
        handling.resend(most)
    })
    .await
}

/// Gives up the dead letters, and the backlog too if nothing is delivering it.
async fn discard(
    State(Context { daemon, .. }): State<Context>,
    choice: Chosen,
) -> Result<Json<u64>, Failure> {
    let (backlog, ..) = choose(&daemon, choice)?;
    let mut discarded = daemon.outbox().discard(&refused_stream(&backlog.name));
    if !backlog.is_delivered {
        discarded += daemon.outbox().discard(&backlog.name);
    }
    daemon.commit().await?;
    daemon.outbox().review();
    Ok(Json(discarded))
}

/// Answers with how many records `step` has moved, once that is stored.
async fn in_parts<F: Future<Output = anyhow::Result<u64>>>(
    daemon: &Handle,
    count: u64,
    step: impl Fn(usize) -> F,
) -> Result<Json<u64>, Failure> {
    let mut done = 0;
    while done < count
        && let moved @ 1.. = step((count - done) as usize).await.map_err(failed)?
    {
        done += moved;
        daemon.commit().await?;
    }
    daemon.outbox().review();
    Ok(Json(done))
}
