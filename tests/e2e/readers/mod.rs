//! The daemon and `probe` against simulated readers that misbehave as real ones do.

mod accesses;
mod connections;
mod interruptions;
mod memory;
mod probe;
mod quirks;
mod radio;

use jiff::Timestamp;
use serde_json::Value;

use crate::support::simulator::simulate;
use crate::support::{Folder, Running};

/// Reads are printed, and wait long enough that a busy machine makes none late.
const PREAMBLE: &str = r#"
[ordering]
max_lateness = "5s"

[[output]]
url = "stdout:"
records = ["read", "event", "late", "health"]
"#;

/// A simulated reader with one tag at each of its four antennas, and its address.
fn simulated(options: &str) -> (Running, String) {
    let options = format!("--tags 4 --rate 20 {options}");
    let (simulator, mut addresses) = simulate(1, options.split_whitespace());
    (simulator, addresses.remove(0))
}

fn block(name: &str, address: &str, keys: &str) -> String {
    format!("[[reader]]\nname = \"{name}\"\naddress = \"{address}\"\n{keys}\n")
}

fn run(folder: &Folder, blocks: &str) -> Running {
    folder.write("site.toml", format!("{PREAMBLE}\n{blocks}"));
    folder.start(["run", "--config", "site.toml"])
}

fn of<'a>(records: &'a [Value], reader: &str) -> Vec<&'a Value> {
    records
        .iter()
        .filter(|record| record["reader"] == reader)
        .collect()
}

fn time(record: &Value) -> Timestamp {
    record["time"].as_str().unwrap().parse().unwrap()
}

#[track_caller]
fn wait_for_reads(daemon: &Running, reader: &str) {
    daemon.wait_for_records("read", |reads| !of(reads, reader).is_empty());
}

/// Waits for a `health` record with this state and these words in its reason.
#[track_caller]
fn wait_for_health(daemon: &Running, reader: &str, state: &str, words: &str) {
    let fits = |record: &&Value| {
        record["state"] == state && record["reason"].as_str().unwrap_or("").contains(words)
    };
    daemon.wait_for_records("health", |records| of(records, reader).iter().any(fits));
}
