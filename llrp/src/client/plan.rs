//! Fits [`Settings`] to one reader's capabilities, and writes the ROSpec.

use std::fmt::Display;
use std::time::Duration;

use super::description::dbm;
use super::{Description, Error, Inventory, Settings, Vendor, Warning};
use crate::impinj::{self, SearchMode, Switch};
use crate::parameter::*;
use crate::zebra;

/// The id of the one ROSpec that a client installs.
pub(super) const RO_SPEC_ID: u32 = 1;
/// The mode of an [`impinj::FixedFrequencyList`] that takes its channels from the list.
const CHANNEL_LIST: u16 = 2;

/// The plainest ROSpec that keeps reading: it starts when told, names its antennas, never stops
/// unless it has a trigger, and reports each read at once, so that one tag in view waits for no other.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub settings: Settings,
    antennas: Vec<Antenna>,
    /// Whose extensions are still being tried.
    pub vendor: Option<Vendor>,
    /// Whether the ROSpec still has radio settings at all.
    has_radio: bool,
    /// Whether it still asks for each read's channel.
    has_channel: bool,
    /// Whether this try has the filters.
    has_filters: bool,
}

#[derive(Clone, Debug)]
struct Antenna {
    port: u16,
    transmitter: Option<RfTransmitter>,
    power_dbm: Option<f64>,
}

impl Plan {
    pub fn new(mut settings: Settings, reader: &Description) -> Result<Self, Error> {
        settings.channel = settings.channels.first().copied().or(settings.channel);
        let count = reader.antenna_count();
        let wanted = |port: &u16| settings.antennas.is_empty() || settings.antennas.contains(port);
        let antennas = (1..=count)
            .filter(wanted)
            .map(|port| Antenna::new(port, &settings, reader));
        let antennas = antennas.collect::<Result<Vec<_>, _>>()?;
        if antennas.is_empty() {
            let value = format!("{:?}", settings.antennas);
            return Err(unsupported("antennas", value, format!("1 to {count}")));
        }
        let modes: Vec<u32> = reader.modes().map(|mode| mode.id).collect();
        choose("mode", settings.mode.map(u32::from), None, &modes)?;
        let vendor = settings.extensions.and(reader.vendor());
        Ok(Self {
            has_filters: !settings.filters.is_empty(),
            settings,
            antennas,
            vendor,
            has_radio: true,
            has_channel: true,
        })
    }

    /// Whether there were filters to leave out. Each form of the ROSpec is tried with them and then
    /// without, so that they are not lost for another part's fault.
    pub fn drop_filters(&mut self) -> bool {
        std::mem::take(&mut self.has_filters) && self.has_radio
    }

