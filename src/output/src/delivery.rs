//! One task for each output and ALE subscriber, which moves its records from the outbox to its
//! sink, in order.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tagwarden_model::{Name, Record};
use tagwarden_site::{Output, Site};
use tagwarden_store::Mark;
use tagwarden_system::backoff::Backoff;
use tagwarden_system::trouble::Kind;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::blame::Blame;
use super::dead_letters::DeadLetters;
use super::outbox::{Fetched, Wake};
use super::subscriber::SubscriberSink;
use super::{Encoder, Failure, Outbox, Sink, blocking, sink, subscriber_of};

const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// A receiver that asks for more than this is more likely wrong than serious.
const LONGEST_REQUESTED_WAIT: Duration = Duration::from_secs(3600);

/// An attempt that takes this long is shown as a failure, while it goes on.
const STALLED_AFTER: Duration = Duration::from_secs(60);

const RECEIVER_REMEDY: &str = "check the receiver; its records wait in the outbox meanwhile";
const RECORD_REMEDY: &str = "check the receiver; if one record is to blame, `tagwarden outbox list` \
                             shows it and `tagwarden outbox skip` passes over it";

/// Why a delivery has ended.
#[derive(Debug, PartialEq)]
pub enum Ended {
    /// It was asked to finish.
    Finished,
    /// Its far end has gone for good.
    Closed,
}

pub struct Delivery {
    stream: Stream,
    sink: Box<dyn Sink>,
    dead_letters: DeadLetters,
    batch: usize,
    /// Halved by each failure that a record may have caused, until that record stands alone.
    trial_batch: usize,
    blame: Blame,
    backoff: Backoff,
}

/// A delivery's own part of the outbox.
struct Stream {
    name: Name,
    outbox: Arc<Outbox>,
    wake: Arc<Wake>,
}

impl Delivery {
    pub fn new(
        output: &Output,
        outbox: Arc<Outbox>,
        site: watch::Receiver<Arc<Site>>,
        state_dir: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let encoder = Encoder::new(output, site);
        let batch = output.batch.min(encoder.capacity());
        let sink = sink::open(output, encoder)
            .with_context(|| format!("output `{}` cannot be used", output.name))?;
        let dead_letters =
            DeadLetters::new(&output.name, output.dead_letters.as_deref(), state_dir);
        Ok(Self::assemble(
            &output.name,
            outbox,
            sink,
            batch,
            dead_letters,
        ))
    }

    /// For the stream of an ALE subscriber.
    pub fn to_subscriber(
        name: &Name,
        uri: &str,
        outbox: Arc<Outbox>,
        site: watch::Receiver<Arc<Site>>,
        state_dir: Option<&Path>,
    ) -> Self {
        let sink = SubscriberSink::new(uri, site);
        Self::to_sink(name, outbox, Box::new(sink), state_dir)
    }

    pub fn to_sink(
        name: &Name,
        outbox: Arc<Outbox>,
        sink: Box<dyn Sink>,
        state_dir: Option<&Path>,
    ) -> Self {
        Self::assemble(
            name,
            outbox,
            sink,
            usize::MAX,
            DeadLetters::new(name, None, state_dir),
        )
    }

    fn assemble(
        name: &Name,
        outbox: Arc<Outbox>,
        sink: Box<dyn Sink>,
        batch: usize,
        dead_letters: DeadLetters,
    ) -> Self {
        let (name, wake, batch) = (name.clone(), outbox.waker(name), batch.min(sink.capacity()));
        Self {
            stream: Stream { name, outbox, wake },
            sink,
            dead_letters,
            batch,
            trial_batch: batch,
            blame: Blame::default(),
            backoff: Backoff::jittered(FIRST_WAIT, LONGEST_WAIT),
        }
    }

    /// After `finish`, it goes on only while there are records and the sink takes them.
    pub async fn run(mut self, finish: CancellationToken) -> Ended {
        let ended = loop {
            let is_finishing = finish.is_cancelled();
            let (outbox, name, batch) = (
                Arc::clone(&self.stream.outbox),
                self.stream.name.clone(),
                self.batch,
            );
            let delivered = match blocking(move || outbox.fetch(&name, batch)).await {
                Ok(Some(fetched)) => self.deliver(fetched).await,
                Ok(None) if is_finishing => break Ended::Finished,
                Ok(None) => {
                    self.stream.note_recovery();
                    finish
                        .run_until_cancelled(self.stream.wake.more.notified())
                        .await;
                    Ok(())
                }
                Err(error) => Err(Failure::retry(
                    anyhow::Error::new(error).context("cannot read the outbox"),
                )),
            };
            if let Err(failure) = delivered
                && let ControlFlow::Break(ended) = self.back_off(failure, &finish).await
            {
                break ended;
            }
        };
        self.sink.close().await;
        ended
    }

