//! Finds a table's columns, and says all that it takes to name them when it cannot.

use std::borrow::Cow;

use anyhow::bail;
use tagwarden_encoding::cells::{self, Cells, SEPARATORS, trim};

use super::columns::Columns;
use super::faults::{BadRow, FileFaults, quoted};
use super::file::Empty;
use super::lines::{Lines, is_comment};
use super::row::{self, RowReader};
use super::time;

/// How far down the header is looked for.
const MOST_TITLE_LINES: u64 = 100;

/// How many columns a message lists.
const MOST_LISTED: usize = 40;

pub const NEEDS: &str = "A read log needs `time`, `antenna` and `epc`, and should have `reader` and \
    `rssi`; outside events need `time` and `event`";

pub struct Header {
    pub columns: Columns,
    /// Unknown until the first row in ItemTest exports, whose header is a comment with commas
    /// whatever the rows use.
    pub separator: Option<u8>,
}

impl Header {
    /// Nothing if the line is not a header, and an error if it is one that cannot be used.
    pub fn read(line: &str, rows: &RowReader) -> Option<Result<Self, String>> {
        let commented = trim(line).trim_start_matches('"').strip_prefix("//");
        let (separator, names) = splits(uncommented(line)).find(|(_, names)| {
            Columns::find(names).is_header() && !names.iter().any(|name| is_time(name))
        })?;
        let complete = |columns: Columns| match &columns.missing(rows.implies_reader())[..] {
            [] => Ok(columns),
            missing => Err(columns.lacks(missing)),
        };
        Some(Columns::of(&names).and_then(complete).map(|columns| Self {
            columns,
            separator: commented.is_none().then_some(separator),
        }))
    }

    /// Leaves `lines` below the header.
    pub fn find(lines: &mut Lines, rows: &RowReader, faults: &FileFaults) -> anyhow::Result<Self> {
        let mut above = Vec::<(u64, String)>::new();
        let mut unusable = None;
        while lines.line() <= MOST_TITLE_LINES && lines.fill() {
            let (line, text) = (lines.line(), lines.first().to_owned());
            lines.skip_line();
            match Self::read(&text, rows).filter(|_| unusable.is_none()) {
                Some(Ok(header)) => {
                    if let Some((title, _)) = above.iter().find(|(_, text)| !is_comment(text)) {
                        faults.warn(*title, "what is above the header is taken for a title");
                    }
                    if let Some(doubt) = header.columns.doubt() {
                        faults.warn(line, doubt);
                    }
                    return Ok(header);
                }
                Some(Err(cause)) => unusable = Some((above.len(), cause)),
                None => {}
            }
            if !is_blank(&text) {
                above.push((line, text));
            }
        }
        match explain(&above, unusable, rows) {
            Some(cause) => bail!(cause),
            None if lines.fill() => {
                bail!("there is no header in its first {MOST_TITLE_LINES} lines")
            }
            None => bail!(Empty),
        }
    }

    /// For columns that the user has named. Leaves `lines` at the first row.
    pub fn given(
        columns: &Columns,
        lines: &mut Lines,
        rows: &RowReader,
        faults: &FileFaults,
    ) -> anyhow::Result<Self> {
        let mut first_title = None;
        while lines.line() <= MOST_TITLE_LINES && lines.fill() {
            let (line, text) = (lines.line(), lines.first());
            // The names are not meant for a file of another shape that is replayed with the rest.
            if let Some(Ok(own)) = Self::read(text, rows)
                && (own.columns.width() != columns.width()
                    || own.columns.event.is_some() != columns.event.is_some())
            {
                faults.warn(line, "this header is used, as --columns does not fit it");
                lines.skip_line();
                return Ok(own);
            }
            if !is_comment(text) && is_row(text) {
                if let Some(title) = first_title {
                    faults.warn(title, "what is above the first row is taken for a header");
                }
                return Self::fitted(columns, text, rows)
                    .map_err(|cause| BadRow { line, cause }.into());
            }
            if !is_comment(text) && !is_blank(text) {
                first_title.get_or_insert(line);
            }
            lines.skip_line();
        }
        if first_title.is_none() && !lines.fill() {
            bail!(Empty);
        }
        bail!("no row has a time, such as 2026-03-02T08:00:00Z or a Unix time")
    }

