//! The clock of a reader that, as a rule, only ever sends.
//!
//! An old timestamp comes from a slow clock or from a backlog, and there is no greeting to say
//! which. Nor can reads be held until the next message tells, since their sender waits to hear that
//! they are stored. So the clock is taken to be right until it shows itself wrong.

use tagwarden_model::{Span, Time};

use crate::reader::clock::{Age, Clock, Stamp};

/// No reader keeps a backlog for this long.
const OLDEST_BACKLOG: Span = Span::from_secs(30 * 24 * 3600);
/// How long a reader gathers a batch, at most, as it comes.
const GATHERING: Span = Span::from_secs(2);
/// How far a clock may be from what is expected of it, if it tells fractions of a second, and if not.
const FINE: Span = Span::from_millis(250);
const COARSE: Span = Span::from_millis(1500);

pub struct Timing {
    /// Absent until the first timestamp.
    clock: Option<Clock>,
    /// A first timestamp that is older than this is from a wrong clock.
    oldest_first: Span,
    expects_backlog: bool,
    catch_up: Span,
    /// Whether it may send old reads after newer ones.
    stores: bool,
    /// When it last had nothing more to send.
    emptied_at: Option<Time>,
}

fn stamp(time: Time) -> Stamp {
    Stamp(time.micros().try_into().unwrap_or(0))
}

impl Timing {
    /// `is_resumed` if the daemon has listened before, so that reads may have been kept for it. A
    /// sender that `stores` reads, as a handheld does, may have a backlog in any case.
    pub fn new(catch_up: Span, is_resumed: bool, stores: bool) -> Self {
        Self {
            clock: None,
            oldest_first: match is_resumed || stores {
                true => OLDEST_BACKLOG,
                false => catch_up,
            },
            expects_backlog: is_resumed,
            catch_up,
            stores,
            emptied_at: None,
        }
    }

    /// The reader has been away, so a backlog is more likely than a step of its clock.
    pub fn expect_backlog(&mut self) {
        self.expects_backlog |= self.clock.is_some();
    }

    pub fn note_emptied(&mut self, at: Time) {
        self.emptied_at = Some(at).filter(|_| !self.stores);
    }

    /// Whether a timestamp is from so long before the reader's queue was last empty that only a
    /// step of its clock explains it.
    pub fn is_set_back(&self, time: Time) -> bool {
        (self.emptied_at).is_some_and(|at| self.reader_time(at) - time > self.catch_up)
    }

    /// Starts afresh from the newest timestamp since such a step, and gives the step.
    pub fn follow(&mut self, newest: Time, arrival: Time) -> Span {
        let step = newest - self.reader_time(arrival);
        let is_right = (arrival - GATHERING..=arrival).contains(&newest);
        let clock = self.clock.insert(Clock::utc());
        clock.observe(stamp(if is_right { arrival } else { newest }), arrival);
        step
    }

    /// Learns from an answer, which cannot have waited in a queue. Gives the step that it shows.
    pub fn set(&mut self, shown: Time, round_trip: Span, arrival: Time) -> Option<Span> {
        let is_coarse = shown.micros() % 1_000_000 == 0;
        let tolerance = round_trip + if is_coarse { COARSE } else { FINE };
        let error = shown - self.reader_time(arrival);
        let is_wrong = error.max(Span::ZERO - error) > tolerance;
        let was_known = self.clock.is_some();
        if is_wrong || !was_known {
            let clock = self.clock.insert(Clock::utc());
            clock.greet(stamp(if is_wrong { shown } else { arrival }), arrival);
        }
        (is_wrong && was_known).then_some(error)
    }

    /// Learns from a message's newest timestamp, and gives the step that it shows. Other events
    /// may overtake a backlog of reads.
    pub fn observe(&mut self, newest: Time, has_reads: bool, arrival: Time) -> Option<Span> {
        let expected = match self.clock {
            None if arrival - newest > self.oldest_first => newest,
            None => newest.max(arrival),
            Some(_) => self.reader_time(arrival),
        };
        let is_first = self.clock.is_none();
        let clock = self.clock.get_or_insert_with(Clock::utc);
        if std::mem::take(&mut self.expects_backlog) {
            clock.greet(stamp(expected), arrival);
        } else if is_first {
            clock.observe(stamp(expected), arrival);
        }
        let age = match has_reads {
            true => clock.observe_report(stamp(newest), arrival),
            false => clock.observe(stamp(newest), arrival),
        };
        match age {
            Age::Stepped(by) => Some(by),
            _ => None,
        }
    }

    /// The daemon's time for one of the reader's.
    pub fn correct(&self, time: Time, arrival: Time) -> Time {
        let corrected = (self.clock.as_ref()).map_or(time, |it| it.correct(stamp(time), arrival));
        // One wild timestamp can pass for a step, and must not cost the sound ones after it.
        let is_usable = |time| (arrival - self.catch_up..arrival + FINE).contains(&time);
        match !is_usable(corrected) && is_usable(time) {
            true => time.min(arrival),
            false => corrected.min(arrival),
        }
    }

    /// The same for a put-away. Those are sent one by one and long after, which can look just like
    /// a clock that has stepped, so any time that could be true is believed.
    pub fn believe(&self, time: Time, arrival: Time) -> Time {
        match (arrival - OLDEST_BACKLOG..arrival + FINE).contains(&time) {
            true => time.min(arrival),
            false => self.correct(time, arrival),
        }
    }

    /// What the reader's clock shows at one of the daemon's times.
    pub fn reader_time(&self, time: Time) -> Time {
        time - self.clock.as_ref().map_or(Span::ZERO, Clock::correction)
    }
}
