//! Holds a reader's inputs while the engine is busy, so that its socket is always drained.
//!
//! When it is full, new reads are dropped, and an overflow takes their place in the order.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tagwarden_engine::Input;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Name, Signal, Span, Time};
use tracing::warn;

/// The reads that may wait: a Zebra's whole backlog, several times.
const CAPACITY: usize = 1 << 18;
/// A queue that has not emptied in this time takes no more reads until it has. The engine is
/// overloaded, and reads that came late would cost it more still.
const PATIENCE: Span = Span::from_millis(500);
/// Reads that are this old as they come are a backlog. That takes a while and then is over, so
/// neither it nor what waits behind it is a sign of overload.
const BACKLOG_AGE: Span = Span::from_secs(2);
/// Short reports are joined up to about this many reads, since each input waits its turn.
const JOINED: usize = 64;

/// The way to the engine, which all readers share.
pub trait Inlet: Send + Sync {
    /// Gives the input back if there is no room. An engine that is stopping takes all, and uses none.
    fn offer(&self, input: Input) -> Option<Input>;

    /// Waits until an offer is worth making again.
    fn room(&self) -> BoxFuture<'_, ()>;
}

pub struct Queue {
    reader: Name,
    engine: Arc<dyn Inlet>,
    waiting: VecDeque<Input>,
    /// The reads in `waiting`, and one for each other input.
    weight: usize,
    /// When the queue was last empty.
    empty_at: Time,
    /// Whether a backlog has come since then.
    has_backlog: bool,
    /// The earliest time, and the number, of the reads dropped since the last overflow.
    dropped: Option<(Time, usize)>,
    throttle: Throttle,
}

impl Queue {
    pub fn new(reader: Name, engine: Arc<dyn Inlet>) -> Self {
        Self {
            reader,
            engine,
            waiting: VecDeque::new(),
            weight: 0,
            empty_at: Time::MIN,
            has_backlog: false,
            dropped: None,
            throttle: Throttle::default(),
        }
    }

    pub fn push(&mut self, input: Input, now: impl FnOnce() -> Time) {
        let refused = match self.waiting.is_empty() {
            true => self.engine.offer(input),
            false => Some(input),
        };
        if let Some(input) = refused {
            self.hold(input, now());
        }
    }

    /// Offers one input as soon as there is room, or waits for ever if there is none to pass on.
    /// Cancelling loses nothing.
    pub async fn advance(&mut self) {
        if self.waiting.is_empty() {
            return std::future::pending().await;
        }
        self.engine.room().await;
        if let Some(input) = self.waiting.pop_front() {
            let passed = weight(&input);
            match self.engine.offer(input) {
                Some(refused) => self.waiting.push_front(refused),
                None => self.weight -= passed,
            }
        }
        if self.waiting.is_empty() {
            self.empty_at = tagwarden_system::clock::now();
            self.report_overflow(self.empty_at);
        }
    }

    /// Passes on all that is waiting.
    pub async fn drain(&mut self) {
        while !self.waiting.is_empty() {
            self.advance().await;
        }
    }

    fn hold(&mut self, input: Input, now: Time) {
        if self.waiting.is_empty() {
            (self.empty_at, self.has_backlog) = (now, false);
        }
        if let Input::Reads { reads, .. } = &input {
            self.has_backlog |= reads.first().is_some_and(|it| now - it.time > BACKLOG_AGE);
        }
        let is_overloaded = now - self.empty_at > PATIENCE || self.dropped.is_some();
        let is_dropping = self.weight >= CAPACITY || (is_overloaded && !self.has_backlog);
        let is_full = self.waiting.len() >= CAPACITY;
        match (input, self.waiting.back_mut()) {
            (
                Input::Link {
                    signal: Signal::Alive,
                    ..
                },
                Some(_),
            ) => {}
            (Input::Reads { reads, .. }, _) if is_dropping => {
                let earliest = reads.iter().map(|read| read.first_seen).min();
                self.note_dropped(earliest.unwrap_or(now), reads.len());
            }
            (Input::Reads { reads, .. }, Some(Input::Reads { reads: before, .. }))
                if before.len() < JOINED =>
            {
                self.weight += reads.len();
                before.extend(reads);
            }
            // Reconnecting is slow, so these few cannot fill anything.
            (
                input @ Input::Link {
                    signal: Signal::Up | Signal::Down { .. },
                    ..
                },
                _,
            ) => self.append(input),
            _ if is_full => self.note_dropped(now, 1),
            (input, _) => self.append(input),
        }
    }

