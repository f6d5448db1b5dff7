//! `tagwarden score`

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::Usage;
use crate::scoring::{self, Score};

/// Measure a replay's passages and pallet contents against what really happened
#[derive(clap::Args)]
pub struct Args {
    /// What really happened, as CSV: time,portal,direction,epc and optionally pallet
    #[arg(long, value_name = "FILE")]
    truth: PathBuf,
    /// The records of a replay or a run, as JSON Lines [default: stdin]
    records: Option<PathBuf>,
    /// List every false and missed result
    #[arg(long)]
    errors: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let truth = scoring::read_truth(&args.truth)?;
    let claims = match &args.records {
        Some(path) => {
            let name = path.display().to_string();
            let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
            scoring::read_claims(BufReader::new(file), &name)?
        }
        None if io::stdin().is_terminal() => {
            let advice = "name a file of records, or pipe `tagwarden replay` into this command";
            return Err(Usage(advice.into()).into());
        }
        None => scoring::read_claims(io::stdin().lock(), "stdin")?,
    };
    let mut score = Score::new(&truth, &claims);
    if !args.errors {
        score.errors.clear();
    }
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", score.to_json())?;
    } else {
        write!(out, "{score}")?;
    }
    Ok(())
}
