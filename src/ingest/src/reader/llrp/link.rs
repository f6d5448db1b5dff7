//! One open connection: a stream, joined to the client that runs the protocol on it.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, bail};
use bytes::BytesMut;
use llrp::client::{Client, Description, Event};
use llrp::{Codec, CodecError, Frame};
use tagwarden_engine::Input;
use tagwarden_model::Time;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::{Duration, Instant, Sleep, sleep, timeout};

use super::Translator;
use crate::reader::clock::Transit;

/// The least room offered to one read from the socket.
const READ_CHUNK: usize = 16 << 10;
/// A reader that leaves this much unread is not listening.
const MAX_UNSENT: usize = 1 << 20;
/// How long the last words may take to leave.
const HANG_UP_PATIENCE: Duration = Duration::from_millis(500);

static CONNECTIONS: AtomicU64 = AtomicU64::new(1);

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub struct Link {
    /// Boxed, since a link is held and moved by many nested futures.
    pub client: Box<Client>,
    /// No other connection of this process has it, and it is not 0.
    pub number: u64,
    pub opened: Time,
    reading: ReadHalf<Box<dyn Stream>>,
    writing: WriteHalf<Box<dyn Stream>>,
    codec: Codec,
    received: BytesMut,
    unsent: BytesMut,
    /// Stays set until a flush has finished, since TLS has a buffer of its own.
    is_sending: bool,
    is_mute: bool,
    timer: Pin<Box<Sleep>>,
}

/// The time for a [`Client`]. It is tokio's, so that tests can pause it.
pub fn instant() -> std::time::Instant {
    Instant::now().into_std()
}

impl Link {
    pub fn new(stream: impl Stream + 'static) -> Self {
        let (reading, writing) = tokio::io::split(Box::new(stream) as Box<dyn Stream>);
        Self {
            // Far from where a reader's own numbers start, and from overflow in signed firmware.
            client: Box::new(Client::new(instant()).with_first_id(fastrand::u32(1 << 16..1 << 30))),
            number: CONNECTIONS.fetch_add(1, Ordering::Relaxed),
            opened: tagwarden_system::clock::now(),
            reading,
            writing,
            codec: Codec::new(),
            received: BytesMut::new(),
            unsent: BytesMut::new(),
            is_sending: false,
            is_mute: false,
            timer: Box::pin(sleep(Duration::ZERO)),
        }
    }

    /// Takes one [turn](Self::turn), and appends what the frames say to `inputs`.
    pub(super) async fn translate(
        &mut self,
        translator: &mut Translator,
        inputs: &mut Vec<Input>,
    ) -> anyhow::Result<()> {
        self.turn(|client, frame, arrival| {
            let transit = client.transit().map(|took| Transit::Steady(took.into()));
            translator.set_transit(transit.unwrap_or(Transit::Behind));
            translator.frame(frame, arrival, inputs);
        })
        .await
    }

    /// A reader that has hung up answers any word with a reset, and drops what it had yet to send.
    pub(super) fn stop_sending(&mut self) {
        (self.is_mute, self.is_sending) = (true, false);
        self.unsent.clear();
    }

    /// Waits until bytes have left or arrived, or the client's timer is due. Each whole frame goes
    /// to the client, and to `on_frame` with its arrival time. Cancelling loses nothing.
    async fn turn(&mut self, on_frame: impl FnMut(&Client, &Frame, Time)) -> anyhow::Result<()> {
        self.encode_transmits()?;
        let due = self.client.poll_timeout();
        // A timer that is too early costs one turn, and saves moving it at each message.
        if let Some(due) = due
            && (self.timer.is_elapsed() || self.timer.deadline() > due.into())
        {
            self.timer.as_mut().reset(due.into());
        }
        tokio::select! {
            // Reading comes before the timer: what is waiting in the socket disproves a silence.
            biased;
            sent = send(&mut self.writing, &mut self.unsent), if self.is_sending => {
                self.is_sending = false;
                // What has arrived can still be read, and then reading fails too.
                if sent.is_err() {
                    self.stop_sending();
                }
                Ok(())
            }
            count = receive(&mut self.reading, &mut self.received) => match count {
                Ok(0) => bail!("the reader hung up"),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => bail!("the reader hung up"),
                Err(error) => Err(error).context("the connection was lost"),
                Ok(_) => self.take_frames(on_frame).context("the reader sent something that is not LLRP"),
            },
            () = &mut self.timer, if due.is_some() => {
                self.client.handle_timeout(instant());
                Ok(())
            }
        }
    }

    /// Runs the connection until the reader has described itself.
    pub async fn describe(
        &mut self,
        mut on_frame: impl FnMut(&Frame, Time),
    ) -> anyhow::Result<Box<Description>> {
        loop {
            let turned = self
                .turn(|_, frame, arrival| on_frame(frame, arrival))
                .await;
            while let Some(event) = self.client.poll_event() {
                match event {
                    Event::Described(description) => return Ok(description),
                    Event::Closed(outcome) => outcome?,
                    _ => {}
                }
            }
            turned?;
        }
    }

    /// Says goodbye, waits briefly for the answer, and hangs up.
    pub async fn close(mut self, mut on_frame: impl FnMut(&Frame, Time)) {
        self.client.close(instant());
        let mut on_frame = |_: &Client, frame: &Frame, arrival| on_frame(frame, arrival);
        // A client that has closed has no timer left.
        while self.client.poll_timeout().is_some() && self.turn(&mut on_frame).await.is_ok() {}
        let hang_up = async {
            self.encode_transmits()?;
            send(&mut self.writing, &mut self.unsent).await?;
            anyhow::Ok(self.writing.shutdown().await?)
        };
        // The connection ends either way.
        let _ = timeout(HANG_UP_PATIENCE, hang_up).await;
    }

    fn encode_transmits(&mut self) -> anyhow::Result<()> {
        while let Some(message) = self.client.poll_transmit() {
            if !self.is_mute {
                message.encode(&mut self.unsent)?;
                self.is_sending = true;
            }
        }
        if self.unsent.len() > MAX_UNSENT {
            bail!("the reader has stopped taking messages");
        }
        Ok(())
    }

    fn take_frames(
        &mut self,
        mut on_frame: impl FnMut(&Client, &Frame, Time),
    ) -> Result<(), CodecError> {
        let (now, arrival) = (instant(), tagwarden_system::clock::now());
        self.client.handle_activity(now);
        self.codec.decode_each(&mut self.received, |frame| {
            self.client.handle_frame(frame, now);
            on_frame(&self.client, frame, arrival);
        })?;
        self.client.handle_timeout(now);
        Ok(())
    }
}

/// An empty buffer is given up for the wait. So the readers take turns with a few, which stay in the cache.
async fn receive(stream: &mut (impl AsyncRead + Unpin), bytes: &mut BytesMut) -> io::Result<usize> {
    poll_fn(|context| {
        bytes.reserve(READ_CHUNK);
        let polled = pin!(stream.read_buf(bytes)).poll(context);
        if bytes.is_empty() {
            *bytes = BytesMut::new();
        }
        polled
    })
    .await
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &mut BytesMut) -> io::Result<()> {
    stream.write_all_buf(bytes).await?;
    stream.flush().await
}
