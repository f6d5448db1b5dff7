//! Every tag in view, and the place that each is in.
//!
//! A tag is in at most one place and the places around it. A read does no more than update the
//! tag's entry; its one timer is set again only when it goes off or has to come sooner.

mod contest;
mod door;
mod facts;
mod hearing;
mod table;
mod tag;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{ReaderId, Sighting, Time, preload};

use super::decisions::Reason;
use super::layout::{Layout, PlaceIx, Role, Target};
use super::remap::{Remap, follow};
use super::step::{Grounds, Step};
use super::timers::Timers;
pub use door::Crossing;
use hearing::Hearing;
use table::{TagIx, TagTable};
pub use tag::Tag;
use tag::{IN_VIEW, Next};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Presence {
    table: TagTable,
    /// A call for a number that has since gone to another tag is at worst a needless review.
    timers: Timers<TagIx>,
    /// For each reader, the tags that will have left if its next message does not mention them.
    awaiting: Vec<Vec<TagIx>>,
}

impl Presence {
    /// Takes a read, and says whether the tag-to-tag models follow its tag.
    #[inline]
    pub fn hear(&mut self, sighting: &Sighting, role: &Role, step: &mut Step<'_>) -> bool {
        let read = &sighting.read;
        let number = self.enrol(&read.epc, read.first_seen, step.layout);
        self.table.update(number, |_, tag| {
            tag.last_read = tag.last_read.max(read.time);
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
            if review < tag.due && Timers::<TagIx>::slot(review) < tag.due {
                tag.due = self.timers.set(review.max(step.now), number);
            }
            tag.paired
        })
    }

    pub fn preload(&self, epcs: impl Iterator<Item = Epc>) {
        self.table.preload(epcs);
    }

    pub fn preload_readers(&self, readers: impl Iterator<Item = ReaderId>) {
        (readers.filter_map(|it| self.awaiting.get(it.index()))).for_each(preload::fetch);
    }

    #[inline]
    fn enrol(&mut self, epc: &Epc, at: Time, layout: &Layout) -> TagIx {
        self.table.find(epc).unwrap_or_else(|| {
            let tag = Tag::new(at, !layout.kinds.of(epc, &layout.site).is_empty());
            self.table.add(epc.clone(), tag)
        })
    }

    /// Puts a tag in a gated place, where it stays until [`Self::release`].
    pub fn admit(&mut self, epc: &Epc, place: PlaceIx, since: Time, step: &mut Step<'_>) {
        let number = self.enrol(epc, since, step.layout);
        self.table.update(number, |epc, tag| {
            tag.move_to(epc, Some(place), Grounds::since(since), step);
        });
        let place = step.layout.place_name(place);
        step.note(epc, Reason::Entered { place });
    }

    pub fn release(&mut self, epc: &Epc, place: PlaceIx, step: &mut Step<'_>) {
        let is_there = |&it: &TagIx| self.table.get(it).is_some_and(|it| it.home == Some(place));
        let Some(number) = self.table.find(epc).filter(is_there) else {
            return;
        };
        let parent = step.layout.lineage(Some(place)).nth(1);
        self.table.update(number, |epc, tag| {
            tag.move_to(epc, parent, Grounds::since(step.now), step);
        });
        let place = step.layout.place_name(place);
        step.note(epc, Reason::PeriodEnded { place });
        self.review(number, step);
    }

    /// Takes a tag through a portal.
    pub fn cross(&mut self, epc: &Epc, crossing: &Crossing, step: &mut Step<'_>) {
        if !crossing.has_places() && self.tag(epc).is_none_or(|it| it.home.is_none()) {
            return;
        }
        let number = self.enrol(epc, crossing.at, step.layout);
        (self.table).update(number, |epc, tag| tag.cross(epc, crossing, step));
        self.review(number, step);
    }

    /// A reader has spoken, so its silence about other tags now counts up to this moment.
    #[inline]
    pub fn word_from(&mut self, reader: ReaderId, step: &mut Step<'_>) {
        if let Some(awaiting) = self.awaiting.get_mut(reader.index())
            && !awaiting.is_empty()
        {
            let tags = std::mem::take(awaiting);
            self.review_those_due(tags, Time::MAX, step);
        }
    }

    pub fn deadline(&self) -> Time {
        self.timers.next()
    }

    #[inline]
    pub fn run_timers(&mut self, step: &mut Step<'_>) {
        while let Some((due, tags)) = self.timers.pop(step.now) {
            self.review_those_due(tags, due, step);
        }
    }

    /// Gives a place to the tags that were waiting for a better offer.
    pub fn finish(&mut self, step: &mut Step<'_>) {
        for number in self.table.numbers() {
            self.table.update(number, |epc, tag| tag.settle(epc, step));
        }
    }

    fn review_those_due(&mut self, tags: Vec<TagIx>, due: Time, step: &mut Step<'_>) {
        for batch in tags.chunks(preload::AT_A_TIME) {
            self.table.preload_numbers(batch.iter());
            for &number in batch {
                if self.table.get(number).is_some_and(|tag| tag.due == due) {
                    self.review(number, step);
                }
            }
        }
    }

    fn review(&mut self, number: TagIx, step: &mut Step<'_>) {
        let due = match self.table.update(number, |epc, tag| tag.review(epc, step)) {
            Next::At(time) => self.timers.set(time, number),
            Next::WordFrom(reader) => {
                self.awaiting[reader.index()].push(number);
                Time::MAX
            }
            Next::Forget => return self.table.remove(number),
        };
        self.table.update(number, |_, tag| tag.due = due);
    }

    pub fn tag(&self, epc: &Epc) -> Option<&Tag> {
        self.table.get(self.table.find(epc)?)
    }

    pub fn tags(&self) -> impl Iterator<Item = (&Epc, &Tag)> {
        self.table.iter()
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// The tags whose innermost place this is.
    pub fn members(&self, place: PlaceIx) -> impl ExactSizeIterator<Item = &Epc> {
        self.table.members(place)
    }

    /// A tag whose place is gone, or no longer has the antenna that heard it, is reviewed as usual.
    pub fn remap(&mut self, remap: &Remap, layout: &Layout, now: Time) {
        let mut overdue = Vec::new();
        self.table.rebuild(layout.site.places.len(), |epc, tag| {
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
            (tag.extra.iter_mut().flat_map(|it| &mut it.exit)).for_each(|exit| exit.remap(remap));
            tag.paired = !layout.kinds.of(epc, &layout.site).is_empty();
            // Its timer may be months away, and its place may now wait less, or be gone.
            let end = tag.home.map_or(now, |_| tag.unheard_until(layout));
            let is_idle = tag.hearings.is_empty() && tag.exit().is_none() && tag.due < Time::MAX;
            if is_idle && tag.due > end.max(now) + IN_VIEW.times(2) {
                overdue.push(epc.clone());
            }
        });
        let overdue = Vec::from_iter(overdue.iter().filter_map(|epc| self.table.find(epc)));
        for &number in remap
            .readers
            .orphans(&self.awaiting)
            .flatten()
            .chain(&overdue)
        {
            if self.table.get(number).is_some() {
                let due = self.timers.set(now, number);
                self.table.update(number, |_, tag| tag.due = due);
            }
        }
        self.awaiting = remap.readers.carry(&mut self.awaiting, Vec::new);
    }
}
