//! Connections to readers: one task each, so that a dead reader never stalls another.
//!
//! A [`task`] makes a [`link`], by [`dial`] or [`listen`], again and again. Each frame goes to the
//! `llrp` crate's client, which runs the protocol, and to [`translate`], which corrects for the
//! reader's [`clock`] and makes the engine's inputs. Those wait in a [`queue`] for the engine.

mod clock;
mod count;
mod dial;
mod gpo;
mod link;
mod listen;
mod log;
mod queue;
mod task;
mod tls;
mod translate;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tagwarden_engine::Input;
use tagwarden_model::OutputChange;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use count::bad_frames;
pub use dial::dial;
pub use link::Link;
pub use log::{reason, skew};
pub use task::run;
pub use translate::Translator;

/// What joins a reader's task to the rest of the daemon.
pub struct Wiring {
    /// Reads with corrected times, GPI changes and link signals, in the reader's order. The
    /// daemon stamps their arrival. The queue is bounded and shared by all readers; a task keeps
    /// draining its socket while the queue is full, and reports what it drops as an overflow.
    pub inputs: mpsc::Sender<Input>,
    /// Orders for the reader's outputs.
    pub outputs: mpsc::Receiver<OutputChange>,
    /// Asks the task to close its connection cleanly and end.
    pub stop: CancellationToken,
    /// How long to let reads gather in the socket after finding only a few; see [`rest_among`].
    pub rest: Duration,
}

/// Readers send each read at once, and waking for one costs as much as handling twenty. So the
/// more `readers` a site has, the longer each one's reads are left to gather.
pub fn rest_among(readers: usize) -> Duration {
    const WITHOUT_REST: usize = 25;
    const FOR_EACH: Duration = Duration::from_micros(250);
    const LONGEST: Duration = Duration::from_millis(40);

    let more = u32::try_from(readers.saturating_sub(WITHOUT_REST)).unwrap_or(u32::MAX);
    (FOR_EACH * more).min(LONGEST)
}

/// What the locks here guard is whole between any two statements, so a panic elsewhere spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
