//! The text of a TOML file, and the way from there to a checked value or a list of problems.

use std::cell::RefCell;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use toml::de::DeTable;

use super::{Document, Item, Problems, Table};

/// A file's text with the other files that it includes, so that it can be stored and read again
/// after they have all changed. Secrets and certificates are never included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// The path and the contents of each.
    pub included: Vec<(PathBuf, Vec<u8>)>,
}

/// A value read from a file that had no errors.
pub struct Checked<T> {
    pub value: T,
    pub source: Source,
    /// Ready to print.
    pub warnings: Vec<String>,
}

/// Every problem of a file that cannot be used, ready to print.
#[derive(Debug)]
pub struct Invalid(Vec<String>);

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n\n"))
    }
}

impl std::error::Error for Invalid {}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            text: text.into(),
            included: Vec::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Invalid> {
        match std::fs::read(path) {
            Ok(bytes) => Ok(Self::new(path, tagwarden_encoding::decode(&bytes))),
            Err(error) => Err(Invalid(vec![format!(
                "error: cannot read {}: {error}",
                path.display()
            )])),
        }
    }

    /// Whether the two have the same contents, wherever they were read from.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|of| of.included.iter().map(|(_, bytes)| bytes));
        self.text == other.text && ours.eq(theirs)
    }

    /// Where a path that this file names really is.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// The same for a path that the daemon writes. A systemd unit may let it write only in its
    /// state directory, and a new file then goes there.
    pub fn resolve_to_write(&self, path: impl AsRef<Path>) -> PathBuf {
        let beside = self.resolve(&path);
        let folder = beside.ancestors().skip(1).find(|it| it.exists());
        let is_refused = |folder| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_err();
        match systemd_state_directory() {
            Some(state) if !beside.exists() && is_refused(folder.unwrap_or(Path::new("."))) => {
                state.join(path)
            }
            _ => beside,
        }
    }

    /// Parses the TOML and gives its top table to `read`, whose value counts only if no error was
    /// reported.
    pub fn check<T>(self, read: impl FnOnce(&Table<'_>) -> T) -> Result<Checked<T>, Invalid> {
        let document = Document {
            source: self,
            problems: Problems::default(),
            included: RefCell::default(),
        };
        let (root, syntax_errors) = DeTable::parse_recoverable(&document.source.text);
        let mut broken_lines = Vec::new();
        for error in syntax_errors {
            // One slip, such as a missing quote, upsets the parser for the rest of its line.
            let at = error.span().unwrap_or(0..0);
            let line = document
                .source
                .text
                .bytes()
                .take(at.start)
                .filter(|&byte| byte == b'\n')
                .count();
            if !broken_lines.contains(&line) {
                broken_lines.push(line);
                document.problems.error(at, error.message());
            }
        }
        // What is recovered from broken TOML would only give misleading errors.
        let value = broken_lines
            .is_empty()
            .then(|| read(&Table::new(&document, root.get_ref(), 0..0)));
        drop(root);

        let Document {
            mut source,
            problems,
            included,
        } = document;
        source.included = included.into_inner();
        let value = value.filter(|_| problems.error_count() == 0);
        let messages = problems.render(&source);
        match value {
            Some(value) => Ok(Checked {
                value,
                source,
                warnings: messages,
            }),
            None => Err(Invalid(messages)),
        }
    }
}

/// The first of the unit's `StateDirectory=` entries.
pub fn systemd_state_directory() -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("STATE_DIRECTORY")?)
        .find(|path| !path.as_os_str().is_empty())
}

impl Item<'_> {
    pub fn path_to_write(self) -> Option<PathBuf> {
        self.read::<PathBuf>()?;
        Some(self.document.source.resolve_to_write(self.read::<&str>()?))
    }

    /// Reads the file that this value names, and keeps it with the [`Source`].
    pub fn include(self) -> Option<(PathBuf, Vec<u8>)> {
        let path: PathBuf = self.read()?;
        let stored = self
            .document
            .source
            .included
            .iter()
            .find(|(stored, _)| *stored == path);
        let contents: io::Result<Vec<u8>> =
            stored.map_or_else(|| std::fs::read(&path), |(_, bytes)| Ok(bytes.clone()));
        match contents {
            Ok(bytes) => {
                self.document
                    .included
                    .borrow_mut()
                    .push((path.clone(), bytes.clone()));
                Some((path, bytes))
            }
            Err(error) => self.refuse(format!("cannot read {}: {error}", path.display())),
        }
    }
}
