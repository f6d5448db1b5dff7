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

#[cfg(test)]
mod tests {
    use crate::Site;

    #[test]
    fn every_unknown_name_is_shown_on_its_line_though_advice_stops() {
        let tables = |n| {
            format!(
                "[[place]]\nname = 'place-{n}'\n[[rule]]\nname = 'r{n}'\nwhen = 'inside(tag, plaec-{n})'\n"
            )
        };
        let errors = Site::errors_of(&String::from_iter((1..=300).map(tables)));
        let errors = Vec::from_iter(errors.split("\n\n"));
        assert_eq!(errors.len(), 300);
        assert!(
            errors[0].contains("did you mean `place-1`?"),
            "{}",
            errors[0]
        );
        let last = errors[299];
        assert!(
            last.contains("site.toml:1500:21") && !last.contains("help"),
            "{last}"
        );
    }
}
