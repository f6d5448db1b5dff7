//! What GET_READER_CONFIG reads and SET_READER_CONFIG writes.

use std::collections::BTreeMap;

use llrp::impinj;
use llrp::message::{GetReaderConfig, GetReaderConfigResponse, SetReaderConfig};
use llrp::parameter::*;
use tagwarden_model::Level;

use super::{Device, Happening};
use crate::quirk::Quirk;
use crate::scenario::GPIO_PORTS;

#[derive(Default)]
pub struct Settings {
    pub events: Vec<EventType>,
    /// By port, where 0 stands for the ports that have no entry.
    pub antennas: BTreeMap<u16, AntennaConfiguration>,
    pub report: Option<RoReportSpec>,
    pub access_report: AccessReportSpec,
    pub keepalive: KeepaliveSpec,
    pub holds_reports: bool,
    /// How many unanswered keepalives make an Impinj hang up.
    pub link_monitor: Option<u16>,
    pub inputs: [Input; GPIO_PORTS as usize],
    outputs: [bool; GPIO_PORTS as usize],
    changes: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Input {
    pub is_enabled: bool,
    pub is_high: bool,
}

impl Device {
    /// Applies a request that has been validated.
    pub(super) fn configure(&mut self, request: &SetReaderConfig) {
        if request.reset_to_factory_default {
            self.reset_settings();
        }
        let settings = &mut self.settings;
        settings.changes = settings.changes.wrapping_add(1);
        for state in request.events.iter().flat_map(|events| &events.states) {
            settings.events.retain(|&event| event != state.event);
            settings.events.extend(state.enabled.then_some(state.event));
        }
        for antenna in &request.antenna_configurations {
            if antenna.antenna == 0 {
                settings.antennas.clear();
            }
            settings.antennas.insert(antenna.antenna, antenna.clone());
        }
        settings.report = request.ro_report.clone().or(settings.report.take());
        if let Some(report) = &request.access_report {
            settings.access_report = report.clone();
        }
        if let Some(keepalive) = &request.keepalive {
            settings.keepalive = keepalive.clone();
        }
        if let Some(holding) = &request.events_and_reports {
            settings.holds_reports = holding.hold_upon_reconnect;
        }
        for monitor in request
            .custom
            .iter()
            .flat_map(impinj::LinkMonitor::try_from)
        {
            let is_on = monitor.mode == impinj::Switch::ON && monitor.threshold > 0;
            settings.link_monitor = is_on.then_some(monitor.threshold);
        }
        for input in &request.inputs {
            settings.inputs[usize::from(input.port - 1)].is_enabled = input.enabled;
        }
        for output in &request.outputs {
            self.write_output(output.port, output.high);
        }
    }

    /// Outputs go low, and inputs stay as their wires hold them.
    pub(super) fn reset_settings(&mut self) {
        for port in 1..=GPIO_PORTS {
            self.write_output(port, false);
        }
        let inputs = self.settings.inputs.map(|input| Input {
            is_enabled: false,
            ..input
        });
        self.settings = Settings {
            inputs,
            ..Settings::default()
        };
    }

    fn write_output(&mut self, port: u16, high: bool) {
        if std::mem::replace(&mut self.settings.outputs[usize::from(port - 1)], high) != high {
            let level = if high { Level::High } else { Level::Low };
            self.happenings.push(Happening::Output { port, level });
            if let Some(inventory) = self.field.inventory().filter(|_| high) {
                inventory.see_lamp(port, self.now);
            }
        }
    }

    /// How reports are made for a ROSpec that does not say.
    pub(super) fn default_report_spec(&self) -> RoReportSpec {
        let content = TagReportContentSelector::default()
            .antenna(true)
            .peak_rssi(true)
            .first_seen(true);
        self.settings.report.clone().unwrap_or_else(|| {
            RoReportSpec::default()
                .trigger(ReportTrigger::N_TAGS_OR_END_OF_RO_SPEC)
                .n(u16::from(!self.has(Quirk::NoDefaultTrigger)))
                .content(content)
        })
    }

