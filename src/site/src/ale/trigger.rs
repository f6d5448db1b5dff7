//! The URIs that start and stop cycles.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use tagwarden_model::{Cause, Condition, Level, Name, Span, Time, Worded};

use super::fault::unknown;
use crate::config::Site;

const CLOCK: &str = "urn:epcglobal:ale:trigger:rtc:";
const OURS: &str = "urn:tagwarden:trigger:";
const DAY: Span = Span::from_secs(86_400);

#[derive(Clone, Debug)]
pub struct Trigger {
    uri: Name,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Clock(Clock),
    Stimulus(Stimulus),
}

/// Something that happens, and fires the triggers that name it.
#[derive(Clone, Debug, PartialEq)]
pub enum Stimulus {
    Gpi(Name, Level),
    Http(Name),
    Rule(Name),
}

/// Fires whenever the time since midnight, modulo `period`, is `offset`.
#[derive(Clone, Debug)]
pub struct Clock {
    pub period: Span,
    offset: Span,
    zone: TimeZone,
}

impl Trigger {
    /// `local` is the zone of a clock trigger that names none.
    pub fn parse(uri: &str, local: &TimeZone) -> Result<Self, String> {
        let kind = if uri.is_empty() {
            return Err("a trigger is empty".into());
        } else if let Some(rest) = uri.strip_prefix(CLOCK) {
            let clock = Clock::parse(rest, local);
            Kind::Clock(clock.map_err(|cause| format!("bad clock trigger `{uri}`: {cause}"))?)
        } else {
            let stimulus = uri.strip_prefix(OURS).and_then(Stimulus::parse);
            Kind::Stimulus(stimulus.ok_or_else(|| {
                format!(
                    "unknown trigger `{uri}`: expected {CLOCK}PERIOD.OFFSET, or {OURS} and then \
                     gpi:INPUT:high, gpi:INPUT:low, http:NAME or rule:RULE"
                )
            })?)
        };
        Ok(Self {
            uri: uri.into(),
            kind,
        })
    }

    pub fn cause(&self) -> Cause {
        Cause {
            condition: Condition::Trigger,
            trigger: Some(self.uri.clone()),
        }
    }

    /// Refuses a trigger that nothing at this site could fire.
    pub fn check(&self, site: &Site) -> Result<(), String> {
        let (kind, name, known): (_, _, Vec<&str>) = match &self.kind {
            Kind::Stimulus(Stimulus::Gpi(name, _)) => {
                let inputs = site.readers.iter().flat_map(|reader| &reader.inputs);
                (
                    "input",
                    name,
                    inputs.map(|(name, _)| name.as_str()).collect(),
                )
            }
            Kind::Stimulus(Stimulus::Rule(name)) => (
                "rule",
                name,
                site.rule_names.iter().map(Name::as_str).collect(),
            ),
            _ => return Ok(()),
        };
        if known.contains(&name.as_str()) {
            Ok(())
        } else {
            Err(unknown(kind, name, known))
        }
    }
}

/// The first of the triggers that one of the stimuli fires.
pub fn fired(triggers: &[Trigger], stimuli: &[Stimulus]) -> Option<Cause> {
    let fires =
        |trigger: &&Trigger| matches!(&trigger.kind, Kind::Stimulus(own) if stimuli.contains(own));
    triggers.iter().find(fires).map(Trigger::cause)
}

pub fn clocks(triggers: &[Trigger]) -> impl Iterator<Item = (&Clock, &Trigger)> {
    triggers.iter().filter_map(|trigger| match &trigger.kind {
        Kind::Clock(clock) => Some((clock, trigger)),
        Kind::Stimulus(_) => None,
    })
}

/// When one of the clock triggers first fires, at `from` or later.
pub fn next_on_clock(triggers: &[Trigger], from: Time) -> Option<(Time, Cause)> {
    let firings = clocks(triggers).map(|(clock, trigger)| (clock.next(from), trigger));
    let (time, trigger) = firings.min_by_key(|(time, _)| *time)?;
    Some((time, trigger.cause()))
}

