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
pub fn object(out: &mut Vec<u8>, fill: impl FnOnce(&mut Object<'_>)) {
    out.push(b'{');
    fill(&mut Object { out, empty: true });
    out.push(b'}');
}

impl Object<'_> {
    /// Adds a member whose key is one of ours, and so needs no escaping.
    #[inline]
    pub fn field(&mut self, key: &'static str, value: &(impl ToJson + ?Sized)) -> &mut Self {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
        value.write_json(self.out);
        self
    }

    /// Adds a member unless its value is absent.
    #[inline]
    pub fn optional(&mut self, key: &'static str, value: Option<impl ToJson>) -> &mut Self {
        match value {
            Some(value) => self.field(key, &value),
            None => self,
        }
    }

    /// Adds a member that is left out when false.
    #[inline]
    pub fn flag(&mut self, key: &'static str, set: bool) -> &mut Self {
        self.optional(key, set.then_some(true))
    }

    /// Adds a member whose key is a user's text.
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

fn write_with_serde(value: &(impl serde::Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("text and numbers can always be written to memory");
}

impl ToJson for str {
    fn write_json(&self, out: &mut Vec<u8>) {
        // With no early exit, the compiler can test many bytes at once.
        let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if (self.bytes()).fold(false, |found, byte| found | is_special(byte)) {
            return write_with_serde(self, out);
        }
        out.push(b'"');
        out.extend_from_slice(self.as_bytes());
        out.push(b'"');
    }
}

impl ToJson for String {
    fn write_json(&self, out: &mut Vec<u8>) {
        self.as_str().write_json(out);
    }
}

impl ToJson for Name {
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
