//! Opens a connection to a reader.

use std::io;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tagwarden_site::{Dial, HexId};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Link, tls};

/// For finding the host and opening TCP, and again for the TLS handshake.
const PATIENCE: Duration = Duration::from_secs(5);

/// Connects, and gives the fingerprint of the reader's certificate too if it has one.
pub async fn dial(to: &Dial) -> anyhow::Result<(Link, Option<HexId>)> {
    // Before dialling, so that a bad file is not hidden behind a reader that is off.
    let connector = to.tls.as_ref().map(tls::connector).transpose()?;
    let stream = patiently(TcpStream::connect((to.host.as_str(), to.port)))
        .await
        .map_err(|error| anyhow!("cannot connect to {to}: {error}; {}", advice(&error, to)))?;
    stream.set_nodelay(true)?;
    let Some(connector) = connector else {
        return Ok((Link::new(stream), None));
    };
    let name = to
        .host
        .clone()
        .try_into()
        .with_context(|| format!("`{}` cannot be a name in a certificate", to.host))?;
    let stream = patiently(connector.connect(name, stream))
        .await
        .map_err(|error| anyhow!("no TLS with {to}: {}", tls::explain(&error)))?;
    let presented = stream
        .get_ref()
        .1
        .peer_certificates()
        .and_then(<[_]>::first);
    let fingerprint = presented.map(tls::fingerprint);
    Ok((Link::new(stream), fingerprint))
}

async fn patiently<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(PATIENCE, work)
        .await
        .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

fn advice(error: &io::Error, to: &Dial) -> &'static str {
    match (error.kind(), &to.tls) {
        (io::ErrorKind::ConnectionRefused, None) => {
            "LLRP may be switched off on the reader (as on a new Impinj R700), or it may take only \
             TLS, on port 5085 (as on a new Zebra FX)"
        }
        (io::ErrorKind::ConnectionRefused, Some(_)) => {
            "LLRP may be switched off on the reader, or it may be set to plain TCP, on port 5084"
        }
        _ => {
            "check the address, and the reader's power and network; then that LLRP is switched on, \
              and whether it takes TLS"
        }
    }
}
