//! A tag's bits as a scheme, a filter and an identity, and the way back.

use super::bits::{Reader, Writer};
use super::error::{Error, Fault};
use super::field::{Value, at_most};
use super::identity::Identity;
use super::pure::Pure;
use super::scheme::{Layout, Scheme};
use super::{Epc, classic, plus};

pub(super) const HEADER_BITS: usize = 8;

/// Everything that the bits of a tag that follows a scheme say.
#[derive(Clone, Debug)]
pub struct Tag {
    pub(super) scheme: &'static Scheme,
    pub(super) filter: u8,
    pub(super) identity: Identity,
}

impl Tag {
    /// Decodes `epc`, or says why it follows no scheme.
    ///
    /// Bits after the last field must be zero: if they were ignored, tags that differ only there
    /// would pass for one. The exception is a `+` tag whose data toggle announces other data.
    #[inline]
    pub fn decode(epc: &Epc) -> Result<Self, Error> {
        let Some(scheme) = Scheme::announced_by(epc) else {
            return Err(Error::UnknownHeader);
        };
        let of_epc = |fault: Fault| fault.of("EPC");
        let mut reader = Reader::new(epc);
        reader.take(HEADER_BITS).map_err(of_epc)?;
        let data_follows = scheme.is_plus() && reader.take(1).map_err(of_epc)? == 1;
        let filter = reader.take(scheme.filter_bits).map_err(of_epc)? as u8;
        let identity = match scheme.layout {
            Layout::Classic { bits, .. } if epc.bit_len() < bits => {
                return Err(of_epc(Fault::CutShort));
            }
            Layout::Classic { codecs, .. } => {
                Identity::Pure(classic::decode(&mut reader, scheme.family, codecs)?)
            }
            Layout::Plus { dated } => {
                Identity::Gs1(plus::decode(&mut reader, scheme.family, dated)?)
            }
        };
        if !data_follows {
            reader
                .skip_zeros(reader.remaining())
                .map_err(|fault| fault.of("last field"))?;
        }
        Ok(Self {
            scheme,
            filter,
            identity,
        })
    }

    /// Reads what follows `urn:epc:tag:NAME:`.
    pub(super) fn parse(scheme: &'static Scheme, body: &str) -> Result<Self, Error> {
        let (filter, pieces) = scheme.cut(body)?;
        let filter = filter.map_or(Ok(0), |text| {
            Value::new(text).plain_number(scheme.max_filter())
        });
        let filter = filter.map_err(|fault| fault.of("filter"))? as u8;
        let identity = Identity::Pure(Pure::parse(scheme.family, &pieces)?);
        Ok(Self {
            scheme,
            filter,
            identity,
        })
    }

    /// The bits, padded to whole words as in a tag's memory.
    pub(super) fn encode(&self) -> Result<Epc, Error> {
        let Self {
            scheme, identity, ..
        } = self;
        let wrong_scheme = Error::WrongScheme {
            scheme: scheme.name,
            family: identity.family().name,
        };
        if scheme.family != identity.family() {
            return Err(wrong_scheme);
        }
        let filter =
            at_most(self.filter.into(), scheme.max_filter()).map_err(|fault| fault.of("filter"))?;
        let mut writer = Writer::default();
        writer.put(scheme.header, HEADER_BITS);
        match scheme.layout {
            Layout::Classic { bits, codecs } => {
                let pure = identity
                    .pure()
                    .ok_or(Fault::Missing.of("company prefix length"))?;
                writer.put(filter, scheme.filter_bits);
                classic::encode(&mut writer, pure, codecs)?;
                Ok(writer.finish_words(bits))
            }
            Layout::Plus { dated } => {
                let data_follows = false;
                writer.put(data_follows, 1);
                writer.put(filter, scheme.filter_bits);
                plus::encode(
                    &mut writer,
                    identity.gs1().as_deref().ok_or(wrong_scheme)?,
                    dated,
                )?;
                Ok(writer.finish_words(0))
            }
        }
    }

    pub fn scheme(&self) -> &'static Scheme {
        self.scheme
    }

    /// The filter value, in a scheme that has one.
    pub fn filter(&self) -> Option<u8> {
        (self.scheme.filter_bits > 0).then_some(self.filter)
    }

    /// The tag URI, which the `+` schemes lack.
    pub fn tag_uri(&self) -> Option<String> {
        let pure = self.identity.pure()?;
        let mut uri = format!("urn:epc:tag:{}:", self.scheme.name.to_lowercase());
        uri.extend(self.filter().map(|filter| format!("{filter}.")));
        pure.push_fields(&mut uri);
        Some(uri)
    }
}
