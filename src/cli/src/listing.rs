//! What the commands that print a list have in common.

use std::io::{self, Write, stdout};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::running::DaemonArg;

pub const TIMES: &str = "A TIME is `today`, `yesterday`, a duration before now like 4h, a time in the site's zone like \
    08:15 or \"2026-03-02 08:15\", or RFC 3339. Repeat a filter to give alternatives.";

#[derive(clap::Args)]
pub struct Listing {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print CSV, for a spreadsheet
    #[arg(long, global = true, conflicts_with = "json")]
    csv: bool,
    /// Print no more than this many [default: all]
    #[arg(long, short = 'n', value_name = "COUNT", conflicts_with = "csv")]
    limit: Option<String>,
    /// Go on from the `next` of an earlier answer in JSON
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    pub daemon: DaemonArg,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Box<RawValue>>,
    next: Option<String>,
    note: Option<String>,
}

/// The values that were given for a filter, under its name.
pub type Filter<'a> = (&'a str, &'a [String]);

impl Listing {
    /// Prints the answer of `path` as it comes.
    pub fn print_one(&self, path: &str, filters: &[Filter<'_>]) -> anyhow::Result<()> {
        let format = match self {
            Self { json: true, .. } => "json",
            Self { csv: true, .. } => "csv",
            _ => "text",
        };
        let paging = [
            ("limit", self.limit.as_slice()),
            ("cursor", self.cursor.as_slice()),
        ];
        let mut query = pairs(filters.iter().chain(&paging));
        query.push(("format", format));
        io::copy(&mut self.daemon.ask(path, &query)?, &mut stdout())?;
        Ok(())
    }

    /// The same for a list. With no limit, its pages of JSON are joined into one.
    pub fn print(&self, path: &str, filters: &[Filter<'_>]) -> anyhow::Result<()> {
        if !self.json || self.limit.is_some() {
            return self.print_one(path, filters);
        }
        let (mut out, mut cursor) = (io::BufWriter::new(stdout()), self.cursor.clone());
        let (mut opening, mut separator) = ("{\"items\":[", "");
        loop {
            let mut query = pairs(filters.iter().chain([&("cursor", cursor.as_slice())]));
            query.push(("limit", "2000"));
            let page: Page = serde_json::from_reader(self.daemon.ask(path, &query)?)?;
            write!(out, "{}", std::mem::take(&mut opening))?;
            for item in &page.items {
                write!(
                    out,
                    "{}{}",
                    std::mem::replace(&mut separator, ","),
                    item.get()
                )?;
            }
            cursor = page.next;
            if cursor.is_none() {
                page.note.inspect(|note| super::say(note));
                writeln!(out, "]}}")?;
                return Ok(out.flush()?);
            }
        }
    }
}

fn pairs<'a, 'b: 'a>(filters: impl Iterator<Item = &'a Filter<'b>>) -> Vec<(&'b str, &'b str)> {
    filters
        .flat_map(|&(name, values)| values.iter().map(move |it| (name, it.as_str())))
        .collect()
}
