mod accesses;
mod bench;
mod interruptions;

use super::*;
use crate::{Version, impinj, zebra};
use bench::{Answer, Bench, REFUSE, antennas_in, capabilities};

fn with_settings(change: impl FnOnce(&mut Settings)) -> Bench {
    let mut bench = Bench::new();
    change(&mut bench.settings);
    bench
}

fn made_by(manufacturer: u32) -> Bench {
    Bench {
        capabilities: capabilities(manufacturer),
        ..Bench::new()
    }
}

#[test]
fn it_waits_for_the_greeting_then_clears_configures_and_starts() {
    let mut bench = Bench::new();
    bench.wait(5000);
    assert_eq!(bench.names(), "");
    let mut bench = bench.greeted();
    assert!(bench.is_reading() && bench.warnings().is_empty());
    bench.client.close(bench.now);
    bench.settle();
    assert_eq!(
        bench.names(),
        "GET_READER_CAPABILITIES GET_READER_CONFIG ENABLE_EVENTS_AND_REPORTS GET_READER_CONFIG DELETE_ACCESSSPEC DELETE_ROSPEC \
         SET_READER_CONFIG SET_READER_CONFIG ADD_ROSPEC ENABLE_ROSPEC START_ROSPEC DELETE_ROSPEC CLOSE_CONNECTION"
    );
    assert!(
        bench
            .sent
            .iter()
            .all(|message| message.version == Version::V1_0_1)
    );
    assert_eq!(bench.outcome(), Some(Ok(())));
}

#[test]
fn a_busy_or_mute_reader_is_named_as_such() {
    let mut busy = Bench::new();
    busy.attempt(ConnectionStatus::CLIENT_INITIATED_CONNECTION_EXISTS);
    assert_eq!(busy.outcome(), Some(Err(Error::InUse)));
    let mut mute = Bench::new();
    mute.wait(10_000);
    assert_eq!(mute.outcome(), Some(Err(Error::NoGreeting)));
}

#[test]
fn another_client_knocking_is_only_a_warning() {
    let mut bench = Bench::new().greeted();
    bench.attempt(ConnectionStatus::ANOTHER_CONNECTION_ATTEMPTED);
    bench.attempt(ConnectionStatus::CLIENT_INITIATED_CONNECTION_EXISTS);
    assert!(bench.is_reading());
    assert_eq!(
        bench.warnings(),
        [Warning::AnotherClient, Warning::AnotherClient]
    );
}

#[test]
fn keepalives_are_acknowledged_and_three_missed_end_the_link() {
    let mut bench = Bench::new().greeted().answering(|_| Answer::Ignore);
    bench.receive(0, RoAccessReport::default());
    bench.sent.clear();
    for id in 0..10 {
        bench.wait(1000);
        bench.receive(id, Keepalive::default());
    }
    assert_eq!(
        bench.sent,
        Vec::from_iter((0..10).map(|id| Message::new(id, KeepaliveAck::default())))
    );
    bench.wait(3400);
    assert!(bench.is_reading());
    bench.wait(100);
    assert_eq!(bench.error(), "nothing heard from the reader for 3s");
}

#[test]
fn a_reader_that_answers_but_sends_no_keepalives_stays_connected() {
    let refuse_settings = |request: &Message| match request.body {
        Body::SetReaderConfig(_) | Body::EnableEventsAndReports(_) => REFUSE,
        _ => Answer::Agree,
    };
    let mut bench = Bench::new().answering(refuse_settings).greeted();
    bench.wait(60_000);
    assert!(bench.is_reading());
    assert_eq!(bench.warnings().len(), 2);
}

#[test]
fn only_the_right_id_and_type_answer_a_request() {
    let mut bench = Bench::new().answering(|_| Answer::Ignore).greeted();
    let id = bench.sent[0].id;
    bench.receive(id + 1, capabilities(99));
    bench.receive(id, DeleteRoSpecResponse::default());
    bench.receive(id, RoAccessReport::default());
    assert_eq!(bench.names(), "GET_READER_CAPABILITIES");
    bench.receive(id, capabilities(99));
    bench.wait(10_000);
    assert_eq!(bench.error(), "the reader did not answer GET_READER_CONFIG");
}

