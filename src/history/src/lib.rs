//! The stored records and the stock, for queries.
//!
//! ```text
//! records ─ Recorder ─ Queue ─ Writer ─ history.db ─ Reader
//!     (the engine's thread)  (its own thread)      (any other)
//! ```
//!
//! The queue is committed with the records' cause, as the outbox is. The writer notes how far it has
//! got in the same transaction as what it writes, so each record is kept once, through any crash.

mod census;
mod database;
mod passages;
mod prune;
mod queue;
mod reader;
mod recorder;
mod records;
mod stock;
mod term;
mod trace;
mod writer;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use tagwarden_model::Time;
use tagwarden_site::Site;
use tagwarden_store::{self as store, Store};
use tagwarden_system::trouble::{Kind, Troubles};
use tokio::sync::Semaphore;

pub use self::database::Extent;
use self::database::Location;
pub use self::queue::Queue;
use self::queue::Wanted;
pub use self::reader::{Page, Reader};
pub use self::recorder::Recorder;
pub use self::records::{Search, Stored};
pub use self::stock::query::{Group, Item, StockPosition};
pub use self::term::Term;
pub use self::trace::PassageRead;
pub use self::writer::Writer;

/// More queries than this wait their turn, so that they cannot crowd the engine off the processors.
const QUERIES_AT_ONCE: usize = 2;

/// How long a query waits for the records that were committed before it.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the history is still catching up; try again")]
    Behind,
    #[error("the history is behind, because it cannot be written: {0}")]
    Stuck(String),
    #[error("the history cannot be read: {0}")]
    Unreadable(#[from] store::Error),
    #[error("the stock is known only from {0} on")]
    TooEarly(Time),
    #[error("the history has started afresh since that page was given; start the list again")]
    OtherHistory,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unreadable(error.into())
    }
}

#[derive(Clone)]
pub struct History {
    location: Arc<Location>,
    queue: Arc<Queue>,
    turns: Arc<Semaphore>,
    troubles: Troubles,
}

impl History {
    /// Without a store it is in memory. Nothing is written until the [`Writer`] is set to work.
    pub fn open(
        site: &Arc<Site>,
        store: Option<Arc<Store>>,
        troubles: &Troubles,
    ) -> Result<(Recorder, Writer), store::Error> {
        let location = Arc::new(Location::beside(store.as_deref()));
        let history = Self {
            queue: Arc::new(Queue::new(store, site.history.clone(), troubles.clone())),
            turns: Semaphore::new(QUERIES_AT_ONCE).into(),
            troubles: troubles.clone(),
            location,
        };
        let writer = Writer::open(history.clone())?;
        Ok((Recorder::new(history, site), writer))
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    /// Runs `query` on one state of the history, which has every record that has been committed.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Reader) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.wait_for(Wanted::All).await?;
        self.read_on(query).await
    }

    /// Returns once the history has every verdict. A door's screen asks often, and waiting for the
    /// other records too would have each written at once.
    pub async fn wait_for_verdicts(&self) -> Result<(), Error> {
        self.wait_for(Wanted::Awaited).await
    }

    async fn wait_for(&self, wanted: Wanted) -> Result<(), Error> {
        let caught_up = tokio::time::timeout(PATIENCE, self.queue.caught_up(wanted));
        caught_up.await.map_err(|_| Error::Behind)?
    }

    /// The same without waiting for the latest records, as for a later page.
    pub async fn read_on<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Reader) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (history, turn) = (self.clone(), Arc::clone(&self.turns).acquire_owned().await);
        let answer = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            history.read_now(query)
        });
        (answer.await).map_err(|error| store::Error::Other(error.to_string()))?
    }

    /// The same on this thread.
    pub fn read_now<T>(&self, query: impl FnOnce(&Reader) -> Result<T, Error>) -> Result<T, Error> {
        let answer = Reader::open(&self.location).and_then(|reader| query(&reader));
        if let Err(Error::Unreadable(store::Error::Damaged(cause))) = &answer {
            self.troubles.lose(1, |_| {
                Kind::Damage.trouble(
                    "queries",
                    format!("a query has met damage in the history: {cause}"),
                    "check the disk; to start the history afresh, stop the daemon and move history.db away",
                )
            });
        }
        answer
    }

    /// A copy of the database as it stands, in a file that has no name.
    pub fn copy(&self) -> Result<File, store::Error> {
        self.location.copy()
    }
}
