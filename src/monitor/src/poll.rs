//! Samples the engine each second. That feeds the watchdog, and gives rates, warnings and the
//! summary line.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tagwarden_model::{Antenna, HealthState, Name, ReaderId, Span};
use tokio::time::{MissedTickBehavior, interval};
use tracing::{info, warn};

use super::antennas::Sample;
use super::status::{AntennaState, EdgeStatus, Snapshot, Warning};
use super::{History, Monitor, Status, systemd};

const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// Soon enough to show that a start went well; after that, rare enough for a quiet journal.
const FIRST_SUMMARY: Duration = Duration::from_secs(60);
const SUMMARY_EVERY: Duration = Duration::from_secs(300);

pub async fn run(monitor: Monitor) {
    let watchdog = systemd::watchdog_timeout();
    let mut ticks = interval(watchdog.map_or(SAMPLE_EVERY, |timeout| {
        (timeout / 3).clamp(Duration::from_millis(10), SAMPLE_EVERY)
    }));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut logged = Logged::new();
    loop {
        ticks.tick().await;
        // The question waits its turn behind the engine's work, so an answer is proof of progress.
        let Ok(snapshot) = monitor.snapshot().await else {
            return;
        };
        if watchdog.is_some() {
            systemd::feed_watchdog();
        }
        let snapshot = Arc::new(snapshot);
        let (sampler, sampled) = (monitor.clone(), Arc::clone(&snapshot));
        (monitor.search(move |history| sampler.sample(&sampled, history))).await;
        logged.warn_of_lateness(&monitor, snapshot.site.max_lateness);
        let status = monitor.status_from(&snapshot);
        logged.warn_of_antennas(&status);
        logged.warn_of_edges(&status);
        logged.summarise(&status);
        tagwarden_system::logging::release_repeats();
    }
}

impl Monitor {
    fn sample(&self, snapshot: &Snapshot, history: &History) {
        let (site, now) = (&snapshot.site, tagwarden_system::clock::now());
        let trends = &mut *self.trends();
        let mut samples = Vec::new();
        for (reader, config) in (0..).map(ReaderId).zip(&site.readers) {
            let health = &snapshot.health[reader.index()];
            let rate = trends.readers.entry(config.name.clone()).or_default();
            rate.sample(now, snapshot.stats.readers[reader.index()].reads);
            let is_down = snapshot
                .state_of(reader)
                .is_none_or(|state| state == HealthState::Down);
            samples.extend(snapshot.ports_of(reader).map(|(port, reads)| Sample {
                antenna: Antenna { reader, port },
                reads,
                excused: is_down || health.antennas_down.contains(&port),
            }));
        }
        trends.antennas.sample(site, now, &samples, history);
    }
}

/// What the operator already knows, so that only changes are logged.
struct Logged {
    faulty_antennas: BTreeMap<(Name, u16), AntennaState>,
    lagging_edges: BTreeSet<Name>,
    max_lateness: Option<Span>,
    headline: String,
    next_summary: Instant,
    last_summary: (Instant, u64),
}

impl Logged {
    fn new() -> Self {
        Self {
            faulty_antennas: BTreeMap::new(),
            lagging_edges: BTreeSet::new(),
            max_lateness: None,
            headline: String::new(),
            next_summary: Instant::now() + FIRST_SUMMARY,
            last_summary: (Instant::now(), 0),
        }
    }

    fn warn_of_antennas(&mut self, status: &Status) {
        let before = std::mem::take(&mut self.faulty_antennas);
        for reader_status in &status.readers {
            for antenna_status in &reader_status.antennas {
                let (reader, antenna, state) = (
                    &reader_status.name,
                    antenna_status.port,
                    antenna_status.state,
                );
                let key = (reader.clone(), antenna);
                let was = before.get(&key).copied();
                if let Some(Warning { message, remedy }) =
                    Warning::of_antenna(reader, antenna_status)
                {
                    self.faulty_antennas.insert(key, state);
                    if was != Some(state) {
                        warn!(%reader, antenna, remedy, "{message}");
                    }
                } else if was == Some(AntennaState::Quiet) && state == AntennaState::Reading {
                    info!(%reader, antenna, "the quiet antenna is reading again");
                } else if was == Some(AntennaState::Weak) && state != AntennaState::Disconnected {
                    info!(%reader, antenna, "the weak antenna is back to its usual strength");
                }
            }
        }
    }

    fn warn_of_lateness(&mut self, monitor: &Monitor, configured: Span) {
        let advice = monitor
            .observed()
            .lateness
            .advice(configured, tagwarden_system::clock::now());
        let setting = advice.map(|advice| advice.setting);
        if let Some(advice) = advice.filter(|_| setting != self.max_lateness) {
            let Warning { message, remedy } = Warning::lateness(advice, configured);
            warn!(remedy, "{message}");
        }
        self.max_lateness = setting;
    }

    fn warn_of_edges(&mut self, status: &Status) {
        for EdgeStatus { name, lagging, .. } in &status.edges {
            if *lagging && self.lagging_edges.insert(name.clone()) {
                let Warning { message, remedy } = Warning::lagging_edge(name);
                warn!(edge = %name, remedy, "{message}");
            } else if !lagging && self.lagging_edges.remove(name) {
                info!(edge = %name, "the edge has caught up");
            }
        }
    }

    fn summarise(&mut self, status: &Status) {
        let (readers_up, readers) = (status.readers_up, status.readers.len());
        let headline = format!("{}: {readers_up} of {readers} readers up", status.state);
        if headline != self.headline {
            systemd::describe(&headline);
            self.headline = headline;
        }
        let now = Instant::now();
        if now < self.next_summary {
            return;
        }
        let reads: u64 = status.readers.iter().map(|reader| reader.reads).sum();
        let (then, reads_then) = std::mem::replace(&mut self.last_summary, (now, reads));
        let rate = reads.saturating_sub(reads_then) as f64 / (now - then).as_secs_f64();
        info!(
            readers_up,
            readers,
            reads_per_second = (rate * 10.0).round() / 10.0,
            tags = status.tags,
            late = status.late,
            outbox = status.outbox,
            "summary"
        );
        self.next_summary = now + SUMMARY_EVERY;
    }
}
