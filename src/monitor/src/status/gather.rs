//! Puts a [`Status`] together from the engine's counts and the monitor's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagwarden_daemon::Unavailable;
use tagwarden_engine::detect::RuleCounts;
use tagwarden_engine::manifest::Progress;
use tagwarden_engine::{Engine, ReaderHealth, Stats};
use tagwarden_model::{Antenna, Direction, HealthState, ReaderId, Span, Time};
use tagwarden_site::{PlaceId, Portal, Site};

use super::*;
use crate::antennas::Fault;
use crate::{Monitor, Trends, warnings};

/// Thousands of cartons can be announced ahead, and only the next few are of interest.
const LOADS_SHOWN_AT_A_GATE: usize = 10;

/// What is copied out of the engine. Its size depends on the configuration alone.
pub struct Snapshot {
    pub site: Arc<Site>,
    pub stats: Stats,
    pub health: Vec<ReaderHealth>,
    pub unsettled: usize,
    pub waiting: usize,
    pub rules: Vec<RuleCounts>,
    pub eager_passed_over: u64,
    edges: Vec<(Name, Option<Time>)>,
    tags: usize,
    tags_by_place: Vec<usize>,
    loads: Vec<Progress>,
    /// The portal and the input of each.
    dead_barriers: Vec<(Name, Name)>,
}

impl Snapshot {
    fn of(engine: &Engine) -> Self {
        let places = (0..engine.site().places.len()).map(PlaceId);
        Self {
            site: Arc::clone(engine.site()),
            stats: engine.stats().clone(),
            health: engine.health().to_vec(),
            unsettled: engine.unsettled(),
            loads: engine.loads(LOADS_SHOWN_AT_A_GATE).collect(),
            dead_barriers: (engine.locator().dead_barriers())
                .map(|(portal, input)| (portal.clone(), input.clone()))
                .collect(),
            waiting: engine.detector().waiting(),
            rules: engine.detector().counts().to_vec(),
            eager_passed_over: engine.eager_passed_over(),
            edges: engine
                .edges()
                .map(|(name, progress)| (name.into(), progress))
                .collect(),
            tags: engine.locator().tags_in_view(),
            tags_by_place: places
                .map(|place| engine.locator().count_in(place))
                .collect(),
        }
    }

    pub fn state_of(&self, reader: ReaderId) -> Option<HealthState> {
        Some(self.health[reader.index()].latest.as_ref()?.state)
    }

    /// The reader's ports that are configured or have read, with their reads so far.
    pub fn ports_of(&self, reader: ReaderId) -> impl Iterator<Item = (u16, u64)> {
        let configured = roles(&self.site).filter(|(antenna, ..)| antenna.reader == reader);
        let mut ports: BTreeMap<_, _> = configured.map(|(antenna, ..)| (antenna.port, 0)).collect();
        let listed = &self.site.reader(reader).radio.antennas;
        ports.extend(listed.iter().map(|&port| (port, 0)));
        let counted = (0..).zip(&self.stats.readers[reader.index()].reads_by_port);
        let read = counted.filter(|&(port, &reads)| port > 0 && reads > 0);
        ports.extend(read.map(|(port, &reads)| (port, reads)));
        ports.into_iter()
    }
}

/// Each use of an antenna: by a place, or by a side of a portal.
fn roles(site: &Site) -> impl Iterator<Item = (Antenna, &Name, &'static str)> {
    let places = site.places.iter().map(|p| (&p.antennas, &p.name, ""));
    let sides = site.portals.iter().flat_map(|portal| {
        [
            (&portal.inner, " inner"),
            (&portal.outer, " outer"),
            (&portal.facing, ""),
        ]
        .map(|(antennas, side)| (antennas, &portal.name, side))
    });
    places.chain(sides).flat_map(|(antennas, name, side)| {
        antennas.iter().map(move |&antenna| (antenna, name, side))
    })
}

