//! One delivery task for each ALE subscription that has had a report.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ahash::HashMap;
use futures_util::future::join_all;
use tagwarden_engine::Engine;
use tagwarden_model::Name;
use tagwarden_output::{Delivery, subscriber_of, subscriber_stream};
use tagwarden_system::trouble::Kind;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::Handle;
use super::clients::lock;

/// How long a stop waits for the last reports to go.
const FINISHING_TIME: Duration = Duration::from_secs(2);

pub struct Subscribers {
    /// By the names of their streams.
    running: Mutex<HashMap<Name, Running>>,
    runtime: tokio::runtime::Handle,
}

struct Running {
    finish: CancellationToken,
    /// The subscription has ended, so what cannot be delivered at once is given up.
    dismissed: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Subscribers {
    pub fn new() -> Self {
        Self {
            running: Mutex::default(),
            runtime: tokio::runtime::Handle::current(),
        }
    }

    /// Takes up the reports that an earlier run has left.
    pub fn resume(&self, engine: &Engine, daemon: &Handle) {
        let subscriptions = engine.ale_directory().subscriptions();
        let subscribed: HashMap<_, _> = subscriptions
            .map(|(spec, uri)| (subscriber_stream(spec, uri), uri))
            .collect();
        for name in daemon.outbox().all_statuses().into_iter().map(|it| it.name) {
            if let Some(uri) = subscribed.get(&name) {
                self.serve(name, uri, daemon);
            } else if let Some(shown) = subscriber_of(&name)
                && daemon.site().outputs.iter().all(|it| it.name != name)
            {
                // It has left. Its last reports get one more try, if the name has its whole URI.
                let uri = if shown.contains('#') { "" } else { shown };
                self.serve(name.clone(), uri, daemon);
                self.dismiss(&name);
            }
        }
    }

    /// Makes sure that a stream is being delivered.
    pub fn serve(&self, name: Name, uri: &str, daemon: &Handle) {
        let mut running = lock(&self.running);
        if running
            .get(&name)
            .is_some_and(|it| !it.dismissed.is_cancelled())
        {
            return;
        }
        // A task that is cut short only leaves a report to be sent again.
        running.retain(|other, it| *other != name && !it.task.is_finished());
        let outbox = Arc::clone(daemon.outbox());
        let delivery = Delivery::to_subscriber(
            &name,
            uri,
            Arc::clone(&outbox),
            daemon.sites(),
            daemon.state_dir(),
        );
        let dismissed = CancellationToken::new();
        let finish = dismissed.child_token();
        let (delivering, has_left, stream) = (
            delivery.run(finish.clone()),
            dismissed.clone(),
            name.clone(),
        );
        let _runtime = self.runtime.enter();
        let task = daemon.tasks().spawn(async move {
            delivering.await;
            if has_left.is_cancelled() {
                if let reports @ 1.. = outbox.discard(&stream) {
                    warn!(subscriber = %stream, reports, "an ALE subscriber has left without its last reports");
                }
                let news = format!("the ALE subscriber has left: `{stream}`");
                outbox.troubles.clear(Kind::Output, &stream, &news);
            }
        });
        running.insert(
            name,
            Running {
                finish,
                dismissed,
                task,
            },
        );
    }

    pub fn dismiss(&self, name: &Name) {
        if let Some(running) = lock(&self.running).get(name) {
            running.dismissed.cancel();
        }
    }

    /// Gives what is waiting a moment to leave.
    pub async fn finish(&self) {
        let running = std::mem::take(&mut *lock(&self.running));
        let endings = running.into_values().map(|running| {
            running.finish.cancel();
            timeout(FINISHING_TIME, running.task)
        });
        join_all(endings).await;
    }
}
