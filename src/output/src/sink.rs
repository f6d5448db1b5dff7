//! What every kind of output must do. To add one: a [`Destination`], a [`Sink`], a line in [`open`].

use std::time::Duration;

use futures_util::future::BoxFuture;
use tagwarden_model::Record;
use tagwarden_site::{Destination, Output, Protocol};

use super::{
    Encoder, file::FileSink, http::HttpSink, mqtt::MqttSink, nats::NatsSink,
    postgres::PostgresSink, stdout::StdoutSink, tcp::TcpSink,
};

/// Sends records somewhere. Order, retries, positions and dead letters are the caller's work.
pub trait Sink: Send {
    /// Succeeds only when the far end has every one of the records, as surely as its protocol can
    /// tell. It connects when it needs to, and gives up on a far end that is silent. The future
    /// is dropped early only when the sink itself is about to be, or after it has stalled.
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>>;

    /// The most records that it should be given at once.
    fn capacity(&self) -> usize {
        usize::MAX
    }

    /// Takes its leave of the far end.
    fn close(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// Reasons go to logs, status and `health` records, so they hold no secret.
#[derive(Debug)]
pub enum Failure {
    /// Try the same records again, and no sooner than the far end has asked.
    Retry {
        reason: String,
        after: Option<Duration>,
    },
    /// The far end has failed in a way that one of the records may have caused.
    Broke(String),
    /// The far end blames the records. It may be saying so of every record.
    Refused(String),
    /// At least one of the records is beyond a limit of the far end's.
    TooLarge(String),
    /// Nothing will ever be accepted again.
    Closed,
}

impl Failure {
    /// A passing failure, described by an error and its causes.
    pub fn retry(error: impl Into<anyhow::Error>) -> Self {
        Self::Retry {
            reason: format!("{:#}", error.into()),
            after: None,
        }
    }
}

/// Makes an output's sink without connecting to anything. Secrets and certificates are tried
/// here, so that a mistake stops a start or a reload.
pub fn open(output: &Output, encoder: Encoder) -> anyhow::Result<Box<dyn Sink>> {
    Ok(match &output.destination {
        Destination::Stdout => Box::new(StdoutSink::new(encoder)),
        Destination::File(file) => Box::new(FileSink::new(file, encoder)),
        Destination::Http(http) => Box::new(HttpSink::new(http, encoder)?),
        Destination::Tcp(address) => Box::new(TcpSink::new(address, encoder)),
        Destination::Postgres(server) => Box::new(PostgresSink::new(server, encoder)?),
        Destination::Broker(broker) => {
            tagwarden_broker::verify(broker)?;
            match &broker.protocol {
                Protocol::Mqtt => Box::new(MqttSink::new(broker, &output.name, encoder)),
                Protocol::Nats(nats) => Box::new(NatsSink::new(broker, nats, encoder)),
            }
        }
    })
}

/// Does work that waits for a disk or a pipe, away from the threads that serve sockets.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop this task too.
        Err(_) => std::future::pending().await,
    }
}
