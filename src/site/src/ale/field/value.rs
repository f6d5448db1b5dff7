//! A string of bits, and the number or hex that it stands for.

use std::ops::Range;

use tagwarden_epc::Epc;

/// What a field holds: any number of bits, which an [`Epc`] can store whatever they mean.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub Epc);

impl Value {
    pub fn of(bits: impl IntoIterator<Item = bool>) -> Self {
        let (mut bytes, mut length) = (Vec::new(), 0);
        for bit in bits {
            if length % 8 == 0 {
                bytes.push(0);
            }
            bytes[length / 8] |= u8::from(bit) << (7 - length % 8);
            length += 1;
        }
        Self(Epc::from_bits(&bytes, length))
    }

    pub(super) fn cut_from(held: &Epc, range: Range<usize>) -> Self {
        Self::of(bits_of(held, range))
    }

    /// The most significant first.
    pub fn bits(&self) -> impl Iterator<Item = bool> {
        bits_of(&self.0, 0..self.0.bit_len())
    }

    /// `None` if it is too large.
    pub fn number(&self) -> Option<u128> {
        (self.bits()).try_fold(0u128, |number, bit| {
            Some(number.checked_mul(2)? | u128::from(bit))
        })
    }

    /// The same number in `length` bits, if it fits.
    pub(super) fn resized(&self, length: usize) -> Option<Self> {
        let significant = Vec::from_iter(self.bits().skip_while(|bit| !bit));
        let zeros = std::iter::repeat_n(false, length.checked_sub(significant.len())?);
        Some(Self::of(zeros.chain(significant)))
    }

    pub(super) fn of_hex(text: &str) -> Option<Self> {
        let digits: Vec<u32> = text
            .chars()
            .map(|it| it.to_digit(16))
            .collect::<Option<_>>()?;
        let bits = |digit: &u32| [8, 4, 2, 1].map(|bit| digit & bit != 0);
        (!digits.is_empty()).then(|| Self::of(digits.iter().flat_map(bits)))
    }

    /// `LENGTH:xHEX`, whose last digit is filled up with zeros.
    pub(in crate::ale) fn of_counted_hex(text: &str) -> Option<Self> {
        let (length, hex) = text.split_once(":x")?;
        let (length, padded) = (length.parse::<usize>().ok()?, Self::of_hex(hex)?);
        let fits = hex.len() == length.div_ceil(4) && !padded.bits().skip(length).any(|bit| bit);
        fits.then(|| Self::of(padded.bits().take(length)))
    }
}

fn bits_of(held: &Epc, range: Range<usize>) -> impl Iterator<Item = bool> {
    range.map(|at| held.bytes()[at / 8] >> (7 - at % 8) & 1 == 1)
}
