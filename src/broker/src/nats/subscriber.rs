//! Receives a subject through a durable consumer on each stream that stores any of it.

use std::time::{Duration, SystemTime};

use anyhow::{Context as _, anyhow};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::{self, Context};
use futures_util::stream::{self, BoxStream, SelectAll};
use futures_util::{StreamExt, TryStreamExt};
use tagwarden_model::Time;
use tagwarden_site::{Broker, Nats};
use tokio::time::Instant;

use super::{Connection, stream_names, streams_of};
use crate::{Message, in_time};

/// A message that has not been acknowledged after this long is delivered again.
const REDELIVERY: Duration = Duration::from_secs(5);

/// Each pull is renewed this often, so that one lost with a server is soon replaced.
const PULL_TIME: Duration = Duration::from_secs(2);

/// How often to look for new streams.
const SEARCH_INTERVAL: Duration = Duration::from_secs(5);

const WINDOW: usize = 256;

/// A pull asks for about this much, if its messages are like the first.
const PULL_BYTES: usize = 16 << 20;

/// What one pull gave, and the position of its consumer.
type Pulled = anyhow::Result<(usize, Vec<jetstream::Message>)>;

pub struct Subscriber {
    connection: Connection,
    config: pull::Config,
    consumers: Vec<Consumer>,
    pulls: SelectAll<BoxStream<'static, Pulled>>,
    searched: Instant,
    /// No stream had a consumer of this name for this subject.
    pub is_new: bool,
    unacknowledged: Vec<jetstream::Message>,
}

struct Consumer {
    consumer: PullConsumer,
    /// Tells its stream from an earlier one of the same name, whose sequence numbers it repeats.
    stream_identity: String,
}

impl Subscriber {
    /// Takes up the durable consumers called `name`. With `ordered_since`, a new one starts that
    /// long ago, and gets no message until it has acknowledged the one before.
    pub async fn connect(
        broker: &Broker,
        nats: &Nats,
        name: &str,
        ordered_since: Option<Duration>,
    ) -> anyhow::Result<Self> {
        let connection = Box::pin(Connection::open(broker, nats, name)).await?;
        let start = ordered_since.and_then(|age| SystemTime::now().checked_sub(age));
        let config = pull::Config {
            durable_name: Some(name.into()),
            filter_subject: broker.topic.clone(),
            deliver_policy: start.map_or(DeliverPolicy::All, |start| DeliverPolicy::ByStartTime {
                start_time: start.into(),
            }),
            ack_policy: AckPolicy::Explicit,
            ack_wait: REDELIVERY,
            max_ack_pending: ordered_since.map_or(WINDOW as i64, |_| 1),
            ..pull::Config::default()
        };
        let Connection {
            jetstream,
            mut complaints,
        } = connection.clone();
        let mut subscriber = Self {
            connection,
            config,
            consumers: Vec::new(),
            pulls: SelectAll::new(),
            searched: Instant::now(),
            is_new: true,
            unacknowledged: Vec::new(),
        };
        // The client's futures are so large that, unboxed and unoptimised, they overflow the stack.
        let subscribe = Box::pin(async {
            let streams = Box::pin(streams_of(&jetstream, &broker.topic, nats.replicas)).await?;
            Box::pin(subscriber.take_up(&jetstream, streams)).await
        });
        Connection::heeding(&mut complaints, subscribe).await?;
        Ok(subscriber)
    }

    async fn take_up(&mut self, jetstream: &Context, streams: Vec<String>) -> anyhow::Result<()> {
        let name = self.config.durable_name.clone().unwrap_or_default();
        for stream in streams {
            if (self.consumers.iter()).any(|it| it.consumer.cached_info().stream_name == stream) {
                continue;
            }
            let stream = (jetstream.get_stream(&stream).await)
                .map_err(|error| anyhow!("the stream `{stream}` is not ready: {error}"))?;
            match stream.consumer_info(&name).await {
                Ok(old) if old.config.filter_subject == self.config.filter_subject => {
                    self.is_new = false
                }
                Ok(_) => _ = in_time(stream.delete_consumer(&name)).await?,
                Err(_) => {}
            }
            let consumer = in_time(stream.get_or_create_consumer(&name, self.config.clone())).await;
            let (consumer, info) = (
                consumer.context("cannot take up the consumer")?,
                stream.cached_info(),
            );
            let position = self.consumers.len();
            let pulls = stream::repeat(consumer.clone())
                .then(move |it| async move { Ok((position, in_time(pull(&it)).await?)) });
            self.pulls.push(pulls.boxed());
            self.consumers.push(Consumer {
                consumer,
                stream_identity: format!(
                    "{} {}",
                    info.config.name,
                    info.created.unix_timestamp_nanos()
                ),
            });
        }
        Ok(())
    }

    /// Waits a while for messages, and loses none if it is cut short. After an error, drop the
    /// subscriber.
    pub async fn receive(&mut self) -> anyhow::Result<Vec<Message>> {
        let next = async { self.pulls.next().await.context("there is no stream")? };
        let (position, messages) =
            Connection::heeding(&mut self.connection.complaints, next).await?;
        let made = self
            .consumers
            .iter()
            .map(|it| it.consumer.cached_info().created)
            .min();
        let identity = &self.consumers[position].stream_identity;
        let message = |message: &jetstream::Message| {
            let info = message.info().ok();
            let stored = info.as_ref().map(|info| info.published);
            let micros = stored
                .filter(|_| stored < made)
                .map(|it| it.unix_timestamp_nanos() / 1000);
            Message {
                payload: message.payload.clone(),
                id: info.map(|info| format!("{identity} {}", info.stream_sequence)),
                stored_earlier: micros.map(|micros| Time::from_micros(micros as i64)),
            }
        };
        let received = messages.iter().map(message).collect();
        self.unacknowledged.extend(messages);
        Ok(received)
    }

    /// Tells the server that all the messages received so far are safe, and now and then looks for
    /// new streams.
    pub async fn acknowledge(&mut self) -> anyhow::Result<()> {
        for message in self.unacknowledged.drain(..) {
            in_time(async { message.ack().await.map_err(anyhow::Error::from_boxed) }).await?;
        }
        if self.searched.elapsed() >= SEARCH_INTERVAL {
            self.searched = Instant::now();
            let jetstream = self.connection.jetstream.clone();
            let streams = stream_names(&jetstream, &self.config.filter_subject).await?;
            Box::pin(self.take_up(&jetstream, streams)).await?;
        }
        Ok(())
    }

    /// Whether the server has nothing more for it.
    pub async fn is_drained(&mut self) -> anyhow::Result<bool> {
        for Consumer { consumer, .. } in &self.consumers {
            let info = in_time(consumer.get_info()).await?;
            if info.num_pending > 0 || info.num_ack_pending > 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Waits for one message, then takes any others that are there already.
async fn pull(consumer: &PullConsumer) -> anyhow::Result<Vec<jetstream::Message>> {
    let first = consumer
        .batch()
        .max_messages(1)
        .expires(PULL_TIME)
        .messages()
        .await?;
    let mut messages: Vec<_> = first
        .try_collect()
        .await
        .map_err(anyhow::Error::from_boxed)?;
    let is_ordered = consumer.cached_info().config.max_ack_pending == 1;
    if messages.is_empty() {
        // Silence is also what a deleted consumer and a lost connection look like.
        consumer.get_info().await?;
    } else if !is_ordered && messages[0].info().is_ok_and(|info| info.pending > 0) {
        let most = (PULL_BYTES / messages[0].payload.len().max(1)).clamp(1, WINDOW - 1);
        let more = consumer
            .fetch()
            .max_messages(most)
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
