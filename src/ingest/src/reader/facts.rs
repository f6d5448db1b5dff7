//! What connections learn of their readers that is no input of the engine's, kept for the monitor.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tagwarden_model::Name;

use super::lock;

static FACTS: Mutex<BTreeMap<Name, Facts>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Malformed frames since the process started.
    pub bad_frames: u64,
    /// How many antenna ports it had when it last described itself.
    pub ports: Option<u16>,
}

pub fn facts(reader: &str) -> Facts {
    lock(&FACTS)
        .get(&Name::new(reader))
        .copied()
        .unwrap_or_default()
}

pub(super) fn add_bad_frames(reader: &Name, count: u64) {
    if count > 0 {
        lock(&FACTS).entry(reader.clone()).or_default().bad_frames += count;
    }
}

pub(super) fn set_ports(reader: &Name, ports: Option<u16>) {
    lock(&FACTS).entry(reader.clone()).or_default().ports = ports;
}
