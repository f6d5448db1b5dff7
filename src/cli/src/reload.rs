//! `tagwarden reload`

use std::io::{Write, stdout};

use reqwest::Method;
use tagwarden_api::client::Refusal;
use tagwarden_model::text::Printable;

use super::Usage;
use super::running::DaemonArg;

/// Make a running daemon read its configuration again
///
/// All of it takes effect or none. If the daemon refuses it, this prints why and exits with 2.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    daemon: DaemonArg,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let answer = args
        .daemon
        .find()?
        .request(Method::POST, "/reload", &[], Vec::new());
    answer.map_err(|error| match error.downcast_ref::<Refusal>() {
        Some(refusal) if refusal.status == 400 => {
            let lines = refusal
                .message
                .lines()
                .map(|line| format!("\n{}", Printable(line)));
            Usage(format!(
                "the daemon keeps its old configuration:{}",
                String::from_iter(lines)
            ))
            .into()
        }
        _ => error,
    })?;
    Ok(writeln!(stdout(), "reloaded")?)
}