pub fn served_by(site: &Site, antenna: Antenna) -> Vec<String> {
    let own = roles(site).filter(|&(user, ..)| user == antenna);
    own.map(|(_, name, side)| format!("{name}{side}")).collect()
}

impl Monitor {
    pub async fn status(&self) -> Result<Status, Unavailable> {
        Ok(self.status_from(&self.snapshot().await?))
    }

    pub(crate) async fn snapshot(&self) -> Result<Snapshot, Unavailable> {
        self.daemon.inspect(Snapshot::of).await
    }

    pub(crate) fn status_from(&self, snapshot: &Snapshot) -> Status {
        let (site, stats) = (&snapshot.site, &snapshot.stats);
        let ids = (0..).map(ReaderId).take(site.readers.len());
        let readers: Vec<_> = ids.map(|id| reader(id, snapshot, &self.trends())).collect();
        let (outputs, edges) = (self.outputs(), self.edges(snapshot));
        let warnings = self.warnings(snapshot, &readers, &edges);
        let is_well = warnings.is_empty()
            && readers
                .iter()
                .all(|it| matches!(it.state, ReaderState::Up | ReaderState::Disabled))
            && outputs.iter().all(|output| output.problem.is_none());
        let config = std::path::absolute(&site.source.path).unwrap_or_default();
        let rate = readers.iter().fold(0.0, |sum, r| sum + r.reads_per_second);
        Status {
            site: site.name.clone(),
            state: if is_well {
                OverallState::Ok
            } else {
                OverallState::Degraded
            },
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            config: config.display().to_string(),
            page: self.page.clone(),
            started: self.started.to_string(),
            readers_up: readers.iter().filter(|r| r.state.is_reading()).count(),
            reads_per_second: f64::round(rate * 10.0) / 10.0,
            tags: snapshot.tags,
            late: stats.refused(),
            outbox: outputs.iter().map(|output| output.waiting).sum(),
            recording: self.daemon.recording().map(Into::into),
            history: self.daemon.history().queue().extent().into(),
            warnings,
            readers,
            edges,
            places: places(snapshot),
            portals: self.portals(site),
            loads: snapshot.loads.iter().map(load).collect(),
            rules: snapshot.rules.iter().map(rule).collect(),
            outputs,
        }
    }

    /// Brings the troubles that are found here up to date, and gives all that there are.
    fn warnings(
        &self,
        snapshot: &Snapshot,
        readers: &[ReaderStatus],
        edges: &[EdgeStatus],
    ) -> Vec<Warning> {
        let (troubles, max_lateness) = (self.daemon.troubles(), snapshot.site.max_lateness);
        let advice =
            (self.observed().lateness).advice(max_lateness, tagwarden_system::clock::now());
        troubles.set(
            Kind::Lateness,
            advice.map(|it| warnings::lateness(it, max_lateness)),
        );
        let antennas = readers.iter().flat_map(|reader| {
            let warning = |antenna| warnings::of_antenna(&reader.name, antenna);
            reader.antennas.iter().filter_map(warning)
        });
        troubles.set(Kind::Antenna, antennas);
        let lagging = edges.iter().filter(|edge| edge.lagging);
        troubles.set(
            Kind::Edge,
            lagging.map(|edge| warnings::lagging_edge(&edge.name)),
        );
        troubles.set(
            Kind::Barrier,
            snapshot.dead_barriers.iter().map(warnings::dead_barrier),
        );
        troubles.standing().into_iter().map(Into::into).collect()
    }

    fn edges(&self, snapshot: &Snapshot) -> Vec<EdgeStatus> {
        /// An edge reports each second, and its own `max_lateness` is likely to be like ours.
        const TOLERANCE: Span = Span::from_secs(30);

        let status = |(name, progress): &(Name, Option<Time>)| {
            let behind = tagwarden_system::clock::now() - progress.unwrap_or(self.started);
            EdgeStatus {
                name: name.clone(),
                behind_ms: behind.millis(),
                lagging: behind > snapshot.site.max_lateness + TOLERANCE,
            }
        };
        snapshot.edges.iter().map(status).collect()
    }

