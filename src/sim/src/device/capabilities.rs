//! What the simulated reader says that it can do.

use llrp::message::GetReaderCapabilitiesResponse;
use llrp::parameter::*;
use llrp::{impinj, zebra};

use super::Device;
use crate::band::Band;
use crate::quirk::{Quirk, Vendor};
use crate::scenario::GPIO_PORTS;

/// The private enterprise number that RFC 5612 keeps for examples.
pub const EXAMPLE_VENDOR: u32 = 32473;
pub const MOST_FILTERS: u16 = 2;
pub const MOST_OPERATIONS: u32 = 8;

impl Device {
    pub(super) fn capabilities(
        &self,
        requested: RequestedCapabilities,
    ) -> GetReaderCapabilitiesResponse {
        let wants = |part| requested == RequestedCapabilities::ALL || requested == part;
        let gen2 = C1G2LlrpCapabilities::default()
            .block_write(self.has_block_write())
            .max_select_filters_per_query(MOST_FILTERS);
        GetReaderCapabilitiesResponse::default()
            .general(wants(RequestedCapabilities::GENERAL_DEVICE).then(|| self.general()))
            .llrp(wants(RequestedCapabilities::LLRP).then(|| self.protocol()))
            .regulatory(wants(RequestedCapabilities::REGULATORY).then(|| self.regulatory()))
            .gen2(wants(RequestedCapabilities::AIR_PROTOCOL).then_some(gen2))
    }

    /// Each power's index, and its strength in hundredths of a dBm.
    pub(super) fn powers(&self) -> Vec<(u16, i16)> {
        if self.has(Quirk::PowerFromZero) {
            (0..).zip((1000..=3000).step_by(10)).collect()
        } else if self.has(Quirk::CoarsePower) {
            (1..).zip([3000, 2700, 2400, 2000, 1500]).collect()
        } else {
            (1..).zip((1000..=3000).step_by(25)).collect()
        }
    }

    pub(super) fn hop_table_id(&self) -> u8 {
        if self.has(Quirk::OddTables) { 7 } else { 1 }
    }

    pub(super) fn modes(&self) -> [u16; 3] {
        if self.has(Quirk::OddTables) {
            [1000, 1002, 1004]
        } else {
            [0, 1, 2]
        }
    }

    /// How many ROSpecs it has room for.
    pub(super) fn most_specs(&self) -> usize {
        if self.has(Quirk::Leftovers) { 1 } else { 8 }
    }

    pub(super) fn most_access_specs(&self) -> usize {
        if self.has(Quirk::OneAccessSpec) {
            1
        } else {
            self.most_specs()
        }
    }

    /// The most words in one operation, which no capability tells.
    pub(super) fn most_words(&self) -> usize {
        if self.vendor == Vendor::Impinj {
            32
        } else {
            255
        }
    }

    pub(super) fn has_block_write(&self) -> bool {
        self.vendor != Vendor::Plain
    }

    fn general(&self) -> GeneralDeviceCapabilities {
        const SPEEDWAY_R420: u32 = 2_001_002;
        const FX9600: u32 = 96008;

        let (manufacturer, model) = match self.vendor {
            _ if self.has(Quirk::FalseImpinj) => (impinj::VENDOR, SPEEDWAY_R420),
            Vendor::Impinj => (impinj::VENDOR, SPEEDWAY_R420),
            Vendor::Zebra => (zebra::VENDOR, FX9600),
            Vendor::Plain => (EXAMPLE_VENDOR, 1),
        };
        let gen2_on = |antenna| {
            PerAntennaAirProtocol::default()
                .antenna(antenna)
                .protocols(vec![AirProtocol::GEN2])
        };
        GeneralDeviceCapabilities::default()
            .max_antennas(self.field.antennas())
            .has_utc_clock(!self.has(Quirk::UptimeOnly))
            .manufacturer(manufacturer)
            .model(model)
            .firmware(concat!("tagwarden simulator ", env!("CARGO_PKG_VERSION")).into())
            .receive_sensitivities([ReceiveSensitivityTableEntry::default().index(1)])
            .gpio(
                GpioCapabilities::default()
                    .inputs(GPIO_PORTS)
                    .outputs(GPIO_PORTS),
            )
            .antenna_protocols(Vec::from_iter((1..=self.field.antennas()).map(gen2_on)))
    }

    fn protocol(&self) -> LlrpCapabilities {
        LlrpCapabilities::default()
            .can_report_buffer_fill_warning(true)
            .can_do_state_aware_singulation(!self.has(Quirk::RefuseStateAware))
            .supports_event_and_report_holding(!self.has(Quirk::RefuseEnableEvents))
            .max_priority_levels(1)
            .max_ro_specs(self.most_specs() as u32)
            .max_specs_per_ro_spec(32)
            .max_inventory_parameter_specs_per_ai_spec(1)
            .max_access_specs(self.most_access_specs() as u32)
            .max_op_specs_per_access_spec(MOST_OPERATIONS)
    }

    fn regulatory(&self) -> RegulatoryCapabilities {
        const GERMANY: u16 = 276;
        const UNITED_STATES: u16 = 840;

        let frequencies = FrequencyInformation::default();
        let (country, standard, frequencies) = if self.has(Quirk::Etsi) {
            let fixed =
                FixedFrequencyTable::default().frequencies_khz(Band::Etsi.table_khz().into());
            (
                GERMANY,
                CommunicationsStandard::ETSI_302_208,
                frequencies.fixed(fixed),
            )
        } else {
            let table = FrequencyHopTable::default()
                .id(self.hop_table_id())
                .frequencies_khz(Band::Fcc.table_khz().into());
            let frequencies = frequencies.hopping(true).hop_tables([table]);
            (
                UNITED_STATES,
                CommunicationsStandard::US_FCC_PART_15,
                frequencies,
            )
        };
        let power = |(index, centi_dbm)| {
            TransmitPowerLevelTableEntry::default()
                .index(index)
                .centi_dbm(centi_dbm)
        };
        let band = UhfBandCapabilities::default()
            .transmit_powers(Vec::from_iter(self.powers().into_iter().map(power)))
            .frequencies(frequencies)
            .mode_tables([self.mode_table()]);
        RegulatoryCapabilities::default()
            .country(country)
            .standard(standard)
            .uhf_band(band)
    }

    fn mode_table(&self) -> C1G2UhfRfModeTable {
        let links = [
            (TagEncoding::FM0, SpectralMask::MULTIPLE, 640_000, 6250),
            (
                TagEncoding::MILLER_2,
                SpectralMask::MULTIPLE,
                320_000,
                12_500,
            ),
            (TagEncoding::MILLER_4, SpectralMask::DENSE, 68_500, 20_000),
        ];
        let modes =
            self.modes()
                .into_iter()
                .zip(links)
                .map(|(id, (encoding, mask, bps, tari_ns))| {
                    C1G2UhfRfModeTableEntry::default()
                        .id(id.into())
                        .divide_ratio(DivideRatio::DR_64_3)
                        .encoding(encoding)
                        .spectral_mask(mask)
                        .backscatter_bps(bps)
                        .pie(1500)
                        .min_tari_ns(tari_ns)
                        .max_tari_ns(tari_ns)
                });
        C1G2UhfRfModeTable::default().modes(Vec::from_iter(modes))
    }
}
