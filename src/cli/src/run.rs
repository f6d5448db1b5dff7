//! `tagwarden run`

use std::path::PathBuf;

use tagwarden_daemon::{self as daemon, Misconfigured, Options, RecordingPlan};
use tagwarden_site::{Size, systemd_state_directory};
use tokio_util::sync::CancellationToken;

use super::record::USUAL_MAX_SIZE;
use super::{ConfigArg, Usage};

/// Run the daemon
///
/// SIGTERM and SIGINT stop it cleanly. `tagwarden reload` and SIGHUP read the configuration again,
/// and keep the old one if the new one has an error.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Also save everything that is received, with arrival times, for `replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// End the recording at this size
    #[arg(long, value_name = "SIZE", default_value = USUAL_MAX_SIZE, requires = "record")]
    record_max_size: Size,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = args.config.load()?;
    let options = Options {
        state_dir: site.state_dir.clone().or_else(systemd_state_directory),
        record: args.record.clone().map(|file| RecordingPlan {
            file,
            limit: args.record_max_size,
        }),
        reloadable: true,
        earlier_run: None,
    };
    if options.state_dir.is_none() {
        tracing::warn!(
            remedy = "set `state_dir` in [site]",
            "nothing is stored: a restart forgets every tag, partial match and undelivered record"
        );
    }
    daemon::block_on(crate::service::run(site, options, CancellationToken::new())).map_err(
        |error| match error.downcast::<Misconfigured>() {
            Ok(mistake) => Usage(mistake.to_string()).into(),
            Err(error) => error,
        },
    )
}
