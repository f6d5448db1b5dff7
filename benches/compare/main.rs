//! Measures tagwarden beside its peers, on the same input in the same run.
//!
//! `cargo bench` runs every experiment, and `cargo bench -- NAME...` some of them. Each checks that
//! both sides gave the same answers, then prints a table. `docs/performance.md` has the method.

mod baselines;
mod daemon;
mod disorder;
mod dock;
mod encoding;
mod flink;
mod floor;
mod growth;
mod history;
mod lamp;
mod latency;
mod measure;
mod plot;
#[path = "../../tests/support/ports.rs"]
mod ports;
mod python;
mod reports;
mod rules;
mod screens;
mod sensors;
mod sharing;
mod tids;

use anyhow::{Result, ensure};

type Experiment = fn() -> Result<()>;

const EXPERIMENTS: [(&str, Experiment); 14] = [
    ("flink", flink::compare),
    ("reports", reports::compare),
    ("daemon", daemon::compare),
    ("tids", tids::compare),
    ("encoding", encoding::compare),
    ("sharing", sharing::compare),
    ("disorder", disorder::compare),
    ("latency", latency::compare),
    ("growth", growth::compare),
    ("rules", rules::compare),
    ("dock", dock::compare),
    ("lamp", lamp::compare),
    ("history", history::compare),
    ("door", screens::compare),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    // The baselines run as processes of their own, so that they are measured as tagwarden is.
    if let ["--baseline", name, file] = arguments[..] {
        return baselines::run(name, file);
    }
    let names = EXPERIMENTS.map(|(name, _)| name);
    ensure!(
        arguments.iter().all(|argument| names.contains(argument)),
        "the experiments are {}",
        names.join(", ")
    );
    for (name, experiment) in EXPERIMENTS {
        if arguments.is_empty() || arguments.contains(&name) {
            println!("\n## {name}\n");
            experiment()?;
        }
    }
    Ok(())
}
