//! One task for each `[[source]]`, coming and going with the configuration.

use anyhow::Context;
use tagwarden_model::{Name, SourceState};
use tagwarden_site::{EventSource, Site};
use tagwarden_system::trouble::Kind;
use tokio_util::task::AbortOnDropHandle;

use super::Handle;
use super::intake::Intake;
use super::start::is_drained_first;

pub struct Sources {
    handle: Handle,
    /// With its name. A task can be cut short at any point, since what it has not acknowledged is
    /// delivered again.
    running: Vec<((EventSource, Name), AbortOnDropHandle<()>)>,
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

    /// `is_restart` if the engine has just taken up the state of an earlier run.
    pub fn apply(&mut self, site: &Site, is_restart: bool) {
        let wanted = Vec::from_iter(site.sources.iter().map(|it| (it.clone(), it.name(site))));
        for ((source, name), _) in self.running.extract_if(.., |(it, _)| !wanted.contains(it)) {
            let news = format!(
                "the source has been changed or removed: {}",
                source.broker.label
            );
            self.handle.troubles().clear(Kind::Source, &name, &news);
        }
        for source in wanted {
            if self.running.iter().all(|(running, _)| *running != source) {
                let state = match is_restart && is_drained_first(&source.0, site) {
                    true => SourceState::Draining,
                    false => SourceState::Down,
                };
                let intake = Intake::new(&source.0, site, state, self.handle.clone());
                self.running
                    .push((source, self.handle.tasks().spawn(intake.run())));
            }
        }
    }
}
