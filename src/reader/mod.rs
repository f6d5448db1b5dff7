//! Connections to readers: one task each, so that a dead reader never stalls another.

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::model::{Input, OutputChange};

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
}
