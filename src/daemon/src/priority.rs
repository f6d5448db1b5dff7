//! Records can wait in the store, and reads cannot. So the threads that work on records give way.

use std::io;

use rustix::process::{getpriority_process, setpriority_process};
use tokio::runtime::{Builder, Handle, Runtime};

/// Where such a thread competes with the engine's for a core, it gets about a quarter.
const OUTPUTS_NICENESS: i32 = 5;
/// And this one about a tenth.
pub const HISTORY_NICENESS: i32 = 10;

/// Gives a function that makes the thread that calls it so much nicer than this one. On Linux that
/// leaves the other threads alone, and where it is not allowed it does nothing.
pub fn giving_way(niceness: i32) -> impl Fn() + Send + Sync {
    let own = getpriority_process(None);
    move || {
        let _ = own.and_then(|own| setpriority_process(None, own + niceness));
    }
}

/// The threads on which outputs deliver. Dropping it does not wait for them.
pub struct OutputThreads {
    pub runtime: Handle,
    own: Option<Runtime>,
}

impl OutputThreads {
    pub fn new() -> io::Result<Self> {
        let own = (Builder::new_multi_thread().enable_all())
            .thread_name("outputs")
            .on_thread_start(giving_way(OUTPUTS_NICENESS))
            .build()?;
        Ok(Self {
            runtime: own.handle().clone(),
            own: Some(own),
        })
    }
}

impl Drop for OutputThreads {
    fn drop(&mut self) {
        self.own
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}
