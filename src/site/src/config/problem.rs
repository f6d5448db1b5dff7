//! What is wrong with a configuration, shown under the text that is wrong.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use ahash::HashSet;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::files::File;
use super::{Files, Invalid};
use crate::advice::Adviser;

#[derive(Debug)]
struct Problem {
    is_error: bool,
    at: Range<usize>,
    message: String,
    help: Option<String>,
}

/// Collects every problem in a file, so that one run shows them all.
#[derive(Debug, Default)]
pub struct Problems {
    found: RefCell<Vec<Problem>>,
    /// Where the values of rows begin. Each is read many times, and its problem is shown once.
    repeated: RefCell<HashSet<usize>>,
    errors: Cell<usize>,
    pub(super) adviser: Adviser,
}

impl Problems {
    pub fn error(&self, at: Range<usize>, message: impl Into<String>) {
        self.add(true, at, message.into(), None);
    }

    pub fn error_with_help(
        &self,
        at: Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.add(true, at, message.into(), Some(help.into()));
    }

    pub fn warning(&self, at: Range<usize>, message: impl Into<String>, help: impl Into<String>) {
        self.add(false, at, message.into(), Some(help.into()));
    }

    /// Reports that `word` names no `kind` of thing, and suggests one of the `known` ones.
    pub fn unknown<'a>(
        &self,
        at: Range<usize>,
        kind: &str,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) {
        self.add(
            true,
            at,
            format!("unknown {kind} `{word}`"),
            self.adviser.suggestion(word, known),
        );
    }

    pub fn add(&self, is_error: bool, at: Range<usize>, message: String, help: Option<String>) {
        self.errors.update(|count| count + usize::from(is_error));
        self.found.borrow_mut().push(Problem {
            is_error,
            at,
            message,
            help,
        });
    }

    pub fn error_count(&self) -> usize {
        self.errors.get()
    }

    pub(super) fn repeats(&self, value: Range<usize>) {
        self.repeated.borrow_mut().insert(value.start);
    }

    /// Each problem as plain text with its file, line and a caret, in the order of the files. They
    /// are an error if one of them is.
    pub fn conclude(self, files: &Files) -> Result<Vec<String>, Invalid> {
        let is_valid = self.error_count() == 0;
        let (mut problems, repeated) = (self.found.into_inner(), self.repeated.into_inner());
        problems.sort_by_key(|problem| problem.at.start);
        problems.dedup_by(|next, last| {
            (&next.at, next.is_error) == (&last.at, last.is_error)
                && (next.message == last.message || repeated.contains(&next.at.start))
        });
        let messages = problems
            .iter()
            .map(|it| it.render(files.at(it.at.start)))
            .collect();
        if is_valid {
            Ok(messages)
        } else {
            Err(Invalid(messages))
        }
    }
}

impl Problem {
    fn render(&self, file: &File) -> String {
        // The renderer goes through all the text that it is given.
        let at = file.own(&self.at);
        let (number, lines) = file.lines_around(&at);
        let snippet = Snippet::source(&file.text[lines.clone()])
            .line_start(number)
            .path(file.path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(at.start - lines.start..at.end - lines.start));
        let level = if self.is_error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let help = self
            .help
            .iter()
            .map(|help| Level::HELP.message(tagwarden_model::text::Printable(help).to_string()));
        let title = tagwarden_model::text::Printable(&self.message).to_string();
        Renderer::plain().render(&[level.primary_title(title).element(snippet).elements(help)])
    }
}
