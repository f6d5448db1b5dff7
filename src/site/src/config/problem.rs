//! What is wrong with a configuration, shown under the text that is wrong.

use std::cell::RefCell;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use tagwarden_model::text::suggestion;

use super::Source;

#[derive(Debug)]
struct Problem {
    is_error: bool,
    at: Range<usize>,
    message: String,
    help: Option<String>,
}

/// Collects every problem in a file, so that one run shows them all.
#[derive(Debug, Default)]
pub struct Problems(RefCell<Vec<Problem>>);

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
            suggestion(word, known),
        );
    }

    pub fn add(&self, is_error: bool, at: Range<usize>, message: String, help: Option<String>) {
        self.0.borrow_mut().push(Problem {
            is_error,
            at,
            message,
            help,
        });
    }

    pub fn error_count(&self) -> usize {
        self.0
            .borrow()
            .iter()
            .filter(|problem| problem.is_error)
            .count()
    }

    /// Each problem as plain text with its file, line and a caret, in the order of the file.
    pub fn render(self, source: &Source) -> Vec<String> {
        let mut problems = self.0.into_inner();
        problems.sort_by_key(|problem| problem.at.start);
        problems
            .iter()
            .map(|problem| problem.render(source))
            .collect()
    }
}

impl Problem {
    fn render(&self, source: &Source) -> String {
        let text = &source.text;
        let at = text.floor_char_boundary(self.at.start)
            ..text.ceil_char_boundary(self.at.end.max(self.at.start));
        let snippet = Snippet::source(text)
            .path(source.path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(at));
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
