//! Works out how one of a reader's clocks stands to the daemon's.
//!
//! A timestamp's *delay* is its arrival time less its value: the clock's error plus the time that
//! the message spent on its way. Nothing arrives early, so the least delay seen, the *floor*, is
//! the best measure of the error. The floor falls at once. It rises only
//! - as fast as a clock can drift, or
//! - when a greater delay has held steady, which means that a clock was stepped. Backlog does not
//!   hold steady: it is sent faster than it was made, so its delay shrinks.
//!
//! A connection that watches its own silences settles most doubt, by telling of its [`Transit`].

use tagwarden_model::{Span, Time};

/// Delay above the floor that is just the network and the scheduler.
const SLACK: Span = Span::from_millis(250);
/// The floor may rise by one part in this many of the time that passes. NTP slews half as fast.
const DRIFT: i64 = 1000;
/// A time-of-day clock this near to the daemon's is taken to be right.
const AGREEMENT: Span = Span::from_millis(20);
/// Delays within this of each other are steady.
const STEADY: Span = Span::from_millis(100);
/// A lag up to this is waited for by default, so it is put down to the link, however steady.
const TOLERABLE_LAG: Span = Span::from_secs(2);
/// A lag beyond this is no slow link.
const IMPLAUSIBLE_LAG: Span = Span::from_secs(10);
/// A link cannot hold a message up for this much longer than the one before without a silence.
const JUMP: Span = Span::from_millis(1500);
/// How long a delay must hold steady if time ran backwards or the link cannot explain it.
const QUICK_PROOF: Span = Span::from_millis(400);
/// How long any other must.
const SLOW_PROOF: Span = Span::from_secs(10);
/// How long after a step timestamps from before it are still expected.
const STEP_WAKE: Span = Span::from_secs(5);
/// A reader empties its queue as soon as it is connected, and pauses for less than this.
const BACKLOG_PAUSE: Span = Span::from_secs(5);
/// What seems older than this is from a clock that was reset, not from a queue.
const BACKLOG_AGE: Span = Span::from_secs(30 * 24 * 3600);
/// A clock that shows one time for longer than this has stopped.
const STOPPED: Span = Span::from_secs(2);

/// What a reader's clock showed, in microseconds. It means nothing until it is corrected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(pub u64);

impl Stamp {
    fn at_face_value(self) -> Time {
        Time::from_micros(self.0.try_into().unwrap_or(i64::MAX))
    }
}

/// What a timestamp says about its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    /// Just made, or held up a little.
    Current,
    /// Made before the connection was, or held up by it.
    Backlog,
    /// Either old or from a clock that has been set back. The next half second will tell.
    Doubtful,
    /// Just made, by a clock that has moved by this much against the daemon's.
    Stepped(Span),
}

/// What a connection knows of the time that messages spend on their way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transit {
    #[default]
    Unknown,
    /// It is new or has been silent, so what arrives may be of any age.
    Behind,
    /// The reader has been heard without a break since it answered a question in this time.
    Steady(Span),
}

#[derive(Clone, Debug, Default)]
pub struct Clock {
    transit: Transit,
    /// How far above the floor the last timestamp was, or the link may have put it.
    last_lag: Span,
    /// Whether the clock tells the time of day, and so may simply be right.
    is_utc: bool,
    /// The floor, and when it was last set.
    floor: Option<(Span, Time)>,
    /// The quickest answer on this connection. That much of the floor may be the link's.
    round_trip: Span,
    /// The greatest timestamp since the last step, and when it first arrived.
    latest: (Stamp, Time),
    /// Until a report has caught up with it: the greeting's timestamp, and when the greeting or
    /// the last backlog arrived.
    greeting: Option<(Stamp, Time)>,
    possible_step: Option<PossibleStep>,
    /// The correction before the last step, and when that was.
    before_step: Option<(Span, Time)>,
}

/// A delay well above the floor that keeps coming back. Jitter only adds to a delay, so greater
/// ones in between say nothing, while a smaller one means that a queue is emptying.
#[derive(Clone, Copy, Debug)]
struct PossibleStep {
    delay: Span,
    least: Span,
    since: Time,
    last_met: Time,
    /// When the delay was first met after it had held for long enough.
    proven_at: Option<Time>,
    is_abrupt: bool,
    /// Whether it began as a greater delay.
    has_shrunk: bool,
}

