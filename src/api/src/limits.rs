//! What one client may cost. `docs/http.md` states these figures.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use bytes::BytesMut;
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Sleep, sleep, timeout};

use super::Failure;

/// For each listener, so that a crowd on TCP never locks the operator out of the Unix socket.
pub const CONNECTIONS: usize = 256;
pub const HEADER_BYTES: usize = 64 << 10;
/// For a TLS handshake, for a request's headers, and between requests.
pub const GREETING_TIME: Duration = Duration::from_secs(10);
/// Room for a load of 100,000 entries, written out at length.
pub const BODY_BYTES: usize = 16 << 20;
const BODY_TIME: Duration = Duration::from_secs(30);
/// How long a client may take none of what is sent to it.
const STALL_TIME: Duration = Duration::from_secs(30);

/// The bytes of all the bodies that are in memory.
static BODY_BUDGET: Semaphore = Semaphore::const_new(4 * BODY_BYTES);

/// Receives the whole body before its handler runs, which may then take as long as it needs.
pub async fn receive_body(request: Request, next: Next) -> Result<Response, Failure> {
    let too_large = || {
        let message = format!(
            "the body is over {} MiB; send it in parts",
            BODY_BYTES >> 20
        );
        Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let (head, body) = request.into_parts();
    if body.size_hint().lower() > BODY_BYTES as u64 {
        return Err(too_large());
    }
    let mut bytes = BytesMut::new();
    let mut held = share_of_budget(0)?;
    let receive = async {
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(Failure::bad_request)?;
            if bytes.len() + chunk.len() > BODY_BYTES {
                return Err(too_large());
            }
            held.merge(share_of_budget(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        Ok(())
    };
    timeout(BODY_TIME, receive).await.map_err(|_| {
        let message = format!("the body did not arrive within {BODY_TIME:?}");
        Failure::new(StatusCode::REQUEST_TIMEOUT, message)
    })??;
    let request = Request::from_parts(head, Body::from(bytes.freeze()));
    Ok(next.run(request).await)
}

fn share_of_budget(bytes: usize) -> Result<SemaphorePermit<'static>, Failure> {
    BODY_BUDGET
        .try_acquire_many(bytes as u32)
        .map_err(|_| Failure::unavailable("too many large requests at once; try again"))
}

/// A stream whose writes fail once the other end has stopped reading for [`STALL_TIME`].
pub struct WriteTimeout<S> {
    stream: S,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl<S> WriteTimeout<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream,
            stalled: None,
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WriteTimeout<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WriteTimeout<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let stalled = self
            .stalled
            .get_or_insert_with(|| Box::pin(sleep(STALL_TIME)));
        let timed_out = |()| Err(io::ErrorKind::TimedOut.into());
        stalled.as_mut().poll(context).map(timed_out)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
