//! What a reader says about itself.

use crate::message::{GetReaderCapabilitiesResponse, GetReaderConfigResponse};
use crate::parameter::*;
use crate::{impinj, zebra};

/// No reader has nearly this many antenna ports, and a ROSpec for them all still fits its length.
const MAX_ANTENNAS: u16 = 256;

/// A reader's capabilities, and its settings as they were found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// Its answer to GET_READER_CAPABILITIES.
    pub capabilities: GetReaderCapabilitiesResponse,
    /// Its answer to GET_READER_CONFIG; empty if it refused.
    pub config: GetReaderConfigResponse,
}

/// The makers whose extensions are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Vendor {
    /// See [`impinj`].
    Impinj,
    /// See [`zebra`].
    Zebra,
}

impl Description {
    /// Who the reader says made it, if that maker has known extensions.
    pub fn vendor(&self) -> Option<Vendor> {
        match self.capabilities.general.as_ref()?.manufacturer {
            impinj::VENDOR => Some(Vendor::Impinj),
            zebra::VENDOR | zebra::MANUFACTURER => Some(Vendor::Zebra),
            _ => None,
        }
    }

    /// The reader's MAC address or EPC.
    pub fn id(&self) -> Option<&[u8]> {
        Some(&self.config.identification.as_ref()?.id.0)
    }

    /// The number of antenna ports. A reader that does not say is taken to have one.
    pub fn antenna_count(&self) -> u16 {
        let stated = self
            .capabilities
            .general
            .iter()
            .map(|general| general.max_antennas);
        let listed = self
            .config
            .antenna_properties
            .iter()
            .map(|properties| properties.antenna);
        stated
            .chain(listed)
            .max()
            .unwrap_or(1)
            .clamp(1, MAX_ANTENNAS)
    }

    /// The transmit powers on offer.
    pub fn powers(&self) -> &[TransmitPowerLevelTableEntry] {
        self.band().map_or(&[], |band| &band.transmit_powers)
    }

    /// The lowest and the highest transmit power, in dBm.
    pub fn power_range_dbm(&self) -> Option<(f64, f64)> {
        let powers = || self.powers().iter().map(dbm);
        powers().reduce(f64::min).zip(powers().reduce(f64::max))
    }

    /// The link modes on offer.
    pub fn modes(&self) -> impl Iterator<Item = &C1G2UhfRfModeTableEntry> {
        self.band()
            .into_iter()
            .flat_map(|band| &band.mode_tables)
            .flat_map(|table| &table.modes)
    }

    /// The hop tables or the fixed channels.
    pub fn frequencies(&self) -> Option<&FrequencyInformation> {
        self.band()?.frequencies.as_ref()
    }

    /// How many AccessSpecs it holds, if it states a limit.
    pub fn max_access_specs(&self) -> Option<u32> {
        Some(self.capabilities.llrp.as_ref()?.max_access_specs).filter(|&most| most > 0)
    }

    /// How many operations an AccessSpec may have, if it states a limit.
    pub fn max_operations(&self) -> Option<u32> {
        let llrp = self.capabilities.llrp.as_ref()?;
        Some(llrp.max_op_specs_per_access_spec).filter(|&most| most > 0)
    }

    /// How many Select filters an inventory may have, if it states a limit.
    pub fn max_filters(&self) -> Option<u16> {
        let gen2 = self.capabilities.gen2.as_ref()?;
        Some(gen2.max_select_filters_per_query).filter(|&most| most > 0)
    }

    fn band(&self) -> Option<&UhfBandCapabilities> {
        self.capabilities.regulatory.as_ref()?.uhf_band.as_ref()
    }
}

pub(super) fn dbm(entry: &TransmitPowerLevelTableEntry) -> f64 {
    f64::from(entry.centi_dbm) / 100.0
}