impl PossibleStep {
    fn begin(delay: Span, is_abrupt: bool, arrival: Time) -> Self {
        Self {
            delay,
            least: delay,
            since: arrival,
            last_met: arrival,
            proven_at: None,
            is_abrupt,
            has_shrunk: false,
        }
    }

    /// Goes on with one more `delay`, or begins anew from it.
    fn weigh(mut self, delay: Span, is_abrupt: bool, arrival: Time) -> Self {
        let rise = delay - self.delay;
        if self.delay - delay > STEADY {
            return Self {
                has_shrunk: true,
                ..Self::begin(delay, is_abrupt || self.is_abrupt, arrival)
            };
        }
        if rise > STEADY {
            let is_gone = rise.max(arrival - self.last_met) > TOLERABLE_LAG;
            return if is_gone {
                Self::begin(delay, is_abrupt, arrival)
            } else {
                self
            };
        }
        (self.least, self.last_met) = (self.least.min(delay), arrival);
        if arrival - self.since
            >= if self.is_abrupt {
                QUICK_PROOF
            } else {
                SLOW_PROOF
            }
        {
            self.proven_at.get_or_insert(arrival);
        }
        self
    }

    /// Backlog that has paused meets an old delay again on its way down, so a proof must stand
    /// for a moment.
    fn is_proven(&self, now: Time) -> bool {
        self.proven_at.is_some_and(|at| now - at > STEADY)
    }
}

impl Clock {
    pub fn utc() -> Self {
        Self {
            is_utc: true,
            ..Self::default()
        }
    }

    pub fn uptime() -> Self {
        Self::default()
    }

    pub fn set_round_trip(&mut self, round_trip: Span) {
        self.round_trip = round_trip;
    }

    #[inline]
    pub fn set_transit(&mut self, transit: Transit) {
        if std::mem::replace(&mut self.transit, transit) != transit
            && let Transit::Steady(round_trip) = transit
        {
            self.last_lag = round_trip;
        }
    }

    /// Starts afresh from a connection's greeting, which cannot have waited in a queue.
    pub fn greet(&mut self, stamp: Stamp, arrival: Time) {
        self.greet_since(arrival, stamp, arrival);
    }

    /// The same for a greeting that may have been on its way since the connection `opened`. What
    /// was known of the clock stands, as far as that can explain.
    pub fn greet_since(&mut self, opened: Time, stamp: Stamp, arrival: Time) {
        let delay = arrival - stamp.at_face_value();
        let least = opened - stamp.at_face_value();
        let floor = (self.floor).map_or(delay, |(floor, _)| floor.max(least).min(delay));
        *self = Self {
            is_utc: self.is_utc,
            transit: self.transit,
            floor: Some((floor, arrival)),
            latest: (stamp, arrival),
            greeting: Some((stamp, arrival)),
            ..Self::default()
        };
    }

    /// Learns from the newest timestamp of a report.
    pub fn observe_report(&mut self, stamp: Stamp, arrival: Time) -> Age {
        let age = self.observe(stamp, arrival);
        if age == Age::Current {
            self.greeting = None;
        }
        age
    }