    fn fitted(columns: &Columns, row: &str, rows: &RowReader) -> Result<Self, String> {
        let (separator, cells) = split(row);
        let missing = columns.missing(rows.implies_reader());
        let (width, count) = (columns.width(), cells.len());
        let is_too_wide = cells.iter().skip(width).any(|cell| !cell.is_empty());
        let fault = if is_too_wide || (count < width && separator != b'\t') {
            format!("--columns names {width} columns, but the row has {count}")
        } else if !missing.is_empty() {
            format!("in --columns {}", columns.lacks(&missing))
        } else {
            return Ok(Self {
                columns: columns.clone(),
                separator: Some(separator),
            });
        };
        let proposal = proposal(&Columns::find(&[]), &cells, rows);
        Err(format!(
            "{fault}. The row is {}. {NEEDS}. {proposal}",
            list(&cells)
        ))
    }
}

/// Why the first lines of a file hold no header, unless there are none. `unusable` is one that
/// nearly is, with its fault.
fn explain(
    lines: &[(u64, String)],
    unusable: Option<(usize, String)>,
    rows: &RowReader,
) -> Option<BadRow> {
    let names_at = |at: usize| split(uncommented(&lines[at].1)).1;
    let from = unusable.as_ref().map_or(0, |(at, _)| at + 1);
    let row_at = (from..lines.len()).find(|&at| !is_comment(&lines[at].1) && is_row(&lines[at].1));
    let cells = row_at.map(|at| split(&lines[at].1).1).unwrap_or_default();
    let is_like_header = |&at: &usize| {
        let columns = Columns::find(&names_at(at));
        let has_known = (0..columns.width()).any(|at| columns.knows(at));
        columns.width() > 1 && (has_known || columns.width() == cells.len())
    };
    let header_at = (unusable.as_ref().map(|(at, _)| *at))
        .or_else(|| (0..row_at.unwrap_or(lines.len())).rfind(is_like_header));
    let Some(at) = header_at else {
        let first = row_at.or_else(|| lines.iter().position(|(_, text)| !is_comment(text)))?;
        let (line, found) = (lines[first].0, list(&split(&lines[first].1).1));
        let proposal = proposal(&Columns::find(&[]), &cells, rows);
        let cause = format!("expected a header, but found {found}. {NEEDS}. {proposal}");
        return Some(BadRow { line, cause });
    };
    let names = names_at(at);
    let columns = Columns::find(&names);
    let missing = columns.missing(rows.implies_reader());
    let fault = unusable.map_or_else(|| columns.lacks(&missing), |(_, cause)| cause);
    let mut cause = format!("{fault}. The columns are {}. {NEEDS}. ", list(&names));
    if missing.contains(&"reader") {
        cause += "A file of one reader may be named after it instead. ";
    }
    cause += &proposal(&columns, &cells, rows);
    let line = lines[at].0;
    Some(BadRow { line, cause })
}

