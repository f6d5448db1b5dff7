//! Tag reports are nearly all of a reader's traffic, so they have a path that allocates nothing.

mod read;
mod result;
mod write;

use std::f32::consts::TAU;

pub use read::TagReads;
pub use result::{Failure, OperationResult};
pub use write::ReportWriter;

/// The units of the vendors' fields, as counts in one dBm, radian or hertz.
const IMPINJ_RSSI_SCALE: f32 = 100.0;
const IMPINJ_PHASE_SCALE: f32 = 4096.0 / TAU;
const IMPINJ_DOPPLER_SCALE: f32 = 16.0;
const ZEBRA_PHASE_SCALE: f32 = 65536.0 / TAU;

/// The length of the EPCs that have a short form.
const EPC_96_BITS: u16 = 96;

/// Gives a macro the type-value fields of a [`TagRead`], in the standard's order.
macro_rules! with_values {
    ($macro:ident) => {
        $macro! {
            ro_spec_id: u32 = RoSpecId,
            spec_index: u16 = SpecIndex,
            inventory_parameter_spec_id: u16 = InventoryParameterSpecId,
            antenna: u16 = AntennaId,
            peak_rssi: i8 = PeakRssi,
            channel: u16 = ChannelIndex,
            first_seen_utc: u64 = FirstSeenUtc,
            first_seen_uptime: u64 = FirstSeenUptime,
            last_seen_utc: u64 = LastSeenUtc,
            last_seen_uptime: u64 = LastSeenUptime,
            seen_count: u16 = TagSeenCount,
            pc: u16 = C1G2Pc,
            crc: u16 = C1G2Crc,
            access_spec_id: u32 = AccessSpecId
        }
    };
}
use with_values;

/// One TagReportData, borrowed from its frame. A field is `None` when it was not sent.
///
/// Times are in microseconds. Access operations have their [`results`](Self::results).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TagRead<'a> {
    /// The EPC, padded at the end to whole bytes.
    pub epc: &'a [u8],
    /// The length of the EPC in bits.
    pub epc_bits: u16,
    /// The antenna port.
    pub antenna: Option<u16>,
    /// The strongest signal, in whole dBm.
    pub peak_rssi: Option<i8>,
    /// The place of the frequency in the reader's table, counted from 1.
    pub channel: Option<u16>,
    /// The first read, since 1970.
    pub first_seen_utc: Option<u64>,
    /// The first read, since the reader started.
    pub first_seen_uptime: Option<u64>,
    /// The last read, since 1970.
    pub last_seen_utc: Option<u64>,
    /// The last read, since the reader started.
    pub last_seen_uptime: Option<u64>,
    /// How many reads this stands for.
    pub seen_count: Option<u16>,
    /// The ROSpec that was running.
    pub ro_spec_id: Option<u32>,
    /// Which of its specs was running.
    pub spec_index: Option<u16>,
    /// The InventoryParameterSpec that was running.
    pub inventory_parameter_spec_id: Option<u16>,
    /// The AccessSpec that was applied.
    pub access_spec_id: Option<u32>,
    /// The tag's protocol control word.
    pub pc: Option<u16>,
    /// The checksum stored with the EPC.
    pub crc: Option<u16>,
    /// The strongest signal in dBm, to a hundredth (Impinj).
    pub fine_rssi: Option<f32>,
    /// The phase of the reply in radians, from 0 to 2π (Impinj and Zebra).
    pub phase: Option<f32>,
    /// The Doppler shift of the reply in hertz (Impinj).
    pub doppler: Option<f32>,
    /// The tag's TID (Impinj).
    pub tid: Option<&'a [u8]>,
    /// The rest of the TagReportData, which only those who want results need walk.
    pub(crate) from_first_result: &'a [u8],
}

impl<'a> TagRead<'a> {
    /// A read of an EPC of whole bytes, with no other field.
    #[inline]
    pub fn new(epc: &'a [u8]) -> Self {
        let epc_bits = u16::try_from(epc.len() * 8).unwrap_or(u16::MAX);
        Self {
            epc,
            epc_bits,
            ..Self::default()
        }
    }

    /// The strongest signal in dBm, as finely as it was reported.
    #[inline]
    pub fn rssi(&self) -> Option<f32> {
        self.fine_rssi.or(self.peak_rssi.map(f32::from))
    }
}
