//! Receives a subject through a durable consumer on each stream that stores any of it.

use std::time::{Duration, SystemTime};

use anyhow::{Context as _, anyhow};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::{ConsumerErrorKind, Stream};
use async_nats::jetstream::{self, Context, ErrorCode};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, SelectAll};
use tagwarden_model::Time;
use tagwarden_site::{Broker, Nats};
use tokio::time::Instant;

use super::pull::{WINDOW, pull};
use super::{Connection, stream_names, streams_of};
use crate::{Message, in_time};

/// A message that has not been acknowledged after this long is delivered again.
const REDELIVERY: Duration = Duration::from_secs(5);

/// How often to look for new streams.
const SEARCH_INTERVAL: Duration = Duration::from_secs(5);

/// What one pull gave, and the position of its consumer.
type Pulled = anyhow::Result<(usize, Vec<jetstream::Message>)>;

pub struct Subscriber {
    connection: Connection,
    broker: Broker,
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
    /// The subject of the consumer that it has replaced, and how far that one had got.
    predecessor: Option<(Broker, u64)>,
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
            description: Some(broker.topic.clone()),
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
            broker: broker.clone(),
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
            let mut predecessor = None;
            if let Ok(old) = stream.consumer_info(&name).await {
                let topic = Some(old.config.filter_subject).filter(|it| !it.is_empty());
                let topic = topic.or(old.config.description).unwrap_or_default();
                if topic == self.broker.topic {
                    self.is_new = false;
                } else {
                    in_time(stream.delete_consumer(&name)).await?;
                    let mut source = self.broker.clone();
                    source.topic = topic;
                    predecessor = Some((source, old.ack_floor.stream_sequence));
                }
            }
            let info = stream.cached_info();
            let consumer =
                in_time(Box::pin(consumer_on(&stream, &name, self.config.clone()))).await;
            let consumer = consumer.with_context(|| {
                format!("cannot take up the consumer on `{}`", info.config.name)
            })?;
            let position = self.consumers.len();
            let pulls = stream::repeat((jetstream.clone(), consumer.clone())).then(
                move |(jetstream, it)| async move { Ok((position, pull(&jetstream, &it).await?)) },
            );
            self.pulls.push(pulls.boxed());
            self.consumers.push(Consumer {
                consumer,
                predecessor,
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
        let Consumer {
            stream_identity: identity,
            predecessor,
            ..
        } = &self.consumers[position];
        let message =
            |message: &jetstream::Message| {
                let info = message.info().ok();
                let stored = info.as_ref().map(|info| info.published);
                let was_awaited = predecessor.as_ref().zip(info.as_ref()).is_some_and(
                    |((source, done), info)| {
                        info.stream_sequence > *done && source.covers(&message.subject)
                    },
                );
                let micros = stored
                    .filter(|_| stored < made && !was_awaited)
                    .map(|it| it.unix_timestamp_nanos() / 1000);
                Message {
                    payload: message.payload.clone(),
                    id: info.map(|info| format!("{identity} {}", info.stream_sequence)),
                    stored_earlier: micros.map(|micros| Time::from_micros(micros as i64)),
                }
            };
        let wanted = messages.iter().filter(|it| self.broker.covers(&it.subject));
        let received = wanted.map(message).collect();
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

/// Servers before 2.10 refuse a filter that only overlaps the stream's subjects. The consumer then
/// takes the whole stream.
async fn consumer_on(
    stream: &Stream,
    name: &str,
    mut config: pull::Config,
) -> anyhow::Result<PullConsumer> {
    let is_about_the_filter = |kind| matches!(kind, ConsumerErrorKind::JetStream(it) if it.error_code() == ErrorCode::CONSUMER_FILTER_NOT_SUBSET);
    match stream.get_or_create_consumer(name, config.clone()).await {
        Err(error) if is_about_the_filter(error.kind()) => config.filter_subject.clear(),
        consumer => return Ok(consumer?),
    }
    Ok(stream.get_or_create_consumer(name, config).await?)
}
