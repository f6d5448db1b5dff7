//! Reports, and what goes into them.

use super::value::*;
use super::{BitString, Custom, OpSpecResult};
use crate::wire::macros::{choices, codes, parameters};

parameters! {
    /// A time in microseconds since 1970.
    UtcTimestamp "UTCTimestamp" = 128 (microseconds: u64)
    /// A time in microseconds since the reader started.
    Uptime = 129 (microseconds: u64)

    /// When reports are sent, and what they hold. An `n` of 0 is no limit.
    RoReportSpec "ROReportSpec" = 237 (trigger: ReportTrigger, n: u16) {
        content: TagReportContentSelector,
        custom: Vec<Custom>,
    }
    /// The fields to report with each tag.
    TagReportContentSelector = 238 (
        ro_spec_id: bool,
        spec_index: bool,
        inventory_parameter_spec_id: bool,
        antenna: bool,
        channel: bool,
        peak_rssi: bool,
        first_seen: bool,
        last_seen: bool,
        seen_count: bool,
        access_spec_id: bool | reserved 6,
    ) {
        memory: Vec<C1G2EpcMemorySelector>,
    }
    /// The words around an EPC to report. `xpc` is from 1.1.
    C1G2EpcMemorySelector "C1G2EPCMemorySelector" = 348 (crc: bool, pc: bool, xpc: bool | reserved 5)

    /// One or more reads of one tag. [`TagRead`](crate::TagRead) is the quick way to the same.
    TagReportData = 240 {
        epc: Epc,
        ro_spec_id: Option<RoSpecId>,
        spec_index: Option<SpecIndex>,
        inventory_parameter_spec_id: Option<InventoryParameterSpecId>,
        antenna: Option<AntennaId>,
        peak_rssi: Option<PeakRssi>,
        channel: Option<ChannelIndex>,
        first_seen_utc: Option<FirstSeenUtc>,
        first_seen_uptime: Option<FirstSeenUptime>,
        last_seen_utc: Option<LastSeenUtc>,
        last_seen_uptime: Option<LastSeenUptime>,
        seen_count: Option<TagSeenCount>,
        pc: Option<C1G2Pc>,
        xpc_w1: Option<C1G2XpcW1>,
        xpc_w2: Option<C1G2XpcW2>,
        crc: Option<C1G2Crc>,
        access_spec_id: Option<AccessSpecId>,
        results: Vec<OpSpecResult>,
        custom: Vec<Custom>,
    }
    /// An EPC of any length.
    EpcData "EPCData" = 241 (epc: BitString)

    /// What a survey measured.
    RfSurveyReportData "RFSurveyReportData" = 242 {
        ro_spec_id: Option<RoSpecId>,
        spec_index: Option<SpecIndex>,
        levels: Vec<FrequencyRssiLevelEntry>,
        custom: Vec<Custom>,
    }
    /// The power found around one frequency, in dBm.
    FrequencyRssiLevelEntry "FrequencyRSSILevelEntry" = 243 (
        frequency_khz: u32,
        bandwidth_khz: u32,
        average_rssi: i8,
        peak_rssi: i8,
    ) {
        timestamp: Timestamp,
    }
}

choices! {
    /// The two forms of an EPC.
    Epc = Epc96 | EpcData;
    /// A time on whichever clock the reader has.
    Timestamp = UtcTimestamp | Uptime;
}

codes! {
    /// What sends a report: `n` of something, or else the end of a spec. 3 and up are from 1.1.
    ReportTrigger: u8 as 8 {
        NONE = 0, N_TAGS_OR_END_OF_AI_SPEC = 1, N_TAGS_OR_END_OF_RO_SPEC = 2,
        N_SECONDS_OR_END_OF_AI_SPEC = 3, N_SECONDS_OR_END_OF_RO_SPEC = 4,
        N_MILLISECONDS_OR_END_OF_AI_SPEC = 5, N_MILLISECONDS_OR_END_OF_RO_SPEC = 6,
    }
}
