//! `tagwarden record`

use std::io::{Write, stdout};
use std::path::PathBuf;

use reqwest::Method;
use tagwarden_model::text::Printable;
use tagwarden_monitor::RecordingStatus;
use tagwarden_site::Size;

use super::Usage;
use super::running::DaemonArg;

/// About a day at a busy dock.
pub const USUAL_MAX_SIZE: &str = "2GB";

/// Start or stop a recording in a running daemon, for `replay`
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Save the daemon's present state, and everything that it receives from now on
    Start {
        /// A new file. The daemon writes it, with its own rights
        file: PathBuf,
        /// End the recording at this size
        #[arg(long, value_name = "SIZE", default_value = USUAL_MAX_SIZE)]
        max_size: Size,
        #[command(flatten)]
        daemon: DaemonArg,
    },
    /// End the recording, and leave the daemon running
    Stop {
        #[command(flatten)]
        daemon: DaemonArg,
    },
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let line = match &args.action {
        Action::Start {
            file,
            max_size,
            daemon,
        } => {
            let file = std::path::absolute(file)?;
            let file = (file.to_str()).ok_or(Usage("the file's path is not UTF-8".into()))?;
            let query = [("file", file), ("max_bytes", &max_size.0.to_string())];
            daemon.request(Method::POST, "/recording", &query)?;
            format!("recording to {file}, up to {max_size}")
        }
        Action::Stop { daemon } => {
            let answer = daemon.request(Method::DELETE, "/recording", &[])?;
            let RecordingStatus {
                file, bytes, ended, ..
            } = serde_json::from_reader(answer)?;
            let early = ended.map(|cause| format!("; it ended early: {cause}"));
            format!(
                "recorded {} to {file}{}",
                Size(bytes),
                early.unwrap_or_default()
            )
        }
    };
    Ok(writeln!(stdout(), "{}", Printable(&line))?)
}
