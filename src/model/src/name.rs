//! Short pieces of text that are cheap to clone, compare and hash.
//!
//! Every row and rule handles several, and the crates for small strings give them out only as slices,
//! which take a loop or a call each time. Here a short one is two words, padded with zeros.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A name from the configuration, or a field value. It sorts as its `str` does, but hashes otherwise,
/// so a table of names is looked up by a name.
///
/// Getting that `str` checks a short name's UTF-8 again, so busy code uses the methods here.
pub struct Name(Text);

/// A text that can be short always is, so equal texts are of one variant.
enum Text {
    Short(Short),
    Long(Arc<str>),
}

#[derive(Clone, Copy)]
struct Short {
    bytes: [u8; Name::SHORT],
    length: Length,
}

macro_rules! lengths {
    ($($length:ident)*) => {
        /// The values that it leaves unused tell apart the variants of enums that hold a name. It is a
        /// whole word, because a copy of bytes that were just written in smaller pieces has to wait.
        #[derive(Clone, Copy)]
        #[repr(u64)]
        enum Length { $($length),* }

        const LENGTHS: [Length; Name::SHORT + 1] = [$(Length::$length),*];
    };
}
lengths!(L0 L1 L2 L3 L4 L5 L6 L7 L8 L9 L10 L11 L12 L13 L14 L15 L16);

/// Weights count this size, and what a rule finds at its limit depends on them.
const _: () = assert!(size_of::<Option<Name>>() == 24);

impl Short {
    /// In the order of the texts. The length tells padding from a NUL.
    #[inline(always)]
    fn key(&self) -> (u128, u64) {
        (u128::from_be_bytes(self.bytes), self.length as u64)
    }
}

/// Up to the first eight bytes, and zeros after them. Pieces that overlap take the place of a loop.
#[inline(always)]
fn first_word(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&whole), ..) => u64::from_le_bytes(whole),
        (_, Some(&first), Some(&last)) => {
            let [first, last] = [first, last].map(|it| u64::from(u32::from_le_bytes(it)));
            first | last << (8 * (bytes.len() - 4))
        }
        _ if bytes.is_empty() => 0,
        _ => {
            let placed = |at: usize| u64::from(bytes[at]) << (8 * at);
            placed(0) | placed(bytes.len() / 2) | placed(bytes.len() - 1)
        }
    }
}

impl Name {
    /// The most bytes that one holds without an allocation.
    pub const SHORT: usize = 16;

    #[inline(always)]
    pub fn new(text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        let Some(&length) = LENGTHS.get(text.len()) else {
            return Self(Text::Long(text.into()));
        };
        let rest = text.as_bytes().get(8..).unwrap_or_default();
        let [first, second] = [first_word(text.as_bytes()), first_word(rest)].map(u128::from);
        let bytes = (first | second << 64).to_le_bytes();
        Self(Text::Short(Short { bytes, length }))
    }

    /// A value as it is displayed.
    pub fn shown(value: impl fmt::Display) -> Self {
        value.to_string().into()
    }

    /// For a constant, which must be [`Self::SHORT`].
    pub const fn constant(text: &str) -> Self {
        let (mut bytes, length) = ([0; Self::SHORT], LENGTHS[text.len()]);
        (bytes.split_at_mut(text.len()).0).copy_from_slice(text.as_bytes());
        Self(Text::Short(Short { bytes, length }))
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Text::Short(_) => str::from_utf8(self.as_bytes()).expect("it was made from a `str`"),
            Text::Long(text) => text,
        }
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Text::Short(short) => &short.bytes[..short.length as usize],
            Text::Long(text) => text.as_bytes(),
        }
    }

    /// The bytes of a short one, with zeros after them.
    #[inline(always)]
    pub fn padded(&self) -> Option<&[u8; Self::SHORT]> {
        match &self.0 {
            Text::Short(short) => Some(&short.bytes),
            Text::Long(_) => None,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.as_bytes().len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Starts to fetch a long one's text.
    #[inline(always)]
    pub fn preload(&self) {
        if let Text::Long(text) = &self.0 {
            crate::preload::fetch_shared(text);
        }
    }

    /// Adds its bytes to `out`.
    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.len();
        match self.padded() {
            Some(padded) => out.extend_from_slice(padded),
            None => out.extend_from_slice(self.as_bytes()),
        }
        out.truncate(end);
    }
}

