//! The accuracy that `docs/doors.md` states for recorded reads, and for simulated doors whose
//! antennas face each other. Run with `--nocapture` to see the figures.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tagwarden_model::Time;

use crate::corpus;
use crate::support::Folder;
use crate::support::doors::accuracy;

fn passages(site: &str, reads: &str) -> Vec<Value> {
    let folder = Folder::with(&[("site.toml", site), ("reads.csv", reads)]);
    let replay = folder.run(["replay", "-c", "site.toml", "reads.csv"]);
    let mut events = replay.exited(0).records("event");
    events.retain(|event| event["event"] == "passed");
    events
}

fn files(folder: &str, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(corpus(folder)).unwrap().flatten();
    let chosen = entries.filter(|it| it.file_name().to_string_lossy().starts_with(prefix));
    let paths = Vec::from_iter(chosen.map(|it| it.path()));
    assert!(!paths.is_empty(), "no {prefix} in {folder}");
    paths
}

/// The site, the reads and the truth of a recording.
fn recording(folder: &Path) -> (String, String, Vec<Value>) {
    let [site, reads, truth] = ["site.toml", "reads.csv", "truth.json"]
        .map(|name| read_to_string(folder.join(name)).unwrap());
    (site, reads, serde_json::from_str(&truth).unwrap())
}

#[test]
#[ignore = "needs the corpus"]
fn cartons_on_a_real_belt_pass() {
    let (site, reads, passes) = recording(&corpus("recorded/belt"));
    let seconds = |pass: &Value, key: &str| pass[key].as_f64().unwrap();
    let judged = seconds(&passes[0], "start") - 3.0..=seconds(passes.last().unwrap(), "end") + 1.0;
    let mut missed = Vec::new();
    for pass in &passes {
        let tags = pass["tags"].as_array().unwrap();
        missed.extend(tags.iter().map(|tag| (tag, seconds(pass, "start"))));
    }
    let (all, mut wrong) = (missed.len(), 0);
    for event in passages(&site, &reads) {
        let since: Time = event["since"].as_str().unwrap().parse().unwrap();
        let since = since.micros() as f64 / 1e6;
        let fits = |&(tag, start): &(&Value, f64)| {
            event["epc"] == *tag && event["direction"] == "out" && (since - start).abs() <= 5.0
        };
        match missed.iter().position(fits) {
            _ if !judged.contains(&since) => {}
            Some(position) => drop(missed.swap_remove(position)),
            None => wrong += 1,
        }
    }
    let right = all - missed.len();
    println!("belt: {right} of {all}, {wrong} false");
    assert!(right * 1000 >= all * 985 && wrong * 200 <= all);
}