impl Stimulus {
    fn parse(text: &str) -> Option<Self> {
        match text.split_once(':').filter(|(_, name)| !name.is_empty())? {
            ("http", name) => Some(Self::Http(name.into())),
            ("rule", name) => Some(Self::Rule(name.into())),
            ("gpi", rest) => {
                let (input, level) = rest.rsplit_once(':')?;
                Some(Self::Gpi(input.into(), Level::from_word(level)?))
            }
            _ => None,
        }
    }
}

impl Clock {
    fn parse(text: &str, local: &TimeZone) -> Result<Self, &'static str> {
        let mut parts = text.splitn(3, '.');
        let mut millis = || parts.next()?.parse().ok().map(Span::from_millis);
        let (Some(period), Some(offset)) = (millis(), millis()) else {
            return Err("expected PERIOD.OFFSET in milliseconds");
        };
        if period <= Span::ZERO || period > DAY {
            return Err("the period must be from 1 to 86400000 ms");
        }
        if offset < Span::ZERO || offset >= period {
            return Err("the offset must be from 0 to less than the period");
        }
        let zone = match parts.next() {
            None => local.clone(),
            Some("Z") => TimeZone::UTC,
            Some(zone) => fixed_zone(zone).ok_or("the zone must be Z, +hh:mm or -hh:mm")?,
        };
        Ok(Self {
            period,
            offset,
            zone,
        })
    }

    fn next(&self, mut from: Time) -> Time {
        loop {
            let instant = Timestamp::from(from);
            let firing = self.next_at_offset(from, self.zone.to_offset(instant));
            let change = self.zone.following(instant).next();
            match change.map(|change| Time::from(change.timestamp())) {
                Some(change) if from < change && change <= firing => from = change,
                _ => return firing,
            }
        }
    }

    fn next_at_offset(&self, from: Time, zone: Offset) -> Time {
        let local = from + Span::from_secs(zone.seconds().into());
        let since_midnight = local.micros().rem_euclid(DAY.micros());
        let wait = (self.offset.micros() - since_midnight).rem_euclid(self.period.micros());
        // The count begins again at midnight, even if the period does not divide the day.
        let wait_for_tomorrow = DAY.micros() - since_midnight + self.offset.micros();
        let today = since_midnight + wait < DAY.micros();
        from + Span::from_micros(if today { wait } else { wait_for_tomorrow })
    }
}

fn fixed_zone(text: &str) -> Option<TimeZone> {
    let (sign, rest) = match text.split_at_checked(1)? {
        ("+", rest) => (1, rest),
        ("-", rest) => (-1, rest),
        _ => return None,
    };
    let (hours, minutes) = rest.split_once(':')?;
    let (hours, minutes): (u8, u8) = (
        hours.parse().ok()?,
        minutes.parse().ok().filter(|&minutes| minutes < 60)?,
    );
    let seconds = sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60);
    Offset::from_seconds(seconds).ok().map(TimeZone::fixed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_count_from_midnight_in_their_zone() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        for (clock, from, firing) in [
            (
                "5000.3000.Z",
                "2026-03-02T08:00:03Z",
                "2026-03-02T08:00:03Z",
            ),
            (
                "5000.3000.Z",
                "2026-03-02T08:00:03.001Z",
                "2026-03-02T08:00:08Z",
            ),
            // Seven hours do not divide the day.
            (
                "25200000.14400000.Z",
                "2026-03-02T19:00:00Z",
                "2026-03-03T04:00:00Z",
            ),
            (
                "86400000.0.-05:30",
                "2026-03-02T08:00:00Z",
                "2026-03-03T05:30:00Z",
            ),
            // Six o'clock, on the days before and after summer time begins.
            (
                "86400000.21600000",
                "2026-03-28T00:00:00Z",
                "2026-03-28T05:00:00Z",
            ),
            (
                "86400000.21600000",
                "2026-03-28T06:00:00Z",
                "2026-03-29T04:00:00Z",
            ),
        ] {
            let next = Clock::parse(clock, &berlin)
                .unwrap()
                .next(from.parse().unwrap());
            assert_eq!(next, firing.parse().unwrap(), "{clock} from {from}");
        }
    }
}
