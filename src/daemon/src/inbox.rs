//! The one queue into the engine's thread.
//!
//! A command is stamped as it enters, not as it leaves, so a slow disk or a checkpoint never
//! makes a read late. The queue is bounded by the bytes that it holds. When it is full, senders
//! wait, and a reader's task counts what it cannot pass on as an overflow.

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
use tokio::sync::{Notify, Semaphore, oneshot};

use super::recording::{RecordingPlan, RecordingReply};
use super::{Receipt, Submission, Unavailable};

/// In bytes. Some eight seconds of a million reads a second, which outlasts a checkpoint of as many
/// tags, and the events of their arrival.
const CAPACITY: u32 = 96 << 20;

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
    fn weight(&self) -> u32 {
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
        (COMMAND_WEIGHT + contents).min(CAPACITY as usize) as u32
    }
}

pub struct Batch {
    pub commands: Vec<(Time, Command)>,
    /// No later command is stamped before this.
    pub now: Time,
    pub is_last: bool,
    weight: usize,
}

pub struct Inbox {
    queue: Mutex<Queue>,
    filled: Condvar,
    room: Semaphore,
    stepped: Notify,
}

#[derive(Default)]
struct Queue {
    commands: Vec<(Time, Command)>,
    weight: usize,
    is_closed: bool,
    has_heartbeat: bool,
    /// The latest stamp, and a moment no later than its taking.
    latest: Option<(Time, Instant)>,
}

impl Inbox {
    pub fn new() -> Self {
        Self {
            queue: Mutex::default(),
            filled: Condvar::new(),
            room: Semaphore::new(CAPACITY as usize),
            stepped: Notify::new(),
        }
    }

    pub async fn push(&self, command: Command) -> Result<(), Unavailable> {
        let room = self.room.acquire_many(command.weight()).await;
        room.map_err(|_| Unavailable::Stopping)?.forget();
        let mut queue = self.queue();
        queue.weight += command.weight() as usize;
        self.append(&mut queue, command)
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
        if queue.commands.is_empty() {
            self.filled.notify_one();
        }
        let at = self.stamp(queue);
        queue.commands.push((at, command));
        Ok(())
    }

    /// Takes everything, after waiting up to `patience` for there to be something.
    pub fn take(&self, patience: Duration) -> Batch {
        let is_idle = |queue: &mut Queue| queue.commands.is_empty() && !queue.is_closed;
        let (mut queue, _) = (self.filled)
            .wait_timeout_while(self.queue(), patience, is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        Batch {
            now: self.stamp(&mut queue),
            commands: std::mem::take(&mut queue.commands),
            is_last: queue.is_closed,
            weight: std::mem::take(&mut queue.weight),
        }
    }

    /// Hands each command of a batch to `obey`. Room is given back as they are done, since a
    /// sender that waited for the whole of a long batch would be late.
    pub fn work_off(&self, batch: Batch, mut obey: impl FnMut(Time, Command)) {
        let mut owed = batch.weight;
        for (at, command) in batch.commands {
            // Not every command took room for all of its weight.
            let weight = owed.min(command.weight() as usize);
            obey(at, command);
            self.room.add_permits(weight);
            owed -= weight;
        }
    }

    pub fn close(&self) {
        self.queue().is_closed = true;
        self.room.close();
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
            queue.commands.push((now, Command::ClockStep(step)));
            self.filled.notify_one();
            self.stepped.notify_one();
        } else if queue.has_heartbeat && before - taken > SHORTEST_PAUSE {
            queue.commands.push((now, Command::Pause(now - latest)));
            self.filled.notify_one();
        }
        now
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inlet for Inbox {
    /// An input of any size is taken while there is some room, so that none waits behind shorter ones.
    fn offer(&self, input: Input) -> Option<Input> {
        if self.room.available_permits() == 0 && !self.room.is_closed() {
            return Some(input);
        }
        let command = match input {
            Input::Reads { reader, reads } => Command::Reads(reader, Save::save(&reads)),
            input => Command::Input(input, None),
        };
        let taken = self.room.forget_permits(command.weight() as usize);
        let mut queue = self.queue();
        queue.weight += taken;
        // It fails only once the daemon is stopping.
        let _ = self.append(&mut queue, command);
        None
    }

    fn room(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { drop(self.room.acquire().await) })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tagwarden_model::Read;

    use super::*;

    #[test]
    fn a_full_inbox_makes_senders_wait_until_its_batch_is_done() {
        let inbox = Inbox::new();
        let epc = "3074257BF7194E4000001A85".parse().unwrap();
        let reads = vec![Read::single(Time::default(), epc, 1, None); 100_000];
        let is_taken = || {
            let (reader, reads) = ("dock".into(), reads.clone());
            inbox.offer(Input::Reads { reader, reads }).is_none()
        };
        let push = || inbox.push(Command::Input(Input::Tick, None)).now_or_never();
        let taken = (0..200).take_while(|_| is_taken()).count();
        assert!((80..200).contains(&taken), "{taken} hundred thousand reads");
        let batch = inbox.take(Duration::ZERO);
        assert!(!is_taken() && push().is_none() && inbox.room().now_or_never().is_none());
        inbox.work_off(batch, |_, _| {});
        assert_eq!(inbox.room.available_permits(), CAPACITY as usize);
        assert!(is_taken() && push().is_some() && inbox.room().now_or_never().is_some());
    }

    #[test]
    fn a_clock_step_is_noticed_before_what_follows_it() {
        let inbox = Inbox::new();
        let an_hour_ago = tagwarden_system::clock::now() - Span::from_secs(3600);
        inbox.queue().latest = Some((an_hour_ago, Instant::now()));
        (inbox.push_regardless(Command::Input(Input::Tick, None))).unwrap();
        assert!(matches!(
            inbox.take(Duration::ZERO).commands[..],
            [(_, Command::ClockStep(_)), (_, Command::Input(..))]
        ));
    }
}
