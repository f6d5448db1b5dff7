//! The daemon's side of writing tags: what the stations and the rest are given, and their tasks.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tagwarden_model::{Access, Accessed, Encoded, Event, Fact, Name, OutputChange, Time};
use tagwarden_site::Site;
use tagwarden_writing::Host;
use tokio::sync::watch;

use super::handle::WeakHandle;
use super::readers::Routes;
use super::{Handle, Submission, Unavailable};

pub struct DaemonHost {
    /// The handle holds the host.
    pub daemon: WeakHandle,
    pub sites: watch::Receiver<Arc<Site>>,
    pub routes: Routes,
}

impl Host for DaemonHost {
    fn site(&self) -> Arc<Site> {
        Arc::clone(&self.sites.borrow())
    }

    fn access<'a>(&'a self, reader: &'a Name, access: Access) -> BoxFuture<'a, Accessed> {
        self.routes.access(reader, access).boxed()
    }

    fn set_output(&self, change: OutputChange) {
        self.routes.send([change].into_iter());
    }

    fn record(&self, id: Name, encoded: Encoded) -> BoxFuture<'_, Result<(), String>> {
        let submission = Submission {
            id: Some(id),
            event: Event::exact(Time::MIN, Fact::Encoded(encoded.into())),
            timed_on_arrival: true,
        };
        let submit = async {
            let daemon = self.daemon.upgrade().ok_or(Unavailable::Stopping)?;
            daemon.submit(vec![submission]).await
        };
        (submit.map(|receipt| receipt.map(drop).map_err(|it| it.to_string()))).boxed()
    }
}

/// Reads the encoders' passwords.
pub fn verify(site: &Site) -> anyhow::Result<()> {
    (site.encoders.iter()).try_for_each(|encoder| encoder.password().map(drop))
}

/// Ends when the daemon stops, and the tags that are being written are done.
pub async fn run(daemon: Handle) {
    let stations = &daemon.writing().stations;
    tokio::join!(
        stations.run(daemon.sites(), daemon.stopping()),
        daemon.command_cycles().serve(daemon.stopping())
    );
}
