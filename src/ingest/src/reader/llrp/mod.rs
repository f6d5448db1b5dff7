//! Readers that speak LLRP.
//!
//! The [`driver`] makes a [`link`], by [`mod@dial`] or [`listen`]. Each frame goes to the `llrp`
//! crate's client, which runs the protocol, and to [`translate`], which makes the engine's inputs.
//! A link that falls silent is kept through its [`stall`].

mod access;
mod dial;
mod driver;
mod link;
mod listen;
mod log;
mod settings;
mod stall;
pub(super) mod tls;
mod translate;

pub use access::{accessed_of, request_of};
pub use dial::dial;
pub(super) use driver::LlrpDriver;
pub use link::Link;
pub use log::{reason, skew};
pub use settings::settings_of;
pub use translate::{MemoryReads, Translator};
