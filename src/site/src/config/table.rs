//! Reads TOML tables key by key, noting each problem and carrying on.

use std::cell::RefCell;
use std::ops::Range;
use std::path::PathBuf;

use tagwarden_model::text::closest;
use tagwarden_model::{
    Detail, Direction, Level, Name, RecordType, Severity, Span, Status, TagSet, Worded,
};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Files, Problems, Source};
use crate::rule::Context;

/// A file that is being read.
pub struct Document {
    pub source: Source,
    /// Its own text, and that of the files under `include`.
    pub(super) files: Files,
    pub problems: Problems,
    /// The other files that it names, as they are read.
    pub(super) included: RefCell<Vec<(PathBuf, Vec<u8>)>>,
}

/// One table of a [`Document`]. When it is dropped, keys that nobody asked for are reported as
/// unknown, so ask for every key before giving up on a table.
pub struct Table<'a> {
    pub document: &'a Document,
    /// The table's header, or all of an inline table.
    pub at: Range<usize>,
    entries: &'a DeTable<'a>,
    asked: RefCell<Vec<&'a str>>,
}

/// A value, not yet given a type.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub document: &'a Document,
    value: &'a Spanned<DeValue<'a>>,
}

/// A type that a TOML value can be read as. `None` means that the problem has been reported.
pub trait FromItem<'a>: Sized {
    fn from_item(item: Item<'a>) -> Option<Self>;
}

impl<'a> Table<'a> {
    pub(super) fn new(document: &'a Document, entries: &'a DeTable<'a>, at: Range<usize>) -> Self {
        Self {
            document,
            at,
            entries,
            asked: RefCell::default(),
        }
    }

    pub fn problems(&self) -> &'a Problems {
        &self.document.problems
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.get(key).is_some()
    }

    /// A key's value as it was written, for a key that is read elsewhere.
    pub(super) fn peek(&self, key: &str) -> Option<&'a DeValue<'a>> {
        self.entries.get(key).map(Spanned::get_ref)
    }

    /// Where a key's value is, or else the table's header.
    pub fn position(&self, key: &str) -> Range<usize> {
        self.entries
            .get(key)
            .map_or_else(|| self.at.clone(), Spanned::span)
    }

    /// The value of an optional key. Ask for `Spanned<T>` to learn where it is.
    pub fn get<T: FromItem<'a>>(&self, key: &'a str) -> Option<T> {
        self.asked.borrow_mut().push(key);
        T::from_item(Item {
            document: self.document,
            value: self.entries.get(key)?,
        })
    }

    pub fn require<T: FromItem<'a>>(&self, key: &'a str) -> Option<T> {
        // A misspelling of the key is reported once, as an unknown key.
        if !self.has(key)
            && !self
                .unasked()
                .any(|written| closest(written.get_ref(), [key]).is_some())
        {
            self.problems()
                .error(self.at.clone(), format!("missing key `{key}`"));
        }
        self.get(key)
    }

    /// The elements of an array that can be read; none if the key is absent.
    pub fn list<T: FromItem<'a>>(&self, key: &'a str) -> Vec<T> {
        self.get(key).unwrap_or_default()
    }

    /// Reads a table whose keys are the user's own names.
    pub fn entries<T: FromItem<'a>>(&self) -> Vec<(Spanned<Name>, T)> {
        let read = |(key, _): (&'a Spanned<std::borrow::Cow<'a, str>>, _)| {
            let value = self.get(key.get_ref())?;
            Some((Spanned::new(key.span(), Name::new(key.get_ref())), value))
        };
        self.entries.iter().filter_map(read).collect()
    }

    fn unasked(&self) -> impl Iterator<Item = &Spanned<std::borrow::Cow<'a, str>>> {
        self.entries
            .keys()
            .filter(|key| !self.asked.borrow().contains(&key.get_ref().as_ref()))
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        let mut known = self.asked.borrow().clone();
        known.sort_unstable();
        known.dedup();
        for key in self.unasked() {
            if key.get_ref() == "include" && self.at != (0..0) {
                let help = "to include a file, put this above the file's first table";
                self.problems()
                    .error_with_help(key.span(), "unknown key `include`", help);
                continue;
            }
            self.problems()
                .unknown(key.span(), "key", key.get_ref(), known.iter().copied());
        }
    }
}

impl<'a> Item<'a> {
    pub fn at(self) -> Range<usize> {
        self.value.span()
    }

    /// For a key that takes more than one type.
    pub fn value(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn read<T: FromItem<'a>>(self) -> Option<T> {
        T::from_item(self)
    }

