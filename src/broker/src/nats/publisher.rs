//! Publishes to the stream of one subject.

use std::error::Error;

use anyhow::anyhow;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, ErrorCode};
use tagwarden_site::{Broker, Nats};
use tagwarden_system::backoff::transfer_time;

use super::{Connection, streams_of};
use crate::{PATIENCE, PublishError};

pub struct Publisher {
    connection: Connection,
    subject: String,
    /// Why it is not known that there is a stream. A user who may only publish cannot ask.
    doubt: Option<anyhow::Error>,
}

impl Publisher {
    pub async fn connect(broker: &Broker, nats: &Nats, name: &str) -> anyhow::Result<Self> {
        let mut connection = Box::pin(Connection::open(broker, nats, name)).await?;
        let streams = streams_of(&connection.jetstream, &broker.topic, nats.replicas);
        let doubt = Connection::heeding(&mut connection.complaints, Box::pin(streams))
            .await
            .err();
        Ok(Self {
            connection,
            subject: broker.topic.clone(),
            doubt,
        })
    }

    /// Succeeds once the stream has stored the message, or has one with this `id` already. After
    /// a failure, drop the publisher.
    ///
    /// Messages go one at a time. Were several on their way while the stream changed leader, a
    /// later one could be stored before an earlier one that had to be sent again.
    pub async fn publish(&mut self, id: &str, payload: Vec<u8>) -> Result<(), PublishError> {
        let Connection {
            jetstream,
            complaints,
        } = &mut self.connection;
        jetstream.set_timeout(PATIENCE + transfer_time(payload.len()));
        let message = PublishMessage::build()
            .message_id(id)
            .payload(payload.into());
        let attempt = async {
            jetstream
                .send_publish(self.subject.clone(), message)
                .await?
                .await
        };
        let Err(error) =
            Connection::heeding(complaints, async { anyhow::Ok(attempt.await) }).await?
        else {
            return Ok(());
        };
        let refusal = (error.source()).and_then(|it| it.downcast_ref::<jetstream::Error>());
        Err(
            match (error.kind(), refusal.map(jetstream::Error::error_code)) {
                (PublishErrorKind::MaxPayloadExceeded, _) => {
                    PublishError::TooLarge("it is larger than the server's max_payload".into())
                }
                (_, Some(ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM)) => {
                    PublishError::TooLarge("it is larger than the stream's max_msg_size".into())
                }
                (PublishErrorKind::StreamNotFound | PublishErrorKind::TimedOut, _) => self
                    .doubt
                    .take()
                    .unwrap_or_else(|| anyhow!("{error}"))
                    .into(),
                _ => anyhow!("{error}").into(),
            },
        )
    }
}