    fn portals(&self, site: &Site) -> Vec<PortalStatus> {
        let passages = self.observed().counts.passages.clone();
        let count = |name: &Name, way| passages.get(&(name.clone(), way)).copied().unwrap_or(0);
        let status = |portal: &Portal| PortalStatus {
            name: portal.name.clone(),
            inward: count(&portal.name, Some(Direction::In)),
            outward: count(&portal.name, Some(Direction::Out)),
            undirected: count(&portal.name, None),
        };
        site.portals.iter().map(status).collect()
    }

    fn outputs(&self) -> Vec<OutputStatus> {
        let outputs = self.daemon.outputs().into_iter();
        outputs
            .map(|output| OutputStatus {
                name: output.name,
                waiting: output.backlog,
                delivered: output.delivered,
                dropped: output.dropped,
                refused: output.refused,
                problem: output.failure,
            })
            .collect()
    }
}

fn rule(counts: &RuleCounts) -> RuleStatus {
    RuleStatus {
        name: counts.rule.clone(),
        detections: counts.detections,
        dropped: counts.dropped,
        expired: counts.expired,
        suppressed: counts.suppressed,
    }
}

fn places(snapshot: &Snapshot) -> Vec<PlaceStatus> {
    let site = &snapshot.site;
    let counted = site.places.iter().zip(&snapshot.tags_by_place);
    counted
        .map(|(place, &tags)| PlaceStatus {
            name: place.name.clone(),
            parent: place.parent.map(|parent| site.place(parent).name.clone()),
            tags,
        })
        .collect()
}

fn load(progress: &Progress) -> LoadStatus {
    LoadStatus {
        load: progress.load.clone(),
        at: progress.at.clone(),
        start: progress.start.to_string(),
        matched: progress.matched,
        expected: progress.expected,
        extra: progress.extra,
    }
}

fn reader(id: ReaderId, snapshot: &Snapshot, trends: &Trends) -> ReaderStatus {
    let config = snapshot.site.reader(id);
    let (health, stats) = (
        &snapshot.health[id.index()],
        &snapshot.stats.readers[id.index()],
    );
    let last_port = tagwarden_ingest::reader::facts(&config.name).ports;
    let antenna = |(port, reads)| {
        let rate = trends.antennas.reads_per_second(&config.name, port);
        let mut loss_db = None;
        let state = match trends.antennas.fault(&config.name, port) {
            _ if reads == 0 && last_port.is_some_and(|last| port > last) => AntennaState::Missing,
            _ if health.antennas_down.contains(&port) => AntennaState::Disconnected,
            Some(Fault::Quiet) => AntennaState::Quiet,
            Some(Fault::Weak { by_db }) => {
                loss_db = Some(by_db.round());
                AntennaState::Weak
            }
            _ if rate > 0.0 => AntennaState::Reading,
            _ => AntennaState::Idle,
        };
        AntennaStatus {
            port,
            state,
            serves: served_by(&snapshot.site, Antenna { reader: id, port }),
            reads,
            reads_per_second: rate,
            loss_db,
        }
    };
    let (latest, rate) = (health.latest.as_ref(), trends.readers.get(&config.name));
    ReaderStatus {
        name: config.name.clone(),
        address: config.endpoint.to_string(),
        state: match snapshot.state_of(id) {
            _ if !config.enabled => ReaderState::Disabled,
            None => ReaderState::Connecting,
            Some(HealthState::Up) => ReaderState::Up,
            Some(HealthState::Degraded) => ReaderState::Degraded,
            Some(HealthState::Down) => ReaderState::Down,
        },
        since: latest.map(|latest| latest.time.to_string()),
        reason: latest.and_then(|latest| latest.reason.clone()),
        reads: stats.reads,
        reads_per_second: rate.map_or(0.0, |rate| rate.per_second()),
        delay_ms: stats.delay.millis(),
        antennas: snapshot.ports_of(id).map(antenna).collect(),
    }
}
