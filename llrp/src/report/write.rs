//! Writes a report in place.

use bytes::{BufMut, BytesMut};

use super::*;
use crate::message::{self, RoAccessReport};
use crate::parameter::*;
use crate::wire::{CUSTOM, Parameter, TYPE_VALUE, Writer};
use crate::{EncodeError, Header, Version, impinj};

/// Appends one RO_ACCESS_REPORT to a buffer, a tag at a time, with no allocation but the
/// buffer's. The frame is whole after every call, and an error leaves it as it was.
///
/// ```
/// use llrp::{Frame, ReportWriter, TagRead, Version};
///
/// let mut read = TagRead::new(&[0x30; 12]);
/// read.antenna = Some(2);
/// let mut bytes = bytes::BytesMut::new();
/// ReportWriter::new(&mut bytes, Version::V1_0_1, 1).push(&read)?;
///
/// assert_eq!(Frame::new(bytes)?.tag_reads().next(), Some(Ok(read)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct ReportWriter<'a> {
    out: &'a mut BytesMut,
    start: usize,
}

impl<'a> ReportWriter<'a> {
    /// Appends an empty report to `out`.
    pub fn new(out: &'a mut BytesMut, version: Version, id: u32) -> Self {
        let start = out.len();
        Header::begin(version, RoAccessReport::TYPE, id, out);
        Self { out, start }
    }

    /// Adds a tag. A 96-bit EPC takes the short form, and the vendors' fields take Impinj's.
    /// The results of operations need [`Self::push_data`].
    pub fn push(&mut self, read: &TagRead<'_>) -> Result<(), EncodeError> {
        self.append(|writer| {
            writer.parameter(TagReportData::NAME, TagReportData::TYPE, |writer| {
                put_epc(read, writer);
                put_values(read, writer.out);
                put_impinj(read, writer);
            });
        })
    }

    /// Adds a tag exactly as `tag` describes it.
    pub fn push_data(&mut self, tag: &TagReportData) -> Result<(), EncodeError> {
        self.append(|writer| tag.encode(writer))
    }

    fn append(&mut self, write: impl FnOnce(&mut Writer<'_>)) -> Result<(), EncodeError> {
        let before = self.out.len();
        let mut writer = Writer::new(self.out);
        write(&mut writer);
        let name = message::name(RoAccessReport::TYPE);
        writer
            .finish()
            .and_then(|()| Header::cover(&mut self.out[self.start..], name))
            .inspect_err(|_| self.out.truncate(before))
    }
}

fn put_epc(read: &TagRead<'_>, writer: &mut Writer<'_>) {
    if let (EPC_96_BITS, Ok(epc)) = (read.epc_bits, read.epc.try_into()) {
        return Epc96(epc).encode(writer);
    }
    writer.parameter(EpcData::NAME, EpcData::TYPE, |writer| {
        writer.out.put_u16(read.epc_bits);
        let end = writer.out.len() + usize::from(read.epc_bits).div_ceil(8);
        writer.out.put_slice(read.epc);
        writer.out.resize(end, 0);
    });
}

fn put_values(read: &TagRead<'_>, out: &mut BytesMut) {
    macro_rules! put {
        ($($field:ident: $integer:ident = $parameter:ident),*) => {$(
            if let Some(value) = read.$field {
                out.extend_from_slice(&[TYPE_VALUE | $parameter::TYPE]);
                out.extend_from_slice(&$integer::to_be_bytes(value));
            }
        )*};
    }
    with_values!(put);
}

fn put_impinj(read: &TagRead<'_>, writer: &mut Writer<'_>) {
    let mut put = |subtype: u32, word: u16, more: &[u8]| {
        writer.parameter(Custom::NAME, CUSTOM, |writer| {
            writer.out.put_u32(impinj::VENDOR);
            writer.out.put_u32(subtype);
            writer.out.put_u16(word);
            writer.out.put_slice(more);
        });
    };
    let scaled = |value: f32, scale: f32| ((value * scale).round() as i16).cast_unsigned();
    if let Some(tid) = read.tid {
        let words = tid.len() / 2;
        put(impinj::Tid::SUBTYPE, words as u16, &tid[..words * 2]);
    }
    if let Some(phase) = read.phase {
        let turn = scaled(TAU, IMPINJ_PHASE_SCALE);
        put(
            impinj::Phase::SUBTYPE,
            scaled(phase, IMPINJ_PHASE_SCALE) % turn,
            &[],
        );
    }
    if let Some(rssi) = read.fine_rssi {
        put(
            impinj::PeakRssi::SUBTYPE,
            scaled(rssi, IMPINJ_RSSI_SCALE),
            &[],
        );
    }
    if let Some(doppler) = read.doppler {
        put(
            impinj::Doppler::SUBTYPE,
            scaled(doppler, IMPINJ_DOPPLER_SCALE),
            &[],
        );
    }
}
