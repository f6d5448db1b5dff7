//! Every parameter of LLRP 1.0.1 and 1.1.
//!
//! Types have the standard's names in Rust's case, and fields keep the standard's order. Decoding
//! is lenient where readers differ: parameters may come in any order, a list that should not be
//! empty may be, and whatever has no place goes to `unknown`. All of that encodes back as it came.
//! Reserved bits are ignored, and written as zeros.

mod access;
mod capabilities;
mod config;
mod event;
mod inventory;
mod other;
mod report;
mod status;
mod value;

pub use access::*;
pub use capabilities::*;
pub use config::*;
pub use event::*;
pub use inventory::*;
pub use other::*;
pub use report::*;
pub use status::*;
pub use value::*;

pub use crate::wire::{BitString, Octets, Payload, Text};
