//! The TOML files of one document. Positions count on from one file into the next, so that a
//! position alone says which file it is in.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Debug)]
pub struct File {
    pub path: PathBuf,
    pub text: String,
    /// The position of its first byte.
    pub start: usize,
    /// Where its lines start, once a problem has to be shown.
    lines: OnceLock<Vec<usize>>,
}

/// Never empty. The first is the one that includes the others.
#[derive(Debug)]
pub struct Files(Vec<File>);

impl Files {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        let mut files = Self(Vec::new());
        files.push(path.into(), text.into());
        files
    }

    pub(super) fn push(&mut self, path: PathBuf, text: String) {
        // The end of a file is a position too.
        let start = self.0.last().map_or(0, |it| it.start + it.text.len() + 1);
        self.0.push(File {
            path,
            text,
            start,
            lines: OnceLock::new(),
        });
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

    /// The lines that a part of its own text is on and one more on each side, after the number of
    /// the first.
    pub(super) fn lines_around(&self, part: &Range<usize>) -> (usize, Range<usize>) {
        let starts = self.lines.get_or_init(|| {
            let later = self.text.match_indices('\n').map(|(at, _)| at + 1);
            [0].into_iter().chain(later).collect()
        });
        let number_at = |at: usize| starts.partition_point(|&start| start <= at);
        let first = (number_at(part.start) - 1).max(1);
        let end = starts.get(number_at(part.end) + 1).copied();
        (first, starts[first - 1]..end.unwrap_or(self.text.len()))
    }

    /// Where a path that this file names really is.
    pub(super) fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }
}
