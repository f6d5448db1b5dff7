//! MQTT 3.1.1 at QoS 1. Each value here is one connection; whoever holds it makes the next.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use rumqttc::{
    AckMode, AsyncClient, ConnectionError, Event, EventLoop, LastWill, MqttOptions, Outgoing,
    Packet, Publish, PublishOptions, QoS, SubscribeReasonCode, TlsConfiguration, Transport,
};
use tagwarden_site::Broker;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Message, in_time};

pub const LARGEST_MESSAGE: usize = 16 << 20;

const KEEPALIVE_SECONDS: u16 = 15;

/// How many messages may be on their way in either direction. Brokers commonly allow 20.
const WINDOW: usize = 20;

/// Ends with the reason, when the connection does.
type Driver = AbortOnDropHandle<anyhow::Error>;

pub struct Publisher {
    client: AsyncClient,
    driver: Driver,
    topic: String,
    /// The topic and message that say that the daemon has gone.
    will: (String, String),
}

impl Publisher {
    /// `status` gives the message for the topic's `/status` from a state, `up` or `down`.
    pub async fn connect(
        broker: &Broker,
        client_id: &str,
        status: impl Fn(&str) -> String,
    ) -> anyhow::Result<Self> {
        let will = (format!("{}/status", broker.topic), status("down"));
        let mut options = options(broker, client_id)?;
        options.set_last_will(LastWill::new(
            &will.0,
            will.1.as_bytes(),
            QoS::AtLeastOnce,
            true,
        ));
        let (client, mut events, _) = connect(options).await?;
        client.try_publish(
            will.0.as_str(),
            status("up"),
            PublishOptions::at_least_once().retained(),
        )?;
        let driver = tokio::spawn(async move {
            loop {
                match events.poll().await {
                    Ok(Event::Outgoing(Outgoing::Disconnect)) => {
                        return anyhow!("the connection was closed");
                    }
                    Ok(_) => {}
                    Err(error) => return explain(error),
                }
            }
        });
        Ok(Self {
            client,
            driver: AbortOnDropHandle::new(driver),
            topic: broker.topic.clone(),
            will,
        })
    }

    /// Succeeds once the broker has acknowledged them all. After an error, drop the publisher.
    pub async fn publish(&mut self, messages: Vec<Vec<u8>>) -> anyhow::Result<()> {
        let publishing = async {
            let mut notices = Vec::new();
            for message in messages {
                notices.push(
                    in_time(self.client.publish_tracked(
                        self.topic.as_str(),
                        message,
                        PublishOptions::at_least_once(),
                    ))
                    .await?,
                );
            }
            for notice in notices {
                in_time(notice.wait_completion_async()).await?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            reason = &mut self.driver => Err(reason?),
            result = publishing => result,
        }
    }

    /// Returns when the connection has been lost. Drop the publisher then.
    pub async fn lost(&mut self) {
        let _ = (&mut self.driver).await;
    }

    /// A broker sends the will only for a connection that breaks, so a clean close sends it too.
    pub async fn close(self) -> anyhow::Result<()> {
        let (topic, message) = self.will;
        let notice =
            self.client
                .publish_tracked(topic, message, PublishOptions::at_least_once().retained());
        in_time(in_time(notice).await?.wait_completion_async()).await?;
        in_time(self.client.disconnect()).await?;
        in_time(self.driver).await.map(drop)
    }
}

pub struct Subscriber {
    client: AsyncClient,
    driver: Driver,
    incoming: mpsc::Receiver<Publish>,
    /// Retained messages come again with each subscription, and are news only to a new session.
    wants_retained: bool,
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
            client,
            driver: AbortOnDropHandle::new(driver),
            incoming,
            wants_retained: !is_resumed,
            unacknowledged: Vec::new(),
        })
    }

    /// Waits for messages. After an error, drop the subscriber.
    pub async fn receive(&mut self) -> anyhow::Result<Vec<Message>> {
        if self
            .incoming
            .recv_many(&mut self.unacknowledged, WINDOW)
            .await
            == 0
        {
            return Err((&mut self.driver).await?);
        }
        let news = self
            .unacknowledged
            .iter()
            .filter(|publish| self.wants_retained || !publish.retain);
        Ok(news
            .map(|publish| Message {
                payload: publish.payload.clone(),
                id: None,
            })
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

fn options(broker: &Broker, client_id: &str) -> anyhow::Result<MqttOptions> {
    /// Room for the topic and the header.
    const LARGEST_PACKET: usize = LARGEST_MESSAGE + (1 << 17);

    let mut options = MqttOptions::new(client_id, rumqttc::Broker::tcp(&broker.host, broker.port));
    options
        .set_keep_alive(KEEPALIVE_SECONDS)
        .set_inflight(WINDOW as u16)
        .set_max_packet_size(LARGEST_PACKET, LARGEST_PACKET);
    if let Some((username, password)) = crate::login(broker)? {
        options.set_credentials(username, password);
    }
    if let Some(tls) = &broker.tls {
        options.set_transport(Transport::tls_with_config(TlsConfiguration::Rustls(
            Arc::new(crate::tls_config(tls)?),
        )));
    }
    Ok(options)
}

/// Also says whether the broker had a session for this client.
async fn connect(options: MqttOptions) -> anyhow::Result<(AsyncClient, EventLoop, bool)> {
    // Acknowledgements must find room even while the event loop waits to hand a message over.
    let (client, mut events) = AsyncClient::builder(options)
        .capacity(WINDOW * 4)
        .try_build()?;
    events.network_options.set_tcp_nodelay(true);
    match in_time(async { events.poll().await.map_err(explain) })
        .await
        .context("cannot connect")?
    {
        Event::Incoming(Packet::ConnAck(ack)) => Ok((client, events, ack.session_present)),
        _ => bail!("the broker did not acknowledge the connection"),
    }
}

/// The library's messages already quote their causes.
fn explain(error: ConnectionError) -> anyhow::Error {
    anyhow!("{error}")
}
