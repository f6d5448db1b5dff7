//! Reading and writing fields that ignore byte boundaries, most significant bit first.

use smallvec::SmallVec;

use super::Epc;
use super::error::Fault;

/// A tag's memory is written and sent in words of this many bits.
const WORD_BITS: usize = 16;

pub struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
    end: usize,
}

impl<'a> Reader<'a> {
    pub fn new(epc: &'a Epc) -> Self {
        Self {
            bytes: epc.bytes(),
            position: 0,
            end: epc.bit_len(),
        }
    }

    pub fn remaining(&self) -> usize {
        self.end - self.position
    }

    /// The next `bits` bits, at most 64.
    #[inline]
    pub fn take(&mut self, bits: usize) -> Result<u64, Fault> {
        self.take_wide(bits).map(|value| value as u64)
    }

    /// The next `bits` bits, at most 120.
    #[inline]
    pub fn take_wide(&mut self, bits: usize) -> Result<u128, Fault> {
        if bits > self.remaining() {
            return Err(Fault::CutShort);
        }
        let (start, end) = (self.position, self.position + bits);
        self.position = end;
        let covering = &self.bytes[start / 8..end.div_ceil(8)];
        let window = covering
            .iter()
            .fold(0, |window, &byte| window << 8 | u128::from(byte));
        Ok(window >> (end.next_multiple_of(8) - end) & ((1 << bits) - 1))
    }

    /// Passes over `bits` bits, which must be zero.
    pub fn skip_zeros(&mut self, mut bits: usize) -> Result<(), Fault> {
        while bits > 0 {
            let step = bits.min(64);
            if self.take(step)? != 0 {
                return Err(Fault::Other("is followed by bits that should be zero"));
            }
            bits -= step;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Writer {
    bytes: SmallVec<[u8; 32]>,
    /// The bits that do not fill a byte yet, in the low `bits % 8` places.
    pending: u8,
    bits: usize,
}

impl Writer {
    /// Appends `value`, which must fit `bits` bits, at most 120.
    #[inline]
    pub fn put(&mut self, value: impl Into<u128>, bits: usize) {
        let value = value.into();
        debug_assert_eq!(value >> bits, 0, "{value} does not fit {bits} bits");
        let window = u128::from(self.pending) << bits | value;
        let mut held = self.bits % 8 + bits;
        while held >= 8 {
            held -= 8;
            self.bytes.push((window >> held) as u8);
        }
        self.pending = window as u8 & ((1 << held) - 1);
        self.bits += bits;
    }

    pub fn put_zeros(&mut self, bits: usize) {
        for _ in 0..bits {
            self.put(false, 1);
        }
    }

    /// Exactly the bits that were written.
    pub fn finish(mut self) -> Epc {
        let bits = self.bits;
        self.put(0u8, bits.next_multiple_of(8) - bits);
        Epc::from_bits(&self.bytes, bits)
    }

    /// The bits as a tag holds them: at least `min_bits`, and a whole number of words.
    pub fn finish_words(mut self, min_bits: usize) -> Epc {
        self.put_zeros(self.bits.max(min_bits).next_multiple_of(WORD_BITS) - self.bits);
        self.finish()
    }
}
