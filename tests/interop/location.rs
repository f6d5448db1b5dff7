//! The accuracy that `docs/doors.md` states for simulated doors with sides.
//! Run with `--nocapture` to see the figures.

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
#[ignore = "needs the corpus"]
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
    assert!(accuracy(&score, "passed") >= 0.995, "{score}");
    assert!(accuracy(&score, "on_pallet") >= 0.98, "{score}");
    assert!(
        score["delay_s"]["median"].as_f64().unwrap() <= 1.0,
        "{score}"
    );
    assert!(score["delay_s"]["p95"].as_f64().unwrap() <= 2.0, "{score}");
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
