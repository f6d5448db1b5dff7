//! RFID middleware: LLRP tag reads in; located tags, rule detections and ALE reports out.
//!
//! This crate is a program, and [`main`] is all that it offers. Its parts are the internal crates
//! beside this file; to read them, start at `engine`.

#![warn(missing_docs)]

pub use tagwarden_cli::main;
