//! The stages that a settled instant goes through, in their order.

use std::sync::Arc;

use tagwarden_format::{Checkpoint, Error, Load, Save, Writer, v2};
use tagwarden_model::text::Printable;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Body, Detection, Fact, Moment, Name, Stamper, Time, preload};
use tagwarden_site::Site;
use tracing::warn;

use super::watch::Watchers;
use super::witnesses::Witnesses;
use super::{BEHAVIOUR, INSTANT, Outcome};
use crate::ale::{self, Cycles};
use crate::detect::Detector;
use crate::detect::eager::Provisionals;
use crate::locate::Locator;
use crate::manifest::{Findings, LoadRegistry, Manifests};
use crate::memory::Memories;
use crate::occupancy::Occupancy;
use crate::relay::{Edges, Outgoing};
use crate::reorder::Item;

pub(super) struct Stages {
    site: Arc<Site>,
    pub memories: Memories,
    crowding: Throttle,
    pub locator: Locator,
    pub registry: LoadRegistry,
    pub manifests: Manifests,
    pub occupancy: Occupancy,
    pub watchers: Watchers,
    pub witnesses: Witnesses,
    pub detector: Detector,
    /// The matches of the moment in hand.
    detections: Vec<Detection>,
    pub provisionals: Provisionals,
    pub cycles: Cycles,
    outgoing: Outgoing,
    pub edges: Edges,
    pub stamper: Stamper,
}

impl Stages {
    pub fn new(site: &Arc<Site>) -> Self {
        Self {
            site: Arc::clone(site),
            memories: Memories::default(),
            crowding: Throttle::default(),
            locator: Locator::new(Arc::clone(site)),
            registry: LoadRegistry::default(),
            manifests: Manifests::default(),
            occupancy: Occupancy::new(site, []),
            watchers: Watchers::new(site),
            witnesses: Witnesses::default(),
            detector: Detector::new(site),
            detections: Vec::new(),
            provisionals: Provisionals::default(),
            cycles: Cycles::new(site),
            outgoing: Outgoing::default(),
            edges: Edges::default(),
            stamper: Stamper::default(),
        }
    }

    pub fn save(&self, out: &mut Writer<'_>) {
        out.section(self.memories.save());
        self.locator.save_facts(out);
        out.working_memory(v2::LOCATION_MEMORY, BEHAVIOUR, self.locator.state());
        out.section([v2::Registry::save(&self.registry)]);
        out.section([v2::Loads::save(&self.manifests)]);
        out.section(self.occupancy.save());
        out.section([v2::Witnesses::save(&self.witnesses)]);
        self.detector.save(out);
        out.section(self.provisionals.save());
        self.cycles.save(out);
        out.section([v2::Outgoing::save(&self.outgoing)]);
        out.section([v2::Edges::save(&self.edges)]);
    }

    pub fn restore(
        site: &Arc<Site>,
        stored: &Checkpoint,
        locator: Locator,
        stamper: Stamper,
    ) -> Result<Self, Error> {
        let mut edges: Edges = stored.required::<v2::Edges>()?.load();
        site.detector.iter().for_each(|role| edges.follow(role));
        Ok(Self {
            site: Arc::clone(site),
            memories: Memories::restore(stored.all()?),
            crowding: Throttle::default(),
            locator,
            registry: stored.required::<v2::Registry>()?.load(),
            manifests: stored.required::<v2::Loads>()?.load(),
            occupancy: Occupancy::new(site, stored.all()?),
            watchers: Watchers::new(site),
            witnesses: (stored.one::<v2::Witnesses>()?).map_or_else(Witnesses::default, Load::load),
            detector: Detector::restore(site, stored)?,
            detections: Vec::new(),
            provisionals: Provisionals::restore(stored.all()?),
            cycles: Cycles::restore(site, stored)?,
            outgoing: stored.required::<v2::Outgoing>()?.load(),
            edges,
            stamper,
        })
    }

