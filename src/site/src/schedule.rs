//! Hours that come round each week, by the site's clocks.

use jiff::civil::{Date, DateTime, Time as TimeOfDay, Weekday};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ToSpan};
use tagwarden_model::{Boundary, Name, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub name: Name,
    pub from: TimeOfDay,
    /// On the next day, unless it is after `from`.
    pub to: TimeOfDay,
    /// Those on which a period begins.
    pub days: Vec<Weekday>,
    pub zone: TimeZone,
}

impl Schedule {
    /// A period includes its start, and not its end.
    pub fn contains(&self, time: Time) -> bool {
        self.periods_around(time, 2)
            .any(|(start, end)| (start..end).contains(&time))
    }

    /// The first start or end after `time`. Periods that meet are one, so there may be none.
    pub fn next_boundary(&self, time: Time) -> Option<(Time, Boundary)> {
        /// The clocks may skip a weekly period, but not two in a row.
        const DAYS_SEARCHED: usize = 17;

        let change = |at: Time| {
            let was_on = self.contains(Time::from_micros(at.micros() - 1));
            match (was_on, self.contains(at)) {
                (false, true) => Some((at, Boundary::Start)),
                (true, false) => Some((at, Boundary::End)),
                _ => None,
            }
        };
        (self.periods_around(time, DAYS_SEARCHED))
            .flat_map(|(start, end)| [start, end])
            .filter(|&at| at > time)
            .find_map(change)
    }

    /// Those that begin on a number of `days`, from the day before that of `time`.
    fn periods_around(&self, time: Time, days: usize) -> impl Iterator<Item = (Time, Time)> {
        let today = self.zone.to_datetime(time.into()).date();
        let dates = today.yesterday().unwrap_or(today).series(1.day());
        (dates.take(days))
            .filter(|date| self.days.contains(&date.weekday()))
            .filter_map(|date| self.period_of(date))
    }

    fn period_of(&self, date: Date) -> Option<(Time, Time)> {
        let last_date = if self.to > self.from {
            date
        } else {
            date.tomorrow().ok()?
        };
        let start = self.first_reached(date.to_datetime(self.from))?;
        let end = self.first_reached(last_date.to_datetime(self.to))?;
        Some((start.into(), end.into()))
    }

    /// When the clocks first show that time, or jump over it.
    fn first_reached(&self, local: DateTime) -> Option<Timestamp> {
        let instants = self.zone.to_ambiguous_timestamp(local);
        let earlier = instants.earlier().ok()?;
        match instants.offset() {
            AmbiguousOffset::Gap { .. } => Some(self.zone.following(earlier).next()?.timestamp()),
            _ => Some(earlier),
        }
    }
}

#[cfg(test)]
mod tests {
    use tagwarden_model::Span;

    use crate::Site;

    use super::*;

    fn schedule(zone: &str, keys: &str) -> Schedule {
        let site = format!("site.time_zone = '{zone}'\nschedule = [{{ name = 's', {keys} }}]");
        Schedule::clone(&Site::of(&site).schedules[0])
    }

    /// The next four, in UTC, from midnight UTC.
    fn boundaries(schedule: &Schedule, date: &str) -> String {
        let first = schedule.next_boundary(format!("{date}T00:00Z").parse().unwrap());
        let all = std::iter::successors(first, |(at, _)| schedule.next_boundary(*at));
        let shown = |(at, what): (Time, Boundary)| format!("{what} {}", &at.to_string()[8..16]);
        Vec::from_iter(all.take(4).map(shown)).join(", ")
    }

    /// Berlin's clocks go from 02:00 to 03:00 on 29 March 2026, and from 03:00 to 02:00 on 25 October.
    #[test]
    fn both_changes_of_summer_time_are_followed() {
        for (keys, date, expected) in [
            (
                "from = '22:00', to = '06:00'",
                "2026-03-28",
                "end 28T05:00, start 28T21:00, end 29T04:00, start 29T20:00",
            ),
            (
                "from = '22:00', to = '06:00'",
                "2026-10-24",
                "end 24T04:00, start 24T20:00, end 25T05:00, start 25T21:00",
            ),
            (
                "from = '02:30', to = '04:00'",
                "2026-03-29",
                "start 29T01:00, end 29T02:00, start 30T00:30, end 30T02:00",
            ),
            (
                "from = '02:30', to = '04:00'",
                "2026-10-25",
                "start 25T00:30, end 25T03:00, start 26T01:30, end 26T03:00",
            ),
            (
                "from = '02:10', to = '02:50'",
                "2026-10-25",
                "start 25T00:10, end 25T00:50, start 26T01:10, end 26T01:50",
            ),
            (
                "from = '02:10', to = '02:50', days = ['sun']",
                "2026-03-23",
                "start 05T00:10, end 05T00:50, start 12T00:10, end 12T00:50",
            ),
        ] {
            assert_eq!(
                boundaries(&schedule("Europe/Berlin", keys), date),
                expected,
                "{keys}"
            );
        }
    }

    #[test]
    fn days_are_those_of_the_start_and_periods_that_meet_are_one() {
        let of = |keys| boundaries(&schedule("UTC", keys), "2026-03-02");
        assert_eq!(
            of("from = '22:00', to = '06:00', days = ['Friday']"),
            "start 06T22:00, end 07T06:00, start 13T22:00, end 14T06:00"
        );
        assert_eq!(
            of("from = '00:00', to = '24:00', days = ['sat-mon']"),
            "end 03T00:00, start 07T00:00, end 10T00:00, start 14T00:00"
        );
        assert_eq!(of("from = 06:00:00, to = '6:00'"), "");
    }

    /// These zones change at midnight, by half an hour, and in the other half of the year.
    #[test]
    fn boundaries_are_just_where_a_schedule_turns_on_or_off() {
        for zone in ["America/Santiago", "America/Havana", "Australia/Lord_Howe"] {
            for hours in [
                "from = '00:00', to = '02:15'",
                "from = '23:30', to = '00:30'",
            ] {
                let schedule = schedule(zone, hours);
                let mut now: Time = "2026-03-01T12:00Z".parse().unwrap();
                let (mut is_on, mut next) = (schedule.contains(now), schedule.next_boundary(now));
                for _ in 0..4 * 24 * 260 {
                    now = now + Span::from_secs(900);
                    if let Some((_, boundary)) = next.filter(|(at, _)| *at == now) {
                        assert_eq!(boundary == Boundary::End, is_on);
                        (is_on, next) = (!is_on, schedule.next_boundary(now));
                    }
                    assert_eq!(schedule.contains(now), is_on, "{zone} {hours} {now}");
                }
            }
        }
    }
}
