//! A checkpoint: named sections, each with a version, each a run of items.
//!
//! It is stored as parts, each a CBOR array of a section's name, its version and some of its bytes.
//! A section that is absent is empty, and one whose name is unknown is passed over.

use std::collections::BTreeMap;

use minicbor::bytes::ByteSlice;
use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Item, each};

/// A large section is cut into parts of about this size, so that it is never in memory twice.
const PART_SIZE: usize = 1 << 20;

/// The type of one section's items.
pub trait Section: Item {
    const NAME: &str;

    /// Raised only for a change that an earlier release would misread, which then refuses to start.
    const VERSION: u32;
}

/// A checkpoint in memory. Sections are decoded when they are asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint(BTreeMap<String, (u32, Vec<u8>)>);

impl Checkpoint {
    /// What `write` gives to a [`Writer`].
    pub fn of(write: impl FnOnce(&mut Writer<'_>)) -> Self {
        Self::parse(&Writer::to_bytes(write)).expect("what was just written can be read")
    }

    pub fn parse(parts: &[u8]) -> Result<Self, Error> {
        let mut checkpoint = Self::default();
        checkpoint.add(parts)?;
        Ok(checkpoint)
    }

    /// Takes the next of the stored parts.
    pub fn add(&mut self, parts: &[u8]) -> Result<(), Error> {
        let mut decoder = minicbor::Decoder::new(parts);
        while decoder.position() < parts.len() {
            let (name, version, bytes): (&str, u32, &ByteSlice) = decoder.decode()?;
            let (_, whole) = self.0.entry(name.into()).or_insert((version, Vec::new()));
            whole.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// The bytes in all the sections.
    pub fn size(&self) -> usize {
        self.0.values().map(|(_, bytes)| bytes.len()).sum()
    }

    /// A section's items, one at a time. It ends after the first error.
    pub fn items<S: Section>(&self) -> Result<impl Iterator<Item = Result<S, Error>>, Error> {
        let bytes = match self.0.get(S::NAME) {
            Some((version, _)) if *version > S::VERSION => {
                let what = format!("version {version} of the section `{}`", S::NAME);
                return Err(Error::Newer(what));
            }
            Some((_, bytes)) => bytes.as_slice(),
            None => &[],
        };
        Ok(each(bytes, S::take_from))
    }

    pub fn all<S: Section>(&self) -> Result<Vec<S>, Error> {
        self.items()?.collect()
    }

    /// The item of a section that has at most one.
    pub fn one<S: Section>(&self) -> Result<Option<S>, Error> {
        self.items()?.next().transpose()
    }

    /// The item of a section that every checkpoint has.
    pub fn required<S: Section>(&self) -> Result<S, Error> {
        let missing = || Error::Damaged(format!("the section `{}` is missing", S::NAME));
        self.one()?.ok_or_else(missing)
    }

    /// What [`Writer::working_memory`] wrote, if that was under the same `behaviour`.
    pub fn working_memory<T: DeserializeOwned>(&self, name: &str, behaviour: u32) -> Option<T> {
        let (_, bytes) = self
            .0
            .get(name)
            .filter(|(version, _)| *version == behaviour)?;
        let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
        rest.is_empty().then_some(value)
    }
}

/// Writes a checkpoint a part at a time.
pub struct Writer<'a> {
    take_part: &'a mut dyn FnMut(&[u8]),
    name: &'static str,
    version: u32,
    pending: Vec<u8>,
    size: usize,
}

impl<'a> Writer<'a> {
    pub fn new(take_part: &'a mut dyn FnMut(&[u8])) -> Self {
        Self {
            take_part,
            name: "",
            version: 0,
            pending: Vec::new(),
            size: 0,
        }
    }

    /// All the parts that `write` gives, one after another.
    pub fn to_bytes(write: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
        let mut parts = Vec::new();
        write(&mut Writer::new(&mut |part| parts.extend_from_slice(part)));
        parts
    }

    /// The bytes in all the sections so far.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn section<S: Section>(&mut self, items: impl IntoIterator<Item = S>) {
        (self.name, self.version) = (S::NAME, S::VERSION);
        for item in items {
            item.append_to(&mut self.pending);
            self.end_part_if_full();
        }
        self.end_part();
    }

    /// A model's live state as it stands, which only an engine of the same `behaviour` reads. It
    /// lets recovery go on exactly. Whatever must outlast an upgrade also goes in a [`Section`].
    pub fn working_memory(&mut self, name: &'static str, behaviour: u32, state: &impl Serialize) {
        (self.name, self.version) = (name, behaviour);
        postcard::serialize_with_flavor(state, &mut *self).expect("writing to memory cannot fail");
    }

    /// The same, for state that is already in that form.
    pub(crate) fn working_bytes(&mut self, name: &'static str, behaviour: u32, state: &[u8]) {
        (self.name, self.version) = (name, behaviour);
        for piece in state.chunks(PART_SIZE) {
            self.pending.extend_from_slice(piece);
            self.end_part();
        }
    }

    #[inline]
    fn end_part_if_full(&mut self) {
        if self.pending.len() >= PART_SIZE {
            self.end_part();
        }
    }

    fn end_part(&mut self) {
        for piece in self.pending.chunks(2 * PART_SIZE) {
            let bytes: &ByteSlice = piece.into();
            let part = minicbor::to_vec((self.name, self.version, bytes));
            (self.take_part)(&part.expect("writing to memory cannot fail"));
        }
        self.size += self.pending.len();
        self.pending.clear();
        self.pending.shrink_to(2 * PART_SIZE);
    }
}

impl Flavor for &mut Writer<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.pending.extend_from_slice(bytes);
        self.end_part_if_full();
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        self.end_part();
        Ok(())
    }
}
