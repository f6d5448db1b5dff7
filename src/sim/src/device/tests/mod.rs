mod memory;

use llrp::message::*;
use llrp::parameter::*;
use llrp::{Body, Codec, Frame, Message, Version, impinj};
use tagwarden_model::{Level, Time};
use tokio_util::codec::Decoder;

use super::{Device, Happening};
use crate::{Crowd, Field, Quirk, Vendor};

const EPOCH: Time = Time::from_millis(1_800_000_000_000);

/// A connected reader that reads 8 tags on 4 antennas, 100 times a second in all.
fn reader(vendor: Vendor, quirks: &[Quirk]) -> Device {
    let mut device = Device::new(
        vendor,
        [0; 8],
        Field::Crowd(Crowd::new(8, 4, 100.0, 1)),
        EPOCH,
    );
    quirks.iter().for_each(|&quirk| device.switch(quirk, true));
    device.connect().unwrap();
    sent(&mut device);
    device
}

fn sent(device: &mut Device) -> Vec<Body> {
    let frames = std::iter::from_fn(|| Codec::new().decode(device.output()).unwrap());
    frames.map(|frame| frame.decode().unwrap().body).collect()
}

fn tell(device: &mut Device, request: impl Into<Body>) {
    device.handle(&Frame::new(Message::new(9, request).to_bytes().unwrap()).unwrap());
}

fn ask(device: &mut Device, request: impl Into<Body>) -> LlrpStatus {
    tell(device, request);
    sent(device)[0].status().unwrap().clone()
}

fn ro_spec(antenna: AntennaConfiguration) -> RoSpec {
    let gen2 = InventoryParameterSpec::default()
        .id(1)
        .protocol(AirProtocol::GEN2)
        .antennas([antenna]);
    RoSpec::default().id(1).specs([AiSpec::default()
        .antennas(vec![0])
        .inventories([gen2])
        .into()])
}

fn start(device: &mut Device, spec: RoSpec) {
    assert!(ask(device, AddRoSpec::default().ro_spec(spec)).is_success());
    assert!(ask(device, EnableRoSpec::default().ro_spec_id(1)).is_success());
    assert!(ask(device, StartRoSpec::default().ro_spec_id(1)).is_success());
}

fn running(quirks: &[Quirk]) -> Device {
    let mut device = reader(Vendor::Plain, quirks);
    start(&mut device, ro_spec(AntennaConfiguration::default()));
    device
}

fn reports_until(device: &mut Device, time: f64) -> Vec<Vec<TagReportData>> {
    device.advance(time);
    let tags = |body| match body {
        Body::RoAccessReport(report) => Some(report.tags),
        _ => None,
    };
    sent(device).into_iter().filter_map(tags).collect()
}

fn tags_until(device: &mut Device, time: f64) -> Vec<TagReportData> {
    reports_until(device, time).concat()
}

/// Within the 10 ms that each read takes.
#[track_caller]
fn assert_first_read_follows(micros: u64, tags: &[TagReportData]) {
    let FirstSeenUtc(first) = tags[0].first_seen_utc.unwrap();
    assert!((micros..micros + 10_000).contains(&first), "{first}");
}

#[test]
fn tags_are_read_only_while_a_ro_spec_is_active() {
    let mut device = reader(Vendor::Plain, &[]);
    assert!(tags_until(&mut device, 1.0).is_empty());
    start(&mut device, ro_spec(AntennaConfiguration::default()));
    let tags = tags_until(&mut device, 2.0);
    assert_eq!(tags.len(), 100);
    assert_first_read_follows(1_800_000_001_000_000, &tags);
    assert!(ask(&mut device, StopRoSpec::default().ro_spec_id(1)).is_success());
    assert!(tags_until(&mut device, 3.0).is_empty());
}