    /// Learns from the timestamp of an event, which may overtake a reader's queue of reports.
    pub fn observe(&mut self, stamp: Stamp, arrival: Time) -> Age {
        let delay = arrival - stamp.at_face_value();
        let (floor, set_at) = *self.floor.get_or_insert((delay, arrival));
        let drift = Span::from_micros((arrival - set_at).micros().max(0) / DRIFT);
        let lag = delay - (floor + drift);
        if floor - delay > TOLERABLE_LAG {
            return Age::Stepped(self.step(stamp, delay, arrival));
        }
        let has_run_back = self.latest.0.at_face_value() - stamp.at_face_value() > SLACK;
        let has_stopped = stamp == self.latest.0 && arrival - self.latest.1 > STOPPED;
        if stamp > self.latest.0 {
            self.latest = (stamp, arrival);
        }
        if self.transit == Transit::Behind && lag < BACKLOG_AGE {
            self.possible_step = None;
            if delay < floor {
                self.floor = Some((delay, arrival));
            }
            return match lag > SLACK {
                false => Age::Current,
                true if !self.continues_backlog(stamp, arrival) && has_run_back => Age::Doubtful,
                true => Age::Backlog,
            };
        }
        if lag <= SLACK || has_stopped {
            (self.possible_step, self.last_lag) = (None, Span::ZERO);
            let floor = if has_stopped {
                delay
            } else {
                delay.min(floor + drift)
            };
            self.floor = Some((floor, arrival));
            return Age::Current;
        }
        let is_backlog = lag < BACKLOG_AGE && self.continues_backlog(stamp, arrival);
        let is_unexplained = match self.transit {
            Transit::Steady(_) => lag - self.last_lag > JUMP,
            Transit::Unknown | Transit::Behind => lag > IMPLAUSIBLE_LAG,
        };
        if !is_backlog {
            self.last_lag = lag;
        }
        let is_abrupt = !is_backlog && (has_run_back || is_unexplained);
        let possible_step = match self.possible_step {
            Some(possible_step) => possible_step.weigh(delay, is_abrupt, arrival),
            None => PossibleStep::begin(delay, is_abrupt, arrival),
        };
        self.possible_step = Some(possible_step);
        if possible_step.is_proven(arrival) && (possible_step.is_abrupt || lag > TOLERABLE_LAG) {
            Age::Stepped(self.step(stamp, possible_step.least, arrival))
        } else if possible_step.is_abrupt {
            Age::Doubtful
        } else if is_backlog {
            Age::Backlog
        } else {
            Age::Current
        }
    }

    /// Ends a doubt that too few timestamps have come to settle. On a steady link nothing but a
    /// step explains them, so this gives its size.
    pub fn settle(&mut self) -> Option<Span> {
        let is_steady = matches!(self.transit, Transit::Steady(_));
        let step = (self.possible_step).filter(|it| is_steady && it.is_abrupt && !it.has_shrunk)?;
        let shown = (step.last_met - step.least).micros().try_into();
        Some(self.step(Stamp(shown.unwrap_or(0)), step.least, step.last_met))
    }

    /// The daemon's time for a timestamp that has been observed, or is older than one that has.
    #[inline]
    pub fn correct(&self, stamp: Stamp, arrival: Time) -> Time {
        let time = stamp.at_face_value() + self.correction();
        let distance = |time: Time| (arrival - time).micros().unsigned_abs();
        let time = match self.before_step {
            Some((correction, at)) if arrival - at < STEP_WAKE => {
                std::cmp::min_by_key(time, stamp.at_face_value() + correction, |&time| {
                    distance(time)
                })
            }
            _ => time,
        };
        time.min(arrival)
    }

    /// What must be added to the reader's time to give the daemon's.
    #[inline]
    pub fn correction(&self) -> Span {
        let floor = self.floor.map_or(Span::ZERO, |(floor, _)| floor);
        let could_be_right =
            Span::ZERO - AGREEMENT <= floor && floor <= self.round_trip + AGREEMENT;
        if self.is_utc && could_be_right {
            return Span::ZERO;
        }
        floor - Span::from_micros(self.round_trip.micros() / 2)
    }

    fn continues_backlog(&mut self, stamp: Stamp, arrival: Time) -> bool {
        self.greeting = self
            .greeting
            .filter(|&(greeting, at)| stamp < greeting && arrival - at < BACKLOG_PAUSE)
            .map(|(greeting, _)| (greeting, arrival));
        self.greeting.is_some()
    }

    fn step(&mut self, stamp: Stamp, floor: Span, arrival: Time) -> Span {
        let before = self.correction();
        self.floor = Some((floor, arrival));
        self.latest = (stamp, arrival);
        self.before_step = Some((before, arrival));
        (self.greeting, self.possible_step) = (None, None);
        self.last_lag = Span::ZERO;
        before - self.correction()
    }
}
