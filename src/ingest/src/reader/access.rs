//! The way to a reader's task for operations on tags.

use tagwarden_model::{Access, AccessEnd, Accessed};
use tagwarden_site::{Reader, ReaderProtocol};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

/// The task takes them at once, and its client has the queue in which they wait their turn.
const QUEUE: usize = 16;

#[derive(Clone)]
pub struct Accessor {
    protocol: ReaderProtocol,
    task: mpsc::Sender<AccessRequest>,
}

pub struct AccessRequest {
    pub(super) access: Access,
    pub(super) reply: oneshot::Sender<Accessed>,
}

impl Accessor {
    /// The receiver is for the reader's [`Wiring`](super::Wiring).
    pub fn new(reader: &Reader) -> (Self, mpsc::Receiver<AccessRequest>) {
        let (task, requests) = mpsc::channel(QUEUE);
        let protocol = reader.protocol;
        (Self { protocol, task }, requests)
    }

    /// Dropping the future does not stop an access that the task has taken.
    pub async fn run(&self, access: Access) -> Accessed {
        let protocol = self.protocol;
        if protocol != ReaderProtocol::Llrp {
            return Self::refusal(format!(
                "operations on tags need LLRP, and the reader speaks `{protocol}`"
            ));
        }
        let (reply, outcome) = oneshot::channel();
        match self.task.try_send(AccessRequest { access, reply }) {
            Ok(()) => outcome.await.unwrap_or_else(|_| Accessed {
                end: AccessEnd::Interrupted("the connection ended".into()),
                ..Accessed::default()
            }),
            Err(TrySendError::Full(_)) => Self::refusal("the reader is busy".into()),
            Err(TrySendError::Closed(_)) => Self::refusal("the reader has been stopped".into()),
        }
    }

    pub fn refusal(reason: String) -> Accessed {
        Accessed {
            end: AccessEnd::Refused(reason),
            ..Accessed::default()
        }
    }
}
