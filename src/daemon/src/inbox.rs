//! The one queue into the engine's thread.
//!
//! A command is stamped as it enters, not as it leaves, so a slow disk or a checkpoint never
//! makes a read late. The queue is bounded by the bytes that it holds. When it is full, senders
//! wait, and a reader's task counts what it cannot pass on as an overflow.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tagwarden_engine::Engine;
use tagwarden_engine::Input;
use tagwarden_format::Save;
use tagwarden_format::v2::PackedReads;
use tagwarden_ingest::reader::Inlet;
use tagwarden_model::{Name, Span, Time};
use tagwarden_system::clock::SMALLEST_STEP;
use tokio::sync::{Notify, oneshot};

use super::recording::{RecordingPlan, RecordingReply};
use super::{Receipt, Submission, Unavailable};

/// It takes no more of readers' inputs once it holds this many bytes. That is some eight seconds of a
/// million reads a second, which outlasts a checkpoint of as many tags, and the events of their arrival.
const FULL_FOR_READERS: u64 = 88 << 20;

/// Other senders come first: they wait for an answer, and readers must not keep them out.
const FULL: u64 = FULL_FOR_READERS + (8 << 20);

/// About the bytes of an outside event, and of a command with room for the queue to grow.
const EVENT_WEIGHT: usize = 256;
const COMMAND_WEIGHT: usize = 2 * size_of::<(Time, Command)>();

/// How often the time is looked at, and the gap between two looks that shows a pause.
const HEARTBEAT: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_secs(3);

/// Is answered once the command is stored.
pub type Reply = oneshot::Sender<Result<Receipt, Unavailable>>;

pub enum Command {
    Input(Input, Option<Reply>),
    /// Packed, they take a seventh of the room while they wait.
    Reads(Name, PackedReads),
    /// One message of a reader's, and its id if it has one.
    Posted(Option<u128>, Vec<Input>, Reply),
    Submit(Vec<Submission>, Reply),
    /// The same, unless the engine would refuse one of them.
    SubmitWhole(Vec<Submission>, Reply),
    Commit(Reply),
    Inspect(Box<dyn FnOnce(&Engine) + Send>),
    StartRecording(RecordingPlan, RecordingReply),
    StopRecording(RecordingReply),
    /// The system's clock has stepped by this much, or the machine has slept.
    ClockStep(Span),
    /// The whole process has stood still for this long.
    Pause(Span),
}

impl Command {
    fn weight(&self) -> u64 {
        let reads = |input: &Input| match input {
            Input::Reads { reads, .. } | Input::Placed { reads, .. } => size_of_val(&reads[..]),
            _ => 0,
        };
        let contents = match self {
            Self::Input(input, _) => reads(input),
            Self::Reads(_, reads) => reads.size(),
            Self::Posted(_, inputs, _) => inputs.iter().map(|it| COMMAND_WEIGHT + reads(it)).sum(),
            Self::Submit(events, _) | Self::SubmitWhole(events, _) => events.len() * EVENT_WEIGHT,
            _ => 0,
        };
        (COMMAND_WEIGHT + contents) as u64
    }
}

pub struct Batch {
    pub commands: Vec<(Time, Command)>,
    /// No later command is stamped before this.
    pub now: Time,
    pub is_last: bool,
}

pub struct Inbox {
    queue: Mutex<Queue>,
    filled: Condvar,
    /// The weight of all the commands that have been obeyed.
    done: AtomicU64,
    progress: Notify,
    stepped: Notify,
}

#[derive(Default)]
struct Queue {
    commands: Vec<(Time, Command)>,
    /// The weight of all the commands that have ever entered.
    entered: u64,
    /// The engine is waiting for something other than reads.
    reads_can_wait: bool,
    /// Of the commands, one is not of reads.
    has_other: bool,
    is_closed: bool,
    has_heartbeat: bool,
    /// The latest stamp, and a moment no later than its taking.
    latest: Option<(Time, Instant)>,
}

impl Queue {
    fn add(&mut self, at: Time, command: Command) {
        self.entered += command.weight();
        self.has_other |= !matches!(command, Command::Reads(..));
        self.commands.push((at, command));
    }

    fn has_work(&self) -> bool {
        self.has_other || self.is_closed || !(self.reads_can_wait || self.commands.is_empty())
    }
}

impl Inbox {
    pub fn new() -> Self {
        Self {
            queue: Mutex::default(),
            filled: Condvar::new(),
            done: AtomicU64::new(0),
            progress: Notify::new(),
            stepped: Notify::new(),
        }
    }

    pub async fn push(&self, command: Command) -> Result<(), Unavailable> {
        loop {
            self.wait_until_below(FULL).await;
            let mut queue = self.queue();
            if self.is_below(FULL, &queue) {
                return self.append(&mut queue, command);
            }
        }
    }

    /// One that is closed holds nobody up.
    fn is_below(&self, limit: u64, queue: &Queue) -> bool {
        queue.entered - self.done() < limit || queue.is_closed
    }

    async fn wait_until_below(&self, limit: u64) {
        loop {
            let progress = self.progress.notified();
            if self.is_below(limit, &self.queue()) {
                return;
            }
            progress.await;
        }
    }

    /// It grows with each command that the engine has obeyed.
    pub fn done(&self) -> u64 {
        self.done.load(Ordering::SeqCst)
    }

    /// For a caller that cannot wait, and whose commands are bounded by something else.
    pub fn push_regardless(&self, command: Command) -> Result<(), Unavailable> {
        let mut queue = self.queue();
        self.append(&mut queue, command)
    }

