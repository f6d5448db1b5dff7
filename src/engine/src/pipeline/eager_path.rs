//! The look-ahead path, which serves eager rules without waiting for order correction.
//!
//! It sees each input as it arrives. Where an eager rule is over tags, a second copy of the
//! location stage takes the reads in arrival order, with time held from going backwards. Nothing
//! here affects the settled stages.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_model::{Moment, Record, Time};
use tagwarden_site::Site;

use super::INSTANT;
use super::stages::Stages;
use crate::detect::eager::{self, Eager};
use crate::locate::{self, Locator};
use crate::manifest::{Manifests, Notice};
use crate::reorder::Item;

pub(super) struct EagerPath {
    site: Arc<Site>,
    eager: Eager,
    /// Present only where an eager rule needs it.
    locator: Option<Locator>,
    /// Judges what that locator finds, and is empty without it.
    manifests: Manifests,
    /// The locator's latest moment, whose time is as far as it has got.
    moment: Moment,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Saved<'a> {
    eager: eager::Saved<'a>,
    locator: Option<Cow<'a, locate::State>>,
    manifests: Manifests,
    reached: Time,
}

impl EagerPath {
    pub fn new(site: &Arc<Site>) -> Self {
        let eager = Eager::new(site);
        let locator =
            needs_locator(site, &eager).then(|| Locator::new(Arc::clone(site)).silenced());
        Self::assemble(site, eager, locator, Time::MIN)
    }

    fn assemble(site: &Arc<Site>, eager: Eager, locator: Option<Locator>, reached: Time) -> Self {
        Self {
            site: Arc::clone(site),
            eager,
            locator,
            manifests: Manifests::default(),
            moment: Moment {
                time: reached,
                ..Moment::default()
            },
        }
    }

    pub fn save(&self) -> Saved<'_> {
        Saved {
            eager: self.eager.save(),
            locator: self.locator.as_ref().map(|it| Cow::Borrowed(it.state())),
            manifests: self.manifests.clone(),
            reached: self.moment.time,
        }
    }

    pub fn restore(site: &Arc<Site>, saved: Saved<'_>) -> Self {
        let locator = saved
            .locator
            .map(|state| Locator::restore(Arc::clone(site), state.into_owned()).silenced());
        let eager = Eager::restore(site, saved.eager);
        Self {
            manifests: saved.manifests,
            ..Self::assemble(site, eager, locator, saved.reached)
        }
    }

    /// A locator that is newly needed starts from the `settled` one, at the `watermark`.
    pub fn reload(&mut self, site: &Arc<Site>, settled: &Stages, watermark: Time) {
        self.site = Arc::clone(site);
        self.eager = Eager::restore(site, self.eager.save());
        if !needs_locator(site, &self.eager) {
            self.locator = None;
            self.manifests = Manifests::default();
        } else if let Some(locator) = &mut self.locator {
            locator.reload(Arc::clone(site));
        } else {
            self.locator = Some(settled.locator.clone().silenced());
            self.manifests = settled.manifests.clone();
            self.moment.time = watermark;
        }
    }

    /// When [`Self::announce`] next has work to do, on the clock of arrivals.
    pub fn deadline(&self) -> Option<Time> {
        Time::earliest([
            self.eager.deadline(),
            self.locator_deadline().map(|deadline| deadline + INSTANT),
        ])
    }

    /// Takes something that arrived `now`. Call [`Self::announce`] afterwards.
    pub fn take(&mut self, item: &Item, now: Time) {
        if let Item::Event(_, event) = item {
            self.eager.take(event);
        }
        if self.locator.is_some() {
            let time = item.time().min(now);
            self.run_locator_timers_before(time);
            self.moment.reset(self.moment.time.max(time));
            item.clone().add_to(&mut self.moment);
            self.locate();
        }
    }

    /// Takes a change to a load that has just been accepted.
    pub fn schedule(&mut self, notice: &Notice) {
        if self.locator.is_some() {
            self.manifests.schedule(notice.clone());
        }
    }

    /// Adds a `provisional` record for each match that has become whole by `now`.
    pub fn announce(
        &mut self,
        now: Time,
        watermark: Time,
        settled: &Stages,
        records: &mut Vec<Record>,
    ) {
        if self.eager.is_empty() {
            return;
        }
        self.run_locator_timers_before(now);
        let locator = self.locator.as_ref().unwrap_or(&settled.locator);
        let outages = settled.watchers.outages(locator, &settled.edges);
        self.eager.announce(now, watermark, &outages, records);
    }

    fn locator_deadline(&self) -> Option<Time> {
        let next = Time::earliest([self.locator.as_ref()?.deadline(), self.manifests.deadline()])?;
        Some(next.max(self.moment.time + INSTANT))
    }

    fn run_locator_timers_before(&mut self, time: Time) {
        while let Some(deadline) = self.locator_deadline().filter(|&deadline| deadline < time) {
            self.moment.reset(deadline);
            self.locate();
        }
    }

    /// Steps the locator through the moment, and puts the events that it makes in their chains.
    fn locate(&mut self) {
        let Some(locator) = &mut self.locator else {
            return;
        };
        let received = self.moment.events.len();
        locator.step(&mut self.moment);
        self.manifests.step(&mut self.moment, &self.site, locator);
        for event in &self.moment.events[received..] {
            self.eager.take(event);
        }
    }
}

/// A detector's tag events come ready made.
fn needs_locator(site: &Site, eager: &Eager) -> bool {
    site.detector.is_none() && eager.needs_location()
}
