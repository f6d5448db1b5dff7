//! Sends reports to one subscriber, in order, and never holds up a cycle.
//!
//! They can hold passwords, so they wait in memory and not in the outbox.

use std::sync::Arc;
use std::time::Duration;

use tagwarden_model::text::Printable;
use tagwarden_site::ale::Target;
use tagwarden_system::backoff::Backoff;
use tagwarden_system::trouble::{Kind, Troubles};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Host, Undelivered};

/// Of the reports that wait. A larger report is taken when no other waits.
const MOST_BYTES: usize = 4 << 20;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Once it is dropped, the reports that cannot be delivered at once are given up.
pub struct Subscriber {
    /// Bounded by `room`.
    queue: mpsc::UnboundedSender<Waiting>,
    room: Arc<Semaphore>,
    account: Arc<Account>,
    _present: DropGuard,
}

struct Account {
    /// Without any user or query of the URI.
    name: String,
    troubles: Troubles,
}

/// However a report is let go of, it is told as lost unless it has been delivered.
struct Waiting {
    document: Arc<str>,
    account: Arc<Account>,
    loss: Option<String>,
    _room: OwnedSemaphorePermit,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.loss.iter().for_each(|why| self.account.lose(why));
    }
}

impl Account {
    fn lose(&self, why: &str) {
        self.troubles.lose(1, |count| {
            Kind::Outbox.trouble(
                &self.name,
                format!("{count} CCReports for {} were lost: {why}", self.name),
                "see to the subscriber; the operations in them were done, so read the tags",
            )
        });
    }
}

impl Subscriber {
    /// The future does the sending, and ends soon after the subscriber is dropped.
    pub fn new(
        spec: &str,
        uri: String,
        host: Arc<dyn Host>,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (queue, waiting) = mpsc::unbounded_channel();
        let place = Target::check_syntax(&uri).map(|mut url| {
            url.set_query(None);
            // A file has no user to take away.
            let _ = url.set_username("");
            url.to_string()
        });
        let account = Arc::new(Account {
            name: format!("{} of `{}`", place.unwrap_or_default(), Printable(spec)),
            troubles: host.troubles().clone(),
        });
        let left = CancellationToken::new();
        let subscriber = Self {
            queue,
            room: Semaphore::new(MOST_BYTES).into(),
            account: Arc::clone(&account),
            _present: left.clone().drop_guard(),
        };
        let sending = async move {
            send_all(waiting, &uri, &*host, &left).await;
            (account.troubles).clear(Kind::Output, &account.name, "the subscriber has left");
        };
        (subscriber, sending)
    }

    pub fn send(&self, document: &Arc<str>) {
        let bytes = document.len().min(MOST_BYTES) as u32;
        let Ok(room) = Arc::clone(&self.room).try_acquire_many_owned(bytes) else {
            return self.account.lose("too many were waiting");
        };
        // If the sending has ended, the report tells of its own loss.
        let _ = self.queue.send(Waiting {
            document: Arc::clone(document),
            account: Arc::clone(&self.account),
            loss: Some("it left, or the daemon stopped, before they could be sent".into()),
            _room: room,
        });
    }
}

async fn send_all(
    mut queue: mpsc::UnboundedReceiver<Waiting>,
    uri: &str,
    host: &dyn Host,
    left: &CancellationToken,
) {
    while let Some(mut report) = queue.recv().await {
        let Account { name, troubles } = &*Arc::clone(&report.account);
        let mut backoff = Backoff::jittered(FIRST_RETRY, LONGEST_RETRY);
        report.loss = loop {
            match host.deliver(uri, format!("{}\n", report.document)).await {
                Ok(()) => break None,
                Err(Undelivered::ForGood(why)) => break Some(why),
                Err(Undelivered::ForNow(_)) if left.is_cancelled() => return,
                Err(Undelivered::ForNow(why)) => troubles.raise(Kind::Output.trouble(
                    name,
                    format!("CCReports cannot be sent to {name}: {why}"),
                    "see to the subscriber, or unsubscribe it; they wait in memory",
                )),
            }
            (left.run_until_cancelled(tokio::time::sleep(backoff.next_delay()))).await;
        };
        troubles.clear(Kind::Output, name, "the subscriber answers again");
    }
}
