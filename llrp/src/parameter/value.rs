//! Type-value parameters: one byte of type, then a value whose length the type implies.

use bytes::BufMut;
use serde::{Serialize, Serializer};

use crate::DecodeError;
use crate::wire::macros::standard_name;
use crate::wire::{Context, Field, Fields, Hex, Parameter, Raw, TYPE_VALUE, Writer};

macro_rules! values {
    ($(
        $(#[$meta:meta])* $type:ident $($name:literal)? = $kind:literal
        ($($index:tt: $(#[$field_meta:meta])* $value:ty),+)
    )*) => {
        $(
            $(#[$meta])*
            $(#[doc(alias = $name)])?
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
            pub struct $type($($(#[$field_meta])* pub $value),+);

            impl $type {
                /// The parameter's type on the wire.
                pub const TYPE: u8 = $kind;
            }

            #[cfg(test)]
            impl crate::tests::Sample for $type {
                fn sample(rng: &mut fastrand::Rng) -> Self {
                    Self($(<$value>::sample(rng)),+)
                }
            }

            impl Parameter for $type {
                const NAME: &'static str = standard_name!($type $($name)?);

                fn matches(raw: &Raw<'_>) -> bool {
                    raw.is_type_value && raw.kind == $kind
                }

                fn decode(raw: &Raw<'_>, context: Context<'_>) -> Result<Self, DecodeError> {
                    let mut fields = Fields::new(raw.body, context);
                    Ok(Self($(fields.read::<$value>(Self::NAME)?),+))
                }

                fn encode(&self, writer: &mut Writer<'_>) {
                    writer.out.put_u8(TYPE_VALUE | $kind);
                    $(self.$index.put(writer);)+
                }
            }
        )*

        /// The length of the value that follows the type `kind`.
        #[inline]
        pub(crate) fn value_len(kind: u8) -> Option<usize> {
            match kind {
                $($kind => Some([$(size_of::<$value>()),+].iter().sum()),)*
                _ => None,
            }
        }
    };
}

values! {
    /// An antenna port, counted from 1.
    AntennaId "AntennaID" = 1 (0: u16)
    /// When a tag was first read, in microseconds since 1970.
    FirstSeenUtc "FirstSeenTimestampUTC" = 2 (0: u64)
    /// When a tag was first read, in microseconds since the reader started.
    FirstSeenUptime "FirstSeenTimestampUptime" = 3 (0: u64)
    /// When a tag was last read, in microseconds since 1970.
    LastSeenUtc "LastSeenTimestampUTC" = 4 (0: u64)
    /// When a tag was last read, in microseconds since the reader started.
    LastSeenUptime "LastSeenTimestampUptime" = 5 (0: u64)
    /// The strongest signal received, in dBm.
    PeakRssi "PeakRSSI" = 6 (0: i8)
    /// A place in the table of frequencies, counted from 1.
    ChannelIndex = 7 (0: u16)
    /// How many reads one record stands for.
    TagSeenCount = 8 (0: u16)
    /// The ROSpec that was running.
    RoSpecId "ROSpecID" = 9 (0: u32)
    /// The InventoryParameterSpec that was running.
    InventoryParameterSpecId "InventoryParameterSpecID" = 10 (0: u16)
    /// The checksum stored with an EPC.
    C1G2Crc "C1G2_CRC" = 11 (0: u16)
    /// A tag's protocol control word.
    C1G2Pc "C1G2_PC" = 12 (0: u16)
    /// An EPC of the commonest length.
    Epc96 "EPC_96" = 13 (0: #[serde(serialize_with = "hex")] [u8; 12])
    /// Which of a ROSpec's specs was running, counted from 1.
    SpecIndex = 14 (0: u16)
    /// The id of a [`ClientRequestOpSpec`](super::ClientRequestOpSpec) that was carried out.
    ClientRequestOpSpecResult = 15 (0: u16)
    /// The AccessSpec that was running.
    AccessSpecId "AccessSpecID" = 16 (0: u32)
    /// The operation that was running.
    OpSpecId "OpSpecID" = 17 (0: u16)
    /// The slots of an inventory that had a collision, and those that were empty.
    C1G2SingulationDetails = 18 (0: u16, 1: u16)
    /// A tag's first extended protocol control word (1.1).
    C1G2XpcW1 "C1G2_XPCW1" = 19 (0: u16)
    /// A tag's second extended protocol control word (1.1).
    C1G2XpcW2 "C1G2_XPCW2" = 20 (0: u16)
}

fn hex<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    Hex(bytes).serialize(serializer)
}
