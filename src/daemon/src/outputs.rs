//! One delivery task for each output, coming and going with the configuration.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tagwarden_output::{Delivery, Ended};
use tagwarden_site::{Output, Site};
use tagwarden_system::trouble::Kind;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Handle;
use super::priority::OutputThreads;

/// How long an output may go on delivering after it is told to finish.
const FINISHING_TIME: Duration = Duration::from_secs(5);

pub struct Outputs {
    handle: Handle,
    prepared: Vec<(Output, Delivery)>,
    running: Vec<Running>,
    threads: OutputThreads,
}

struct Running {
    config: Output,
    finish: CancellationToken,
    closed: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Outputs {
    pub fn new(handle: Handle) -> std::io::Result<Self> {
        Ok(Self {
            handle,
            prepared: Vec::new(),
            running: Vec::new(),
            threads: OutputThreads::new()?,
        })
    }

    /// Makes the site's new and changed outputs ready for [`Self::apply`], and starts none.
    pub fn prepare(&mut self, site: &Site) -> anyhow::Result<()> {
        let is_new = |output: &&Output| {
            !self
                .running
                .iter()
                .any(|old| carries_on(&old.config, output))
        };
        let prepare = |output: &Output| {
            let (outbox, site) = (Arc::clone(self.handle.outbox()), self.handle.sites());
            let delivery = Delivery::new(output, outbox, site, self.handle.state_dir())?;
            anyhow::Ok((output.clone(), delivery))
        };
        let prepared = site.outputs.iter().filter(is_new).map(prepare);
        self.prepared = prepared.collect::<Result<_, _>>()?;
        Ok(())
    }

    /// An output's old task ends before its new one starts, so its records stay in order.
    pub async fn apply(&mut self, site: &Site) {
        let names = self.running.iter().map(|old| old.config.name.clone());
        let removed =
            Vec::from_iter(names.filter(|old| site.outputs.iter().all(|new| new.name != *old)));
        self.finish_unless(|old| site.outputs.iter().any(|new| carries_on(old, new)))
            .await;
        for name in removed {
            let news = format!("the output has left the configuration: `{name}`");
            self.handle.troubles().clear(Kind::Output, &name, &news);
        }
        let _on_their_threads = self.threads.enter();
        for (config, delivery) in self.prepared.drain(..) {
            let (finish, closed) = (CancellationToken::new(), CancellationToken::new());
            let (delivering, on_close) = (delivery.run(finish.clone()), closed.clone());
            let task = self.handle.tasks().spawn(async move {
                if delivering.await == Ended::Closed {
                    on_close.cancel();
                }
            });
            self.running.push(Running {
                config,
                finish,
                closed,
                task,
            });
        }
    }

    /// Returns when no output can ever take a record again, as in `tagwarden run | head`.
    pub async fn all_closed(&self) {
        for running in &self.running {
            running.closed.cancelled().await;
        }
    }

    pub async fn finish(&mut self) {
        self.finish_unless(|_| false).await;
    }

    async fn finish_unless(&mut self, is_wanted: impl Fn(&Output) -> bool) {
        let unwanted = self.running.extract_if(.., |old| !is_wanted(&old.config));
        let endings: Vec<_> = unwanted
            .map(|running| {
                running.finish.cancel();
                timeout(FINISHING_TIME, running.task)
            })
            .collect();
        join_all(endings).await;
    }
}

/// Certificates may have been renewed under the same names, so a reload reads them again.
fn carries_on(old: &Output, new: &Output) -> bool {
    old == new && !new.destination.has_certificates()
}
