//! The passages that have lately been announced, so that none is announced twice.
//!
//! A stall can cut a passage in two, and both the door's own models and a rerun may then find it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::{Span, Time};

use crate::locate::layout::{Layout, PortalIx, Side};
use crate::locate::portal::Passage;
use crate::locate::remap::{Remap, follow};
use crate::locate::step::TagMap;

/// No tag crosses twice within this time.
const ONE_CROSSING: Span = Span::from_millis(1600);
const MOST_KEPT: usize = 500_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Announced {
    /// Each tag's in the order that they were announced.
    by_tag: TagMap<SmallVec<[Crossed; 1]>>,
    /// The same for all tags, each with when it was announced.
    order: VecDeque<(Time, Epc)>,
    /// The longest `catch_up`.
    kept_for: Span,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Crossed {
    /// `None` once the portal has left the configuration.
    portal: Option<PortalIx>,
    to: Option<Side>,
    at: Time,
    /// From when the portal first heard the tag, to when the passage was decided.
    visit: (Time, Time),
    delayed: bool,
}

impl Announced {
    pub fn adapt(&mut self, remap: &Remap, layout: &Layout) {
        let readers = layout.site.readers.iter();
        self.kept_for = readers.map(|it| it.catch_up).max().unwrap_or_default();
        for crossed in self.by_tag.values_mut().flatten() {
            crossed
                .portal
                .take_if(|portal| !follow(portal, |it| remap.portal(it)));
        }
    }

    pub fn has_one_after(&self, tag: &Epc, time: Time) -> bool {
        self.by_tag
            .get(tag)
            .is_some_and(|all| all.iter().any(|it| it.at > time + ONE_CROSSING))
    }

    /// Notes a passage that was `decided` then, and returns whether it is news. Two that came in
    /// time are never taken for one.
    pub fn admit(&mut self, passage: &Passage, decided: Time, now: Time) -> bool {
        if self.kept_for == Span::ZERO {
            return true;
        }
        self.forget_old(now);
        let new = Crossed {
            portal: Some(passage.portal),
            to: passage.to,
            at: passage.grounds.since,
            visit: (passage.began, decided),
            delayed: passage.delayed_with.is_some(),
        };
        let known = self.by_tag.entry(passage.tag.clone()).or_default();
        let is_twin = |old: &Crossed| {
            let (first, last) = (old.at.min(new.at), old.at.max(new.at));
            let is_alike =
                old.portal == new.portal && old.to.zip(new.to).is_none_or(|(a, b)| a == b);
            // Half of a passage can put its crossing anywhere in the visit.
            let is_same_visit =
                is_alike && old.visit.0 <= new.visit.1 && new.visit.0 <= old.visit.1;
            let has_one_between = known.iter().any(|it| first < it.at && it.at < last);
            // The next door may have claimed a tag while this one was silent. The rerun knows better.
            let is_rival = old.delayed || new.delayed && old.portal == new.portal;
            is_rival && (last - first < ONE_CROSSING || is_same_visit && !has_one_between)
        };
        match known.iter().position(is_twin) {
            Some(twin) => {
                // It has had its one twin, and from now on stands for that crossing alone.
                (known[twin].at, known[twin].visit) = (new.at, (new.at, new.at));
                false
            }
            None => {
                known.push(new);
                self.order.push_back((now, passage.tag.clone()));
                true
            }
        }
    }

    fn forget_old(&mut self, now: Time) {
        while self.order.len() >= MOST_KEPT
            || self
                .order
                .front()
                .is_some_and(|it| now - it.0 > self.kept_for)
        {
            let Some((_, tag)) = self.order.pop_front() else {
                return;
            };
            match &mut self.by_tag[&tag] {
                known if known.len() > 1 => drop(known.remove(0)),
                _ => drop(self.by_tag.swap_remove(&tag)),
            }
        }
    }
}
