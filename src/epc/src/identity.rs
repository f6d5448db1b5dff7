//! What a tag names, in whichever of two forms it arrived, and the key that both forms share.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Epc;
use super::bits::Writer;
use super::family::{Family, SGTIN};
use super::gs1::Gs1Id;
use super::pure::Pure;

#[derive(Clone, Debug)]
pub enum Identity {
    /// From a classic scheme or a URI.
    Pure(Pure),
    /// From a `+` scheme, an element string or a Digital Link.
    Gs1(Gs1Id),
}

impl Identity {
    pub fn family(&self) -> &'static Family {
        match self {
            Self::Pure(pure) => pure.family,
            Self::Gs1(id) => id.family,
        }
    }

    pub fn pure(&self) -> Option<&Pure> {
        match self {
            Self::Pure(pure) => Some(pure),
            Self::Gs1(_) => None,
        }
    }

    pub fn gs1(&self) -> Option<Cow<'_, Gs1Id>> {
        match self {
            Self::Pure(pure) => Gs1Id::join(pure).map(Cow::Owned),
            Self::Gs1(id) => Some(Cow::Borrowed(id)),
        }
    }

    pub fn gtin(&self) -> Option<String> {
        if *self.family() != SGTIN {
            return None;
        }
        Some(self.gs1()?.key.as_str().into())
    }

    pub fn key(&self) -> TagKey {
        let mut key = KeyWriter::new(self.family().code);
        if let Some(id) = self.gs1() {
            key.put_field(&id.key);
            key.put_field(id.serial_or_zero());
        } else if let Some(pure) = self.pure() {
            pure.values
                .iter()
                .for_each(|value| key.put_field(&value.text()));
        }
        TagKey(key.0.finish())
    }
}

/// What all spellings of one identity share.
///
/// A GS1 identity is its GS1 key and serial, whatever its scheme, filter or length of company
/// prefix. Any other is its pure identity, and a tag that follows no scheme is its bits. The key
/// holds all of that and is no hash, so different identities never share one. That of a usual tag
/// needs no allocation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TagKey(Epc);

impl TagKey {
    /// The key's bits, which are the same in every release.
    pub fn packed(&self) -> &Epc {
        &self.0
    }

    /// The key whose [`Self::packed`] these are.
    pub fn from_packed(bits: Epc) -> Self {
        Self(bits)
    }

    /// The key of a tag that follows no scheme.
    pub(super) fn raw(epc: &Epc) -> Self {
        const NO_FAMILY: u8 = 0;
        let mut bytes = smallvec::SmallVec::<[u8; 32]>::from_slice(&[NO_FAMILY]);
        bytes.extend_from_slice(epc.bytes());
        Self(Epc::from_bits(&bytes, 8 + epc.bit_len()))
    }
}

/// Packs a family's code and then fields, with four bits for a digit. Keys are stored in
/// checkpoints, so the packing never changes.
struct KeyWriter(Writer);

impl KeyWriter {
    const FIELD_ENDS: u8 = 0xA;
    const CHARACTER_FOLLOWS: u16 = 0xF00;

    fn new(family_code: u8) -> Self {
        let mut writer = Writer::default();
        writer.put(family_code, 8);
        Self(writer)
    }

    fn put_field(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                b'0'..=b'9' => self.0.put(byte - b'0', 4),
                _ => self.0.put(Self::CHARACTER_FOLLOWS | u16::from(byte), 12),
            }
        }
        self.0.put(Self::FIELD_ENDS, 4);
    }
}
