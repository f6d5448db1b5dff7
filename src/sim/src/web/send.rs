//! Posts or publishes a reader's events, and sends them again until they are taken.

use std::time::Duration;

use anyhow::{Context, anyhow};
use tagwarden_broker::PublishError;
use tagwarden_broker::mqtt::Publisher;
use tagwarden_site::{Broker, Protocol, ReaderProtocol};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Shared;
use crate::quirk::Quirk;

const HEARTBEAT: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_IN_A_BATCH: usize = 10_000;
/// How many of its retained events a Zebra sends in a second.
const THROTTLE: f64 = 100.0;

#[derive(Clone)]
pub enum Destination {
    Http(reqwest::Client, Url),
    Mqtt(Box<Broker>),
}

impl Destination {
    /// Reads an `http:`, `https:` or `mqtt:` URL.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let url = Url::parse(text).context("expected a URL")?;
        match (
            url.scheme(),
            url.host_str(),
            url.path().trim_start_matches('/'),
        ) {
            ("http" | "https", ..) => {
                let client = tagwarden_system::tls::http_client().timeout(PATIENCE);
                Ok(Self::Http(client.build()?, url))
            }
            ("mqtt", Some(host), topic) if !topic.is_empty() => Ok(Self::Mqtt(Box::new(Broker {
                label: text.into(),
                protocol: Protocol::Mqtt,
                host: host.into(),
                port: url.port().unwrap_or(1883),
                topic: topic.into(),
                client_id: None,
                username: None,
                password: None,
                tls: None,
            }))),
            _ => Err(anyhow!(
                "expected http://HOST/readers/NAME or mqtt://HOST/TOPIC"
            )),
        }
    }

    /// How long the reader gathers events, as it does when new.
    fn linger(&self, protocol: ReaderProtocol) -> Duration {
        Duration::from_millis(match (self, protocol) {
            (Self::Mqtt(_), _) => 20,
            (_, ReaderProtocol::ZebraIotc) => 2000,
            (_, ReaderProtocol::Json) => 200,
            _ => 1000,
        })
    }
}

/// After `stop`, it tries once more to send what it has.
pub async fn send(
    destination: &Destination,
    protocol: ReaderProtocol,
    shared: &Shared,
    stop: &CancellationToken,
) {
    let linger = destination.linger(protocol);
    let (mut publisher, mut is_failing) = (None, false);
    let (mut beat, mut retained) = (None::<Instant>, 0);
    loop {
        let is_last = stop.run_until_cancelled(sleep(linger)).await.is_none();
        let is_due = beat.is_none_or(|it| it.elapsed() >= HEARTBEAT);
        let (count, messages, is_twice) = {
            let unit = &mut *shared.unit();
            let (time, radio) = (unit.time(), unit.radio());
            let heartbeat = is_due
                .then(|| unit.wording.heartbeat(time, radio))
                .flatten();
            let waiting = unit.waiting.iter().flatten();
            let all = waiting.clone().count();
            if protocol == ReaderProtocol::ZebraIotc && !is_last {
                retained -= retained.min((THROTTLE * linger.as_secs_f64()) as usize);
            } else {
                retained = 0;
            }
            let count = all.saturating_sub(retained).min(MOST_IN_A_BATCH);
            let events = Vec::from_iter(waiting.take(count).map(|it| it.text.as_str()));
            let is_batched = matches!(destination, Destination::Http(..))
                || protocol == ReaderProtocol::SpeedwayConnect;
            // An R700 has no heartbeat in MQTT, and Zebra's is an event of its own.
            let beats_empty = is_due
                && heartbeat.is_none()
                && (is_batched || protocol != ReaderProtocol::ImpinjIot);
            let mut messages = match events.is_empty() {
                true => Vec::from_iter(beats_empty.then(|| unit.wording.post(&[]))),
                false if is_batched => vec![unit.wording.post(&events)],
                false => Vec::from_iter(events.iter().map(|&it| ("", it.to_owned()))),
            };
            messages.extend(heartbeat.map(|it| ("application/json", it)));
            let messages = Some(messages).filter(|_| !unit.quirks.has(Quirk::Outage));
            (count, messages, unit.quirks.has(Quirk::LostReply))
        };
        let outcome = match messages {
            None => Err(anyhow!("the link is out")),
            Some(mut messages) => {
                if is_twice {
                    messages.extend(messages.clone());
                }
                transmit(destination, &mut publisher, &shared.name, messages).await
            }
        };
        let unit = &mut *shared.unit();
        let waiting = unit.waiting.get_or_insert_default();
        match outcome {
            Ok(()) => {
                unit.sent += waiting.drain(..count).filter(|it| it.is_read).count() as u64;
                (beat, is_failing) = (if is_due { Some(Instant::now()) } else { beat }, false);
            }
            Err(error) => {
                (publisher, retained) = (None, waiting.len());
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!(reader = %shared.name, "cannot send, and will try again: {error:#}");
                }
            }
        }
        if is_last {
            return;
        }
    }
}

/// Each message has its content type.
async fn transmit(
    destination: &Destination,
    publisher: &mut Option<Publisher>,
    name: &str,
    messages: Vec<(&str, String)>,
) -> anyhow::Result<()> {
    match destination {
        Destination::Http(client, url) => {
            for (kind, body) in messages {
                let request = client.post(url.clone()).header("content-type", kind);
                let answer = request.body(body).send().await?;
                let status = answer.status();
                anyhow::ensure!(status.is_success(), "{status}: {}", answer.text().await?);
            }
            Ok(())
        }
        Destination::Mqtt(broker) => {
            let publisher = match publisher {
                Some(publisher) => publisher,
                None => {
                    let client = format!("simulated-{name}");
                    let connecting = Publisher::connect(broker, &client, str::to_owned, 0);
                    publisher.insert(Box::pin(connecting).await?)
                }
            };
            let payloads = Vec::from_iter(messages.into_iter().map(|(_, body)| body.into_bytes()));
            // The publisher wants a message of a new size by itself.
            let mut outcome = publisher.publish(payloads.clone()).await;
            if let Err(PublishError::TooLarge(_)) = outcome {
                for payload in payloads {
                    outcome = publisher.publish(vec![payload]).await;
                    if outcome.is_err() {
                        break;
                    }
                }
            }
            outcome.map_err(|error| match error {
                PublishError::TooLarge(limit) => anyhow!(limit),
                PublishError::Failed(error) => error,
            })
        }
    }
}
