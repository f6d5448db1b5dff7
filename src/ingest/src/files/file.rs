//! Opens a file and recognises its kind from its first bytes.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::bail;
use tagwarden_store::recording;

use super::faults::FileFaults;
use super::lines::Lines;
use crate::capture::{Capture, Format};

/// Enough of a file to tell text from binary data.
const HEAD_BYTES: u64 = 1024;

#[derive(Debug, thiserror::Error)]
#[error("it is empty")]
pub struct Empty;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// CSV or JSON.
    Text,
    /// From `run --record`.
    Recording,
    Capture(Format),
}

impl Kind {
    fn of(head: &[u8]) -> anyhow::Result<Self> {
        if let Some(format) = Format::of(head) {
            return Ok(Self::Capture(format));
        }
        Ok(match head {
            [] => bail!(Empty),
            _ if head.starts_with(recording::MAGIC) => Self::Recording,
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                bail!("it is a spreadsheet or an archive; save the sheet as CSV, or unpack it")
            }
            [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD, ..] | [0xFD, b'7', b'z', b'X', ..] => {
                bail!("it is compressed; unpack it, or pipe it in and give `-` as its name")
            }
            [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
                bail!("it is UTF-32 text; save it as UTF-8")
            }
            _ if tagwarden_encoding::is_utf16(head) => Self::Text,
            // A first frame that is cut short or has a wrong length gets an error that says so.
            [0x04..=0x08, ..] => Self::Capture(Format::Frames),
            _ if is_binary(head) => bail!("it is binary data of no known kind"),
            _ => Self::Text,
        })
    }
}

/// A tenth of random bytes are control characters. Text has a stray one at most, or NUL padding,
/// apart from the group separators in scanned barcodes.
fn is_binary(head: &[u8]) -> bool {
    let is_control = |byte: &&u8| matches!(byte, 1..=8 | 14..=28 | 30..=31);
    head.starts_with(&[0]) || head.iter().filter(is_control).count() > 1 + head.len() / 32
}

/// A file of a known kind, positioned at its start.
pub struct Opened {
    pub kind: Kind,
    pub bytes: Box<dyn Read>,
    /// Present if it can be opened again, as a pipe cannot.
    pub path: Option<PathBuf>,
}

impl Opened {
    /// `-` is standard input. Nothing seeks, so pipes work too.
    pub fn at(path: &Path, position: &Position) -> anyhow::Result<Self> {
        if path == "-" {
            return Self::new(io::stdin(), position);
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        position.0.total.update(|total| total + metadata.len());
        Ok(Self {
            path: metadata.is_file().then(|| path.to_owned()),
            ..Self::new(file, position)?
        })
    }

    /// The LLRP in it. Text is searched for hex, and a recording has none.
    pub fn into_capture(self, faults: FileFaults) -> io::Result<Option<Capture>> {
        Ok(match self.kind {
            Kind::Capture(format) => Some(Capture::new(format, self.bytes)),
            Kind::Recording => None,
            Kind::Text => {
                let mut lines = Lines::new(self.bytes, faults)?;
                Some(Capture::of_hex(std::iter::from_fn(move || {
                    let line = lines
                        .fill()
                        .then(|| (lines.line(), lines.first().to_owned()))?;
                    lines.skip_line();
                    Some(line)
                })))
            }
        })
    }

    pub(super) fn new(source: impl Read + 'static, position: &Position) -> anyhow::Result<Self> {
        let mut source = Counted(source, position.clone());
        let mut head = Vec::new();
        source.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self {
            kind: Kind::of(&head)?,
            bytes: Box::new(Cursor::new(head).chain(source)),
            path: None,
        })
    }
}

/// How far reading has come, in bytes over all files.
#[derive(Clone, Default)]
pub struct Position(Rc<Counts>);

#[derive(Default)]
struct Counts {
    done: Cell<u64>,
    total: Cell<u64>,
}

impl Position {
    pub fn done(&self) -> u64 {
        self.0.done.get()
    }

    /// Pipes add nothing to this.
    pub fn total(&self) -> u64 {
        self.0.total.get()
    }
}

struct Counted<R>(R, Position);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(source, position) = self;
        let count = source.read(buffer)?;
        position.0.done.update(|done| done + count as u64);
        Ok(count)
    }
}
