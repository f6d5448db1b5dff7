//! Parameters whose contents the standard does not describe.

use bytes::BufMut;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::Payload;
use crate::wire::{CUSTOM, Context, Fields, Parameter, Raw, TYPE_VALUE, Writer};
use crate::{DecodeError, impinj, zebra};

/// A vendor's parameter, kept as bytes. The types in [`impinj`] and [`zebra`] convert to it with
/// `From` and back with `TryFrom`, so one that differs from its documentation spoils no frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Custom {
    /// The vendor's IANA private enterprise number.
    pub vendor: u32,
    /// Which of the vendor's parameters this is.
    pub subtype: u32,
    /// All that follows the subtype.
    pub data: Payload,
}

impl Parameter for Custom {
    const NAME: &'static str = "Custom";

    fn matches(raw: &Raw<'_>) -> bool {
        raw.custom().is_some()
    }

    fn decode(raw: &Raw<'_>, context: Context<'_>) -> Result<Self, DecodeError> {
        let mut fields = Fields::new(raw.body, context);
        Ok(Self {
            vendor: fields.read("vendor")?,
            subtype: fields.read("subtype")?,
            data: fields.read("data")?,
        })
    }

    fn encode(&self, writer: &mut Writer<'_>) {
        writer.parameter(Self::NAME, CUSTOM, |writer| {
            writer.out.put_u32(self.vendor);
            writer.out.put_u32(self.subtype);
            writer.out.put_slice(&self.data.0);
        });
    }
}

/// The fields of a known parameter appear beside its bytes, under its name.
impl Serialize for Custom {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("vendor", &self.vendor)?;
        map.serialize_entry("subtype", &self.subtype)?;
        map.serialize_entry("data", &self.data)?;
        impinj::describe(self, &mut map)?;
        zebra::describe(self, &mut map)?;
        map.end()
    }
}

/// A parameter of unknown type, or a known one in a place that has no room for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unknown {
    #[serde(rename = "type")]
    kind: u16,
    #[serde(skip)]
    is_type_value: bool,
    data: Payload,
}

impl Unknown {
    /// A type-length-value parameter. Only the low ten bits of `kind` are sent.
    pub fn new(kind: u16, data: impl Into<Vec<u8>>) -> Self {
        Self {
            kind,
            is_type_value: false,
            data: Payload(data.into()),
        }
    }

    /// The parameter's type on the wire.
    pub fn kind(&self) -> u16 {
        self.kind
    }

    /// All that follows the parameter's header.
    pub fn data(&self) -> &[u8] {
        &self.data.0
    }
}

impl Parameter for Unknown {
    const NAME: &'static str = "an unknown parameter";

    fn matches(_: &Raw<'_>) -> bool {
        true
    }

    fn decode(raw: &Raw<'_>, _: Context<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            is_type_value: raw.is_type_value,
            ..Self::new(raw.kind, raw.body)
        })
    }

    fn encode(&self, writer: &mut Writer<'_>) {
        if self.is_type_value {
            writer.out.put_u8(TYPE_VALUE | self.kind as u8);
            writer.out.put_slice(self.data());
        } else {
            writer.parameter(Self::NAME, self.kind, |writer| {
                writer.out.put_slice(self.data())
            });
        }
    }
}
