//! Which place one tag is in, and which places it is near.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, ReaderId, Relation, Sighting, Span, Time};

use super::hearing::{FAR_BELOW, Hearing, NEAR_FROM, Wait};
use crate::locate::decisions::Reason;
use crate::locate::layout::{Layout, PlaceIx};
use crate::locate::step::{Grounds, Shift, Step};

/// A first read weaker than this may have come through a wall, so other places get time to speak.
const CLEAR_DBM: f32 = -60.0;
const FIRST_CHOICE_WAIT: Span = Span::from_millis(500);
/// By how much, with how many reads and for how long another place must be better to take a tag.
const MARGIN_DB: f32 = 6.0;
const READS_TO_CHALLENGE: u8 = 3;
const SHORTEST_LEAD: Span = Span::from_secs(1);
const LONGEST_LEAD: Span = Span::from_secs(30);
/// Being in a shelf agrees with being in its room, so the inner place is preferred by this much.
const INNER_PLACE_DB: f32 = 12.0;
/// How long a tag that no place hears counts as in view.
pub const IN_VIEW: Span = Span::from_secs(10);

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
        }
    }

    pub fn hearing(&self, place: PlaceIx) -> Option<&Hearing> {
        self.hearings.iter().find(|it| it.place == place)
    }

    /// Takes a read in `place`, and returns the latest time for the next review.
    #[inline]
    pub fn hear(&mut self, place: PlaceIx, sighting: &Sighting, step: &mut Step<'_>) -> Time {
        let (epc, leave_after) = (&sighting.read.epc, step.layout.place(place).leave_after);
        let index = self.hearing_index(place, sighting);
        let hearing = &mut self.hearings[index];
        hearing.add(sighting, leave_after);
        let review = hearing.last + hearing.patience(leave_after);
        let nearness = hearing.nearness(step.layout.role(hearing.antenna).edge_dbm, leave_after);
        let near = nearness >= if hearing.near { FAR_BELOW } else { NEAR_FROM };
        if near != hearing.near {
            hearing.near = near;
            let confidence = if near { nearness } else { 1.0 - nearness };
            let grounds = Grounds::since(sighting.read.time).with_confidence(confidence);
            self.update_near(epc, grounds, step);
        }
        match self.home {
            Some(home) if home == place => {}
            Some(home) if step.layout.place(home).gate.is_some() => {}
            Some(home) if self.is_held(step.layout) => self.challenge(epc, index, home, step),
            _ => return review.min(self.choose_first(epc, FIRST_CHOICE_WAIT, step)),
        }
        review
    }

    fn hearing_index(&mut self, place: PlaceIx, sighting: &Sighting) -> usize {
        let first_seen = sighting.read.first_seen;
        let Some(index) = self.hearings.iter().position(|it| it.place == place) else {
            (self.hearings).push(Hearing::new(place, sighting.antenna(), first_seen));
            return self.hearings.len() - 1;
        };
        let hearing = &mut self.hearings[index];
        if !hearing.fresh {
            hearing.fresh = true;
            hearing.first = first_seen;
            hearing.leading_since = Time::MAX;
        }
        index
    }

    /// Gives a tag that no place holds to the best of those that have heard it since it last left
    /// one. Returns when to try again, if it is faint and was first heard less than `delay` ago.
    fn choose_first(&mut self, epc: &Epc, delay: Span, step: &mut Step<'_>) -> Time {
        let fresh = || self.hearings.iter().filter(|it| it.fresh);
        let Some(best) = best_of(fresh(), step) else {
            return Time::MAX;
        };
        let first = fresh().map(|it| it.first).min().unwrap_or(best.first);
        let faint = best.dbm().is_some_and(|dbm| dbm < CLEAR_DBM);
        if faint && step.layout.places_compete && step.now < first + delay {
            return first + delay;
        }
        let (place, grounds) = (best.place, Grounds::since(best.first));
        let place_name = step.layout.place_name(place);
        step.note(epc, Reason::Entered { place: place_name });
        self.move_to(epc, Some(place), grounds, step);
        Time::MAX
    }

    /// Moves the tag to the place that has just read it, if its own place has lost it or has long
    /// enough been clearly worse.
    fn challenge(&mut self, epc: &Epc, index: usize, home: PlaceIx, step: &mut Step<'_>) {
        let (Some(held), rival) = (self.hearing(home), &self.hearings[index]) else {
            return;
        };
        let antennas = &step.layout.place(home).antennas;
        let blind = step.coverage.was_blind(antennas, held.last, step.now);
        if rival.follows(held)
            && step.layout.are_apart(home, rival.place)
            && held.has_lost_it(held.listened_until(step.coverage, step.now))
        {
            let (place, grounds) = (rival.place, Grounds::since(rival.first));
            return self.hand_over(epc, home, place, grounds, step);
        }
        // A blind place cannot defend its tag, but a newcomer that hears it as well has it.
        let newcomer = blind && rival.first > held.last;
        let margin = if newcomer { -MARGIN_DB } else { MARGIN_DB };
        if rival.reads < READS_TO_CHALLENGE || lead(rival, held, step) < margin {
            self.hearings[index].leading_since = Time::MAX;
            return;
        }
        // The longer both have heard it, the likelier that a lead is only a fade.
        let leading_since = rival.leading_since.min(step.now);
        let shared = leading_since.min(held.last) - rival.first.max(held.first);
        let needed = Span::from_micros(shared.micros() / 2).clamp(SHORTEST_LEAD, LONGEST_LEAD);
        let since = rival.first.max(leading_since.min(held.last));
        let place = rival.place;
        self.hearings[index].leading_since = leading_since;
        if step.now - leading_since >= needed {
            self.hand_over(
                epc,
                home,
                place,
                Grounds::since(since).uncertain_if(blind),
                step,
            );
        }
    }

    fn hand_over(
        &mut self,
        epc: &Epc,
        from: PlaceIx,
        to: PlaceIx,
        grounds: Grounds,
        step: &mut Step<'_>,
    ) {
        let (place, than) = (step.layout.place_name(to), step.layout.place_name(from));
        step.note(epc, Reason::HeardBetter { place, than });
        self.move_to(epc, Some(to), grounds, step);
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
            step.shifts.push(Shift {
                tag: epc.clone(),
                left: left.map(|place| (place, since)),
                entered: entered.first().map(|&place| (place, grounds.since)),
            });
        }
        self.home = to;
        self.since = grounds.since;
        for hearing in &mut self.hearings {
            hearing.leading_since = Time::MAX;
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
                    let kept_until = hearing.last + step.layout.place(hearing.place).leave_after;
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
        match awaited {
            Some(reader) if next == Time::MAX => Next::WordFrom(reader),
            Some(_) => Next::At(next.min(step.now + SHORTEST_LEAD)),
            None if next < Time::MAX => Next::At(next),
            None if self.home.is_some() => Next::At(step.now + IN_VIEW),
            None if step.now < self.last_read + IN_VIEW => Next::At(self.last_read + IN_VIEW),
            None => Next::Forget,
        }
    }

    /// Whether a place has the tag on its own evidence, and not only for having been around one.
    fn is_held(&self, layout: &Layout) -> bool {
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
        let was_near = std::mem::take(&mut hearing.near);
        hearing.fresh = false;
        let grounds = Grounds::since(last).uncertain_if(uncertain);
        if self.home == Some(place) {
            // Only a place that picked the tag up, or went on hearing it, can have it now.
            let lately = last + Span::from_micros(wait.micros() / 2);
            let lost = &self.hearings[index];
            let heirs = self
                .hearings
                .iter()
                .filter(|it| it.last > lately || it.follows(lost));
            if let Some(heir) = best_of(heirs, step) {
                let since = heir.first.max(last);
                self.hand_over(epc, place, heir.place, Grounds { since, ..grounds }, step);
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

    /// A tag that has left a place stays in the one around it for that place's `leave_after`.
    /// Returns when the present wait ends.
    fn leave_outer_places(&mut self, epc: &Epc, step: &mut Step<'_>) -> Time {
        while let Some(home) = self.home.filter(|_| !self.is_held(step.layout)) {
            let (place, last) = (step.layout.place(home), self.since);
            if step.now < last + place.leave_after {
                return last + place.leave_after;
            }
            let blind = |&inner: &PlaceIx| {
                let antennas: &[Antenna] = &step.layout.place(inner).antennas;
                step.coverage.was_blind(antennas, last, step.now)
            };
            let uncertain = step.layout.nested(home).iter().any(blind);
            let grounds = Grounds::since(last).uncertain_if(uncertain);
            let (name, wait) = (place.name.clone(), place.leave_after);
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

fn best_of<'a>(
    hearings: impl Iterator<Item = &'a Hearing>,
    step: &Step<'_>,
) -> Option<&'a Hearing> {
    hearings.reduce(|best, next| {
        if lead(next, best, step) > 0.0 {
            next
        } else {
            best
        }
    })
}

fn lead(one: &Hearing, other: &Hearing, step: &Step<'_>) -> f32 {
    let [until, other_until] = [one, other].map(|it| it.listened_until(step.coverage, step.now));
    let nesting = f32::from(step.layout.encloses(other.place, one.place))
        - f32::from(step.layout.encloses(one.place, other.place));
    one.lead_over(until, other, other_until) + nesting * INNER_PLACE_DB
}

/// The wait runs only while the tag's usual antenna listens. After any outage in the place it is
/// the full `leave_after`, since a reader that comes back has every tag to find again.
fn wait(hearing: &Hearing, step: &Step<'_>) -> Wait {
    let place = step.layout.place(hearing.place);
    let patience = hearing.patience(place.leave_after);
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
        place.leave_after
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
