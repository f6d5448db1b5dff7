//! The command line: one file for each command.

mod backup;
mod check;
mod decode;
mod demo;
mod encode;
mod epc;
mod history;
mod listing;
mod loads;
mod manual;
mod outbox;
mod playback;
mod probe;
mod record;
mod reload;
mod replay;
mod run;
mod running;
mod score;
mod scoring;
mod service;
mod simulate;
mod status;
mod stock;
mod tag;
mod tail;
mod test;
mod timeline;
mod tune;
mod tuning;
mod whereabouts;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tagwarden_site::{Invalid, Site};

/// RFID middleware: LLRP tag reads in; located tags, rule detections and ALE reports out.
///
/// Records go to stdout and logs to stderr. The exit status is 0 for success, 2 for bad usage or
/// configuration, and 1 for anything else.
#[derive(Parser)]
#[command(name = "tagwarden", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: tagwarden_system::logging::Options,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Check(check::Args),
    Test(test::Args),
    Epc(epc::Args),
    Probe(probe::Args),
    Simulate(Box<simulate::Args>),
    Score(score::Args),
    Tune(tune::Args),
    Replay(replay::Args),
    Decode(decode::Args),
    Status(status::Args),
    Tail(tail::Args),
    Where(whereabouts::Args),
    Stock(stock::Args),
    History(history::Args),
    Loads(loads::Args),
    Tag(tag::Args),
    Encode(encode::Args),
    Record(record::Args),
    Reload(reload::Args),
    Outbox(outbox::Args),
    Backup(backup::Args),
    Manual(manual::Args),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let is_quiet = matches!(cli.command, Command::Demo(_)) && demo::is_watched();
    if let Err(problem) = tagwarden_system::logging::init(&cli.logging, is_quiet) {
        return report(&Usage(problem).into());
    }
    let result = match cli.command {
        Command::Demo(args) => demo::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Epc(args) => epc::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Score(args) => score::run(&args),
        Command::Tune(args) => tune::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Decode(args) => decode::run(&args),
        Command::Status(args) => status::run(&args),
        Command::Tail(args) => tail::run(&args),
        Command::Where(args) => whereabouts::run(&args),
        Command::Record(args) => record::run(&args),
        Command::Reload(args) => reload::run(&args),
        Command::Stock(args) => stock::run(&args),
        Command::History(args) => history::run(&args),
        Command::Loads(args) => loads::run(&args),
        Command::Tag(args) => tag::run(&args),
        Command::Encode(args) => encode::run(&args),
        Command::Outbox(args) => outbox::run(&args),
        Command::Backup(args) => backup::run(&args),
        Command::Manual(args) => manual::run(&args),
    };
    tagwarden_system::logging::finish();
    result.map_or_else(|error| report(&error), |()| ExitCode::SUCCESS)
}

/// Writes a line on stderr. Unlike `eprintln!`, it survives a closed pipe or a full disk.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// A mistake on the command line that the argument parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

fn report(error: &anyhow::Error) -> ExitCode {
    const BAD_USAGE: u8 = 2;

    if let Some(invalid) = error.downcast_ref::<Invalid>() {
        say(invalid);
        return BAD_USAGE.into();
    }
    // Whoever was reading, `head` for instance, has all that it wanted.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    say(format_args!("error: {error:#}"));
    if error.is::<Usage>() {
        BAD_USAGE.into()
    } else {
        ExitCode::FAILURE
    }
}

#[derive(clap::Args)]
struct ConfigArg {
    /// The site's configuration
    #[arg(long, short, value_name = "FILE")]
    config: PathBuf,
}

impl ConfigArg {
    /// Loads the site and shows its warnings.
    fn load(&self) -> Result<Site, Invalid> {
        let site = Site::load(&self.config)?;
        for warning in &site.warnings {
            say(format_args!("{warning}\n"));
        }
        Ok(site)
    }
}
