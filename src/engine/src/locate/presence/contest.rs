//! Which of the places that hear a tag has it.
//!
//! Places are compared in dB: mean signal strength, a share for read rate, and a loss for each
//! second of a silence that is out of character. A rival takes the tag by leading for a while,
//! which is the longer the more both places have been hearing it.

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Span, Time};

use super::hearing::Hearing;
use super::tag::Tag;
use crate::locate::decisions::Reason;
use crate::locate::layout::PlaceIx;
use crate::locate::step::{Grounds, Step};

/// How long other places get to speak after a faint first read.
pub const FIRST_CHOICE_WAIT: Span = Span::from_millis(500);
/// By how much, with how many reads and for how long another place must be better to take a tag.
pub const MARGIN_DB: f32 = 6.0;
const READS_TO_CHALLENGE: u8 = 3;
const SHORTEST_LEAD: f32 = 1.0;
const LONGEST_LEAD: f32 = 30.0;
/// A place that has begun only to overhear its tag is no reason for a longer wait than this.
const LEAD_OVER_OVERHEARING: Span = Span::from_secs(3);
/// Silence alone never gives a tag to another place: it counts for this much at most with each of
/// the rival's reads that went unanswered. So one stray read that is far weaker moves nothing.
const DB_PER_UNANSWERED_READ: f32 = 20.0;
/// Being in a shelf agrees with being in its room, so the inner place is preferred by this much.
const INNER_PLACE_DB: f32 = 12.0;
/// Fewer faint reads than this do not take a tag from a place that keeps its tags.
const READS_TO_OVERRULE_A_DOOR: u8 = 8;

/// For how many seconds two places have lately taken turns at reading a tag.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Overlap {
    seconds: f32,
    last_turn: Time,
}

impl Default for Overlap {
    fn default() -> Self {
        Self {
            seconds: 0.0,
            last_turn: Time::MIN,
        }
    }
}

impl Overlap {
    fn note_turn(&mut self, now: Time) {
        /// Turns further apart are separate visits.
        const LONGEST_TURN: f32 = 10.0;
        const MEMORY: f32 = 120.0;

        let turn = (now - self.last_turn).secs_f64() as f32;
        self.seconds *= libm::expf(-turn / MEMORY);
        self.seconds += if turn < LONGEST_TURN { turn } else { 0.0 };
        self.last_turn = now;
    }

    /// The longer both have heard it, the likelier that a lead is only a fade.
    fn lead_needed(&self) -> Span {
        let seconds = (self.seconds / 2.0).clamp(SHORTEST_LEAD, LONGEST_LEAD);
        Span::from_secs_f64(seconds.into())
    }
}

impl Tag {
    /// Gives a tag that no place holds to the best of those that have heard it since it last left
    /// one. Returns when to try again, if it is faint and was first heard less than `delay` ago.
    pub(super) fn choose_first(&mut self, epc: &Epc, delay: Span, step: &mut Step<'_>) -> Time {
        let layout = step.layout;
        let kept_in = (self.home).filter(|&it| layout.place(it).forget_after.is_some());
        let is_stray = |it: &Hearing| {
            let elsewhere = kept_in.is_some_and(|home| !layout.encloses(home, it.place));
            elsewhere && it.is_faint() && it.reads < READS_TO_OVERRULE_A_DOOR
        };
        let fresh = || self.hearings.iter().filter(|it| it.fresh && !is_stray(it));
        let Some(best) = best_of(fresh(), step) else {
            return Time::MAX;
        };
        let first = fresh().map(|it| it.first).min().unwrap_or(best.first);
        if best.is_faint() && layout.places_compete && step.now < first + delay {
            return first + delay;
        }
        let (place, grounds) = (best.place, Grounds::since(best.first));
        let place_name = layout.place_name(place);
        step.note(epc, Reason::Entered { place: place_name });
        self.move_to(epc, Some(place), grounds, step);
        Time::MAX
    }

    /// Moves the tag to the place that has just read it, if that has long enough been clearly
    /// better than its `home`. The rival's read before this one was at `previous`.
    pub(super) fn challenge(
        &mut self,
        epc: &Epc,
        (index, previous): (usize, Time),
        home: PlaceIx,
        step: &mut Step<'_>,
    ) {
        let Some(own) = self.hearings.iter().position(|it| it.place == home) else {
            return;
        };
        let Ok([held, rival]) = self.hearings.get_disjoint_mut([own, index]) else {
            return;
        };
        let overlap = &mut self.extra.get_or_insert_default().overlap;
        if held.last >= previous {
            overlap.note_turn(step.now);
            rival.unanswered = 0;
        }
        rival.unanswered = rival.unanswered.saturating_add(1);

        let antennas = &step.layout.place(home).antennas;
        let blind = step.coverage.was_blind(antennas, held.last, step.now);
        let newcomer = rival.first > held.last;
        // A blind place cannot defend its tag, but a newcomer that hears it as well has it.
        let margin = MARGIN_DB * if blind && newcomer { -1.0 } else { 1.0 };
        if lead(rival, held, step) < margin {
            rival.leading_since = Time::MAX;
            return;
        }
        rival.leading_since = rival.leading_since.min(step.now);
        let needed = match held.has_grown_faint() && !rival.has_grown_faint() {
            true => overlap.lead_needed().min(LEAD_OVER_OVERHEARING),
            false => overlap.lead_needed(),
        };
        let has_led = rival.reads >= READS_TO_CHALLENGE && step.now - rival.leading_since >= needed;
        let has_picked_up = newcomer
            && step.layout.are_apart(home, rival.place)
            && held.silence(step.coverage, step.now) >= needed;
        if has_led || has_picked_up {
            let since = rival.first.max(rival.leading_since.min(held.last));
            let (place, grounds) = (rival.place, Grounds::since(since).uncertain_if(blind));
            self.hand_over(epc, home, place, grounds, step);
        }
    }

    /// Who has the tag now that its place has given it up after a silence of `wait`: only a place
    /// that went on hearing it, or picked it up, and not just faintly.
    pub(super) fn heir(&self, lost: &Hearing, wait: Span, step: &Step<'_>) -> Option<&Hearing> {
        let lately = lost.last + Span::from_micros(wait.micros() / 2);
        let heirs = self.hearings.iter().filter(|it| {
            let has_followed = it.last > lately || it.first > lost.last;
            it.fresh && has_followed && lead(it, lost, step) >= MARGIN_DB
        });
        best_of(heirs, step)
    }

    pub(super) fn hand_over(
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

/// By how many dB `one` place hears the tag better than the `other`.
fn lead(one: &Hearing, other: &Hearing, step: &Step<'_>) -> f32 {
    let lost_to = |silent: &Hearing, rival: &Hearing| {
        let most = DB_PER_UNANSWERED_READ * f32::from(rival.unanswered.max(1));
        match silent.last < rival.last {
            true => silent.db_lost_in_silence(step.coverage, step.now).min(most),
            false => 0.0,
        }
    };
    let nesting = f32::from(step.layout.encloses(other.place, one.place))
        - f32::from(step.layout.encloses(one.place, other.place));
    one.lead_over(other) + lost_to(other, one) - lost_to(one, other) + nesting * INNER_PLACE_DB
}
