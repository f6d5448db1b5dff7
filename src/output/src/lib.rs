//! Where records go.
//!
//! ```text
//! records ─ Router ─ Outbox ─┬─ Delivery ─ Sink
//!                            └─ Delivery ─ Sink
//! ```
//!
//! The engine's thread fills the outbox and never waits for a sink.

mod blame;
mod dead_letters;
mod delivery;
mod encoder;
pub mod epcis;
mod file;
mod handling;
mod http;
mod mqtt;
mod nats;
mod outbox;
mod plain;
mod postgres;
mod printer;
mod router;
mod sink;
pub mod spreadsheet;
mod stdout;
mod subscriber;
mod tcp;
#[cfg(test)]
mod tests;

pub use delivery::{Delivery, Ended};
use encoder::Encoder;
pub use handling::Handling;
pub use outbox::{
    Outbox, OutputStatus, refused_by, refused_stream, subscriber_of, subscriber_stream,
};
pub use plain::{Plain, plain_line, tag_in};
pub use printer::Printer;
use router::EncodedRecords;
pub use router::Router;
use sink::blocking;
pub use sink::{Failure, Sink};
pub use subscriber::deliver_document;