    pub(super) fn antenna_configuration(&self, port: u16) -> AntennaConfiguration {
        let stored = [port, 0]
            .iter()
            .find_map(|port| self.settings.antennas.get(port));
        let mut configuration = stored.cloned().unwrap_or_default().antenna(port);
        let strongest = self.powers().into_iter().max_by_key(|power| power.1);
        configuration.transmitter.get_or_insert(
            RfTransmitter::default()
                .hop_table_id(self.hop_table_id().into())
                .channel_index(1)
                .power_index(strongest.unwrap_or_default().0),
        );
        configuration
    }

    pub(super) fn describe_settings(&self, request: &GetReaderConfig) -> GetReaderConfigResponse {
        use RequestedConfig as Part;

        let settings = &self.settings;
        let wants = |part| request.requested == Part::ALL || request.requested == part;
        let ports = |part, asked: u16, last| {
            (1..=last).filter(move |&port| wants(part) && (asked == 0 || asked == port))
        };
        let antennas = |part| ports(part, request.antenna, self.field.antennas());
        let properties =
            antennas(Part::ANTENNA_PROPERTIES).map(|port| self.antenna_properties(port));
        let radios =
            antennas(Part::ANTENNA_CONFIGURATION).map(|port| self.antenna_configuration(port));
        let inputs =
            ports(Part::GPI_PORT_CURRENT_STATE, request.gpi_port, GPIO_PORTS).map(|port| {
                let input = settings.inputs[usize::from(port - 1)];
                // An input that is not enabled is not looked at.
                let state = if input.is_high && input.is_enabled {
                    GpiState::HIGH
                } else {
                    GpiState::LOW
                };
                GpiPortCurrentState::default()
                    .port(port)
                    .enabled(input.is_enabled)
                    .state(state)
            });
        let outputs = ports(Part::GPO_WRITE_DATA, request.gpo_port, GPIO_PORTS).map(|port| {
            GpoWriteData::default()
                .port(port)
                .high(settings.outputs[usize::from(port - 1)])
        });
        let events = (0..=EventType::ANTENNA.0).map(EventType).map(|event| {
            EventNotificationState::default()
                .event(event)
                .enabled(settings.events.contains(&event))
        });
        let events = ReaderEventNotificationSpec::default().states(Vec::from_iter(events));
        let identification = Identification::default().id(Octets(self.id.into()));
        let state = LlrpConfigurationStateValue::default().value(settings.changes);
        let holding = EventsAndReports::default().hold_upon_reconnect(self.holds_reports());
        GetReaderConfigResponse::default()
            .identification(wants(Part::IDENTIFICATION).then_some(identification))
            .antenna_properties(Vec::from_iter(properties))
            .antenna_configurations(Vec::from_iter(radios))
            .events(wants(Part::READER_EVENT_NOTIFICATION_SPEC).then_some(events))
            .ro_report(wants(Part::RO_REPORT_SPEC).then(|| self.default_report_spec()))
            .access_report(wants(Part::ACCESS_REPORT_SPEC).then(|| settings.access_report.clone()))
            .state_value(wants(Part::CONFIGURATION_STATE_VALUE).then_some(state))
            .keepalive(wants(Part::KEEPALIVE_SPEC).then(|| settings.keepalive.clone()))
            .inputs(Vec::from_iter(inputs))
            .outputs(Vec::from_iter(outputs))
            .events_and_reports(wants(Part::EVENTS_AND_REPORTS).then_some(holding))
    }

    fn antenna_properties(&self, port: u16) -> AntennaProperties {
        let last_is_missing = self.has(Quirk::AntennaLost) || self.has(Quirk::AntennaUnseen);
        AntennaProperties::default()
            .antenna(port)
            .connected(port < self.field.antennas() || !last_is_missing)
    }
}
