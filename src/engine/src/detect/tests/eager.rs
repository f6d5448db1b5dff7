//! When provisional records come, and how they are resolved.

use std::collections::BTreeSet;

use tagwarden_model::Status::{self, Confirmed, Provisional, Retracted};
use tagwarden_model::preload::SMALL_TABLE;
use tagwarden_model::{Read, Rssi};

use super::*;

fn eager(when: &str) -> String {
    format!("[[rule]]\nname = 'r'\nwhen = '{when}'\nwithin = '10s'\nemit = 'eager'\n")
}

fn statuses(records: &[(Id, Detection)]) -> Vec<Status> {
    records
        .iter()
        .map(|(_, detection)| detection.status)
        .collect()
}

#[test]
fn a_match_is_announced_when_its_last_part_arrives_whichever_that_is() {
    let mut trial = Trial::of(&eager("seq(event(a, x), event(b, x), event(c, x))"));
    assert_eq!(trial.send(at("1s"), "event(b, x = 1)"), []);
    assert_eq!(trial.send(at("1500ms"), "event(c, x = 1)"), []);
    let announced = trial.send_delayed(at("0s"), at("2s"), "event(a, x = 1)");
    assert_eq!(statuses(&announced), [Provisional]);

    let settled = trial.end();
    assert_eq!(statuses(&settled), [Confirmed]);
    assert_eq!(settled[0].1.confirms, Some(announced[0].0));
}

#[test]
fn a_timer_is_announced_on_time_and_retracted_if_a_delayed_event_spoils_it() {
    let mut trial = Trial::of(&eager("not(event(a), event(b), 5s)"));
    trial.send(at("0s"), "event(a)");
    assert_eq!(trial.give(at("5s"), Input::Tick), []);
    assert_eq!(trial.0.deadline(), Some(at("5s 1us")));
    let announced = trial.give(at("5s 1us"), Input::Tick);
    assert_eq!(statuses(&announced), [Provisional]);

    trial.send_delayed(at("4500ms"), at("6s"), "event(b)");
    let resolved = trial.give(at("10s"), Input::Tick);
    assert_eq!(statuses(&resolved), [Retracted]);
    assert_eq!(resolved[0].0, announced[0].0);
}

#[test]
fn stopping_leaves_no_provisional_record_unresolved() {
    let mut trial = Trial::of(&eager("not(1s, event(b), event(c))"));
    assert_eq!(statuses(&trial.send(at("1s"), "event(c)")), [Provisional]);
    trial.send_delayed(at("500ms"), at("1100ms"), "event(b)");
    assert_eq!(
        statuses(&trial.give(at("1200ms"), Input::Stop)),
        [Retracted]
    );
}

#[test]
fn a_hot_key_in_disorder_still_has_every_match_announced_whenever_ticks_come() {
    let run = |ticks: bool| {
        let mut trial = Trial::of(&eager("seq(event(a), event(b))"));
        let mut random = fastrand::Rng::with_seed(1);
        let mut records = Vec::new();
        for arrival in (0..600).map(|count| ORIGIN + Span::from_millis(count * 5)) {
            while let Some(deadline) = trial
                .0
                .deadline()
                .filter(|&deadline| ticks && deadline < arrival)
            {
                records.extend(trial.give(deadline, Input::Tick));
            }
            let time = arrival - Span::from_millis(random.i64(0..4) * 5);
            records.extend(trial.send_delayed(
                time,
                arrival,
                if random.bool() {
                    "event(a)"
                } else {
                    "event(b)"
                },
            ));
        }
        records.extend(trial.give(at("1m"), Input::Tick));
        records
    };
    let records = run(false);
    let confirmed: Vec<_> = records
        .iter()
        .filter(|(_, detection)| detection.status == Confirmed)
        .collect();
    assert!(
        confirmed.len() > 200
            && confirmed
                .iter()
                .all(|(_, detection)| detection.confirms.is_some())
    );
    assert_eq!(run(true), records);
}

#[test]
fn reads_give_provisional_records_without_waiting_for_order_correction() {
    let site = "[ordering]\nmax_lateness = '30s'\n[[reader]]\nname = 'r'\naddress = 'r.example'\n[[place]]\nname = 'room'\nantennas = ['r:1']\n";
    let mut trial = Trial::of(&(site.to_owned() + &eager("inside(tag, room)")));
    let mut announced = Vec::new();
    for time in (0..50).map(|count| ORIGIN + Span::from_millis(count * 100)) {
        let reads = vec![Read::single(
            time,
            tag("case-1").unwrap(),
            1,
            Some(Rssi::from_dbm(-50.0)),
        )];
        announced.extend(trial.give(
            time,
            Input::Reads {
                reader: "r".into(),
                reads,
            },
        ));
    }
    assert_eq!(statuses(&announced), [Provisional]);
    assert_eq!(
        trial
            .end()
            .iter()
            .map(|(_, detection)| detection.confirms)
            .collect::<Vec<_>>(),
        [Some(announced[0].0)]
    );
}

#[test]
fn more_keys_than_the_cache_holds_are_each_confirmed_whether_or_not_they_are_preloaded() {
    let keys = 2 * SMALL_TABLE;
    let arrival = |(count, name): (usize, &str)| {
        let at = ORIGIN + Span::from_millis(count as i64);
        // Each `a` arrives after its `b`.
        let (time, event) = match name {
            "a" => (
                ORIGIN + Span::from_millis(900),
                format!("event(a, x = {})", count % keys),
            ),
            "b" => (
                at + Span::from_secs(1),
                format!("event(b, x = {})", count % keys),
            ),
            _ => (at, "event(a)".to_owned()),
        };
        let input = Input::Event(Event::exact(time, fact(&event)).into());
        Arrival { at, input }
    };
    let names = ["b", "a", "keyless"].map(|it| [it].repeat(keys)).concat();
    let arrivals = Vec::from_iter(names.into_iter().enumerate().map(arrival));
    let run = |preloads: bool| {
        let mut trial = Trial::of(&eager("seq(event(a, x), event(b, x))"));
        let mut records = Vec::new();
        for batch in arrivals.chunks(100) {
            if preloads {
                trial.0.preload(batch);
            }
            records.extend(
                batch
                    .iter()
                    .flat_map(|it| trial.give(it.at, it.input.clone())),
            );
        }
        records.extend(trial.end());
        records
    };
    let records = run(true);
    let announced = records.iter().filter(|it| it.1.status == Provisional);
    let announced = BTreeSet::from_iter(announced.map(|it| it.0));
    let confirmed = BTreeSet::from_iter(records.iter().filter_map(|it| it.1.confirms));
    assert_eq!((announced.len(), records.len()), (keys, 2 * keys));
    assert_eq!(confirmed, announced);
    assert_eq!(run(false), records);
}
