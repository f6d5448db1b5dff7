//! The thread on which LLRP readers are served, and the rest that it takes between two rounds.
//!
//! Readers send each read at once, and waking for one costs as much as handling twenty. So the more
//! readers a site has, the longer their reads are left to gather. The whole thread rests, since one
//! that waits on its sockets is woken by every packet, whether or not a task wants it.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use super::lock;

const READERS_WITHOUT_REST: usize = 25;
const REST_FOR_EACH: Duration = Duration::from_micros(250);
const LONGEST_REST: Duration = Duration::from_millis(40);
/// Long enough for a reader on the same network to answer.
const HURRY: Duration = Duration::from_millis(10);
/// Looking at the sockets again before each has been served would keep a round from ever ending.
const TASKS_IN_A_ROUND: u32 = 1 << 14;

#[derive(Clone, Default)]
pub struct Pace(Arc<(Mutex<Setting>, Condvar)>);

#[derive(Default)]
struct Setting {
    rest: Duration,
    hurried: Option<Instant>,
}

impl Pace {
    /// One that rests whenever it has run out of work. It needs a thread to itself.
    pub fn runtime(&self) -> std::io::Result<Runtime> {
        let pace = self.clone();
        (Builder::new_current_thread().enable_all())
            .event_interval(TASKS_IN_A_ROUND)
            .on_thread_park(move || pace.rest())
            .build()
    }

    pub fn set_readers(&self, readers: usize) {
        let more = u32::try_from(readers.saturating_sub(READERS_WITHOUT_REST));
        lock(&self.0.0).rest = (REST_FOR_EACH * more.unwrap_or(u32::MAX)).min(LONGEST_REST);
    }

    /// Ends any rest, and takes none for a moment. It is for an order, or a reply that is awaited.
    pub fn hurry(&self) {
        lock(&self.0.0).hurried = Some(Instant::now());
        self.0.1.notify_one();
    }

    fn rest(&self) {
        let setting = lock(&self.0.0);
        let rest = setting.rest;
        if !rest.is_zero() {
            let is_calm = |it: &mut Setting| it.hurried.is_none_or(|at| at.elapsed() > HURRY);
            drop(self.0.1.wait_timeout_while(setting, rest, is_calm));
        }
    }
}
