//! Brings one source's messages to the engine, and acknowledges each only once it is stored.

mod standing;

use std::convert::Infallible;
use std::time::Duration;

use tagwarden_broker::{Message, mqtt, nats};
use tagwarden_engine::Input;
use tagwarden_engine::relay;
use tagwarden_ingest::files::{SentEvent, Timing, parse_events};
use tagwarden_model::{HealthState, SourceState, Time};
use tagwarden_site::{EventSource, EventTime, Protocol, Site};
use tagwarden_system::backoff::Backoff;
use tagwarden_system::clock;
use tagwarden_system::trouble::Kind;
use tokio::time::{sleep, timeout};
use tracing::info;

use self::standing::Standing;
use super::durable::notice;
use super::{Handle, Submission, Unavailable};

const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// MQTT does not say when it has sent all that it kept. It has, if it is silent for this long.
const QUIET: Duration = Duration::from_millis(500);

/// How much of a message that cannot be used is kept, in its `health` record.
const KEPT_BYTES: usize = 1024;

/// The task that consumes one `[[source]]`.
pub struct Intake {
    source: EventSource,
    client_name: String,
    handle: Handle,
    standing: Standing,
    began: Time,
}

enum Subscriber {
    Mqtt(Box<mqtt::Subscriber>),
    Nats(Box<nats::Subscriber>),
}

impl Subscriber {
    async fn receive(&mut self) -> anyhow::Result<Vec<Message>> {
        match self {
            Self::Mqtt(mqtt) => mqtt.receive().await,
            Self::Nats(nats) => nats.receive().await,
        }
    }

    async fn acknowledge(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Mqtt(mqtt) => mqtt.acknowledge().await,
            Self::Nats(nats) => nats.acknowledge().await,
        }
    }
}

impl Intake {
    pub fn new(source: &EventSource, site: &Site, state: SourceState, handle: Handle) -> Self {
        Self {
            source: source.clone(),
            client_name: tagwarden_broker::client_name(&source.broker, site, "source"),
            standing: Standing::new(source.name(site), state, handle.clone()),
            handle,
            began: clock::now(),
        }
    }

    /// Connects again for ever, until the daemon stops.
    pub async fn run(self) {
        let mut backoff = Backoff::jittered(FIRST_WAIT, LONGEST_WAIT);
        let reconnect = async {
            loop {
                let Err(error) = Box::pin(self.follow(&mut backoff)).await;
                self.standing.note_connection(false);
                self.handle.troubles().raise(Kind::Source.trouble(
                    &self.standing.name,
                    format!(
                        "the source is failing: {}: {error:#}",
                        self.source.broker.label
                    ),
                    "check the broker; it keeps the messages meanwhile",
                ));
                sleep(backoff.next_delay()).await;
            }
        };
        let work = async { tokio::join!(reconnect, self.standing.limit_draining()) };
        self.handle.stopping().run_until_cancelled(work).await;
    }

    async fn follow(&self, backoff: &mut Backoff) -> anyhow::Result<Infallible> {
        let mut subscriber = self.connect().await?;
        let mut is_proven = false;
        loop {
            // A NATS pull ends by itself, and only that shows the source to work.
            let is_mqtt = matches!(subscriber, Subscriber::Mqtt(_));
            let received = match is_mqtt && (self.standing.is_draining() || !is_proven) {
                true => timeout(QUIET, subscriber.receive())
                    .await
                    .ok()
                    .transpose()?,
                false => Some(subscriber.receive().await?),
            };
            if !std::mem::replace(&mut is_proven, true) {
                let news = format!("the source works again: {}", self.source.broker.label);
                self.handle
                    .troubles()
                    .clear(Kind::Source, &self.standing.name, &news);
            }
            let newest = self.store(received.as_deref().unwrap_or_default()).await?;
            subscriber.acknowledge().await?;
            backoff.reset();
            if self.standing.is_draining()
                && match &mut subscriber {
                    Subscriber::Mqtt(_) => received.is_none() || newest >= self.began,
                    Subscriber::Nats(nats) => nats.is_drained().await?,
                }
            {
                self.standing.end_draining();
            }
        }
    }

