//! The path that serves eager rules without waiting for order correction.
//!
//! It sees each input as it arrives. Where an eager rule is over tags, a second copy of the
//! location stage takes the reads in arrival order, with time held from going backwards. Nothing
//! here affects the settled stages.

use std::sync::Arc;

use tagwarden_format::{Checkpoint, Error, Load, Save, Writer, v2};
use tagwarden_model::{Event, Moment, Record, Time};
use tagwarden_site::Site;

use super::stages::Stages;
use super::{BEHAVIOUR, INSTANT};
use crate::detect::eager::Eager;
use crate::locate::Locator;
use crate::manifest::{Manifests, Notice};
use crate::memory::Memories;
use crate::occupancy::Occupancy;
use crate::reorder::{Item, Reorder};
use crate::{Arrival, Input};

pub(super) struct EagerPath {
    site: Arc<Site>,
    eager: Eager,
    /// Present only where an eager rule needs it.
    locator: Option<Locator>,
    /// Of the tags that it hears, and empty without it.
    memories: Memories,
    /// Judges what that locator finds, and is empty without it.
    pub manifests: Manifests,
    /// Counts nothing unless an eager rule needs it.
    occupancy: Occupancy,
    /// The locator's latest moment, whose time is as far as it has got.
    moment: Moment,
    /// When the locator or the manifests next need a moment. Each input asks several times.
    locator_deadline: Option<Time>,
}

impl EagerPath {
    pub fn new(site: &Arc<Site>) -> Self {
        let eager = Eager::new(site);
        let locator =
            needs_locator(site, &eager).then(|| Locator::new(Arc::clone(site)).silenced());
        let mut path = Self::assemble(site, eager, locator, Time::MIN);
        path.note_deadline();
        path
    }

    fn assemble(site: &Arc<Site>, eager: Eager, locator: Option<Locator>, reached: Time) -> Self {
        Self {
            locator_deadline: None,
            site: Arc::clone(site),
            occupancy: occupancy(site, &eager, []),
            eager,
            locator,
            memories: Memories::default(),
            manifests: Manifests::default(),
            moment: Moment {
                time: reached,
                ..Moment::default()
            },
        }
    }

    pub fn save(&self, out: &mut Writer<'_>) {
        out.section(self.eager.save());
        out.section((self.occupancy.save()).map(|occupants| v2::EagerOccupants { occupants }));
        out.section([v2::EagerLoads {
            reached: Save::save(&self.moment.time),
            loads: Save::save(&self.manifests),
        }]);
        out.section((self.memories.save()).map(|memory| v2::EagerTagMemory { memory }));
        if let Some(locator) = &self.locator {
            out.working_memory(v2::EAGER_LOCATION_MEMORY, BEHAVIOUR, locator.state());
        }
    }

    /// [`Self::match_locator`] must follow.
    pub fn restore(
        site: &Arc<Site>,
        stored: &Checkpoint,
        locator: Option<Locator>,
    ) -> Result<Self, Error> {
        let v2::EagerLoads { reached, loads } = stored.required()?;
        let (eager, locator) = (
            Eager::restore(site, stored.all()?),
            locator.map(Locator::silenced),
        );
        let occupants = stored.all::<v2::EagerOccupants>()?.into_iter();
        let memories = stored.all::<v2::EagerTagMemory>()?.into_iter();
        Ok(Self {
            memories: Memories::restore(memories.map(|it| it.memory)),
            manifests: loads.load(),
            occupancy: occupancy(site, &eager, occupants.map(|it| it.occupants)),
            ..Self::assemble(site, eager, locator, reached.load())
        })
    }

    pub fn reload(&mut self, site: &Arc<Site>, settled: &Stages, reorder: &Reorder) {
        let watermark = reorder.watermark();
        (self.manifests).reload(&self.site, site, self.moment.time.max(watermark));
        self.site = Arc::clone(site);
        let mut unsettled = Vec::from_iter(reorder.items().filter_map(|item| match item {
            Item::Event(_, event) => Some(Arc::clone(event)),
            _ => None,
        }));
        unsettled.sort_unstable();
        self.eager.reload(site, &settled.detector, &unsettled);
        if let Some(locator) = &mut self.locator {
            locator.reload(Arc::clone(site));
        }
        self.match_locator(settled, watermark);
        self.recount(settled);
    }

    /// Takes its counts from its locator, or if it has none from the `settled` stages.
    pub fn recount(&mut self, settled: &Stages) {
        self.occupancy = match self.eager.needs_counts() {
            true => settled
                .occupancy
                .recounted(&self.site, self.locator.as_ref()),
            false => Occupancy::default(),
        };
    }

