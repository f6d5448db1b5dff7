//! An encoder's lamps for a good and a rejected label.

use std::sync::Arc;

use tagwarden_model::{Name, OutputChange, Span};
use tagwarden_system::clock;
use tokio_util::task::AbortOnDropHandle;

use crate::Host;

const PULSE: Span = Span::from_secs(2);

/// A lamp that is lit until this is dropped, or its pulse is over.
pub(super) struct Lit {
    host: Arc<dyn Host>,
    off: OutputChange,
    timer: AbortOnDropHandle<()>,
}

impl Lit {
    pub fn new(host: &Arc<dyn Host>, (reader, port): &(Name, u16)) -> Self {
        let off = OutputChange {
            reader: reader.clone(),
            port: *port,
            on: false,
            until: None,
        };
        host.set_output(OutputChange {
            on: true,
            until: Some(clock::now() + PULSE),
            ..off.clone()
        });
        let (later, change) = (Arc::clone(host), off.clone());
        let timer = tokio::spawn(async move {
            tokio::time::sleep(PULSE.into()).await;
            later.set_output(change);
        });
        Self {
            host: Arc::clone(host),
            off,
            timer: AbortOnDropHandle::new(timer),
        }
    }
}

impl Drop for Lit {
    fn drop(&mut self) {
        if !self.timer.is_finished() {
            self.host.set_output(self.off.clone());
        }
    }
}
