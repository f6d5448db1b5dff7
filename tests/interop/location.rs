//! The accuracy that `docs/location.md` states. Run with `--nocapture` to see the figures.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::corpus;
use crate::support::Folder;
use crate::support::doors::{BARE, CROSS_READS, Dock, USUAL, accuracy, score};

fn print_row(name: &str, score: &Value) {
    let tally = |of: &str| {
        format!(
            "{} / {} / {}",
            score[of]["right"], score[of]["false"], score[of]["missed"]
        )
    };
    let delay = |at: &str| score["delay_s"][at].as_f64().unwrap();
    println!(
        "| {name} | {} | {} | {:.1} s, {:.1} s |",
        tally("passed"),
        tally("on_pallet"),
        delay("median"),
        delay("p95")
    );
}

#[test]
fn the_dock_case_is_judged_right_and_early() {
    let folder = Folder::with(&[]);
    for file in ["site.toml", "reads.csv", "truth.csv"] {
        folder.write(
            file,
            std::fs::read(corpus("../cases/dock").join(file)).unwrap(),
        );
    }
    let score = score(&folder);
    print_row("Second radio model", &score);
    assert!(accuracy(&score, "passed") >= 0.99, "{score}");
    assert!(accuracy(&score, "on_pallet") >= 0.98, "{score}");
    assert!(
        score["delay_s"]["median"].as_f64().unwrap() <= 1.0,
        "{score}"
    );
    assert!(score["delay_s"]["p95"].as_f64().unwrap() <= 2.0, "{score}");
}

#[test]
fn tags_at_a_real_gate_are_judged_right() {
    let (folder, site) = (Folder::with(&[]), corpus("gate/site.toml"));
    let mut tallies = BTreeMap::<String, (u32, u32)>::new();
    for entry in std::fs::read_dir(corpus("gate")).unwrap() {
        let path = entry.unwrap().path();
        let Some((movement, _)) = path.file_name().unwrap().to_str().unwrap().rsplit_once('-')
        else {
            continue;
        };
        let reads = std::fs::read_to_string(&path).unwrap();
        let tags = reads
            .lines()
            .skip(1)
            .map(|row| row.split(',').nth(3).unwrap());
        let mut passages: BTreeMap<&str, Vec<&str>> = tags.map(|tag| (tag, Vec::new())).collect();
        let replay = folder.run([
            "replay",
            "-c",
            site.to_str().unwrap(),
            path.to_str().unwrap(),
        ]);
        let events = replay.exited(0).records("event");
        for event in events.iter().filter(|event| event["event"] == "passed") {
            let own = passages.get_mut(event["epc"].as_str().unwrap()).unwrap();
            own.push(event["direction"].as_str().unwrap());
        }
        let (right, all) = tallies.entry(movement.into()).or_default();
        for passages in passages.values() {
            *all += 1;
            *right += u32::from(match (movement, passages.as_slice()) {
                ("in" | "out", passages) => passages == [movement],
                ("turn-back", [there, back]) => there != back,
                (_, passages) => passages.is_empty(),
            });
        }
    }
    println!("right of all, by movement: {tallies:?}");
    let (right, all) = tallies
        .values()
        .fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    assert!(all >= 480 && right * 100 >= all * 95, "{tallies:?}");
}

#[test]
fn simulated_docks_are_judged_right_under_varied_conditions() {
    let radio = |radio| Dock { radio, ..USUAL };
    let load = |load| Dock { load, ..USUAL };
    let large = Dock {
        parked: 40,
        ..load("cases = [50, 60]\nspeed = [0.9, 2.2]\nevery = '20s'")
    };
    let single = Dock {
        parked: 2,
        ..load("cases = 1\npallet = false\nspeed = [0.9, 2.2]\nevery = '14s'")
    };
    let conditions = [
        ("Usual", USUAL, "3m"),
        (
            "Deep fading",
            radio("fading_db = 5\ntag_spread_db = 3"),
            "3m",
        ),
        ("Many cross-reads", CROSS_READS, "3m"),
        ("50 to 60 cases", large, "2m"),
        (
            "80 reads a second",
            Dock {
                reads_a_second: 80,
                ..USUAL
            },
            "3m",
        ),
        (
            "One antenna a side",
            Dock {
                door: "antennas = 2",
                ..USUAL
            },
            "3m",
        ),
        ("No signal strength", radio("rssi = false"), "3m"),
        ("One antenna a side, no signal strength", BARE, "3m"),
        (
            "2.5 to 4 m/s",
            load("cases = [6, 24]\nspeed = [2.5, 4]\nevery = '16s'"),
            "2m",
        ),
        (
            "0.3 to 0.6 m/s",
            load("cases = [6, 24]\nspeed = [0.3, 0.6]\nevery = '60s'"),
            "5m",
        ),
        ("Single tags", single, "6m"),
    ];
    let scores = conditions.map(|(name, dock, duration)| {
        let score = score(&dock.simulate(duration));
        print_row(name, &score);
        (name, dock, score)
    });
    for (name, dock, score) in scores {
        let least = if dock.radio == BARE.radio { 0.9 } else { 0.96 };
        assert!(accuracy(&score, "passed") >= least, "{name}: {score}");
    }
}