    /// Gives up the next thing that a reader might object to, and names it. A power, frequency or
    /// mode that was asked for is never given up: it may be what keeps the site legal.
    pub fn simplify(&mut self) -> Option<&'static str> {
        self.has_filters = !self.settings.filters.is_empty();
        let reads_tid = (self.settings.memory.iter()).any(|read| read.bank == MemoryBank::TID);
        if let (Some(Vendor::Impinj), Some(wanted)) = (self.vendor, &mut self.settings.extensions)
            && reads_tid
            && std::mem::take(&mut wanted.tid)
        {
            return Some("FastID");
        }
        if self.vendor.is_some() {
            // Older firmware has the other extensions without this one.
            let wanted = self.settings.extensions.as_mut();
            return match wanted.filter(|wanted| wanted.phase) {
                Some(wanted) => {
                    wanted.phase = false;
                    Some("to report phase")
                }
                None => self.drop_extensions(),
            };
        }
        let is_needed = self.settings.mode.is_some()
            || self
                .antennas
                .iter()
                .any(|antenna| antenna.transmitter.is_some());
        if !is_needed && std::mem::take(&mut self.has_radio) {
            return Some("the session and population");
        }
        if std::mem::take(&mut self.settings.pc) {
            return Some("to report the PC and CRC");
        }
        std::mem::take(&mut self.has_channel).then_some("to report the channel")
    }

    pub fn drop_extensions(&mut self) -> Option<&'static str> {
        self.vendor.take().map(|_| "its maker's extensions")
    }

    pub fn inventory(&self) -> Inventory {
        Inventory {
            antennas: self
                .antennas
                .iter()
                .map(|antenna| (antenna.port, antenna.power_dbm))
                .collect(),
            session: self.has_radio.then_some(self.settings.session),
            extensions: self.vendor,
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let is_missing = |port: &&u16| self.antennas.iter().all(|antenna| antenna.port != **port);
        let missing = self.settings.antennas.iter().filter(is_missing);
        let session = self.settings.session;
        let search = self
            .vendor
            .and(self.settings.extensions)
            .map(|wanted| wanted.search);
        // Sessions 2 and 3 hold their flag for as long as the tag has power.
        let falls_silent = match search {
            Some(SearchMode::DUAL_TARGET) => false,
            Some(SearchMode::TAG_FOCUS) => true,
            _ => self.has_radio && matches!(session, Session::S2 | Session::S3),
        };
        let lacks_list = self.settings.channels.len() > 1 && self.channel_list().is_none();
        let lacks_filters = self.filters().len() < self.settings.filters.len();
        missing
            .map(|&port| Warning::NoSuchAntenna(port))
            .chain((self.settings.channel.filter(|_| lacks_list)).map(Warning::OneChannel))
            .chain(falls_silent.then_some(Warning::TagsFallSilent(session)))
            .chain(lacks_filters.then_some(Warning::CannotFilter))
    }

    fn filters(&self) -> &[C1G2Filter] {
        match self.has_filters && self.has_radio {
            true => &self.settings.filters,
            false => &[],
        }
    }

    pub fn ro_spec(&self) -> RoSpec {
        let configured = self
            .antennas
            .iter()
            .filter(|_| self.has_radio)
            .map(|antenna| {
                AntennaConfiguration::default()
                    .antenna(antenna.port)
                    .transmitter(antenna.transmitter.clone())
                    .inventory_commands([self.inventory_command()])
            });
        let inventory = InventoryParameterSpec::default()
            .id(1)
            .protocol(AirProtocol::GEN2)
            .antennas(configured.collect::<Vec<_>>());
        let ports = self.antennas.iter().map(|antenna| antenna.port).collect();
        let content = TagReportContentSelector::default()
            .antenna(true)
            .channel(self.has_channel)
            .peak_rssi(true)
            .first_seen(true)
            .last_seen(true)
            .seen_count(true)
            .memory(Vec::from_iter(
                self.settings
                    .pc
                    .then(|| C1G2EpcMemorySelector::default().pc(true).crc(true)),
            ));
        let report = RoReportSpec::default()
            .trigger(ReportTrigger::N_TAGS_OR_END_OF_AI_SPEC)
            .n(1)
            .content(content)
            .custom(Vec::from_iter(self.vendor_content()));
        RoSpec::default()
            .id(RO_SPEC_ID)
            .boundary(self.boundary())
            .specs([AiSpec::default()
                .antennas(ports)
                .inventories([inventory])
                .into()])
            .report(report)
    }

    fn boundary(&self) -> RoBoundarySpec {
        let Some(trigger) = self.settings.trigger else {
            return RoBoundarySpec::default();
        };
        let edge = |high| GpiTriggerValue::default().port(trigger.port).high(high);
        let start = RoSpecStartTrigger::default()
            .trigger(StartTrigger::GPI)
            .gpi(edge(trigger.high));
        let stop = RoSpecStopTrigger::default();
        let stop = match trigger.duration {
            Some(duration) => stop
                .trigger(StopTrigger::DURATION)
                .duration_ms(millis(duration)),
            None => stop
                .trigger(StopTrigger::GPI_WITH_TIMEOUT)
                .gpi(edge(!trigger.high)),
        };
        RoBoundarySpec::default().start(start).stop(stop)
    }

    fn inventory_command(&self) -> C1G2InventoryCommand {
        let Settings {
            mode,
            session,
            population,
            ..
        } = self.settings;
        C1G2InventoryCommand::default()
            .filters(self.filters())
            .rf_control(mode.map(|mode| C1G2RfControl::default().mode(mode)))
            .singulation(
                C1G2SingulationControl::default()
                    .session(session)
                    .population(population),
            )
            .custom(Vec::from_iter(
                self.vendor_search().into_iter().chain(self.channel_list()),
            ))
    }

    fn channel_list(&self) -> Option<Custom> {
        let channels = &self.settings.channels;
        (channels.len() > 1 && self.vendor == Some(Vendor::Impinj)).then(|| {
            let list = impinj::FixedFrequencyList::default().mode(CHANNEL_LIST);
            list.channels(channels.clone()).into()
        })
    }

    fn vendor_search(&self) -> Option<Custom> {
        let search = self.settings.extensions?.search;
        Some(match self.vendor? {
            Vendor::Impinj => impinj::InventorySearchMode::default().mode(search).into(),
            Vendor::Zebra => {
                let query =
                    zebra::AntennaQueryConfig::default().ab_flip(search == SearchMode::DUAL_TARGET);
                zebra::AntennaConfig::default().query(query).into()
            }
        })
    }

    fn vendor_content(&self) -> Option<Custom> {
        let wanted = self.settings.extensions?;
        match self.vendor? {
            Vendor::Impinj => Some(
                impinj::TagReportContentSelector::default()
                    .tid(
                        wanted
                            .tid
                            .then(|| impinj::EnableTid::default().mode(Switch::ON)),
                    )
                    .phase(
                        wanted
                            .phase
                            .then(|| impinj::EnablePhase::default().mode(Switch::ON)),
                    )
                    .peak_rssi(
                        wanted
                            .fine_rssi
                            .then(|| impinj::EnablePeakRssi::default().mode(Switch::ON)),
                    )
                    .doppler(
                        wanted
                            .doppler
                            .then(|| impinj::EnableDoppler::default().mode(Switch::ON)),
                    )
                    .into(),
            ),
            Vendor::Zebra => wanted.phase.then(|| {
                zebra::TagReportContentSelector::default()
                    .phase(true)
                    .into()
            }),
        }
    }
}

