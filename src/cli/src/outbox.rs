//! `tagwarden outbox`

use std::io::{self, Write, stdout};

use reqwest::Method;
use tagwarden_api::outbox::Backlog;
use tagwarden_monitor::Table;
use tagwarden_site::Size;

use super::running::DaemonArg;

/// List, skip and resend the records that a running daemon has yet to deliver
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArg,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every backlog, or as JSON Lines the first records and dead letters of one
    List {
        output: Option<String>,
        /// How many of each
        #[arg(long, default_value_t = 10)]
        count: u64,
    },
    /// Make a dead letter of the first record that waits, so that the others can go
    Skip {
        /// It can be left out if there is only one
        output: Option<String>,
        /// Skip this many
        #[arg(long, default_value_t = 1)]
        count: u64,
        /// Skip all that wait
        #[arg(long, conflicts_with = "count")]
        all: bool,
    },
    /// Send an output's dead letters again, behind the records that wait
    Resend { output: Option<String> },
    /// Give up an output's dead letters, and its backlog if it has left the configuration
    Discard { output: Option<String> },
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let ask = |method, path: &str, output: &Option<String>, count: Option<u64>| {
        let count = count.map(|count| count.to_string());
        let query = [("output", output), ("count", &count)];
        let query = query
            .iter()
            .filter_map(|(key, value)| Some((*key, value.as_deref()?)));
        (args.daemon).request(method, &format!("/outbox/{path}"), &Vec::from_iter(query))
    };
    let (path, done, output, count) = match &args.action {
        None | Some(Action::List { output: None, .. }) => return list(args),
        Some(Action::List { output, count }) => {
            io::copy(
                &mut ask(Method::GET, "records", output, Some(*count))?,
                &mut stdout(),
            )?;
            return Ok(());
        }
        Some(Action::Skip { output, count, all }) => {
            ("skip", "skipped", output, (!all).then_some(*count))
        }
        Some(Action::Resend { output }) => ("resend", "resent", output, None),
        Some(Action::Discard { output }) => ("discard", "discarded", output, None),
    };
    let count: u64 = serde_json::from_reader(ask(Method::POST, path, output, count)?)?;
    Ok(match (args.json, count) {
        (true, _) => writeln!(stdout(), "{}", serde_json::json!({ done: count })),
        (false, 1) => writeln!(stdout(), "{done} 1 record"),
        (false, _) => writeln!(stdout(), "{done} {count} records"),
    }?)
}

fn list(args: &Args) -> anyhow::Result<()> {
    let backlogs: Vec<Backlog> = serde_json::from_reader(args.daemon.ask("/outbox", &[])?)?;
    if args.json {
        return Ok(writeln!(stdout(), "{}", serde_json::to_string(&backlogs)?)?);
    }
    let mut table = Table::new(&["OUTPUT", "WAITING>", "DEAD LETTERS>", "SIZE>", ""]);
    for backlog in &backlogs {
        let gone = (!backlog.is_delivered).then_some("no longer configured");
        let note = backlog.problem.as_deref().or(gone).unwrap_or_default();
        table.row(&[
            &backlog.name,
            &backlog.waiting,
            &backlog.dead_letters,
            &Size(backlog.bytes),
            &note,
        ]);
    }
    Ok(write!(
        stdout(),
        "{}",
        table.to_string().trim_start_matches('\n')
    )?)
}
