//! Rules over files of outside events.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Finished, Folder, repository, tagwarden};

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

fn replay(site: &str, events: &str) -> Finished {
    Folder::with(&[("site.toml", site), ("events.csv", events)])
        .run(["replay", "--config", "site.toml", "events.csv"])
        .exited(0)
}

fn detections(run: &Finished, status: &str) -> Vec<Value> {
    run.records("detection")
        .into_iter()
        .filter(|record| record["status"] == status)
        .collect()
}

fn sorted_essentials(records: impl IntoIterator<Item = Value>) -> Vec<String> {
    let essentials = |mut record: Value| {
        record["bindings"].sort_all_objects();
        json!(["rule", "start", "end", "bindings", "count", "periods"].map(|field| &record[field]))
            .to_string()
    };
    let mut lines: Vec<String> = records.into_iter().map(essentials).collect();
    lines.sort();
    lines
}

#[test]
fn the_worked_cases_give_their_answers_settled_and_eager() {
    for case in ["operators", "red-light", "sense-store-route"] {
        let [site, events, expected] = ["site.toml", "events.csv", "expected.jsonl"]
            .map(|file| read(&format!("tests/cases/rules/{case}/{file}")));
        let settled = detections(&replay(&site, &events), "confirmed");
        let expected = expected
            .lines()
            .map(|line| serde_json::from_str(line).unwrap());
        assert_eq!(
            sorted_essentials(settled.clone()),
            sorted_essentials(expected),
            "{case}"
        );

        let eager = replay(&site.replace("\"settled\"", "\"eager\""), &events);
        let mut confirmed = detections(&eager, "confirmed");
        let confirms = confirmed.iter_mut().map(|record| {
            record
                .as_object_mut()
                .unwrap()
                .remove("confirms")
                .expect("it was announced")
        });
        let mut resolved: Vec<String> = confirms
            .chain(
                detections(&eager, "retracted")
                    .iter()
                    .map(|record| record["id"].clone()),
            )
            .map(|id| id.to_string())
            .collect();
        resolved.sort();
        let announced: BTreeSet<String> = detections(&eager, "provisional")
            .iter()
            .map(|record| record["id"].to_string())
            .collect();
        assert_eq!(resolved, Vec::from_iter(announced), "{case}");
        assert_eq!(confirmed, settled, "{case}");
    }
}

#[test]
fn the_red_light_site_finds_the_match_that_arrival_order_hides() {
    let run = replay(
        &read("config/red-light/site.toml"),
        &read("config/red-light/events.csv"),
    );
    let turns: Vec<Value> = detections(&run, "confirmed")
        .into_iter()
        .filter(|record| record["rule"] == "left-turn-on-red")
        .collect();
    assert_eq!(
        turns.iter().map(|turn| &turn["end"]).collect::<Vec<_>>(),
        ["2026-03-02T09:00:10.000Z", "2026-03-02T09:00:16.000Z"]
    );
    let evidence: Vec<&Value> = turns[0]["evidence"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| &event["event"])
        .collect();
    assert_eq!(evidence, ["red", "stop-line", "left-lane"]);
}

const SENSORS: &str = "config/sense-store-route/site.toml";

#[test]
fn the_sensor_site_follows_the_crate_and_not_the_drum_that_was_too_slow() {
    let run = replay(&read(SENSORS), &read("config/sense-store-route/events.csv"));
    let hops: Vec<Value> = run
        .records("detection")
        .into_iter()
        .map(|record| record["bindings"].clone())
        .collect();
    assert_eq!(
        hops,
        [
            json!({"next": "s2", "object": "crate", "sensor": "s1"}),
            json!({"next": "s3", "object": "crate", "sensor": "s2"})
        ]
    );
}

