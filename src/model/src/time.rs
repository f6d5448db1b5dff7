//! Instants and lengths of time, in microseconds. All arithmetic saturates.

use std::cell::RefCell;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, SpanRelativeTo, Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};

/// An instant on the daemon's clock, in microseconds since the Unix epoch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(i64);

/// A signed length of time, in microseconds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span(i64);

impl Time {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    /// The range that RFC 3339 and the calendar library can both express: years 0 to 9999.
    const PRINTABLE: (i64, i64) = (-62_167_219_200_000_000, 253_402_207_200_000_000);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    /// The first of some deadlines, any of which may be unset.
    #[inline]
    pub fn earliest<const N: usize>(deadlines: [Option<Self>; N]) -> Option<Self> {
        let first =
            (deadlines.iter()).fold(Self::MAX, |first, it| it.map_or(first, |it| it.min(first)));
        deadlines.iter().any(Option::is_some).then_some(first)
    }

    /// Appends RFC 3339 in UTC, with milliseconds, or microseconds where there are any.
    #[inline]
    pub fn write_rfc3339(self, out: &mut Vec<u8>) {
        const MINUTE: i64 = 60_000_000;
        static THREE_DIGITS: [[u8; 3]; 1000] = {
            let (mut all, mut number) = ([[0; 3]; 1000], 0);
            while number < all.len() {
                write_digits(&mut all[number], number as u32);
                number += 1;
            }
            all
        };
        thread_local! {
            /// The start of the last minute that was written, since times come in order and the
            /// calendar is slow.
            static LAST: RefCell<(i64, [u8; 27])> = const { RefCell::new((i64::MIN, [0; 27])) };
        }

        let time = self.0.clamp(Self::PRINTABLE.0, Self::PRINTABLE.1);
        let start = out.len();
        let micros = LAST.with_borrow_mut(|(minute, text)| {
            if !(0..MINUTE).contains(&time.wrapping_sub(*minute)) {
                (*minute, *text) = (time - time.rem_euclid(MINUTE), self.start_of_minute());
            }
            out.extend_from_slice(text);
            (time - *minute) as u32
        });
        let text = &mut out[start..][..27];
        let digits = |number: u32| &THREE_DIGITS[(number % 1000) as usize];
        text[17..19].copy_from_slice(&digits(micros / 1_000_000)[1..]);
        text[20..23].copy_from_slice(digits(micros / 1000));
        if micros.is_multiple_of(1000) {
            text[23] = b'Z';
            out.truncate(start + 24);
        } else {
            text[23..26].copy_from_slice(digits(micros));
        }
    }

    #[cold]
    fn start_of_minute(self) -> [u8; 27] {
        let civil = Offset::UTC.to_datetime(self.into());
        let mut text = *b"0000-00-00T00:00:00.000000Z";
        write_digits(&mut text[0..4], civil.year().unsigned_abs().into());
        write_digits(&mut text[5..7], civil.month().unsigned_abs().into());
        write_digits(&mut text[8..10], civil.day().unsigned_abs().into());
        write_digits(&mut text[11..13], civil.hour().unsigned_abs().into());
        write_digits(&mut text[14..16], civil.minute().unsigned_abs().into());
        text
    }
}

/// As many of the last digits as there is room for.
const fn write_digits(mut digits: &mut [u8], mut value: u32) {
    while let [rest @ .., last] = digits {
        *last = b'0' + (value % 10) as u8;
        (digits, value) = (rest, value / 10);
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        let (first, last) = Time::PRINTABLE;
        Self::from_microsecond(time.0.clamp(first, last)).unwrap_or(Self::MAX)
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    /// Reads RFC 3339.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Timestamp>().map(Self::from)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_rfc3339(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    pub fn from_secs_f64(secs: f64) -> Self {
        Self((secs * 1e6).round() as i64)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub const fn millis(self) -> i64 {
        self.0 / 1000
    }

    pub fn secs_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub const fn times(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

/// A negative span becomes zero.
impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_micros(span.0.try_into().unwrap_or(0))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not a duration; write one like 250ms, 2s, 10m or 1h 30m")]
pub struct BadDuration(String);

impl FromStr for Span {
    type Err = BadDuration;

    /// Reads `250ms`, `1.5s` or `1h 30m`. A day is 24 hours; a negative duration is an error.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim()
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|duration| Duration::try_from(duration).ok())
            .map(Self::from)
            .ok_or_else(|| BadDuration(text.to_owned()))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        write!(f, "{sign}{:#}", SignedDuration::from_micros(self.0).abs())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! saturating {
    ($($trait:ident::$method:ident($left:ty, $right:ty) -> $result:ident = $operation:ident;)*) => {$(
        impl $trait<$right> for $left {
            type Output = $result;

            #[inline]
            fn $method(self, other: $right) -> $result {
                $result(self.0.$operation(other.0))
            }
        }
    )*};
}

saturating! {
    Add::add(Time, Span) -> Time = saturating_add;
    Sub::sub(Time, Span) -> Time = saturating_sub;
    Sub::sub(Time, Time) -> Span = saturating_sub;
    Add::add(Span, Span) -> Span = saturating_add;
    Sub::sub(Span, Span) -> Span = saturating_sub;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_print_as_rfc_3339() {
        for text in ["2026-03-02T08:00:01.000Z", "1969-12-31T23:59:59.999001Z"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), text);
        }
        assert_eq!(Time::MIN.to_string(), "0000-01-01T00:00:00.000Z");
        assert!(Time::MAX.to_string().starts_with("9999-12-30T"));
    }

    #[test]
    fn a_time_prints_the_same_whatever_was_printed_before() {
        for start in [-61_000_000, 1_772_438_399_000_000] {
            for time in (0..400).map(|step| Time::from_micros(start + step * 499_750)) {
                let digits = if time.0 % 1000 == 0 { 3 } else { 6 };
                assert_eq!(
                    time.to_string(),
                    format!("{:.digits$}", Timestamp::from(time))
                );
            }
        }
    }

    #[test]
    fn durations_read_as_people_write_them() {
        for (text, millis) in [
            ("250ms", 250),
            ("1h 30m", 5_400_000),
            ("1.5s", 1500),
            ("1d", 86_400_000),
            ("1800000ms", 1_800_000),
        ] {
            assert_eq!(text.parse(), Ok(Span::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "-2s", "2s ago", "1 month", "soon"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
        assert_eq!(Span::from_millis(90_500).to_string(), "1m 30s 500ms");
    }
}
