//! `http:` and `https:` outputs: a POST for each batch, acknowledged only by a 2xx answer.

use std::time::Duration;

use anyhow::Context;
use futures_util::future::BoxFuture;
use reqwest::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, Identity, RequestBuilder, Response, StatusCode};
use tagwarden_model::{Record, Time};
use tagwarden_site::HttpDestination;
use tagwarden_system::{pem, tls};

use super::{Encoder, Failure, Sink};

/// The answers that blame the records. Any other, such as 401 or 404, would be given to every
/// record alike, and can be put right while they wait.
const REFUSALS: [StatusCode; 4] = [
    StatusCode::BAD_REQUEST,
    StatusCode::CONFLICT,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNPROCESSABLE_ENTITY,
];

pub struct HttpSink {
    destination: HttpDestination,
    client: Client,
    encoder: Encoder,
}

impl HttpSink {
    pub fn new(destination: &HttpDestination, encoder: Encoder) -> anyhow::Result<Self> {
        let sink = Self {
            destination: destination.clone(),
            client: client(destination)?,
            encoder,
        };
        // A secret that cannot be read is found now, rather than by the first record.
        drop(sink.request()?);
        Ok(sink)
    }

    fn request(&self) -> anyhow::Result<RequestBuilder> {
        let to = &self.destination;
        let mut request =
            (self.client.post(to.url.clone())).header(CONTENT_TYPE, self.encoder.content_type());
        if let Some(username) = &to.username {
            let password = to.password.as_ref().map(|secret| secret.reveal());
            request = request.basic_auth(username, password.transpose()?);
        }
        Ok(match (&to.token, &to.token_header) {
            (None, _) => request,
            (Some(token), None) => request.bearer_auth(token.reveal()?),
            (Some(token), Some(header)) => {
                let mut value = HeaderValue::try_from(token.reveal()?)?;
                value.set_sensitive(true);
                request.header(header, value)
            }
        })
    }

    async fn post(&self, body: Vec<u8>) -> Result<(), Failure> {
        if body.is_empty() {
            return Ok(());
        }
        let request = self.request().map_err(Failure::retry)?.body(body);
        let response =
            (request.send().await).map_err(|error| Failure::retry(error.without_url()))?;
        let status = response.status();
        let after = (response.headers().get(RETRY_AFTER))
            .and_then(|value| retry_after(value.to_str().ok()?, tagwarden_system::clock::now()));
        discard_body(response).await;
        // The body is left out of the reason, since a server may echo a secret in it.
        let reason = format!("the receiver answered {status}");
        match status {
            _ if status.is_success() => Ok(()),
            _ if REFUSALS.contains(&status) && after.is_none() => Err(Failure::Refused(reason)),
            _ => Err(Failure::Retry { reason, after }),
        }
    }
}

impl Sink for HttpSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.post(self.encoder.encode(records)))
    }
}

fn client(destination: &HttpDestination) -> anyhow::Result<Client> {
    let mut builder = tls::http_client().timeout(destination.timeout.into());
    if let Some(path) = &destination.ca_file {
        let authorities = pem::certificates(path)?;
        let authorities = authorities.iter().map(|der| Certificate::from_der(der));
        builder = builder.tls_certs_only(authorities.collect::<Result<Vec<_>, _>>()?);
    } else if destination.url.scheme() == "http" {
        // Plain HTTP must work on a system that has no certificates installed.
        builder = builder.tls_certs_only([]);
    }
    if let Some((certificate, key)) = &destination.identity {
        let both = [pem::read(certificate)?, pem::read(key)?].join(&b'\n');
        let identity = Identity::from_pem(&both)
            .context("`cert_file` and `key_file` should hold a PEM certificate and its key")?;
        builder = builder.identity(identity);
    }
    Ok(builder.build()?)
}

/// Reading a short body to its end lets the connection be used again.
async fn discard_body(mut response: Response) {
    const LONGEST: usize = 64 << 10;

    let mut length = 0;
    while length < LONGEST
        && let Ok(Some(piece)) = response.chunk().await
    {
        length += piece.len();
    }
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
