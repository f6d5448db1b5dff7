//! `nats:` outputs: a message for each record, stored by JetStream, which drops repeats.

use futures_util::future::BoxFuture;
use tagwarden_broker::PublishError;
use tagwarden_broker::nats::Publisher;
use tagwarden_model::{Body, Record};
use tagwarden_site::{Broker, Format, Identifiers, Nats};

use super::{Encoder, Failure, Sink};

pub struct NatsSink {
    broker: Broker,
    nats: Nats,
    encoder: Encoder,
    publisher: Option<Publisher>,
}

impl NatsSink {
    pub fn new(broker: &Broker, nats: &Nats, encoder: Encoder) -> Self {
        Self {
            broker: broker.clone(),
            nats: nats.clone(),
            encoder,
            publisher: None,
        }
    }

    async fn publish(&mut self, record: &Record) -> Result<(), Failure> {
        let Some(message) = self.encoder.message(record) else {
            return Ok(());
        };
        let mut publisher = match self.publisher.take() {
            Some(publisher) => publisher,
            None => {
                let name =
                    tagwarden_broker::client_name(&self.broker, &self.encoder.site(), "output");
                Publisher::connect(&self.broker, &self.nats, &name)
                    .await
                    .map_err(Failure::retry)?
            }
        };
        let result = match publisher.publish(&self.message_id(record), message).await {
            Err(PublishError::Failed(error)) => return Err(Failure::retry(error)),
            Err(PublishError::TooLarge(limit)) => Err(Failure::TooLarge(limit)),
            Ok(()) => Ok(()),
        };
        self.publisher = Some(publisher);
        result
    }

    /// A retraction has the id of what it retracts. Repeats are found across a whole stream, which
    /// may well get one record on two subjects, or in two formats.
    fn message_id(&self, record: &Record) -> String {
        let id = match &record.body {
            Body::Detection(detection) => {
                format!("{}:{}:{}", record.id, detection.status, self.broker.topic)
            }
            _ => format!("{}:{}", record.id, self.broker.topic),
        };
        match (self.encoder.format(), self.encoder.identifiers()) {
            (Format::Json, _) => id,
            (format, Identifiers::Urn) => format!("{id} {format}"),
            (format, identifiers) => format!("{id} {format} {identifiers}"),
        }
    }
}

impl Sink for NatsSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            for record in records {
                self.publish(record).await?;
            }
            Ok(())
        })
    }

    /// Each is acknowledged by itself, so a failure need repeat no other.
    fn capacity(&self) -> usize {
        1
    }
}
