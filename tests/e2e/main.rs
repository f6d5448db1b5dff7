//! Tests that drive the `tagwarden` binary as its users do.

#[path = "../support/mod.rs"]
mod support;

mod ale;
mod check;
mod decode;
mod demo;
mod epc;
mod http;
mod loads;
mod replay;
mod rules;
mod score;
mod simulate;
