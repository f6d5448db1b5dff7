//! What an HTTP answer means for the records that were posted.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Response, StatusCode};
use tagwarden_model::Time;
use tagwarden_system::backoff::transfer_time;

use crate::Failure;

/// The answers that blame the records. Any other, such as 401 or 404, would be given to every
/// record alike, and can be put right while they wait.
const REFUSALS: [StatusCode; 4] = [
    StatusCode::BAD_REQUEST,
    StatusCode::CONFLICT,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNPROCESSABLE_ENTITY,
];

/// Succeeds with a 2xx answer. The time for the body's bytes is added to `timeout`.
pub async fn post(
    request: RequestBuilder,
    body: Vec<u8>,
    timeout: Duration,
) -> Result<Response, Failure> {
    let request = request
        .timeout(timeout + transfer_time(body.len()))
        .body(body);
    let response = (request.send().await).map_err(|error| Failure::retry(error.without_url()))?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let after = (response.headers().get(RETRY_AFTER))
        .and_then(|value| retry_after(value.to_str().ok()?, tagwarden_system::clock::now()));
    short_body(response).await;
    // The body is left out of the reason, since a server may echo a secret in it.
    let reason = format!("the receiver answered {status}");
    Err(match after {
        None if REFUSALS.contains(&status) => Failure::Refused(reason),
        None if status == StatusCode::INTERNAL_SERVER_ERROR => Failure::Broke(reason),
        _ => Failure::Retry { reason, after },
    })
}

/// Reading a short body to its end lets the connection be used again.
pub async fn short_body(mut response: Response) -> Vec<u8> {
    const LONGEST: usize = 1 << 20;

    let mut body = Vec::new();
    while body.len() < LONGEST
        && let Ok(Some(piece)) = response.chunk().await
    {
        body.extend_from_slice(&piece);
    }
    body
}

/// The header holds either seconds or a date.
fn retry_after(value: &str, now: Time) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value);
    Some((Time::from(date.ok()?) - now).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-03-02T08:00:00Z".parse().unwrap();
        for (value, seconds) in [
            ("120", Some(120)),
            ("Mon, 02 Mar 2026 08:00:30 GMT", Some(30)),
            ("Mon, 02 Mar 2026 07:00:00 GMT", Some(0)),
            ("soon", None),
        ] {
            assert_eq!(retry_after(value, now), seconds.map(Duration::from_secs));
        }
    }
}
