//! `mqtt:` and `mqtts:` outputs: a message for each record, acknowledged by the broker.
//!
//! A task holds the connection, and makes it again even while there is nothing to send, so that
//! the last will says `down` only while the daemon really is out of reach.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::json;
use tagwarden_broker::PublishError;
use tagwarden_broker::mqtt::{LARGEST_MESSAGE, Publisher};
use tagwarden_model::{Name, Record};
use tagwarden_site::Broker;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::{Encoder, Failure, Sink};

const IDLE_RECONNECT: Duration = Duration::from_secs(5);

type Job = (Vec<Vec<u8>>, oneshot::Sender<Result<(), Failure>>);

pub struct MqttSink {
    encoder: Encoder,
    connector: Connector,
    /// Started by the first record.
    task: Option<(mpsc::Sender<Job>, AbortOnDropHandle<()>)>,
}

/// What it takes to connect to the broker again.
#[derive(Clone)]
struct Connector {
    broker: Broker,
    client_id: String,
    site: Name,
}

impl MqttSink {
    pub fn new(broker: &Broker, output: &str, encoder: Encoder) -> Self {
        let site = encoder.site();
        let connector = Connector {
            broker: broker.clone(),
            client_id: tagwarden_broker::client_name(broker, &site, output),
            site: site.name.clone(),
        };
        Self {
            encoder,
            connector,
            task: None,
        }
    }

    async fn publish(&mut self, messages: Vec<Vec<u8>>) -> Result<(), Failure> {
        let (jobs, _) = self.task.get_or_insert_with(|| {
            let (jobs, queue) = mpsc::channel(1);
            (
                jobs,
                AbortOnDropHandle::new(tokio::spawn(self.connector.clone().hold(queue))),
            )
        });
        let (reply, result) = oneshot::channel();
        jobs.send((messages, reply)).await.map_err(Failure::retry)?;
        result.await.map_err(Failure::retry)?
    }
}

impl Sink for MqttSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async {
            let messages: Vec<Vec<u8>> = records
                .iter()
                .filter_map(|record| self.encoder.message(record))
                .collect();
            self.publish(messages).await
        })
    }

    fn close(&mut self) -> BoxFuture<'_, ()> {
        let task = self.task.take().map(|(_, task)| task);
        Box::pin(async {
            if let Some(task) = task {
                let _ = task.await;
            }
        })
    }
}

impl Connector {
    async fn connect(&self, bytes: usize) -> anyhow::Result<Publisher> {
        let status = |state: &str| {
            json!({"type": "connection", "site": self.site, "state": state}).to_string()
        };
        Publisher::connect(&self.broker, &self.client_id, status, bytes).await
    }

    async fn hold(self, mut jobs: mpsc::Receiver<Job>) {
        let mut publisher: Option<Publisher> = None;
        loop {
            let job = match &mut publisher {
                Some(connected) => tokio::select! {
                    biased;
                    () = connected.lost() => None,
                    job = jobs.recv() => Some(job),
                },
                None => tokio::time::timeout(IDLE_RECONNECT, jobs.recv()).await.ok(),
            };
            match job {
                Some(Some((messages, reply))) => {
                    drop(reply.send(self.publish(&mut publisher, messages).await))
                }
                Some(None) => break,
                None if publisher.is_some() => publisher = None,
                None => publisher = self.connect(0).await.ok(),
            }
        }
        if let Some(publisher) = publisher {
            // If it fails, the broker sends the will instead.
            let _ = publisher.close().await;
        }
    }

    /// Leaves a publisher in `slot` only if it still works.
    async fn publish(
        &self,
        slot: &mut Option<Publisher>,
        messages: Vec<Vec<u8>>,
    ) -> Result<(), Failure> {
        let largest = messages
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(0)
            .min(LARGEST_MESSAGE);
        if let Some(too_impatient) = slot.take_if(|publisher| !publisher.outlasts(largest)) {
            let _ = too_impatient.close().await;
        }
        let mut publisher = match slot.take() {
            Some(publisher) => publisher,
            None => self.connect(largest).await.map_err(Failure::retry)?,
        };
        let result = match publisher.publish(messages).await {
            // A broker of version 3.1.1 hangs up on a message that it will not take.
            Err(PublishError::Failed(error)) => return Err(Failure::Broke(format!("{error:#}"))),
            Err(PublishError::TooLarge(limit)) => Err(Failure::TooLarge(limit)),
            Ok(()) => Ok(()),
        };
        *slot = Some(publisher);
        result
    }
}
