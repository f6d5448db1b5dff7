//! Times in filters, as people give them.

use jiff::civil::{Date, DateTime, Time as TimeOfDay};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use tagwarden_ingest::files::{PLAUSIBLE_TIMES, parse_time};
use tagwarden_model::{Span, Time};

const FORMS: &str =
    "write a time like today, 4h, 08:15, 2026-03-02, 2026-03-02 08:15 or 2026-03-02T08:15:00Z";

/// A duration is that long before `now`, a day is its start, and what has no offset is in the `zone`.
pub fn parse(text: &str, now: Time, zone: &TimeZone) -> Result<Time, String> {
    let today = zone.to_datetime(now.into()).date();
    let start_of = |day: Date| {
        day.to_zoned_datetime(zone.clone())
            .map(|it| it.timestamp().into())
            .map_err(|it| it.to_string())
    };
    let local = |civil: DateTime| match zone.to_ambiguous_timestamp(civil).unambiguous() {
        Ok(time) => Ok(time.into()),
        Err(_) => Err(
            "the clocks changed then, so that came twice or never; add its offset, like +01:00"
                .into(),
        ),
    };
    // A `+` that was not percent-encoded arrives as a space.
    let with_plus = text
        .rsplit_once(' ')
        .filter(|(start, _)| start.contains(':'))
        .map(|(start, offset)| format!("{start}+{offset}"));
    if let Some(time) = [Some(text), with_plus.as_deref()]
        .into_iter()
        .flatten()
        .find_map(|it| it.parse::<Timestamp>().ok())
    {
        return Ok(time.into());
    }
    match text.to_lowercase().as_str() {
        "now" => Ok(now),
        "today" => start_of(today),
        "yesterday" => start_of(today.saturating_sub(1.day())),
        _ if text.contains('-') && text.contains(':') => local(text.parse().map_err(|_| FORMS)?),
        _ if text.contains('-') => start_of(text.parse().map_err(|_| FORMS)?),
        _ if text.contains(':') => {
            let zero = if text.find(':') == Some(1) { "0" } else { "" };
            local(
                today.to_datetime(
                    format!("{zero}{text}")
                        .parse::<TimeOfDay>()
                        .map_err(|_| FORMS)?,
                ),
            )
        }
        word => match word.trim_end_matches("ago").parse::<Span>() {
            Ok(span) => Ok(now - span),
            Err(_) => (parse_time(text).ok().map(|it| it.0))
                .filter(|it| PLAUSIBLE_TIMES.contains(it))
                .ok_or(FORMS.into()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_berlin(text: &str) -> Result<String, String> {
        // Summer time began at 01:00 UTC on this day.
        let now = "2026-03-29T22:30:00Z".parse().unwrap();
        parse(text, now, &TimeZone::get("Europe/Berlin").unwrap()).map(|it| it.to_string())
    }

    #[test]
    fn times_are_in_the_sites_zone_unless_they_say_otherwise() {
        for (text, utc) in [
            ("Today", "03-29T22:00"),
            ("yesterday", "03-28T23:00"),
            ("4h", "03-29T18:30"),
            ("1h 30m ago", "03-29T21:00"),
            ("7d", "03-22T22:30"),
            ("0:15", "03-29T22:15"),
            ("2026-03-02", "03-01T23:00"),
            ("2026-07-02 08:15", "07-02T06:15"),
            ("2026-07-02T08:15:00Z", "07-02T08:15"),
            ("2026-07-02T08:15:00 03:00", "07-02T05:15"),
            ("1772438400", "03-02T08:00"),
        ] {
            assert_eq!(in_berlin(text), Ok(format!("2026-{utc}:00.000Z")), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_or_could_be_two_is_refused() {
        for text in ["", "4", "soon", "02/03/2026", "2026-13-01", "-4h", "25:00"] {
            assert_eq!(in_berlin(text), Err(FORMS.into()), "{text}");
        }
        for text in ["2026-03-29 02:30", "2026-10-25 02:30"] {
            assert!(in_berlin(text).unwrap_err().contains("add its offset"));
        }
    }
}
