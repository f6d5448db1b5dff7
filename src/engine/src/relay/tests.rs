//! Edges and detectors on a virtual clock, joined by the JSON that a broker would carry.

use serde_json::{Value, json};
use tagwarden_epc::Epc;
use tagwarden_model::json::ToJson;
use tagwarden_model::{
    Body, Chip, Confidence, Contents, Direction, Duplicate, Encoded, Event, Excerpt, Fact, Id,
    Judgement, Level, Memory, Read, Record, Relation, Relay, Signal, Spot, Time, Words,
};

use super::parse;
use crate::Input;
use crate::pipeline::Rig;

const RULES: &str = r#"
[[rule]]
name = "moved"
when = "seq(near(tag, north), near(tag, south))"
within = "1m"

[[rule]]
name = "unconfirmed"
when = "not(near(tag, north), event(received, tag), 5s)"
within = "5s"

[[rule]]
name = "never-came"
when = "not(near(tag, north), near(tag, south), 5s)"
within = "5s"
emit = "eager"

[[rule]]
name = "any-two"
when = "seq(event(received), event(received))"
within = "1m"
"#;

fn zone(name: &str) -> String {
    format!(
        "[[reader]]\nname = '{name}'\naddress = '{name}.example'\n[[place]]\nname = '{name}'\nantennas = ['{name}:1']\n"
    )
}

fn edge(name: &str) -> Rig {
    Rig::new(&format!(
        "[site]\nname = '{name}'\n[[output]]\nurl = 'nats://hub.example/relays'\nrecords = ['relay']\n{}",
        zone(name)
    ))
}

fn detector_site(keys: &str) -> String {
    format!(
        "place = [{{ name = 'north' }}, {{ name = 'south' }}]\n[detector]\nedges = ['north', 'south']\nwait = '20s'\n{keys}\n{RULES}"
    )
}

fn tag(serial: i64) -> Epc {
    format!("3054257BF7194E40{serial:08X}").parse().unwrap()
}

/// What reaches a site each second: a new tag in the north, of which two in three are seen in the
/// south and confirmed three seconds later.
fn happenings(site: &str, second: i64) -> Vec<Input> {
    let serial = if site == "north" { second } else { second - 3 };
    if !(0..9).contains(&serial) || (site == "south" && serial % 3 == 0) {
        return Vec::new();
    }
    let reads = (0..5).map(|read| {
        Read::single(
            Time::from_millis(second * 1000 - 500 + read * 100),
            tag(serial),
            1,
            None,
        )
    });
    let receipt = Rig::event(
        second * 1000,
        &json!({"event": "received", "tag": tag(serial).uri()}),
    );
    let reads = Input::Reads {
        reader: site.into(),
        reads: reads.collect(),
    };
    std::iter::once(reads)
        .chain((site == "south").then_some(Input::Event(receipt.into())))
        .collect()
}

fn take_relays(edge: &mut Rig, taken: &mut usize) -> Vec<Input> {
    let all = edge.records("relay");
    let new = all[std::mem::replace(taken, all.len())..].iter();
    new.map(|relay| Input::Relay(parse(relay.to_string().as_bytes()).unwrap().unwrap().into()))
        .collect()
}

/// Runs both edges for 50 s. `carry` gets the south's relays of each second, and returns those
/// that reach the detectors then.
fn run(detectors: &mut [Rig], mut carry: impl FnMut(i64, Vec<Input>) -> Vec<Input>) {
    let mut edges = ["north", "south"].map(|name| (name, edge(name), 0));
    for second in 0..50 {
        for (name, edge, taken) in &mut edges {
            for input in happenings(name, second).into_iter().chain([Input::Mark]) {
                edge.input(second * 1000, input);
            }
            let relays = take_relays(edge, taken);
            for relay in if *name == "south" {
                carry(second, relays)
            } else {
                relays
            } {
                detectors
                    .iter_mut()
                    .for_each(|detector| detector.input(second * 1000, relay.clone()));
            }
        }
    }
}

fn confirmed(rigs: &[Rig]) -> Vec<Value> {
    let mut records: Vec<Value> = rigs
        .iter()
        .flat_map(|rig| rig.records("detection"))
        .filter(|record| record["status"] == "confirmed")
        .collect();
    records
        .iter_mut()
        .for_each(|record| drop(record.as_object_mut().unwrap().shift_remove("confirms")));
    records.sort_by_key(|record| record["id"].to_string());
    records
}

fn of_one_daemon() -> Vec<Value> {
    let mut daemon = Rig::new(&(zone("north") + &zone("south") + RULES));
    for second in 0..50 {
        for input in happenings("north", second)
            .into_iter()
            .chain(happenings("south", second))
            .chain([Input::Tick])
        {
            daemon.input(second * 1000, input);
        }
    }
    confirmed(&[daemon])
}

fn held_back(during: std::ops::Range<i64>) -> impl FnMut(i64, Vec<Input>) -> Vec<Input> {
    let mut backlog = Vec::new();
    move |second, relays| {
        backlog.extend(relays);
        if during.contains(&second) {
            Vec::new()
        } else {
            std::mem::take(&mut backlog)
        }
    }
}

#[test]
fn two_detectors_share_the_detections_of_one_daemon_though_an_edge_is_cut_off_and_repeats_itself() {
    let mut detectors = [1, 2].map(|number| {
        Rig::new(&detector_site(&format!(
            "partition = {number}\npartitions = 2"
        )))
    });
    let mut delay = held_back(4..18);
    run(&mut detectors, |second, relays| {
        let arriving = delay(second, relays);
        [arriving.clone(), arriving].concat()
    });
    let expected = of_one_daemon();
    assert!(
        ["moved", "unconfirmed", "never-came", "any-two"]
            .iter()
            .all(|rule| expected.iter().any(|record| record["rule"] == *rule))
    );
    assert_eq!(confirmed(&detectors), expected);
    assert!(
        detectors
            .iter()
            .all(|detector| !detector.records("detection").is_empty()
                && detector.records("late").is_empty())
    );
}

