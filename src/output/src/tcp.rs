//! `tcp:` outputs: lines down a connection that the daemon makes.
//!
//! TCP does not say what the far program has read. So the latest writes are kept, and are sent
//! again after a connection that broke rather than closed.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tagwarden_model::Record;
use tagwarden_system::backoff::transfer_time;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Encoder, Failure, Sink};

/// Linux's default ceiling on a socket's send buffer, which is what a silent peer can swallow.
const KEPT_BYTES: usize = 4 << 20;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct TcpSink {
    address: String,
    encoder: Encoder,
    stream: Option<TcpStream>,
    unconfirmed: VecDeque<Vec<u8>>,
    unconfirmed_bytes: usize,
}

impl TcpSink {
    pub fn new(address: &str, encoder: Encoder) -> Self {
        Self {
            address: address.to_owned(),
            encoder,
            stream: None,
            unconfirmed: VecDeque::new(),
            unconfirmed_bytes: 0,
        }
    }

    async fn write(&mut self, message: Vec<u8>) -> io::Result<()> {
        let mut stream = match self.take_live_stream() {
            Some(stream) => stream,
            None => self.connect().await?,
        };
        timeout(
            TIMEOUT + transfer_time(message.len()),
            stream.write_all(&message),
        )
        .await??;
        self.stream = Some(stream);
        self.unconfirmed_bytes += message.len();
        self.unconfirmed.push_back(message);
        while let Some(oldest) = (self.unconfirmed)
            .pop_front_if(|oldest| self.unconfirmed_bytes - oldest.len() >= KEPT_BYTES)
        {
            self.unconfirmed_bytes -= oldest.len();
        }
        Ok(())
    }

    /// Discards what the peer has said, to learn whether it is still there.
    fn take_live_stream(&mut self) -> Option<TcpStream> {
        const MOST_READS: usize = 64;

        let stream = self.stream.take()?;
        for _ in 0..MOST_READS {
            match stream.try_read(&mut [0; 4096]) {
                Ok(1..) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                // A peer that closes with anything unread, or is sent more afterwards, resets.
                Ok(0) if matches!(stream.take_error(), Ok(None)) => {
                    self.unconfirmed.clear();
                    self.unconfirmed_bytes = 0;
                    return None;
                }
                Ok(0) | Err(_) => return None,
            }
        }
        Some(stream)
    }

    async fn connect(&self) -> io::Result<TcpStream> {
        let mut stream = timeout(TIMEOUT, TcpStream::connect(&self.address)).await??;
        stream.set_nodelay(true)?;
        for message in &self.unconfirmed {
            timeout(
                TIMEOUT + transfer_time(message.len()),
                stream.write_all(message),
            )
            .await??;
        }
        Ok(stream)
    }
}

impl Sink for TcpSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        let message = self.encoder.lines(records);
        Box::pin(async { self.write(message).await.map_err(Failure::retry) })
    }

    /// Closing with anything unread would reset the connection, and lose what is still unsent.
    fn close(&mut self) -> BoxFuture<'_, ()> {
        drop(self.take_live_stream());
        Box::pin(async {})
    }
}