    async fn connect(&self) -> anyhow::Result<Subscriber> {
        let (broker, name) = (&self.source.broker, &self.client_name);
        let source = self.standing.name.clone();
        let had_subscribed = self
            .handle
            .inspect(move |it| it.source_has_been_up(&source))
            .await?;
        let (is_new, subscriber) = match &broker.protocol {
            Protocol::Mqtt => {
                let mqtt = mqtt::Subscriber::connect(broker, name).await?;
                (mqtt.is_new, Subscriber::Mqtt(mqtt.into()))
            }
            Protocol::Nats(settings) => {
                // A relay that overtook another would make that one look like a repeat.
                let ordered_since =
                    (self.handle.site().detector.as_ref()).map(|role| role.wait.into());
                let nats = nats::Subscriber::connect(broker, settings, name, ordered_since).await?;
                (nats.is_new, Subscriber::Nats(nats.into()))
            }
        };
        let label = &broker.label;
        if is_new && had_subscribed {
            self.handle.troubles().lose(1, |_| {
                Kind::Session.trouble(
                    &self.standing.name,
                    format!("the broker has lost the session of {label}; what was sent while the daemon was away is missing"),
                    "have the senders repeat their events; see that the broker keeps sessions and consumers",
                )
            });
        }
        self.standing.note_connection(true);
        info!(source = %label, "the source is connected");
        Ok(subscriber)
    }

    /// Returns the time of the newest event.
    async fn store(&self, messages: &[Message]) -> anyhow::Result<Time> {
        const SUBMITTED_AT_ONCE: usize = 4 << 20;

        let (mut submissions, mut weight, mut newest) = (Vec::new(), 0, Time::MIN);
        for message in messages {
            let (events, problem) = match relay::parse(&message.payload) {
                _ if message.payload.len() > mqtt::LARGEST_MESSAGE => {
                    (Vec::new(), Some("it is over 16 MiB".into()))
                }
                Some(Ok(relay)) => {
                    self.handle.send(Input::Relay(relay.into())).await?;
                    continue;
                }
                Some(Err(error)) => (Vec::new(), Some(format!("{error:#}"))),
                None => self.read_events(message),
            };
            if let Some(problem) = problem {
                self.set_aside(message, &problem).await?;
            }
            for submission in events {
                (weight, newest) = (
                    weight + submission.event.weight(),
                    newest.max(submission.event.time),
                );
                submissions.push(submission);
                if weight >= SUBMITTED_AT_ONCE {
                    self.submit(std::mem::take(&mut submissions)).await?;
                    weight = 0;
                }
            }
        }
        self.submit(submissions).await?;
        Ok(newest)
    }

    /// Waits while the engine is full. The broker keeps what comes meanwhile.
    async fn submit(&self, events: Vec<Submission>) -> Result<(), Unavailable> {
        while !events.is_empty() {
            match self.handle.submit(events.clone()).await {
                Err(Unavailable::Full) => self.standing.end_draining(),
                answer => return answer.map(drop),
            }
            sleep(FIRST_WAIT).await;
        }
        Ok(())
    }

    /// The message's good events, and what is wrong with any others.
    fn read_events(&self, message: &Message) -> (Vec<Submission>, Option<String>) {
        let timed_on_arrival = self.source.time == EventTime::Arrival;
        let timing = match (timed_on_arrival, message.stored_earlier) {
            (true, Some(_)) => {
                let source = &self.source.broker.label;
                info!(%source, "passing over a message from before the source first subscribed");
                return (Vec::new(), None);
            }
            (true, None) => Timing::Always(clock::now()),
            (false, stored) => Timing::SentOr(stored.unwrap_or_else(clock::now)),
        };
        let (mut submissions, mut weight) = (Vec::new(), 0);
        let (mut first_problem, mut bad) = (None, 0);
        for (position, sent) in parse_events(&message.payload, timing).enumerate() {
            match sent {
                Ok(SentEvent { id, event }) => {
                    weight += event.weight();
                    if weight > Submission::MOST_BYTES {
                        return (Vec::new(), Some(Submission::TOO_MANY.into()));
                    }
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
        let problem = first_problem.map(|first| match bad {
            1 => first.to_string(),
            _ => format!("{first}; and {} more", bad - 1),
        });
        (submissions, problem)
    }

    /// A bad message would be just as bad if it came again, so it is recorded and acknowledged.
    async fn set_aside(&self, message: &Message, problem: &str) -> anyhow::Result<()> {
        let source = &self.source.broker.label;
        let kept =
            String::from_utf8_lossy(&message.payload[..message.payload.len().min(KEPT_BYTES)]);
        let reason = format!("a message from {source} cannot be used ({problem}): {kept}");
        self.handle
            .send(notice(HealthState::Degraded, reason))
            .await?;
        self.handle.troubles().lose(1, |all| {
            Kind::Message.trouble(
                &self.standing.name,
                format!("a message cannot be used: {source}: {problem}; that makes {all}"),
                "mend the sender; `health` records hold the messages",
            )
        });
        Ok(())
    }
}
