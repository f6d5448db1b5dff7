//! What happens when the outbox fills.

use std::time::Duration;

use tagwarden_model::Name;
use tagwarden_system::trouble::Kind;

use super::{MEMORY_LIMIT, Outbox, State, Stream};

impl Outbox {
    /// Drops the oldest records of the largest backlog until the outbox is within its limit,
    /// beginning with those that nothing is delivering. Returns how many were lost.
    pub fn trim(&self) -> u64 {
        let mut losses = Vec::new();
        let mut state = self.state();
        while let Some((name, stream, excess)) = state.over_limit() {
            let wanted = (stream.position.bytes + excess).min(stream.end.bytes);
            let in_store = self.store.as_ref().and_then(|store| {
                // Without the exact place, the whole stored part would have to go: wait instead.
                store.mark_from(name, wanted).transpose()
            });
            let Ok(in_store) = in_store.transpose() else {
                break;
            };
            let mut in_memory = stream.unstored.iter().map(|chunk| chunk.end);
            let kept_from = in_store.or_else(|| in_memory.find(|end| end.bytes >= wanted));
            let lost = stream.advance(kept_from.unwrap_or(stream.end));
            stream.status.dropped += lost;
            losses.push((name.clone(), lost));
        }
        while self.store.is_some()
            && let Some((name, stream)) = state.over_memory_limit()
        {
            losses.push((name.clone(), stream.drop_newest()));
        }
        for (name, lost) in &losses {
            self.troubles.lose(*lost, |all| {
                let message = format!("the outbox is full: dropped {all} records for `{name}`");
                Kind::Outbox.trouble(
                    name,
                    message,
                    "bring the output back, or raise outbox.max_size",
                )
            });
        }
        losses.iter().map(|(_, lost)| lost).sum()
    }

    /// Blocks while the outbox is over half full and its largest backlog is being delivered, and
    /// takes the time from `patience`.
    pub fn wait_for_room(&self, patience: &mut Duration) {
        const LOOK_EVERY: Duration = Duration::from_millis(5);
        const STALLED_AFTER: Duration = Duration::from_secs(1);

        let (mut least, mut stalled) = (u64::MAX, Duration::ZERO);
        while !patience.is_zero() {
            let state = self.state();
            let (total, limit) = (state.total(), state.limit);
            drop(state);
            if total <= limit / 2 {
                return;
            }
            stalled = if total < least {
                Duration::ZERO
            } else {
                stalled + LOOK_EVERY
            };
            least = total;
            *patience = match stalled < STALLED_AFTER {
                true => patience.saturating_sub(LOOK_EVERY),
                false => Duration::ZERO,
            };
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

impl State {
    fn total(&self) -> u64 {
        self.streams.values().map(|it| it.backlog().bytes).sum()
    }

    /// The stream that must give way, and by how many bytes the outbox is too large.
    fn over_limit(&mut self) -> Option<(&Name, &mut Stream, u64)> {
        let excess = self
            .total()
            .checked_sub(self.limit)
            .filter(|&excess| excess > 0)?;
        let (name, stream) = (self.streams.iter_mut())
            .filter(|(_, stream)| stream.backlog().bytes > 0)
            .max_by_key(|(_, stream)| (!stream.has_delivery(), stream.backlog().bytes))?;
        Some((name, stream, excess))
    }

    fn over_memory_limit(&mut self) -> Option<(&Name, &mut Stream)> {
        let total: u64 = self.streams.values().map(Stream::bytes_in_memory).sum();
        let largest = (self.streams.iter_mut())
            .filter(|(_, stream)| stream.released < stream.end)
            .max_by_key(|(_, stream)| stream.bytes_in_memory());
        largest.filter(|(_, stream)| total > MEMORY_LIMIT && stream.is_hoarding())
    }
}
