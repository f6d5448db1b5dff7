//! One task for each output, which moves its records from the outbox to its sink, in order.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Name, Record};
use tagwarden_site::{Output, Site};
use tagwarden_system::backoff::Backoff;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::dead_letters::DeadLetters;
use super::outbox::Fetched;
use super::{Encoder, Failure, Outbox, Sink, blocking, sink};

const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// A receiver that asks for more than this is more likely wrong than serious.
const LONGEST_REQUESTED_WAIT: Duration = Duration::from_secs(3600);

/// Why a delivery has ended.
#[derive(Debug, PartialEq)]
pub enum Ended {
    /// It was asked to finish.
    Finished,
    /// Its far end has gone for good.
    Closed,
}

pub struct Delivery {
    name: Name,
    outbox: Arc<Outbox>,
    sink: Box<dyn Sink>,
    dead_letters: DeadLetters,
    batch: usize,
    /// Halved by each refusal, until the record that is to blame stands alone.
    trial_batch: usize,
    backoff: Backoff,
    refusals: Throttle,
}

impl Delivery {
    pub fn new(
        output: &Output,
        outbox: Arc<Outbox>,
        site: watch::Receiver<Arc<Site>>,
        state_dir: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let encoder = Encoder::new(output.format, site);
        let batch = output.batch.min(encoder.capacity());
        Ok(Self {
            name: output.name.clone(),
            outbox,
            sink: sink::open(output, encoder)
                .with_context(|| format!("output `{}` cannot be used", output.name))?,
            dead_letters: DeadLetters::new(output, state_dir),
            batch,
            trial_batch: batch,
            backoff: Backoff::jittered(FIRST_WAIT, LONGEST_WAIT),
            refusals: Throttle::default(),
        })
    }

    /// After `finish`, it goes on only while there are records and the sink takes them.
    pub async fn run(mut self, finish: CancellationToken) -> Ended {
        let wake = self.outbox.waker(&self.name);
        let ended = loop {
            let is_finishing = finish.is_cancelled();
            let (outbox, name, batch) = (Arc::clone(&self.outbox), self.name.clone(), self.batch);
            let flow = match blocking(move || outbox.fetch(&name, batch)).await {
                Ok(Some(fetched)) => self.deliver(fetched, &finish).await,
                Ok(None) if is_finishing => ControlFlow::Break(Ended::Finished),
                Ok(None) => {
                    finish.run_until_cancelled(wake.notified()).await;
                    ControlFlow::Continue(())
                }
                Err(error) => {
                    let reason = format!("cannot read the outbox: {error}");
                    self.back_off(reason, None, &finish).await
                }
            };
            if let ControlFlow::Break(ended) = flow {
                break ended;
            }
        };
        self.sink.close().await;
        ended
    }

    async fn deliver(
        &mut self,
        fetched: Fetched,
        finish: &CancellationToken,
    ) -> ControlFlow<Ended> {
        let mut rest = fetched.records.as_slice();
        while !rest.is_empty() {
            let batch = &rest[..rest.len().min(self.trial_batch)];
            match self.send(batch).await {
                Ok(()) => rest = &rest[batch.len()..],
                Err(Failure::Refused(_)) => self.trial_batch = batch.len().div_ceil(2),
                Err(Failure::Closed) => {
                    let reason = "whatever was reading it has closed it";
                    tracing::info!(output = %self.name, reason, "the output has ended");
                    self.outbox.update_status(&self.name, |status| {
                        status.failure = Some(reason.into());
                    });
                    return ControlFlow::Break(Ended::Closed);
                }
                Err(Failure::Retry { reason, after }) => {
                    self.back_off(reason, after, finish).await?;
                    if self.outbox.position(&self.name) > fetched.start {
                        // A full outbox has dropped these, and counted them.
                        return ControlFlow::Continue(());
                    }
                }
            }
        }
        self.outbox.advance(&self.name, fetched.end);
        ControlFlow::Continue(())
    }

    /// Succeeds when the records are delivered, or a single one has become a dead letter.
    async fn send(&mut self, batch: &[Record]) -> Result<(), Failure> {
        match (self.sink.send(batch).await, batch) {
            (Ok(()), _) => {
                self.trial_batch = self.trial_batch.saturating_mul(2).min(self.batch);
                self.note_success(batch.len() as u64, 0);
            }
            (Err(Failure::Refused(reason)), [record]) => {
                self.dead_letters.keep(record, &reason).await?;
                self.note_success(0, 1);
                if let Some(records) = self.refusals.hit(tagwarden_system::clock::now()) {
                    let (output, kept_in) = (&self.name, self.dead_letters.place());
                    tracing::warn!(%output, records, reason, kept_in, "records were refused for good");
                }
            }
            (failure, _) => return failure,
        }
        Ok(())
    }

    /// Waits before the next attempt, for at least as long as the receiver has `requested`.
    async fn back_off(
        &mut self,
        reason: String,
        requested: Option<Duration>,
        finish: &CancellationToken,
    ) -> ControlFlow<Ended> {
        self.note_failure(reason);
        if finish.is_cancelled() {
            return ControlFlow::Break(Ended::Finished);
        }
        let own = self.backoff.next_delay();
        let wait = own.max(requested.unwrap_or_default().min(LONGEST_REQUESTED_WAIT));
        match finish.run_until_cancelled(tokio::time::sleep(wait)).await {
            // Finishing earns one last attempt, unless the receiver asked to be left alone.
            None if requested.is_some() => ControlFlow::Break(Ended::Finished),
            _ => ControlFlow::Continue(()),
        }
    }

    fn note_success(&mut self, delivered: u64, refused: u64) {
        self.backoff.reset();
        let was_failing = self.outbox.update_status(&self.name, |status| {
            status.delivered += delivered;
            status.refused += refused;
            status.failure.take().is_some()
        });
        if was_failing {
            tracing::info!(output = %self.name, "the output works again");
        }
    }

    fn note_failure(&self, reason: String) {
        let earlier = (self.outbox)
            .update_status(&self.name, |status| status.failure.replace(reason.clone()));
        if earlier.as_ref() != Some(&reason) {
            tracing::warn!(
                output = %self.name,
                reason,
                remedy = "check the receiver; its records wait in the outbox meanwhile",
                "the output is failing"
            );
        }
    }
}
