//! `tagwarden test`

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use tagwarden_model::text::Printable;
use tagwarden_site::Source;

use super::ConfigArg;
use crate::timeline;

/// Check that the rules detect just what timelines expect
///
/// A timeline has a line for each event, like `10s passed(pallet-1, door-1, out)`, and for each
/// detection, like `10s => shipped: pallet-1, door-1`. Nothing is connected to or stored. The exit
/// status is 1 if a test fails.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Files of timelines
    #[arg(required = true, value_name = "FILE")]
    timelines: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = Arc::new(args.config.load()?);
    let mut tests = Vec::new();
    for path in &args.timelines {
        tests.extend(timeline::read(&Source::read(path)?, &site)?);
    }
    let (mut out, mut failed) = (std::io::stdout().lock(), 0);
    for test in &tests {
        let difference = test.run(&site)?;
        let verdict = if difference.is_some() { "FAILED" } else { "ok" };
        writeln!(out, "{verdict:6}  {}", Printable(&test.title))?;
        if let Some(lines) = difference {
            failed += 1;
            writeln!(out, "\n{lines}")?;
        }
    }
    ensure!(
        failed == 0,
        "{failed} of {} failed: `-` was expected and not detected, `+` was detected and not expected",
        tests.len()
    );
    Ok(writeln!(out, "{} passed", tests.len())?)
}