    /// The instants from the `watermark` on have yet to be settled, and it is now `at`.
    pub fn reload(&mut self, site: &Arc<Site>, watermark: Time, at: Time) {
        self.manifests.reload(&self.site, site, at);
        self.site = Arc::clone(site);
        self.locator.reload(Arc::clone(site));
        let locator = site.detector.is_none().then_some(&self.locator);
        self.occupancy = self.occupancy.recounted(site, locator);
        self.watchers = Watchers::new(site);
        let outages = (self.watchers).outages(&self.locator, &self.edges, &self.witnesses);
        let remembered = self.detector.reload(site, watermark, &outages);
        self.witnesses.set_remembered(remembered);
        let is_wanted = |name: &Name| site.sources.iter().any(|it| it.name(site) == *name);
        self.witnesses.keep_sources(is_wanted, at);
        site.detector
            .iter()
            .for_each(|role| self.edges.follow(role));
        self.cycles.reload(site, at);
    }

    /// The next instant at which a stage other than the locator has something to do even if nothing
    /// happens. A [`Self::step`] that does not reach those stages leaves it alone.
    #[inline]
    pub fn later_deadline(&self) -> Option<Time> {
        Time::earliest([
            self.memories.deadline(),
            self.manifests.deadline(),
            self.detector.deadline(),
            self.provisionals.deadline(),
            self.cycles.deadline(),
        ])
    }

    /// Fetches what the next moments will need.
    pub fn preload(&self, items: &[&Item]) {
        (items.iter().filter_map(|it| it.event())).for_each(preload::fetch_shared);
        (self.locator).preload(items.iter().filter_map(|it| it.heard()));
    }

    /// Most moments hold a read that changes nothing, and go no further than the locator. Returns
    /// whether this one reached the later stages, as it does if the [`Self::later_deadline`] `is_due`.
    #[inline(always)]
    pub fn step(&mut self, moment: &mut Moment, is_due: bool, outcome: &mut Outcome) -> bool {
        let received = moment.events.len();
        // An edge has already drawn what follows from the events that it relays.
        if self.site.detector.is_none() {
            self.memories.hear(moment, &self.site);
            self.locator.step(moment);
            let unpacked = self.locator.unpacked().iter();
            (outcome.unpacked).extend(unpacked.map(|epc| (moment.time, epc.clone())));
        }
        let is_idle = !(is_due || self.site.wants_reads)
            && moment.events.is_empty()
            && self.memories.is_idle()
            && self.manifests.is_idle(moment, &self.locator)
            && self.cycles.is_idle(moment);
        if !is_idle {
            self.follow_locator(moment, received, outcome);
        }
        !is_idle
    }

    fn follow_locator(&mut self, moment: &mut Moment, received: usize, outcome: &mut Outcome) {
        let findings = self.manifests.step(moment, &self.site, &self.locator);
        self.finish_memories(moment, received);
        self.publish(moment, received, outcome);
        if let Some(findings) = findings {
            self.publish_verdicts(moment.time, findings, outcome);
        }
        self.detect(moment);
        let mut products = ale::Products::default();
        self.cycles.step(
            moment,
            &self.detections,
            &self.locator,
            &self.memories,
            &mut products,
        );
        self.publish_detections(moment.time, outcome);
        self.publish_cycles(moment.time, products, outcome);
    }

    /// The last moment of a replay, which ends a little later if a passage has to wait its turn.
    pub fn finish(&mut self, moment: &mut Moment, outcome: &mut Outcome) {
        self.locator.finish(moment);
        while let Some(time) = self.locator.postponed_until() {
            self.follow_locator(moment, 0, outcome);
            moment.reset(time);
            self.locator.step(moment);
        }
        let findings = self.manifests.finish(moment, &self.site, &self.locator);
        self.finish_memories(moment, 0);
        self.publish(moment, 0, outcome);
        self.publish_verdicts(moment.time, findings, outcome);
        self.detect(moment);
        self.publish_detections(moment.time, outcome);
        let mut products = ale::Products::default();
        self.cycles
            .finish(moment.time, &self.locator, &self.memories, &mut products);
        self.publish_cycles(moment.time, products, outcome);
    }

