//! The bits that a tag sends, as a small value that is quick to hash and compare.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smallvec::SmallVec;

use super::error::{Error, excerpt};
use super::field::all_digits;

/// What one vector register holds, and nearly every tag has room for.
const INLINE_BYTES: usize = 16;

/// LLRP counts an EPC's bits in 16 bits.
pub(super) const MAX_BITS: usize = u16::MAX as usize;

/// A tag's EPC: any number of bits, whether or not they follow a scheme.
///
/// Bits past the length are zero, and the length alone picks the representation, so equal tags
/// are equal values. Tags of one length sort as their hex does.
#[derive(Clone, PartialEq, Eq)]
pub struct Epc(Repr);

/// Every part is a whole word, so that one that was just made is copied without a stall.
#[derive(Clone, PartialEq, Eq)]
#[repr(u64)]
enum Repr {
    /// The last byte is the number of bits.
    Short(Aligned),
    Full(Aligned),
    Shared(Arc<(usize, Box<[u8]>)>),
}

const LAST: usize = INLINE_BYTES - 1;

/// So that they are copied and compared in one piece.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(8))]
struct Aligned([u8; INLINE_BYTES]);

const _: () = assert!(size_of::<Option<Epc>>() <= 24);

impl Epc {
    /// The first `bits` bits of `source`, or all of it if it is shorter than that.
    #[inline(always)]
    pub fn from_bits(source: &[u8], bits: usize) -> Self {
        // With the usual length known, the bytes are moved in registers.
        match source.first_chunk::<12>() {
            Some(&[ref head @ .., a, b, c, d]) if bits == 96 => {
                let tail = u64::from_le_bytes([a, b, c, d, 0, 0, 0, 96]);
                let word = u128::from(u64::from_le_bytes(*head)) | u128::from(tail) << 64;
                Self(Repr::Short(Aligned(word.to_le_bytes())))
            }
            _ => Self::of_any_length(source, bits),
        }
    }

    #[inline(never)]
    fn of_any_length(source: &[u8], bits: usize) -> Self {
        let bits = bits.min(source.len() * 8);
        let source = &source[..bits.div_ceil(8)];
        if bits <= LAST * 8 || bits == INLINE_BYTES * 8 {
            let mut bytes = [0; INLINE_BYTES];
            bytes[..source.len()].copy_from_slice(source);
            clear_tail(&mut bytes, bits);
            Self::inline(bytes, bits)
        } else {
            let mut bytes = Box::from(source);
            clear_tail(&mut bytes, bits);
            Self(Repr::Shared(Arc::new((bits, bytes))))
        }
    }

    /// For `bits` that fill the bytes, or leave the last free.
    #[inline(always)]
    fn inline(mut bytes: [u8; INLINE_BYTES], bits: usize) -> Self {
        if bits == INLINE_BYTES * 8 {
            return Self(Repr::Full(Aligned(bytes)));
        }
        bytes[LAST] = bits as u8;
        Self(Repr::Short(Aligned(bytes)))
    }

    /// An EPC of whole bytes.
    #[inline]
    pub fn from_bytes(source: &[u8]) -> Self {
        Self::from_bits(source, source.len() * 8)
    }

    /// Two digits for each byte and nothing else, as programs write it.
    #[inline]
    fn of_bare_hex(text: &str) -> Option<Self> {
        const NO_DIGIT: u8 = 0xF0;
        static DIGITS: [u8; 256] = {
            let (mut digits, mut byte) = ([NO_DIGIT; 256], 0);
            while byte < 128 {
                if let Some(digit) = (byte as u8 as char).to_digit(16) {
                    digits[byte] = digit as u8;
                }
                byte += 1;
            }
            digits
        };

        let (pairs, rest) = text.as_bytes().as_chunks::<2>();
        let (mut bytes, mut all) = ([0; INLINE_BYTES], 0);
        for (byte, &[high, low]) in bytes.get_mut(..pairs.len())?.iter_mut().zip(pairs) {
            let (high, low) = (DIGITS[usize::from(high)], DIGITS[usize::from(low)]);
            (*byte, all) = (high << 4 | low, all | high | low);
        }
        let bits = pairs.len() * 8;
        (bits > 0 && rest.is_empty() && all & NO_DIGIT == 0).then(|| Self::inline(bytes, bits))
    }

    /// The bits, padded with zeros to a whole byte.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Repr::Short(Aligned(bytes)) => &bytes[..usize::from(bytes[LAST]).div_ceil(8)],
            Repr::Full(Aligned(bytes)) => bytes,
            Repr::Shared(shared) => &shared.1,
        }
    }

    /// How many bits the tag sent.
    #[inline]
    pub fn bit_len(&self) -> usize {
        match &self.0 {
            Repr::Short(Aligned(bytes)) => bytes[LAST].into(),
            Repr::Full(_) => INLINE_BYTES * 8,
            Repr::Shared(shared) => shared.0,
        }
    }

    /// Upper-case hex in ASCII, with the last digit padded by zero bits.
    pub fn hex(&self) -> SmallVec<[u8; 64]> {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        let mut hex = SmallVec::from_elem(0, self.bytes().len() * 2);
        for (pair, byte) in hex.chunks_exact_mut(2).zip(self.bytes()) {
            pair[0] = DIGITS[usize::from(byte >> 4)];
            pair[1] = DIGITS[usize::from(byte & 15)];
        }
        hex.truncate(self.bit_len().div_ceil(4));
        hex
    }
}

