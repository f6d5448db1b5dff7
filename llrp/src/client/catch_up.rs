//! Finds the end of a backlog, in rounds of one question each.
//!
//! The answer comes after all that the reader had written to the connection. Some readers let it
//! overtake their queue of reports, so the timestamps must also have stopped gaining on the clock,
//! and on a new connection they must have reached the time that the greeting leads one to expect.

use std::time::{Duration, Instant};

use super::PATIENCE;
use super::request::Request;
use crate::parameter::Timestamp;
use crate::{Frame, Header};

/// The wait before a question, in which a reader's queue has time to show itself.
pub(super) const PAUSE: Duration = Duration::from_millis(200);
/// Timestamps may gain this much in a round by jitter alone.
const JITTER: Duration = Duration::from_millis(20);
/// An answer that took this long was held up, so it is not the last unless the next is too.
const SLOW: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub(super) struct CatchUp {
    pub began: Instant,
    round_began: Instant,
    question: Question,
    /// The newest timestamp as the round began and since, in microseconds.
    stamps: Option<(u64, u64)>,
    was_slow: bool,
    greeting: Option<Greeting>,
}

/// What the reader's clock showed as the connection opened.
#[derive(Clone, Copy, Debug)]
pub(super) struct Greeting {
    micros: u64,
    arrival: Instant,
}

impl Greeting {
    pub fn new(timestamp: &Timestamp, arrival: Instant) -> Option<Self> {
        let micros = match timestamp {
            Timestamp::UtcTimestamp(utc) => utc.microseconds,
            Timestamp::Uptime(uptime) => uptime.microseconds,
        };
        (micros > 0).then_some(Self { micros, arrival })
    }

    fn age_of(self, micros: u64, now: Instant) -> Duration {
        let shown =
            Duration::from_micros(self.micros) + now.saturating_duration_since(self.arrival);
        shown.saturating_sub(Duration::from_micros(micros))
    }
}

#[derive(Clone, Copy, Debug)]
enum Question {
    Due(Instant),
    Asked { request: Request, expires: Instant },
}

impl CatchUp {
    pub fn new(now: Instant, pause: Duration, greeting: Option<Greeting>) -> Self {
        Self {
            began: now,
            round_began: now,
            question: Question::Due(now + pause),
            stamps: None,
            was_slow: false,
            greeting,
        }
    }

    /// When to ask.
    pub fn due(&self) -> Option<Instant> {
        match self.question {
            Question::Due(due) => Some(due),
            Question::Asked { .. } => None,
        }
    }

    pub fn asked(&mut self, request: Request) {
        let expires = request.sent + PATIENCE;
        self.question = Question::Asked { request, expires };
    }

    /// A silence holds the answer up with everything else, so the wait for it starts over.
    pub fn saw_gap(&mut self, now: Instant) {
        if let Question::Asked { expires, .. } = &mut self.question {
            *expires = now + PATIENCE;
        }
    }

    pub fn saw_report(&mut self, frame: &Frame) {
        let stamp = frame.tag_reads().flatten().next().and_then(|tag| {
            let utc = (tag.last_seen_utc.or(tag.first_seen_utc)).filter(|&utc| utc > 0);
            utc.or(tag.last_seen_uptime).or(tag.first_seen_uptime)
        });
        if let Some(stamp) = stamp {
            let (_, newest) = self.stamps.get_or_insert((stamp, stamp));
            *newest = stamp.max(*newest);
        }
    }

    /// Gives the time that the last answer took, if this frame ends the backlog.
    pub fn saw_frame(&mut self, header: Header, now: Instant) -> Option<Duration> {
        let Question::Asked { request, expires } = self.question else {
            return None;
        };
        if !request.is_answered_by(header) && now < expires {
            return None;
        }
        let took = now.saturating_duration_since(request.sent);
        let gained = self.stamps.map_or(0, |(first, newest)| newest - first);
        let passed = now.saturating_duration_since(self.round_began);
        let is_gaining = Duration::from_micros(gained) > passed + JITTER;
        let is_old = (self.greeting.zip(self.stamps)).is_some_and(|(greeting, (_, newest))| {
            gained > 0 && greeting.age_of(newest, now) > took + SLOW
        });
        if !is_gaining && !is_old && (took < SLOW || self.was_slow) {
            return Some(took);
        }
        *self = Self {
            began: self.began,
            stamps: self.stamps.map(|(_, newest)| (newest, newest)),
            was_slow: took >= SLOW,
            ..Self::new(now, PAUSE, self.greeting)
        };
        None
    }
}
