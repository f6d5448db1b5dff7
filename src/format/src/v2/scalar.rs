//! The stored forms of text, times, tags and hashes.

use std::cell::Cell;

use minicbor::data::Type;
use minicbor::encode::Write;
use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use tagwarden_epc::{Epc, TagKey};
use tagwarden_model::{Id, Name, Span, Time};
use tagwarden_site::rule::Fingerprint;

use crate::{Load, Save};

#[derive(Clone)]
pub struct Text(pub Name);

/// A time since the Unix epoch, or a length of time.
#[derive(Clone, Copy, Encode, Decode)]
#[cbor(transparent)]
pub struct Micros(#[n(0)] pub i64);

/// An EPC or a tag's key: its bytes, or a pair of those and the length if the last is not full.
#[derive(Clone)]
pub struct Bits(pub Epc);

/// A hash, as 16 bytes with the most significant first.
#[derive(Clone, Copy)]
pub struct Digest(pub u128);

type Encoded<W> = Result<(), encode::Error<<W as Write>::Error>>;

impl<C> Encode<C> for Text {
    fn encode<W: Write>(&self, to: &mut Encoder<W>, _: &mut C) -> Encoded<W> {
        to.str(&self.0)?.ok()
    }
}

impl<C> Decode<'_, C> for Text {
    fn decode(from: &mut Decoder<'_>, _: &mut C) -> Result<Self, decode::Error> {
        Ok(Self(from.str()?.into()))
    }
}

impl<C> Encode<C> for Bits {
    fn encode<W: Write>(&self, to: &mut Encoder<W>, _: &mut C) -> Encoded<W> {
        let (bytes, length) = (self.0.bytes(), self.0.bit_len());
        if length.is_multiple_of(8) {
            to.bytes(bytes)?.ok()
        } else {
            to.array(2)?.bytes(bytes)?.u64(length as u64)?.ok()
        }
    }
}

impl<C> Decode<'_, C> for Bits {
    fn decode(from: &mut Decoder<'_>, _: &mut C) -> Result<Self, decode::Error> {
        if from.datatype()? == Type::Bytes {
            return Ok(Self(Epc::from_bytes(from.bytes()?)));
        }
        from.array()?;
        Ok(Self(Epc::from_bits(from.bytes()?, from.decode()?)))
    }
}

impl<C> Encode<C> for Digest {
    fn encode<W: Write>(&self, to: &mut Encoder<W>, _: &mut C) -> Encoded<W> {
        to.bytes(&self.0.to_be_bytes())?.ok()
    }
}

impl<C> Decode<'_, C> for Digest {
    fn decode(from: &mut Decoder<'_>, _: &mut C) -> Result<Self, decode::Error> {
        let bytes: minicbor::bytes::ByteArray<16> = from.decode()?;
        Ok(Self(u128::from_be_bytes(*bytes)))
    }
}

thread_local! {
    static SHIFT: Cell<Span> = const { Cell::new(Span::ZERO) };
}

/// Runs `load`, during which each stored time comes out `by` later. Lengths of time are unchanged.
pub fn with_times_shifted<T>(by: Span, load: impl FnOnce() -> T) -> T {
    SHIFT.set(by);
    let loaded = load();
    SHIFT.set(Span::ZERO);
    loaded
}

/// The two ends of time stand for "always" and "never", and stay where they are.
#[inline]
fn load_time(micros: i64) -> Time {
    match Time::from_micros(micros) {
        time if time == Time::MIN || time == Time::MAX => time,
        time => time + SHIFT.get(),
    }
}

macro_rules! scalars {
    ($($stored:ident for $live:ty: $save:expr, $load:expr;)+) => {$(
        impl Save<$live> for $stored {
            #[inline]
            fn save(live: &$live) -> Self {
                Self($save(live.clone()))
            }
        }

        impl Load<$live> for $stored {
            #[inline]
            fn load(self) -> $live {
                $load(self.0)
            }
        }
    )+};
}

scalars! {
    Text for Name: Name::from, Name::from;
    Micros for Time: Time::micros, load_time;
    Micros for Span: Span::micros, Span::from_micros;
    Bits for Epc: Epc::from, Epc::from;
    Bits for TagKey: |key: TagKey| key.packed().clone(), TagKey::from_packed;
    Digest for u128: u128::from, u128::from;
    Digest for Id: |id: Id| id.0, Id;
    Digest for Fingerprint: |node: Fingerprint| node.0, Fingerprint;
}
