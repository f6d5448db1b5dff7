//! Readers that do not speak LLRP, but JSON or forms.
//!
//! Their messages come as a [`post`], by [`subscribe`], or over the link that [`control`] makes.
//! The [`driver`] keeps the reader's standing, and [`translate`] makes the engine's inputs.

mod advice;
pub mod control;
mod driver;
mod post;
mod subscribe;
#[cfg(test)]
mod tests;
mod timing;
mod translate;

use std::sync::Arc;

use tagwarden_model::Time;
use tagwarden_site::Site;
use tokio::sync::{mpsc, watch};

pub(super) use driver::WebDriver;
pub use post::{Letterbox, Parcel, Post, Refusal, Tally};

use crate::vendor::{Batch, Status};

/// What joins such a reader to the daemon, beside its [`super::Wiring`].
pub struct WebWiring {
    pub letterbox: Letterbox,
    pub posts: mpsc::Receiver<Post>,
    /// The daemon takes a parcel after the inputs that were queued before it.
    pub parcels: mpsc::Sender<Parcel>,
    pub site: watch::Receiver<Arc<Site>>,
    /// When an earlier task or run stopped listening, if there was one.
    pub resumed_from: Option<Time>,
}

/// What a link tells its driver.
enum Note {
    /// The link is made, and the reader has been started if it can be.
    Linked,
    /// The reader's clock showed this in an answer that took `round_trip`.
    Clock {
        shown: Time,
        round_trip: tagwarden_model::Span,
    },
    /// A stream has been opened, which may begin with what has been seen before.
    Opened,
    /// Whole lines of the stream.
    Streamed(Result<Batch, String>),
    /// The answer to a question, and whether it shows that reads would arrive.
    Polled { status: Status, vouches: bool },
}

/// Each note goes with the time of its making.
#[derive(Clone)]
struct Notes(mpsc::Sender<(Note, Time)>);

impl Notes {
    async fn tell(&self, note: Note) {
        // The driver outlives its link.
        let _ = self.0.send((note, tagwarden_system::clock::now())).await;
    }
}
