//! The detector's half: how far each edge has got, and what it could not see.

use std::collections::BTreeMap;

use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Name, Relay, Time};
use tagwarden_site::DetectorRole;

use crate::detect::Outages;
use crate::periods::Periods;

#[derive(Clone, Default)]
pub struct Edges {
    /// The `until` and `sequence` of each edge's latest relay.
    latest: BTreeMap<Name, (Time, u64)>,
    /// Every edge has relayed all that happened before this. Absent until each has been heard.
    progress: Option<Time>,
    blind: BTreeMap<Name, Periods>,
    /// When some edge's events were lost or came too late, so that anything may have happened.
    unknown: Periods,
}

/// How a relay stands to the last one from its edge.
#[derive(Debug, PartialEq)]
pub enum Standing {
    Next,
    /// It has been taken before, and must not be taken again.
    Repeat,
    /// Relays about the time since this have been lost, or the edge has lost its state.
    AfterGap(Time),
}

impl Edges {
    pub fn progress(&self) -> Time {
        self.progress.unwrap_or(Time::MIN)
    }

    /// How far one edge has got.
    pub fn progress_of(&self, edge: &str) -> Option<Time> {
        self.latest.get(&Name::new(edge)).map(|(until, _)| *until)
    }

    /// Notes a relay that arrives when the instants before `watermark` are settled.
    pub fn note(&mut self, relay: &Relay, role: &DetectorRole, watermark: Time) -> Standing {
        let last = self.latest.get(&relay.site).copied();
        if Some((relay.until, relay.sequence)) <= last {
            return Standing::Repeat;
        }
        self.latest
            .insert(relay.site.clone(), (relay.until, relay.sequence));
        self.follow(role);

        let since = last.map_or(relay.until, |(until, _)| until);
        for name in &relay.blind {
            self.blind
                .entry(name.clone())
                .or_default()
                .add(since, relay.until);
        }
        if last.is_some_and(|(_, sequence)| sequence.checked_add(1) != Some(relay.sequence)) {
            self.unknown.add(since, relay.until);
            return Standing::AfterGap(since);
        }
        if since < watermark {
            self.unknown.add(since, relay.until.min(watermark));
        }
        Standing::Next
    }

    /// Works out the progress anew, for the edges that `role` names.
    pub fn follow(&mut self, role: &DetectorRole) {
        self.progress = role
            .edges
            .iter()
            .map(|edge| self.progress_of(edge))
            .min()
            .flatten();
    }
}

impl Outages for Edges {
    fn was_blind(&self, name: Option<&Name>, from: Time, to: Time) -> bool {
        to >= self.progress()
            || self.unknown.overlap(from, to)
            || match name {
                Some(name) => self
                    .blind
                    .get(name)
                    .is_some_and(|periods| periods.overlap(from, to)),
                None => self.blind.values().any(|periods| periods.overlap(from, to)),
            }
    }
}

impl Save<Edges> for v2::Edges {
    fn save(live: &Edges) -> Self {
        let blind = live.blind.iter();
        Self {
            latest: Save::save(&live.latest),
            blind: blind
                .map(|(name, periods)| (Save::save(name), Save::save(&periods.0)))
                .collect(),
            unknown: Save::save(&live.unknown.0),
        }
    }
}

/// It has no progress until [`Edges::follow`] names the edges.
impl Load<Edges> for v2::Edges {
    fn load(self) -> Edges {
        let blind = self.blind.into_iter();
        Edges {
            latest: self.latest.load(),
            progress: None,
            blind: blind
                .map(|(name, periods)| (name.load(), Periods(periods.load())))
                .collect(),
            unknown: Periods(self.unknown.load()),
        }
    }
}
