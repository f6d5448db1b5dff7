//! CSV as people and programs save it, Impinj ItemTest exports included.

use std::borrow::Cow;

use anyhow::{anyhow, bail};
use tagwarden_engine::Arrival;

use super::faults::{BadRow, FileFaults, quoted};
use super::lines::{Lines, is_comment};
use super::row::{Columns, RowReader};
use tagwarden_encoding::cells::{self, BadQuote, Cells, LONGEST_QUOTED, SEPARATORS, trim};

/// How far down the header is looked for.
const MOST_TITLE_LINES: u64 = 100;

/// The rows of a table, each with the time that it claims to arrive at.
pub struct Table {
    lines: Lines,
    header: Header,
    rows: RowReader,
    faults: FileFaults,
}

struct Header {
    columns: Columns,
    /// Unknown until the first row in ItemTest exports, whose header is a comment with commas
    /// whatever the rows use.
    separator: Option<u8>,
}

impl Table {
    pub fn open(mut lines: Lines, rows: RowReader, faults: FileFaults) -> anyhow::Result<Self> {
        let header = find_header(&mut lines, &faults)?;
        if let Some(doubt) = header.columns.doubt() {
            faults.warn(lines.line(), doubt);
        }
        lines.skip_line();
        if !lines.fill() {
            faults.warn(lines.line() - 1, "there are no rows below the header");
        }
        Ok(Self {
            lines,
            header,
            rows,
            faults,
        })
    }

    /// Reads a row that has no quotes and nothing wrong with it, as nearly all do.
    #[inline]
    fn plain_row(&mut self) -> Option<Arrival> {
        let separator = self.header.separator?;
        let mut cells = Cells::new();
        let length = cells::split_plain(self.lines.rest(), separator, &mut cells)?;
        let line = self.lines.line();
        let row = read_row(
            &mut self.rows,
            &self.header.columns,
            separator,
            &mut cells,
            line,
        );
        drop(cells);
        row.ok().inspect(|_| self.lines.consume_line(length))
    }

    /// Consumes at least one line, whatever is on it.
    fn any_row(&mut self) -> Result<Option<Arrival>, String> {
        let first = self.lines.first();
        let separator = self
            .header
            .separator
            .unwrap_or_else(|| guess_separator(first));
        let is_comment = is_comment(first);
        // Files that were joined repeat their headers.
        if let Some(header) = Header::read(first) {
            self.lines.skip_line();
            self.header = header?;
            return Ok(None);
        }
        if is_comment {
            self.lines.skip_line();
            return Ok(None);
        }
        self.take_in_quoted_lines(separator);
        let (row, length) = match cells::split(self.lines.rest(), separator) {
            Ok((cells, length)) if cells.iter().all(|cell| cell.is_empty()) => (Ok(None), length),
            Ok((mut cells, length)) => {
                let (columns, line) = (&self.header.columns, self.lines.line());
                let row = read_row(&mut self.rows, columns, separator, &mut cells, line);
                (row.map(Some), length)
            }
            Err(error) => {
                let length = (self.lines.first().len() + 1).min(self.lines.rest().len());
                (Err(error.to_string()), length)
            }
        };
        self.lines.consume(length);
        if matches!(row, Ok(Some(_))) {
            self.header.separator = Some(separator);
        }
        row
    }

    /// Extends the window over a quoted cell that runs past its end.
    fn take_in_quoted_lines(&mut self, separator: u8) {
        let is_open = |text: &str| {
            text.len() < LONGEST_QUOTED
                && matches!(cells::split(text, separator), Err(BadQuote::Unclosed))
        };
        while is_open(self.lines.rest()) && self.lines.extend() {}
    }
}

impl Iterator for Table {
    type Item = Arrival;

    #[inline]
    fn next(&mut self) -> Option<Arrival> {
        while self.lines.fill() {
            if let Some(row) = self.plain_row() {
                return Some(row);
            }
            let line = self.lines.line();
            match self.any_row() {
                Ok(None) => {}
                Ok(row) => return row,
                Err(cause) => self.faults.row(BadRow { line, cause }),
            }
        }
        None
    }
}

