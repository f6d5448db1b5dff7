//! Accepts connections and speaks HTTP/1.1 on them, within the [`limits`].

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, warn};

use super::limits::{self, WriteTimeout};

/// The tasks of a server, and the signal for them to finish what they have begun.
#[derive(Clone, Default)]
pub struct Connections {
    tasks: TaskTracker,
    pub closing: CancellationToken,
}

impl Connections {
    /// Serves each stream that `accept` gives, under TLS if it comes with an acceptor.
    pub async fn serve<S, F>(self, accept: impl Fn() -> F, router: Router)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        F: Future<Output = io::Result<(S, Option<TlsAcceptor>)>>,
    {
        /// Accepting fails when descriptors run out, and would fail again at once.
        const PAUSE: Duration = Duration::from_secs(1);

        let seats = Arc::new(Semaphore::new(limits::CONNECTIONS));
        while let Some(accepted) = self.closing.run_until_cancelled(accept()).await {
            let (stream, tls) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    warn!(cause = %error, "cannot accept an HTTP connection");
                    sleep(PAUSE).await;
                    continue;
                }
            };
            let Ok(seat) = Arc::clone(&seats).try_acquire_owned() else {
                warn!(
                    limit = limits::CONNECTIONS,
                    remedy = "look for a client that never closes its connections",
                    "closed an HTTP connection, because too many are open"
                );
                continue;
            };
            let (router, closing) = (router.clone(), self.closing.clone());
            self.tasks.spawn(async move {
                if let Err(error) = greet(WriteTimeout::new(stream), tls, router, closing).await {
                    debug!(cause = %error, "an HTTP connection failed");
                }
                drop(seat);
            });
        }
    }

    /// Stops accepting, and gives the answers that are under way a moment to go out.
    pub async fn close(&self) {
        const GRACE: Duration = Duration::from_secs(1);

        self.closing.cancel();
        self.tasks.close();
        let _ = timeout(GRACE, self.tasks.wait()).await;
    }
}

async fn greet(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    tls: Option<TlsAcceptor>,
    router: Router,
    closing: CancellationToken,
) -> anyhow::Result<()> {
    let Some(tls) = tls else {
        return converse(stream, router, closing).await;
    };
    let stream = timeout(limits::GREETING_TIME, tls.accept(stream)).await??;
    converse(stream, router, closing).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    closing: CancellationToken,
) -> anyhow::Result<()> {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits::GREETING_TIME)
        .max_buf_size(limits::HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    tokio::pin!(connection);
    if let Some(ended) = closing.run_until_cancelled(connection.as_mut()).await {
        return Ok(ended?);
    }
    connection.as_mut().graceful_shutdown();
    Ok(connection.await?)
}
