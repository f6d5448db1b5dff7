//! The daemon together with what its operator sees of it: the monitor and the HTTP server.

use tagwarden_api::Server;
use tagwarden_daemon::{Daemon, Handle, Options};
use tagwarden_monitor::{Monitor, Observer};
use tagwarden_site::Site;
use tokio_util::sync::CancellationToken;

/// Runs a site until SIGTERM, SIGINT or `stop`, and then closes everything cleanly.
pub async fn run(site: Site, options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    run_with(site, options, stop, |_, _| {}).await
}

/// As [`run`]. Before any record is made, `ready` gets the daemon and its status page's address.
pub async fn run_with(
    site: Site,
    options: Options,
    stop: CancellationToken,
    ready: impl FnOnce(Handle, Option<&str>),
) -> anyhow::Result<()> {
    tagwarden_system::logging::never_block()?;
    let mut daemon = Daemon::open(site, options)?;
    let server = Server::bind(&daemon.handle().site()).await?;
    let monitor = Monitor::start(daemon.handle(), server.page());
    daemon.observe(Box::new(Observer::new(&monitor)));
    daemon.join_reloads(server.share_in_reloads());
    server.serve(daemon.handle(), monitor);
    ready(daemon.handle(), server.page().as_deref());
    let result = daemon.run(stop).await;
    server.close().await;
    result
}