#[inline]
fn read_row(
    rows: &mut RowReader,
    columns: &Columns,
    separator: u8,
    cells: &mut [Cow<'_, str>],
    line: u64,
) -> Result<Arrival, String> {
    let (count, width) = (cells.len(), columns.width());
    // Editors trim the tabs of empty cells off the end of a line.
    let is_cut_short = count < columns.used_width() && separator != b'\t';
    if is_cut_short || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
        let cells = if count == 1 { "cell" } else { "cells" };
        return Err(format!(
            "the row has {count} {cells} where the header has {width}"
        ));
    }
    for cell in cells.iter_mut() {
        undo_spreadsheet(cell, separator);
    }
    rows.read(columns, cells, line)
}

/// Gives a value the form that it would have in a plain file.
#[inline]
fn undo_spreadsheet(cell: &mut Cow<'_, str>, separator: u8) {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    // `="0123"` is how an export keeps Excel from taking digits for a number.
    if let Some(text) = cell
        .strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
    {
        *cell = text.to_owned().into();
    } else if separator != b','
        && let Some((whole, fraction)) = cell.split_once(',')
        && is_digits(whole.strip_prefix('-').unwrap_or(whole))
        && is_digits(fraction)
    {
        *cell = format!("{whole}.{fraction}").into();
    }
}

/// A comma may be a decimal comma, so it separates only where nothing else does.
fn guess_separator(line: &str) -> u8 {
    let is_present = |separator: &u8| line.as_bytes().contains(separator);
    SEPARATORS
        .into_iter()
        .skip(1)
        .find(is_present)
        .unwrap_or(b',')
}

/// Leaves `lines` at the header.
fn find_header(lines: &mut Lines, faults: &FileFaults) -> anyhow::Result<Header> {
    let mut first_title = None;
    let mut near_miss = None;
    while lines.line() <= MOST_TITLE_LINES && lines.fill() {
        let (line, text) = (lines.line(), trim(lines.first()));
        if let Some(header) = Header::read(lines.first()) {
            if let Some((line, _)) = first_title {
                faults.warn(line, "what is above the header is taken for a title");
            }
            return header.map_err(|cause| anyhow!(BadRow { line, cause }));
        }
        if !text.is_empty() && !is_comment(text) && !text.starts_with("sep=") {
            first_title.get_or_insert((line, quoted(text)));
        }
        near_miss = near_miss.or_else(|| {
            let cause = splits(text).find_map(|(_, names)| Columns::near_miss(&names))?;
            Some(BadRow { line, cause })
        });
        lines.skip_line();
    }
    match (near_miss, first_title) {
        (Some(near_miss), _) => bail!(near_miss),
        (None, None) => bail!("it is empty"),
        (None, Some((line, text))) => bail!(BadRow {
            line,
            cause: format!(
                "expected a header, `time,reader,antenna,epc,rssi` for reads or `time,event,...` \
                 for outside events, but found {text}"
            ),
        }),
    }
}

impl Header {
    /// Nothing if the line is not a header, and an error if it is one that cannot be used.
    fn read(line: &str) -> Option<Result<Self, String>> {
        // Spares most rows the splitting.
        let mut words = line.as_bytes().windows(4);
        words.find(|word| word.eq_ignore_ascii_case(b"time"))?;

        let commented = trim(line).trim_start_matches('"').strip_prefix("//");
        let names = commented.or(line.strip_prefix('#')).unwrap_or(line);
        let (separator, names) = splits(names).find(|(_, names)| Columns::is_header(names))?;
        Some(Columns::of_table(&names).map(|columns| Self {
            columns,
            separator: commented.is_none().then_some(separator),
        }))
    }
}

/// The cells of a line under each separator.
fn splits(line: &str) -> impl Iterator<Item = (u8, Cells<'_>)> {
    let split = move |separator| Some((separator, cells::split(line, separator).ok()?.0));
    SEPARATORS.into_iter().filter_map(split)
}
