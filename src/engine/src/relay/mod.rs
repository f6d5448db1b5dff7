//! Rules that span sites. An edge daemon relays its settled events and its progress in time, and a
//! detector daemon runs rules over those of several edges.
//!
//! Both halves are parts of the engine. The broker between them is only an output and a source.

mod edges;
mod outgoing;
#[cfg(test)]
mod tests;
mod wire;

pub use edges::{Edges, Standing};
pub use outgoing::Outgoing;
pub use wire::parse;
