//! When the daemon, a source or a rule's memory was not there to learn of an event.
//!
//! Only a daemon says when it was down. In a replay of files, nothing is ever missed.

use std::collections::BTreeMap;

use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Name, SourceState, Time};
use tagwarden_site::rule::Fingerprint;

use crate::periods::Periods;

#[derive(Clone, Default)]
pub(super) struct Witnesses {
    downtime: Periods,
    /// Those that have ended.
    source_outages: Periods,
    sources: BTreeMap<Name, Standing>,
    remembered_since: BTreeMap<Fingerprint, Time>,
    /// Whether any source is draining. Every input asks.
    is_draining: bool,
}

#[derive(Clone, Copy)]
struct Standing {
    state: SourceState,
    /// When it was last up, unless it is.
    since: Time,
    has_been_up: bool,
}

impl Witnesses {
    pub fn note_downtime(&mut self, from: Time, until: Time) {
        self.downtime.add(from, until);
    }

    pub fn note_source(&mut self, name: Name, state: SourceState, now: Time) {
        let standing = self.sources.entry(name).or_insert(Standing {
            state,
            since: now,
            has_been_up: false,
        });
        match (standing.state, state) {
            (SourceState::Up, _) => standing.since = now,
            (_, SourceState::Up) => self.source_outages.add(standing.since, now),
            _ => {}
        }
        standing.state = state;
        standing.has_been_up |= state == SourceState::Up;
        self.review();
    }

    /// Forgets the sources that are not `wanted`, as of `now`.
    pub fn keep_sources(&mut self, wanted: impl Fn(&Name) -> bool, now: Time) {
        for (_, gone) in self.sources.extract_if(.., |name, _| !wanted(name)) {
            if gone.state != SourceState::Up {
                self.source_outages.add(gone.since, now);
            }
        }
        self.review();
    }

    fn review(&mut self) {
        self.is_draining = (self.sources.values()).any(|it| it.state == SourceState::Draining);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining
    }

    pub fn has_been_up(&self, source: &str) -> bool {
        self.sources
            .get(&Name::new(source))
            .is_some_and(|it| it.has_been_up)
    }

    pub fn set_remembered(&mut self, nodes: Vec<(Fingerprint, Time)>) {
        if !self.downtime.0.is_empty() {
            self.remembered_since = nodes.into_iter().collect();
        }
    }

    pub fn remembered_since(&self, node: Fingerprint) -> Time {
        *self.remembered_since.get(&node).unwrap_or(&Time::MIN)
    }

    pub fn daemon_was_down(&self, from: Time, to: Time) -> bool {
        self.downtime.overlap(from, to)
    }

    pub fn a_source_was_down(&self, from: Time, to: Time) -> bool {
        self.source_outages.overlap(from, to)
            || (self.sources.values()).any(|it| it.state != SourceState::Up && it.since <= to)
    }
}

impl Save<Witnesses> for v2::Witnesses {
    fn save(live: &Witnesses) -> Self {
        let standing = |(name, standing): (&Name, &Standing)| v2::SourceStanding {
            name: Save::save(name),
            state: Save::save(&standing.state),
            since: Save::save(&standing.since),
            has_been_up: standing.has_been_up,
        };
        Self {
            downtime: Save::save(&live.downtime.0),
            source_outages: Save::save(&live.source_outages.0),
            sources: live.sources.iter().map(standing).collect(),
            remembered_since: Save::save(&live.remembered_since),
        }
    }
}

impl Load<Witnesses> for v2::Witnesses {
    fn load(self) -> Witnesses {
        let standing = |stored: v2::SourceStanding| {
            let standing = Standing {
                state: stored.state.load(),
                since: stored.since.load(),
                has_been_up: stored.has_been_up,
            };
            (stored.name.load(), standing)
        };
        let mut witnesses = Witnesses {
            downtime: Periods(self.downtime.load()),
            source_outages: Periods(self.source_outages.load()),
            sources: self.sources.into_iter().map(standing).collect(),
            remembered_since: self.remembered_since.load(),
            is_draining: false,
        };
        witnesses.review();
        witnesses
    }
}
