//! Which place one tag is in, and which places it is near.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, ReaderId, Relation, Sighting, Span, Time};

use super::contest::{FIRST_CHOICE_WAIT, MARGIN_DB, Overlap};
use super::door::Exit;
use super::hearing::{Hearing, Wait};
use crate::locate::decisions::Reason;
use crate::locate::layout::{Layout, PlaceIx};
use crate::locate::step::{Grounds, Shift, Step};

/// How soon a tag is looked at again while a reader has yet to speak for its silence.
const RECHECK: Span = Span::from_secs(1);
/// How long a tag that no place hears counts as in view.
pub const IN_VIEW: Span = Span::from_secs(10);
/// A place that heard a tag for longer than this before it got it was only overhearing it.
const LONGEST_HANDOVER: Span = Span::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tag {
    /// The innermost place that it is in.
    pub home: Option<PlaceIx>,
    /// When it came there, or was last heard in the place that it has left.
    pub since: Time,
    pub last_read: Time,
    /// When its timer goes off; [`Time::MAX`] while it waits for a reader instead.
    pub due: Time,
    /// Whether the tag-to-tag models follow it.
    pub paired: bool,
    /// Places that have heard it lately. One outlives the stay, so that a return teaches patience.
    pub hearings: SmallVec<[Hearing; 1]>,
    pub near: SmallVec<[PlaceIx; 4]>,
    pub(super) extra: Option<Box<Extra>>,
}

/// What most tags do without.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Extra {
    pub overlap: Overlap,
    /// Of a tag that has just gone through a door.
    pub exit: Option<Box<Exit>>,
}

/// What a tag needs next.
pub enum Next {
    At(Time),
    WordFrom(ReaderId),
    Forget,
}

impl Tag {
    pub fn new(at: Time, paired: bool) -> Self {
        Self {
            home: None,
            since: at,
            last_read: at,
            due: Time::MAX,
            paired,
            hearings: SmallVec::new(),
            near: SmallVec::new(),
            extra: None,
        }
    }

    pub(super) fn exit(&self) -> Option<&Exit> {
        self.extra.as_ref()?.exit.as_deref()
    }

    pub fn hearing(&self, place: PlaceIx) -> Option<&Hearing> {
        self.hearings.iter().find(|it| it.place == place)
    }

    /// Takes a read in `place`, and returns the latest time for the next review. If it were inlined,
    /// some of its work would be done ahead, also for reads that are in no place.
    #[inline(never)]
    pub fn hear(&mut self, place: PlaceIx, sighting: &Sighting, step: &mut Step<'_>) -> Time {
        let (read, layout) = (&sighting.read, step.layout);
        if self.is_shut_out(place, read, layout) {
            return Time::MAX;
        }
        let (epc, settings) = (&read.epc, layout.place(place));
        let (index, previous) = self.hearing_for(place, sighting, layout);
        let hearing = &mut self.hearings[index];
        let gap = read.time - hearing.last;
        hearing.add(sighting, settings);
        let review = hearing.last + hearing.patience(settings);
        let edge_dbm = layout.role(hearing.antenna).edge_dbm;
        if let Some(confidence) = hearing.judge_nearness(edge_dbm, gap, settings) {
            let grounds = Grounds::since(read.time).with_confidence(confidence);
            self.update_near(epc, grounds, step);
        }
        match self.home {
            Some(home) if home == place => {}
            Some(home) if layout.place(home).gate.is_some() => {}
            Some(home) if self.is_held(layout) => {
                self.challenge(epc, (index, previous), home, step);
            }
            _ => return review.min(self.choose_first(epc, FIRST_CHOICE_WAIT, step)),
        }
        review
    }

