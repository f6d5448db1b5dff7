//! Operations on one tag, and on no other.
//!
//! A reader runs an operation on whichever tag matches its target. So a tag is first found by a
//! [`survey`], and the reader's [`targeting`] is tried with reads. Only then is anything
//! [`perform`]ed, and each answer is checked for which tag gave it.

mod epc;
mod miss;
mod perform;
mod survey;
mod targeting;

use std::sync::{Arc, Mutex, PoisonError};

use ahash::HashMap;
use tagwarden_epc::{Epc, Tid};
use tagwarden_model::{Access, AccessEnd, Accessed, Antenna, Mask, Name, Operation, Span, Words};
use tagwarden_site::Site;
use tokio::sync::OwnedMutexGuard;

pub(crate) use self::epc::check_length;
pub use self::miss::{Cause, Miss};
pub use self::perform::Performed;
use self::targeting::Proof;
use super::Host;

/// How often an operation is tried.
const TRIES: usize = 3;
/// How long all tags in view are given to answer.
const ROUND: Span = Span::from_millis(200);
/// How long one tag is waited for. A reader that serves other antennas needs time to come round.
const PATIENCE: Span = Span::from_secs(1);

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Port {
    pub reader: Name,
    /// 0 stands for all.
    pub antenna: u16,
}

impl Port {
    pub fn of(antenna: Antenna, site: &Site) -> Self {
        Self {
            reader: site.reader(antenna.reader).name.clone(),
            antenna: antenna.port,
        }
    }
}

/// A tag that has been seen.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Found {
    /// Where it was heard.
    pub port: Port,
    pub epc: Epc,
    /// The first six words. `None` if it has fewer, or is faint.
    pub tid: Option<Words>,
    /// It gave its EPC, and no answer when it was asked for its TID.
    pub is_faint: bool,
}

impl Found {
    /// Its TID, if no other chip has the same.
    pub fn unique_tid(&self) -> Option<&Words> {
        (self.tid.as_ref()).filter(|tid| Tid::new(&tid.to_bytes()).is_unique())
    }

    /// Whether two sightings may be of one tag. Without a unique TID, one reader's are.
    pub fn may_be(&self, other: &Self) -> bool {
        match (self.unique_tid(), other.unique_tid()) {
            (Some(own), Some(other)) => own == other,
            _ => self.port.reader == other.port.reader && self.epc == other.epc,
        }
    }
}

/// Whoever holds it has the reader's turn.
type SharedProof = Arc<tokio::sync::Mutex<Option<Proof>>>;

#[derive(Clone)]
pub struct Tags {
    host: Arc<dyn Host>,
    proofs: Arc<Mutex<HashMap<Name, SharedProof>>>,
}

impl Tags {
    pub fn new(host: Arc<dyn Host>) -> Self {
        let proofs = Arc::default();
        Self { host, proofs }
    }

    /// Waits until the reader's other procedures are over.
    async fn turn(&self, port: &Port) -> Turn<'_> {
        let proof = {
            let mut proofs = self.proofs.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(proofs.entry(port.reader.clone()).or_default())
        };
        Turn {
            host: &*self.host,
            port: port.clone(),
            proof: proof.lock_owned().await,
        }
    }
}

/// The sole use of a reader's accesses, at one antenna.
struct Turn<'a> {
    host: &'a dyn Host,
    port: Port,
    proof: OwnedMutexGuard<Option<Proof>>,
}

impl Turn<'_> {
    /// Runs operations on the first tag that matches.
    async fn once(&mut self, target: Vec<Mask>, operations: Vec<Operation>) -> Accessed {
        self.access(target, operations, true).await
    }

    /// Runs reads on all tags that match.
    async fn round(&mut self, target: Vec<Mask>, reads: Vec<Operation>) -> Result<Accessed, Miss> {
        complete(self.access(target, reads, false).await)
    }

    async fn access(
        &mut self,
        target: Vec<Mask>,
        operations: Vec<Operation>,
        once: bool,
    ) -> Accessed {
        let Port { reader, antenna } = &self.port;
        let access = Access {
            antenna: *antenna,
            target,
            operations,
            once,
            duration: if once { PATIENCE } else { ROUND },
        };
        let accessed = self.host.access(reader, access).await;
        (self.proof).take_if(|proof| proof.connection != accessed.connection);
        accessed
    }
}

/// For an access that changes nothing.
fn complete(accessed: Accessed) -> Result<Accessed, Miss> {
    match accessed.end {
        AccessEnd::Complete => Ok(accessed),
        AccessEnd::Refused(why) | AccessEnd::Interrupted(why) => Err(Cause::Reader(why).into()),
    }
}
