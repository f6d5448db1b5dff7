//! Records as they are committed, for whoever is watching.

use std::sync::Arc;

use tagwarden_model::Record;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast};

/// How far a watcher may fall behind, in commits and in bytes.
const MOST_BATCHES: usize = 256;
const MOST_BYTES: usize = 64 << 20;

pub struct Broadcast {
    sender: broadcast::Sender<Published>,
    room: Arc<Semaphore>,
}

impl Broadcast {
    pub fn new() -> Self {
        Self {
            sender: broadcast::Sender::new(MOST_BATCHES),
            room: Semaphore::new(MOST_BYTES).into(),
        }
    }

    pub fn subscribe(&self) -> Subscription {
        Subscription {
            receiver: self.sender.subscribe(),
            next_serial: None,
        }
    }

    /// `serial` counts the records that were published before these.
    pub fn send(&self, serial: u64, records: Vec<Record>) {
        if self.sender.receiver_count() == 0 || records.is_empty() {
            return;
        }
        let weight = records
            .iter()
            .map(Record::weight)
            .sum::<usize>()
            .min(MOST_BYTES);
        if let Ok(room) = Arc::clone(&self.room).try_acquire_many_owned(weight as u32) {
            let _ = self.sender.send(Published {
                serial,
                records: records.into(),
                _room: room.into(),
            });
        }
    }
}

#[derive(Clone)]
struct Published {
    serial: u64,
    records: Arc<[Record]>,
    _room: Arc<OwnedSemaphorePermit>,
}

/// A subscriber that falls behind misses records; it never holds the engine up.
pub struct Subscription {
    receiver: broadcast::Receiver<Published>,
    next_serial: Option<u64>,
}

pub struct Live {
    /// How many records were missed since the last that were received.
    pub missed: u64,
    pub records: Arc<[Record]>,
}

impl Subscription {
    /// `None` once the daemon and all its handles have gone.
    pub async fn next(&mut self) -> Option<Live> {
        loop {
            match self.receiver.recv().await {
                Ok(Published {
                    serial, records, ..
                }) => {
                    let expected = self.next_serial.replace(serial + records.len() as u64);
                    let missed = serial - expected.unwrap_or(serial);
                    return Some(Live { missed, records });
                }
                Err(broadcast::error::RecvError::Lagged(_)) => {}
                Err(broadcast::error::RecvError::Closed) => return None,
            }
        }
    }
}
