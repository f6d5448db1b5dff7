//! The network between a simulated reader and its client.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures_util::StreamExt;
use llrp::{Codec, Frame};
use rustls::server::WebPkiClientVerifier;
use tagwarden_system::pem;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::codec::FramedRead;

/// Bytes on their way to the client.
pub struct Parcel {
    pub bytes: Bytes,
    pub arrives: Instant,
    /// The most that is written at once.
    pub piece: usize,
}

/// An open connection. Dropping it closes the socket once the parcels have gone.
pub struct Link {
    pub frames: mpsc::Receiver<Frame>,
    pub parcels: mpsc::Sender<Parcel>,
    pub opened: Instant,
    /// Lasts for as long as the reader has the connection.
    in_use: Option<Arc<()>>,
}

/// Enough for a few seconds of delay; beyond it, parcels wait in the reader and travel together.
const PARCELS_IN_FLIGHT: usize = 512;
const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);

impl Link {
    fn over(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (incoming, outgoing) = tokio::io::split(stream);
        let (frames_in, frames) = mpsc::channel(16);
        let (parcels, parcels_out) = mpsc::channel(PARCELS_IN_FLIGHT);
        tokio::spawn(receive(incoming, frames_in));
        tokio::spawn(transmit(outgoing, parcels_out));
        Self {
            frames,
            parcels,
            opened: Instant::now(),
            in_use: None,
        }
    }

    /// Sends what is left, and waits for the client to close its side too.
    pub async fn close(mut self) {
        drop(self.parcels);
        while self.frames.recv().await.is_some() {}
    }

    /// Leaves the socket open and silent until the client gives up on it.
    pub fn abandon(mut self) {
        self.in_use = None;
        tokio::spawn(async move {
            while self.frames.recv().await.is_some() {}
            drop(self);
        });
    }
}

async fn receive(stream: impl AsyncRead + Unpin, frames: mpsc::Sender<Frame>) {
    let mut stream = FramedRead::new(stream, Codec::new());
    loop {
        let frame = tokio::select! {
            frame = stream.next() => frame,
            () = frames.closed() => return,
        };
        match frame {
            Some(Ok(frame)) => drop(frames.send(frame).await),
            Some(Err(error)) => return tracing::info!(%error, "the client's connection broke"),
            None => return,
        }
    }
}

async fn transmit(
    mut stream: impl AsyncWrite + Unpin,
    mut parcels: mpsc::Receiver<Parcel>,
) -> std::io::Result<()> {
    while let Some(parcel) = parcels.recv().await {
        if parcel.arrives > Instant::now() {
            sleep_until(parcel.arrives).await;
        }
        for piece in parcel.bytes.chunks(parcel.piece) {
            stream.write_all(piece).await?;
            stream.flush().await?;
            tokio::task::yield_now().await;
        }
    }
    stream.shutdown().await
}

pub async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, links: mpsc::Sender<Link>) {
    const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

    loop {
        let accepted = listener.accept().await;
        let stream =
            match accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
                Ok(stream) => stream,
                Err(error) => {
                    tracing::warn!(%error, "the simulated reader cannot accept a connection");
                    sleep(PAUSE_BEFORE_RETRY).await;
                    continue;
                }
            };
        let link = match &tls {
            None => Link::over(stream),
            Some(tls) => match timeout(LONGEST_HANDSHAKE, tls.accept(stream))
                .await
                .unwrap_or_else(|late| Err(late.into()))
            {
                Ok(stream) => Link::over(stream),
                Err(error) => {
                    tracing::warn!(%error, "a client failed the simulated reader's TLS handshake");
                    continue;
                }
            },
        };
        drop(links.send(link).await);
    }
}

/// Connects to a client, and again whenever the connection ends.
pub async fn dial(address: String, links: mpsc::Sender<Link>) {
    loop {
        let connected = TcpStream::connect(&address).await;
        match connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => {
                let mut link = Link::over(stream);
                let in_use = Arc::downgrade(link.in_use.insert(Arc::default()));
                drop(links.send(link).await);
                while in_use.strong_count() > 0 {
                    sleep(PAUSE_BEFORE_RETRY / 10).await;
                }
            }
            Err(error) => {
                tracing::info!(%address, %error, "the simulated reader cannot reach its client")
            }
        }
        sleep(PAUSE_BEFORE_RETRY).await;
    }
}

/// A TLS server from PEM files. With `client_ca`, clients must show a certificate that it signed.
pub fn tls_acceptor(
    certificate: &Path,
    key: &Path,
    client_ca: Option<&Path>,
) -> anyhow::Result<TlsAcceptor> {
    let provider = tagwarden_system::tls::provider();
    let clients = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let roots = pem::authorities(path)?.into();
            WebPkiClientVerifier::builder_with_provider(roots, Arc::clone(&provider)).build()?
        }
    };
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(pem::certificates(certificate)?, pem::private_key(key)?)
        .with_context(|| format!("cannot serve TLS with {}", certificate.display()))?;
    Ok(Arc::new(config).into())
}
