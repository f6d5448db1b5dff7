//! Publishes records, and the daemon's status beside them.

use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::FutureExt;
use tagwarden_site::Broker;
use tagwarden_system::backoff::transfer_time;
use tokio::net::TcpStream;

use super::client::{Connection, Request};
use super::{KEEPALIVE_SECONDS, LARGEST_MESSAGE, WINDOW};
use crate::{PublishError, in_time, in_time_for};

pub struct Publisher {
    connection: Connection,
    topic: String,
    keepalive: Duration,
    /// The topic and message that say that the daemon has gone.
    will: (String, String),
    retains_status: bool,
    largest_taken: usize,
}

impl Publisher {
    /// No more than this is on its way at once, unless it is one message.
    const BYTES_UNDER_WAY: usize = 64 << 10;

    /// `status` gives the message for the topic's `/status` from a state, `up` or `down`. The
    /// connection will outlast the sending of a message of `bytes`, behind which a ping must wait.
    pub async fn connect(
        broker: &Broker,
        client_id: &str,
        status: impl Fn(&str) -> String,
        bytes: usize,
    ) -> anyhow::Result<Self> {
        let will = (format!("{}/status", broker.topic), status("down"));
        let needed = u16::try_from(transfer_time(bytes).as_secs() + 1).unwrap_or(u16::MAX);
        let mut request = Request {
            broker,
            client_id,
            keepalive_seconds: needed.max(KEEPALIVE_SECONDS),
            will_topic: &will.0,
            will: &will.1,
            retains_will: true,
        };
        let connection = negotiate(&mut request).await?;
        let (keepalive, retains_status) = (request.keepalive_seconds, request.retains_will);
        let up = status("up").into_bytes();
        drop(
            connection
                .client
                .publish(&will.0, up, retains_status)
                .await?,
        );
        Ok(Self {
            connection,
            topic: broker.topic.clone(),
            keepalive: Duration::from_secs(keepalive.into()),
            will,
            retains_status,
            largest_taken: 0,
        })
    }

    /// Whether it was made for a message this large.
    pub fn outlasts(&self, bytes: usize) -> bool {
        transfer_time(bytes) <= self.keepalive
    }

    /// Succeeds once the broker has acknowledged them all. If one of several may be too large, none is sent.
    /// After any other error, drop the publisher.
    pub async fn publish(&mut self, messages: Vec<Vec<u8>>) -> Result<(), PublishError> {
        /// The type, the length, the topic's length, the packet's number and no properties.
        const HEADER: usize = 1 + 4 + 2 + 2 + 1;

        let Connection {
            client,
            driver,
            largest_packet,
        } = &mut self.connection;
        let largest = LARGEST_MESSAGE.min(largest_packet.saturating_sub(HEADER + self.topic.len()));
        let longest = messages.iter().map(Vec::len).max().unwrap_or(0);
        // A limit that the broker has not stated would make the others in the batch repeat.
        if messages.len() > 1 && longest > self.largest_taken {
            return Err(PublishError::TooLarge(
                "a message of a new size goes alone".into(),
            ));
        }
        if longest > largest {
            let limit = format!("a message to this broker may have at most {largest} bytes");
            return Err(PublishError::TooLarge(limit));
        }
        let publishing = async {
            let mut messages = messages.into_iter().peekable();
            while messages.peek().is_some() {
                let (mut awaited, mut bytes) = (Vec::new(), 0);
                while let Some(message) = messages.next_if(|next| {
                    bytes == 0
                        || awaited.len() < WINDOW && bytes + next.len() <= Self::BYTES_UNDER_WAY
                }) {
                    bytes += message.len();
                    awaited.push(client.publish(&self.topic, message, false).await?);
                }
                for acknowledgement in awaited {
                    in_time_for(bytes, acknowledgement.map(anyhow::Ok)).await??;
                }
            }
            self.largest_taken = self.largest_taken.max(longest);
            Ok(())
        };
        tokio::select! {
            biased;
            reason = driver => Err(reason?.into()),
            result = publishing => result,
        }
    }

    /// Returns when the connection has been lost. Drop the publisher then.
    pub async fn lost(&mut self) {
        let _ = (&mut self.connection.driver).await;
    }

    /// A broker sends the will only for a connection that breaks, so a clean close sends it too.
    pub async fn close(self) -> anyhow::Result<()> {
        let ((topic, message), client) = (self.will, self.connection.client);
        let acknowledgement = client
            .publish(&topic, message.into(), self.retains_status)
            .await?;
        if in_time(acknowledgement.map(anyhow::Ok)).await?.is_err() {
            bail!("the broker has not taken the status");
        }
        client.disconnect().await?;
        in_time(self.connection.driver).await.map(drop)
    }
}

/// Asks for less each time that it is refused. Older brokers refuse by hanging up, so the reason
/// cannot decide what to try next. If all fail, the first reason is given.
async fn negotiate(request: &mut Request<'_>) -> anyhow::Result<Connection> {
    // Otherwise a broker that came up between two attempts would be asked for too little.
    let address = format!("{}:{}", request.broker.host, request.broker.port);
    in_time(TcpStream::connect(address))
        .await
        .context("cannot connect")?;

    let mut first_error = None;
    for (is_v5, retains_will) in [(true, true), (true, false), (false, true), (false, false)] {
        request.retains_will = retains_will;
        let attempt = match is_v5 {
            true => request.connect_v5().await,
            false => request.connect_v4().await,
        };
        match attempt {
            Ok(connection) => return Ok(connection),
            Err(error) => drop(first_error.get_or_insert(error)),
        }
    }
    Err(first_error.expect("every attempt has failed"))
}
