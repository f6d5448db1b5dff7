//! The control interfaces of Impinj's R700 and Zebra's IoT Connector: start the reader, see that
//! it goes on reading, and set its outputs.

mod client;
mod impinj;
mod zebra;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::Response;
use tagwarden_model::{Span, Time};
use tagwarden_site::{Dial, Endpoint, HexId, Login, Reader, ReaderProtocol};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use self::client::{Client, NoAnswer};
use super::{Note, Notes};
use crate::vendor::{self, Status};

/// A stream that stays silent while this many questions are answered is dead, not stalled.
const UNHEEDED_POLLS: u32 = 8;
/// A reader may take this long to say that it has started.
const STARTING: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
enum Make {
    Impinj,
    Zebra,
}

pub struct Control {
    make: Make,
    client: Client,
    reader: Reader,
}

/// What a reader says of itself when it is asked.
#[derive(Default)]
pub struct Standing {
    pub status: Status,
    pub time: Option<Time>,
    /// Whether it has somewhere to send its reads, if it says.
    pub can_send: Option<bool>,
}

/// For `probe`.
pub struct Description {
    pub facts: Vec<(&'static str, String)>,
    pub standing: Standing,
    pub fingerprint: Option<HexId>,
}

fn client(protocol: ReaderProtocol, to: &Dial, login: &Login) -> anyhow::Result<(Make, Client)> {
    let (make, token_path) = match protocol {
        ReaderProtocol::ImpinjIot => (Make::Impinj, None),
        ReaderProtocol::ZebraIotc => (Make::Zebra, Some(zebra::TOKEN_PATH)),
        other => bail!("a reader that speaks `{other}` has no control interface"),
    };
    Ok((make, Client::new(to, login, token_path)?))
}

/// Changes nothing on the reader.
pub async fn describe(
    protocol: ReaderProtocol,
    to: &Dial,
    login: &Login,
) -> anyhow::Result<Description> {
    let (make, client) = client(protocol, to, login)?;
    let facts = match make {
        Make::Impinj => impinj::facts(&client).await?,
        Make::Zebra => zebra::facts(&client).await?,
    };
    Ok(Description {
        facts,
        standing: make.standing(&client).await?,
        fingerprint: client.fingerprint(),
    })
}

impl Make {
    async fn standing(self, client: &Client) -> anyhow::Result<Standing> {
        match self {
            Self::Impinj => impinj::standing(client).await,
            Self::Zebra => zebra::standing(client).await,
        }
    }
}

impl Control {
    /// `None` for a reader with no `address`.
    pub(super) fn of(reader: &Reader) -> anyhow::Result<Option<Self>> {
        let Endpoint::Dial(to) = &reader.endpoint else {
            return Ok(None);
        };
        let (make, client) = client(reader.protocol, to, &reader.login)?;
        Ok(Some(Self {
            make,
            client,
            reader: reader.clone(),
        }))
    }

    /// Ends when the reader has to be started again.
    pub(super) async fn keep(
        &self,
        notes: &Notes,
        lamps: watch::Receiver<BTreeMap<u16, bool>>,
    ) -> anyhow::Result<Infallible> {
        let standing = self.ask(notes).await?;
        let (client, reader) = (&self.client, &self.reader);
        let (stream, has_keepalive) = match self.make {
            Make::Impinj => {
                let (stream, has_keepalive) = impinj::open_stream(client, reader).await?;
                notes.tell(Note::Opened).await;
                impinj::start(client, reader).await?;
                (Some(stream), has_keepalive)
            }
            Make::Zebra => {
                zebra::start(client, reader, &standing.status).await?;
                (None, false)
            }
        };
        notes.tell(Note::Linked).await;
        let unheeded = AtomicU32::new(0);
        tokio::select! {
            biased;
            ended = follow(stream, notes, &unheeded) => ended,
            ended = self.light(lamps) => ended,
            ended = self.watch(notes, has_keepalive.then_some(&unheeded)) => ended,
        }
    }

