//! Tests that drive the `tagwarden` binary as its users do.

#[path = "../support/mod.rs"]
mod support;

mod alarms;
mod ale;
mod check;
mod composition;
mod decode;
mod demo;
mod doors;
mod durability;
mod epc;
mod faults;
mod field_files;
mod golden;
mod http;
mod inspect;
mod jobs;
mod keys;
mod lists;
mod loads;
mod location;
mod makes;
mod memory_records;
mod outputs;
mod pallets;
mod places;
mod questions;
mod readers;
mod recording;
mod reload;
mod replay;
mod rules;
mod score;
mod shipped;
mod shipping_notices;
mod simulate;
mod spreadsheets;
mod systemd;
mod timelines;
mod tune;
mod upgrade;
mod whereabouts;
mod writing;
