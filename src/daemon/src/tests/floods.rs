//! One input that makes too many records to hold, or that kills the daemon.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;

const START: Time = Time::from_millis(1_772_438_400_000);

/// See [`die_of_poison`].
pub const POISONED: Time = Time::from_micros(1_772_438_400_000_777);

const WAVES: &str =
    "rule = [{ name = 'r', when = 'seq(event(ordered, order), event(wave))', within = '1h' }]";

fn tick(seconds: i64) -> Arrival {
    Arrival {
        at: START + Span::from_secs(seconds),
        input: Input::Tick,
    }
}

#[test]
fn a_crash_amid_the_records_of_one_instant_loses_and_repeats_none() {
    let (site, folder) = (Site::of(WAVES), tempfile::tempdir().unwrap());
    let order = |number: u32| event(START, "ordered", &[("order", &number.to_string())]);
    let mut history = Vec::from_iter((0..100).map(order));
    history.push(event(tick(1).at, "wave", &[("note", &"x".repeat(10_000))]));
    let mut durable = open(&site, &folder);
    feed(&mut durable, &history);
    commit(&mut durable);

    let mut crashes = Vec::new();
    durable.handle(tick(9), &mut Outcome::default(), &mut |part| {
        assert!(part.records.len() < 10);
        crashes.push(image(&folder));
    });
    assert!(crashes.len() > 10);
    history.push(tick(9));
    for crash in crashes {
        let folder = folder_of(crash);
        let mut durable = open(&site, &folder);
        commit(&mut durable);
        let folder = folder_of(image(&folder));
        assert!(deliver(&open(&site, &folder), usize::MAX) == uninterrupted(&site, &history));
    }
}

#[test]
fn an_input_that_kills_every_start_is_set_aside_and_shown() {
    let (site, folder) = (Site::of(WAVES), tempfile::tempdir().unwrap());
    let mut durable = open(&site, &folder);
    feed(
        &mut durable,
        &[event(tick(-9).at, "ordered", &[("order", "1")])],
    );
    feed(&mut durable, &[event(POISONED, "wave", &[])]);
    commit(&mut durable);
    drop(durable);

    let start = || {
        let mut durable = open(&site, &folder);
        feed(&mut durable, &[tick(9)]);
        durable
    };
    let starts =
        (1..=5).find_map(|starts| Some((starts, catch_unwind(AssertUnwindSafe(start)).ok()?)));
    let (starts, mut durable) = starts.unwrap();
    assert_eq!(starts, 3, "two deaths at one step are needed");
    assert!(troubles(&durable)[0].contains("1 outside events were set aside"));
    let kept = fs::read_to_string(folder.path().join("set-aside.jsonl")).unwrap();
    assert!(kept.starts_with(r#"{"event":"wave""#), "{kept}");

    feed(&mut durable, &[event(tick(10).at, "wave", &[]), tick(20)]);
    commit(&mut durable);
    assert_eq!(
        deliver(&durable, usize::MAX).len(),
        1,
        "the order was still waiting"
    );
}
