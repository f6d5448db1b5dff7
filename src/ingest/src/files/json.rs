//! JSON objects, one a line, spread over lines, or in an array.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;
use tagwarden_engine::Arrival;

use super::columns::Columns;
use super::faults::{BadRow, FileFaults, quoted};
use super::lines::{Lines, is_comment};
use super::row::RowReader;
use super::saved_events::SavedEvents;
use tagwarden_encoding::cells::{Cells, is_padding, texts, trim};

/// Whether the first thing in the window that is no comment starts an object or a list of them.
pub fn is_json(lines: &mut Lines) -> bool {
    lines.fill();
    let content = lines.rest().lines().filter(|line| !is_comment(line));
    let mut marks = content
        .flat_map(str::chars)
        .filter(|&mark| !is_padding(mark));
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), _) | (Some('['), Some('{' | ']'))
    )
}

/// The objects of a file as rows, each with the time that it claims to arrive at.
pub fn rows(
    lines: Lines,
    mut rows: RowReader,
    mut saved: SavedEvents,
    faults: FileFaults,
) -> impl Iterator<Item = Arrival> {
    let mut objects = Objects::new(lines);
    // Neighbouring objects mostly have the same keys.
    let mut last: Option<(Vec<String>, Columns)> = None;
    let mut one = Vec::new();
    let mut read = move |members: Members<'_>, line| {
        let keys = &members.keys;
        let (_, columns) = match &mut last {
            Some(known) if known.0[..] == keys[..] => known,
            other => {
                let owned = keys.iter().map(|key| key.to_string()).collect();
                other.insert((owned, Columns::of(keys)?))
            }
        };
        if columns.event.or(columns.epc).is_none()
            && let Some(arrivals) = saved.read(&members, line)
        {
            return arrivals.map(SmallVec::from_vec);
        }
        rows.read(columns, &texts(&members.values), line, &mut one)?;
        Ok(SmallVec::<[Arrival; 1]>::from_iter(one.pop()))
    };
    let next = move || {
        loop {
            match objects.next(&mut read)? {
                Ok(arrivals) => return Some(arrivals),
                Err(bad) => faults.row(bad),
            }
        }
    };
    std::iter::from_fn(next).flatten()
}

/// An object with each value as text: a number keeps its digits, `null` is empty, and an array or
/// object is its compact JSON.
#[derive(Default)]
pub struct Members<'a> {
    pub keys: Cells<'a>,
    pub values: Cells<'a>,
}

pub struct Objects {
    lines: Lines,
    /// The line of a `[` that has not been closed yet.
    open_array: Option<u64>,
}

impl Objects {
    pub fn new(lines: Lines) -> Self {
        Self {
            lines,
            open_array: None,
        }
    }

    /// Gives the next object and its line to `read`. After broken JSON, goes on at the next line.
    pub fn next<T>(
        &mut self,
        mut read: impl FnMut(Members<'_>, u64) -> Result<T, String>,
    ) -> Option<Result<T, BadRow>> {
        if let Err(bad) = self.seek_object()? {
            return Some(Err(bad));
        }
        let line = self.lines.line();
        let error = loop {
            let mut stream = serde_json::Deserializer::from_str(self.lines.rest()).into_iter();
            let outcome = stream.next()?.map(|members| read(members, line));
            let length = stream.byte_offset();
            drop(stream);
            match outcome {
                Ok(value) => {
                    self.lines.consume(length);
                    return Some(value.map_err(|cause| BadRow { line, cause }));
                }
                Err(error) if error.is_eof() && self.lines.extend() => {}
                Err(error) => break error,
            }
        };
        let cause = explain(&error, line);
        self.skip_broken_object();
        Some(Err(BadRow { line, cause }))
    }

    /// Moves to the next `{`. Nothing at the end of the text.
    fn seek_object(&mut self) -> Option<Result<(), BadRow>> {
        while self.lines.fill() {
            let mark = self.lines.rest().chars().next()?;
            match (mark, self.open_array) {
                ('{', _) => return Some(Ok(())),
                ('[', None) => self.open_array = Some(self.lines.line()),
                (']', Some(_)) => self.open_array = None,
                _ if mark == ',' || is_padding(mark) => {}
                _ if is_comment(self.lines.first()) => {
                    self.lines.skip_line();
                    continue;
                }
                _ => {
                    let (line, found) = (self.lines.line(), quoted(self.lines.first()));
                    let cause = format!("expected a JSON object, but found {found}");
                    self.skip_rest_of_line();
                    return Some(Err(BadRow { line, cause }));
                }
            }
            self.lines.consume(mark.len_utf8());
        }
        let line = self.open_array.take()?;
        let cause = "the array that starts here is never closed".into();
        Some(Err(BadRow { line, cause }))
    }

    /// An object that is spread over lines goes on for as long as they look like its members.
    fn skip_broken_object(&mut self) {
        let is_spread = trim(self.lines.first()) == "{";
        self.skip_rest_of_line();
        while is_spread && self.lines.fill() && !trim(self.lines.first()).starts_with('{') {
            if self.lines.first().starts_with(']') {
                break;
            }
            self.lines.skip_line();
        }
    }

    fn skip_rest_of_line(&mut self) {
        if trim(self.lines.first()).ends_with(']') {
            self.open_array = None;
        }
        self.lines.skip_line();
    }
}

/// The parser counts lines from the start of the object.
fn explain(error: &serde_json::Error, first_line: u64) -> String {
    if error.is_eof() {
        return "the JSON object is never closed".into();
    }
    let message = error.to_string();
    let (what, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
    match error.line() as u64 {
        0 | 1 => format!("bad JSON: {what} at character {}", error.column()),
        line => format!("bad JSON: {what} on line {}", first_line + line - 1),
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let text = |raw| as_text(raw).map_err(|_| serde::de::Error::custom("bad \\u escape"));
        while let Some((key, value)) = map.next_entry()? {
            self.keys.push(text(key)?);
            self.values.push(text(value)?);
        }
        Ok(self)
    }
}

fn as_text(value: &RawValue) -> serde_json::Result<Cow<'_, str>> {
    let json = value.get();
    Ok(match json.as_bytes() {
        [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => {
            trim(&json[1..json.len() - 1]).into()
        }
        [b'"', ..] => trim(&serde_json::from_str::<String>(json)?)
            .to_owned()
            .into(),
        [b'[' | b'{', ..] => compact(json).into(),
        b"null" => "".into(),
        _ => json.into(),
    })
}

/// Drops the spaces between the tokens of valid JSON. Parsing it would round long numbers.
fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |character: &char| {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            _ => {}
        }
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}
