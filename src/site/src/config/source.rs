//! The text of a TOML file, and the way from there to a checked value or a list of problems.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};

use toml::de::DeTable;

use super::{Document, Files, Item, Problems, Table, compose};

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
pub struct Invalid(pub(super) Vec<String>);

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

    /// Parses the TOML and gives its top table to `read`, whose value counts only if no error was
    /// reported.
    pub fn check<T>(self, read: impl FnOnce(&Table<'_>) -> T) -> Result<Checked<T>, Invalid> {
        let document = Document::new(self);
        let root = compose::parse(&document.files.all()[0], &document.problems);
        let value = document.read(&root, read);
        drop(root);
        document.conclude(value)
    }

    /// The same for a file that may have `include`, `[[row]]` and `amends`.
    pub(super) fn check_composed<T>(
        self,
        read: impl FnOnce(&Table<'_>) -> T,
    ) -> Result<Checked<T>, Invalid> {
        let mut document = Document::new(self);
        compose::gather(&mut document);
        let Document {
            files, problems, ..
        } = &document;
        let trees = Vec::from_iter(files.all().iter().map(|it| compose::parse(it, problems)));
        let root = (problems.error_count() == 0).then(|| compose::compose(trees, problems));
        let value = root.and_then(|root| document.read(&root, read));
        document.conclude(value)
    }
}

impl Document {
    fn new(source: Source) -> Self {
        Self {
            files: Files::new(&source.path, &source.text),
            source,
            problems: Problems::default(),
            included: RefCell::default(),
        }
    }

    /// What is recovered from broken TOML would only give misleading errors, so it is not read.
    fn read<T>(&self, root: &DeTable<'_>, read: impl FnOnce(&Table<'_>) -> T) -> Option<T> {
        (self.problems.error_count() == 0).then(|| read(&Table::new(self, root, 0..0)))
    }

    fn conclude<T>(mut self, value: Option<T>) -> Result<Checked<T>, Invalid> {
        self.source.included = self.included.into_inner();
        let warnings = self.problems.conclude(&self.files)?;
        Ok(Checked {
            value: value.expect("only an error leaves no value"),
            source: self.source,
            warnings,
        })
    }

    /// Reads another file, and keeps it with the [`Source`].
    pub(super) fn include(&self, path: &Path) -> Result<Vec<u8>, String> {
        let stored = self
            .source
            .included
            .iter()
            .find(|(stored, _)| stored == path);
        let bytes = (stored.map_or_else(|| std::fs::read(path), |(_, bytes)| Ok(bytes.clone())))
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        self.included
            .borrow_mut()
            .push((path.into(), bytes.clone()));
        Ok(bytes)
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
        Some(self.resolve_to_write(self.read::<&str>()?))
    }

    /// Where a `path` in this value really is, for a file that the daemon writes. A systemd unit may
    /// let it write only in its state directory, and a new file then goes there.
    pub(super) fn resolve_to_write(self, path: impl AsRef<Path>) -> PathBuf {
        let beside = self.document.files.at(self.at().start).resolve(&path);
        let folder = beside.ancestors().skip(1).find(|it| it.exists());
        let is_refused = |folder| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_err();
        match systemd_state_directory() {
            Some(state) if !beside.exists() && is_refused(folder.unwrap_or(Path::new("."))) => {
                state.join(path)
            }
            _ => beside,
        }
    }

    /// Reads the file that this value names, and keeps it with the [`Source`].
    pub fn include(self) -> Option<(PathBuf, Vec<u8>)> {
        let path: PathBuf = self.read()?;
        match self.document.include(&path) {
            Ok(bytes) => Some((path, bytes)),
            Err(cause) => self.refuse(cause),
        }
    }
}
