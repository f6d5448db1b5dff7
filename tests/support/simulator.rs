//! Simulated readers in a process of their own.

use super::{Running, tagwarden};

/// Starts `tagwarden simulate` on free ports, and returns it with the addresses of its readers.
pub fn simulate<'a>(
    readers: usize,
    args: impl IntoIterator<Item = &'a str>,
) -> (Running, Vec<String>) {
    let simulator = Running::start(tagwarden(["simulate", "--listen", "127.0.0.1:0"]).args(args));
    let listening = simulator.wait_for_records("listening", |lines| lines.len() == readers);
    let addresses = listening
        .iter()
        .map(|line| line["address"].as_str().unwrap().into());
    (simulator, addresses.collect())
}
