//! `tagwarden tune`

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use tagwarden_ingest::files::{self, Faults, Position};

use super::ConfigArg;
use crate::scoring::read_truth;
use crate::tuning::{self, Inputs};

/// Find better settings for doors and gated places, from a recording of known loads
///
/// The whole configuration goes to stdout, with its comments kept. Scores before and after go to
/// stderr. Settings are fitted to the first two thirds of each door's loads, and checked on the rest.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// What really passed, as `score` takes it [default: the load notices among the inputs]
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
    /// Read logs, outside events, recordings or LLRP captures, merged by time; `-` is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = Arc::new(args.config.load()?);
    let truth = args.truth.as_deref().map(read_truth).transpose()?;
    if let Some(path) = &args.truth
        && truth.as_ref().is_some_and(Vec::is_empty)
    {
        bail!(
            "{} has no rows, so there is nothing to tune on",
            path.display()
        );
    }
    let faults = Faults::new(|message| super::say(message));
    let arrivals = files::open_all(&args.inputs, &site, &faults, &Position::default())?;
    let warn = |message: String| super::say(format_args!("warning: {message}"));
    let tuned = tuning::tune(
        &site,
        &Inputs::hold(arrivals)?,
        truth.unwrap_or_default(),
        &warn,
    )?;
    for report in &tuned.reports {
        super::say(report);
    }
    io::stdout().write_all(tuned.text.as_bytes())?;
    faults.verdict()
}
