//! Doors on simulated radio. `tests/interop/location.rs` has longer runs and recorded reads.

use std::fmt::Write;

use crate::support::Folder;
use crate::support::doors::{BARE, CROSS_READS, Dock, USUAL, accuracy, score};

fn assert_accurate(dock: Dock) {
    let score = score(&dock.simulate("45s"));
    assert!(score["passed"]["right"].as_u64().unwrap() >= 30, "{score}");
    assert!(accuracy(&score, "passed") >= 0.97, "{score}");
    assert!(accuracy(&score, "on_pallet") >= 0.97, "{score}");
    assert!(
        score["delay_s"]["median"].as_f64().unwrap() < 1.5,
        "{score}"
    );
}

#[test]
fn passages_and_pallets_are_found_at_a_usual_dock() {
    assert_accurate(USUAL);
}

#[test]
fn passages_and_pallets_are_found_among_cross_reads() {
    assert_accurate(CROSS_READS);
}

#[test]
fn passages_and_pallets_are_found_with_two_antennas_and_no_signal_strength() {
    assert_accurate(BARE);
}

/// The log of a replay in which twelve tags, ten seconds apart, are each heard for two seconds by
/// one list of ports after another.
fn log_of(stretches: &[&[u16]]) -> String {
    let site = r#"
        reader = [{ name = "r", address = "r.example" }]
        place = [{ name = "staging", antennas = ["r:5"] }]
        portal = [
            { name = "door-1", inner = ["r:1"], outer = ["r:2"] },
            { name = "door-2", inner = ["r:3"], outer = ["r:4"] },
        ]"#;
    let mut reads = String::from("time,reader,antenna,epc,rssi\n");
    for tag in 0..12 {
        for (stretch, ports) in (0..).zip(stretches) {
            for (tenth, port) in
                (0..20).flat_map(|tenth| ports.iter().map(move |port| (tenth, port)))
            {
                let millis: u64 = 1_800_000_000_000 + tag * 10_000 + stretch * 2000 + tenth * 100;
                writeln!(reads, "{millis},r,{port},AB{tag:022X},-50").unwrap();
            }
        }
    }
    let folder = Folder::with(&[("site.toml", site), ("reads.csv", &reads)]);
    folder
        .run(["replay", "-c", "site.toml", "reads.csv"])
        .exited(0)
        .stderr
}

#[test]
fn a_portal_that_looks_miswired_is_logged_once() {
    let faults: [(&[&[u16]], &str); 3] = [
        (&[&[1, 2]], "sides look indistinguishable"),
        (&[&[5], &[2], &[1]], "portal's sides look swapped"),
        (&[&[1], &[4]], "one of two portals look swapped"),
    ];
    for (stretches, warning) in faults {
        let log = log_of(stretches);
        assert_eq!(log.matches(warning).count(), 1, "{warning}: {log}");
    }
    for sound in [log_of(&[&[5], &[1], &[2]]), log_of(&[&[1], &[3]])] {
        assert!(!sound.contains("sides"), "{sound}");
    }
}
