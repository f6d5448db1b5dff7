//! Tests of the wire format. The random ones are seeded, so a failure repeats.

mod examples;
mod properties;

use fastrand::Rng;

use crate::parameter::{BitString, Custom, Octets, Payload, Text, Unknown};

/// A random value. The layout macros implement it for every message and parameter.
pub(crate) trait Sample {
    fn sample(rng: &mut Rng) -> Self;
}

macro_rules! samples {
    ($($type:ty = |$rng:ident| $value:expr;)*) => {$(
        impl Sample for $type {
            fn sample($rng: &mut Rng) -> Self {
                $value
            }
        }
    )*};
}

samples! {
    bool = |rng| rng.bool();
    u8 = |rng| rng.u8(..);
    i8 = |rng| rng.i8(..);
    u16 = |rng| rng.u16(..);
    i16 = |rng| rng.i16(..);
    u32 = |rng| rng.u32(..);
    u64 = |rng| rng.u64(..);
    [u8; 12] = |rng| std::array::from_fn(|_| rng.u8(..));
    Octets = |rng| Self(Sample::sample(rng));
    Payload = |rng| Self(Sample::sample(rng));
    Text = |rng| (0..rng.u8(..4)).map(|_| rng.char(..)).collect::<String>().into();
    BitString = |rng| Self::new(&<[u8; 12]>::sample(rng), rng.u16(..=496));
    Unknown = |rng| Self::new(rng.u16(400..1023), Vec::sample(rng));
    Custom = |rng| Self { vendor: rng.u32(..), subtype: rng.u32(..), data: Sample::sample(rng) };
}

impl<T: Sample> Sample for Option<T> {
    fn sample(rng: &mut Rng) -> Self {
        rng.bool().then(|| T::sample(rng))
    }
}

impl<T: Sample> Sample for Vec<T> {
    fn sample(rng: &mut Rng) -> Self {
        (0..rng.u8(..3)).map(|_| T::sample(rng)).collect()
    }
}

impl<T: Sample> Sample for Box<T> {
    fn sample(rng: &mut Rng) -> Self {
        Self::new(T::sample(rng))
    }
}
