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
    #[inline]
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

    #[inline(always)]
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

/// Takes the parameters in any order. Trying the values in the standard's order, each with its
/// length known, is what makes this quick: one pass nearly always takes them all.
#[inline(always)]
fn fill<'a>(read: &mut TagRead<'a>, has_epc: &mut bool, body: &'a [u8]) -> Result<(), Fault<'a>> {
    let mut input = body;
    while !input.is_empty() {
        let before = input.len();
        if let Some(epc) = take_value::<{ size_of::<Epc96>() }>(Epc96::TYPE, &mut input) {
            (read.epc, read.epc_bits, *has_epc) = (epc, EPC_96_BITS, true);
        }
        macro_rules! take {
            ($($field:ident: $integer:ident = $parameter:ident),*) => {$(
                if let Some(value) = take_value($parameter::TYPE, &mut input) {
                    read.$field = Some($integer::from_be_bytes(*value));
                }
            )*};
        }
        with_values!(take);
        if input.len() == before {
            input = fill_others(read, has_epc, input)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn take_value<'a, const N: usize>(kind: u8, input: &mut &'a [u8]) -> Option<&'a [u8; N]> {
    let (&first, rest) = input.split_first()?;
    if first != TYPE_VALUE | kind {
        return None;
    }
    let (value, rest) = rest.split_first_chunk()?;
    *input = rest;
    Some(value)
}

/// Takes one parameter of any kind, and all the type-length-value ones that follow it.
#[inline(always)]
fn fill_others<'a>(
    read: &mut TagRead<'a>,
    has_epc: &mut bool,
    mut input: &'a [u8],
) -> Result<&'a [u8], Fault<'a>> {
    loop {
        let start = input;
        let raw;
        (input, raw) = Raw::split(input).map_err(|kind| (kind, input))?;
        if raw.is(EpcData::TYPE) {
            let cut_short = (DecodeErrorKind::TruncatedField("epc"), raw.body);
            (read.epc, read.epc_bits) = bit_string(raw.body).ok_or(cut_short)?;
            *has_epc = true;
        } else if result::is_result(&raw) && !read.has_results() {
            read.from_first_result = start;
        } else {
            fill_custom(read, &raw);
        }
        if input.first().is_none_or(|first| first & TYPE_VALUE != 0) {
            return Ok(input);
        }
    }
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
