//! Times as files and messages give them.

use std::ops::Range;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use tagwarden_model::{Span, Time};

/// The years 2000 to 2100. A number outside them is likely no Unix time, but a spreadsheet's day
/// count or a time since some start.
pub const PLAUSIBLE: Range<Time> =
    Time::from_millis(946_684_800_000)..Time::from_millis(4_102_444_800_000);

pub const ROUNDED: &str = "was rounded by a spreadsheet and has lost digits; format the column as text and export it again";
const AMBIGUOUS: &str =
    "may have the day or the month first; write the year first, like 2026-03-02T08:00:00Z";
const NO_TIME_OF_DAY: &str = "has no time of day; write it like 2026-03-02T08:00:00Z";
const NOT_A_TIME: &str =
    "is not a time; write one like 2026-03-02T08:00:00Z, or a Unix time in s, ms or µs";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Unix,
    WithOffset,
    /// A date and time with no offset, which is taken for UTC.
    Zoneless,
}

/// The error completes a sentence that starts with the text.
#[inline]
pub fn parse(text: &str) -> Result<(Time, Form), &'static str> {
    if let Some(time) = unix(text) {
        return Ok((time, Form::Unix));
    }
    match text.parse() {
        Ok(time) => Ok((time, Form::WithOffset)),
        Err(_) => parse_loosely(text),
    }
}

/// Reads a file's times, of which most differ from the one before only in their seconds.
#[derive(Default)]
pub struct Series(Option<Minute>);

struct Minute {
    /// What stands before and after the seconds.
    head: [u8; HEAD],
    zone: Vec<u8>,
    start: Time,
    form: Form,
}

const HEAD: usize = "2026-03-02T08:00:".len();

impl Series {
    /// Gives just what [`parse`] does.
    #[inline]
    pub fn parse(&mut self, text: &str) -> Result<(Time, Form), &'static str> {
        let Some((head, seconds, zone)) = around_seconds(text.as_bytes()) else {
            return parse(text);
        };
        let is_it = |it: &&Minute| it.head == *head && it.zone.iter().eq(zone);
        if let Some(minute) = self.0.as_ref().filter(is_it) {
            return Ok((minute.start + seconds, minute.form));
        }
        let (time, form) = parse(text)?;
        self.0 = PLAUSIBLE.contains(&time).then(|| Minute {
            head: *head,
            zone: zone.to_vec(),
            start: time - seconds,
            form,
        });
        Ok((time, form))
    }
}

/// Cuts a time into what stands before its seconds, those with their fraction, and its zone.
#[inline]
fn around_seconds(text: &[u8]) -> Option<(&[u8; HEAD], Span, &[u8])> {
    /// In microseconds, for each place of a fraction.
    const UNITS: [i64; 9] = [100_000, 10_000, 1000, 100, 10, 1, 0, 0, 0];

    let (head, rest) = text.split_first_chunk::<HEAD>()?;
    let (
        [.., b'T' | b' ', _, _, b':', _, _, b':'],
        [tens @ b'0'..=b'5', ones @ b'0'..=b'9', rest @ ..],
    ) = (head, rest)
    else {
        return None;
    };
    let digit = |byte: &u8| i64::from(byte - b'0');
    let (mut micros, mut zone) = ((digit(tens) * 10 + digit(ones)) * 1_000_000, rest);
    if let [b'.' | b',', fraction @ ..] = rest {
        for (place, unit) in UNITS.into_iter().enumerate() {
            let Some(byte @ b'0'..=b'9') = fraction.get(place) else {
                break;
            };
            (micros, zone) = (micros + digit(byte) * unit, &fraction[place + 1..]);
        }
    }
    matches!(zone, [] | [b'Z' | b'+' | b'-', ..]).then_some((head, Span::from_micros(micros), zone))
}

/// Whether the text starts like `8:00` or `08:00`.
pub fn is_time_of_day(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', ..]
            | [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', ..]
    )
}

pub fn is_date(text: &str) -> bool {
    matches!(parse(text), Err(NO_TIME_OF_DAY | AMBIGUOUS))
}

/// Their value, if all are digits. Neighbours are joined in pairs, fours and eights, all at once.
#[inline]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let digits = u64::from_le_bytes(text) ^ each(b'0');
    // Only up to 9 does a byte stay below 16 when 6 is added.
    ((digits | digits.wrapping_add(each(6))) & each(0xF0) == 0).then(|| {
        let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        (fours & 0xFFFF) * 10_000 + (fours >> 32)
    })
}

/// The size of the number tells its unit: from 1973 to 5138, no two units overlap.
#[inline]
fn unix(text: &str) -> Option<Time> {
    let (mut whole, mut rest) = (0, text.as_bytes());
    if let Some((&first, after)) = rest.split_first_chunk()
        && let Some(number) = eight_digits(first)
    {
        (whole, rest) = (number, after);
    }
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        whole = u64::wrapping_mul(whole, 10).wrapping_add(u64::from(digit - b'0'));
        rest = after;
    }
    let fraction = match (text.len() - rest.len(), rest) {
        (1..=19, []) => rest,
        (1..=19, [b'.' | b',', fraction @ ..]) => fraction,
        _ => return None,
    };
    let (mut micros, mut unit) = match whole {
        ..100_000_000_000 => (whole * 1_000_000, 1_000_000),
        100_000_000_000..100_000_000_000_000 => (whole * 1000, 1000),
        100_000_000_000_000..100_000_000_000_000_000 => (whole, 1),
        _ => (whole / 1000, 0),
    };
    for &byte in fraction {
        unit /= 10;
        micros += unit * u64::from(char::from(byte).to_digit(10)?);
    }
    Some(Time::from_micros(micros.try_into().ok()?))
}

