//! What follows from a passage: places change, loads are noted, and `passed` is announced.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Event, Fact, Name, Relation, Span, Time};

use super::Models;
use super::company::Company;
use super::decisions::Reason;
use super::layout::{Layout, PlaceIx, Side};
use super::portal::Passage;
use super::presence::Crossing;
use super::step::Step;

/// Rules take events of one instant as simultaneous. A whole millisecond, so that a file in
/// milliseconds gives records in milliseconds.
const AFTER_LEAVING: Span = Span::from_millis(1);

/// `passed` events that wait a moment, so that rules see their tags leave their places first.
/// In order of time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Postponed(pub Vec<Event>);

impl Postponed {
    pub fn deadline(&self) -> Option<Time> {
        self.0.first().map(|event| event.time)
    }

    pub fn has_one_at(&self, name: &Name) -> bool {
        (self.0.iter()).any(|it| matches!(&it.fact, Fact::Passed { portal, .. } if portal == name))
    }

    #[inline]
    pub fn announce(&mut self, step: &mut Step<'_>) {
        let time = step.now;
        if self.deadline().is_some_and(|due| due <= time) {
            let due = self.0.extract_if(.., |event| event.time <= time);
            (step.events).extend(due.map(|event| Arc::new(Event { time, ..event })));
        }
    }
}

impl Models<'_> {
    /// Passages that were decided together are announced together and in order, so one tag that
    /// leaves a place puts off all of them.
    pub(super) fn announce_passages(&mut self, passages: &[Passage], step: &mut Step<'_>) {
        for passage in passages {
            let tag = self.doors.outlet.presence.tag(&passage.tag);
            if step.delayed.is_none()
                && tag.is_some_and(|it| it.was_placed_before(passage.grounds.since))
            {
                self.doors.outlet.portals.note_departure(passage, step);
            }
        }
        for passage in passages {
            self.take_across(passage, step);
        }
        self.note_shifts(step);
        let has_left = step.events.iter().any(|event| match event.fact {
            Fact::Place { relation, .. } => relation == Relation::Outside,
            _ => false,
        });
        let first = step.events.len();
        for passage in passages {
            self.announce_passage(passage, step);
        }
        if has_left || self.postponed.deadline().is_some() {
            let time = step.now + AFTER_LEAVING;
            let events = step.events.drain(first..).map(Arc::unwrap_or_clone);
            (self.postponed.0).extend(events.map(|event| Event { time, ..event }));
        }
    }

    /// Moves the tag and, where the portal has places, all that it carries.
    fn take_across(&mut self, passage: &Passage, step: &mut Step<'_>) {
        let crossing = crossing_of(passage, step.layout);
        self.cross(&passage.tag, &crossing, step);
        if !crossing.has_places() {
            return;
        }
        let mut load = Vec::from_iter(self.company.contents_of(&passage.tag).cloned());
        while let Some(epc) = load.pop() {
            let witnessed = match &passage.delayed_with {
                Some(along) => along.contains(&epc),
                None => {
                    self.doors
                        .outlet
                        .portals
                        .goes_along(&epc, passage, step.now)
                        || self.company.is_at(&epc, passage.portal, step)
                }
            };
            if witnessed || !self.stayed_behind(&epc, &crossing) {
                self.cross(
                    &epc,
                    &Crossing {
                        witnessed,
                        ..crossing
                    },
                    step,
                );
                load.extend(self.company.contents_of(&epc).cloned());
            }
        }
    }

    pub(super) fn cross(&mut self, epc: &Epc, crossing: &Crossing, step: &mut Step<'_>) {
        if step.delayed.is_none() || !self.has_been_seen_since(epc, crossing.at) {
            self.doors.outlet.presence.cross(epc, crossing, step);
        }
    }

    /// Whether a tag that the portal did not hear is still being read where it was.
    fn stayed_behind(&self, epc: &Epc, crossing: &Crossing) -> bool {
        let tag = self.doors.outlet.presence.tag(epc);
        tag.is_some_and(|it| it.stands_after(crossing.at, f32::MIN, |_| false))
    }

    fn announce_passage(&mut self, passage: &Passage, step: &mut Step<'_>) {
        let Passage {
            ref tag,
            portal,
            to,
            grounds,
            companions,
            ..
        } = *passage;
        let portals = &*self.doors.outlet.portals;
        let is_carried = |company: &Company, other: &Epc| match &passage.delayed_with {
            Some(along) => along.contains(other),
            None => {
                portals.goes_along(other, passage, step.now) || company.is_at(other, portal, step)
            }
        };
        let contents = self.company.contents_at_portal(tag, is_carried, step);
        let (name, direction) = (step.layout.portal_name(portal), to.map(Side::arrival));
        let fact = Fact::Passed {
            tag: tag.clone(),
            portal: name.clone(),
            direction,
            contents,
        };
        step.emit(fact, grounds);
        step.note(
            tag,
            Reason::Passed {
                portal: name,
                direction,
                companions,
            },
        );
        self.company.pass(passage, step);
    }
}

/// A passage with no direction leaves the places on the portal's sides alone.
fn crossing_of(passage: &Passage, layout: &Layout) -> Crossing {
    let portal = layout.portal(passage.portal);
    let place_on = |side| match side {
        Side::Inner => portal.inner_place.map(PlaceIx::from),
        Side::Outer => portal.outer_place.map(PlaceIx::from),
    };
    Crossing {
        portal: Some(passage.portal),
        near: passage.to.map(Side::opposite).and_then(place_on),
        far: passage.to.and_then(place_on),
        began: passage.began,
        at: passage.grounds.since,
        uncertain: passage.grounds.uncertain,
        witnessed: true,
    }
}