    /// The position of the hearing that a read belongs to, and when that place last read the tag.
    #[inline]
    fn hearing_for(
        &mut self,
        place: PlaceIx,
        sighting: &Sighting,
        layout: &Layout,
    ) -> (usize, Time) {
        let first_seen = sighting.read.first_seen;
        let new = || Hearing::new(place, sighting.antenna(), first_seen);
        let Some(index) = self.hearings.iter().position(|it| it.place == place) else {
            self.hearings.push(new());
            return (self.hearings.len() - 1, Time::MIN);
        };
        // A gap that the tag spent in another place says nothing of how this one reads it.
        let elsewhere = (self.home).is_some_and(|it| it != place && layout.are_apart(it, place));
        let hearing = &mut self.hearings[index];
        let previous = hearing.last;
        if elsewhere && hearing.has_lapsed(first_seen) {
            let was_near = hearing.near;
            *hearing = new();
            if was_near {
                hearing.set_near(true);
            }
        } else if !hearing.fresh {
            hearing.fresh = true;
            hearing.first = first_seen;
            hearing.leading_since = Time::MAX;
        }
        (index, previous)
    }

    /// Emits `outside` from the inside out, then `inside` from the outside in.
    pub fn move_to(
        &mut self,
        epc: &Epc,
        to: Option<PlaceIx>,
        grounds: Grounds,
        step: &mut Step<'_>,
    ) {
        let (layout, from) = (step.layout, self.home);
        let only_in = |one: Option<PlaceIx>, other: Option<PlaceIx>| -> SmallVec<[PlaceIx; 4]> {
            let shared = |place| other.is_some_and(|other| layout.encloses(place, other));
            layout.lineage(one).take_while(|&it| !shared(it)).collect()
        };
        let last_heard = from.and_then(|it| self.hearing(it)).map(|it| it.last);
        let since = last_heard.map_or(grounds.since, |last| last.min(grounds.since));
        for place in only_in(from, to) {
            step.emit_place(epc, Relation::Outside, place, Grounds { since, ..grounds });
        }
        let entered = only_in(to, from);
        for &place in entered.iter().rev() {
            step.emit_place(epc, Relation::Inside, place, grounds.uncertain_if(false));
        }
        if self.paired {
            let left = from.filter(|&from| to.is_none_or(|to| !layout.encloses(from, to)));
            // Stray reads by the old place put off the change, but not the new place's first read.
            let picked_up = (to.and_then(|it| self.hearing(it)).map(|it| it.first))
                .filter(|&first| grounds.since - first <= LONGEST_HANDOVER);
            let set_off = picked_up.map_or(since, |first| first.min(since));
            step.shifts.push(Shift {
                tag: epc.clone(),
                left: left.map(|place| (place, set_off)),
                entered: entered.first().map(|&place| (place, grounds.since)),
            });
        }
        self.home = to;
        self.since = grounds.since;
        for hearing in &mut self.hearings {
            (hearing.leading_since, hearing.unanswered) = (Time::MAX, 0);
        }
    }

    /// A tag is near the places that hear it well and those around them. It stays near an outer
    /// place for as long as it stays in it.
    pub fn update_near(&mut self, epc: &Epc, grounds: Grounds, step: &mut Step<'_>) {
        let layout = step.layout;
        let heard = self.hearings.iter().filter(|it| it.near);
        let mut near: SmallVec<[PlaceIx; 4]> = SmallVec::new();
        let held = usize::from(self.is_held(layout));
        let lingering = layout
            .lineage(self.home)
            .skip(held)
            .filter(|it| self.near.contains(it));
        for place in heard
            .flat_map(|it| layout.lineage(Some(it.place)))
            .chain(lingering)
        {
            if !near.contains(&place) {
                near.push(place);
            }
        }
        for &place in self.near.iter().filter(|it| !near.contains(it)) {
            step.emit_place(epc, Relation::Far, place, grounds);
        }
        for &place in near.iter().rev().filter(|it| !self.near.contains(it)) {
            step.emit_place(epc, Relation::Near, place, grounds);
        }
        self.near = near;
    }

