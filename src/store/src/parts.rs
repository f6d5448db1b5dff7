//! Writes a checkpoint a part at a time, so that a large state is never in memory twice.

use postcard::ser_flavors::Flavor;
use serde::Serialize;

use super::Error;

/// SQLite copies a blob whole, so parts are of about this size.
const PART_SIZE: usize = 1 << 20;

pub struct Parts<'a> {
    part: Vec<u8>,
    store: &'a mut dyn FnMut(&[u8]) -> Result<(), Error>,
    stored: usize,
    /// After a failure the rest is thrown away.
    outcome: Result<(), Error>,
}

impl<'a> Parts<'a> {
    pub(super) fn new(store: &'a mut dyn FnMut(&[u8]) -> Result<(), Error>) -> Self {
        Self {
            part: Vec::new(),
            store,
            stored: 0,
            outcome: Ok(()),
        }
    }

    /// Appends a value in the stored form, and returns the size of the checkpoint so far.
    pub fn add(&mut self, value: &impl Serialize) -> usize {
        postcard::serialize_with_flavor(value, &mut *self)
            .expect("stored types have a postcard form");
        self.stored + self.part.len()
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        self.store_part();
        self.outcome
    }

    #[cold]
    fn store_part(&mut self) {
        if self.outcome.is_ok() && !self.part.is_empty() {
            self.outcome = (self.store)(&self.part);
        }
        self.stored += self.part.len();
        self.part.clear();
    }
}

impl Flavor for &mut Parts<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.part.extend_from_slice(bytes);
        if self.part.len() >= PART_SIZE {
            self.store_part();
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
