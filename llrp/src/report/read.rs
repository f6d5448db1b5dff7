//! Reads a report in place.

use super::*;
use crate::parameter::*;
use crate::wire::{Context, Parameter, Raw, TYPE_VALUE};
use crate::{DecodeError, DecodeErrorKind, impinj, message, zebra};

/// The tags of one report, from [`Frame::tag_reads`](crate::Frame::tag_reads).
///
/// It loses as little as it can. A fault inside a TagReportData hides only the fields after it:
/// the tag is still given if its EPC came first, and the error follows as the next item. Only a
/// length that breaks the report itself ends the walk.
#[derive(Clone, Debug)]
pub struct TagReads<'a> {
    frame: &'a [u8],
    rest: &'a [u8],
    /// The fault in the tag that was given last.
    pending: Option<Fault<'a>>,
}

type Fault<'a> = (DecodeErrorKind, &'a [u8]);

impl<'a> TagReads<'a> {
    pub(crate) fn new(frame: &'a [u8], start: usize) -> Self {
        Self {
            frame,
            rest: &frame[start..],
            pending: None,
        }
    }

    #[cold]
    fn error(&self, (kind, at): Fault<'_>, in_tag: bool) -> DecodeError {
        let mut error = Context::new(self.frame).error(kind, at);
        error
            .path
            .push(message::name(message::RoAccessReport::TYPE));
        error.path.extend(in_tag.then_some(TagReportData::NAME));
        error
    }
}

impl<'a> Iterator for TagReads<'a> {
    type Item = Result<TagRead<'a>, DecodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(fault) = self.pending {
            self.pending = None;
            return Some(Err(self.error(fault, true)));
        }
        while !self.rest.is_empty() {
            let input = std::mem::take(&mut self.rest);
            let raw;
            (self.rest, raw) = match Raw::split(input) {
                Ok(split) => split,
                Err(kind) => return Some(Err(self.error((kind, input), false))),
            };
            if !raw.is(TagReportData::TYPE) {
                continue;
            }
            let mut read = TagRead::default();
            let mut has_epc = false;
            let fault = fill(&mut read, &mut has_epc, raw.body).err();
            if !has_epc {
                let missing = (DecodeErrorKind::MissingParameter(Epc::NAME), raw.body);
                return Some(Err(self.error(fault.unwrap_or(missing), true)));
            }
            self.pending = fault;
            return Some(Ok(read));
        }
        None
    }
}

/// Takes the parameters in any order. Knowing each value's length here, rather than looking it
/// up, is what makes this quick.
#[inline(always)]
fn fill<'a>(read: &mut TagRead<'a>, has_epc: &mut bool, body: &'a [u8]) -> Result<(), Fault<'a>> {
    let mut input = body;
    while let [first, value @ ..] = input {
        let cut_short = (DecodeErrorKind::ParameterLength, input);
        macro_rules! take {
            ($field:ident: $integer:ty) => {{
                let (bytes, rest) = value.split_first_chunk().ok_or(cut_short)?;
                read.$field = Some(<$integer>::from_be_bytes(*bytes));
                rest
            }};
        }
        input = match first ^ TYPE_VALUE {
            Epc96::TYPE => {
                let (epc, rest) = value
                    .split_at_checked(size_of::<Epc96>())
                    .ok_or(cut_short)?;
                (read.epc, read.epc_bits, *has_epc) = (epc, EPC_96_BITS, true);
                rest
            }
            AntennaId::TYPE => take!(antenna: u16),
            PeakRssi::TYPE => take!(peak_rssi: i8),
            ChannelIndex::TYPE => take!(channel: u16),
            FirstSeenUtc::TYPE => take!(first_seen_utc: u64),
            FirstSeenUptime::TYPE => take!(first_seen_uptime: u64),
            LastSeenUtc::TYPE => take!(last_seen_utc: u64),
            LastSeenUptime::TYPE => take!(last_seen_uptime: u64),
            TagSeenCount::TYPE => take!(seen_count: u16),
            RoSpecId::TYPE => take!(ro_spec_id: u32),
            SpecIndex::TYPE => take!(spec_index: u16),
            InventoryParameterSpecId::TYPE => take!(inventory_parameter_spec_id: u16),
            AccessSpecId::TYPE => take!(access_spec_id: u32),
            C1G2Pc::TYPE => take!(pc: u16),
            C1G2Crc::TYPE => take!(crc: u16),
            _ => {
                let (rest, raw) = Raw::split(input).map_err(|kind| (kind, input))?;
                if raw.is(EpcData::TYPE) {
                    let cut_short = (DecodeErrorKind::TruncatedField("epc"), raw.body);
                    (read.epc, read.epc_bits) = bit_string(raw.body).ok_or(cut_short)?;
                    *has_epc = true;
                } else {
                    fill_custom(read, &raw);
                }
                rest
            }
        };
    }
    Ok(())
}

#[inline]
fn bit_string(body: &[u8]) -> Option<(&[u8], u16)> {
    let (bits, bytes) = body.split_first_chunk()?;
    let bits = u16::from_be_bytes(*bits);
    Some((bytes.get(..usize::from(bits).div_ceil(8))?, bits))
}

/// Passes over what is unknown, or shorter than documented.
#[inline(always)]
fn fill_custom<'a>(read: &mut TagRead<'a>, raw: &Raw<'a>) {
    let Some((vendor, subtype, &[high, low, ref rest @ ..])) = raw.custom() else {
        return;
    };
    let unsigned = u16::from_be_bytes([high, low]);
    let signed = unsigned.cast_signed();
    match (vendor, subtype) {
        (impinj::VENDOR, impinj::PeakRssi::SUBTYPE) => {
            read.fine_rssi = Some(f32::from(signed) / IMPINJ_RSSI_SCALE);
        }
        (impinj::VENDOR, impinj::Phase::SUBTYPE) => {
            read.phase = Some(f32::from(unsigned) / IMPINJ_PHASE_SCALE);
        }
        (impinj::VENDOR, impinj::Doppler::SUBTYPE) => {
            read.doppler = Some(f32::from(signed) / IMPINJ_DOPPLER_SCALE);
        }
        (impinj::VENDOR, impinj::Tid::SUBTYPE) => read.tid = rest.get(..usize::from(unsigned) * 2),
        // Read as unsigned, -π to 0 becomes π to 2π: the same angles.
        (zebra::VENDOR | zebra::MANUFACTURER, zebra::Phase::SUBTYPE) => {
            read.phase = Some(f32::from(unsigned) / ZEBRA_PHASE_SCALE);
        }
        _ => {}
    }
}
