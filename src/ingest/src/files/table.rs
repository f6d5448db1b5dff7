//! CSV as people and programs save it, Impinj ItemTest exports included.

use std::borrow::Cow;

use tagwarden_engine::Arrival;

use super::arrivals::Source;
use super::columns::Columns;
use super::faults::{BadRow, FileFaults};
use super::header::{Header, guess_separator};
use super::lines::{Lines, is_comment};
use super::row::RowReader;
use tagwarden_encoding::cells::{self, BadQuote, Cells, LONGEST_QUOTED, Texts};

/// The rows of a table, each with the time that it claims to arrive at.
pub struct Table {
    lines: Lines,
    header: Header,
    /// They go before any header.
    has_given_columns: bool,
    rows: RowReader,
    faults: FileFaults,
}

impl Table {
    /// The `given` columns stand in for a header.
    pub fn open(
        mut lines: Lines,
        given: Option<&Columns>,
        mut rows: RowReader,
        faults: FileFaults,
    ) -> anyhow::Result<Self> {
        let header = match given {
            Some(columns) => Header::given(columns, &mut lines, &rows, &faults)?,
            None => Header::find(&mut lines, &rows, &faults)?,
        };
        rows.go_on_with(&header.columns);
        if !lines.fill() {
            faults.warn(lines.line() - 1, "there are no rows below the header");
        }
        Ok(Self {
            lines,
            has_given_columns: given.is_some_and(|it| it.names == header.columns.names),
            header,
            rows,
            faults,
        })
    }

    /// Reads a row that has no quotes and nothing wrong with it, as nearly all do.
    #[inline(always)]
    fn plain_row(&mut self, batch: &mut Vec<Arrival>) -> Option<()> {
        let separator = self.header.separator?;
        let mut cells = Texts::new();
        let length = cells::split_plain(self.lines.rest(), separator, &mut cells)?;
        let line = self.lines.line();
        let (rows, columns) = (&mut self.rows, &self.header.columns);
        if separator == b',' {
            check_width(columns, separator, &cells).ok()?;
            rows.read(columns, &cells, line, batch).ok()?;
        } else {
            let cells = cells.iter().map(|&cell| cell.into()).collect();
            read_tidied(rows, columns, separator, cells, false, line, batch).ok()?;
        }
        drop(cells);
        self.lines.consume_line(length);
        Some(())
    }

    /// Consumes at least one line, whatever is on it.
    fn any_row(&mut self, batch: &mut Vec<Arrival>) -> Result<(), String> {
        let first = self.lines.first();
        let separator = self
            .header
            .separator
            .unwrap_or_else(|| guess_separator(first));
        if is_comment(first) {
            let header = Header::read(first, &self.rows);
            self.lines.skip_line();
            return header.map_or(Ok(()), |header| self.go_on_with(header));
        }
        self.take_in_quoted_lines(separator);
        let (row, length) = match cells::split(self.lines.rest(), separator) {
            Ok((cells, length)) if cells.iter().all(|cell| cell.is_empty()) => (Ok(()), length),
            Ok((cells, length)) => {
                let (columns, line) = (&self.header.columns, self.lines.line());
                let row = read_tidied(&mut self.rows, columns, separator, cells, true, line, batch);
                if row.is_ok() {
                    self.header.separator = Some(separator);
                }
                (row, length)
            }
            Err(error) => {
                let length = (self.lines.first().len() + 1).min(self.lines.rest().len());
                (Err(error.to_string()), length)
            }
        };
        // Files that were joined repeat their headers.
        if row.is_err()
            && let Some(header) = Header::read(self.lines.first(), &self.rows)
        {
            self.lines.skip_line();
            return self.go_on_with(header);
        }
        self.lines.consume(length);
        row
    }

    fn go_on_with(&mut self, header: Result<Header, String>) -> Result<(), String> {
        if !self.has_given_columns {
            self.header = header?;
            self.rows.go_on_with(&self.header.columns);
        }
        Ok(())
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

impl Source for Table {
    fn fill(&mut self, batch: &mut Vec<Arrival>, length: usize) {
        while batch.len() < length && self.lines.fill() {
            let line = self.lines.line();
            if self.plain_row(batch).is_none()
                && let Err(cause) = self.any_row(batch)
            {
                self.faults.row(BadRow { line, cause });
            }
        }
    }
}

#[inline(always)]
fn check_width(columns: &Columns, separator: u8, cells: &[impl AsRef<str>]) -> Result<(), String> {
    let (count, width) = (cells.len(), columns.width());
    // Editors trim the tabs of empty cells off the end of a line.
    let is_cut_short = count < columns.used_width() && separator != b'\t';
    if is_cut_short || cells.iter().skip(width).any(|it| !it.as_ref().is_empty()) {
        let cells = if count == 1 { "cell" } else { "cells" };
        return Err(format!(
            "the row has {count} {cells} where the header has {width}"
        ));
    }
    Ok(())
}

/// Reads a row once what a spreadsheet may have done to its cells is undone.
fn read_tidied(
    rows: &mut RowReader,
    columns: &Columns,
    separator: u8,
    mut cells: Cells<'_>,
    may_have_quotes: bool,
    line: u64,
    batch: &mut Vec<Arrival>,
) -> Result<(), String> {
    check_width(columns, separator, &cells)?;
    if separator != b',' {
        cells.iter_mut().for_each(undo_decimal_comma);
    }
    if may_have_quotes {
        cells.iter_mut().for_each(undo_formula);
    }
    rows.read(columns, &cells::texts(&cells), line, batch)?;
    if let Some(row) = batch.last().filter(|_| separator != b',') {
        rows.check_numbers(row, line);
    }
    Ok(())
}

/// `="0123"` is how an export keeps Excel from taking digits for a number.
fn undo_formula(cell: &mut Cow<'_, str>) {
    if let Some(text) = (cell.strip_prefix("=\"")).and_then(|rest| rest.strip_suffix('"')) {
        *cell = text.to_owned().into();
    }
}

#[inline]
fn undo_decimal_comma(cell: &mut Cow<'_, str>) {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if let Some((whole, fraction)) = cell.split_once(',')
        && is_digits(whole.strip_prefix('-').unwrap_or(whole))
        && is_digits(fraction)
    {
        *cell = format!("{whole}.{fraction}").into();
    }
}
