//! Advice on unknown names, for a file that may have thousands of them.

use std::cell::Cell;

use tagwarden_model::text;

/// Each unknown name is compared with every known one, so advice stops after this many comparisons.
const MOST_COMPARISONS: usize = 50_000;

#[derive(Debug, Default)]
pub struct Adviser {
    comparisons: Cell<usize>,
}

impl Adviser {
    /// As [`text::suggestion`].
    pub fn suggestion<'a>(
        &self,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<String> {
        text::suggestion(word, self.counted(known)?)
    }

    /// As [`text::closest`].
    pub fn closest<'a>(
        &self,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        text::closest(word, self.counted(known)?)
    }

    fn counted<T>(&self, known: impl IntoIterator<Item = T>) -> Option<impl Iterator<Item = T>> {
        let count = |_: &T| self.comparisons.update(|it| it + 1);
        (self.comparisons.get() < MOST_COMPARISONS).then(|| known.into_iter().inspect(count))
    }
}