    /// Has a locator just if a rule needs one. A new one starts from the `settled` one, at the
    /// `watermark`.
    pub fn match_locator(&mut self, settled: &Stages, watermark: Time) {
        if !needs_locator(&self.site, &self.eager) {
            self.locator = None;
            self.memories = Memories::default();
            self.manifests = Manifests::default();
        } else if self.locator.is_none() {
            self.locator = Some(settled.locator.clone().silenced());
            self.memories = settled.memories.clone();
            self.manifests = settled.manifests.clone();
            self.moment.time = watermark;
        }
        self.note_deadline();
    }

    /// Takes a locator that has started from the settled one through the `unsettled` items. The
    /// rules have had what its predecessor made of those, so they are told nothing.
    pub fn take_quietly<'a>(&mut self, unsettled: impl Iterator<Item = &'a Item>, now: Time) {
        let rules = std::mem::replace(&mut self.eager, Eager::new(&Site::default()));
        let mut items = Vec::from_iter(unsettled.filter(|item| item.time() <= now));
        items.sort_by_key(|item| item.time());
        for item in items {
            self.take(item, now);
        }
        self.run_locator_timers_before(now);
        self.eager = rules;
    }

    /// Once the `settled` stages have caught up with a reader at an `instant`, they know of loads
    /// and places that this path, which takes no delayed read, does not.
    pub fn start_again(&mut self, settled: &Stages, reorder: &Reorder, instant: Time, now: Time) {
        if self.locator.take().is_some() {
            self.match_locator(settled, instant);
            self.take_quietly(reorder.items(), now);
            self.recount(settled);
        }
    }

    pub fn give_up_passages(&mut self) {
        self.locator.iter_mut().for_each(Locator::give_up_passages);
        self.note_deadline();
    }

    /// When [`Self::announce`] next has work to do, on the clock of arrivals.
    pub fn deadline(&self) -> Option<Time> {
        Time::earliest([
            self.eager.deadline(),
            self.locator_deadline.map(|deadline| deadline + INSTANT),
        ])
    }

    /// Fetches what the next `arrivals` will need.
    pub fn preload(&self, arrivals: &[Arrival]) {
        (self.eager).preload(arrivals.iter().filter_map(|it| match &it.input {
            Input::Event(event) => Some(event),
            _ => None,
        }));
    }

    /// Takes something that arrived `now`. Call [`Self::announce`] afterwards. Only in
    /// [`Self::take_quietly`] is there a locator and no rule.
    #[inline(always)]
    pub fn take(&mut self, item: &Item, now: Time) {
        if !self.eager.is_empty() || self.locator.is_some() {
            self.take_for_rules(item, now);
        }
    }

    fn take_for_rules(&mut self, item: &Item, now: Time) {
        if let Item::Event(_, event) = item {
            tell(
                &mut self.eager,
                &mut self.occupancy,
                event.time,
                std::slice::from_ref(event),
            );
        }
        if self.locator.is_some() && !matches!(item, Item::Delayed(..)) {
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
            self.note_deadline();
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
        let outages = (settled.watchers).outages(locator, &settled.edges, &settled.witnesses);
        let unresolved = settled.provisionals.weight();
        (self.eager).announce(now, watermark, &outages, unresolved, records);
    }

    pub fn has_locator(&self) -> bool {
        self.locator.is_some()
    }

    pub fn passed_over(&self) -> u64 {
        self.eager.passed_over
    }

    /// Must follow any change to the locator or the manifests.
    #[inline]
    fn note_deadline(&mut self) {
        let next = |it: &Locator| Time::earliest([it.deadline(), self.manifests.deadline()]);
        let next = self.locator.as_ref().and_then(next);
        self.locator_deadline = next.map(|it| it.max(self.moment.time + INSTANT));
    }

    #[inline]
    fn run_locator_timers_before(&mut self, time: Time) {
        while let Some(deadline) = self.locator_deadline.filter(|&deadline| deadline < time) {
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
        self.memories.hear(&mut self.moment, &self.site);
        locator.step(&mut self.moment);
        self.manifests.step(&mut self.moment, &self.site, locator);
        self.memories.finish(&mut self.moment, received, locator);
        let made = &self.moment.events[received..];
        if !made.is_empty() {
            tell(&mut self.eager, &mut self.occupancy, self.moment.time, made);
        }
        self.note_deadline();
    }
}

/// Gives the rules some events of one instant, and the changes of counts that follow from them.
fn tell(eager: &mut Eager, occupancy: &mut Occupancy, time: Time, events: &[Arc<Event>]) {
    for event in events.iter().chain(&occupancy.step(time, events)) {
        eager.take(event);
    }
}

fn occupancy(
    site: &Site,
    eager: &Eager,
    stored: impl IntoIterator<Item = v2::Occupants>,
) -> Occupancy {
    match eager.needs_counts() {
        true => Occupancy::new(site, stored),
        false => Occupancy::default(),
    }
}

/// A detector's tag events come ready made.
fn needs_locator(site: &Site, eager: &Eager) -> bool {
    site.detector.is_none() && eager.needs_location()
}
