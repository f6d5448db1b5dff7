//! Where records go.
//!
//! ```text
//! records ─ Router ─ Outbox ─┬─ Delivery ─ Sink
//!                            └─ Delivery ─ Sink
//! ```
//!
//! The engine's thread fills the outbox and never waits for a sink.

mod dead_letters;
mod delivery;
mod encoder;
mod epcis;
mod file;
mod http;
mod mqtt;
mod nats;
mod outbox;
mod plain;
mod printer;
mod router;
mod sink;
mod stdout;
mod tcp;
#[cfg(test)]
mod tests;

pub use delivery::{Delivery, Ended};
use encoder::Encoder;
pub use outbox::{Outbox, OutputStatus};
pub use plain::{Plain, plain_line};
pub use printer::Printer;
use router::EncodedRecords;
pub use router::Router;
use sink::{Failure, Sink, blocking};
