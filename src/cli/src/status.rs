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
    /// First clear the warnings about past losses, which otherwise stand for a day
    #[arg(long)]
    clear: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    if args.clear {
        args.daemon
            .request(reqwest::Method::DELETE, "/warnings", &[])?;
    }
    let status = args.daemon.find()?.status()?;
    if args.json {
        writeln!(stdout(), "{}", serde_json::to_string(&status)?)?;
    } else {
        write!(stdout(), "{status}")?;
    }
    Ok(())
}
