//! Where each tag is, as stored facts.

use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Antenna, Time};

use super::Presence;
use super::hearing::Hearing;
use crate::locate::layout::{Layout, PlaceIx};

impl Presence {
    pub fn facts(&self, layout: &Layout) -> impl Iterator<Item = v2::Tag> {
        let name = |place: PlaceIx| v2::Text(layout.place_name(place));
        let placed =
            (self.table.iter()).filter(|(_, tag)| tag.home.is_some() || !tag.near.is_empty());
        placed.map(move |(epc, tag)| {
            let hearing = tag.home.and_then(|home| tag.hearing(home));
            v2::Tag {
                epc: Save::save(epc),
                place: tag.home.map(name),
                since: Save::save(&tag.since),
                last_read: Save::save(&tag.last_read),
                near: tag.near.iter().copied().map(name).collect(),
                heard: hearing.filter(|it| it.fresh).map(|it| v2::Heard {
                    reader: Save::save(&layout.site.reader(it.antenna.reader).name),
                    port: it.antenna.port,
                    last: Save::save(&it.last),
                }),
            }
        })
    }

    /// The tag's places each get a hearing with no reads, which waits the whole of `leave_after`.
    pub fn take_fact(
        &mut self,
        fact: v2::Tag,
        place: impl Fn(&v2::Text) -> Option<PlaceIx>,
        layout: &Layout,
        now: Time,
    ) {
        let number = self.enrol(&fact.epc.0, fact.since.load(), layout);
        let due = self.timers.set(now, number);
        self.table.update(number, |_, tag| {
            (tag.due, tag.last_read) = (due, fact.last_read.load());
            tag.home = fact.place.as_ref().and_then(&place);
            tag.near = fact.near.iter().filter_map(&place).collect();
            let listens = |place: &PlaceIx| layout.place(*place).gate.is_none();

            let heard = fact.heard.zip(tag.home.filter(listens));
            tag.hearings.extend(heard.and_then(|(heard, home)| {
                let (reader, port) = (layout.site.reader_id(&heard.reader.0)?, heard.port);
                let mut hearing = Hearing::new(home, Antenna { reader, port }, tag.since);
                hearing.last = heard.last.load();
                if tag.near.contains(&home) {
                    hearing.set_near(true);
                }
                Some(hearing)
            }));
            // The places around its own are near for as long as it is in them.
            let is_around =
                |&place: &PlaceIx| tag.home.is_some_and(|home| layout.encloses(place, home));
            let others = tag.near.iter().filter(|it| listens(it) && !is_around(it));
            let hearings = Vec::from_iter(others.filter_map(|&place| {
                let mut hearing =
                    Hearing::new(place, *layout.place(place).antennas.first()?, tag.last_read);
                hearing.set_near(true);
                hearing.fresh = false;
                Some(hearing)
            }));
            tag.hearings.extend(hearings);
        });
    }
}
