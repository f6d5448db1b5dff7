//! A reader's messages from an MQTT broker, each acknowledged only once it is stored.

use std::convert::Infallible;

use anyhow::Context;
use tagwarden_broker::mqtt::Subscriber;
use tagwarden_site::Broker;
use tagwarden_system::clock::now;

use super::Letterbox;

pub struct Subscription(Box<Subscriber>);

impl Subscription {
    pub async fn open(broker: &Broker, client: &str) -> anyhow::Result<Self> {
        let subscriber = Box::pin(Subscriber::connect(broker, client)).await;
        Ok(Self(
            subscriber.with_context(|| broker.label.clone())?.into(),
        ))
    }

    pub async fn follow(mut self, letterbox: &Letterbox) -> anyhow::Result<Infallible> {
        loop {
            let messages = self.0.receive().await.context("the broker is lost")?;
            let (arrival, mut handovers) = (now(), Vec::new());
            // A bad message has been told of, and would be just as bad if it came again.
            for batch in (messages.iter()).filter_map(|it| letterbox.parse(&it.payload).ok()) {
                handovers.push(letterbox.hand_in(batch, arrival).await?);
            }
            for handover in handovers {
                handover.stored().await?;
            }
            self.0.acknowledge().await.context("the broker is lost")?;
        }
    }
}
