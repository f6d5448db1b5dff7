//! `POST /events`

use axum::Json;
use axum::extract::State;
use bytes::Bytes;
use serde::Serialize;
use tagwarden_daemon::Submission;
use tagwarden_ingest::files::{Timing, parse_events};
use tagwarden_model::Time;
use tagwarden_site::EventTime;
use tracing::warn;
use utoipa::ToSchema;

use super::openapi::schemas::OutsideEvents;
use super::{Context, Failure};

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
pub async fn post(State(context): State<Context>, body: Bytes) -> Result<Json<Receipt>, Failure> {
    let time = context.daemon.site().api.time;
    let submissions = tokio::task::spawn_blocking(move || parse(&body, time))
        .await
        .map_err(Failure::unavailable)?
        .map_err(refuse)?;
    let receipt = context.daemon.submit_whole(submissions).await?;
    if let Some(cause) = receipt.refusal {
        return Err(refuse(cause));
    }
    Ok(Json(Receipt {
        accepted: receipt.accepted,
        duplicates: receipt.duplicates,
        late: receipt.late,
    }))
}

fn refuse(cause: String) -> Failure {
    warn!(cause, "refused a POST /events");
    Failure::bad_request(cause)
}

fn parse(body: &[u8], time: EventTime) -> Result<Vec<Submission>, String> {
    /// Marks the events that the daemon is to date as it takes them in.
    const UNDATED: Time = Time::MIN;

    let timing = match time {
        EventTime::Sent => Timing::SentOr(UNDATED),
        EventTime::Arrival => Timing::Always(UNDATED),
    };
    let submissions = parse_events(body, timing).map(|sent| {
        let sent = sent.map_err(|bad| bad.to_string())?;
        Ok(Submission {
            id: sent.id,
            timed_on_arrival: sent.event.time == UNDATED,
            event: sent.event,
        })
    });
    submissions.collect()
}