#[test]
fn stale_specs_go_one_by_one_if_id_0_is_refused() {
    let bench = Bench::new().answering(|request| match &request.body {
        Body::DeleteRoSpec(delete) if delete.ro_spec_id != 9 => REFUSE,
        Body::DeleteAccessSpec(delete) if delete.access_spec_id == 0 => REFUSE,
        Body::GetRoSpecs(_) => {
            let stale = RoSpec::default().id(9).state(RoSpecState::ACTIVE);
            Answer::With(Box::new(
                GetRoSpecsResponse::default().ro_specs([stale]).into(),
            ))
        }
        Body::GetAccessSpecs(_) => {
            let stale = AccessSpec::default().id(5);
            Answer::With(Box::new(
                GetAccessSpecsResponse::default()
                    .access_specs([stale])
                    .into(),
            ))
        }
        _ => Answer::Agree,
    });
    let bench = bench.greeted();
    assert!(bench.is_reading());
    assert!(
        bench
            .names()
            .contains("GET_ROSPECS STOP_ROSPEC DISABLE_ROSPEC DELETE_ROSPEC SET_READER_CONFIG")
    );
    let was_sent = |body: Body| bench.sent.iter().any(|message| message.body == body);
    assert!(was_sent(DeleteRoSpec::default().ro_spec_id(9).into()));
    assert!(was_sent(
        DeleteAccessSpec::default().access_spec_id(5).into()
    ));
}

#[test]
fn version_1_1_is_spoken_only_to_a_reader_that_insists() {
    let insist = |request: &Message| match request.version {
        Version::V1_1 => Answer::Agree,
        _ => Answer::Refuse(StatusCode::M_UNSUPPORTED_VERSION),
    };
    let bench = Bench::new().answering(insist).greeted();
    assert!(bench.is_reading());
    assert!(bench.names().starts_with(
        "GET_READER_CAPABILITIES GET_SUPPORTED_VERSION SET_PROTOCOL_VERSION GET_READER_CAPABILITIES"
    ));
    let never = Bench::new()
        .answering(|_| Answer::Refuse(StatusCode::M_UNSUPPORTED_VERSION))
        .greeted();
    assert!(never.error().contains("status 110"));
}

#[test]
fn extensions_follow_the_maker() {
    let custom = |maker| {
        made_by(maker).greeted().antennas()[0].inventory_commands[0]
            .custom
            .clone()
    };
    let dual = impinj::InventorySearchMode::default().mode(impinj::SearchMode::DUAL_TARGET);
    let flip =
        zebra::AntennaConfig::default().query(zebra::AntennaQueryConfig::default().ab_flip(true));
    assert_eq!(custom(impinj::VENDOR), [dual.into()]);
    assert_eq!(custom(zebra::MANUFACTURER), [flip.into()]);
    assert_eq!(custom(99), []);
}

#[test]
fn refused_or_ignored_extensions_are_done_without() {
    let answers: [fn(&Message) -> Answer; 3] = [
        |request| {
            if request.body.kind() == CustomMessage::TYPE {
                REFUSE
            } else {
                Answer::Agree
            }
        },
        |request| {
            if request.body.kind() == CustomMessage::TYPE {
                Answer::Ignore
            } else {
                Answer::Agree
            }
        },
        |request| match antennas_in(request) {
            Some(antennas) if !antennas[0].inventory_commands[0].custom.is_empty() => REFUSE,
            _ => Answer::Agree,
        },
    ];
    for answer in answers {
        let mut bench = made_by(impinj::VENDOR).answering(answer).greeted();
        bench.wait(10_000);
        assert!(bench.is_reading());
        assert_eq!(bench.antennas()[0].inventory_commands[0].custom, []);
    }
}

