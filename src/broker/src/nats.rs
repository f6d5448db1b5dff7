//! NATS JetStream. Each value here is one connection; whoever holds it makes the next.

use std::time::{Duration, SystemTime};

use anyhow::{Context as _, anyhow};
use async_nats::ConnectOptions;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::context::{GetStreamByNameErrorKind, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, Context, stream};
use futures_util::TryStreamExt;
use tagwarden_site::{Broker, Nats};

use super::{Message, in_time, plain_name};

/// How long a stream that is created here keeps its messages: a long weekend, with room to spare.
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);

/// A message that has not been acknowledged after this long is delivered again.
const REDELIVERY: Duration = Duration::from_secs(5);

/// Each pull is renewed this often, so that one lost with a server is soon replaced.
const PULL_TIME: Duration = Duration::from_secs(2);

const WINDOW: usize = 256;

pub struct Publisher {
    jetstream: Context,
    subject: String,
    replicas: usize,
}

pub enum PublishError {
    TooLarge,
    Failed(anyhow::Error),
}

impl Publisher {
    pub async fn connect(broker: &Broker, nats: &Nats, name: &str) -> anyhow::Result<Self> {
        Ok(Self {
            jetstream: connect(broker, nats, name).await?,
            subject: broker.topic.clone(),
            replicas: nats.replicas,
        })
    }

    /// Succeeds once the stream has stored the message, or has one with this `id` already.
    ///
    /// Messages go one at a time. Were several on their way while the stream changed leader, a
    /// later one could be stored before an earlier one that had to be sent again.
    pub async fn publish(&self, id: &str, payload: Vec<u8>) -> Result<(), PublishError> {
        let message = PublishMessage::build()
            .message_id(id)
            .payload(payload.into());
        let attempt = || async {
            self.jetstream
                .send_publish(self.subject.clone(), message.clone())
                .await?
                .await
        };
        let mut result = attempt().await;
        if result
            .as_ref()
            .is_err_and(|error| error.kind() == PublishErrorKind::StreamNotFound)
        {
            stream_of(&self.jetstream, &self.subject, self.replicas)
                .await
                .map_err(PublishError::Failed)?;
            result = attempt().await;
        }
        result.map(drop).map_err(|error| match error.kind() {
            PublishErrorKind::MaxPayloadExceeded => PublishError::TooLarge,
            _ => PublishError::Failed(anyhow!("{error}")),
        })
    }
}

pub struct Subscriber {
    consumer: PullConsumer,
    /// Tells this stream from an earlier one of the same name, whose sequence numbers it repeats.
    stream_identity: String,
    in_order: bool,
    unacknowledged: Vec<jetstream::Message>,
}

impl Subscriber {
    /// Takes up the durable consumer `name`. With `ordered_since`, a new consumer starts that long
    /// ago, and gets no message until it has acknowledged the one before.
    pub async fn connect(
        broker: &Broker,
        nats: &Nats,
        name: &str,
        ordered_since: Option<Duration>,
    ) -> anyhow::Result<Self> {
        let jetstream = connect(broker, nats, name).await?;
        let stream = stream_of(&jetstream, &broker.topic, nats.replicas).await?;
        let start = ordered_since.and_then(|age| SystemTime::now().checked_sub(age));
        let config = pull::Config {
            durable_name: Some(name.into()),
            filter_subject: broker.topic.clone(),
            deliver_policy: start.map_or(DeliverPolicy::All, |start| DeliverPolicy::ByStartTime {
                start_time: start.into(),
            }),
            ack_policy: AckPolicy::Explicit,
            ack_wait: REDELIVERY,
            max_ack_pending: if ordered_since.is_some() {
                1
            } else {
                WINDOW as i64
            },
            ..pull::Config::default()
        };
        Ok(Self {
            consumer: in_time(stream.get_or_create_consumer(name, config))
                .await
                .context("cannot take up the consumer")?,
            stream_identity: format!(
                "{} {}",
                stream.cached_info().config.name,
                stream.cached_info().created.unix_timestamp_nanos()
            ),
            in_order: ordered_since.is_some(),
            unacknowledged: Vec::new(),
        })
    }

    /// Waits a while for messages. After an error, drop the subscriber.
    pub async fn receive(&mut self) -> anyhow::Result<Vec<Message>> {
        self.unacknowledged = in_time(self.pull()).await?;
        let message = |message: &jetstream::Message| Message {
            payload: message.payload.clone(),
            id: message
                .info()
                .ok()
                .map(|info| format!("{} {}", self.stream_identity, info.stream_sequence)),
        };
        Ok(self.unacknowledged.iter().map(message).collect())
    }

    /// Waits for one message, then takes any others that are there already.
    async fn pull(&self) -> anyhow::Result<Vec<jetstream::Message>> {
        let first = self
            .consumer
            .batch()
            .max_messages(1)
            .expires(PULL_TIME)
            .messages()
            .await?;
        let mut messages: Vec<_> = first
            .try_collect()
            .await
            .map_err(anyhow::Error::from_boxed)?;
        if messages.is_empty() {
            // Silence is also what a deleted consumer and a lost connection look like.
            self.consumer.get_info().await?;
        } else if !self.in_order && messages[0].info().is_ok_and(|info| info.pending > 0) {
            let more = self
                .consumer
                .fetch()
                .max_messages(WINDOW - 1)
                .expires(PULL_TIME)
                .messages()
                .await?;
            messages.extend(
                more.try_collect::<Vec<_>>()
                    .await
                    .map_err(anyhow::Error::from_boxed)?,
            );
        }
        Ok(messages)
    }

    /// Tells the server that all the messages received so far are safe.
    pub async fn acknowledge(&mut self) -> anyhow::Result<()> {
        for message in self.unacknowledged.drain(..) {
            in_time(async { message.ack().await.map_err(anyhow::Error::from_boxed) }).await?;
        }
        Ok(())
    }
}

async fn connect(broker: &Broker, nats: &Nats, name: &str) -> anyhow::Result<Context> {
    let mut options = ConnectOptions::new().name(name);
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
    Ok(jetstream::new(client))
}

/// The stream that stores a subject, which is created if there is none.
async fn stream_of(
    jetstream: &Context,
    subject: &str,
    replicas: usize,
) -> anyhow::Result<stream::Stream> {
    let name = match jetstream.stream_by_subject(subject).await {
        Ok(name) => name,
        Err(error) if error.kind() == GetStreamByNameErrorKind::NotFound => {
            let name = format!("tagwarden-{}", plain_name(subject));
            let config = stream::Config {
                name,
                subjects: vec![subject.into()],
                num_replicas: replicas,
                max_age: RETENTION,
                ..stream::Config::default()
            };
            let created = jetstream.create_stream(config).await;
            return created.map_err(|error| {
                anyhow!("no stream stores `{subject}`, and one cannot be created: {error}")
            });
        }
        Err(error) => return Err(anyhow!("JetStream is not enabled, or not ready: {error}")),
    };
    jetstream
        .get_stream(&name)
        .await
        .map_err(|error| anyhow!("the stream `{name}` is not ready: {error}"))
}