    fn append(&mut self, input: Input) {
        self.weight += weight(&input);
        self.waiting.push_back(input);
    }

    fn note_dropped(&mut self, time: Time, count: usize) {
        let (since, total) = self.dropped.get_or_insert((time, 0));
        *since = time.min(*since);
        *total += count;
    }

    fn report_overflow(&mut self, now: Time) {
        let Some((since, count)) = self.dropped.take() else {
            return;
        };
        self.append(Input::Link {
            reader: self.reader.clone(),
            signal: Signal::Overflow { since },
        });
        if let Some(times) = self.throttle.hit(now) {
            warn!(reader = %self.reader, dropped = count, times, "dropped reads because the daemon is not keeping up; check the machine's load and its disk");
        }
    }
}

fn weight(input: &Input) -> usize {
    match input {
        Input::Reads { reads, .. } => reads.len(),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use tagwarden_epc::Epc;
    use tagwarden_model::Read;

    use tokio::sync::mpsc;

    use super::*;

    impl Inlet for mpsc::Sender<Input> {
        fn offer(&self, input: Input) -> Option<Input> {
            self.try_send(input).err().map(|it| it.into_inner())
        }

        fn room(&self) -> BoxFuture<'_, ()> {
            Box::pin(async { drop(self.reserve().await) })
        }
    }

    #[tokio::test]
    async fn a_backlog_and_the_reads_behind_it_wait_for_a_slow_engine() {
        let (sender, mut engine) = mpsc::channel(1);
        let mut queue = Queue::new("r".into(), Arc::new(sender));
        for second in 0..60 {
            let now = Time::from_millis(second.max(30) * 1000 + second * 100);
            let read = Read::single(
                now.min(Time::from_millis(second * 1100)),
                Epc::from_bytes(&[1]),
                1,
                None,
            );
            let (reader, reads) = ("r".into(), vec![read; 1000]);
            queue.push(Input::Reads { reader, reads }, || now);
        }
        let take = async {
            let mut taken = 0;
            while let Some(input) = engine.recv().await {
                taken += weight(&input);
            }
            taken
        };
        let (taken, ()) = tokio::join!(take, async move { queue.drain().await });
        assert_eq!(taken, 60_000);
    }

    #[tokio::test]
    async fn a_stalled_engine_costs_the_newest_reads_and_is_told_so() {
        let (sender, mut engine) = mpsc::channel(1);
        let mut queue = Queue::new("r".into(), Arc::new(sender));
        let link = |signal| Input::Link {
            reader: "r".into(),
            signal,
        };
        let down = link(Signal::Down {
            reason: "gone".into(),
        });
        for second in 0..60 {
            let now = Time::from_millis(second * 1000);
            let reads = vec![Read::single(now, Epc::from_bytes(&[1]), 1, None); 1000];
            queue.push(
                Input::Reads {
                    reader: "r".into(),
                    reads,
                },
                || now,
            );
            queue.push(link(Signal::Alive), || now);
        }
        queue.push(down.clone(), Time::default);

        let mut taken = Vec::new();
        let take = async {
            while let Some(input) = engine.recv().await {
                taken.push(input);
            }
        };
        tokio::join!(take, async move { queue.drain().await });

        let (reads, signals) = taken.split_at(taken.len() - 2);
        let reads = reads
            .iter()
            .filter(|input| matches!(input, Input::Reads { .. }));
        assert_eq!(reads.map(weight).sum::<usize>(), 1000);
        assert_eq!(
            signals,
            [
                down,
                link(Signal::Overflow {
                    since: Time::from_millis(1000)
                })
            ]
        );
    }
}
