//! What a reader can do.

use super::{Custom, Text};
use crate::wire::macros::{codes, parameters};

parameters! {
    /// The reader's make and its ports. `manufacturer` is an IANA private enterprise number.
    GeneralDeviceCapabilities = 137 (
        max_antennas: u16,
        can_set_antenna_properties: bool,
        has_utc_clock: bool | reserved 14,
        manufacturer: u32,
        model: u32,
        firmware: Text,
    ) {
        receive_sensitivities: Vec<ReceiveSensitivityTableEntry>,
        antenna_sensitivity_ranges: Vec<PerAntennaReceiveSensitivityRange>,
        gpio: Option<GpioCapabilities>,
        antenna_protocols: Vec<PerAntennaAirProtocol>,
        maximum_receive_sensitivity: Option<MaximumReceiveSensitivity>,
    }
    /// A receiver setting, in dB from the most sensitive.
    ReceiveSensitivityTableEntry = 139 (index: u16, db: i16)
    /// The air protocols that one antenna supports.
    PerAntennaAirProtocol = 140 (antenna: u16, protocols: Vec<AirProtocol>)
    /// How many inputs and outputs there are.
    GpioCapabilities "GPIOCapabilities" = 141 (inputs: u16, outputs: u16)
    /// The receiver settings that one antenna supports.
    PerAntennaReceiveSensitivityRange = 149 (antenna: u16, min_index: u16, max_index: u16)
    /// The weakest signal that can be received (1.1).
    MaximumReceiveSensitivity = 363 (dbm: i16)

    /// The optional parts of the protocol that the reader has. A limit of 0 is no limit.
    LlrpCapabilities "LLRPCapabilities" = 142 (
        can_do_rf_survey: bool,
        can_report_buffer_fill_warning: bool,
        supports_client_request_op_spec: bool,
        can_do_state_aware_singulation: bool,
        supports_event_and_report_holding: bool | reserved 3,
        max_priority_levels: u8,
        client_request_op_spec_timeout_ms: u16,
        max_ro_specs: u32,
        max_specs_per_ro_spec: u32,
        max_inventory_parameter_specs_per_ai_spec: u32,
        max_access_specs: u32,
        max_op_specs_per_access_spec: u32,
    )

    /// The radio rules that the reader keeps to. `country` is an ISO 3166 number.
    RegulatoryCapabilities = 143 (country: u16, standard: CommunicationsStandard) {
        uhf_band: Option<UhfBandCapabilities>,
        custom: Vec<Custom>,
    }
    /// The powers, frequencies and modes on offer.
    UhfBandCapabilities "UHFBandCapabilities" = 144 {
        transmit_powers: Vec<TransmitPowerLevelTableEntry>,
        frequencies: Option<FrequencyInformation>,
        mode_tables: Vec<C1G2UhfRfModeTable>,
        survey_frequencies: Option<RfSurveyFrequencyCapabilities>,
    }
    /// A transmit power, in hundredths of a dBm.
    TransmitPowerLevelTableEntry = 145 (index: u16, centi_dbm: i16)
    /// Whether the reader hops, and over which frequencies.
    FrequencyInformation = 146 (hopping: bool | reserved 7) {
        hop_tables: Vec<FrequencyHopTable>,
        fixed: Option<FixedFrequencyTable>,
    }
    /// One order of hopping.
    FrequencyHopTable = 147 (id: u8 | reserved 8, frequencies_khz: Vec<u32>)
    /// The channels of a reader that does not hop.
    FixedFrequencyTable = 148 (frequencies_khz: Vec<u32>)
    /// The band that a survey can cover (1.1).
    RfSurveyFrequencyCapabilities "RFSurveyFrequencyCapabilities" = 365 (min_khz: u32, max_khz: u32)

    /// The optional Gen2 operations that the reader has. All but the first two are from 1.1.
    C1G2LlrpCapabilities "C1G2LLRPCapabilities" = 327 (
        block_erase: bool,
        block_write: bool,
        block_permalock: bool,
        recommissioning: bool,
        umi_method_2: bool,
        xpc: bool | reserved 2,
        max_select_filters_per_query: u16,
    )
    /// The Gen2 link modes on offer.
    C1G2UhfRfModeTable "C1G2UHFRFModeTable" = 328 { modes: Vec<C1G2UhfRfModeTableEntry> }
    /// One Gen2 link mode. `pie` is in thousandths.
    C1G2UhfRfModeTableEntry "C1G2UHFRFModeTableEntry" = 329 (
        id: u32,
        divide_ratio: DivideRatio,
        epc_hag_conformance: bool | reserved 6,
        encoding: TagEncoding,
        modulation: ForwardLinkModulation,
        spectral_mask: SpectralMask,
        backscatter_bps: u32,
        pie: u32,
        min_tari_ns: u32,
        max_tari_ns: u32,
        step_tari_ns: u32,
    )
}

codes! {
    /// The part of the capabilities to send.
    RequestedCapabilities: u8 as 8 {
        ALL = 0, GENERAL_DEVICE = 1, LLRP = 2, REGULATORY = 3, AIR_PROTOCOL = 4,
    }
    /// What reader and tag speak.
    AirProtocol: u8 as 8 { UNSPECIFIED = 0, GEN2 = 1 }
    /// A body of radio rules.
    CommunicationsStandard: u16 as 16 {
        UNSPECIFIED = 0, US_FCC_PART_15 = 1, ETSI_302_208 = 2, ETSI_300_220 = 3,
        AUSTRALIA_LIPD_1W = 4, AUSTRALIA_LIPD_4W = 5, JAPAN_ARIB_STD_T89 = 6,
        HONG_KONG_OFTA_1049 = 7, TAIWAN_DGT_LP0002 = 8, KOREA_MIC_ARTICLE_5_2 = 9,
    }
    /// Gen2's DR: 8 or 64/3.
    DivideRatio: u8 as 1 { DR_8 = 0, DR_64_3 = 1 }
    /// Gen2's M: how a tag encodes its reply.
    TagEncoding: u8 as 8 { FM0 = 0, MILLER_2 = 1, MILLER_4 = 2, MILLER_8 = 3 }
    /// How the reader modulates its carrier.
    ForwardLinkModulation: u8 as 8 { PR_ASK = 0, SSB_ASK = 1, DSB_ASK = 2 }
    /// How many readers a mode is fit to work among.
    SpectralMask: u8 as 8 { UNKNOWN = 0, SINGLE = 1, MULTIPLE = 2, DENSE = 3 }
}
