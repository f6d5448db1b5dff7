//! `load-open` and `load-close` at the engine's door, where they can still be refused.

use std::borrow::Cow;

use tagwarden_epc::Epc;
use tagwarden_model::{Event, Fact, LateReason, Name, OutsideEvent, Span, Spot, Time};
use tracing::warn;

use super::Engine;
use crate::manifest::{Blockage, Load, LoadRegistry, Notice, Progress, Refusal};

impl Engine {
    /// Why one of `events` would be refused, if they all arrived now and in this order.
    pub fn objection(&self, events: impl IntoIterator<Item = Event>) -> Option<Refusal> {
        // Only a notice that has another after it needs to be booked, in a copy.
        let mut registry = Cow::Borrowed(&self.stages.registry);
        let notices = events
            .into_iter()
            .filter(|it| self.about_a_load(&self.stages.registry, it).is_some());
        let mut notices = notices.peekable();
        while let Some(event) = notices.next() {
            if notices.peek().is_none() {
                let (told, sent) = (
                    self.about_a_load(&registry, &event)?,
                    self.time_sent(&event),
                );
                return registry.objection(told, sent, &self.site);
            }
            if let Err(refusal) = self.book_at(registry.to_mut(), &event) {
                return Some(refusal);
            }
        }
        None
    }

    pub fn is_still_so(&self, blockage: &Blockage) -> bool {
        self.stages.registry.holder_of(&blockage.door) == Some(&blockage.holder)
    }

    /// The loads that have no verdict yet, as of the settled time, up to `most` at each door or gate.
    pub fn loads(&self, most: usize) -> impl Iterator<Item = Progress> {
        self.stages.manifests.progress(most)
    }

    /// The same in full, each with its door or gate.
    pub fn open_loads(&self) -> impl Iterator<Item = (&Name, &Load)> {
        self.stages.manifests.loads()
    }

    /// The load that is being filled at a door or gate, as of the settled time.
    pub fn load_at(&self, at: &Spot) -> Option<&Load> {
        self.stages.manifests.current(at)
    }

    /// Whether a tag could have passed unseen while a load has been at its door.
    pub fn is_in_doubt(&self, load: &Load, at: &Spot) -> bool {
        let (coverage, antennas) = (self.locator().coverage(), self.site.antennas_at(at));
        let was_blind = |it: &[_]| coverage.was_blind(it, load.arrived, self.watermark());
        load.uncertain || antennas.is_some_and(|it| was_blind(&it))
    }

    /// The tags that are through a door and should not be, latest first. Where eager rules drive a
    /// lamp, a tag is among them as soon as that lights, and stays if the settled stages agree.
    pub fn wrong_at(&self, at: &Spot) -> Vec<Epc> {
        /// The two may decide a passage this far apart.
        const AGREEMENT: Span = Span::from_secs(1);

        let mut wrong = self.stages.manifests.wrong(at, self.now());
        let settled = ahash::HashSet::from_iter(wrong.iter().map(|(_, epc)| epc.clone()));
        let is_news = |(time, epc): &(Time, Epc)| {
            *time + AGREEMENT >= self.watermark() && !settled.contains(epc)
        };
        wrong.extend(
            self.eager_path
                .manifests
                .wrong(at, self.now())
                .into_iter()
                .filter(is_news),
        );
        wrong.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        wrong.into_iter().map(|(_, epc)| epc).collect()
    }

    /// Passes on what an event does to a load. Returns false if the event is refused.
    pub(super) fn book(&mut self, event: &Event) -> bool {
        if self.about_a_load(&self.stages.registry, event).is_none() {
            return true;
        }
        let mut registry = std::mem::take(&mut self.stages.registry);
        let booked = self.book_at(&mut registry, event);
        self.stages.registry = registry;
        match &booked {
            Ok(Some(notice)) => {
                self.eager_path.schedule(notice);
                self.stages.manifests.schedule(notice.clone());
            }
            Ok(None) => {}
            Err(Refusal { cause, blockage }) => {
                self.stats.last_blockage.clone_from(blockage);
                self.stats.refused_notices += 1;
                warn!(sent = %event.time, "refused {cause}");
            }
        }
        booked.is_ok()
    }

    fn about_a_load<'a>(
        &self,
        registry: &LoadRegistry,
        event: &'a Event,
    ) -> Option<&'a OutsideEvent> {
        match &event.fact {
            Fact::Outside(told) if registry.handles(told, &self.site) => Some(told),
            _ => None,
        }
    }

    /// A notice that is too late for the rules still counts, as early as it can. Otherwise one slow
    /// message would leave a door taken, or light the lamp for a whole truck's pallets.
    fn book_at(
        &self,
        registry: &mut LoadRegistry,
        event: &Event,
    ) -> Result<Option<Notice>, Refusal> {
        let Some(told) = self.about_a_load(registry, event) else {
            return Ok(None);
        };
        let sent = self.time_sent(event);
        registry.book(told, sent, sent.max(self.watermark()), &self.site)
    }

    fn time_sent(&self, event: &Event) -> Time {
        match self.state.reorder.refusal(event.time, self.state.now) {
            Some(LateReason::Future) => self.state.now,
            _ => event.time,
        }
    }
}
