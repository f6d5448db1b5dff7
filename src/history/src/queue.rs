//! What the history has been told and has yet to take in.
//!
//! Batches wait in the store, or in memory while there is none that works. A census waits only in
//! memory, since every start takes another.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tagwarden_model::{Span, Time};
use tagwarden_site::Retention;
use tagwarden_store::{self as store, Batch, Batches, Store};
use tagwarden_system::trouble::{Kind, Troubles};
use tokio::sync::Notify;

use crate::census::Census;
use crate::{Error, Extent};

const MOST_BYTES: u64 = 1_000_000_000;
const MOST_BYTES_IN_MEMORY: u64 = 64_000_000;

/// The writer does not wait for more than this.
const DUE_BYTES: u64 = 1 << 20;

/// It takes this much at a time when it is behind, since records then share the pages that they change.
const TAKEN_BYTES: usize = 4 << 20;

pub struct Queue {
    store: Option<Arc<Store>>,
    state: Mutex<State>,
    /// For the writer.
    work: Condvar,
    /// For queries.
    progress: Notify,
    troubles: Troubles,
}

struct State {
    unstored: VecDeque<Batch>,
    census: Option<Arc<Census>>,
    wants_census: bool,
    /// A batch was dropped, so a census is due once the rest has been taken in.
    has_dropped: bool,
    /// The stamps of the latest batch or census that has been made, that may be taken in, that
    /// queries wait for, and that has been taken in.
    last: Time,
    released: Time,
    awaited: Time,
    taken: Time,
    /// Of all the batches that wait.
    bytes: u64,
    is_urgent: bool,
    is_closed: bool,
    failure: Option<String>,
    retention: Retention,
    extent: Extent,
}

#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    All,
    /// Up to the last verdict or census.
    Awaited,
}

/// The next thing to take in.
pub(crate) enum Work {
    Batches(Vec<Batch>),
    Census(Arc<Census>),
}

impl Queue {
    pub(crate) fn new(store: Option<Arc<Store>>, retention: Retention, troubles: Troubles) -> Self {
        Self {
            store,
            state: Mutex::new(State {
                unstored: VecDeque::new(),
                census: None,
                wants_census: true,
                has_dropped: false,
                last: Time::MIN,
                released: Time::MIN,
                awaited: Time::MIN,
                taken: Time::MIN,
                bytes: 0,
                is_urgent: false,
                is_closed: false,
                failure: None,
                retention,
                extent: Extent::default(),
            }),
            work: Condvar::new(),
            progress: Notify::new(),
            troubles,
        }
    }

    /// Goes on from a history that has taken in all up to `taken`. Returns the last stamp so far.
    pub(crate) fn resume(&self, taken: Time) -> Time {
        let stored = (self.store.as_ref()).and_then(|it| it.extent_of_batches(taken).ok());
        let (last, bytes) = stored.unwrap_or((taken, 0));
        let mut state = self.state();
        (state.taken, state.last, state.released, state.bytes) = (taken, last, last, bytes);
        last
    }

    /// As of the writer's last look.
    pub fn extent(&self) -> Extent {
        self.state().extent
    }

    /// The stamp of something that is begun `at` that time.
    pub(crate) fn next_stamp(&self, at: Time) -> Time {
        let mut state = self.state();
        state.last = at.max(state.last + Span::from_micros(1));
        state.last
    }

    pub(crate) fn push(&self, batch: Batch, records: u64) {
        let mut state = self.state();
        let is_hoarding = (state.unstored.front()).is_some_and(|it| it.stamp <= state.released);
        if state.bytes
            < if is_hoarding {
                MOST_BYTES_IN_MEMORY
            } else {
                MOST_BYTES
            }
        {
            state.bytes += batch.bytes.len() as u64;
            return state.unstored.push_back(batch);
        }
        state.has_dropped = true;
        self.troubles.lose(records, |all| {
            Kind::History.trouble(
                "dropped",
                format!("the history has fallen too far behind, and lacks {all} records"),
                "check the machine's load and disk, and `also` under [history]",
            )
        });
    }

    /// Queries wait for this stamp even before it is released.
    pub(crate) fn have_awaited(&self, stamp: Time) {
        self.state().awaited = stamp;
    }

    /// The stock may have come to differ from the engine's.
    pub fn ask_for_census(&self) {
        self.state().wants_census = true;
    }

    pub(crate) fn wants_census(&self) -> bool {
        self.state().wants_census
    }

    pub(crate) fn push_census(&self, census: Census) {
        let mut state = self.state();
        (state.awaited, state.is_urgent, state.wants_census) = (census.stamp, true, false);
        state.census = Some(census.into());
    }

    pub(crate) fn configure(&self, retention: Retention) {
        self.state().retention = retention;
    }

    pub(crate) fn retention(&self) -> Retention {
        self.state().retention.clone()
    }

    pub fn has_unstored(&self) -> bool {
        !self.state().unstored.is_empty()
    }

