//! Samples the engine each second. That feeds the watchdog, and gives rates, warnings and the
//! summary line.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tagwarden_model::{Antenna, HealthState, ReaderId};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tracing::info;

use super::antennas::Sample;
use super::status::Snapshot;
use super::warnings::Losses;
use super::{Monitor, Recent, Status, systemd};

const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// Soon enough to show that a start went well; after that, rare enough for a quiet journal.
const FIRST_SUMMARY: Duration = Duration::from_secs(60);
const SUMMARY_EVERY: Duration = Duration::from_secs(300);

pub async fn run(monitor: Monitor) {
    let watchdog = systemd::watchdog_timeout();
    let mut ticks = interval(watchdog.map_or(SAMPLE_EVERY, |limit| {
        (limit / 3).clamp(Duration::from_millis(10), SAMPLE_EVERY)
    }));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut logged, mut losses) = (Logged::new(), Losses::default());
    loop {
        ticks.tick().await;
        let progress = || monitor.daemon.progress();
        let feed = || watchdog.iter().for_each(|_| systemd::feed_watchdog());
        let answer = await_engine(monitor.snapshot(), ticks.period(), progress, feed).await;
        let Ok(snapshot) = answer else {
            return;
        };
        let snapshot = Arc::new(snapshot);
        let (sampler, sampled) = (monitor.clone(), Arc::clone(&snapshot));
        (monitor.search(move |recent| sampler.sample(&sampled, recent))).await;
        let stale = monitor.observed().lateness.stale;
        losses.note(&snapshot, stale, monitor.daemon.troubles());
        logged.summarise(&monitor.status_from(&snapshot));
        tagwarden_system::logging::release_repeats();
    }
}

/// A question waits its turn behind the engine's work, of which there may be a minute's worth. So
/// the watchdog is fed for each `period` in which the engine makes progress, and for the answer.
async fn await_engine<T>(
    question: impl Future<Output = T>,
    period: Duration,
    progress: impl Fn() -> u64,
    feed: impl Fn(),
) -> T {
    let mut question = std::pin::pin!(question);
    loop {
        let before = progress();
        let answer = timeout(period, &mut question).await;
        if answer.is_ok() || progress() > before {
            feed();
        }
        if let Ok(answer) = answer {
            return answer;
        }
    }
}

impl Monitor {
    fn sample(&self, snapshot: &Snapshot, recent: &Recent) {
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
        trends.antennas.sample(site, now, &samples, recent);
        trends.plotted.sample(site, now, &samples, recent);
    }
}

/// What the operator already knows, so that only changes are logged.
struct Logged {
    headline: String,
    next_summary: Instant,
    last_summary: (Instant, u64),
}

impl Logged {
    fn new() -> Self {
        Self {
            headline: String::new(),
            next_summary: Instant::now() + FIRST_SUMMARY,
            last_summary: (Instant::now(), 0),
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

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_watchdog_is_fed_while_the_engine_works_and_not_while_it_stands() {
        let (start, fed) = (tokio::time::Instant::now(), RefCell::new(Vec::new()));
        let second = || start.elapsed().as_secs();
        let answer = tokio::time::sleep(Duration::from_millis(8500));
        let feed = || fed.borrow_mut().push(second());
        await_engine(answer, SAMPLE_EVERY, || second().min(3), feed).await;
        assert_eq!(*fed.borrow(), [1, 2, 3, 8]);
    }
}
