//! The bytes under an MQTT connection: TCP, TLS, and a limit on the size of a packet.
//!
//! A client library hangs up on a packet that is too large, and the broker then sends it again for
//! ever. Here it is cut short instead, so that it can be acknowledged and reported.

use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use tagwarden_site::Broker;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::LARGEST_PACKET;

const PUBACK: u8 = 0x40;
const PACKET_TOO_LARGE: u8 = 0x95;
const PAYLOAD_FORMAT_INVALID: u8 = 0x99;

#[derive(Clone)]
pub struct Dialler {
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialler {
    pub fn new(broker: &Broker) -> anyhow::Result<Self> {
        let tls = broker.tls.as_ref().map(|tls| {
            let name = broker.host.trim_matches(['[', ']']).to_owned();
            anyhow::Ok((Arc::new(crate::tls_config(tls)?).into(), name.try_into()?))
        });
        Ok(Self {
            tls: tls.transpose()?,
        })
    }

    pub async fn dial(self, address: String) -> io::Result<DuplexStream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(match self.tls {
            Some((connector, name)) => limited(connector.connect(name, stream).await?),
            None => limited(stream),
        })
    }
}

/// The connection lasts until either end has closed.
fn limited(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> DuplexStream {
    let (ours, theirs) = tokio::io::duplex(64 << 10);
    let (from_broker, mut to_broker) = tokio::io::split(stream);
    let (mut from_client, to_client) = tokio::io::split(ours);
    tokio::spawn(async move {
        tokio::select! {
            _ = tokio::io::copy(&mut from_client, &mut to_broker) => {}
            _ = pass_packets(BufReader::new(from_broker), to_client) => {}
        }
    });
    theirs
}

/// A packet is a byte for its type, the length of the rest in up to four groups of seven bits, and
/// the rest.
async fn pass_packets(
    mut from: BufReader<impl AsyncRead + Unpin>,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    loop {
        let mut header = vec![from.read_u8().await?];
        let mut length = 0;
        for shift in [0, 7, 14, 21] {
            let byte = from.read_u8().await?;
            length |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                break;
            }
        }
        let kept = length.min(LARGEST_PACKET as u64);
        let mut rest = kept;
        while rest >= 0x80 {
            header.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        header.push(rest as u8);
        to.write_all(&header).await?;
        let mut passed = 0;
        // Mosquitto answers a message over its `message_size_limit` with a reason that the standard
        // does not allow there, and that the client cannot read.
        if header[0] == PUBACK && kept >= 3 {
            to.write_u16(from.read_u16().await?).await?;
            let reason = match from.read_u8().await? {
                PACKET_TOO_LARGE => PAYLOAD_FORMAT_INVALID,
                reason => reason,
            };
            to.write_u8(reason).await?;
            passed = 3;
        }
        tokio::io::copy_buf(&mut (&mut from).take(kept - passed), &mut to).await?;
        tokio::io::copy_buf(&mut (&mut from).take(length - kept), &mut tokio::io::sink()).await?;
    }
}