#[inline(never)]
fn compare_slices(one: &Name, other: &Name) -> Ordering {
    one.as_bytes().cmp(other.as_bytes())
}

/// The derived clone writes a short name word by word, and a move that follows has to wait for those
/// writes. With the long case behind a call, it is copied whole.
impl Clone for Name {
    #[inline(always)]
    fn clone(&self) -> Self {
        #[inline(never)]
        fn share(text: &Arc<str>) -> Name {
            Name(Text::Long(Arc::clone(text)))
        }

        match &self.0 {
            Text::Short(short) => Self(Text::Short(*short)),
            Text::Long(text) => share(text),
        }
    }
}

impl PartialEq for Name {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Text::Short(own), Text::Short(other)) => own.key() == other.key(),
            (Text::Long(own), Text::Long(other)) => own == other,
            _ => false,
        }
    }
}

impl Eq for Name {}

impl Ord for Name {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Text::Short(own), Text::Short(other)) => own.key().cmp(&other.key()),
            _ => compare_slices(self, other),
        }
    }
}

impl PartialOrd for Name {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Name {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match &self.0 {
            // The length goes in the last byte, which only the longest use.
            Text::Short(Short { bytes, length }) => {
                hasher.write_u128(u128::from_le_bytes(*bytes) ^ (*length as u128) << 120);
            }
            Text::Long(text) => text.hash(hasher),
        }
    }
}

impl Default for Name {
    fn default() -> Self {
        Self::constant("")
    }
}

impl Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}

macro_rules! made_from {
    ($($text:ty),*) => {$(
        impl From<$text> for Name {
            fn from(text: $text) -> Self {
                Self::new(text)
            }
        }
    )*};
}
made_from!(&str, String, &String, Cow<'_, str>);

macro_rules! equal_to {
    ($($text:ty),*) => {$(
        impl PartialEq<$text> for Name {
            #[inline]
            fn eq(&self, other: &$text) -> bool {
                self.as_bytes() == other.as_bytes()
            }
        }

        impl PartialEq<Name> for $text {
            #[inline]
            fn eq(&self, other: &Name) -> bool {
                other == self
            }
        }
    )*};
}
equal_to!(str, &str, String);

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.as_str().into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use ahash::RandomState;

    use super::*;

    /// Of every length up to some that are long, with each of some characters in every position.
    fn texts() -> Vec<String> {
        let plain = "abcdefghijklmnopqrstuvwxyz";
        let mut all = Vec::new();
        for length in 0..plain.len() {
            all.push(plain[..length].to_owned());
            for (at, odd) in (0..length).flat_map(|at| ['\0', '~', 'ü'].map(|it| (at, it))) {
                all.push(format!("{}{odd}{}", &plain[..at], &plain[at + 1..length]));
            }
        }
        all
    }

    #[test]
    fn a_name_holds_its_text() {
        for text in texts() {
            let (name, mut appended) = (Name::new(&text), b"x".to_vec());
            name.append_to(&mut appended);
            assert_eq!((name.as_str(), name.len()), (&*text, text.len()));
            assert_eq!(appended, format!("x{text}").as_bytes());
            assert!(text.len() > Name::SHORT || Name::constant(&text) == name);
        }
    }

    #[test]
    fn names_compare_as_their_texts_do() {
        let hasher = RandomState::new();
        let all = Vec::from_iter(texts().into_iter().map(|text| {
            let name = Name::new(&text);
            (text, name.clone(), hasher.hash_one(name))
        }));
        for (text, name, hash) in &all {
            for (other_text, other, other_hash) in &all {
                let is_equal = text == other_text;
                assert_eq!(name.cmp(other), text.cmp(other_text), "{name:?}, {other:?}");
                assert_eq!((name == other, hash == other_hash), (is_equal, is_equal));
            }
        }
    }
}
