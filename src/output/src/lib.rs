//! Where records go.
//!
//! ```text
//! records ─ Sorter ─ Outbox ─┬─ Delivery ─ Sink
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
mod sink;
mod sorter;
mod stdout;
mod tcp;
#[cfg(test)]
mod tests;

pub use delivery::{Delivery, Ended};
use encoder::Encoder;
pub use outbox::{Outbox, OutputStatus};
pub use plain::{Plain, plain_line};
pub use printer::Printer;
use sink::{Failure, Sink, blocking};
use sorter::Bundle;
pub use sorter::Sorter;
