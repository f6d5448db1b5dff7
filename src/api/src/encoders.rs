//! `/encoders`: the stations and their jobs.

use axum::Json;
use axum::extract::{Path, State};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tagwarden_writing::station::{EncoderView, Job, Request};
use tracing::info;
use utoipa::ToSchema;

use super::access::Caller;
use super::{Context, Failure};

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Encoders {
    pub encoders: Vec<EncoderView>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct NewJob {
    pub job: String,
}

/// The encoding stations, with their jobs and latest labels.
#[utoipa::path(get, path = "/encoders", operation_id = "listEncoders",
    responses((status = OK, description = "Every station.", body = Encoders)))]
pub async fn list(State(context): State<Context>) -> Json<Encoders> {
    let encoders = context.daemon.writing().stations.views().await;
    Json(Encoders { encoders })
}

/// Give a station labels to encode.
#[utoipa::path(post, path = "/encoders/{name}/jobs", operation_id = "addJob",
    params(("name" = String, Path)), request_body = Request,
    responses((status = OK, description = "The job is stored.", body = NewJob)))]
pub async fn add_job(
    State(context): State<Context>,
    caller: Caller,
    Path(encoder): Path<String>,
    body: Bytes,
) -> Result<Json<NewJob>, Failure> {
    let stations = &context.daemon.writing().stations;
    let job = stations.submit(&encoder, &read_json(&body)?).await?;
    info!(key = caller.key.as_deref(), encoder, job, "took a job");
    Ok(Json(NewJob { job }))
}

/// A job's progress.
#[utoipa::path(get, path = "/encoders/{name}/jobs/{id}", operation_id = "getJob",
    params(("name" = String, Path), ("id" = String, Path)),
    responses((status = OK, description = "The job.", body = Job)))]
pub async fn job(
    State(context): State<Context>,
    Path((encoder, id)): Path<(String, String)>,
) -> Result<Json<Job>, Failure> {
    Ok(Json(
        context.daemon.writing().stations.job(&encoder, &id).await?,
    ))
}

/// Cancel a job. A label that is being written is finished.
#[utoipa::path(delete, path = "/encoders/{name}/jobs/{id}", operation_id = "cancelJob",
    params(("name" = String, Path), ("id" = String, Path)),
    responses((status = OK, description = "The job as it now stands.", body = Job)))]
pub async fn cancel_job(
    State(context): State<Context>,
    caller: Caller,
    Path((encoder, id)): Path<(String, String)>,
) -> Result<Json<Job>, Failure> {
    let job = context
        .daemon
        .writing()
        .stations
        .cancel(&encoder, &id)
        .await?;
    info!(key = caller.key.as_deref(), encoder, job = id, state = %job.state, "was asked to cancel a job");
    Ok(Json(job))
}

pub fn read_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_str(&tagwarden_encoding::decode(body))
        .map_err(|error| Failure::bad_request(format!("the body is not a request: {error}")))
}
