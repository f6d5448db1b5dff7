//! The engine as an edge and as a detector; see `relay`.

use std::sync::Arc;

use tagwarden_model::{HealthState, Relay, Time};
use tracing::warn;

use super::{Drain, Engine, INSTANT, Outcome};
use crate::relay::Standing;

impl Engine {
    /// The instants before this are settled at `now`. A detector also waits for its edges, though
    /// never for longer than its `wait`.
    pub(super) fn watermark_at(&self, now: Time) -> Time {
        let usual = now - self.site.max_lateness;
        match &self.site.detector {
            _ if self.stages.witnesses.is_draining() => Time::MIN,
            None => usual,
            Some(role) => usual.min(self.stages.edges.progress().max(now - role.wait)),
        }
    }

    /// When an instant settles, if no relay comes first.
    pub(super) fn settling_time(&self, instant: Time) -> Time {
        let lateness = match &self.site.detector {
            Some(role) if instant >= self.stages.edges.progress() => role.wait,
            _ => self.site.max_lateness,
        };
        instant + lateness + INSTANT
    }

    /// Each edge of a detector, and how far it has got.
    pub fn edges(&self) -> impl Iterator<Item = (&str, Option<Time>)> {
        let edges = self.site.detector.iter().flat_map(|role| &role.edges);
        edges.map(|edge| (edge.as_str(), self.stages.edges.progress_of(edge)))
    }

    pub(super) fn admit_relay(&mut self, relay: Relay, outcome: &mut Outcome, drain: Drain<'_>) {
        let site = Arc::clone(&self.site);
        let Some(role) = site
            .detector
            .as_ref()
            .filter(|role| role.edges.contains(&relay.site))
        else {
            if let Some(count) = self.throttles.unknown_edge.hit(self.state.now) {
                warn!(edge = %relay.site, count, "ignoring the relays of a site that is not in `detector.edges`");
            }
            return;
        };
        // Believing it would make all the edge's later relays look like repeats.
        let is_from_the_future = relay.until - self.state.now > crate::reorder::FUTURE_LIMIT;
        let watermark = self.state.reorder.watermark();
        match (!is_from_the_future).then(|| self.stages.edges.note(&relay, role, watermark)) {
            Some(Standing::Repeat) => return,
            Some(Standing::Next) | None => {}
            Some(Standing::AfterGap(since)) => {
                let reason = format!(
                    "events of `{}` from {since} to {} may be missing: relays were lost, or it lost its state",
                    relay.site, relay.until
                );
                warn!(
                    remedy =
                        "give the edge a `state_dir`, and check its outbox and the stream's limits",
                    "{reason}"
                );
                self.stats.relay_gaps += 1;
                self.admit_notice(HealthState::Degraded, reason, outcome);
            }
        }
        for event in relay.events {
            self.admit_event(event, outcome);
        }
        self.announce(outcome);
        self.set_clock(self.state.now, outcome, drain);
    }
}