    /// Gives `commit` what the store lacks, and lets go of it on success.
    pub fn store_with(
        &self,
        commit: impl FnOnce(Batches<'_>) -> Result<(), store::Error>,
    ) -> Result<(), store::Error> {
        let state = self.state();
        let (new, taken) = (Vec::from(state.unstored.clone()), state.taken);
        drop(state);
        commit(Batches { new: &new, taken })?;
        self.state().unstored.clear();
        Ok(())
    }

    /// Lets everything that has been pushed be taken in.
    pub(crate) fn release(&self) {
        let mut state = self.state();
        state.released = state.last;
        if state.is_due() {
            self.work.notify_one();
        }
        self.progress.notify_waiters();
    }

    /// Returns once all that is `wanted` so far has been taken in.
    pub(crate) async fn caught_up(&self, wanted: Wanted) -> Result<(), Error> {
        let mut last = None;
        loop {
            let progress = self.progress.notified();
            {
                let mut state = self.state();
                if !state.wants_census {
                    let last = *last.get_or_insert(match wanted {
                        Wanted::All => state.released.max(state.awaited),
                        Wanted::Awaited => state.awaited,
                    });
                    // A later census may have taken the place of the one that was waited for.
                    if state.taken >= last && state.census.is_none() {
                        return Ok(());
                    }
                }
                if let Some(cause) = &state.failure {
                    return Err(Error::Stuck(cause.clone()));
                }
                state.is_urgent = true;
                self.work.notify_one();
            }
            progress.await;
        }
    }

    /// Blocks for up to `patience`, since a transaction for each batch would wear the disk. Returns
    /// whether the queue has been closed.
    pub(crate) fn wait(&self, patience: Duration) -> bool {
        let is_idle = |it: &mut State| !it.is_closed && (it.failure.is_some() || !it.is_due());
        let waited = self
            .work
            .wait_timeout_while(self.state(), patience, is_idle);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_urgent = false;
        state.is_closed
    }

    pub fn close(&self) {
        self.state().is_closed = true;
        self.work.notify_one();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state().is_closed
    }

    /// `None` once all that has been released has been taken in.
    pub(crate) fn next(&self) -> Result<Option<Work>, store::Error> {
        let state = self.state();
        let (taken, released) = (state.taken, state.released);
        let census = state.census.clone().filter(|it| it.stamp <= released);
        // Memory is looked at first: if a commit comes between the two looks, the store has it all.
        let mut bytes = 0;
        let held = state.unstored.iter().take_while(|it| {
            let has_room = bytes < TAKEN_BYTES;
            bytes += it.bytes.len();
            has_room
        });
        let mut batches = Vec::from_iter(held.cloned());
        drop(state);
        let stored = self.store.as_ref().map(|it| it.batches(taken, TAKEN_BYTES));
        if let Some(stored) = stored.transpose()?.filter(|it| !it.is_empty()) {
            batches = stored;
        }
        let last = census.as_ref().map_or(released, |it| it.stamp);
        batches.retain(|it| it.stamp <= last);
        if !batches.is_empty() {
            return Ok(Some(Work::Batches(batches)));
        }
        if census.is_none() && taken < released {
            self.note_taken(released, 0);
        }
        Ok(census.map(Work::Census))
    }

    pub(crate) fn note_taken(&self, stamp: Time, bytes: u64) {
        let state = &mut *self.state();
        (state.taken, state.bytes) = (stamp, state.bytes.saturating_sub(bytes));
        while state
            .unstored
            .pop_front_if(|it| it.stamp <= stamp)
            .is_some()
        {}
        state.census.take_if(|it| it.stamp <= stamp);
        if stamp >= state.released {
            state.wants_census |= std::mem::take(&mut state.has_dropped);
        }
        self.progress.notify_waiters();
    }

    pub(crate) fn note_extent(&self, extent: Extent) {
        self.state().extent = extent;
    }

    pub(crate) fn note_failure(&self, failure: Option<String>) {
        self.state().failure = failure;
        self.progress.notify_waiters();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_due(&self) -> bool {
        self.taken < self.released && (self.is_urgent || self.bytes >= DUE_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use tagwarden_engine::Engine;
    use tagwarden_site::Site;

    use super::*;

    #[test]
    fn a_query_waits_for_the_census_that_replaces_its_own() {
        let queue = Queue::new(None, Retention::default(), Troubles::default());
        let (engine, now) = (Engine::new(Site::default().into()), Time::default());
        let count = || queue.push_census(Census::of(&engine, queue.next_stamp(now), now));
        let mut query = std::pin::pin!(queue.caught_up(Wanted::All));
        let mut is_answered = || {
            let context = &mut Context::from_waker(Waker::noop());
            query.as_mut().poll(context).is_ready()
        };
        count();
        queue.release();
        assert!(!is_answered());

        count();
        assert!(queue.next().unwrap().is_none() && !is_answered());
        queue.release();
        let Some(Work::Census(census)) = queue.next().unwrap() else {
            panic!("the census is not given");
        };
        queue.note_taken(census.stamp, 0);
        assert!(is_answered());
    }
}