fn parse_loosely(text: &str) -> Result<(Time, Form), &'static str> {
    if let Some(time) = scientific(text) {
        return Ok((time?, Form::Unix));
    }
    let (date, clock) = text.split_once([' ', 'T', 't']).unwrap_or((text, ""));
    let parts: Vec<&str> = date.trim_end_matches(',').split(['-', '/', '.']).collect();
    let is_numeric = parts.iter().all(|part| part.parse::<u16>().is_ok());
    let [year, month, day] = parts[..] else {
        return Err(NOT_A_TIME);
    };
    match year.len() {
        _ if !is_numeric => return Err(NOT_A_TIME),
        1 | 2 => return Err(AMBIGUOUS),
        _ if clock.is_empty() => return Err(NO_TIME_OF_DAY),
        _ => {}
    }
    let clock = clock
        .replace(' ', "")
        .replace("UTC", "Z")
        .replace("GMT", "Z");
    let zero = if clock.find(':') == Some(1) { "0" } else { "" };
    let tidy = format!("{year}-{month:0>2}-{day:0>2}T{zero}{clock}");
    if let Ok(time) = tidy.parse() {
        return Ok((time, Form::WithOffset));
    }
    // The parser of civil times would pass over a zone's name or a bad offset.
    let civil = Some(tidy).filter(|_| !clock.contains(['[', '+', '-']));
    civil
        .and_then(|civil| civil.parse::<DateTime>().ok())
        .and_then(|civil| Offset::UTC.to_timestamp(civil).ok())
        .map(|time| (time.into(), Form::Zoneless))
        .ok_or(NOT_A_TIME)
}

/// `1.772438402123E9`, as some JSON writers print a time. With fewer digits than name the second,
/// it is a spreadsheet's rounding.
fn scientific(text: &str) -> Option<Result<Time, &'static str>> {
    const DIGITS_OF_A_SECOND: usize = 10;

    let (mantissa, exponent) = text.split_once(['E', 'e'])?;
    let point = usize::from(exponent.parse::<u8>().ok()?) + 1;
    let (first, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let digits = format!("{first}{fraction}");
    if first.len() != 1 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // A spreadsheet always writes the sign; a program that leaves it out has only dropped zeros.
    if exponent.starts_with('+') && digits.len() < DIGITS_OF_A_SECOND {
        return Some(Err(ROUNDED));
    }
    let digits = format!("{digits:0<point$}");
    unix(&format!("{}.{}", &digits[..point], &digits[point..])).map(Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_instant() {
        for (text, form) in [
            ("2026-03-02T08:00:02.5Z", Form::WithOffset),
            ("2026-03-02 08:00:02,500z", Form::WithOffset),
            ("2026-03-02T13:30:02.5000000+05:30", Form::WithOffset),
            ("2026-03-02 09:00:02.5 +0100", Form::WithOffset),
            ("2026-03-02 08:00:02.5 UTC", Form::WithOffset),
            ("2026-03-02 08:00:02.5", Form::Zoneless),
            ("2026/3/2 8:00:02.5", Form::Zoneless),
            ("1772438402.5", Form::Unix),
            ("1772438402,5", Form::Unix),
            ("1772438402500", Form::Unix),
            ("1772438402500.0", Form::Unix),
            ("1772438402500000", Form::Unix),
            ("1772438402500000000", Form::Unix),
            ("1.7724384025E9", Form::Unix),
            ("1.7724384025e+12", Form::Unix),
        ] {
            let expected = Time::from_millis(1_772_438_402_500);
            assert_eq!(parse(text), Ok((expected, form)), "{text}");
        }
    }

    #[test]
    fn a_series_reads_each_time_as_it_is_read_alone() {
        let mut series = Series::default();
        for minute in [
            "2026-03-02T08:00",
            "2026-03-02 23:59",
            "1969-12-31T23:59",
            "2026-02-30T08:00",
        ] {
            for zone in ["Z", "", "+05:30", "-0100", " UTC", "+", "ZZ", " .5Z", " PM"] {
                for seconds in [
                    "02",
                    "59.9",
                    "60",
                    "61",
                    "07,250",
                    "00.1234567",
                    "01.",
                    "7",
                    "03.1234567891",
                ] {
                    let text = format!("{minute}:{seconds}{zone}");
                    assert_eq!(series.parse(&text), parse(&text), "{text}");
                }
            }
        }
    }

    #[test]
    fn eight_bytes_are_a_number_just_if_all_are_digits() {
        for digits in [*b"00000000", *b"99999999", *b"17724384"] {
            for (at, byte) in (0..8).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut text = digits;
                text[at] = byte;
                let number = || str::from_utf8(&text).unwrap().parse().unwrap();
                assert_eq!(eight_digits(text), byte.is_ascii_digit().then(number));
            }
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_cause() {
        for (text, cause) in [
            ("02/03/2026 08:00:02", AMBIGUOUS),
            ("2.3.26 08:00", AMBIGUOUS),
            ("02.03.2026", AMBIGUOUS),
            ("1.77244E+12", ROUNDED),
            ("2026-03-02", NO_TIME_OF_DAY),
            ("2026-02-30T08:00:00Z", NOT_A_TIME),
            ("2026-03-02 08:00:02 PM", NOT_A_TIME),
            ("2026-03-02 08:00:02 CET", NOT_A_TIME),
            ("2026-03-02T08:00:02[Europe/Paris]", NOT_A_TIME),
            ("00:02.5", NOT_A_TIME),
            ("99999999999999999999", NOT_A_TIME),
            ("1e200", NOT_A_TIME),
            ("-5", NOT_A_TIME),
            ("", NOT_A_TIME),
        ] {
            assert_eq!(parse(text), Err(cause), "{text}");
        }
    }
}
