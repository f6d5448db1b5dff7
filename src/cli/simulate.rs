//! `tagwarden simulate`

use std::path::PathBuf;

use crate::model::Span;
use crate::simulate::{self, Scenario};

/// Act as LLRP readers, or write a scenario's reads and ground truth to files
#[derive(clap::Args)]
pub struct Args {
    /// A scenario: readers, doors, and the loads that move among them
    scenario: PathBuf,
    /// Write the scenario's reads, events and ground truth into this folder, and open no socket
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Use this seed in place of the scenario's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// End after this long, like 30s or 5m
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Span>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut scenario = Scenario::load(&args.scenario)?;
    scenario.seed = args.seed.unwrap_or(scenario.seed);
    scenario.duration = args.duration.map(Span::secs_f64).or(scenario.duration);
    let written = simulate::write_files(scenario, &args.out)?;
    eprintln!(
        "wrote {} reads and {} passages over {} to {}",
        written.reads,
        written.passages,
        written.duration,
        args.out.display()
    );
    Ok(())
}
