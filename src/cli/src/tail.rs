//! `tagwarden tail`

use std::io::{BufRead, ErrorKind, IsTerminal, Write, stdout};

use tracing::{info, warn};

use super::running::DaemonArg;

/// Follow a running daemon's records
///
/// Records are plain lines on a terminal and JSON Lines in a pipe. A record must suit every kind
/// of filter; repeat a filter to give alternatives.
#[derive(clap::Args)]
pub struct Args {
    /// read, event, detection, report, verdict, late, health or relay [default: all but read and relay]
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// Only this rule's detections
    #[arg(long)]
    rule: Vec<String>,
    /// Only what happens in this place, or at this portal
    #[arg(long)]
    place: Vec<String>,
    /// Only what concerns this tag, in any form that `where` takes
    #[arg(long)]
    epc: Vec<String>,
    /// Begin with this many earlier records
    #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 10)]
    recent: usize,
    #[command(flatten)]
    daemon: DaemonArg,
    /// Print JSON Lines even on a terminal
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let is_plain = stdout().is_terminal() && !args.json;
    let recent = args.recent.to_string();
    let mut query = vec![
        ("format", if is_plain { "text" } else { "json" }),
        ("recent", recent.as_str()),
    ];
    for (name, values) in [
        ("type", &args.types),
        ("rule", &args.rule),
        ("place", &args.place),
        ("epc", &args.epc),
    ] {
        query.extend(values.iter().map(|value| (name, value.as_str())));
    }
    for line in args.daemon.ask("/records", &query)?.lines() {
        let line = match line {
            // A daemon that is killed does not end its answer.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
            line => line?,
        };
        if line.starts_with("{\"error\":") {
            warn!(
                remedy = "narrow the filters",
                "records came too fast, and some were skipped"
            );
        } else {
            writeln!(stdout(), "{line}")?;
        }
    }
    info!("the daemon has stopped");
    Ok(())
}
