//! Keeps the tasks in step with the configuration.

use std::sync::Arc;

use tagwarden_engine::Input;
use tagwarden_site::Site;
use tagwarden_system::trouble::Kind;
use tokio::sync::{oneshot, watch};
use tracing::{error, info, warn};

use super::outputs::Outputs;
use super::readers::Readers;
use super::sources::Sources;
use super::{Handle, Phase};

/// Is told why a reload has been refused, if it has.
pub type ReloadReply = oneshot::Sender<Result<(), String>>;

/// Another part's share in a reload. It does all that can fail, and gives what is left to do if
/// every other part can take the new site too.
pub type Preparation = Box<dyn Fn(&Site) -> anyhow::Result<Box<dyn FnOnce() + Send>> + Send + Sync>;

pub struct Supervisor {
    pub handle: Handle,
    pub site: watch::Sender<Arc<Site>>,
    /// What the daemon was started with.
    pub first_site: Arc<Site>,
    pub readers: Readers,
    pub outputs: Outputs,
    pub sources: Sources,
    pub preparations: Vec<Preparation>,
}

impl Supervisor {
    /// All of the new configuration takes effect, or none.
    pub async fn reload(&mut self) -> Result<(), String> {
        self.handle.announce(Phase::Reloading);
        let troubles = self.handle.troubles().clone();
        let result = self
            .try_reload()
            .await
            .map_err(|error| format!("{error:#}"));
        match &result {
            Ok(()) => {
                troubles.clear(Kind::Reload, "", "the configuration is the file's again");
                info!("reloaded the configuration");
            }
            Err(detail) => {
                error!(detail, "keeping the old configuration");
                troubles.raise(Kind::Reload.trouble(
                    "",
                    format!(
                        "a reload was refused, and the next start would fail: {}",
                        detail.lines().next().unwrap_or_default()
                    ),
                    "mend the configuration, and run `tagwarden reload`",
                ));
            }
        }
        self.handle.announce(Phase::Running);
        result
    }

    async fn try_reload(&mut self) -> anyhow::Result<()> {
        let site = Arc::new(Site::load(&self.first_site.source.path)?);
        Sources::verify(&site)?;
        Readers::verify(&site)?;
        super::writing::verify(&site)?;
        let prepared = self.preparations.iter().map(|prepare| prepare(&site));
        let prepared: Vec<_> = prepared.collect::<Result<_, _>>()?;
        self.outputs.prepare(&site)?;

        for warning in &site.warnings {
            warn!(detail = warning, "the configuration looks wrong");
        }
        self.warn_of_restart(&site);
        prepared.into_iter().for_each(|finish| finish());
        self.readers.stop_changed(&site).await;
        // It takes effect even if the store is failing, which has been reported.
        let _ = self.handle.send(Input::Reload(Arc::clone(&site))).await;
        self.site.send_replace(Arc::clone(&site));
        self.readers.start_missing(&site);
        self.outputs.apply(&site).await;
        self.sources.apply(&site, false);
        Ok(())
    }

    fn warn_of_restart(&self, site: &Site) {
        for (key, is_changed) in [
            ("state_dir", site.state_dir != self.first_site.state_dir),
            ("api.listen", site.api.listen != self.first_site.api.listen),
        ] {
            let message = format!("a reload cannot change {key}");
            let trouble = Kind::Reload.trouble(key, message, "restart the daemon");
            match is_changed {
                true => self.handle.troubles().raise(trouble),
                false => (self.handle.troubles()).clear(
                    Kind::Reload,
                    key,
                    &format!("{key} is as it was"),
                ),
            }
        }
    }

    /// A connection's idea of its reader's clock is relative to ours, so a step spoils it.
    pub async fn reconnect(&mut self) {
        self.readers.stop_unless(|_| false).await;
        self.readers.start_missing(&self.handle.site());
    }
}
