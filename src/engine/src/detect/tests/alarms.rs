//! What the random cases cannot reach: readers, reloads, downtime and the shape of the graph.

use serde_json::{Value, json};
use tagwarden_model::{Read, Rssi, Signal};

use super::*;
use crate::detect::Graph;
use crate::pipeline::Rig;

const HOUR: i64 = 3_600_000;

const SITE: &str = "
    reader = [{ name = 'a', address = 'a.example' }, { name = 'b', address = 'b.example' }, { name = 'c', address = 'c.example', outputs = { lamp = 1 } }]
    class = [{ name = 'pallet', epc = ['31'] }]
    place = [{ name = 'hall' }, { name = 'lane', parent = 'hall', antennas = ['a:1'], leave_after = '10s' }]
    schedule = [{ name = 'night', from = '22:00', to = '06:00' }]
";

fn site(when: &str, more: &str) -> String {
    format!("{SITE}[[rule]]\nname = 'r'\nwhen = '{when}'\n{more}\n")
}

fn found(rig: &Rig, status: &str, field: &str) -> Vec<Value> {
    let all = rig.records("detection").into_iter();
    all.filter(|it| it["status"] == status)
        .map(|it| it[field].clone())
        .collect()
}

/// Reads so many pallets, ten times a second, in these seconds.
fn read(rig: &mut Rig, seconds: std::ops::Range<i64>, pallets: u32) {
    for at in (seconds.start * 1000..seconds.end * 1000).step_by(100) {
        let tags = (1..=pallets).map(|number| tag(&format!("pallet-{number}")).unwrap());
        let reads = tags.map(|epc| Read::single(Time::from_millis(at), epc, 1, Some(Rssi(-5000))));
        rig.input(
            at,
            Input::Reads {
                reader: "a".into(),
                reads: reads.collect(),
            },
        );
    }
}

#[test]
fn a_count_follows_the_reads_in_both_paths_and_includes_the_places_within() {
    let when = "or(above(pallet, hall, 2), below(pallet, hall, 1))";
    let mut rig = Rig::new(&site(
        when,
        "emit = 'eager'\nmessage = '{previous} to {count}'",
    ));
    read(&mut rig, 0..4, 2);
    read(&mut rig, 4..8, 3);
    rig.input(100_000, Input::Tick);
    for status in ["provisional", "confirmed"] {
        let messages = found(&rig, status, "message");
        assert!(
            messages.len() == 2 && messages[0] == "2 to 3",
            "{messages:?}"
        );
        assert!(
            messages[1].as_str().unwrap().ends_with("to 0"),
            "{messages:?}"
        );
    }
    assert!(rig.records("event").iter().all(|it| it["event"] != "count"));
}

#[test]
fn a_count_that_a_reload_adds_knows_what_was_there_before() {
    let mut rig = Rig::new(SITE);
    read(&mut rig, 0..8, 2);
    rig.reload(
        8000,
        &site(
            "above(pallet, lane, 2)",
            "emit = 'eager'\nmessage = '{count}'",
        ),
    );
    read(&mut rig, 8..16, 3);
    assert_eq!(found(&rig, "provisional", "message"), ["3"]);
    assert_eq!(found(&rig, "confirmed", "message"), ["3"]);
}

#[test]
fn a_lamp_is_lit_until_every_dead_reader_is_back() {
    let set =
        "emit = 'eager'\nset = { output = 'lamp', until = 'back' }\nmessage = '{reader}: {reason}'";
    let back = "[[rule]]\nname = 'back'\nwhen = 'health(reader, up)'\nemit = 'eager'";
    let mut rig = Rig::new(&(site("health(reader, down)", set) + back));
    let down = |reason: &str| Signal::Down {
        reason: reason.into(),
    };
    let signals = [
        ("a", down("reset")),
        ("a", down("refused")),
        ("b", down("timeout")),
        ("a", Signal::Up),
        ("b", Signal::Up),
    ];
    for ((reader, signal), at) in signals.into_iter().zip((0..).step_by(10_000)) {
        rig.input(
            at,
            Input::Link {
                reader: reader.into(),
                signal,
            },
        );
    }
    rig.input(100_000, Input::Tick);
    let orders = rig.outcome.outputs.iter().zip(&rig.order_times);
    assert_eq!(
        Vec::from_iter(orders.map(|(order, at)| (at.micros() / 1000, order.on))),
        [(0, true), (40_000, false)]
    );
    let mut messages = found(&rig, "confirmed", "message");
    messages.retain(Value::is_string);
    assert_eq!(messages, ["a: reset", "b: timeout"]);
}