    /// After [`Self::finish`], lets the rules' timers run out while no tag moves.
    pub fn run_out(&mut self, moment: &mut Moment, outcome: &mut Outcome) {
        while let Some(deadline) =
            Time::earliest([self.detector.deadline(), self.provisionals.deadline()])
        {
            moment.reset(deadline);
            self.detect(moment);
            self.publish_detections(moment.time, outcome);
        }
    }

    /// On an edge, relays the events so far, which are all that happened before `until`.
    pub fn relay(&mut self, until: Time, outcome: &mut Outcome) {
        if self.site.outputs_want_relays {
            let outages = (self.watchers).outages(&self.locator, &self.edges, &self.witnesses);
            let blind = |since| outages.blind(since, until);
            for relay in self.outgoing.flush(&self.site.name, until, blind) {
                self.record(until, Body::Relay(relay.into()), outcome);
            }
        }
    }

    #[inline]
    fn finish_memories(&mut self, moment: &mut Moment, received: usize) {
        let before = self.memories.crowded_out;
        self.memories.finish(moment, received, &self.locator);
        if self.memories.crowded_out > before && self.crowding.hit(moment.time).is_some() {
            warn!(
                forgotten = self.memories.crowded_out,
                remedy = "read fewer words of each tag",
                "there is no room for the memory of more tags, so that of the oldest is forgotten"
            );
        }
    }

    #[inline]
    fn detect(&mut self, moment: &mut Moment) {
        if !moment.events.is_empty() {
            let counts = self.occupancy.step(moment.time, &moment.events);
            moment.events.extend(counts);
        }
        let outages = (self.watchers).outages(&self.locator, &self.edges, &self.witnesses);
        self.detector
            .step(moment.time, &moment.events, &outages, &mut self.detections);
        self.provisionals
            .confirm(&mut self.detections, self.site.max_lateness);
    }

    fn publish_verdicts(&mut self, instant: Time, findings: Findings, outcome: &mut Outcome) {
        for load in &findings.departed {
            self.registry.retire(load, instant);
        }
        for load in &findings.idle {
            warn!(load = %Printable(load), "a load has been idle for `close_after`, and is closed");
            self.registry.retire_unless_renewed(load, instant);
        }
        for load in &findings.too_late {
            self.registry.retire_unless_renewed(load, instant);
            warn!(load = %Printable(load), "a load had gone before its amendment came");
        }
        for verdict in findings.verdicts {
            self.record(instant, Body::Verdict(Box::new(verdict)), outcome);
        }
    }

    #[inline]
    fn publish_detections(&mut self, instant: Time, outcome: &mut Outcome) {
        for detection in self.detections.drain(..) {
            let record = (self.stamper).stamp(&self.site.name, instant, Body::Detection(detection));
            outcome.records.push(record);
        }
        self.provisionals.retract(instant, &mut outcome.records);
    }

    /// Records the moment's reads, if any output wants them, and the events that began at this
    /// site. The first `received` events came in as inputs.
    fn publish(&mut self, moment: &Moment, received: usize, outcome: &mut Outcome) {
        if self.site.wants_reads {
            let placed = moment.placings.iter().map(|it| &it.sighting);
            for sighting in moment.delayed.iter().chain(&moment.reads).chain(placed) {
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
        if self.site.outputs_want_relays {
            self.outgoing.add(&moment.events);
            if self.outgoing.is_full() {
                self.relay(moment.time + INSTANT, outcome);
            }
        }
    }

    fn publish_cycles(&mut self, instant: Time, products: ale::Products, outcome: &mut Outcome) {
        outcome.ale.extend(products.messages);
        for report in products.reports {
            self.record(instant, Body::Report(Box::new(report)), outcome);
        }
    }

    fn is_own_input(&self, fact: &Fact) -> bool {
        matches!(fact, Fact::Gpi { input, .. } if self.site.readers_with_input(input).next().is_some())
    }

    fn record(&mut self, instant: Time, body: Body, outcome: &mut Outcome) {
        outcome
            .records
            .push(self.stamper.stamp(&self.site.name, instant, body));
    }
}