#[test]
fn past_the_wait_time_goes_on_and_absence_is_uncertain() {
    let mut detectors = [Rig::new(&detector_site(""))];
    run(&mut detectors, held_back(2..45));
    let absences: Vec<Value> = confirmed(&detectors)
        .into_iter()
        .filter(|record| record["rule"] == "unconfirmed")
        .collect();
    assert!(absences.len() == 9 && absences.iter().all(|record| record["uncertain"] == true));
    assert!(detectors[0].records("late").len() >= 12);
}

#[test]
fn a_lost_relay_is_reported_and_casts_doubt() {
    let mut detectors = [Rig::new(&detector_site(""))];
    run(&mut detectors, |second, relays| {
        if second == 7 { Vec::new() } else { relays }
    });
    assert!(
        detectors[0].records("health")[0]["reason"]
            .as_str()
            .unwrap()
            .contains("events of `south`")
    );
    assert!(
        confirmed(&detectors)
            .iter()
            .any(|record| record["uncertain"] == true)
    );
}

#[test]
fn an_edge_says_what_it_could_not_see() {
    let mut south = edge("south");
    south.input(0, Input::Mark);
    south.input(
        1000,
        Input::Link {
            reader: "south".into(),
            signal: Signal::Down {
                reason: "unplugged".into(),
            },
        },
    );
    south.input(5000, Input::Mark);
    assert_eq!(south.records("relay")[1]["blind"], json!(["south"]));
}

#[test]
fn a_burst_is_split_into_relays_that_a_broker_can_carry() {
    let mut north = edge("north");
    let reads = (0..1000).flat_map(|serial| {
        (0..5).map(move |read| Read::single(Time::from_millis(read * 100), tag(serial), 1, None))
    });
    north.input(
        500,
        Input::Reads {
            reader: "north".into(),
            reads: reads.collect(),
        },
    );
    north.input(4000, Input::Mark);
    let relays = north.records("relay");
    assert!(relays.len() > 2 && relays.iter().all(|relay| relay.to_string().len() < 200_000));
    let relayed: usize = relays
        .iter()
        .filter_map(|relay| relay["events"].as_array())
        .map(Vec::len)
        .sum();
    assert_eq!(relayed, north.records("event").len());
}

#[test]
fn every_kind_of_event_survives_the_wire() {
    let (odd, place) = (
        Epc::from_bits(&[0xAB, 0xC0], 10),
        Spot::Place("tunnel".into()),
    );
    let excerpt = |first| Excerpt {
        first,
        words: Words(vec![0xE280, first]),
    };
    let chip = |number| Chip {
        tid: excerpt(number),
        reader: "dock".into(),
        antenna: number,
    };
    let facts = [
        Fact::Gpi {
            input: "eye".into(),
            level: Level::High,
        },
        Fact::Place {
            tag: odd.clone(),
            relation: Relation::Far,
            place: "a \"b\"".into(),
        },
        Fact::Pair {
            tag: tag(1),
            relation: Relation::Inside,
            other: odd,
        },
        Fact::Passed {
            tag: tag(2),
            portal: "door".into(),
            direction: Some(Direction::In),
            contents: Some(Contents {
                carried: 11,
                packed: 12,
            }),
        },
        Fact::Judged {
            load: Some("L1".into()),
            tag: tag(3),
            judgement: Judgement::Cleared,
            at: place,
        },
        Fact::Verdict {
            at: Spot::Portal("door".into()),
            ok: false,
            load: None,
        },
        Fact::Encoded(Box::new(Encoded {
            encoder: "station-1".into(),
            job: "j1".into(),
            ok: false,
            epc: None,
            old_epc: tag(4),
            tid: Some(excerpt(0).words),
            reason: Some("locked".into()),
        })),
        Fact::Duplicate(Box::new(Duplicate {
            epc: tag(5),
            found: chip(0),
            other: chip(2),
        })),
    ];
    let memory = Memory {
        tid: Some(excerpt(0)),
        user: Some(excerpt(3)),
        epc: None,
    };
    let event = |fact: Fact| Event {
        memory: matches!(fact, Fact::Passed { .. }).then(|| memory.clone().into()),
        confidence: Some(Confidence::from_fraction(0.57)),
        uncertain: true,
        ..Event::exact(Time::from_micros(7), fact)
    };
    let impostor = Rig::event(1, &json!({"event": "inside", "epc": "AB", "place": "x"}));
    let events = facts
        .into_iter()
        .map(event)
        .chain([impostor])
        .map(Into::into)
        .collect();
    let relay = Relay {
        site: "north".into(),
        sequence: 3,
        until: Time::from_millis(9),
        events,
        blind: vec!["door".into()],
    };
    let json = Record {
        id: Id(0),
        body: Body::Relay(relay.clone().into()),
    }
    .to_json();
    assert_eq!(parse(json.as_bytes()).unwrap().unwrap(), relay);
    assert!(
        parse(br#"{"event": "scan"}"#).is_none()
            && parse(br#"{"type": "relay"}"#).unwrap().is_err()
    );
}

#[test]
fn check_names_the_rule_that_cannot_be_split() {
    let warnings =
        &tagwarden_site::Site::of(&detector_site("partition = 2\npartitions = 2")).warnings;
    assert!(
        warnings.len() == 1 && warnings[0].contains("`any-two` cannot be split"),
        "{warnings:?}"
    );
}
