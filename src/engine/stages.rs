//! The stages that a settled instant goes through, in their order.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::config::Site;
use crate::locate::{self, Locator};
use crate::model::{Body, Fact, Moment, Stamper, Time};

pub(super) struct Stages {
    site: Arc<Site>,
    pub locator: Locator,
    stamper: Stamper,
}

/// What the stages remember, without the configuration that they work from.
#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    locator: locate::State,
    stamper: Stamper,
}

impl Stages {
    pub fn new(site: &Arc<Site>) -> Self {
        Self {
            site: Arc::clone(site),
            locator: Locator::new(Arc::clone(site)),
            stamper: Stamper::default(),
        }
    }

    pub fn save(&self) -> Saved {
        Saved {
            locator: self.locator.state().clone(),
            stamper: self.stamper.clone(),
        }
    }

    pub fn restore(site: &Arc<Site>, saved: Saved) -> Self {
        Self {
            site: Arc::clone(site),
            locator: Locator::restore(Arc::clone(site), saved.locator),
            stamper: saved.stamper,
        }
    }

    pub fn reload(&mut self, site: &Arc<Site>) {
        self.site = Arc::clone(site);
        self.locator.reload(Arc::clone(site));
    }

    /// The next instant at which a stage has something to do even if nothing happens.
    pub fn deadline(&self) -> Option<Time> {
        Time::earliest([self.locator.deadline()])
    }

    pub fn step(&mut self, moment: &mut Moment, outcome: &mut Outcome) {
        let received = moment.events.len();
        self.locator.step(moment);
        self.publish(moment, received, outcome);
    }

    /// The last moment of a replay.
    pub fn finish(&mut self, moment: &mut Moment, outcome: &mut Outcome) {
        self.locator.finish(moment);
        self.publish(moment, 0, outcome);
    }

    /// Records the moment's reads, if any output wants them, and the events that began at this
    /// site. The first `received` events came in as inputs.
    fn publish(&mut self, moment: &Moment, received: usize, outcome: &mut Outcome) {
        if self.site.outputs_want_reads {
            for sighting in &moment.reads {
                let reader = self.site.reader(sighting.reader).name.clone();
                self.record(
                    moment.time,
                    Body::Read {
                        reader,
                        read: sighting.read.clone(),
                    },
                    outcome,
                );
            }
        }
        for (position, event) in moment.events.iter().enumerate() {
            if position >= received || self.is_own_input(&event.fact) {
                self.record(moment.time, Body::Event(Arc::clone(event)), outcome);
            }
        }
    }

    fn is_own_input(&self, fact: &Fact) -> bool {
        let Fact::Gpi { input, .. } = fact else {
            return false;
        };
        self.site
            .readers
            .iter()
            .flat_map(|reader| &reader.inputs)
            .any(|(name, _)| name == input)
    }

    fn record(&mut self, instant: Time, body: Body, outcome: &mut Outcome) {
        outcome
            .records
            .push(self.stamper.stamp(&self.site.name, instant, body));
    }
}