/// A `--columns` that keeps the names that are known, and guesses others from the first row.
fn proposal(known: &Columns, cells: &[Cow<'_, str>], rows: &RowReader) -> String {
    const HOW: &str = "Put those names in a header, or give `replay` one for each column, \
        with `-` for those to leave out";
    /// More than this many ports is likelier a count or a channel.
    const MOST_PORTS: u8 = 32;

    if cells.len() < 2 || cells.len() > MOST_LISTED {
        return format!("{HOW}: --columns time,reader,antenna,epc,rssi");
    }
    let name_at = |at| known.knows(at).then(|| known.names[at].as_str());
    let mut names = Vec::from_iter((0..cells.len()).map(name_at));
    let mut guess = |name, column: Option<usize>, from: usize, fits: &dyn Fn(&str) -> bool| {
        let mut free = (from..cells.len()).chain(0..from);
        column.or_else(|| {
            let at = free.find(|&at| names[at].is_none() && fits(&cells[at]))?;
            names[at] = Some(name);
            Some(at)
        })
    };
    let is_epc = |cell: &str| row::epc(cell).is_ok_and(|epc| epc.bit_len() >= 96);
    let epc = guess("epc", known.epc, 0, &is_epc).filter(|&at| at < cells.len());
    if guess("time", known.time, 0, &is_time).is_none() {
        guess("date", known.date, 0, &time::is_date);
        guess("time", None, 0, &time::is_time_of_day);
    }
    guess("reader", known.reader, 0, &|cell| rows.is_reader(cell));
    if let Some(epc) = epc {
        let is_dbm = |cell: &str| row::dbm(cell).is_some_and(|it| (-128.0..0.0).contains(&it));
        let is_port = |cell: &str| cell.parse().is_ok_and(|it| (1..=MOST_PORTS).contains(&it));
        guess("rssi", known.rssi, epc, &is_dbm);
        guess("antenna", known.antenna, epc, &is_port);
    }
    let is_plain = |name: &&str| name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let quote = if names.iter().flatten().all(is_plain) {
        ""
    } else {
        "'"
    };
    let names = Vec::from_iter(names.iter().map(|name| name.unwrap_or("-"))).join(",");
    format!("{HOW}. Check this guess from the first row: --columns {quote}{names}{quote}")
}

pub fn list(cells: &[Cow<'_, str>]) -> String {
    let mut shown = Vec::from_iter(cells.iter().take(MOST_LISTED).map(|cell| quoted(cell)));
    shown.extend((cells.len() > MOST_LISTED).then(|| "...".into()));
    shown.join(", ")
}

fn is_time(cell: &str) -> bool {
    time::parse(cell).is_ok_and(|(time, _)| time::PLAUSIBLE.contains(&time))
}

/// A title may hold a date too, but seldom in a cell of its own beside others.
fn is_row(line: &str) -> bool {
    let (_, cells) = split(line);
    let has_time = |cell: &Cow<'_, str>| is_time(cell) || time::is_time_of_day(cell);
    let has_epc = |cell: &Cow<'_, str>| row::epc(cell).is_ok_and(|epc| epc.bit_len() >= 96);
    cells.iter().filter(|cell| !cell.is_empty()).count() > 1
        && cells.iter().any(|cell| has_time(cell) || has_epc(cell))
}

fn is_blank(line: &str) -> bool {
    trim(line).is_empty() || trim(line).starts_with("sep=")
}

fn uncommented(line: &str) -> &str {
    let commented = trim(line).trim_start_matches('"').strip_prefix("//");
    commented.or(line.strip_prefix('#')).unwrap_or(line)
}

/// A comma may be a decimal comma, so it separates only where nothing else does.
pub fn guess_separator(line: &str) -> u8 {
    let is_present = |separator: &u8| line.as_bytes().contains(separator);
    (SEPARATORS.into_iter().skip(1).find(is_present)).unwrap_or(b',')
}

/// The cells of a line under the separator that gives the most. A comma loses a tie.
fn split(line: &str) -> (u8, Cells<'_>) {
    let likely = guess_separator(line);
    let best =
        splits(line).max_by_key(|(it, cells)| (*it == likely && cells.len() > 2, cells.len()));
    best.unwrap_or_else(|| (likely, Cells::from_iter([line.into()])))
}

/// The cells of a line under each separator.
fn splits(line: &str) -> impl Iterator<Item = (u8, Cells<'_>)> {
    let split = move |separator| Some((separator, cells::split(line, separator).ok()?.0));
    SEPARATORS.into_iter().filter_map(split)
}