#[test]
fn a_report_waits_for_its_count_or_for_the_end_of_the_ro_spec() {
    let mut device = reader(Vendor::Plain, &[]);
    let mut spec = ro_spec(AntennaConfiguration::default()).report(
        RoReportSpec::default()
            .trigger(ReportTrigger::N_TAGS_OR_END_OF_RO_SPEC)
            .n(40),
    );
    spec.boundary.stop = RoSpecStopTrigger::default()
        .trigger(StopTrigger::DURATION)
        .duration_ms(1000);
    start(&mut device, spec);
    let sizes: Vec<_> = reports_until(&mut device, 5.0)
        .iter()
        .map(Vec::len)
        .collect();
    assert_eq!(sizes, [40, 40, 20]);
    assert!(tags_until(&mut running(&[Quirk::NoDefaultTrigger]), 5.0).is_empty());
}

#[test]
fn a_bad_power_is_refused_with_its_path() {
    let weakest = RfTransmitter::default().hop_table_id(1).power_index(0);
    let add = AddRoSpec::default().ro_spec(ro_spec(
        AntennaConfiguration::default().transmitter(weakest),
    ));
    let status = ask(&mut reader(Vendor::Plain, &[]), add.clone()).to_string();
    assert!(
        status.contains("parameter 177")
            && status.ends_with("parameter 224 (p_field_error) > field 2 (a_out_of_range)"),
        "{status}"
    );
    assert!(ask(&mut reader(Vendor::Plain, &[Quirk::PowerFromZero]), add).is_success());
}

#[test]
fn extensions_need_their_handshake() {
    let fine = impinj::EnablePeakRssi::default().mode(impinj::Switch::ON);
    let selector = impinj::TagReportContentSelector::default().peak_rssi(fine);
    let report = RoReportSpec::default()
        .trigger(ReportTrigger::N_TAGS_OR_END_OF_RO_SPEC)
        .n(1)
        .custom([selector.into()]);
    let spec = ro_spec(AntennaConfiguration::default()).report(report);
    let enable = CustomMessage::from(impinj::EnableExtensions::default());

    let mut device = reader(Vendor::Impinj, &[]);
    assert!(!ask(&mut device, AddRoSpec::default().ro_spec(spec.clone())).is_success());
    tell(&mut device, enable.clone());
    sent(&mut device);
    start(&mut device, spec);
    assert!(impinj::PeakRssi::try_from(&tags_until(&mut device, 1.0)[0].custom[0]).is_ok());

    let refusal = ask(&mut reader(Vendor::Impinj, &[Quirk::FalseImpinj]), enable);
    assert_eq!(refusal.code, StatusCode::M_UNSUPPORTED_MESSAGE);
}

#[test]
fn version_1_1_is_offered_unless_the_reader_is_old() {
    for (quirks, expected) in [
        (&[][..], StatusCode::SUCCESS),
        (&[Quirk::OldVersion], StatusCode::M_UNSUPPORTED_VERSION),
    ] {
        let mut device = reader(Vendor::Plain, quirks);
        let question = Message {
            version: Version::V1_1,
            ..Message::new(1, GetSupportedVersion::default())
        };
        device.handle(&Frame::new(question.to_bytes().unwrap()).unwrap());
        assert_eq!(sent(&mut device)[0].status().unwrap().code, expected);
    }
}

#[test]
fn session_2_with_one_target_reads_each_tag_once() {
    let session = C1G2SingulationControl::default().session(Session::S2);
    let antenna = AntennaConfiguration::default()
        .inventory_commands([C1G2InventoryCommand::default().singulation(session)]);
    let mut device = reader(Vendor::Plain, &[Quirk::SingleTarget]);
    start(&mut device, ro_spec(antenna));
    assert_eq!(tags_until(&mut device, 10.0).len(), 8);
}

#[test]
fn an_outage_ends_in_a_backlog_only_if_that_was_asked_for() {
    for (quirk, holds, expected) in [
        (Quirk::Outage, true, 600),
        (Quirk::Outage, false, 100),
        (Quirk::Reboot, true, 0),
    ] {
        let mut device = running(&[]);
        let holding = EventsAndReports::default().hold_upon_reconnect(holds);
        assert!(
            ask(
                &mut device,
                SetReaderConfig::default().events_and_reports(holding)
            )
            .is_success()
        );
        device.switch(quirk, true);
        assert!(device.wants_to_hang_up());
        device.disconnect();
        device.advance(5.0);
        device.switch(quirk, false);
        device.connect().unwrap();
        assert!(tags_until(&mut device, 5.0).is_empty());
        tell(&mut device, EnableEventsAndReports::default());
        assert_eq!(tags_until(&mut device, 6.0).len(), expected);
    }
}

