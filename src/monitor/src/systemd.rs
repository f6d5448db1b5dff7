//! Tells systemd how the daemon is. Without a `NOTIFY_SOCKET`, all of this does nothing.

use std::time::Duration;

use sd_notify::NotifyState;
use tagwarden_daemon::Phase;
use tagwarden_model::text::Printable;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tracing::warn;

pub async fn announce(mut phases: Receiver<Phase>) {
    loop {
        match phases.recv().await {
            Ok(Phase::Running) => notify(&[NotifyState::Ready]),
            Ok(Phase::Reloading) => {
                let mut states = vec![NotifyState::Reloading];
                states.extend(NotifyState::monotonic_usec_now());
                notify(&states);
            }
            Ok(Phase::Stopping) => notify(&[NotifyState::Stopping]),
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

pub fn watchdog_timeout() -> Option<Duration> {
    sd_notify::watchdog_enabled()
}

pub fn feed_watchdog() {
    notify(&[NotifyState::Watchdog]);
}

/// Sets the line that `systemctl status` shows.
pub fn describe(line: &str) {
    notify(&[NotifyState::Status(&Printable(line).to_string())]);
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        warn!(cause = %error, "cannot notify systemd");
    }
}
