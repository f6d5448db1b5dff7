//! `POST /readers/{name}`

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use serde::Serialize;
use tagwarden_ingest::reader::web::Refusal;
use tagwarden_model::text::{Printable, suggestion};
use tagwarden_site::{Reader, ReaderProtocol, Site};
use utoipa::ToSchema;

use super::events::PARSED;
use super::{Context, Failure};

#[derive(Serialize, ToSchema)]
pub struct ReaderReceipt {
    accepted: usize,
    /// Ignored, since they were sent before.
    duplicates: usize,
    /// Cannot be used, and should not be sent again.
    rejected: usize,
    /// Why, for the first ten.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    errors: Vec<String>,
}

/// Hand in a reader's events.
///
/// The body is in the reader's `protocol`, whatever its content type. With a state directory, 200
/// means that the reads are on disk. An event that cannot be used is counted and explained, and the
/// rest are taken. A body with no events is a heartbeat.
#[utoipa::path(post, path = "/readers/{name}", operation_id = "postReads",
    params(("name" = String, Path, description = "The reader's name in the site.")),
    request_body(content((String = "application/json"), (String = "application/x-ndjson"),
        (String = "application/x-www-form-urlencoded"))),
    responses((status = OK, description = "What became of them.", body = ReaderReceipt)))]
pub async fn post(
    State(context): State<Context>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<Json<ReaderReceipt>, Failure> {
    let arrival = tagwarden_system::clock::now();
    let protocol = sender(&context.daemon.site(), &name)?.protocol;
    let letterbox = (context.daemon.letterbox(&name).await)
        .ok_or_else(|| Failure::unavailable("the reader is being set up; try again"))?;
    let _turn = PARSED.acquire_many(body.len() as u32).await;
    let parser = letterbox.clone();
    let batch = tokio::task::spawn_blocking(move || parser.parse(&body))
        .await
        .map_err(Failure::unavailable)??;
    let tally = letterbox.deliver(batch, arrival).await?;
    let errors = tally.faults.causes;
    // A program can be mended, while a reader would only send the same again.
    if protocol == ReaderProtocol::Json
        && tally.accepted + tally.duplicates == 0
        && !errors.is_empty()
    {
        return Err(Failure::bad_request(errors.join("; ")));
    }
    Ok(Json(ReaderReceipt {
        accepted: tally.accepted,
        duplicates: tally.duplicates,
        rejected: tally.faults.count,
        errors,
    }))
}

fn sender<'a>(site: &'a Site, name: &str) -> Result<&'a Reader, Failure> {
    let Some(reader) = site.reader_id(&name.into()).map(|id| site.reader(id)) else {
        let advice = suggestion(name, site.readers.iter().map(|it| it.name.as_str()));
        let advice = advice.as_deref().unwrap_or("add a [[reader]] for it");
        let message = format!("the site has no reader `{}`; {advice}", Printable(name));
        return Err(Failure::new(StatusCode::NOT_FOUND, message));
    };
    let objection = match reader.protocol {
        _ if !reader.enabled => "has `enabled = false`",
        _ if reader.posts() => return Ok(reader),
        ReaderProtocol::Llrp => "speaks LLRP; give it another `protocol` to have it post",
        _ if reader.broker.is_some() => "is read from its `url`; leave that out to have it post",
        _ => "is read from its `address`; leave that out to have it post",
    };
    let message = format!("reader `{name}` {objection}");
    Err(Failure::new(StatusCode::CONFLICT, message))
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Bad(cause) => Self::bad_request(cause),
            Refusal::NotStored(cause) => Self::unavailable(cause),
        }
    }
}
