//! `POST /events`

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use bytes::Bytes;
use serde::Serialize;
use tagwarden_daemon::Submission;
use tagwarden_ingest::files::{Timing, parse_events};
use tagwarden_model::Time;
use tagwarden_site::EventTime;
use tokio::sync::Semaphore;
use tracing::{info, warn};
use utoipa::ToSchema;

use super::access::Caller;
use super::limits::BODY_BYTES;
use super::openapi::schemas::OutsideEvents;
use super::{Context, Failure};

/// Events take several times the memory of their text, so only so much text is events at once.
pub static PARSED: Semaphore = Semaphore::const_new(BODY_BYTES);

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    accepted: usize,
    /// Ignored, for an `id` that was seen before.
    duplicates: usize,
    /// Could not be put in order, and became `late` records.
    late: usize,
}

/// Tell the daemon of outside events.
///
/// All are taken or none, so that a sender can mend its message and send it whole again. With a
/// state directory, 200 means that they are on disk. As NDJSON, each line is one OutsideEvent.
#[utoipa::path(post, path = "/events", operation_id = "postEvents",
    request_body(content((OutsideEvents = "application/json"), (String = "application/x-ndjson"))),
    responses((status = OK, description = "What became of them.", body = Receipt)))]
pub async fn post(
    State(context): State<Context>,
    caller: Caller,
    body: Bytes,
) -> Result<Json<Receipt>, Failure> {
    let time = context.daemon.site().api.time;
    let _turn = PARSED.acquire_many(body.len() as u32).await;
    let submissions = tokio::task::spawn_blocking(move || parse(&body, time))
        .await
        .map_err(Failure::unavailable)??;
    let logged = caller.key.map(|key| (key, first_names(&submissions)));
    let receipt = context.daemon.submit_whole(submissions).await?;
    if let Some(cause) = receipt.refusal {
        return Err(refuse(cause));
    }
    if let Some((key, events)) = logged {
        info!(%key, events, "outside events were posted");
    }
    Ok(Json(Receipt {
        accepted: receipt.accepted,
        duplicates: receipt.duplicates,
        late: receipt.late,
    }))
}

/// Without their fields, so that the log holds back the repeats of a busy sender.
fn first_names(submissions: &[Submission]) -> String {
    const MOST: usize = 5;
    const LONGEST: usize = 40;

    let names = BTreeSet::from_iter(submissions.iter().map(|it| it.event.fact.word()));
    let short = names
        .into_iter()
        .map(|it| &it[..it.floor_char_boundary(LONGEST)]);
    Vec::from_iter(short.take(MOST)).join(",")
}

fn refuse(cause: String) -> Failure {
    warn!(cause, "refused a POST /events");
    Failure::bad_request(cause)
}

fn parse(body: &[u8], time: EventTime) -> Result<Vec<Submission>, Failure> {
    /// Marks the events that the daemon is to date as it takes them in.
    const UNDATED: Time = Time::MIN;

    let timing = match time {
        EventTime::Sent => Timing::SentOr(UNDATED),
        EventTime::Arrival => Timing::Always(UNDATED),
    };
    let mut weight = 0;
    let submissions = parse_events(body, timing).map(|sent| {
        let sent = sent.map_err(|bad| refuse(bad.to_string()))?;
        weight += sent.event.weight();
        if weight > Submission::MOST_BYTES {
            let status = StatusCode::PAYLOAD_TOO_LARGE;
            return Err(Failure {
                status,
                ..refuse(Submission::TOO_MANY.into())
            });
        }
        Ok(Submission {
            id: sent.id,
            timed_on_arrival: sent.event.time == UNDATED,
            event: sent.event,
        })
    });
    submissions.collect()
}
