//! Tasks that the daemon cannot do without.
//!
//! A task that panics would otherwise just vanish, and leave a reader that looks connected or an
//! output that never delivers. The daemon stops instead, so that its service manager restarts it.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

#[derive(Default)]
pub struct Tasks {
    failed: CancellationToken,
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        let failed = self.failed.clone();
        // An `async` block would hold the task twice over, and there may be a thousand.
        let watched = AssertUnwindSafe(task).catch_unwind().map(move |outcome| {
            if outcome.is_err() {
                failed.cancel();
            }
        });
        AbortOnDropHandle::new(tokio::spawn(watched))
    }

    pub fn have_failed(&self) -> bool {
        self.failed.is_cancelled()
    }

    /// Returns once one has panicked.
    pub async fn failure(&self) {
        self.failed.cancelled().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_a_failure_but_ending_and_being_aborted_are_not() {
        let tasks = Tasks::default();
        tasks.spawn(async {}).await.unwrap();
        let endless = tasks.spawn(std::future::pending());
        tokio::task::yield_now().await;
        endless.abort();
        assert!(endless.await.unwrap_err().is_cancelled());
        assert!(!tasks.have_failed());

        let _faulty = tasks.spawn(async { panic!("on purpose") });
        tasks.failure().await;
        assert!(tasks.have_failed());
    }
}
