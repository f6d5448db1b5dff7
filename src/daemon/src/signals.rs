//! What the operator asks of the process.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub enum Request {
    Stop,
    Reload,
}

/// Signals that come before [`Signals::next`] is called wait for it.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    reloadable: bool,
}

impl Signals {
    /// SIGHUP stops a daemon that is not `reloadable`, as when its terminal closes.
    pub fn listen(reloadable: bool) -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
            reloadable,
        })
    }

    pub async fn next(&mut self) -> Request {
        tokio::select! {
            _ = self.terminate.recv() => Request::Stop,
            _ = self.interrupt.recv() => Request::Stop,
            _ = self.hangup.recv() => if self.reloadable { Request::Reload } else { Request::Stop },
        }
    }
}
