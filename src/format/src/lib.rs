//! What is stored, in types of its own, so that the live types are free to change.
//!
//! [`v2`] is the present format. [`v1`] reads the first release's, and gives it as [`v2`]. This
//! crate deals in bytes, and has no file or database. `docs/architecture.md` says how to change it.

mod checkpoint;
mod convert;
#[cfg(test)]
mod tests;
pub mod v1;
pub mod v2;

pub use checkpoint::{Checkpoint, Section, Writer};
pub use convert::{Load, Save};

/// The version of the state directory and of recordings. A new field or section leaves it alone.
pub const FORMAT: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a stored value cannot be read ({0})")]
    Damaged(String),
    /// Names what is newer.
    #[error("{0} is from a newer tagwarden")]
    Newer(String),
}

impl From<minicbor::decode::Error> for Error {
    fn from(error: minicbor::decode::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// A type of [`v2`] whose values are stored one after another.
pub trait Item: Sized {
    fn append_to(&self, out: &mut Vec<u8>);

    /// Takes one value from the front of `bytes`.
    fn take_from(bytes: &mut &[u8]) -> Result<Self, Error>;
}

/// Implements [`Item`]. Its methods are not generic, so each is compiled once, in this crate.
macro_rules! items {
    ($($name:ty),+ $(,)?) => {$(
        impl $crate::Item for $name {
            fn append_to(&self, out: &mut Vec<u8>) {
                minicbor::encode(self, $crate::Appender(out)).expect("writing to memory cannot fail");
            }

            fn take_from(bytes: &mut &[u8]) -> Result<Self, $crate::Error> {
                let mut decoder = minicbor::Decoder::new(bytes);
                let value = decoder.decode()?;
                *bytes = &bytes[decoder.position()..];
                Ok(value)
            }
        }
    )+};
}
use items;

/// As a bare `Vec`, but with no call for each byte or two.
struct Appender<'a>(&'a mut Vec<u8>);

impl minicbor::encode::Write for Appender<'_> {
    type Error = std::convert::Infallible;

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Self::Error> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// The values that `take` finds one after another in `bytes`. It ends after the first error.
fn each<T>(
    mut bytes: &[u8],
    take: fn(&mut &[u8]) -> Result<T, Error>,
) -> impl Iterator<Item = Result<T, Error>> {
    std::iter::from_fn(move || {
        (!bytes.is_empty()).then(|| take(&mut bytes).inspect_err(|_| bytes = &[]))
    })
}

/// The entries in a block of a journal that was written in `format`.
pub fn journal_entries(format: u32, bytes: &[u8]) -> Result<Vec<v2::JournalEntry>, Error> {
    block(format, bytes, v1::take_journal_entry)
}

/// The arrivals in a frame of a recording that was written in `format`.
pub fn arrivals(format: u32, bytes: &[u8]) -> Result<Vec<v2::Arrival>, Error> {
    block(format, bytes, v1::take_arrival)
}

/// The records in a chunk of a backlog that was written in `format`.
pub fn records(format: u32, bytes: &[u8]) -> Result<Vec<v2::Record>, Error> {
    block(format, bytes, v1::take_record)
}

fn block<T: Item>(
    format: u32,
    bytes: &[u8],
    take_v1: fn(&mut &[u8]) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    match format {
        1 => each(bytes, take_v1).collect(),
        2 => each(bytes, T::take_from).collect(),
        _ => Err(Error::Damaged(format!("there is no format {format}"))),
    }
}
