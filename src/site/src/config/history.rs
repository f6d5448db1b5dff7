//! `[history]`: which records are kept for queries, and for how long.

use tagwarden_model::{Body, Name, Span};
use toml::Spanned;

use super::{Size, Table, position_of};

/// The type and the events that come in such numbers that they are kept only if asked for.
pub const PLENTIFUL: [&str; 5] = ["read", "near", "far", "with", "without"];

#[derive(Clone, Debug, PartialEq)]
pub struct Retention {
    pub keep: Span,
    /// The default depends on whether there is a state directory.
    pub max_size: Option<Size>,
    /// Those of [`PLENTIFUL`] that are kept.
    also: Vec<Name>,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            keep: Span::from_secs(90 * 24 * 3600),
            max_size: None,
            also: Vec::new(),
        }
    }
}

impl Retention {
    /// For the word of a type of record, or of an event. Relays only repeat events.
    pub fn keeps(&self, word: &str) -> bool {
        word != "relay" && (!PLENTIFUL.contains(&word) || self.also.iter().any(|it| it == word))
    }

    pub fn wants(&self, body: &Body) -> bool {
        match body {
            Body::Event(event) => self.keeps(event.fact.word()),
            other => self.keeps(tagwarden_model::Worded::word(other.record_type())),
        }
    }
}

pub(super) fn read(root: &Table<'_>) -> Retention {
    let usual = Retention::default();
    let Some(table) = root.get::<Table<'_>>("history") else {
        return usual;
    };
    let (words, also) = (
        PLENTIFUL.map(Name::new),
        table.list::<Spanned<Name>>("also"),
    );
    for word in &also {
        position_of(word, "value", words.iter(), table.problems());
    }
    Retention {
        keep: table.get("keep").unwrap_or(usual.keep),
        max_size: table.get("max_size"),
        also: also.into_iter().map(Spanned::into_inner).collect(),
    }
}