    fn append(&self, queue: &mut Queue, command: Command) -> Result<(), Unavailable> {
        if queue.is_closed {
            return Err(Unavailable::Stopping);
        }
        let (had_work, at) = (queue.has_work(), self.stamp(queue));
        queue.add(at, command);
        if !had_work && queue.has_work() {
            self.filled.notify_one();
        }
        Ok(())
    }

    /// Takes everything, after waiting up to `patience` for there to be something. If
    /// `reads_can_wait`, those alone do not end the wait.
    pub fn take(&self, patience: Duration, reads_can_wait: bool) -> Batch {
        let mut queue = self.queue();
        queue.reads_can_wait = reads_can_wait;
        let (mut queue, _) = (self.filled)
            .wait_timeout_while(queue, patience, |it| !it.has_work())
            .unwrap_or_else(PoisonError::into_inner);
        let now = self.stamp(&mut queue);
        queue.has_other = false;
        Batch {
            now,
            commands: std::mem::take(&mut queue.commands),
            is_last: queue.is_closed,
        }
    }

    /// Hands each command of a batch to `obey`. Room is given back as they are done, since a
    /// sender that waited for the whole of a long batch would be late.
    pub fn work_off(&self, batch: Batch, mut obey: impl FnMut(Time, Command)) {
        for (at, command) in batch.commands {
            let weight = command.weight();
            obey(at, command);
            self.done.fetch_add(weight, Ordering::SeqCst);
            self.progress.notify_waiters();
        }
    }

    pub fn close(&self) {
        self.queue().is_closed = true;
        self.progress.notify_waiters();
        self.filled.notify_one();
    }

    pub async fn clock_stepped(&self) {
        self.stepped.notified().await;
    }

    /// Looks at the time on a thread of its own while `work` runs, so that a pause of the process
    /// can be told from an engine that is only busy.
    pub fn with_heartbeat(&self, work: impl FnOnce()) {
        self.stamp(&mut self.queue());
        self.queue().has_heartbeat = true;
        std::thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    self.stamp(&mut self.queue());
                }
            });
            work();
        });
    }

    fn stamp(&self, queue: &mut Queue) -> Time {
        let before = Instant::now();
        let now = tagwarden_system::clock::now();
        let Some((latest, taken)) = queue.latest.replace((now, before)) else {
            return now;
        };
        if (now < latest || now - latest > SMALLEST_STEP)
            && let step = now - latest - taken.elapsed().into()
            && (now < latest || step > SMALLEST_STEP)
        {
            queue.add(now, Command::ClockStep(step));
            self.filled.notify_one();
            self.stepped.notify_one();
        } else if queue.has_heartbeat && before - taken > SHORTEST_PAUSE {
            queue.add(now, Command::Pause(now - latest));
            self.filled.notify_one();
        }
        now
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inlet for Inbox {
    fn offer(&self, input: Input) -> Option<Input> {
        if !self.is_below(FULL_FOR_READERS, &self.queue()) {
            return Some(input);
        }
        let command = match input {
            Input::Reads { reader, reads } => Command::Reads(reader, Save::save(&reads)),
            input => Command::Input(input, None),
        };
        // It fails only once the daemon is stopping.
        let _ = self.push_regardless(command);
        None
    }

    fn room(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.wait_until_below(FULL_FOR_READERS))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tagwarden_model::{Read, Rssi};

    use super::*;

    #[test]
    fn a_full_inbox_makes_senders_wait_until_its_batch_is_done() {
        let inbox = Inbox::new();
        let read = |serial: u32| {
            let epc = format!("3074257BF7194E40{:08X}", serial.reverse_bits());
            let rssi = Some(Rssi(-5500));
            Read::single(Time::default(), epc.parse().unwrap(), 1, rssi)
        };
        let reads = Vec::from_iter((0..100_000).map(read));
        let is_taken = || {
            let (reader, reads) = ("dock".into(), reads.clone());
            inbox.offer(Input::Reads { reader, reads }).is_none()
        };
        let is_pushed = || {
            let (reader, reads) = ("dock".into(), reads.clone());
            let command = Command::Input(Input::Reads { reader, reads }, None);
            inbox.push(command).now_or_never().is_some()
        };
        let taken = (0..200).take_while(|_| is_taken()).count();
        assert!((80..200).contains(&taken), "{taken} hundred thousand reads");
        assert!((1..10).contains(&(0..10).take_while(|_| is_pushed()).count()));

        let (batch, mut room) = (inbox.take(Duration::ZERO, false), inbox.room());
        assert!(!is_taken() && !is_pushed() && (&mut room).now_or_never().is_none());
        inbox.work_off(batch, |_, _| {});
        assert_eq!(inbox.done(), inbox.queue().entered);
        assert!(room.now_or_never().is_some() && is_taken() && is_pushed());
    }

    #[test]
    fn only_reads_are_left_to_gather() {
        let inbox = Inbox::new();
        let (reader, reads) = ("dock".into(), Vec::new());
        inbox.take(Duration::ZERO, true);
        inbox.offer(Input::Reads { reader, reads });
        assert!(!inbox.queue().has_work());
        inbox.queue().reads_can_wait = false;
        assert!(inbox.queue().has_work());
        inbox.offer(Input::Tick);
        assert_eq!(inbox.take(Duration::MAX, true).commands.len(), 2);
        assert!(!inbox.queue().has_work());
    }

    #[test]
    fn a_clock_step_is_noticed_before_what_follows_it() {
        let inbox = Inbox::new();
        let an_hour_ago = tagwarden_system::clock::now() - Span::from_secs(3600);
        inbox.queue().latest = Some((an_hour_ago, Instant::now()));
        (inbox.push_regardless(Command::Input(Input::Tick, None))).unwrap();
        assert!(matches!(
            inbox.take(Duration::ZERO, false).commands[..],
            [(_, Command::ClockStep(_)), (_, Command::Input(..))]
        ));
    }
}