/// One object is sensed every 20 ms. Every fourth is never routed, and the rest match once each.
fn sensor_log(objects: u64, percent_delayed: u8) -> String {
    let mut random = fastrand::Rng::with_seed(objects + u64::from(percent_delayed));
    let mut rows = Vec::new();
    for object in 0..objects {
        let mut time = 1_772_438_400_000 + object * 20;
        for event in &["sensed", "stored", "routed"][..if object % 4 == 3 { 2 } else { 3 }] {
            let delay = if random.u8(..100) < percent_delayed {
                random.u64(1..=1000)
            } else {
                0
            };
            rows.push((time + delay, time, event, object));
            time += random.u64(1..500);
        }
    }
    rows.sort();
    let mut log = String::from("time,event,sensor,object,next\n");
    for (_, time, event, object) in rows {
        writeln!(log, "{time},{event},s{},o{object},hub", object % 50).unwrap();
    }
    log
}

#[test]
fn every_match_is_found_at_every_share_of_disorder() {
    let expected: BTreeSet<String> = (0..1000)
        .filter(|object| object % 4 != 3)
        .map(|object| format!("o{object}"))
        .collect();
    for percent in [0, 25, 50, 75, 100] {
        let found = replay(&read(SENSORS), &sensor_log(1000, percent)).records("detection");
        let objects: BTreeSet<String> = found
            .iter()
            .map(|record| record["bindings"]["object"].as_str().unwrap().into())
            .collect();
        assert_eq!(
            (found.len(), &objects),
            (expected.len(), &expected),
            "{percent} %"
        );
    }
}

/// The most memory that a replay has used by the time it has been given all of `log`.
#[cfg(target_os = "linux")]
fn peak_kilobytes(site: &str, log: &str) -> u64 {
    let folder = Folder::with(&[("site.toml", site)]);
    let mut command = tagwarden([
        "replay",
        "--config",
        folder.path("site.toml").to_str().unwrap(),
        "-",
    ]);
    let mut replay = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    replay
        .stdin
        .as_ref()
        .unwrap()
        .write_all(log.as_bytes())
        .unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", replay.id())).unwrap();
    assert!(replay.wait().unwrap().success());
    status
        .lines()
        .find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim()
                .strip_suffix(" kB")?
                .parse()
                .ok()
        })
        .unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_the_length_of_the_run() {
    for emit in ["settled", "eager"] {
        let site = format!("{}emit = '{emit}'\n", read(SENSORS));
        let [short, long] =
            [2000, 20_000].map(|objects| peak_kilobytes(&site, &sensor_log(objects, 50)));
        assert!(
            long * 10 <= short * 11,
            "{emit}: {short} kB, then {long} kB"
        );
    }
}

#[test]
fn one_event_from_the_far_future_is_reported_and_makes_nothing_else_late() {
    let events = read("config/sense-store-route/events.csv").replacen(
        "2026-03-02T08:00:00.900Z",
        "2062-03-02T08:00:00.900Z",
        1,
    );
    let run = replay(&read(SENSORS), &events);
    assert_eq!(
        run.records("late")
            .iter()
            .map(|late| &late["reason"])
            .collect::<Vec<_>>(),
        ["future"]
    );
    assert_eq!(run.records("detection").len(), 2);
}

#[test]
fn an_event_later_than_the_bound_becomes_a_late_record() {
    let run = replay(
        &read(SENSORS),
        "time,event\n2026-03-02T08:00:05Z,sensed\n2026-03-02T08:00:03.999Z,stored\n",
    );
    let late = run.records("late");
    assert_eq!(
        (late.len(), &late[0]["delay_ms"], &late[0]["event"]["event"]),
        (1, &json!(1001), &json!("stored"))
    );
    assert!(run.stderr.contains("max_lateness"), "{}", run.stderr);
}

#[test]
fn the_graph_can_be_drawn() {
    let folder = Folder::with(&[(
        "site.toml",
        r#"rule = [{ name = 'a"b', when = 'event(x, note = "\")' }]"#,
    )]);
    let dot = folder
        .run([
            "check",
            "--config",
            "site.toml",
            "--graph",
            "--format",
            "dot",
        ])
        .exited(0)
        .stdout;
    assert!(
        dot.starts_with("digraph")
            && dot.contains(r##"[label="#1 event(x, note = \"\\\\\")"]"##)
            && dot.contains(r#"label="a\"b""#),
        "{dot}"
    );
}
