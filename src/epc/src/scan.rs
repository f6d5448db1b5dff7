//! Element strings as a barcode scanner sends them: no brackets, and a group separator (GS) after
//! each value whose length is not predefined.

use std::borrow::Cow;

use super::elements::Element;
use super::error::Error;
use super::field::all_digits;

pub const SEPARATOR: char = '\u{1D}';

/// What scanners and loggers put for a separator, which a keyboard cannot type. None of the single
/// characters may be in a GS1 value.
const STAND_INS: [&str; 11] = [
    "<GS>", "{GS}", "[GS]", "<FNC1>", "{FNC1}", "\\x1d", "\\u001d", "\u{241D}", "^", "~", "|",
];

/// The symbology identifiers of GS1-128, DataBar, DataMatrix, QR Code and DotCode with GS1 data.
const GS1_SYMBOLOGIES: [&str; 5] = ["]C1", "]e0", "]d2", "]Q3", "]J1"];

/// The data after a symbology identifier, and whether that says that it is an element string.
pub fn without_symbology(text: &str) -> (&str, bool) {
    match text.as_bytes() {
        [b']', b'A'..=b'Z' | b'a'..=b'z', b'0'..=b'9', ..] => {
            (text[3..].trim(), GS1_SYMBOLOGIES.contains(&&text[..3]))
        }
        _ => (text, false),
    }
}

pub fn with_true_separators(text: &str) -> Cow<'_, str> {
    let mut text = Cow::from(text);
    if text.contains(['<', '{', '[', '\\', '\u{241D}', '^', '~', '|']) {
        for stand_in in STAND_INS {
            text = text.replace(stand_in, "\u{1D}").into();
        }
    }
    text
}

/// The text must have no spaces, and true separators.
pub fn elements(text: &str) -> Result<Vec<Element<'_>>, Error> {
    let mut elements = Vec::new();
    for mut rest in text.split(SEPARATOR) {
        while !rest.is_empty() {
            let (ai, length) = leading_ai(rest).ok_or_else(|| Error::no_ai(rest))?;
            rest = &rest[ai.len()..];
            let value = match length {
                Some(digits) => (rest.get(..digits).filter(|it| all_digits(it)))
                    .ok_or_else(|| Error::ElementDigits(ai.into(), digits))?,
                None => rest,
            };
            rest = &rest[value.len()..];
            elements.push((ai, value.into()));
        }
    }
    Ok(elements)
}

/// An AI's first two digits tell its length, and that of its value if this is predefined.
fn leading_ai(text: &str) -> Option<(&str, Option<usize>)> {
    let (digits, length) = match text.get(..2)?.parse::<u8>().ok()? {
        0 => (2, Some(18)),
        1..=3 => (2, Some(14)),
        11..=19 => (2, Some(6)),
        20 => (2, Some(2)),
        31..=36 => (4, Some(6)),
        41 => (3, Some(13)),
        10 | 21 | 22 | 30 | 37 | 90..=99 => (2, None),
        23..=25 | 40 | 42 | 71 => (3, None),
        39 | 43 | 70 | 72 | 80..=82 => (4, None),
        _ => return None,
    };
    Some((text.get(..digits).filter(|ai| all_digits(ai))?, length))
}
