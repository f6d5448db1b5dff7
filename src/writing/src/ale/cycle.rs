//! One command cycle: looks for tags until it ends, and visits each once.

use std::time::Duration;

use ahash::HashSet;
use futures_util::future::join_all;
use tagwarden_epc::Epc;
use tagwarden_model::{Name, Span, Time};
use tagwarden_site::ale::cc::plan::Plan;
use tagwarden_site::ale::cc::{CcReports, Status, TagReport, Termination};
use tagwarden_site::ale::trigger::next_on_clock;
use tokio::time::{Instant, sleep_until};

use super::Context;
use super::run::Run;
use super::seen::Seen;
use super::visit::Visit;
use crate::{Found, Port};

/// Keeps a cycle from spinning while its readers are down.
const SHORTEST_LOOK: Duration = Duration::from_millis(100);
/// A cycle ends when it holds about this many bytes.
const MOST_BYTES: usize = 8 << 20;
const BYTES_AN_ITEM: usize = 200;
pub const INSTANT: Span = Span::from_millis(1);

/// Why a cycle ends, and the trigger if it is one.
pub type End = (Termination, Option<Name>);

pub struct Cycle<'a> {
    context: &'a Context,
    run: &'a Run,
    plan: &'a Plan,
    reports: &'a mut CcReports,
    began: Instant,
    seen: Seen,
    /// Tags that have not yet answered well enough to be judged.
    faint: HashSet<Epc>,
    processed: u32,
    has_failed: bool,
    /// When a tag was last processed.
    latest: Instant,
    bytes: usize,
}

impl<'a> Cycle<'a> {
    pub fn new(
        context: &'a Context,
        run: &'a Run,
        plan: &'a Plan,
        reports: &'a mut CcReports,
    ) -> Self {
        Self {
            context,
            run,
            plan,
            reports,
            began: Instant::now(),
            seen: Seen::default(),
            faint: HashSet::default(),
            processed: 0,
            has_failed: false,
            latest: Instant::now(),
            bytes: 0,
        }
    }

    /// Fills in the reports. Returns when the cycle was due to end, which a tag in hand can delay.
    pub async fn complete(mut self) -> Time {
        let ((termination, trigger), due) = self.search().await;
        self.reports.end = self.now();
        (self.reports.termination, self.reports.termination_trigger) = (termination, trigger);
        if !self.faint.is_empty() {
            self.doubt("some tags answered too faintly to be operated on".into());
        }
        due
    }

    /// The times are looked at only between surveys. Otherwise cycles too short for all the tags
    /// in view would reach the same few again and again.
    async fn search(&mut self) -> (End, Time) {
        let boundary = &self.run.spec.boundary;
        let [duration, quiet] = [boundary.duration, boundary.no_new_tags]
            .map(|millis| millis.map(|it| Duration::from(Span::from_millis(it))));
        loop {
            let (asked, processed) = (Instant::now(), self.processed);
            let tags = self.survey().await;
            let look = asked.elapsed().max(SHORTEST_LOOK);
            for tag in tags {
                if self.interruption().is_none() {
                    self.consider(&tag).await;
                }
            }
            // A survey that would outlast the cycle is left to the next one.
            let deadline = duration.map(|it| self.began + it);
            let last = deadline.filter(|&it| it < Instant::now() + look);
            let is_quiet =
                self.processed == processed && quiet.is_some_and(|it| self.latest.elapsed() >= it);
            if self.interruption().is_none() && !is_quiet {
                tokio::select! {
                    () = sleep_until(last.unwrap_or(asked + SHORTEST_LOOK)) => {}
                    () = self.run.until_cycle_ends() => {}
                }
            }
            if let Some(interruption) = self.interruption() {
                return interruption;
            }
            if let Some(duration) = duration.filter(|&it| self.began.elapsed() >= it) {
                let due = self.reports.start + Span::from(duration);
                return ((Termination::Duration, None), due);
            }
            if is_quiet {
                return ((Termination::NoNewTags, None), self.now());
            }
        }
    }

    fn now(&self) -> Time {
        self.reports.start + Span::from(self.began.elapsed())
    }

    /// What ends the cycle before another tag is begun.
    fn interruption(&self) -> Option<(End, Time)> {
        let (boundary, now) = (&self.run.spec.boundary, self.now());
        if self.has_failed && boundary.after_error {
            return Some(((Termination::Error, None), now));
        }
        if boundary.tags_processed == Some(self.processed) || self.bytes > MOST_BYTES {
            return Some(((Termination::Count, None), now));
        }
        let clock = next_on_clock(&self.plan.stop_triggers, self.reports.start + INSTANT);
        let clock = (clock.filter(|(time, _)| *time <= now))
            .map(|(time, cause)| ((Termination::Trigger, cause.trigger), time));
        self.run.end().map(|end| (end, now)).or(clock)
    }

    /// A reader that is down does not keep the others from being asked.
    async fn survey(&mut self) -> Vec<Found> {
        let tags = &self.context.tags;
        let surveys = self.plan.ports.iter().map(async |(reader, antenna)| {
            let (reader, antenna) = (reader.clone(), *antenna);
            tags.survey(&[Port { reader, antenna }]).await
        });
        let mut found = Vec::new();
        for survey in join_all(Vec::from_iter(surveys)).await {
            match survey {
                Ok(tags) => found.extend(tags),
                Err(miss) => self.doubt(miss.to_string()),
            }
        }
        found
    }

    fn doubt(&mut self, reason: String) {
        self.reports.doubt.get_or_insert(reason);
    }

    /// Every filter is tried before any operation, so that one command cannot lead a tag to another.
    async fn consider(&mut self, tag: &Found) {
        if self.seen.has(tag) {
            return;
        }
        let mut visit = Visit::new(self.context, tag);
        let mut chosen = Vec::new();
        for (position, command) in self.plan.commands.iter().enumerate() {
            match visit.passes(command).await {
                Ok(false) => {}
                Ok(true) if !tag.is_faint => chosen.push((position, command)),
                _ => {
                    self.bytes += BYTES_AN_ITEM * usize::from(self.faint.insert(tag.epc.clone()));
                    return;
                }
            }
        }
        if tag.is_faint {
            return;
        }
        self.faint.remove(&tag.epc);
        let mut may_have_changed = false;
        for &(position, command) in &chosen {
            let report = visit.perform(command).await;
            may_have_changed |= command
                .steps
                .iter()
                .zip(&report.results)
                .any(|(step, result)| {
                    let status = result.as_ref().err().map(|it| it.status);
                    step.changes_the_tag() && matches!(status, None | Some(Status::Unknown))
                });
            self.has_failed |= report.results.iter().any(Result::is_err);
            self.bytes += weight(&report);
            self.reports.tags[position].push(report);
        }
        if !chosen.is_empty() {
            (self.processed, self.latest) = (self.processed + 1, Instant::now());
        }
        self.bytes += BYTES_AN_ITEM;
        self.seen.add(&visit.tag, may_have_changed);
        if visit.is_epc_unknown && tag.unique_tid().is_none() {
            self.seen.has_lost_track = true;
            self.doubt(
                "after a failed write, tags without a TID of their own were left alone".into(),
            );
        }
    }
}

fn weight(report: &TagReport) -> usize {
    let data = report.results.iter().flatten().flatten().map(String::len);
    BYTES_AN_ITEM * (1 + report.results.len()) + data.sum::<usize>()
}
