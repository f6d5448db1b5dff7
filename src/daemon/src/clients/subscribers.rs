//! A bounded queue for each subscription, so that a dead subscriber holds up nobody else.
//!
//! A report is tried until it is taken or refused, or until newer ones push it out. A queue and its
//! task exist only while there is something to send.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ahash::HashMap;
use tagwarden_model::text::Printable;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Name, Report};
use tagwarden_site::Site;
use tagwarden_system::backoff::Backoff;
use tagwarden_system::clock;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use tracing::warn;

use super::lock;
use super::send::{Failure, Sender};

pub(super) const MOST_REPORTS: usize = 100;
/// The newest report is kept whatever its size.
const MOST_MEMBERS: usize = 1_000_000;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a stop waits for the last reports to go.
const FINISHING_TIME: Duration = Duration::from_secs(2);

/// A specification's name and a URI.
type Subscription = (Name, String);

#[derive(Clone)]
pub struct Subscribers(Arc<Shared>);

struct Shared {
    queues: Mutex<HashMap<Subscription, Queue>>,
    sites: watch::Receiver<Arc<Site>>,
    sender: Sender,
    runtime: tokio::runtime::Handle,
    tasks: TaskTracker,
    delivered: AtomicU64,
    dropped: AtomicU64,
    drops: Mutex<Throttle>,
}

#[derive(Default)]
struct Queue {
    reports: VecDeque<Arc<Report>>,
    /// The subscription has ended, so the next failure is the last.
    dismissed: bool,
}

impl Queue {
    fn is_overfull(&self) -> bool {
        let groups = self
            .reports
            .iter()
            .flat_map(|report| &report.reports)
            .flat_map(|set| &set.groups);
        let members: usize = groups.map(|group| 1 + group.members.len()).sum();
        self.reports.len() > MOST_REPORTS || (self.reports.len() > 1 && members > MOST_MEMBERS)
    }

    /// Says whether the report was still there, and had not been pushed out meanwhile.
    fn remove(&mut self, report: &Arc<Report>) -> bool {
        self.reports
            .pop_front_if(|oldest| Arc::ptr_eq(oldest, report))
            .is_some()
    }
}

impl Subscribers {
    pub(super) fn new(sites: watch::Receiver<Arc<Site>>) -> Self {
        Self(Arc::new(Shared {
            queues: Mutex::default(),
            sites,
            sender: Sender::default(),
            runtime: tokio::runtime::Handle::current(),
            tasks: TaskTracker::new(),
            delivered: AtomicU64::default(),
            dropped: AtomicU64::default(),
            drops: Mutex::default(),
        }))
    }

    pub fn delivered(&self) -> u64 {
        self.0.delivered.load(Ordering::Relaxed)
    }

    pub fn dropped(&self) -> u64 {
        self.0.dropped.load(Ordering::Relaxed)
    }

    pub(super) fn notify(&self, uri: String, report: Arc<Report>) {
        let subscription = (report.spec.clone(), uri);
        let mut queues = lock(&self.0.queues);
        let queue = queues.entry(subscription.clone()).or_insert_with(|| {
            self.0.tasks.spawn_on(
                Arc::clone(&self.0).work_off(subscription.clone()),
                &self.0.runtime,
            );
            Queue::default()
        });
        queue.dismissed = false;
        queue.reports.push_back(report);
        while queue.is_overfull() {
            queue.reports.pop_front();
            self.0
                .count_drops(1, &subscription, "the subscriber is too far behind");
        }
    }

    pub(super) fn dismiss(&self, spec: Name, uri: String) {
        if let Some(queue) = lock(&self.0.queues).get_mut(&(spec, uri)) {
            queue.dismissed = true;
        }
    }

    /// Gives what is queued a moment to leave.
    pub async fn finish(&self) {
        self.0.tasks.close();
        if tokio::time::timeout(FINISHING_TIME, self.0.tasks.wait())
            .await
            .is_err()
        {
            let count: usize = lock(&self.0.queues)
                .drain()
                .map(|(_, queue)| queue.reports.len())
                .sum();
            warn!(
                count,
                "stopping with reports that ALE subscribers have not taken"
            );
        }
    }
}

impl Shared {
    async fn work_off(self: Arc<Self>, subscription: Subscription) {
        let (spec, uri) = &subscription;
        let mut backoff = Backoff::exact(FIRST_PAUSE, LONGEST_PAUSE);
        let mut failures = Throttle::default();
        while let Some(report) = self.oldest(&subscription) {
            let site = Arc::clone(&self.sites.borrow());
            let result = self.sender.send(uri, Arc::clone(&report), site).await;
            match self.settle(&subscription, &report, result) {
                None => backoff.reset(),
                Some(reason) => {
                    if let Some(count) = failures.hit(clock::now()) {
                        warn!(spec = %Printable(spec), uri = %Printable(uri), reason, count, "cannot reach an ALE subscriber; trying again");
                    }
                    tokio::time::sleep(backoff.next_delay()).await;
                }
            }
        }
    }

    /// The next report to send. If there is none, the queue is gone and its task must end.
    fn oldest(&self, subscription: &Subscription) -> Option<Arc<Report>> {
        let mut queues = lock(&self.queues);
        let oldest = queues.get(subscription)?.reports.front().cloned();
        if oldest.is_none() {
            queues.remove(subscription);
        }
        oldest
    }

    /// Books an attempt. Gives the reason if another is to follow.
    fn settle(
        &self,
        subscription: &Subscription,
        report: &Arc<Report>,
        result: Result<(), Failure>,
    ) -> Option<String> {
        let mut queues = lock(&self.queues);
        let queue = queues.get_mut(subscription)?;
        match result {
            Ok(()) => {
                queue.remove(report);
                self.delivered.fetch_add(1, Ordering::Relaxed);
            }
            Err(Failure::Refused(reason)) => {
                self.count_drops(queue.remove(report).into(), subscription, &reason)
            }
            Err(Failure::Unreachable(reason)) if queue.dismissed => {
                self.count_drops(queue.reports.drain(..).len() as u64, subscription, &reason);
            }
            Err(Failure::Unreachable(reason)) => return Some(reason),
        }
        None
    }

    fn count_drops(&self, reports: u64, (spec, uri): &Subscription, reason: &str) {
        let total = self.dropped.fetch_add(reports, Ordering::Relaxed) + reports;
        if lock(&self.drops).hit(clock::now()).is_some() {
            warn!(spec = %Printable(spec), uri = %Printable(uri), reason, total, "dropping reports for an ALE subscriber");
        }
    }
}