#[test]
#[ignore = "needs the corpus"]
fn a_tag_that_is_carried_through_a_real_door_passes_once() {
    let walks = files("recorded", "walk-");
    let is_right = |folder: &&PathBuf| {
        let (site, reads, truth) = recording(folder);
        passages(&site, &reads)
            .iter()
            .map(|it| &it["direction"])
            .eq(&truth)
    };
    let right = walks.iter().filter(is_right).count();
    println!("walks: {right} of {}", walks.len());
    assert!(right * 100 >= walks.len() * 85);
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_tag_that_stands_still_does_not_pass() {
    const DOORS: [&str; 3] = [
        "inner = ['r:1', 'r:4']\nouter = ['r:2', 'r:3']",
        "inner = ['r:1', 'r:2']\nouter = ['r:3', 'r:4']",
        "antennas = ['r:1', 'r:2', 'r:3', 'r:4']",
    ];
    for floor in ["", "min_rssi = -62"] {
        let mut wrong = 0;
        for folder in files("recorded", "still-") {
            let (_, reads, _) = recording(&folder);
            for door in DOORS {
                let reader = "reader = [{ name = 'r', address = 'r.example' }]";
                let site = format!("{reader}\n[[portal]]\nname = 'door'\n{door}\n{floor}");
                wrong += passages(&site, &reads).len();
            }
        }
        println!("still tags: {wrong} false {floor}");
        assert!(wrong <= 2);
    }
}

/// How many of the gate's tags are right, and how many there are. With `alone`, each tag's reads
/// are replayed by themselves.
fn judge_gate(alone: bool) -> (u32, u32) {
    let site = read_to_string(corpus("gate/site.toml")).unwrap();
    let mut tallies = BTreeMap::<&str, (u32, u32)>::new();
    for movement in ["in", "out", "near", "static", "turn-back"] {
        for path in files("gate", movement) {
            let reads = read_to_string(path).unwrap();
            let (header, rows) = reads.split_once('\n').unwrap();
            let mut by_tag = BTreeMap::<&str, String>::new();
            for row in rows.lines() {
                let own = by_tag.entry(row.split(',').nth(3).unwrap());
                *own.or_insert_with(|| format!("{header}\n")) += &format!("{row}\n");
            }
            let events = match alone {
                true => by_tag
                    .values()
                    .flat_map(|own| passages(&site, own))
                    .collect(),
                false => passages(&site, &reads),
            };
            let (right, all) = tallies.entry(movement).or_default();
            for tag in by_tag.keys() {
                let own = events.iter().filter(|event| event["epc"] == *tag);
                let ways = Vec::from_iter(own.map(|event| event["direction"].as_str().unwrap()));
                *all += 1;
                *right += u32::from(match (movement, ways.as_slice()) {
                    ("in" | "out", ways) => ways == [movement],
                    ("turn-back", [there, back]) => there != back,
                    (_, ways) => ways.is_empty(),
                });
            }
        }
    }
    println!("gate, alone = {alone}; right of all, by movement: {tallies:?}");
    (tallies.values()).fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1))
}

#[test]
#[ignore = "needs the corpus"]
fn tags_at_a_real_gate_are_judged_right() {
    let (right, all) = judge_gate(false);
    assert!(all >= 480 && right * 100 >= all * 99, "{right} of {all}");
}

#[test]
#[ignore = "needs the corpus"]
fn tags_at_a_real_gate_are_judged_right_one_at_a_time() {
    let (right, all) = judge_gate(true);
    assert!(all >= 480 && right * 100 >= all * 93, "{right} of {all}");
}

/// Three doors in a row, with people walking through them at any time and a pallet parked at each.
fn facing_dock(door: &str, moves: &str) -> String {
    let doors =
        (1..=3).map(|number| format!("[[door]]\nname = 'door-{number}'\nfacing = true\n{door}\n"));
    format!(
        "duration = '18m'\nseed = 101\n{}
        [[load]]
        move = [{moves}, 'pause', 'turn-back', 'drive-by']
        cases = [6, 24]
        truck = 2
        speed = [0.9, 2.2]
        start = ['0s', '8s']
        every = '20s'
        [[load]]
        move = ['out', 'in', 'turn-back']
        pallet = false
        size = 0.4
        start = ['0s', '60s']
        every = '60s'
        [[load]]
        move = 'parked'
        cases = 12",
        String::from_iter(doors)
    )
}

#[test]
fn simulated_facing_doors_are_judged_right() {
    for (door, moves, least) in [
        (
            "beams = { bounce = '10ms' }",
            "'out', 'out', 'in', 'in'",
            0.99,
        ),
        ("one_way = 'out'", "'out', 'out', 'out', 'out'", 0.97),
    ] {
        let folder = Folder::with(&[("scenario.toml", &facing_dock(door, moves))]);
        folder
            .run(["simulate", "scenario.toml", "--out", "."])
            .exited(0);
        let mut replay = vec!["replay", "-c", "site.toml", "reads.csv"];
        replay.extend(door.contains("beams").then_some("events.jsonl"));
        let replay = folder.run(replay).exited(0);
        assert!(!replay.stderr.contains("barrier"), "{}", replay.stderr);
        folder.write("records.jsonl", replay.stdout);
        let score = folder.run(["score", "--truth", "truth.csv", "--json", "records.jsonl"]);
        let score: Value = serde_json::from_str(&score.exited(0).stdout).unwrap();
        println!(
            "{door}: {} {} {}",
            score["passed"], score["on_pallet"], score["delay_s"]
        );
        assert!(accuracy(&score, "passed") >= least, "{door}: {score}");
    }
}
