//! Connections to readers: one task each, so that a dead reader never stalls another.
//!
//! A [`task`] has its protocol's driver connect and read, again and again. All drivers share the
//! reconnecting, the correction of a reader's [`clock`], the levels of its outputs ([`gpo`]), and
//! the [`queue`] in which inputs wait for the engine.
//!
//! To add a protocol: a folder like [`llrp`] with a [`task::Driver`] in it, and a line in [`run`].
//! One that sends JSON needs only a parser in [`crate::vendor`], for the driver of [`web`].

mod access;
mod clock;
mod facts;
mod gpo;
pub mod llrp;
mod pace;
mod queue;
mod task;
pub mod web;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tagwarden_model::ReaderOrder;
use tagwarden_site::{Reader, ReaderProtocol};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use access::{AccessRequest, Accessor};
pub use facts::{Facts, facts};
pub use pace::Pace;
pub use queue::Inlet;

/// What joins a reader's task to the rest of the daemon.
pub struct Wiring {
    /// Reads with corrected times, GPI changes and link signals, in the reader's order. The
    /// daemon stamps their arrival. A task keeps draining its socket while there is no room, and
    /// reports what it drops as an overflow.
    pub inputs: Arc<dyn Inlet>,
    pub orders: mpsc::Receiver<ReaderOrder>,
    pub accesses: mpsc::Receiver<AccessRequest>,
    /// Whether the site lets the reader write tags, as the task starts.
    pub may_write: bool,
    /// Asks the task to close its connection cleanly and end.
    pub stop: CancellationToken,
    /// Of the thread that the task runs on.
    pub pace: Pace,
}

/// Keeps `reader` connected and reading until `wiring.stop` is cancelled.
pub async fn run(reader: Reader, wiring: Wiring, web: web::WebWiring) {
    // A reload may have given the name to another device.
    facts::set_ports(&reader.name, None);
    let may_write = wiring.may_write;
    let task = task::Task::new(&reader, wiring);
    match reader.protocol {
        _ if !reader.enabled => task.stand_by().await,
        ReaderProtocol::Llrp => {
            drop(web);
            task.run(self::llrp::LlrpDriver::new(reader, may_write))
                .await
        }
        _ => Box::pin(task.run(web::WebDriver::new(reader, web))).await,
    }
}

/// What the locks here guard is whole between any two statements, so a panic elsewhere spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
