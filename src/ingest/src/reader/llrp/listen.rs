//! Ports that readers dial. Several may share one, so each caller is asked for its id before it is
//! handed to its reader's task.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Context, bail};
use llrp::Frame;
use llrp::client::Description;
use tagwarden_model::Time;
use tagwarden_model::throttle::Throttle;
use tagwarden_site::HexId;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::Link;
use crate::reader::lock;

/// Connections that are being identified at once. More wait in the kernel's queue.
const MAX_UNIDENTIFIED: usize = 32;
/// What is kept of the reports that a reader sends before its id: a Zebra's full queue fits.
const MAX_EARLY_BYTES: usize = 16 << 20;
/// The pause after a failure to accept, such as running out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);

/// A port belongs to the process, and stays open while any reader's task holds it.
static PORTS: Mutex<BTreeMap<SocketAddr, Weak<Port>>> = Mutex::new(BTreeMap::new());

/// A reader that has described itself on a connection that no task reads yet.
pub struct Inbound {
    pub link: Link,
    pub description: Box<Description>,
    /// All that it has sent so far.
    pub frames: Vec<(Frame, Time)>,
    /// Whether there was room for all of that.
    pub is_whole: bool,
}

impl Inbound {
    pub async fn describe(mut link: Link) -> anyhow::Result<Self> {
        let (mut frames, mut bytes) = (Vec::new(), 0);
        let keep = |frame: &Frame, arrival| {
            bytes += frame.as_bytes().len() + size_of::<(Frame, Time)>();
            if bytes <= MAX_EARLY_BYTES {
                frames.push((frame.clone(), arrival));
            }
        };
        let description = link.describe(keep).await?;
        Ok(Self {
            link,
            description,
            frames,
            is_whole: bytes <= MAX_EARLY_BYTES,
        })
    }
}

/// One reader's claim on a port.
pub struct PortClaim {
    pub connections: mpsc::Receiver<Inbound>,
    _port: Arc<Port>,
}

struct Port {
    claims: Arc<Claims>,
    _accepting: AbortOnDropHandle<()>,
}

/// Who takes the connection with an id; no id takes any.
type Claims = Mutex<Vec<(Option<HexId>, mpsc::Sender<Inbound>)>>;

impl PortClaim {
    pub fn open(address: SocketAddr, id: Option<HexId>) -> anyhow::Result<Self> {
        let mut ports = lock(&PORTS);
        let port = match ports.get(&address).and_then(Weak::upgrade) {
            Some(port) => port,
            None => Port::open(address).with_context(|| format!("cannot listen on {address}"))?,
        };
        ports.insert(address, Arc::downgrade(&port));
        // A reader that calls again waits here until its old connection is found to be silent.
        let (sender, connections) = mpsc::channel(1);
        let mut claims = lock(&port.claims);
        claims.retain(|(_, sender)| !sender.is_closed());
        claims.push((id, sender));
        drop(claims);
        Ok(Self {
            connections,
            _port: port,
        })
    }
}

impl Port {
    fn open(address: SocketAddr) -> std::io::Result<Arc<Self>> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let claims = Arc::default();
        let accepting = tokio::spawn(accept(
            TcpListener::from_std(listener)?,
            Arc::clone(&claims),
        ));
        Ok(Arc::new(Self {
            claims,
            _accepting: AbortOnDropHandle::new(accepting),
        }))
    }
}

async fn accept(listener: TcpListener, claims: Arc<Claims>) {
    let mut unidentified = JoinSet::new();
    let mut throttle = Throttle::default();
    loop {
        let error = tokio::select! {
            accepted = listener.accept(), if unidentified.len() < MAX_UNIDENTIFIED => match accepted {
                Ok((stream, peer)) => {
                    let identified = identify(stream, Arc::clone(&claims));
                    unidentified.spawn(async move { identified.await.context(peer) });
                    continue;
                }
                Err(error) => {
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    error.into()
                }
            },
            Some(outcome) = unidentified.join_next() => match outcome {
                Ok(Err(error)) => error,
                _ => continue,
            },
        };
        if let Some(count) = throttle.hit(tagwarden_system::clock::now()) {
            warn!(count, "turned a caller away: {error:#}");
        }
    }
}

async fn identify(stream: TcpStream, claims: Arc<Claims>) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let inbound = Inbound::describe(Link::new(stream)).await?;
    let id = inbound.description.id().map(|id| HexId(id.to_vec()));
    let is_for_it = |(wanted, sender): &&(Option<HexId>, mpsc::Sender<Inbound>)| {
        !sender.is_closed() && (wanted.is_none() || *wanted == id)
    };
    let claim = lock(&claims)
        .iter()
        .find(is_for_it)
        .map(|(_, sender)| sender.clone());
    let Some(sender) = claim else {
        inbound.link.close(|_, _| {}).await;
        match id {
            Some(id) => bail!("no [[reader]] on this port has id = \"{id}\""),
            None => {
                bail!("it has no id, so it needs a port of its own, and a [[reader]] without `id`")
            }
        }
    };
    sender
        .try_send(inbound)
        .ok()
        .context("that reader is connected already")
}
