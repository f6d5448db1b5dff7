//! `tagwarden check`

use std::io::Write;

use super::ConfigArg;

/// Validate a configuration without connecting to anything
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = args.config.load()?;
    Ok(writeln!(
        std::io::stdout(),
        "{} is valid",
        site.source.path.display()
    )?)
}
