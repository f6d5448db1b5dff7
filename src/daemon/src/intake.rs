//! Brings one source's messages to the engine, and acknowledges each only once it is stored.

use std::convert::Infallible;
use std::time::Duration;

use tagwarden_broker::{Message, mqtt, nats};
use tagwarden_engine::Input;
use tagwarden_engine::relay;
use tagwarden_ingest::files::{SentEvent, Timing, parse_events};
use tagwarden_model::HealthState;
use tagwarden_model::throttle::Throttle;
use tagwarden_site::{EventSource, EventTime, Protocol};
use tagwarden_system::backoff::Backoff;
use tagwarden_system::clock;
use tracing::{info, warn};

use super::durable::notice;
use super::{Handle, Submission};

const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// How much of a message that cannot be used is kept, in its `health` record.
const KEPT_BYTES: usize = 1024;

/// The task that consumes one `[[source]]`.
pub struct Intake {
    source: EventSource,
    client_name: String,
    handle: Handle,
    failure: Option<String>,
    backoff: Backoff,
    bad_messages: Throttle,
}

enum Subscriber {
    Mqtt(mqtt::Subscriber),
    Nats(Box<nats::Subscriber>),
}

impl Intake {
    pub fn new(source: EventSource, client_name: String, handle: Handle) -> Self {
        Self {
            source,
            client_name,
            handle,
            failure: None,
            backoff: Backoff::jittered(FIRST_WAIT, LONGEST_WAIT),
            bad_messages: Throttle::default(),
        }
    }

    /// Connects again for ever, until the daemon stops.
    pub async fn run(mut self) {
        let stopping = self.handle.stopping();
        while let Some(Err(error)) = stopping.run_until_cancelled(self.follow()).await {
            self.note_failure(format!("{error:#}"));
            tokio::time::sleep(self.backoff.next_delay()).await;
        }
    }

    async fn follow(&mut self) -> anyhow::Result<Infallible> {
        let mut subscriber = self.connect().await?;
        self.note_connection();
        loop {
            let messages = match &mut subscriber {
                Subscriber::Mqtt(mqtt) => mqtt.receive().await?,
                Subscriber::Nats(nats) => nats.receive().await?,
            };
            self.store(&messages).await?;
            match &mut subscriber {
                Subscriber::Mqtt(mqtt) => mqtt.acknowledge().await?,
                Subscriber::Nats(nats) => nats.acknowledge().await?,
            }
            self.backoff.reset();
        }
    }

    async fn connect(&self) -> anyhow::Result<Subscriber> {
        let (broker, name) = (&self.source.broker, &self.client_name);
        Ok(match &broker.protocol {
            Protocol::Mqtt => Subscriber::Mqtt(mqtt::Subscriber::connect(broker, name).await?),
            Protocol::Nats(settings) => {
                // A relay that overtook another would make that one look like a repeat.
                let ordered_since = self
                    .handle
                    .site()
                    .detector
                    .as_ref()
                    .map(|role| role.wait.into());
                Subscriber::Nats(
                    nats::Subscriber::connect(broker, settings, name, ordered_since)
                        .await?
                        .into(),
                )
            }
        })
    }

    async fn store(&mut self, messages: &[Message]) -> anyhow::Result<()> {
        let mut submissions = Vec::new();
        for message in messages {
            let problem = match relay::parse(&message.payload) {
                Some(Ok(relay)) => {
                    self.handle.send(Input::Relay(relay.into())).await?;
                    None
                }
                Some(Err(error)) => Some(format!("{error:#}")),
                None => self.read_events(message, &mut submissions),
            };
            if let Some(problem) = problem {
                self.set_aside(message, &problem).await?;
            }
        }
        if !submissions.is_empty() {
            self.handle.submit(submissions).await?;
        }
        Ok(())
    }

    /// Takes the message's good events, and returns what is wrong with any others.
    fn read_events(&self, message: &Message, submissions: &mut Vec<Submission>) -> Option<String> {
        let timed_on_arrival = self.source.time == EventTime::Arrival;
        let timing = if timed_on_arrival {
            Timing::Always
        } else {
            Timing::SentOr
        }(clock::now());
        let (mut first_problem, mut bad) = (None, 0);
        for (position, sent) in parse_events(&message.payload, timing).enumerate() {
            match sent {
                Ok(SentEvent { id, event }) => {
                    let id =
                        id.or_else(|| Some(format!("{} {position}", message.id.as_ref()?).into()));
                    submissions.push(Submission {
                        id,
                        event,
                        timed_on_arrival,
                    });
                }
                Err(problem) => {
                    first_problem.get_or_insert(problem);
                    bad += 1;
                }
            }
        }
        first_problem.map(|first| {
            if bad == 1 {
                first.to_string()
            } else {
                format!("{first}; and {} more", bad - 1)
            }
        })
    }

    /// A bad message would be just as bad if it came again, so it is recorded and acknowledged.
    async fn set_aside(&mut self, message: &Message, problem: &str) -> anyhow::Result<()> {
        let source = &self.source.broker.label;
        if let Some(count) = self.bad_messages.hit(clock::now()) {
            warn!(%source, problem, count, remedy = "mend the sender; `health` records hold the messages", "a message cannot be used");
        }
        let kept =
            String::from_utf8_lossy(&message.payload[..message.payload.len().min(KEPT_BYTES)]);
        let reason = format!("a message from {source} cannot be used ({problem}): {kept}");
        Ok(self
            .handle
            .send(notice(HealthState::Degraded, reason))
            .await?)
    }

    fn note_connection(&mut self) {
        let source = &self.source.broker.label;
        info!(%source, "the source is connected");
        if self.failure.take().is_some() {
            let _ = self.handle.send_now(notice(
                HealthState::Up,
                format!("the source {source} is connected"),
            ));
        }
    }

    fn note_failure(&mut self, reason: String) {
        let source = &self.source.broker.label;
        if self.failure.as_ref() != Some(&reason) {
            warn!(%source, reason, remedy = "check the broker; it keeps the messages meanwhile", "the source is failing");
        }
        if self.failure.is_none() {
            let _ = self.handle.send_now(notice(
                HealthState::Degraded,
                format!("the source {source} is failing: {reason}"),
            ));
        }
        self.failure = Some(reason);
    }
}
