//! Messages whose senders wait to hear that they are stored.

use tagwarden_engine::Input;
use tagwarden_model::{Name, Time};
use tagwarden_site::{Reader, ReaderProtocol};
use tagwarden_system::clock::now;
use tagwarden_system::trouble::{Kind, Troubles};
use tokio::sync::{mpsc, oneshot};

use crate::vendor::{Batch, Faults, impinj, json, speedway, zebra};

/// The way to one reader's task.
#[derive(Clone)]
pub struct Letterbox {
    reader: Name,
    protocol: ReaderProtocol,
    posts: mpsc::Sender<Post>,
    troubles: Troubles,
}

/// A message on its way to the task.
pub struct Post {
    pub(super) batch: Batch,
    pub(super) arrival: Time,
    pub(super) answer: oneshot::Sender<Handover>,
}

/// A message's inputs on their way to the engine and the disk.
pub struct Parcel {
    /// If it has been stored before, only the news of the link is to be taken.
    pub id: Option<u128>,
    pub inputs: Vec<Input>,
    /// Is told whether it was new, or why it is not stored.
    pub stored: oneshot::Sender<Result<bool, String>>,
}

/// What became of a message's events.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub accepted: usize,
    pub duplicates: usize,
    pub faults: Faults,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// It would be just as bad if it came again.
    #[error("{0}")]
    Bad(String),
    /// The sender should try again.
    #[error("{0}")]
    NotStored(String),
}

pub(super) struct Handover {
    pub tally: Tally,
    /// `None` if there was nothing to store.
    pub stored: Option<oneshot::Receiver<Result<bool, String>>>,
}

impl Letterbox {
    pub fn new(reader: &Reader, troubles: Troubles) -> (Self, mpsc::Receiver<Post>) {
        /// Senders wait when there are more.
        const WAITING: usize = 32;

        let (posts, received) = mpsc::channel(WAITING);
        let letterbox = Self {
            reader: reader.name.clone(),
            protocol: reader.protocol,
            posts,
            troubles,
        };
        (letterbox, received)
    }

    /// Reads a message, which for a large one takes a while.
    pub fn parse(&self, body: &[u8]) -> Result<Batch, Refusal> {
        let batch = match self.protocol {
            ReaderProtocol::ImpinjIot => impinj::batch(body),
            ReaderProtocol::ZebraIotc => zebra::batch(body),
            ReaderProtocol::SpeedwayConnect => speedway::batch(body),
            ReaderProtocol::Json => json::batch(body),
            ReaderProtocol::Llrp => Err("the reader speaks LLRP".into()),
        };
        (batch.inspect_err(|cause| self.tell_loss(1, cause))).map_err(Refusal::Bad)
    }

    /// Returns once the batch is stored.
    pub async fn deliver(&self, batch: Batch, arrival: Time) -> Result<Tally, Refusal> {
        self.hand_in(batch, arrival).await?.stored().await
    }

    pub(super) async fn hand_in(&self, batch: Batch, arrival: Time) -> Result<Handover, Refusal> {
        let (answer, answered) = oneshot::channel();
        let post = Post {
            batch,
            arrival: arrival.min(now()),
            answer,
        };
        self.posts.send(post).await.map_err(|_| stopping())?;
        answered.await.map_err(|_| stopping())
    }

    pub(super) fn tell_loss(&self, count: usize, cause: &str) {
        let reader = &self.reader;
        self.troubles.lose(count as u64, |all| {
            Kind::Message.trouble(
                &format!("reader {reader}"),
                format!("reader {reader} sent what cannot be used: {cause}; that makes {all}"),
                "check the reader's `protocol`, and what it is set to report",
            )
        });
    }
}

impl Handover {
    pub async fn stored(self) -> Result<Tally, Refusal> {
        let Self { mut tally, stored } = self;
        if let Some(stored) = stored
            && !(stored.await.map_err(|_| stopping())?).map_err(Refusal::NotStored)?
        {
            tally.duplicates += std::mem::take(&mut tally.accepted);
        }
        Ok(tally)
    }
}

fn stopping() -> Refusal {
    Refusal::NotStored("the daemon is stopping or reloading; try again".into())
}