#[test]
fn phase_and_channel_are_asked_for_and_done_without() {
    fn report(request: &Message) -> Option<&RoReportSpec> {
        match &request.body {
            Body::AddRoSpec(add) => add.ro_spec.report.as_ref(),
            _ => None,
        }
    }
    let refuse_phase = |request: &Message| match report(request) {
        Some(report) if !report.custom.is_empty() => REFUSE,
        _ => Answer::Agree,
    };
    let bench = made_by(zebra::MANUFACTURER)
        .answering(refuse_phase)
        .greeted();
    assert!(bench.is_reading());
    assert!(matches!(
        bench.warnings()[..],
        [Warning::Refused {
            what: "to report phase",
            ..
        }]
    ));
    assert_ne!(bench.antennas()[0].inventory_commands[0].custom, []);

    let refuse_channel = |request: &Message| match report(request) {
        Some(report) if report.content.channel => REFUSE,
        _ => Answer::Agree,
    };
    let bench = Bench::new().answering(refuse_channel).greeted();
    assert!(bench.is_reading());
    let last = bench.warnings().pop();
    assert!(matches!(
        last,
        Some(Warning::Refused {
            what: "to report the channel",
            ..
        })
    ));
}

#[test]
fn radio_settings_are_given_up_unless_a_power_was_asked_for() {
    let refuse_radio = |request: &Message| match antennas_in(request) {
        Some([_, ..]) => {
            let field = FieldError::default()
                .field(2)
                .code(StatusCode::A_OUT_OF_RANGE);
            let parameter = ParameterError::default()
                .parameter_type(224)
                .code(StatusCode::P_FIELD_ERROR);
            let status = LlrpStatus::default()
                .code(StatusCode::M_PARAMETER_ERROR)
                .description("no\n".into())
                .parameter_error(parameter.field_error(field));
            Answer::With(Box::new(AddRoSpecResponse::default().status(status).into()))
        }
        _ => Answer::Agree,
    };
    assert!(Bench::new().answering(refuse_radio).greeted().is_reading());
    assert_eq!(
        with_settings(|settings| settings.power_dbm = Some(20.0))
            .answering(refuse_radio)
            .greeted()
            .error(),
        "the reader refused ADD_ROSPEC: status 100 (m_parameter_error) \"no\\n\" \
         > parameter 224 (p_field_error) > field 2 (a_out_of_range)"
    );
}

#[test]
fn power_is_the_highest_on_offer_that_is_not_above_the_limit() {
    let bench = with_settings(|settings| {
        settings.power_dbm = Some(27.0);
        settings.antenna_power_dbm.insert(2, 10.0);
    });
    let bench = bench.greeted();
    let transmitter = |index| {
        Some(
            RfTransmitter::default()
                .hop_table_id(7)
                .channel_index(1)
                .power_index(index),
        )
    };
    assert_eq!(bench.antennas()[0].transmitter, transmitter(6));
    assert_eq!(bench.antennas()[1].transmitter, transmitter(0));
    let Some(Event::Started(inventory)) = bench.events.last() else {
        panic!("not started")
    };
    assert_eq!(inventory.antennas, [(1, Some(25.0)), (2, Some(10.0))]);
}

#[test]
fn an_impossible_setting_lists_what_is_possible() {
    let error = |change: fn(&mut Settings)| with_settings(change).greeted().error();
    assert!(
        error(|it| it.power_dbm = Some(9.5)).ends_with("power_dbm = 9.5; it offers 10 to 30 dBm")
    );
    assert!(error(|it| it.mode = Some(3)).ends_with("mode = 3; it offers 0, 1002"));
    assert!(error(|it| it.hop_table = Some(1)).ends_with("hop_table = 1; it offers 7"));
    assert!(error(|it| it.channel = Some(1)).ends_with("channel = 1; it offers none"));
    assert!(error(|it| it.antennas = vec![3]).ends_with("antennas = [3]; it offers 1 to 2"));
}

