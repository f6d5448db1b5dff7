//! The kinds of door, as they are configured and as their passages come out.

use std::fmt::Write;

use serde_json::Value;

use crate::support::doors::accuracy;
use crate::support::{Folder, repository};

const SITE: &str = r#"
    reader = [{ name = "r", address = "r.example", inputs = { a = 1, b = 2 } }]
    place = [{ name = "store", antennas = ["r:8"] }]
"#;

#[test]
fn a_door_that_cannot_work_is_refused_with_the_cause() {
    const FACING: &str = "antennas = ['r:1']\n";
    const RULE: &str = "[[rule]]\nname = 'shipped'\nwhen = ";
    for (keys, more, cause) in [
        ("", "", "either `antennas`, or `inner` and `outer`"),
        (FACING, "inner = ['r:2']", "either `antennas`, or `inner`"),
        ("antennas = []", "", "a portal needs an antenna"),
        (
            FACING,
            "inner_beam = 'a'",
            "`inner_beam` needs `outer_beam`",
        ),
        (
            FACING,
            "inner_beam = 'a'\nouter_beam = 'a'",
            "both barriers",
        ),
        (
            FACING,
            "inner_beam = 'a'\nouter_beam = 'c'",
            "unknown input `c`",
        ),
        (
            FACING,
            "inner_beam = 'a'\nouter_beam = 'b'\none_way = 'in'",
            "without barriers",
        ),
        (FACING, "one_way = 'up'", "unknown value `up`"),
        (
            FACING,
            "inner_place = 'store'",
            "`inner_place` needs a direction",
        ),
        (
            FACING,
            "one_way = 'in'\nouter_place = 'yard'",
            "unknown place `yard`",
        ),
        (
            FACING,
            "[[manifest]]\nname = 'm'\nat = ['door']",
            "has no direction",
        ),
        (
            FACING,
            &format!("{RULE}'passed(tag, door, out)'"),
            "no tag passes `out` at `door`",
        ),
        (
            FACING,
            &format!("kind = 'dock'\n{RULE}'passed(tag, dock, in)'"),
            "no tag passes `in`",
        ),
    ] {
        let site = format!("{SITE}[[portal]]\nname = 'door'\n{keys}{more}");
        let check = Folder::with(&[("site.toml", &site)]).run(["check", "-c", "site.toml"]);
        assert!(!check.status.success(), "{site}");
        assert!(check.stderr.contains(cause), "{site}\n{}", check.stderr);
    }
}

/// One tag goes between the antennas of each of three doors in turn, of which two are of a kind.
fn three_doors() -> Folder {
    let site = r#"
        portal = [
            { name = "plain", antennas = ["r:1"], kind = "dock" },
            { name = "exit", antennas = ["r:2"], kind = "dock", one_way = "out" },
            { name = "other", antennas = ["r:3"], one_way = "in" },
        ]
        rule = [{ name = "at-a-dock", when = "passed(tag, dock)" }]"#;
    let mut reads = String::from("time,reader,antenna,epc,rssi\n");
    for port in 1..=3 {
        for tenth in -20..=20_i64 {
            let millis = 1_800_000_000_000 + port * 20_000 + tenth * 100;
            writeln!(reads, "{millis},r,{port},AB01,{}", -50 - tenth * tenth / 20).unwrap();
        }
    }
    Folder::with(&[
        ("site.toml", &format!("{SITE}{site}")),
        ("reads.csv", &reads),
    ])
}

#[test]
fn a_kind_stands_for_its_portals_and_a_passage_may_have_no_direction() {
    let folder = three_doors();
    let replay = folder
        .run(["replay", "-c", "site.toml", "reads.csv"])
        .exited(0);
    let events = replay.records("event");
    let ways = Vec::from_iter(
        events
            .iter()
            .map(|it| it.get("direction").and_then(Value::as_str)),
    );
    assert_eq!(ways, [None, Some("out"), Some("in")]);
    let detections = replay.records("detection");
    let doors = Vec::from_iter(detections.iter().map(|it| &it["bindings"]["dock"]));
    assert_eq!(doors, ["plain", "exit"]);

    let truth = "time,portal,direction,epc\n1800000020,plain,in,AB01\n\
                 1800000040,exit,,AB01\n1800000060,other,out,AB01\n";
    folder.write("truth.csv", truth);
    folder.write("records.jsonl", replay.stdout);
    let score = folder.run(["score", "--truth", "truth.csv", "--json", "records.jsonl"]);
    let score: Value = serde_json::from_str(&score.exited(0).stdout).unwrap();
    assert_eq!(
        ["right", "false", "missed"].map(|it| &score["passed"][it]),
        [2, 1, 1]
    );
}

#[test]
fn trucks_are_checked_at_facing_doors() {
    let folder = Folder::with(&[]);
    let [scenario, site] =
        ["scenario", "site"].map(|name| repository(&format!("config/facing-doors/{name}.toml")));
    let [scenario, site] = [&scenario, &site].map(|path| path.to_str().unwrap());
    folder
        .run(["simulate", scenario, "--out", ".", "--for", "130s"])
        .exited(0);
    let replay = folder
        .run(["replay", "-c", site, "reads.csv", "events.jsonl"])
        .exited(0);
    assert!(!replay.stderr.contains("barrier"), "{}", replay.stderr);

    // Each door is given one wrong pallet, and only those with barriers see it come back.
    let confirmed = |rule: &str| {
        let all = replay.records("detection").into_iter();
        let own = all.filter(|it| it["rule"] == rule && it["status"] == "confirmed");
        let mut doors =
            Vec::from_iter(own.map(|it| it["bindings"]["portal"].as_str().unwrap().to_owned()));
        doors.sort();
        doors
    };
    assert_eq!(confirmed("wrong-pallet"), ["door-1", "door-2", "door-3"]);
    assert_eq!(confirmed("put-right"), ["door-1", "door-2"]);
    let verdicts = replay.records("verdict");
    assert_eq!(verdicts.len(), 3);
    for verdict in verdicts {
        assert_eq!(verdict["ok"], verdict["at"] != "door-3", "{verdict}");
    }

    folder.write("records.jsonl", replay.stdout);
    let score = folder.run(["score", "--truth", "truth.csv", "--json", "records.jsonl"]);
    let score: Value = serde_json::from_str(&score.exited(0).stdout).unwrap();
    assert!(accuracy(&score, "passed") >= 0.97, "{score}");
    assert!(accuracy(&score, "on_pallet") >= 0.9, "{score}");
}
