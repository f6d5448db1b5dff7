//! From files and messages to the engine's inputs.
//!
//! Files are streamed, so memory does not grow with their length. Whatever cannot be used goes to
//! [`Faults`] with its place and cause, and reading goes on after it.

mod arrivals;
mod carrier;
mod columns;
mod faults;
mod file;
mod header;
mod json;
mod lines;
mod memory;
mod merge;
mod message;
mod needs;
mod number;
mod pace;
mod readers;
mod recording;
mod row;
mod saved_events;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod time;
mod traffic;

use std::borrow::Cow;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Context;
use tagwarden_site::Site;

use crate::capture::{Capture, Format};
pub use arrivals::Arrivals;
use columns::Columns;
pub use faults::{Faults, FileFaults};
use file::Empty;
pub use file::{Kind, Opened, Position};
use lines::Lines;
pub use lines::is_comment;
pub use message::{SentEvent, Timing, parse_events};
use needs::Needs;
use pace::Paced;
use readers::ReaderNames;
use row::RowReader;
use saved_events::SavedEvents;
pub use time::{PLAUSIBLE as PLAUSIBLE_TIMES, parse as parse_time};
use traffic::CapturedInputs;

/// Opens every file, so that one of no known kind is refused before anything is replayed, and
/// merges them by arrival time. An empty one gets a warning, unless all are empty.
pub fn open_all(
    paths: &[PathBuf],
    site: &Arc<Site>,
    faults: &Faults,
    position: &Position,
) -> anyhow::Result<Arrivals> {
    open_with_columns(paths, &[], site, faults, position)
}

/// As [`open_all`], where `columns`, unless empty, name the columns of the tables in order.
pub fn open_with_columns(
    paths: &[PathBuf],
    columns: &[String],
    site: &Arc<Site>,
    faults: &Faults,
    position: &Position,
) -> anyhow::Result<Arrivals> {
    let readers = Rc::new(ReaderNames::of(site));
    let columns = given_columns(columns)?;
    let open = |path: &PathBuf| {
        Opened::at(path, position)
            .and_then(|file| {
                let faults = faults.in_file(path.display());
                arrivals(file, columns.as_ref(), site, &readers, faults)
            })
            .with_context(|| format!("cannot replay {}", path.display()))
    };
    let (mut files, mut empty) = (Vec::new(), Vec::new());
    for path in paths {
        match open(path) {
            Err(error) if error.is::<Empty>() && empty.len() + 1 < paths.len() => empty.push(path),
            opened => files.push(opened?),
        }
    }
    for path in empty {
        faults.in_file(path.display()).notice(Empty);
    }
    Ok(merge::by_arrival(files))
}

fn given_columns(names: &[String]) -> anyhow::Result<Option<Columns>> {
    let name = |name: &String| match name.trim() {
        "-" | "_" => Cow::from(""),
        name => name.to_owned().into(),
    };
    let columns = (!names.is_empty()).then(|| Columns::of(&Vec::from_iter(names.iter().map(name))));
    (columns.transpose()).map_err(|cause| anyhow::anyhow!("in --columns {cause}"))
}

fn arrivals(
    file: Opened,
    columns: Option<&Columns>,
    site: &Arc<Site>,
    readers: &Rc<ReaderNames>,
    faults: FileFaults,
) -> anyhow::Result<Arrivals> {
    match file.kind {
        Kind::Recording => recording::arrivals(file.bytes, file.path.as_deref(), site, faults),
        Kind::Capture(format) => {
            let owner =
                (format == Format::Frames).then(|| readers.find_owner(file.path.as_deref()));
            let capture = Capture::new(format, file.bytes);
            let traffic =
                CapturedInputs::new(capture, owner.transpose()?, Rc::clone(readers), faults);
            Ok(Arrivals::new(Paced::new(traffic.fuse(), site.max_lateness)))
        }
        Kind::Text => {
            let mut lines = Lines::new(file.bytes, faults.clone())?;
            let owner = readers.owner(file.path.as_deref());
            let rows = RowReader::new(
                Rc::clone(readers),
                owner.clone(),
                Needs::of(site),
                faults.clone(),
            );
            Ok(if json::is_json(&mut lines) {
                let saved = SavedEvents::new(Rc::clone(readers), owner, faults.clone());
                let rows = json::rows(lines, rows, saved, faults).fuse();
                Arrivals::new(Paced::new(rows, site.max_lateness))
            } else {
                let rows = table::Table::open(lines, columns, rows, faults)?;
                Arrivals::new(Paced::new(rows, site.max_lateness))
            })
        }
    }
}