#[test]
fn a_dead_reader_that_is_removed_counts_as_back() {
    let site = site("health(reader, up)", "");
    let mut rig = Rig::new(&site);
    let signal = Signal::Down {
        reason: "refused".into(),
    };
    rig.input(
        0,
        Input::Link {
            reader: "b".into(),
            signal,
        },
    );
    rig.reload(9000, &site.replace("'b'", "'new'"));
    rig.input(20_000, Input::Tick);
    assert_eq!(
        found(&rig, "confirmed", "bindings"),
        [json!({"reader": "b"})]
    );
}

#[test]
fn a_rule_that_becomes_eager_knows_the_open_states_and_one_that_drops_some_says_so() {
    let when = "while(event(hold, n), event(go, n), event(release, n))";
    let mut rig = Rig::new(&site(when, "max_waiting = 3"));
    for n in 0..4 {
        rig.send(n, &json!({"event": "hold", "n": n}));
    }
    rig.send(HOUR, &json!({"event": "release", "n": 1}));
    rig.reload(HOUR + 1, &site(when, "max_waiting = 3\nemit = 'eager'"));
    for n in 1..3 {
        rig.send(2 * HOUR, &json!({"event": "go", "n": n}));
    }
    rig.input(3 * HOUR, Input::Tick);
    assert_eq!(found(&rig, "provisional", "bindings"), [json!({"n": "2"})]);
    assert_eq!(found(&rig, "confirmed", "capped"), [true]);
}

#[test]
fn a_schedules_events_outlast_downtime_and_follow_a_reload() {
    let site = site("schedule(night, start)", "");
    let mut rig = Rig::new(&site);
    rig.input(0, Input::Start);
    // The rig's second engine gets no ticks, just as a daemon that is down.
    rig.input(50 * HOUR, Input::Start);
    rig.reload(51 * HOUR, &site.replace("22:00", "20:30"));
    rig.input(72 * HOUR, Input::Tick);
    assert_eq!(
        found(&rig, "confirmed", "end"),
        ["01T22:00", "02T22:00", "03T20:30"].map(|it| json!(format!("1970-01-{it}:00.000Z")))
    );
}

#[test]
fn a_hold_and_a_cooldown_outlast_a_reload_and_need_no_ticks() {
    let site = |cooldown| {
        let more = format!("emit = 'eager'\ncooldown = '{cooldown}'");
        site(
            "while(event(hold, n), event(go, n), event(release, n))",
            &more,
        )
    };
    let mut rig = Rig::new(&site("1h").replace("schedule =", "#"));
    rig.send(0, &json!({"event": "hold", "n": 1}));
    rig.input(HOUR, Input::Tick);
    assert_eq!(rig.engine.deadline(), None);
    let go = json!({"event": "go", "n": 1});
    rig.send(1000 * HOUR, &go);
    rig.reload(1000 * HOUR + 60_000, &site("3h"));
    for hours in [1002, 1003] {
        rig.send(hours * HOUR, &go);
    }
    rig.input(1004 * HOUR, Input::End);
    let ends = ["16", "19"].map(|hour| json!(format!("1970-02-11T{hour}:00:00.000Z")));
    assert_eq!(found(&rig, "provisional", "end"), ends);
    assert_eq!(found(&rig, "confirmed", "end"), ends);
    assert_eq!(rig.engine.detector().counts()[0].suppressed, 1);
}

#[test]
fn a_message_takes_a_field_from_the_event_that_was_tested_for_it() {
    let when = "seq(event(weighed, kg > 10), or(event(a), event(b, lot != \"x\")))";
    let mut rig = Rig::new(&site(when, "within = '1m'\nmessage = '{KG} kg of {lot}'"));
    rig.send(0, &json!({"event": "weighed", "kg": "11.50"}));
    rig.send(1, &json!({"event": "a", "kg": 3, "lot": "y"}));
    rig.input(2, Input::End);
    assert_eq!(found(&rig, "confirmed", "message"), ["11.50 kg of ?"]);
}

#[test]
fn rules_that_differ_only_in_a_threshold_share_their_other_work() {
    let rule = |limit: u32| {
        format!(
            "[[rule]]\nname = 'r{limit}'\nwithin = '1m'\nduring = 'night'\ncooldown = '{limit}s'\n\
             when = 'seq(event(a, x), event(b, x), or(event(c, x, kg > {limit}), above(pallet, lane, {limit})))'\n"
        )
    };
    let site = Site::of(&(SITE.to_owned() + &String::from_iter((1..=50).map(rule))));
    let nodes = Graph::new(&site, &site.rules).describe().nodes;
    let shared = Vec::from_iter(
        nodes
            .iter()
            .filter(|it| it.uses > 1)
            .map(|it| (it.label.as_str(), it.uses)),
    );
    assert_eq!(shared, [("seq(#1, #2) within 1m, sequence", 50)]);
    assert_eq!(site.counted.len(), 1);
}