#[test]
fn doubtful_settings_are_warned_of() {
    let change =
        |settings: &mut Settings| (settings.session, settings.antennas) = (Session::S2, vec![2, 5]);
    let plain = with_settings(change).greeted();
    assert_eq!(
        plain.warnings(),
        [
            Warning::NoSuchAntenna(5),
            Warning::TagsFallSilent(Session::S2)
        ]
    );
    let dual_target = Bench {
        capabilities: capabilities(impinj::VENDOR),
        ..with_settings(change)
    }
    .greeted();
    assert_eq!(dual_target.warnings(), [Warning::NoSuchAntenna(5)]);
}

#[test]
fn a_ro_spec_is_started_again_if_it_ends_or_is_not_heard_to_start() {
    let starts_after = |changes: &[SpecChange]| {
        let mut bench = Bench::new().greeted();
        for &change in changes {
            let event = RoSpecEvent::default()
                .event(change)
                .ro_spec_id(plan::RO_SPEC_ID);
            bench.notify(ReaderEventNotificationData::default().ro_spec(event));
        }
        bench.wait(1000);
        bench.receive(0, RoAccessReport::default());
        bench.wait(60_000);
        assert!(bench.is_reading());
        bench.names().matches("START_ROSPEC").count()
    };
    assert_eq!(starts_after(&[SpecChange::STARTED]), 1);
    assert_eq!(starts_after(&[SpecChange::ENDED, SpecChange::STARTED]), 1);
    assert_eq!(starts_after(&[SpecChange::STARTED, SpecChange::ENDED]), 2);
    assert_eq!(starts_after(&[]), 2);
}

#[test]
fn a_refused_output_is_a_warning() {
    let mut bench = Bench::new().greeted().answering(|_| REFUSE);
    bench.client.set_output(9, true, bench.now);
    bench.settle();
    assert!(bench.is_reading());
    assert!(matches!(
        bench.warnings()[..],
        [Warning::OutputRefused { port: 9, .. }]
    ));
}

#[test]
fn a_frequency_keeps_the_power_that_was_there_or_is_refused() {
    let hopping = || with_settings(|settings| settings.hop_table = Some(7));
    assert_eq!(
        hopping().greeted().outcome(),
        Some(Err(Error::PowerUnknown(1)))
    );

    let mut bench = hopping();
    let weak = RfTransmitter::default().hop_table_id(7).power_index(2);
    bench.config.antenna_configurations =
        vec![AntennaConfiguration::default().transmitter(weak.clone())];
    assert_eq!(bench.greeted().antennas()[1].transmitter, Some(weak));
}

#[test]
fn every_channel_of_a_list_must_be_on_offer() {
    let mut bench = with_settings(|it| (it.channels, it.power_dbm) = (vec![1, 3], Some(20.0)));
    let band = bench
        .capabilities
        .regulatory
        .as_mut()
        .unwrap()
        .uhf_band
        .as_mut()
        .unwrap();
    let fixed = FixedFrequencyTable::default().frequencies_khz(vec![865_700, 866_300]);
    band.frequencies = Some(FrequencyInformation::default().fixed(fixed));
    assert!(
        bench
            .greeted()
            .error()
            .ends_with("channel = 3; it offers 1, 2")
    );
}

#[test]
fn a_triggered_reader_is_started_only_if_its_input_is_on_already() {
    for (state, starts) in [(GpiState::LOW, 0), (GpiState::HIGH, 1)] {
        let mut bench = with_settings(|it| it.trigger = Some(Trigger::new(2, true)));
        bench.config.inputs = vec![
            GpiPortCurrentState::default()
                .port(2)
                .enabled(true)
                .state(state),
        ];
        let mut bench = bench.greeted();
        let ended = RoSpecEvent::default()
            .event(SpecChange::ENDED)
            .ro_spec_id(plan::RO_SPEC_ID);
        bench.notify(ReaderEventNotificationData::default().ro_spec(ended));
        bench.wait(60_000);
        assert!(bench.is_reading());
        assert_eq!(bench.names().matches("START_ROSPEC").count(), starts);
    }
}