    /// The elements of a list, or else the value itself.
    pub fn one_or_more(self) -> Vec<Self> {
        match self.value() {
            DeValue::Array(values) => values.iter().map(|value| Item { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// Reports a problem with this value.
    pub fn refuse<T>(self, message: impl Into<String>) -> Option<T> {
        self.document.problems.error(self.at(), message);
        None
    }

    /// Reports that the value has the wrong type.
    pub fn expected<T>(self, wanted: &str) -> Option<T> {
        self.refuse(format!(
            "expected {wanted}, found a TOML {}",
            self.value().type_str()
        ))
    }

    /// Reads text, and parses it.
    pub fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(self) -> Option<T> {
        self.read::<&str>()?
            .parse()
            .map_or_else(|error: T::Err| self.refuse(error.to_string()), Some)
    }
}

impl<'a> FromItem<'a> for Item<'a> {
    fn from_item(item: Self) -> Option<Self> {
        Some(item)
    }
}

impl<'a, T: FromItem<'a>> FromItem<'a> for Spanned<T> {
    fn from_item(item: Item<'a>) -> Option<Self> {
        Some(Self::new(item.at(), item.read()?))
    }
}

impl<'a> FromItem<'a> for Table<'a> {
    fn from_item(item: Item<'a>) -> Option<Self> {
        match item.value() {
            DeValue::Table(entries) => Some(Self::new(item.document, entries, item.at())),
            _ => item.expected("a table"),
        }
    }
}

impl<'a, T: FromItem<'a>> FromItem<'a> for Vec<T> {
    fn from_item(item: Item<'a>) -> Option<Self> {
        match item.value() {
            DeValue::Array(values) => Some(
                values
                    .iter()
                    .filter_map(|value| Item { value, ..item }.read())
                    .collect(),
            ),
            DeValue::Table(_) => item.refuse(
                "expected a list of tables: write the header with double brackets, like [[reader]]",
            ),
            _ => item.expected("a list in square brackets"),
        }
    }
}

impl<'a> FromItem<'a> for &'a str {
    fn from_item(item: Item<'a>) -> Option<Self> {
        item.value()
            .as_str()
            .or_else(|| item.expected("text in quotes"))
    }
}

impl FromItem<'_> for String {
    fn from_item(item: Item<'_>) -> Option<Self> {
        item.read::<&str>().map(Self::from)
    }
}

/// A name is any text that is not blank and has no control characters.
impl FromItem<'_> for Name {
    fn from_item(item: Item<'_>) -> Option<Self> {
        match item.read::<&str>()? {
            text if text.trim().is_empty() => item.refuse("a name cannot be empty"),
            text if text.trim() != text => item.refuse("a name cannot begin or end with a space"),
            text if text.contains(char::is_control) => {
                item.refuse("a name cannot hold control characters")
            }
            text => Some(text.into()),
        }
    }
}

/// A path is relative to the file that names it.
impl FromItem<'_> for PathBuf {
    fn from_item(item: Item<'_>) -> Option<Self> {
        match item.read::<&str>()? {
            "" => item.refuse("a path cannot be empty"),
            path => Some(item.document.files.at(item.at().start).resolve(path)),
        }
    }
}

impl FromItem<'_> for bool {
    fn from_item(item: Item<'_>) -> Option<Self> {
        item.value()
            .as_bool()
            .or_else(|| item.expected("true or false"))
    }
}

impl FromItem<'_> for Span {
    fn from_item(item: Item<'_>) -> Option<Self> {
        match item.value() {
            DeValue::String(_) => item.parse(),
            _ => item.expected("a duration in quotes, like \"2s\" or \"250ms\""),
        }
    }
}

impl FromItem<'_> for f64 {
    fn from_item(item: Item<'_>) -> Option<Self> {
        match item.value() {
            DeValue::Integer(_) => item.read::<i64>().map(|number| number as Self),
            DeValue::Float(number) => {
                let number = number
                    .as_str()
                    .parse()
                    .ok()
                    .filter(|number: &Self| number.is_finite());
                number.or_else(|| item.refuse("expected a finite number"))
            }
            _ => item.expected("a number"),
        }
    }
}

macro_rules! whole_numbers {
    ($($integer:ty),*) => {$(
        impl FromItem<'_> for $integer {
            fn from_item(item: Item<'_>) -> Option<Self> {
                let Some(number) = item.value().as_integer() else {
                    return item.expected("a whole number");
                };
                Self::from_str_radix(number.as_str(), number.radix())
                    .ok()
                    .or_else(|| item.refuse(format!("expected a number from {} to {}", Self::MIN, Self::MAX)))
            }
        }
    )*};
}
whole_numbers!(u8, u16, u32, u64, usize, i64);

/// Lets [`Worded`] enums be read from their words.
#[macro_export]
macro_rules! words {
    ($($name:ty),*) => {$(
        impl $crate::FromItem<'_> for $name {
            fn from_item(item: $crate::Item<'_>) -> Option<Self> {
                item.word()
            }
        }
    )*};
}
words!(
    Detail, Direction, Level, RecordType, Severity, Status, TagSet, Context
);

impl Item<'_> {
    /// One of the words of `T`.
    pub fn word<T: Worded>(self) -> Option<T> {
        let word = self.read()?;
        T::from_word(word).or_else(|| {
            let known = T::ALL.iter().map(|variant| variant.word());
            (self.document.problems).unknown(self.at(), "value", word, known);
            None
        })
    }
}
