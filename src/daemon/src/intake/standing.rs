//! Tells the engine whether a source is there, so that it knows when an absence has a witness.

use std::sync::Mutex;
use std::time::Duration;

use tagwarden_engine::Input;
use tagwarden_model::{Name, SourceState};
use tokio::time::sleep;

use crate::Handle;
use crate::clients::lock;

/// At a restart, everything waits this long for a source to connect, and this long in all for it
/// to hand over what it has kept.
const CONNECTING_TIME: Duration = Duration::from_secs(5);
const DRAINING_TIME: Duration = Duration::from_secs(30);

pub struct Standing {
    pub name: Name,
    handle: Handle,
    /// What the engine has been told, and whether there is a connection.
    known: Mutex<(SourceState, bool)>,
}

impl Standing {
    pub fn new(name: Name, state: SourceState, handle: Handle) -> Self {
        let known = Mutex::new((state, false));
        let standing = Self {
            name,
            handle,
            known,
        };
        standing.tell(state);
        standing
    }

    pub fn is_draining(&self) -> bool {
        lock(&self.known).0 == SourceState::Draining
    }

    pub fn note_connection(&self, is_connected: bool) {
        lock(&self.known).1 = is_connected;
        if !self.is_draining() {
            self.end_draining();
        }
    }

    pub fn end_draining(&self) {
        let (told, is_connected) = &mut *lock(&self.known);
        let state = if *is_connected {
            SourceState::Up
        } else {
            SourceState::Down
        };
        if std::mem::replace(told, state) != state {
            self.tell(state);
        }
    }

    pub async fn limit_draining(&self) {
        sleep(CONNECTING_TIME).await;
        if lock(&self.known).1 {
            sleep(DRAINING_TIME - CONNECTING_TIME).await;
        }
        self.end_draining();
    }

    fn tell(&self, state: SourceState) {
        let name = self.name.clone();
        let _ = self.handle.send_now(Input::Source { name, state });
    }
}