#[test]
fn held_reports_come_when_they_are_enabled() {
    let mut device = running(&[Quirk::HoldReports]);
    assert!(tags_until(&mut device, 1.0).is_empty());
    tell(&mut device, EnableEventsAndReports::default());
    assert_eq!(tags_until(&mut device, 1.0).len(), 100);
}

#[test]
fn a_second_client_is_turned_away_and_the_first_is_told() {
    let status = |body: &Body| match body {
        Body::ReaderEventNotification(event) => {
            event.data.connection_attempt.as_ref().unwrap().status
        }
        other => panic!("{other:?}"),
    };
    let mut device = reader(Vendor::Plain, &[]);
    let refusal = Frame::new(device.connect().unwrap_err())
        .unwrap()
        .decode()
        .unwrap();
    assert_eq!(
        status(&refusal.body),
        ConnectionStatus::CLIENT_INITIATED_CONNECTION_EXISTS
    );
    assert_eq!(
        status(&sent(&mut device)[0]),
        ConnectionStatus::ANOTHER_CONNECTION_ATTEMPTED
    );
}

#[test]
fn quirks_of_reporting_show_in_the_tags() {
    let tags = |quirk| tags_until(&mut running(&[quirk]), 1.0);
    assert!(
        tags(Quirk::UptimeOnly)
            .iter()
            .all(|tag| tag.first_seen_utc.is_none() && tag.first_seen_uptime.is_some())
    );
    assert_first_read_follows(946_684_860_000_000, &tags(Quirk::Clock2000));
    assert_eq!(tags(Quirk::MergeReads).len(), 8);
    assert_eq!(tags(Quirk::AntennaLost).len(), 75);
    assert_eq!(tags(Quirk::OddEpcs).len(), 104);
    assert_eq!(tags(Quirk::ReservedBits).len(), 100);
    assert_eq!(
        tags(Quirk::EpcData)
            .iter()
            .filter(|tag| matches!(tag.epc, Epc::EpcData(_)))
            .count(),
        50
    );
    assert_eq!(tags(Quirk::VendorJunk)[0].custom.len(), 4);
    assert!(
        tags(Quirk::OmitUnchanged)
            .iter()
            .any(|tag| tag.peak_rssi.is_none())
    );
    assert!(tags(Quirk::Overflow).is_empty());
}

#[test]
fn a_change_of_an_output_is_seen() {
    let mut device = reader(Vendor::Plain, &[]);
    let write =
        |port| SetReaderConfig::default().outputs([GpoWriteData::default().port(port).high(true)]);
    assert!(!ask(&mut device, write(0)).is_success());
    assert!(ask(&mut device, write(2)).is_success());
    assert_eq!(
        device.take_happenings().last(),
        Some(&Happening::Output {
            port: 2,
            level: Level::High
        })
    );
}

#[test]
fn an_impinj_hangs_up_on_a_silent_client_only_if_it_monitors_the_link() {
    for mode in [impinj::Switch::OFF, impinj::Switch::ON] {
        let mut device = reader(Vendor::Impinj, &[]);
        tell(
            &mut device,
            CustomMessage::from(impinj::EnableExtensions::default()),
        );
        let keepalive = KeepaliveSpec::default()
            .trigger(KeepaliveTrigger::PERIODIC)
            .period_ms(1000);
        let monitor = impinj::LinkMonitor::default().mode(mode).threshold(3);
        tell(
            &mut device,
            SetReaderConfig::default()
                .keepalive(keepalive)
                .custom([monitor.into()]),
        );
        for second in 1..=9 {
            assert!(!device.wants_to_hang_up());
            device.advance(second.into());
            if second <= 5 {
                tell(&mut device, KeepaliveAck::default());
            }
        }
        assert_eq!(device.wants_to_hang_up(), mode == impinj::Switch::ON);
    }
}
