//! One task for each `[[source]]`, coming and going with the configuration.

use anyhow::Context;
use tagwarden_site::{EventSource, Site};
use tokio_util::task::AbortOnDropHandle;

use super::Handle;
use super::intake::Intake;

pub struct Sources {
    handle: Handle,
    /// With the name that the broker knows each by. A task can be cut short at any point, since
    /// what it has not acknowledged is delivered again.
    running: Vec<((EventSource, String), AbortOnDropHandle<()>)>,
}

impl Sources {
    pub fn new(handle: Handle) -> Self {
        Self {
            handle,
            running: Vec::new(),
        }
    }

    pub fn verify(site: &Site) -> anyhow::Result<()> {
        let mut brokers = site.sources.iter().map(|source| &source.broker);
        brokers.try_for_each(|broker| {
            tagwarden_broker::verify(broker)
                .with_context(|| format!("source `{}` cannot be used", broker.label))
        })
    }

    pub fn apply(&mut self, site: &Site) {
        let wanted: Vec<_> = site
            .sources
            .iter()
            .map(|source| {
                (
                    source.clone(),
                    tagwarden_broker::client_name(&source.broker, site, "source"),
                )
            })
            .collect();
        self.running.retain(|(source, _)| wanted.contains(source));
        for source in wanted {
            if self.running.iter().all(|(running, _)| *running != source) {
                let intake = Intake::new(source.0.clone(), source.1.clone(), self.handle.clone());
                let task = self.handle.tasks().spawn(intake.run());
                self.running.push((source, task));
            }
        }
    }
}
