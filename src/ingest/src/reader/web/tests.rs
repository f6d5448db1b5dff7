use serde_json::{Value, json};
use tagwarden_engine::Input;
use tagwarden_model::{Signal, Span, Time};
use tagwarden_site::Site;

use super::Tally;
use super::translate::Translator;
use crate::vendor::{self, Batch};

const START: Time = Time::from_millis(1_772_438_400_000);

fn at(seconds: f64) -> Time {
    START + Span::from_secs_f64(seconds)
}

fn translator(protocol: &str, resumed_from: Option<Time>) -> Translator {
    let site = Site::of(&format!(
        "reader = [{{ name = 'r', protocol = '{protocol}', inputs = {{ beam = 2 }} }}]\n\
         portal = [{{ name = 'door', inner = ['r:1'], outer = ['r:2'] }}]\nplace = [{{ name = 'bay', antennas = ['r:3'] }}]"
    ));
    Translator::new(site.readers[0].clone(), site, resumed_from, START)
}

/// A Zebra's reads of numbered tags, each with what its clock showed.
fn zebra(reads: impl IntoIterator<Item = (u16, f64)>) -> Batch {
    let event = |(tag, shown)| {
        let data = json!({"idHex": format!("{tag:04x}"), "antenna": 1, "peakRssi": -50});
        json!({"type": "CUSTOM", "timestamp": at(shown).to_string(), "data": data})
    };
    let body = Value::from_iter(reads.into_iter().map(event)).to_string();
    vendor::zebra::batch(body.as_bytes()).unwrap()
}

fn take(translator: &mut Translator, batch: Batch, arrival: f64) -> (Tally, Vec<Input>) {
    let mut inputs = Vec::new();
    (translator.batch(batch, at(arrival), &mut inputs), inputs)
}

/// The seconds that the reads of a batch are given.
fn times(translator: &mut Translator, batch: Batch, arrival: f64) -> Vec<f64> {
    let inputs = take(translator, batch, arrival).1.into_iter();
    let reads = inputs.flat_map(|input| match input {
        Input::Reads { reads, .. } => reads,
        _ => Vec::new(),
    });
    let seconds = reads.map(|read| ((read.time - START).secs_f64() * 10.0).round() / 10.0);
    seconds.collect()
}

#[test]
fn a_wrong_clock_is_corrected_from_the_first_batch() {
    for error in [3600.0, 5.0, -3600.0, -8e8] {
        let batch = zebra([(1, 9.0 + error), (2, 10.0 + error)]);
        let times = times(&mut translator("zebra-iotc", None), batch, 10.0);
        assert_eq!(times, [9.0, 10.0], "{error}");
    }
}

#[test]
fn a_clock_that_is_a_little_slow_is_corrected_once_it_holds_steady() {
    let mut reader = translator("zebra-iotc", None);
    let mut send = |now: f64| times(&mut reader, zebra([(1, now - 30.0)]), now)[0];
    let given = Vec::from_iter((0..10).map(|step| send(f64::from(step) / 5.0)));
    assert_eq!((given[0], given[9]), (-30.0, 1.8));
}

#[test]
fn a_backlog_keeps_its_times_after_a_restart_even_at_the_pace_that_it_was_made() {
    let mut reader = translator("zebra-iotc", Some(at(-7200.0)));
    for second in (0..8).map(f64::from) {
        let made = second - 3600.0;
        assert_eq!(times(&mut reader, zebra([(1, made)]), second), [made]);
        assert!(reader.is_behind(at(second)));
    }
    assert_eq!(times(&mut reader, zebra([(1, 8.0)]), 8.0), [8.0]);
    assert!(!reader.is_behind(at(8.0)));
}

#[test]
fn one_wild_timestamp_does_not_move_the_others() {
    let mut reader = translator("zebra-iotc", None);
    assert_eq!(
        times(&mut reader, zebra([(1, 1.0), (2, 9e8)]), 2.0),
        [1.0, 2.0]
    );
    assert_eq!(times(&mut reader, zebra([(1, 59.0)]), 60.0), [59.0]);
}

#[test]
fn a_clock_that_is_set_far_back_is_followed_in_the_middle_of_a_batch() {
    let mut reader = translator("zebra-iotc", None);
    assert_eq!(times(&mut reader, zebra([(1, 1.0)]), 1.0), [1.0]);
    let batch = zebra([(1, 2.0), (1, 2.5 - 3600.0), (1, 3.0 - 3600.0)]);
    assert_eq!(times(&mut reader, batch, 3.0), [2.0, 2.5, 3.0]);
    // However long an outage, its backlog is no older than the last read before it.
    assert_eq!(
        times(&mut reader, zebra([(1, 4.0 - 3600.0)]), 9000.0),
        [4.0]
    );
}

