//! Splits a row of CSV into trimmed cells.
//!
//! This is not left to a CSV library, because there a stray quote swallows the rest of the file.
//! Here it costs its own row.

use std::borrow::Cow;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use smallvec::SmallVec;

pub const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub type Cells<'a> = SmallVec<[Cow<'a, str>; 12]>;

/// Cells that own nothing, and so cost nothing to drop.
pub type Texts<'a> = SmallVec<[&'a str; 16]>;

pub fn texts<'a>(cells: &'a [Cow<'_, str>]) -> Texts<'a> {
    cells.iter().map(|cell| &**cell).collect()
}

/// How far a closing quote is looked for.
pub const LONGEST_QUOTED: usize = 1 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadQuote {
    #[error("a quote is opened and never closed")]
    Unclosed,
    #[error("a quoted cell does not end with its quote; write a quote inside it as \"\"")]
    TextAfter,
}

/// Splits the first line of `text` and gives its length, unless it holds a quote.
#[inline]
pub fn split_plain<'a>(text: &'a str, separator: u8, cells: &mut Texts<'a>) -> Option<usize> {
    let (mut start, mut first) = (0, 0);
    while let Some(rest) = text.as_bytes().get(first..) {
        let mut marks = match rest.first_chunk() {
            Some(bytes) => marks(bytes, separator),
            None => marks(&padded(rest), separator),
        };
        while marks != 0 {
            let at = first + marks.trailing_zeros() as usize;
            cells.push(trim(&text[start..at]));
            match text.as_bytes()[at] {
                b'\n' => return Some(at),
                b'"' => return None,
                _ => (start, marks) = (at + 1, marks & (marks - 1)),
            }
        }
        first += AT_ONCE;
    }
    cells.push(trim(&text[start..]));
    Some(text.len())
}

const AT_ONCE: usize = 64;

/// A bit for each byte that is a separator, a line end or a quote.
#[inline(always)]
fn marks(bytes: &[u8; AT_ONCE], separator: u8) -> u64 {
    dispatch!(Level::baseline(), simd => {
        let bytes = u8x64::load_array_ref(simd, bytes);
        (bytes.simd_eq(separator) | bytes.simd_eq(b'\n') | bytes.simd_eq(b'"')).to_bitmask()
    })
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; AT_ONCE] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or_default())
}

/// Splits the first row of `text`, which may span lines, and gives its length with its line end.
pub fn split(text: &str, separator: u8) -> Result<(Cells<'_>, usize), BadQuote> {
    let ends_cell = |character| character == char::from(separator) || character == '\n';
    let is_space = |character| is_padding(character) && !ends_cell(character);
    let mut cells = Cells::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(is_space);
        if let Some(inside) = rest.strip_prefix('"') {
            let end = closing_quote(inside).ok_or(BadQuote::Unclosed)?;
            cells.push(match trim(&inside[..end]) {
                cell if cell.contains('"') => cell.replace("\"\"", "\"").into(),
                cell => cell.into(),
            });
            rest = inside[end + 1..].trim_start_matches(is_space);
        } else {
            let end = rest.find(ends_cell).unwrap_or(rest.len());
            cells.push(trim(&rest[..end]).into());
            rest = &rest[end..];
        }
        match rest.bytes().next() {
            None => return Ok((cells, text.len())),
            Some(b'\n') => return Ok((cells, text.len() - rest.len() + 1)),
            Some(byte) if byte == separator => rest = &rest[1..],
            Some(_) => return Err(BadQuote::TextAfter),
        }
    }
}

fn closing_quote(inside: &str) -> Option<usize> {
    let bytes = inside.as_bytes();
    let mut quotes = memchr::memchr_iter(b'"', &bytes[..bytes.len().min(LONGEST_QUOTED)]);
    loop {
        let at = quotes.next()?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        quotes.next();
    }
}

/// Spaces, and the invisible characters that exports and joined files leave around values.
#[inline]
pub fn is_padding(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\0' | '\u{1A}' | '\u{200B}' | '\u{FEFF}')
}

#[inline]
pub fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => text,
        _ => text.trim_matches(is_padding),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_line_is_split_as_any_row_is_wherever_its_marks_fall() {
        for length in 0..=2 * AT_ONCE + 1 {
            for rest in ["", ",", "\n", ", ü ,,b", ",b\n\"c\",d"] {
                let (text, mut cells) = ("a".repeat(length) + rest, Texts::new());
                assert_eq!(
                    split_plain(&text, b',', &mut cells),
                    text.split('\n').next().map(str::len)
                );
                assert_eq!(cells, texts(&split(&text, b',').unwrap().0));
            }
            let quoted = "a".repeat(length) + ",\"b\"\n";
            assert_eq!(split_plain(&quoted, b',', &mut Texts::new()), None);
        }
    }
}
