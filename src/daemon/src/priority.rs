//! Records can wait in the store, and reads cannot. So the threads that work on records give way.

use std::io;

use rustix::process::{getpriority_process, setpriority_process};
use tokio::runtime::{Builder, EnterGuard, Runtime};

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
pub struct OutputThreads(Option<Runtime>);

impl OutputThreads {
    pub fn new() -> io::Result<Self> {
        let runtime = (Builder::new_multi_thread().enable_all())
            .thread_name("outputs")
            .on_thread_start(giving_way(OUTPUTS_NICENESS))
            .build()?;
        Ok(Self(Some(runtime)))
    }

    /// Tasks that are spawned until the guard is dropped run on them.
    pub fn enter(&self) -> Option<EnterGuard<'_>> {
        self.0.as_ref().map(Runtime::enter)
    }
}

impl Drop for OutputThreads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn outputs_give_way_and_the_thread_that_starts_them_does_not() {
        const NICEST: i32 = 19;

        let niceness = || getpriority_process(None).unwrap();
        let (before, threads) = (niceness(), OutputThreads::new().unwrap());
        let output = {
            let _entered = threads.enter();
            tokio::spawn(async move { niceness() })
        };
        assert!(output.await.unwrap() > before || before == NICEST);
        assert_eq!(niceness(), before);
    }
}
