//! Appends fields and parameters to a buffer.

use bytes::{BufMut, BytesMut};

use super::TYPE_MASK;
use crate::EncodeError;

/// Writing never stops early: the first length that overflows is kept for [`Writer::finish`].
pub(crate) struct Writer<'a> {
    pub out: &'a mut BytesMut,
    /// Bits of the last byte that are still to be filled.
    free_bits: u32,
    overflow: Option<&'static str>,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut BytesMut) -> Self {
        Self {
            out,
            free_bits: 0,
            overflow: None,
        }
    }

    /// Appends the low `width` bits of `value`.
    pub fn bits(&mut self, value: u64, width: usize) {
        for shift in (0..width).rev() {
            if self.free_bits == 0 {
                self.out.put_u8(0);
                self.free_bits = u8::BITS;
            }
            self.free_bits -= 1;
            let last = self.out.len() - 1;
            self.out[last] |= u8::from(value >> shift & 1 == 1) << self.free_bits;
        }
    }

    /// Appends a vector's count. One that does not fit also overflows the parameter around it.
    pub fn count(&mut self, len: usize) {
        self.out.put_u16(u16::try_from(len).unwrap_or(u16::MAX));
    }

    /// Appends a type-length-value parameter whose body `body` writes.
    #[inline]
    pub fn parameter(&mut self, name: &'static str, kind: u16, body: impl FnOnce(&mut Self)) {
        let start = self.out.len();
        self.out.put_u32(u32::from(kind & TYPE_MASK) << 16);
        body(self);
        match u16::try_from(self.out.len() - start) {
            Ok(len) => self.out[start + 2..start + 4].copy_from_slice(&len.to_be_bytes()),
            Err(_) => self.overflow = self.overflow.or(Some(name)),
        }
    }

    pub fn finish(self) -> Result<(), EncodeError> {
        self.overflow
            .map_or(Ok(()), |name| Err(EncodeError { name }))
    }
}