#[test]
fn steady_heartbeats_show_a_step_and_one_that_was_held_up_does_not() {
    for (beats, expected) in [(3595..3600, 3600.0), (3599..3600, 1.0)] {
        let mut reader = translator("impinj-iot", Some(START));
        for second in beats {
            take(&mut reader, Batch::default(), second.into());
        }
        assert_eq!(times(&mut reader, zebra([(1, 1.0)]), 3600.0), [expected]);
    }
}

#[test]
fn events_that_come_again_count_once_however_they_are_grouped() {
    let mut reader = translator("zebra-iotc", None);
    assert_eq!(
        times(&mut reader, zebra([(1, 1.0), (1, 1.0)]), 1.0).len(),
        2
    );
    let (tally, _) = take(&mut reader, zebra([(1, 1.0), (1, 1.0), (2, 2.0)]), 2.0);
    assert_eq!((tally.accepted, tally.duplicates), (1, 2));
}

#[test]
fn a_new_stream_gives_only_what_the_last_run_missed() {
    let mut reader = translator("zebra-iotc", Some(at(-20.0)));
    reader.set_clock(at(3600.1), Span::ZERO, at(0.1));
    reader.expect_replay(at(0.1));
    let buffer = zebra([(1, 3570.0), (2, 3590.0)]);
    assert_eq!(times(&mut reader, buffer, 0.2), [-10.0]);
}

#[test]
fn a_zebra_that_reports_each_tag_once_is_told_of_until_it_repeats() {
    let mut reader = translator("zebra-iotc", None);
    take(&mut reader, zebra((0..13).map(|tag| (tag, 1.0))), 1.0);
    assert_eq!(reader.advice(at(2.0)), None);
    assert!(reader.advice(at(5.0)).unwrap().contains("reportFilter"));
    take(&mut reader, zebra([(1, 6.0), (1, 6.1)]), 6.1);
    assert_eq!(reader.advice(at(20.0)), None);
}

#[test]
fn only_antennas_with_duties_are_missed_and_not_while_they_read() {
    let mut reader = translator("zebra-iotc", None);
    take(&mut reader, zebra([(1, 1.0)]), 1.0);
    let mut inputs = Vec::new();
    reader.survey(&[(1, false), (2, false), (8, false)], at(2.0), &mut inputs);
    let (reader, signal) = ("r".into(), Signal::AntennaDown { antenna: 2 });
    assert_eq!(inputs, [Input::Link { reader, signal }]);
}

#[test]
fn places_and_inputs_are_known_by_the_sites_names() {
    let body = br#"{"epc":"3074","place":"bay"} {"epc":"3074","place":"bey"}
        {"event":"gpi","input":"beam","level":"high"}"#;
    let batch = vendor::json::batch(body).unwrap();
    let (tally, inputs) = take(&mut translator("json", None), batch, 1.0);
    assert!(tally.faults.causes[0].starts_with("event 2: there is no place `bey`"));
    assert!(matches!(
        &inputs[..],
        [Input::Placed { place, reads, .. }, Input::Gpi { port: 2, .. }]
            if place == "bay" && reads[0].time == at(1.0)
    ));
}

#[test]
fn put_aways_keep_their_own_times_whatever_came_before() {
    let mut translator = translator("json", None);
    let sent = [(61.0, 1.0), (7.0, 7.0)].into_iter();
    let backlog = (0..6).map(|nth| (f64::from(nth) * 0.3 - 100.0, f64::from(nth) * 0.3 + 20.0));
    for (time, arrival) in sent.chain(backlog) {
        let body = format!(r#"{{"epc":"3074","place":"bay","time":"{}"}}"#, at(time));
        let batch = vendor::json::batch(body.as_bytes()).unwrap();
        let (_, inputs) = take(&mut translator, batch, arrival);
        assert!(
            matches!(&inputs[..], [Input::Placed { reads, .. }] if reads[0].time == at(time.min(arrival))),
            "{time}: {inputs:?}"
        );
    }
}

#[test]
fn a_put_away_is_not_lost_to_a_reused_id_a_barcode_or_broken_lines() {
    let line = |epc: &str| format!("{{\"epc\":\"{epc}\",\"place\":\"bay\",\"id\":1}}\n");
    let broken = "{\"epc\":\"3074\",\"rssi\":NaN}\n".repeat(60);
    let body = [
        line("3074"),
        broken,
        line("006141411234567890"),
        line("3075"),
    ]
    .concat();
    let mut translator = translator("json", None);
    let (tally, inputs) = take(
        &mut translator,
        vendor::json::batch(body.as_bytes()).unwrap(),
        1.0,
    );
    assert_eq!(tally.faults.count, 61);
    assert!(
        matches!(&inputs[..], [Input::Placed { reads, .. }] if reads.len() == 2),
        "{inputs:?}"
    );
    let (_, inputs) = take(
        &mut translator,
        vendor::json::batch(line("3076").as_bytes()).unwrap(),
        2.0,
    );
    assert_eq!(inputs.len(), 1);
}