impl Antenna {
    /// Power and frequency can only be set together, so what is not asked for is set as it was.
    fn new(port: u16, settings: &Settings, reader: &Description) -> Result<Self, Error> {
        let limit = settings
            .antenna_power_dbm
            .get(&port)
            .copied()
            .or(settings.power_dbm);
        if limit.is_none() && settings.hop_table.is_none() && settings.channel.is_none() {
            return Ok(Self {
                port,
                transmitter: None,
                power_dbm: None,
            });
        }
        let before = [port, 0].into_iter().find_map(|port| {
            let mut configurations = reader.config.antenna_configurations.iter();
            configurations
                .find(|it| it.antenna == port)?
                .transmitter
                .as_ref()
        });
        let frequency = frequency(settings, before, reader)?;
        let power = match limit {
            Some(limit) => strongest_up_to(limit, reader)?,
            None => (reader.powers().iter())
                .find(|entry| before.is_some_and(|before| before.power_index == entry.index))
                .ok_or(Error::PowerUnknown(port))?,
        };
        let transmitter = frequency.power_index(power.index);
        Ok(Self {
            port,
            transmitter: Some(transmitter),
            power_dbm: Some(dbm(power)),
        })
    }
}

pub(super) fn millis(duration: Duration) -> u32 {
    u32::try_from(duration.as_millis()).unwrap_or(u32::MAX)
}

fn strongest_up_to(
    limit: f64,
    reader: &Description,
) -> Result<&TransmitPowerLevelTableEntry, Error> {
    let allowed = reader.powers().iter().filter(|entry| dbm(entry) <= limit);
    allowed.max_by_key(|entry| entry.centi_dbm).ok_or_else(|| {
        let offered = match reader.power_range_dbm() {
            Some((lowest, highest)) => format!("{lowest} to {highest} dBm"),
            None => "no table of powers".into(),
        };
        unsupported("power_dbm", limit.to_string(), offered)
    })
}

fn frequency(
    settings: &Settings,
    before: Option<&RfTransmitter>,
    reader: &Description,
) -> Result<RfTransmitter, Error> {
    let (mut tables, mut channels) = (Vec::new(), Vec::new());
    match reader.frequencies() {
        Some(hops) if hops.hopping => {
            tables.extend(hops.hop_tables.iter().map(|table| u16::from(table.id)))
        }
        Some(FrequencyInformation {
            fixed: Some(fixed), ..
        }) => {
            channels.extend((1..=u16::MAX).take(fixed.frequencies_khz.len()));
        }
        _ => {}
    }
    for &channel in &settings.channels {
        choose("channel", Some(channel), None, &channels)?;
    }
    let table = choose(
        "hop_table",
        settings.hop_table,
        before.map(|it| it.hop_table_id),
        &tables,
    )?;
    let channel = choose(
        "channel",
        settings.channel,
        before.map(|it| it.channel_index),
        &channels,
    )?;
    Ok(RfTransmitter::default()
        .hop_table_id(table.unwrap_or(0))
        .channel_index(channel.unwrap_or(1)))
}

/// What was asked for, or else what was there before, or else the first on offer.
fn choose<T: Copy + PartialEq + Display>(
    setting: &'static str,
    asked: Option<T>,
    before: Option<T>,
    offered: &[T],
) -> Result<Option<T>, Error> {
    match asked {
        Some(value) if offered.is_empty() => {
            Err(unsupported(setting, value.to_string(), "none".into()))
        }
        Some(value) if !offered.contains(&value) => {
            let offered: Vec<String> = offered.iter().map(T::to_string).collect();
            Err(unsupported(setting, value.to_string(), offered.join(", ")))
        }
        Some(value) => Ok(Some(value)),
        None => {
            let before = before.filter(|value| offered.is_empty() || offered.contains(value));
            Ok(before.or(offered.first().copied()))
        }
    }
}

fn unsupported(setting: &'static str, value: String, offered: String) -> Error {
    Error::Unsupported {
        setting,
        value,
        offered,
    }
}
