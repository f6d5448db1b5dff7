//! Every tag in view, and the place that each is in.
//!
//! A tag is in at most one place and the places around it. A read does no more than update the
//! tag's entry; its one timer is set again only when it goes off or has to come sooner.

mod hearing;
mod tag;

use serde::{Deserialize, Serialize};

use hearing::Hearing;
pub use tag::Tag;
use tag::{IN_VIEW, Next};

use super::journal::Reason;
use super::layout::{Layout, PlaceIx, Role, Target};
use super::remap::{Remap, follow};
use super::step::{Grounds, Step, TagMap, TagSet};
use super::timers::Timers;
use crate::epc::Epc;
use crate::model::{ReaderId, Sighting, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Presence {
    tags: TagMap<Tag>,
    timers: Timers<Epc>,
    /// For each reader, the tags that will have left if its next message does not mention them.
    awaiting: Vec<Vec<Epc>>,
    /// For each place, the tags whose innermost place it is. Rebuilt from `tags` on restoring.
    #[serde(skip)]
    members: Vec<TagSet>,
}

impl Presence {
    /// Takes a read, and says whether the tag-to-tag models follow its tag.
    #[inline]
    pub fn hear(&mut self, sighting: &Sighting, role: &Role, step: &mut Step<'_>) -> bool {
        let read = &sighting.read;
        let index = self.index_of(&read.epc, read.first_seen, step.layout);
        let tag = &mut self.tags[index];
        tag.last_read = tag.last_read.max(read.time);
        let home = tag.home;
        let mut review = Time::MAX;
        for duty in &role.duties {
            if let (Target::Place(place), None) = (duty.target, duty.gate)
                && duty.admits(read)
            {
                review = review.min(tag.hear(place, sighting, step));
            }
        }
        if review == Time::MAX && tag.due == Time::MAX {
            review = step.now + IN_VIEW;
        }
        if review < tag.due && Timers::<Epc>::slot(review) < tag.due {
            tag.due = self.timers.set(review.max(step.now), read.epc.clone());
        }
        if tag.home != home {
            transfer(&mut self.members, &read.epc, home, tag.home);
        }
        tag.paired
    }

    #[inline]
    fn index_of(&mut self, epc: &Epc, at: Time, layout: &Layout) -> usize {
        self.tags.get_index_of(epc).unwrap_or_else(|| {
            let tag = Tag::new(at, !layout.kinds.of(epc, &layout.site).is_empty());
            self.tags.insert_full(epc.clone(), tag).0
        })
    }

    /// Puts a tag in a gated place, where it stays until [`Self::release`].
    pub fn admit(&mut self, epc: &Epc, place: PlaceIx, since: Time, step: &mut Step<'_>) {
        let index = self.index_of(epc, since, step.layout);
        let tag = &mut self.tags[index];
        transfer(&mut self.members, epc, tag.home, Some(place));
        tag.move_to(epc, Some(place), Grounds::since(since), step);
        let place = step.layout.place_name(place);
        step.note(epc, Reason::Entered { place });
    }

    pub fn release(&mut self, epc: &Epc, place: PlaceIx, step: &mut Step<'_>) {
        let Some(tag) = self.tags.get_mut(epc).filter(|it| it.home == Some(place)) else {
            return;
        };
        let parent = step.layout.lineage(Some(place)).nth(1);
        transfer(&mut self.members, epc, tag.home, parent);
        tag.move_to(epc, parent, Grounds::since(step.now), step);
        let place = step.layout.place_name(place);
        step.note(epc, Reason::PeriodEnded { place });
        self.review(epc, None, step);
    }

    /// A reader has spoken, so its silence about other tags now counts up to this moment.
    #[inline]
    pub fn word_from(&mut self, reader: ReaderId, step: &mut Step<'_>) {
        if let Some(awaiting) = self.awaiting.get_mut(reader.index())
            && !awaiting.is_empty()
        {
            for epc in std::mem::take(awaiting) {
                self.review(&epc, Some(Time::MAX), step);
            }
        }
    }

    pub fn deadline(&self) -> Time {
        self.timers.next()
    }

    #[inline]
    pub fn run_timers(&mut self, step: &mut Step<'_>) {
        while let Some((due, tags)) = self.timers.pop(step.now) {
            for epc in tags {
                self.review(&epc, Some(due), step);
            }
        }
    }

    /// Gives a place to the tags that were waiting for a better offer.
    pub fn finish(&mut self, step: &mut Step<'_>) {
        for (epc, tag) in &mut self.tags {
            let home = tag.home;
            tag.settle(epc, step);
            if tag.home != home {
                transfer(&mut self.members, epc, home, tag.home);
            }
        }
    }

    /// Does nothing if `due` is given and is no longer the tag's.
    fn review(&mut self, epc: &Epc, due: Option<Time>, step: &mut Step<'_>) {
        let Some((index, _, tag)) = self.tags.get_full_mut(epc) else {
            return;
        };
        if due.is_some_and(|due| due != tag.due) {
            return;
        }
        let home = tag.home;
        let next = tag.review(epc, step);
        if tag.home != home {
            transfer(&mut self.members, epc, home, tag.home);
        }
        match next {
            Next::At(time) => tag.due = self.timers.set(time, epc.clone()),
            Next::WordFrom(reader) => {
                tag.due = Time::MAX;
                self.awaiting[reader.index()].push(epc.clone());
            }
            Next::Forget => drop(self.tags.swap_remove_index(index)),
        }
    }

    pub fn tag(&self, epc: &Epc) -> Option<&Tag> {
        self.tags.get(epc)
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    pub fn members(&self, place: PlaceIx) -> &TagSet {
        &self.members[place.index()]
    }

    /// A tag whose place is gone, or no longer has the antenna that heard it, is reviewed as usual.
    pub fn remap(&mut self, remap: &Remap, layout: &Layout, now: Time) {
        self.members = vec![TagSet::default(); layout.site.places.len()];
        for epc in remap.readers.orphans(&self.awaiting).flatten() {
            if let Some(tag) = self.tags.get_mut(epc) {
                tag.due = self.timers.set(now, epc.clone());
            }
        }
        self.awaiting = remap.readers.carry(&mut self.awaiting, Vec::new);
        for (epc, tag) in &mut self.tags {
            tag.home = tag.home.and_then(|place| remap.place(place));
            // A place that has just been given a gate starts empty.
            let gated = |it: &Hearing| {
                remap
                    .place(it.place)
                    .filter(|&place| layout.place(place).gate.is_some())
            };
            let newly_gated = tag
                .hearings
                .iter()
                .any(|it| tag.home.is_some() && gated(it) == tag.home);
            tag.home = tag.home.filter(|_| !newly_gated);
            tag.near.retain(|place| follow(place, |it| remap.place(it)));
            tag.hearings.retain(|hearing| {
                follow(&mut hearing.place, |it| remap.place(it))
                    && follow(&mut hearing.antenna, |it| remap.antenna(it))
                    && layout.place(hearing.place).gate.is_none()
            });
            tag.paired = !layout.kinds.of(epc, &layout.site).is_empty();
            transfer(&mut self.members, epc, None, tag.home);
        }
    }
}

fn transfer(members: &mut [TagSet], epc: &Epc, from: Option<PlaceIx>, to: Option<PlaceIx>) {
    if let Some(from) = from {
        members[from.index()].swap_remove(epc);
    }
    if let Some(to) = to {
        members[to.index()].insert(epc.clone());
    }
}
