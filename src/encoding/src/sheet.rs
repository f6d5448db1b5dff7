//! A small table that a person keeps in a spreadsheet, saved as CSV with whatever separator.

use std::cmp::Reverse;

use crate::cells::{Cells, SEPARATORS, split};

const MOST_TITLE_LINES: usize = 20;

pub struct Sheet {
    /// The columns' names, as they were written.
    pub heading: Vec<String>,
    separator: u8,
    /// What follows the heading, which is on `heading_line`.
    body: String,
    heading_line: usize,
}

pub struct Row<'a> {
    pub line: usize,
    cells: Cells<'a>,
}

impl Sheet {
    /// The heading is the earliest line that has the most of the `known` columns, since a title may
    /// have one of the words too. `None` if no line has any.
    pub fn read(text: &str, known: &[&[&str]]) -> Option<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.split_inclusive('\n');
        let candidates = (1..=MOST_TITLE_LINES).zip(lines.clone());
        let (count, mut sheet) = candidates
            .filter_map(|(number, line)| Self::headed_by(line, number))
            .map(|it| {
                (
                    known.iter().filter_map(|names| it.column(names)).count(),
                    it,
                )
            })
            .min_by_key(|(count, _)| Reverse(*count))?;
        sheet.body = lines.skip(sheet.heading_line).collect();
        (count > 0).then_some(sheet)
    }

    fn headed_by(line: &str, heading_line: usize) -> Option<Self> {
        let cut = |separator| Some((separator, split(line, separator).ok()?.0));
        let cuts = SEPARATORS.into_iter().rev().filter_map(cut);
        let (separator, cells) = cuts.max_by_key(|(_, cells)| cells.len())?;
        Some(Self {
            heading: cells.into_iter().map(String::from).collect(),
            separator,
            body: String::new(),
            heading_line,
        })
    }

    /// The column with the first of the `names` that any has. They are in lower case, without spaces
    /// or punctuation.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        let plain = |it: &String| (it.to_lowercase()).replace(|it: char| !it.is_alphanumeric(), "");
        (names.iter()).find_map(|name| self.heading.iter().position(|it| plain(it) == *name))
    }

    /// Those that are not empty. An error names its line, and after a stray quote it is the last item.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row<'_>, String>> {
        let (mut rest, mut next_line) = (self.body.as_str(), self.heading_line + 1);
        let rows = std::iter::from_fn(move || {
            let (text, line) = (
                Some(std::mem::take(&mut rest)).filter(|it| !it.is_empty())?,
                next_line,
            );
            let (cells, length) = match split(text, self.separator) {
                Ok(row) => row,
                Err(error) => return Some(Err(format!("line {line}: {error}"))),
            };
            next_line += text[..length].matches('\n').count();
            rest = &text[length..];
            Some(
                match cells
                    .iter()
                    .skip(self.heading.len())
                    .all(|it| it.is_empty())
                {
                    true => Ok(Row { line, cells }),
                    false => Err(format!(
                        "line {line}: the row has more cells than the heading"
                    )),
                },
            )
        });
        rows.filter(|row| !matches!(row, Ok(row) if row.cells.iter().all(|it| it.is_empty())))
    }
}

impl Row<'_> {
    /// `None` for an empty cell. `="007"` and `'007` are how a spreadsheet is made to keep digits.
    pub fn cell(&self, column: usize) -> Option<&str> {
        let text: &str = self.cells.get(column)?;
        let quoted = text.strip_prefix("=\"").and_then(|it| it.strip_suffix('"'));
        let marked =
            (text.strip_prefix('\'')).filter(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
        Some(quoted.or(marked).unwrap_or(text)).filter(|it| !it.is_empty())
    }
}