    pub(super) async fn set_outputs(&self, levels: &[(u16, bool)]) -> anyhow::Result<()> {
        match self.make {
            _ if levels.is_empty() => Ok(()),
            Make::Impinj => impinj::set_outputs(&self.client, levels).await,
            Make::Zebra => zebra::set_outputs(&self.client, levels).await,
        }
    }

    async fn ask(&self, notes: &Notes) -> anyhow::Result<Standing> {
        let asked = Instant::now();
        let standing = self.make.standing(&self.client).await?;
        if let Some(shown) = standing.time {
            let round_trip = Span::from(asked.elapsed());
            notes.tell(Note::Clock { shown, round_trip }).await;
        }
        Ok(standing)
    }

    /// `unheeded` counts the answers since a stream that has a keepalive last gave anything.
    async fn watch(
        &self,
        notes: &Notes,
        unheeded: Option<&AtomicU32>,
    ) -> anyhow::Result<Infallible> {
        let started = Instant::now();
        loop {
            sleep(Duration::from(self.reader.keepalive).max(Duration::from_secs(1))).await;
            let Standing {
                status, can_send, ..
            } = match self.ask(notes).await {
                Err(error) if error.is::<NoAnswer>() => continue,
                answer => answer?,
            };
            ensure!(
                status.is_reading != Some(false) || started.elapsed() < STARTING,
                "the reader has stopped reading, as it does after a reboot"
            );
            ensure!(
                unheeded.is_none_or(|it| it.fetch_add(1, Ordering::Relaxed) < UNHEEDED_POLLS),
                "the reader answers, but its stream is silent"
            );
            let vouches = unheeded.is_none() && can_send != Some(false);
            notes.tell(Note::Polled { status, vouches }).await;
        }
    }

    /// Only the latest levels are sent, so a pulse that is over is never sent late. A lamp that
    /// cannot be set is no reason to stop reading.
    async fn light(
        &self,
        mut lamps: watch::Receiver<BTreeMap<u16, bool>>,
    ) -> anyhow::Result<Infallible> {
        let (mut set, mut is_failing) = (BTreeMap::new(), false);
        loop {
            let mut changes = Vec::from_iter(lamps.borrow_and_update().clone());
            changes.retain(|(port, level)| set.get(port) != Some(level));
            match self.set_outputs(&changes).await {
                Ok(()) => {
                    set.extend(changes);
                    is_failing = false;
                    lamps.changed().await?;
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(reader = %self.reader.name, "cannot set an output: {error:#}");
                    }
                    set.clear();
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

/// Passes on an R700's stream, in whole lines.
async fn follow(
    stream: Option<Response>,
    notes: &Notes,
    unheeded: &AtomicU32,
) -> anyhow::Result<Infallible> {
    const LONGEST_LINE: usize = 1 << 20;

    let Some(mut stream) = stream else {
        return std::future::pending().await;
    };
    let mut text = Vec::new();
    loop {
        let chunk = stream.chunk().await.ok().flatten();
        let chunk = chunk.context("the reader's stream has ended")?;
        unheeded.store(0, Ordering::Relaxed);
        text.extend_from_slice(&chunk);
        if let Some(end) = memchr::memrchr(b'\n', &chunk) {
            let rest = text.split_off(text.len() - chunk.len() + end + 1);
            let lines = std::mem::replace(&mut text, rest);
            notes
                .tell(Note::Streamed(vendor::impinj::batch(&lines)))
                .await;
        }
        ensure!(
            text.len() < LONGEST_LINE,
            "the reader's stream is not lines of JSON"
        );
    }
}

/// The texts at some keys of an answer, each with its label.
fn labelled(
    answer: &serde_json::Value,
    keys: &[(&'static str, &str)],
) -> Vec<(&'static str, String)> {
    let fact = |&(label, key): &(_, &str)| Some((label, answer[key].as_str()?.to_owned()));
    keys.iter().filter_map(fact).collect()
}

fn warn_of_no_memory(reader: &Reader) {
    tracing::warn!(reader = %reader.name, "the reader refuses to read tags' memory; going on without, so check `read`");
}
