//! A JSON writer that appends straight to a buffer. Writing records is most of a replay's work.

use std::sync::Arc;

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

/// The members of an object that is being written.
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    empty: bool,
}

/// Writes an object whose members `fill` adds.
#[inline]
pub fn object(out: &mut Vec<u8>, fill: impl FnOnce(&mut Object<'_>)) {
    out.push(b'{');
    fill(&mut Object { out, empty: true });
    out.push(b'}');
}

impl Object<'_> {
    /// Adds a member whose key is one of ours, and so needs no escaping.
    #[inline(always)]
    pub fn field(&mut self, key: &'static str, value: &(impl ToJson + ?Sized)) -> &mut Self {
        self.separate();
        append_between(b'"', key, b"\":", self.out);
        value.write_json(self.out);
        self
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
    #[inline]
    pub fn entry(&mut self, key: &str, value: &(impl ToJson + ?Sized)) -> &mut Self {
        self.separate();
        key.write_json(self.out);
        self.out.push(b':');
        value.write_json(self.out);
        self
    }

    #[inline]
    fn separate(&mut self) {
        if !std::mem::take(&mut self.empty) {
            self.out.push(b',');
        }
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

#[inline(always)]
fn append_between(before: u8, text: &str, after: &[u8], out: &mut Vec<u8>) {
    out.reserve(1 + text.len() + after.len());
    out.push(before);
    out.extend_from_slice(text.as_bytes());
    out.extend_from_slice(after);
}

impl ToJson for str {
    fn write_json(&self, out: &mut Vec<u8>) {
        let is_plain = match self.len() {
            1 => write_short::<1>(self, out),
            2..=3 => write_short::<2>(self, out),
            4..=8 => write_short::<4>(self, out),
            9..=16 => write_short::<8>(self, out),
            17..=32 => write_short::<16>(self, out),
            _ => false,
        };
        if !is_plain {
            write_any(self, out);
        }
    }
}

/// Looks at and copies a text as its first and last `N` bytes, which cover it, and so needs no loop
/// or call. It writes nothing, and says so, if the text needs escaping.
#[inline(always)]
fn write_short<const N: usize>(text: &str, out: &mut Vec<u8>) -> bool {
    let bytes = text.as_bytes();
    let Some((first, last)) = bytes.first_chunk::<N>().zip(bytes.last_chunk::<N>()) else {
        return false;
    };
    if has_special(first) | has_special(last) {
        return false;
    }
    let start = out.len();
    out.extend_from_slice(&[b'"'; 34]);
    out.truncate(start + bytes.len() + 2);
    let inside = &mut out[start + 1..][..bytes.len()];
    inside[..N].copy_from_slice(first);
    inside[bytes.len() - N..].copy_from_slice(last);
    true
}

#[inline(never)]
fn write_any(text: &str, out: &mut Vec<u8>) {
    match has_special(text.as_bytes()) {
        true => write_with_serde(text, out),
        false => append_between(b'"', text, b"\"", out),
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

impl ToJson for Name {
    #[inline]
    fn write_json(&self, out: &mut Vec<u8>) {
        self.as_str().write_json(out);
    }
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
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let mut text = [b'"'; 34];
        for (pair, byte) in text[1..].chunks_exact_mut(2).zip(self.0.to_be_bytes()) {
            pair[0] = DIGITS[usize::from(byte >> 4)];
            pair[1] = DIGITS[usize::from(byte & 15)];
        }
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
                assert_eq!(text.to_json(), serde_json::to_string(&text).unwrap());
            }
        }
    }
}
