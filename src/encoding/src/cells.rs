//! Splits a row of CSV into trimmed cells.
//!
//! This is not left to a CSV library, because there a stray quote swallows the rest of the file.
//! Here it costs its own row.

use std::borrow::Cow;

use smallvec::SmallVec;
use wide::u8x16;

pub const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub type Cells<'a> = SmallVec<[Cow<'a, str>; 12]>;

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
pub fn split_plain<'a>(text: &'a str, separator: u8, cells: &mut Cells<'a>) -> Option<usize> {
    const AT_ONCE: usize = 16;

    let mut start = 0;
    for (bytes, first) in text.as_bytes().chunks(AT_ONCE).zip((0..).step_by(AT_ONCE)) {
        let bytes = u8x16::from_array(bytes.try_into().unwrap_or_else(|_| {
            std::array::from_fn(|at| bytes.get(at).copied().unwrap_or_default())
        }));
        let is = |byte| bytes.simd_eq(u8x16::splat(byte));
        let mut marks = (is(separator) | is(b'\n') | is(b'"')).to_bitmask();
        while marks != 0 {
            let at = first + marks.trailing_zeros() as usize;
            cells.push(trim(&text[start..at]).into());
            match text.as_bytes()[at] {
                b'\n' => return Some(at),
                b'"' => return None,
                _ => (start, marks) = (at + 1, marks & (marks - 1)),
            }
        }
    }
    cells.push(trim(&text[start..]).into());
    Some(text.len())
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
