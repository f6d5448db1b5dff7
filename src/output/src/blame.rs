//! Tells a bad record from a bad receiver.
//!
//! A receiver that refuses a record is believed only once it has accepted a later one, and then
//! refused that record again. Until then it is taken to be down, and everything waits.

use std::collections::BTreeSet;
use std::sync::Arc;

use tagwarden_model::{Name, Record};
use tagwarden_store::Mark;

use super::{Failure, Outbox, Sink, blocking};

/// So many records are tried in their order. Beyond those, only the newest is.
const TRIED_IN_ORDER: u64 = 100;

/// So many records in a row are blamed on the strength of one that was accepted.
const FIRST_RUN: u64 = 16;

#[derive(Default)]
pub struct Blame {
    /// A record that has been accepted ahead of its turn, to show that the receiver works.
    proof: Option<Mark>,
    /// The proof has yet to be followed by a refusal.
    is_untested: bool,
    /// The places after the records that were accepted ahead of their turn.
    sent_ahead: BTreeSet<Mark>,
    /// The last that was tried in its order.
    tried: Mark,
    /// How many have been blamed in a row, and how many the proof is good for.
    run: u64,
    run_that_is_covered: u64,
}

impl Blame {
    /// Whether the record that ends at `mark`, and that has just been refused alone, is to blame.
    pub fn is_on_the_record(&mut self, mark: Mark) -> bool {
        self.is_untested = false;
        // One acceptance may be a fluke, so a long run of refusals needs it again and again.
        if self.run >= self.run_that_is_covered.max(FIRST_RUN)
            && let Some(proof) = self.proof.take()
        {
            self.sent_ahead.remove(&proof);
        }
        let is_to_blame = self.proof.is_some_and(|proof| mark < proof);
        self.run += u64::from(is_to_blame);
        is_to_blame
    }

    /// The receiver has accepted records in their turn.
    pub fn note_acceptance(&mut self) {
        let proof = self.proof.take();
        // It had only come back just then. The later record is sent again, so that it comes last.
        if std::mem::take(&mut self.is_untested) {
            self.sent_ahead.retain(|&mark| Some(mark) != proof);
        }
        (self.tried, self.run) = (Mark::default(), 0);
    }

    /// How many of the records that end at `marks` come before one that has been sent already.
    pub fn unsent(&mut self, marks: &[Mark]) -> usize {
        while self
            .sent_ahead
            .first()
            .is_some_and(|&it| Some(&it) < marks.first())
        {
            self.sent_ahead.pop_first();
        }
        let next = self.sent_ahead.first();
        next.map_or(marks.len(), |next| {
            marks.partition_point(|mark| mark < next)
        })
    }

    /// Offers the sink records that follow the one that ends at `refused`, until it accepts one.
    pub async fn seek_proof(
        &mut self,
        refused: Mark,
        sink: &mut dyn Sink,
        outbox: &Arc<Outbox>,
        name: &Name,
    ) -> bool {
        let mut after = refused;
        while after.records - refused.records < TRIED_IN_ORDER
            && let Some((record, mark)) = fetch(outbox, name, Some(after)).await
        {
            if let Some(is_accepted) = self.offer(record, mark, sink).await {
                return is_accepted;
            }
            // The first is offered each time, and the others once.
            self.tried = self.tried.max(mark);
            after = self.tried;
        }
        match fetch(outbox, name, None)
            .await
            .filter(|(_, mark)| *mark > refused)
        {
            Some((record, mark)) => self.offer(record, mark, sink).await == Some(true),
            None => false,
        }
    }

    /// `None` if that shows nothing, and `false` if the receiver is out of reach.
    async fn offer(&mut self, record: Record, mark: Mark, sink: &mut dyn Sink) -> Option<bool> {
        if self.sent_ahead.contains(&mark) {
            return None;
        }
        match sink.send(&[record]).await {
            Ok(()) => {
                self.sent_ahead.insert(mark);
                (self.proof, self.is_untested) = (Some(mark), true);
                self.run_that_is_covered = self.run * 2;
                Some(true)
            }
            Err(Failure::Refused(_) | Failure::TooLarge(_)) => None,
            Err(_) => Some(false),
        }
    }
}

/// The record `after` a place, or else the newest.
async fn fetch(outbox: &Arc<Outbox>, name: &Name, after: Option<Mark>) -> Option<(Record, Mark)> {
    let (outbox, name) = (Arc::clone(outbox), name.clone());
    let fetched = blocking(move || match after {
        Some(after) => outbox.fetch_after(&name, after, 1),
        None => outbox.fetch_newest(&name),
    });
    let fetched = fetched.await.ok()?;
    fetched.records.into_iter().zip(fetched.marks).next()
}
