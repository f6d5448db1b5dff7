//! NATS JetStream. Each value here is one connection; whoever holds it makes the next.

mod publisher;
mod pull;
mod subscriber;

use std::time::Duration;

use anyhow::{anyhow, bail};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::{self, Context, stream};
use async_nats::{ConnectOptions, Event, ServerError};
use serde::Deserialize;
use serde_json::json;
use tagwarden_site::{Broker, Nats};
use tokio::sync::{Mutex, watch};
use xxhash_rust::xxh3::xxh3_64;

pub use self::publisher::Publisher;
pub use self::subscriber::Subscriber;
use super::plain_name;

/// How long a stream that is created here keeps its messages: a long weekend, with room to spare.
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);

/// Held while a stream is created. A server before 2.10 that is asked for one name twice at once
/// may make both streams and forget one, which goes on acknowledging messages that no one can read.
static CREATING: Mutex<()> = Mutex::const_new(());

#[derive(Clone)]
struct Connection {
    jetstream: Context,
    /// The server's latest complaint. It answers nothing else to what it does not permit.
    complaints: watch::Receiver<String>,
}

impl Connection {
    async fn open(broker: &Broker, nats: &Nats, name: &str) -> anyhow::Result<Self> {
        let (complain, complaints) = watch::channel(String::new());
        let mut options = ConnectOptions::new()
            .name(name)
            .event_callback(move |event| {
                if let Event::ServerError(ServerError::Other(complaint)) = event {
                    complain.send_replace(complaint);
                }
                async {}
            });
        if let Some((username, password)) = crate::login(broker)? {
            options = options.user_and_password(username, password);
        }
        if let Some(token) = &nats.token {
            options = options.token(token.reveal()?);
        }
        if let Some(tls) = &broker.tls {
            options = options
                .require_tls(true)
                .tls_client_config(crate::tls_config(tls)?);
        }
        let servers: Vec<String> = std::iter::once(format!("{}:{}", broker.host, broker.port))
            .chain(nats.servers.iter().cloned())
            .collect();
        let client = options
            .connect(servers)
            .await
            .map_err(|error| anyhow!("cannot connect: {error}"))?;
        Ok(Self {
            jetstream: jetstream::new(client),
            complaints,
        })
    }

    /// Ends `step` with the server's complaint, if it makes one that has not been taken.
    async fn heeding<T, E: From<anyhow::Error>>(
        complaints: &mut watch::Receiver<String>,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        tokio::select! {
            biased;
            result = step => return result,
            Ok(()) = complaints.changed() => {}
        }
        Err(anyhow!("the server says: {}", *complaints.borrow()).into())
    }
}

/// The streams that store any of a subject, by name.
async fn stream_names(jetstream: &Context, subject: &str) -> anyhow::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Page {
        streams: Option<Vec<String>>,
        #[serde(rename = "total")]
        _total: usize,
    }

    match jetstream
        .request("STREAM.NAMES", &json!({ "subject": subject }))
        .await
    {
        Ok(Response::Ok(Page { streams, .. })) => Ok(streams.unwrap_or_default()),
        Ok(Response::Err { error }) => bail!("JetStream is not ready: {error}"),
        Err(error) => bail!("JetStream is not enabled, or not ready: {error}"),
    }
}

/// The same, after creating one if there is none.
async fn streams_of(
    jetstream: &Context,
    subject: &str,
    replicas: usize,
) -> anyhow::Result<Vec<String>> {
    let names = stream_names(jetstream, subject).await?;
    if !names.is_empty() {
        return Ok(names);
    }
    let _creating = CREATING.lock().await;
    // Whoever held the lock may have made this very stream.
    let names = stream_names(jetstream, subject).await?;
    if !names.is_empty() {
        return Ok(names);
    }
    // Subjects that differ only in their punctuation have one plain name.
    let mut name = format!("tagwarden-{}", plain_name(subject));
    let config = |name: &str| stream::Config {
        name: name.into(),
        subjects: vec![subject.into()],
        num_replicas: replicas,
        max_age: RETENTION,
        ..stream::Config::default()
    };
    let mut created = jetstream.create_stream(config(&name)).await;
    if created.is_err() && jetstream.get_stream(&name).await.is_ok() {
        name += &format!("-{:08x}", xxh3_64(subject.as_bytes()) as u32);
        created = jetstream.create_stream(config(&name)).await;
    }
    match created {
        Ok(_) => Ok(vec![name]),
        Err(error) => bail!("no stream stores `{subject}`, and one cannot be created: {error}"),
    }
}
