//! MQTT at QoS 1. Each value here is one connection; whoever holds it makes the next.

mod client;
mod publisher;
mod socket;
mod subscriber;

use anyhow::{Context, anyhow, bail};
use rumqttc::{AsyncClient, Event, EventLoop, MqttOptions, Packet};
use tagwarden_site::Broker;
use tokio_util::task::AbortOnDropHandle;

pub use self::publisher::Publisher;
pub use self::subscriber::Subscriber;
use crate::in_time;

pub const LARGEST_MESSAGE: usize = 16 << 20;

/// With room for the topic and the header.
const LARGEST_PACKET: usize = LARGEST_MESSAGE + (1 << 17);

const KEEPALIVE_SECONDS: u16 = 15;

/// How many messages may be on their way in either direction. Brokers commonly allow 20.
const WINDOW: usize = 20;

/// Ends with the reason, when the connection does.
type Driver = AbortOnDropHandle<anyhow::Error>;

/// For version 3.1.1.
fn options(broker: &Broker, client_id: &str) -> anyhow::Result<MqttOptions> {
    let mut options = MqttOptions::new(client_id, rumqttc::Broker::tcp(&broker.host, broker.port));
    let dialler = socket::Dialler::new(broker)?;
    options
        .set_keep_alive(KEEPALIVE_SECONDS)
        .set_inflight(WINDOW as u16)
        .set_max_packet_size(2 * LARGEST_PACKET, LARGEST_PACKET)
        .set_socket_connector(move |address, _| dialler.clone().dial(address));
    if let Some((username, password)) = crate::login(broker)? {
        options.set_credentials(username, password);
    }
    Ok(options)
}

/// Also says whether the broker had a session for this client.
async fn connect(options: MqttOptions) -> anyhow::Result<(AsyncClient, EventLoop, bool)> {
    // Acknowledgements must find room even while the event loop waits to hand a message over.
    let (client, mut events) = AsyncClient::builder(options)
        .capacity(WINDOW * 4)
        .try_build()?;
    match in_time(async { events.poll().await.map_err(explain) })
        .await
        .context("cannot connect")?
    {
        Event::Incoming(Packet::ConnAck(ack)) => Ok((client, events, ack.session_present)),
        _ => bail!("the broker did not acknowledge the connection"),
    }
}

/// The libraries' messages already quote their causes.
fn explain(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{error}")
}
