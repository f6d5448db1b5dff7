//! A JSON writer that appends straight to a buffer. Writing records is most of a replay's work.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use crate::{Id, Name, Time};

/// Something with a JSON form that users see.
pub trait ToJson {
    fn write_json(&self, out: &mut Vec<u8>);

    fn to_json(&self) -> String {
        let mut out = Vec::new();
        self.write_json(&mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}

/// The members of an object that is being written. Each begins with a comma, which for the first
/// becomes the opening brace.
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
}

/// Writes an object whose members `fill` adds.
#[inline]
pub fn object(out: &mut Vec<u8>, fill: impl FnOnce(&mut Object<'_>)) {
    let start = out.len();
    fill(&mut Object { out });
    match out.get_mut(start) {
        Some(comma) => *comma = b'{',
        None => out.push(b'{'),
    }
    out.push(b'}');
}

impl Object<'_> {
    /// Adds a member whose key is one of ours, and so needs no escaping.
    #[inline(always)]
    pub fn field(&mut self, key: &'static str, value: &(impl ToJson + ?Sized)) -> &mut Self {
        const LONGEST_KEY: usize = 28;

        // The compiler makes one constant of this.
        let mut lead = [b'"'; LONGEST_KEY + 4];
        if key.len() <= LONGEST_KEY {
            lead[2..][..key.len()].copy_from_slice(key.as_bytes());
            (lead[0], lead[key.len() + 3]) = (b',', b':');
            self.out.extend_from_slice(&lead[..key.len() + 4]);
            value.write_json(self.out);
            return self;
        }
        self.entry(key, value)
    }

    /// Adds a member unless its value is absent.
    #[inline(always)]
    pub fn optional(&mut self, key: &'static str, value: Option<impl ToJson>) -> &mut Self {
        match value {
            Some(value) => self.field(key, &value),
            None => self,
        }
    }

    /// Adds a member that is left out when false.
    #[inline(always)]
    pub fn flag(&mut self, key: &'static str, set: bool) -> &mut Self {
        self.optional(key, set.then_some(true))
    }

    /// Adds a member whose key is a user's text.
    pub fn entry(
        &mut self,
        key: &(impl AsRef<str> + ToJson + ?Sized),
        value: &(impl ToJson + ?Sized),
    ) -> &mut Self {
        self.out.push(b',');
        key.write_json(self.out);
        self.out.push(b':');
        value.write_json(self.out);
        self
    }

    /// The same for two names, which are written in one piece if they can be.
    #[inline(always)]
    pub fn names(&mut self, key: &Name, value: &Name) {
        const ROOM: usize = 2 * Name::SHORT + r#","":"""#.len();

        let Some(((key, key_length), (value, value_length))) = plain(key).zip(plain(value)) else {
            self.entry(key, value);
            return;
        };
        let start = self.out.len();
        self.out.extend_from_slice(&[b'"'; ROOM]);
        let (room, mut end) = (&mut self.out[start..][..ROOM], 0);
        // Each piece covers the padding of the one before.
        let mut put = |bytes: &[u8], length: usize| {
            room[end..][..bytes.len()].copy_from_slice(bytes);
            end += length;
        };
        put(br#",""#, 2);
        put(key, key_length);
        put(br#"":""#, 3);
        put(value, value_length);
        put(br#"""#, 1);
        self.out.truncate(start + end);
    }
}

/// A value that a closure writes.
pub struct Written<F: Fn(&mut Vec<u8>)>(pub F);

impl<F: Fn(&mut Vec<u8>)> ToJson for Written<F> {
    fn write_json(&self, out: &mut Vec<u8>) {
        (self.0)(out);
    }
}

/// An array with an element for each item, which `write` writes.
pub fn array<T>(items: &[T], write: impl Fn(&T, &mut Vec<u8>)) -> impl ToJson {
    Written(move |out: &mut Vec<u8>| {
        out.push(b'[');
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            write(item, out);
        }
        out.push(b']');
    })
}

#[inline(never)]
fn write_with_serde(value: &(impl serde::Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("text and numbers can always be written to memory");
}

impl ToJson for str {
    #[inline]
    fn write_json(&self, out: &mut Vec<u8>) {
        if has_special(self.as_bytes()) {
            return write_with_serde(self, out);
        }
        out.reserve(self.len() + 2);
        out.push(b'"');
        out.extend_from_slice(self.as_bytes());
        out.push(b'"');
    }
}

/// With no early exit, the compiler can test many bytes at once.
#[inline(always)]
fn has_special(bytes: &[u8]) -> bool {
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    (bytes.iter()).fold(false, |found, &byte| found | is_special(byte))
}

impl ToJson for String {
    fn write_json(&self, out: &mut Vec<u8>) {
        self.as_str().write_json(out);
    }
}

/// Most are tested and copied as one vector, padding and all.
impl ToJson for Name {
    #[inline(always)]
    fn write_json(&self, out: &mut Vec<u8>) {
        let Some((bytes, length)) = plain(self) else {
            return write_any_name(self, out);
        };
        let start = out.len();
        out.extend_from_slice(&[b'"'; Name::SHORT + 2]);
        let room = &mut out[start..][..Name::SHORT + 2];
        room[1..=Name::SHORT].copy_from_slice(bytes);
        room[1 + length] = b'"';
        out.truncate(start + length + 2);
    }
}

/// The padded bytes and the length of a short name that needs no escaping.
#[inline(always)]
fn plain(name: &Name) -> Option<(&[u8; Name::SHORT], usize)> {
    let bytes = name.padded()?;
    (name.len() <= plain_length(bytes)).then_some((bytes, name.len()))
}

#[inline(never)]
fn write_any_name(name: &Name, out: &mut Vec<u8>) {
    name.as_str().write_json(out);
}

/// How many bytes come before the first that needs escaping.
#[inline(always)]
fn plain_length(bytes: &[u8; Name::SHORT]) -> usize {
    let special = dispatch!(Level::baseline(), simd => {
        let bytes = u8x16::load_array_ref(simd, bytes);
        (bytes.simd_lt(b' ') | bytes.simd_eq(b'"') | bytes.simd_eq(b'\\')).to_bitmask()
    });
    (special | 1 << Name::SHORT).trailing_zeros() as usize
}

macro_rules! as_serde_writes {
    ($($scalar:ty),*) => {$(
        impl ToJson for $scalar {
            fn write_json(&self, out: &mut Vec<u8>) {
                write_with_serde(self, out);
            }
        }
    )*};
}
as_serde_writes!(bool, u16, u32, u64, usize, i64, f64);

impl ToJson for Time {
    fn write_json(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        self.write_rfc3339(out);
        out.push(b'"');
    }
}

impl ToJson for Id {
    fn write_json(&self, out: &mut Vec<u8>) {
        // Sums, unlike a table, are worked out for all the digits at once.
        let digit = |it: u8| it + if it < 10 { b'0' } else { b'a' - 10 };
        let pairs = self.0.to_be_bytes().map(|it| [it >> 4, it & 15].map(digit));
        let mut text = [b'"'; 34];
        text[1..33].copy_from_slice(pairs.as_flattened());
        out.extend_from_slice(&text);
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write_json(&self, out: &mut Vec<u8>) {
        array(self, T::write_json).write_json(out);
    }
}

impl<T: ToJson + ?Sized> ToJson for &T {
    fn write_json(&self, out: &mut Vec<u8>) {
        (**self).write_json(out);
    }
}

impl<T: ToJson> ToJson for Arc<T> {
    fn write_json(&self, out: &mut Vec<u8>) {
        (**self).write_json(out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_of_any_length_is_escaped_wherever_it_needs_to_be() {
        for (before, after) in (0..40).flat_map(|before| [(before, 0), (before, 9)]) {
            for middle in ["", "\"", "\\", "\n", "\0", "\u{7F}", "ü"] {
                let text = format!("{}{middle}{}", "a".repeat(before), "z".repeat(after));
                let expected = serde_json::to_string(&text).unwrap();
                assert_eq!(text.to_json(), expected);
                assert_eq!(Name::new(&text).to_json(), expected);
                for other in ["", "k", "sixteen bytes..."] {
                    for (key, value) in [(&*text, other), (other, &text)] {
                        let fill = |json: &mut Object<'_>| json.names(&key.into(), &value.into());
                        let written = Written(|out: &mut Vec<u8>| object(out, fill)).to_json();
                        assert_eq!(written, serde_json::json!({ key: value }).to_string());
                    }
                }
            }
        }
    }
}