    /// Stops at the first failure that calls for a wait.
    async fn deliver(&mut self, fetched: Fetched) -> Result<(), Failure> {
        loop {
            // A person or a full outbox may have moved the position on.
            let position = self.stream.outbox.position(&self.stream.name);
            let done = fetched.marks.partition_point(|&mark| mark <= position);
            let (records, marks) = (&fetched.records[done..], &fetched.marks[done..]);
            match self.blame.unsent(marks).min(self.trial_batch) {
                _ if marks.is_empty() => return Ok(()),
                0 => self.stream.note_delivery(marks[0]),
                count => self.attempt(&records[..count], marks[count - 1]).await?,
            }
        }
    }

    async fn attempt(&mut self, batch: &[Record], end: Mark) -> Result<(), Failure> {
        let start = self.stream.outbox.position(&self.stream.name);
        let mut sending = self.sink.send(batch);
        let sent = match timeout(STALLED_AFTER, &mut sending).await {
            Ok(sent) => sent,
            Err(_) => {
                (self.stream).note_failure(
                    "it has been busy with one batch for a minute",
                    RECORD_REMEDY,
                );
                tokio::select! {
                    sent = &mut sending => sent,
                    () = self.stream.is_skipped_beyond(start) => return Ok(()),
                }
            }
        };
        drop(sending);
        let Stream { name, outbox, .. } = &self.stream;
        let reason = match sent {
            Ok(()) => {
                self.trial_batch = self.trial_batch.saturating_mul(2).min(self.batch);
                self.blame.note_acceptance();
                self.backoff.reset();
                self.stream.note_delivery(end);
                return Ok(());
            }
            Err(Failure::Refused(_) | Failure::TooLarge(_) | Failure::Broke(_))
                if batch.len() > 1 =>
            {
                self.trial_batch = batch.len().div_ceil(2);
                return Ok(());
            }
            Err(Failure::TooLarge(reason)) => reason,
            Err(Failure::Refused(reason)) if self.blame.is_on_the_record(end) => reason,
            Err(Failure::Refused(_))
                if self
                    .blame
                    .seek_proof(end, &mut *self.sink, outbox, name)
                    .await =>
            {
                return Ok(());
            }
            Err(failure) => return Err(failure),
        };
        self.dead_letters.keep(batch, end, &reason, outbox).await?;
        self.backoff.reset();
        Ok(())
    }

    /// Waits before the next attempt, for at least as long as the receiver has asked.
    async fn back_off(
        &mut self,
        failure: Failure,
        finish: &CancellationToken,
    ) -> ControlFlow<Ended> {
        let (reason, remedy, requested) = match failure {
            Failure::Retry { reason, after } => (reason, RECEIVER_REMEDY, after),
            Failure::Broke(reason) | Failure::Refused(reason) | Failure::TooLarge(reason) => {
                (reason, RECORD_REMEDY, None)
            }
            Failure::Closed => {
                let remedy = "restart the daemon, or take the output out of the configuration";
                self.stream
                    .note_failure("whatever was reading it has closed it", remedy);
                return ControlFlow::Break(Ended::Closed);
            }
        };
        self.stream.note_failure(&reason, remedy);
        if finish.is_cancelled() {
            return ControlFlow::Break(Ended::Finished);
        }
        let own = self.backoff.next_delay();
        let wait = own.max(requested.unwrap_or_default().min(LONGEST_REQUESTED_WAIT));
        tokio::select! {
            () = sleep(wait) => {}
            () = self.stream.wake.skipped.notified() => {}
            // Finishing earns one last attempt, unless the receiver asked to be left alone.
            () = finish.cancelled() => if requested.is_some() {
                return ControlFlow::Break(Ended::Finished);
            },
        }
        ControlFlow::Continue(())
    }
}

impl Stream {
    async fn is_skipped_beyond(&self, start: Mark) {
        while self.outbox.position(&self.name) <= start {
            self.wake.skipped.notified().await;
        }
    }

    fn note_delivery(&self, end: Mark) {
        let delivered = self.outbox.advance(&self.name, end);
        (self.outbox).update_status(&self.name, |status| status.delivered += delivered);
        self.note_recovery();
    }

    fn note_recovery(&self) {
        let name = &self.name;
        if (self
            .outbox
            .update_status(name, |status| status.failure.take()))
        .is_some()
        {
            let news = format!("the output works again: `{name}`");
            self.outbox.troubles.clear(Kind::Output, name, &news);
        }
    }

    fn note_failure(&self, reason: &str, remedy: &str) {
        let name = &self.name;
        (self.outbox).update_status(name, |status| status.failure = Some(reason.into()));
        let message = match subscriber_of(name) {
            Some(_) => format!(
                "cannot reach an ALE subscriber, or it takes no reports: `{name}`: {reason}"
            ),
            None => format!("the output is failing: `{name}`: {reason}"),
        };
        self.outbox
            .troubles
            .raise(Kind::Output.trouble(name, message, remedy));
    }
}