    /// Draws the conclusions of silence.
    pub fn review(&mut self, epc: &Epc, step: &mut Step<'_>) -> Next {
        let mut next = Time::MAX;
        let mut awaited = None;
        if !self.is_held(step.layout) {
            next = self.choose_first(epc, FIRST_CHOICE_WAIT, step);
        }
        let mut index = 0;
        while let Some(hearing) = self.hearings.get(index) {
            match wait(hearing, step) {
                Wait::Until(time) => next = next.min(time),
                Wait::ForReader => awaited = Some(hearing.antenna.reader),
                Wait::Over { wait, uncertain } => {
                    let kept_until = hearing.kept_until(step.layout.place(hearing.place));
                    self.fall_silent(epc, index, wait, uncertain, step);
                    if kept_until <= step.now {
                        self.hearings.remove(index);
                        continue;
                    }
                    next = next.min(kept_until);
                }
            }
            index += 1;
        }
        next = next.min(self.leave_outer_places(epc, step));
        if let Some(extra) = &mut self.extra {
            extra.exit.take_if(|exit| exit.until <= step.now);
        }
        next = self.exit().map_or(next, |exit| next.min(exit.until));
        match awaited {
            Some(reader) if next == Time::MAX => Next::WordFrom(reader),
            Some(_) => Next::At(next.min(step.now + RECHECK)),
            None if next < Time::MAX => Next::At(next),
            None if self.home.is_some() => Next::At(step.now + IN_VIEW),
            None if step.now < self.last_read + IN_VIEW => Next::At(self.last_read + IN_VIEW),
            // Only its last read can show that what a silent reader sends of it is old news.
            None if step.coverage.awaits_reads_before(self.last_read, step.now) => {
                Next::At(step.now + IN_VIEW)
            }
            None => Next::Forget,
        }
    }

    /// Whether a place has the tag on its own evidence, and not only for having been around one.
    pub(super) fn is_held(&self, layout: &Layout) -> bool {
        self.home.is_some_and(|home| {
            layout.place(home).gate.is_some() || self.hearing(home).is_some_and(|it| it.fresh)
        })
    }

    /// Whether it had come to a place well before `time`, and not just on its way through a door.
    pub fn was_placed_before(&self, time: Time) -> bool {
        self.home.is_some() && self.since < time - Span::from_secs(3)
    }

    /// Whether the place that it was in has heard it since `time`, and no worse than `dbm`, by an
    /// antenna that is not `excluded`.
    pub fn stands_after(&self, time: Time, dbm: f32, excluded: impl Fn(&Antenna) -> bool) -> bool {
        let home = self.home.filter(|_| self.was_placed_before(time));
        home.and_then(|home| self.hearing(home)).is_some_and(|it| {
            it.last >= time
                && it.dbm().is_none_or(|own| own >= dbm - MARGIN_DB / 2.0)
                && !excluded(&it.antenna)
        })
    }

    /// Makes a first choice without further delay.
    pub fn settle(&mut self, epc: &Epc, step: &mut Step<'_>) {
        if !self.is_held(step.layout) {
            self.choose_first(epc, Span::ZERO, step);
        }
    }

    fn fall_silent(
        &mut self,
        epc: &Epc,
        index: usize,
        wait: Span,
        uncertain: bool,
        step: &mut Step<'_>,
    ) {
        let hearing = &mut self.hearings[index];
        let (place, last) = (hearing.place, hearing.last);
        let (was_fresh, was_near) = (hearing.fresh, hearing.give_up());
        let grounds = Grounds::since(last).uncertain_if(uncertain);
        if self.home == Some(place) && was_fresh {
            if let Some(heir) = self.heir(&self.hearings[index], wait, step) {
                let since = heir.first.max(last);
                self.hand_over(epc, place, heir.place, Grounds { since, ..grounds }, step);
            } else if step.layout.place(place).forget_after.is_some() {
                self.hearings.iter_mut().for_each(|it| it.fresh = false);
            } else {
                let parent = step.layout.lineage(Some(place)).nth(1);
                let place = step.layout.place_name(place);
                step.note(epc, Reason::Unread { place, wait });
                self.move_to(epc, parent, grounds, step);
                for hearing in &mut self.hearings {
                    hearing.fresh &= parent == Some(hearing.place);
                }
            }
        } else if !was_near {
            return;
        }
        self.update_near(epc, grounds.with_confidence(gone(uncertain)), step);
    }

