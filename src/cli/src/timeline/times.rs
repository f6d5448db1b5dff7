//! The times of a timeline: durations from its start, or times on the site's clocks.

use std::collections::BTreeMap;

use jiff::civil::{self, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use tagwarden_model::{Span, Time};

/// A Monday morning, away from any change of summer time.
const USUAL_START: DateTime = civil::datetime(2026, 3, 2, 8, 0, 0, 0);

/// Time is crossed tick by tick and day by day, so a slip of the pen must not ask for centuries.
const LONGEST: Span = Span::from_secs(400 * 86_400);

#[derive(Clone)]
pub struct Times {
    pub start: Time,
    zone: TimeZone,
    /// As each was first written, so that a difference reads like its timeline.
    spellings: BTreeMap<Time, String>,
    has_clock_times: bool,
}

/// Which day a time of day is on.
#[derive(Clone, Copy)]
pub enum Nearest {
    AtOrAfter(Time),
    AtOrBefore(Time),
}

impl Times {
    pub fn new(zone: &TimeZone) -> Self {
        Self {
            start: zone.to_timestamp(USUAL_START).unwrap_or_default().into(),
            zone: zone.clone(),
            spellings: BTreeMap::new(),
            has_clock_times: false,
        }
    }

    pub fn start_at(&mut self, text: &str) -> Result<(), String> {
        let day = self
            .zone
            .to_timestamp(USUAL_START.start_of_day())
            .unwrap_or_default();
        self.start = (self.on_the_clock(text, Nearest::AtOrAfter(day.into())))
            .ok_or("expected a start like `2026-03-06 21:55` or `21:55`")?;
        Ok(())
    }

    pub fn read(&mut self, text: &str, nearest: Nearest) -> Result<Time, String> {
        let time = if text.contains(':') {
            self.has_clock_times = true;
            self.on_the_clock(text, nearest)
        } else {
            text.parse::<Span>().ok().map(|offset| self.start + offset)
        };
        let time =
            time.ok_or("expected a time like `90s`, `1h30m`, `22:00` or `2026-03-06T22:00`")?;
        if time - self.start > LONGEST {
            return Err("a test lasts at most 400 days; set its start with `from`".into());
        }
        self.spellings.entry(time).or_insert_with(|| text.into());
        Ok(time)
    }

    fn on_the_clock(&self, text: &str, nearest: Nearest) -> Option<Time> {
        if let Ok(exact) = text.parse::<Timestamp>() {
            return Some(exact.into());
        }
        let instant = |local: DateTime| self.zone.to_timestamp(local).ok().map(Time::from);
        if let Ok(local) = text.parse() {
            return instant(local);
        }
        let mut forms = ["%H:%M", "%H:%M:%S%.f"].into_iter();
        let time = forms.find_map(|form| civil::Time::strptime(form, text).ok())?;
        let (from, step) = match nearest {
            Nearest::AtOrAfter(from) => (from, 1),
            Nearest::AtOrBefore(from) => (from, -1),
        };
        let days = self.zone.to_datetime(from.into()).date().series(step.day());
        let mut instants = days
            .take(3)
            .filter_map(|day| instant(day.to_datetime(time)));
        instants.find(|&it| if step > 0 { it >= from } else { it <= from })
    }

    pub fn show(&self, time: Time) -> String {
        match self.spellings.get(&time) {
            Some(written) => written.clone(),
            None if self.has_clock_times => self.zone.to_datetime(time.into()).to_string(),
            None => (time - self.start).to_string().replace(' ', ""),
        }
    }
}
