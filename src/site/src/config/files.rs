//! The TOML files of one document. Positions count on from one file into the next, so that a
//! position alone says which file it is in.

use std::ops::Range;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct File {
    pub path: PathBuf,
    pub text: String,
    /// The position of its first byte.
    pub start: usize,
}

/// Never empty. The first is the one that includes the others.
#[derive(Debug)]
pub struct Files(Vec<File>);

impl Files {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self(vec![File {
            path: path.into(),
            text: text.into(),
            start: 0,
        }])
    }

    pub(super) fn push(&mut self, path: PathBuf, text: String) {
        // The end of a file is a position too.
        let start = self.0.last().map_or(0, |it| it.start + it.text.len() + 1);
        self.0.push(File { path, text, start });
    }

    pub(super) fn all(&self) -> &[File] {
        &self.0
    }

    pub(super) fn at(&self, position: usize) -> &File {
        &self.0[self.0.partition_point(|it| it.start <= position) - 1]
    }

    pub(super) fn text_at(&self, at: &Range<usize>) -> &str {
        let file = self.at(at.start);
        &file.text[file.own(at)]
    }
}

impl File {
    /// The same positions in its own text, widened to whole characters.
    pub(super) fn own(&self, at: &Range<usize>) -> Range<usize> {
        let (start, end) = (at.start - self.start, at.end.max(at.start) - self.start);
        self.text.floor_char_boundary(start)..self.text.ceil_char_boundary(end)
    }

    /// Where a path that this file names really is.
    pub(super) fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }
}
