//! Receives messages in a persistent session, in version 3.1.1.

use anyhow::anyhow;
use rumqttc::{AckMode, AsyncClient, Event, Packet, Publish, QoS, SubscribeReasonCode};
use tagwarden_site::Broker;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Driver, WINDOW, connect, explain, options};
use crate::{Message, in_time};

pub struct Subscriber {
    broker: Broker,
    client: AsyncClient,
    driver: Driver,
    incoming: mpsc::Receiver<Publish>,
    /// The broker had no session for this client.
    pub is_new: bool,
    unacknowledged: Vec<Publish>,
}

impl Subscriber {
    /// Resumes the session, so that the broker delivers what it has kept.
    pub async fn connect(broker: &Broker, client_id: &str) -> anyhow::Result<Self> {
        let mut options = options(broker, client_id)?;
        options
            .try_set_clean_session(false)?
            .set_ack_mode(AckMode::Manual);
        let (client, mut events, is_resumed) = connect(options).await?;
        client.try_subscribe(broker.topic.as_str(), QoS::AtLeastOnce)?;
        let (sender, incoming) = mpsc::channel(WINDOW);
        let driver = tokio::spawn(async move {
            loop {
                match events.poll().await {
                    Ok(Event::Incoming(Packet::Publish(publish))) => {
                        drop(sender.send(publish).await)
                    }
                    Ok(Event::Incoming(Packet::SubAck(ack)))
                        if ack.return_codes.contains(&SubscribeReasonCode::Failure) =>
                    {
                        return anyhow!("the broker refused the subscription");
                    }
                    Ok(_) => {}
                    Err(error) => return explain(error),
                }
            }
        });
        Ok(Self {
            broker: broker.clone(),
            client,
            driver: AbortOnDropHandle::new(driver),
            incoming,
            is_new: !is_resumed,
            unacknowledged: Vec::new(),
        })
    }

    /// Waits for messages, and loses none if it is cut short. After an error, drop the subscriber.
    pub async fn receive(&mut self) -> anyhow::Result<Vec<Message>> {
        if self
            .incoming
            .recv_many(&mut self.unacknowledged, WINDOW)
            .await
            == 0
        {
            return Err((&mut self.driver).await?);
        }
        // Retained messages come again with each subscription, and are news only to a new session.
        // A session also keeps the topics of earlier configurations, and cannot be asked for them.
        let is_news = |publish: &&Publish| {
            (self.is_new || !publish.retain)
                && self.broker.covers(&String::from_utf8_lossy(&publish.topic))
        };
        let message = |publish: &Publish| Message {
            payload: publish.payload.clone(),
            id: None,
            stored_earlier: None,
        };
        Ok(self
            .unacknowledged
            .iter()
            .filter(is_news)
            .map(message)
            .collect())
    }

    /// Tells the broker that all the messages received so far are safe.
    pub async fn acknowledge(&mut self) -> anyhow::Result<()> {
        for publish in self.unacknowledged.drain(..) {
            in_time(self.client.ack(&publish)).await?;
        }
        Ok(())
    }
}
