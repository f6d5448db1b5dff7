//! The bytes that are hashed into record ids, rule fingerprints and the ownership of keys.
//!
//! Receivers, stored state and other daemons hold those hashes, so the bytes of a value are the
//! same in every release. They are spelled out field by field for that reason: a field that a type
//! gains is left out, and a new variant takes a number that no other has had.

use std::sync::Arc;

use tagwarden_epc::{Epc, TagKey};

use crate::{Name, Span, Time};

/// A value whose bytes never change.
pub trait Content {
    fn write_content(&self, out: &mut Vec<u8>);
}

/// Appends the [`Content`] of each value in turn. The number of a variant is a `u8`.
#[macro_export]
macro_rules! content {
    ($out:expr; $($value:expr),+ $(,)?) => {{
        $($crate::content::Content::write_content(&$value, $out);)+
    }};
}

/// Unsigned numbers take seven bits a byte, the lowest first.
macro_rules! unsigned {
    ($($number:ty),*) => {$(
        impl Content for $number {
            #[inline]
            fn write_content(&self, out: &mut Vec<u8>) {
                let mut rest = *self;
                while rest >= 0x80 {
                    out.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                out.push(rest as u8);
            }
        }
    )*};
}
unsigned!(u16, u32, u64, u128, usize);

/// The sign goes in the lowest bit.
impl Content for i64 {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; ((self << 1) ^ (self >> 63)).cast_unsigned());
    }
}

impl Content for u8 {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }
}

impl Content for bool {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
}

impl Content for Time {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.micros());
    }
}

impl Content for Span {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.micros());
    }
}

impl Content for str {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.len());
        out.extend_from_slice(self.as_bytes());
    }
}

impl Content for String {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.as_str());
    }
}

impl Content for Name {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.len());
        self.append_to(out);
    }
}

/// How many bits of the last byte are padding, and then the bytes.
impl Content for Epc {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        let bytes = self.bytes();
        content!(out; (bytes.len() * 8 - self.bit_len()) as u8, bytes.len());
        out.extend_from_slice(bytes);
    }
}

impl Content for TagKey {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.packed());
    }
}

impl<T: Content> Content for Option<T> {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            None => content!(out; 0u8),
            Some(value) => content!(out; 1u8, value),
        }
    }
}

impl<T: Content> Content for [T] {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.len());
        for item in self {
            content!(out; item);
        }
    }
}

impl<T: Content> Content for Vec<T> {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.as_slice());
    }
}

impl<A: Content, B: Content> Content for (A, B) {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.0, self.1);
    }
}

impl<T: Content + ?Sized> Content for &T {
    #[inline]
    fn write_content(&self, out: &mut Vec<u8>) {
        T::write_content(self, out);
    }
}

impl<T: Content> Content for Arc<T> {
    fn write_content(&self, out: &mut Vec<u8>) {
        T::write_content(self, out);
    }
}

/// Gives the variants of enums that have no fields their numbers.
#[macro_export]
macro_rules! numbered {
    ($($name:ident { $($variant:ident = $number:literal),+ $(,)? })+) => {$(
        impl $crate::content::Content for $name {
            fn write_content(&self, out: &mut Vec<u8>) {
                out.push(match self {
                    $(Self::$variant => $number,)+
                });
            }
        }
    )+};
}