    /// When a place that has the tag without hearing it gives it up; [`Time::MAX`] if none does.
    pub(super) fn unheard_until(&self, layout: &Layout) -> Time {
        /// Long waits end on a whole minute, so that a warehouse of tags shares a few timers.
        const GRAIN: i64 = 60_000_000;

        let Some(home) = self.home.filter(|_| !self.is_held(layout)) else {
            return Time::MAX;
        };
        let place = layout.place(home);
        let Some(wait) = place.forget_after else {
            return self.since + place.leave_after;
        };
        let end = self.since.max(self.last_read) + wait;
        match wait.micros() >= 1000 * GRAIN {
            true => end + Span::from_micros(GRAIN - end.micros().rem_euclid(GRAIN)),
            false => end,
        }
    }

    /// A tag that has left a place stays in the one around it for that place's `leave_after`, or
    /// its `forget_after`. Returns when the present wait ends.
    fn leave_outer_places(&mut self, epc: &Epc, step: &mut Step<'_>) -> Time {
        while let Some(home) = self.home.filter(|_| !self.is_held(step.layout)) {
            let (place, end) = (step.layout.place(home), self.unheard_until(step.layout));
            if step.now < end {
                return end;
            }
            let forgotten = place.forget_after.is_some();
            let last = if forgotten {
                self.since.max(self.last_read)
            } else {
                self.since
            };
            let blind = |&inner: &PlaceIx| {
                let antennas: &[Antenna] = &step.layout.place(inner).antennas;
                step.coverage.was_blind(antennas, last, step.now)
            };
            let uncertain = forgotten || step.layout.nested(home).iter().any(blind);
            let grounds = Grounds::since(last).uncertain_if(uncertain);
            let (name, wait) = (
                place.name.clone(),
                place.forget_after.unwrap_or(place.leave_after),
            );
            step.note(epc, Reason::Unread { place: name, wait });
            self.move_to(epc, place.parent.map(PlaceIx::from), grounds, step);
            self.update_near(epc, grounds.with_confidence(gone(uncertain)), step);
        }
        Time::MAX
    }
}

/// The confidence of a `far` that rests on silence.
fn gone(uncertain: bool) -> f32 {
    if uncertain { 0.5 } else { 0.95 }
}

/// The wait runs only while the tag's usual antenna listens. After any outage in the place it is
/// the full `leave_after`, since a reader that comes back has every tag to find again.
fn wait(hearing: &Hearing, step: &Step<'_>) -> Wait {
    let place = step.layout.place(hearing.place);
    let patience = hearing.patience(place);
    if step.now < hearing.last + patience {
        return Wait::Until(hearing.last + patience);
    }
    let vouched = step
        .coverage
        .vouched_until(hearing.antenna.reader, step.now);
    let Some(listening) = step.coverage.listening_since(hearing.antenna) else {
        return if step.now - vouched > place.leave_after {
            Wait::ForReader
        } else {
            Wait::Until(step.now + place.leave_after)
        };
    };
    let uncertain = step
        .coverage
        .was_blind(&place.antennas, hearing.last, step.now);
    let wait = if uncertain {
        place.leave_after.max(patience)
    } else {
        patience
    };
    let end = hearing.last.max(listening) + wait;
    if step.now < end {
        Wait::Until(end)
    } else if vouched < end {
        Wait::ForReader
    } else {
        Wait::Over { wait, uncertain }
    }
}
