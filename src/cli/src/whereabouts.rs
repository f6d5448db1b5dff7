//! `tagwarden where`

use std::io;

use super::running::DaemonArg;

/// Show where a tag is, how it was read lately, and the reason for each decision about it
#[derive(clap::Args)]
pub struct Args {
    /// Hex or its last digits, an EPC URI, a GS1 element string or Digital Link, or an SSCC
    epc: String,
    #[command(flatten)]
    daemon: DaemonArg,
    /// Print JSON, with each read that was kept
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let format = if args.json { "json" } else { "text" };
    let query = [("epc", args.epc.as_str()), ("format", format)];
    io::copy(&mut args.daemon.ask("/tag", &query)?, &mut io::stdout())?;
    Ok(())
}
