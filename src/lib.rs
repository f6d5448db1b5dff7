//! RFID middleware: LLRP tag reads in; located tags, rule detections and ALE reports out.
//!
//! This crate is a program, and [`main`] is all that it offers. To read it, start at `engine`.

mod actuate;
mod ale;
mod api;
mod broker;
mod capture;
mod cli;
mod clock;
mod config;
mod daemon;
mod detect;
mod engine;
mod epc;
mod epcis;
mod input;
mod locate;
mod logging;
mod manifest;
mod model;
mod monitor;
mod output;
mod pem;
mod preload;
mod reader;
mod relay;
mod reorder;
mod rule;
mod score;
mod service;
mod simulate;
mod store;
mod text;
mod throttle;
mod tls;
#[cfg(test)]
mod trials;

pub use cli::main;