#[inline]
fn clear_tail(bytes: &mut [u8], bits: usize) {
    if !bits.is_multiple_of(8) {
        bytes[bits / 8] &= !(0xFF >> (bits % 8));
    }
}

impl Hash for Epc {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The hasher stays in registers as long as no call is given it.
        let word = match &self.0 {
            Repr::Short(Aligned(bytes)) | Repr::Full(Aligned(bytes)) => u128::from_le_bytes(*bytes),
            Repr::Shared(shared) => {
                let (bits, bytes) = &**shared;
                (bytes.chunks(INLINE_BYTES)).for_each(|some| state.write_u128(word_of(some)));
                *bits as u128
            }
        };
        state.write_u128(word);
    }
}

#[cold]
fn word_of(bytes: &[u8]) -> u128 {
    (bytes.iter()).fold(0, |word, &byte| word << 8 | u128::from(byte))
}

impl Ord for Epc {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.bytes(), self.bit_len()).cmp(&(other.bytes(), other.bit_len()))
    }
}

impl PartialOrd for Epc {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Reads hex in either case, with any spaces, dashes or colons and an optional `0x`.
/// Each digit is four bits.
impl FromStr for Epc {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if let Some(epc) = Self::of_bare_hex(text) {
            return Ok(epc);
        }
        let text = text.trim();
        refuse_scientific(text)?;
        let digits = text
            .strip_prefix("0x")
            .or(text.strip_prefix("0X"))
            .unwrap_or(text);
        let mut bytes = SmallVec::<[u8; 32]>::new();
        let mut bits = 0;
        for character in digits.chars() {
            match character.to_digit(16) {
                Some(digit) if bits % 8 == 0 => bytes.push((digit as u8) << 4),
                Some(digit) => bytes[bits / 8] |= digit as u8,
                None if character.is_whitespace() || matches!(character, '-' | ':') => continue,
                None => return Err(Error::NotHex(character)),
            }
            bits += 4;
            if bits > MAX_BITS.next_multiple_of(4) {
                return Err(Error::TooLong);
            }
        }
        if bits == 0 {
            return Err(Error::Empty);
        }
        Ok(Self::from_bits(&bytes, bits))
    }
}

/// Refuses text like `3.05E+23`, which is how a spreadsheet saves a long row of digits.
pub(super) fn refuse_scientific(text: &str) -> Result<(), Error> {
    let (fraction, exponent) = match text.as_bytes() {
        [b'0'..=b'9', b'.' | b',', ..] => text[2..].split_once(['E', 'e']).unwrap_or_default(),
        [b'0'..=b'9', b'E' | b'e', b'+', ..] => ("", &text[2..]),
        _ => return Ok(()),
    };
    if all_digits(fraction) && exponent.parse::<u16>().is_ok() {
        return Err(Error::Scientific(excerpt(text)));
    }
    Ok(())
}

impl fmt::Display for Epc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(str::from_utf8(&self.hex()).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Epc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Epc({}.x{self})", self.bit_len())
    }
}

/// Hex in formats that people read; elsewhere the bytes and how many of their bits are padding.
impl Serialize for Epc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return serializer.collect_str(self);
        }
        let padding = (self.bytes().len() * 8 - self.bit_len()) as u8;
        (padding, Bytes(self.bytes())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Epc {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let hex = String::deserialize(deserializer)?;
            return match hex.as_str() {
                "" => Ok(Self::from_bytes(&[])),
                hex => hex.parse().map_err(de::Error::custom),
            };
        }
        let (padding, WholeBytes(padded)) = <(u8, WholeBytes)>::deserialize(deserializer)?;
        match padded.bit_len().checked_sub(padding.into()) {
            Some(_) if padding == 0 => Ok(padded),
            Some(bits) if padding < 8 => Ok(Self::from_bits(padded.bytes(), bits)),
            _ => Err(de::Error::custom(
                "an EPC has more padding than a byte can hold",
            )),
        }
    }
}

/// Serialises as one run of bytes, where a plain slice would go element by element.
struct Bytes<'a>(&'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// Reads what [`Bytes`] wrote, without allocating.
struct WholeBytes(Epc);

impl<'de> Deserialize<'de> for WholeBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = WholeBytes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the bytes of an EPC")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<WholeBytes, E> {
                Ok(WholeBytes(Epc::from_bytes(bytes)))
            }
        }

        deserializer.deserialize_bytes(Visitor)
    }
}
