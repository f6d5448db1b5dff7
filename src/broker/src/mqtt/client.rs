//! A connection that publishes, in version 5 or 3.1.1.
//!
//! Only in version 5 does a broker state its limits, or say that it has denied a message.

use anyhow::{Context, anyhow, bail};
use futures_util::future::BoxFuture;
use rumqttc as v4;
use rumqttc_v5 as v5;
use tagwarden_site::Broker;
use tokio_util::task::AbortOnDropHandle;

use super::socket::Dialler;
use super::{Driver, LARGEST_PACKET, WINDOW, explain};
use crate::{PublishError, in_time};

pub enum Client {
    V5(v5::AsyncClient),
    V4(v4::AsyncClient),
}

pub struct Request<'a> {
    pub broker: &'a Broker,
    pub client_id: &'a str,
    pub keepalive_seconds: u16,
    pub will_topic: &'a str,
    pub will: &'a str,
    pub retains_will: bool,
}

pub struct Connection {
    pub client: Client,
    pub driver: Driver,
    pub largest_packet: usize,
}

/// Completes when the broker has acknowledged a message.
pub type Acknowledgement = BoxFuture<'static, Result<(), PublishError>>;

impl Request<'_> {
    pub async fn connect_v5(&self) -> anyhow::Result<Connection> {
        let address = v5::Broker::tcp(&self.broker.host, self.broker.port);
        let (mut options, dialler) = (
            v5::MqttOptions::new(self.client_id, address),
            Dialler::new(self.broker)?,
        );
        let will = v5::LastWill::new(
            self.will_topic,
            self.will,
            v5::QoS::AtLeastOnce,
            self.retains_will,
            None,
        );
        options
            .set_keep_alive(self.keepalive_seconds)
            .set_outgoing_inflight_upper_limit(WINDOW as u16)
            .set_last_will(will)
            .set_socket_connector(move |address, _| dialler.clone().dial(address));
        if let Some((username, password)) = crate::login(self.broker)? {
            options.set_credentials(username, password);
        }
        let (client, mut events) = v5::AsyncClient::builder(options)
            .capacity(WINDOW * 4)
            .try_build()?;
        let greeting = in_time(async { events.poll().await.map_err(explain) }).await;
        let v5::Event::Incoming(v5::Packet::ConnAck(ack)) = greeting.context("cannot connect")?
        else {
            bail!("the broker did not acknowledge the connection");
        };
        let driver = tokio::spawn(async move {
            loop {
                match events.poll().await {
                    Ok(v5::Event::Outgoing(v5::Outgoing::Disconnect)) => return closed(),
                    Ok(_) => {}
                    Err(error) => return explain(error),
                }
            }
        });
        let largest = ack.properties.and_then(|it| it.max_packet_size);
        Ok(Connection {
            client: Client::V5(client),
            driver: AbortOnDropHandle::new(driver),
            largest_packet: largest.map_or(LARGEST_PACKET, |bytes| bytes as usize),
        })
    }

    pub async fn connect_v4(&self) -> anyhow::Result<Connection> {
        let mut options = super::options(self.broker, self.client_id)?;
        let will = v4::LastWill::new(
            self.will_topic,
            self.will,
            v4::QoS::AtLeastOnce,
            self.retains_will,
        );
        options
            .set_keep_alive(self.keepalive_seconds)
            .set_last_will(will);
        let (client, mut events, _) = super::connect(options).await?;
        let driver = tokio::spawn(async move {
            loop {
                match events.poll().await {
                    Ok(v4::Event::Outgoing(v4::Outgoing::Disconnect)) => return closed(),
                    Ok(_) => {}
                    Err(error) => return explain(error),
                }
            }
        });
        Ok(Connection {
            client: Client::V4(client),
            driver: AbortOnDropHandle::new(driver),
            largest_packet: LARGEST_PACKET,
        })
    }
}

fn closed() -> anyhow::Error {
    anyhow!("the connection was closed")
}

impl Client {
    pub async fn publish(
        &self,
        topic: &str,
        message: Vec<u8>,
        retain: bool,
    ) -> anyhow::Result<Acknowledgement> {
        Ok(match self {
            Self::V5(client) => {
                let options = v5::PublishOptions::at_least_once();
                let options = if retain { options.retained() } else { options };
                let notice = in_time(client.publish_tracked(topic, message, options)).await?;
                Box::pin(async {
                    notice
                        .wait_completion_async()
                        .await
                        .map_err(|error| match error {
                            v5::PublishNoticeError::V5PubAck(
                                v5::PubAckReason::PayloadFormatInvalid,
                            ) => PublishError::TooLarge(
                                "the broker takes no message of this size or form".into(),
                            ),
                            v5::PublishNoticeError::V5PubAck(reason) => {
                                anyhow!("the broker denied the message: {reason:?}").into()
                            }
                            error => error.into(),
                        })
                })
            }
            Self::V4(client) => {
                let options = v4::PublishOptions::at_least_once();
                let options = if retain { options.retained() } else { options };
                let notice = in_time(client.publish_tracked(topic, message, options)).await?;
                Box::pin(async { Ok(notice.wait_completion_async().await?) })
            }
        })
    }

    pub async fn disconnect(&self) -> anyhow::Result<()> {
        match self {
            Self::V5(client) => in_time(client.disconnect()).await,
            Self::V4(client) => in_time(client.disconnect()).await,
        }
    }
}
