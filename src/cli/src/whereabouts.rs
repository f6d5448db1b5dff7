//! `tagwarden where`

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use tagwarden_engine::{Arrival, Input};
use tagwarden_ingest::files::{self, Faults, Position, parse_time};
use tagwarden_model::json::ToJson;
use tagwarden_model::{Record, Time};
use tagwarden_monitor::{LookupError, TagTrace};

use super::running::DaemonArg;
use super::{ConfigArg, Usage};
use crate::playback::Playback;

/// Show where a tag is, how it was read lately, and the reason for each decision about it
#[derive(clap::Args)]
pub struct Args {
    /// A label, hex or the last digits of either, an EPC URI, a GS1 element string or Digital Link
    epc: String,
    #[command(flatten)]
    daemon: DaemonArg,
    /// Ask no daemon, and answer as of the end of these read logs, events, recordings or captures
    #[arg(long, value_name = "INPUT", num_args = 1.., requires = "config", conflicts_with = "socket")]
    replay: Vec<PathBuf>,
    /// Answer as of this time in the replay, like 2026-03-02T08:15:00Z
    #[arg(long, value_name = "TIME", requires = "replay", value_parser = time)]
    at: Option<Time>,
    /// Print JSON, with each read that was kept
    #[arg(long)]
    json: bool,
}

fn time(text: &str) -> Result<Time, String> {
    let parsed = parse_time(text).map_err(|why| format!("it {why}"))?;
    Ok(parsed.0)
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    if let Some(config) = args
        .daemon
        .config
        .clone()
        .filter(|_| !args.replay.is_empty())
    {
        return replay(args, &ConfigArg { config });
    }
    let format = if args.json { "json" } else { "text" };
    let query = [("epc", args.epc.as_str()), ("format", format)];
    io::copy(&mut args.daemon.ask("/tag", &query)?, &mut io::stdout())?;
    Ok(())
}

fn replay(args: &Args, config: &ConfigArg) -> anyhow::Result<()> {
    let site = Arc::new(config.load()?);
    let mut trace =
        TagTrace::of(&args.epc, &site.catalog).map_err(|error| Usage(error.to_string()))?;
    let faults = Faults::new(|message| super::say(message));
    let arrivals = files::open_all(&args.replay, &site, &faults, &Position::default())?;
    let mut playback = Playback::new(site);
    let last = args.at.map(|at| Arrival {
        at,
        input: Input::Tick,
    });
    let is_due = |arrival: &Arrival| args.at.is_none_or(|at| arrival.at <= at);
    for arrival in arrivals.take_while(is_due).chain(last) {
        trace.note_input(&arrival.input);
        playback.take(arrival, &mut noting(&mut trace))?;
    }
    // Running the timers out, as `replay` does, would take every tag out of its place.
    playback.finish(Input::Stop, &mut noting(&mut trace))?;
    let report = match (trace.report(&playback.engine), args.at) {
        (Ok(report), _) => report,
        (Err(LookupError::Unknown), None) => bail!("no reader heard this tag in the inputs"),
        (Err(LookupError::Unknown), Some(at)) => bail!("no reader had heard this tag by {at}"),
        (Err(other), _) => return Err(Usage(other.to_string()).into()),
    };
    if args.json {
        writeln!(io::stdout(), "{}", report.to_json())?;
    } else {
        write!(io::stdout(), "{report}")?;
    }
    faults.verdict()
}

fn noting(trace: &mut TagTrace) -> impl FnMut(&[Record]) -> io::Result<()> {
    |records| {
        trace.note_records(records);
        Ok(())
    }
}
