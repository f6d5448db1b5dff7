//! `tagwarden status`

use std::io::{Write, stdout};

use super::running::DaemonArg;

/// Show a running daemon's readers, antennas, places, rules and outputs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    daemon: DaemonArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let status = args.daemon.find()?.status()?;
    if args.json {
        writeln!(stdout(), "{}", serde_json::to_string(&status)?)?;
    } else {
        write!(stdout(), "{status}")?;
    }
    Ok(())
}
