use serde_json::{Value, json};

use crate::support::Folder;

const TRUTH: &str = "time,portal,direction,epc,pallet
2026-01-05T08:00:10Z,door,out,AA,AA
2026-01-05T08:00:10Z,door,out,01,AA
2026-01-05T08:00:10Z,door,out,02,AA
2026-01-05T08:00:10Z,door,out,03,AA
2026-01-05T08:00:10Z,door,out,04,AA
";

fn passed(epc: &str, direction: &str, since: u32, time: u32) -> Value {
    let at = |second| format!("2026-01-05T08:00:{second:02}Z");
    json!({"type": "event", "event": "passed", "epc": epc, "portal": "door",
           "direction": direction, "since": at(since), "time": at(time)})
}

fn inside(epc: &str, pallet: &str) -> Value {
    json!({"type": "event", "event": "inside", "epc": epc, "other_epc": pallet})
}

#[test]
fn repeated_mistimed_slow_and_reversed_passages_are_false() {
    let records = [
        passed("AA", "out", 10, 11),
        passed("01", "out", 15, 25),
        passed("01", "out", 10, 12),
        passed("02", "out", 16, 17),
        passed("03", "out", 10, 26),
        passed("04", "in", 10, 11),
        inside("01", "AA"),
        inside("01", "AA"),
        inside("02", "BB"),
        inside("99", "BB"),
    ];
    let records = records.map(|record| format!("{record}\n")).concat();
    let folder = Folder::with(&[("truth.csv", TRUTH), ("records.jsonl", &records)]);
    let command = ["score", "--truth", "truth.csv", "records.jsonl"];

    let output = folder.run(command.into_iter().chain(["--json"])).exited(0);
    let score: Value = serde_json::from_str(&output.stdout).unwrap();
    let tally = |name: &str| ["right", "false", "missed"].map(|key| score[name][key].clone());
    assert_eq!(tally("passed"), [2, 4, 3]);
    assert_eq!(tally("on_pallet"), [1, 1, 3]);
    assert_eq!(score["passed"]["recall"], 0.4);
    assert_eq!(score["delay_s"], json!({"median": 1.0, "p95": 15.0}));

    let listed = folder
        .run(command.into_iter().chain(["--errors"]))
        .exited(0)
        .stdout;
    assert!(
        listed.contains("false  2026-01-05T08:00:10.000Z 04 passed door in"),
        "{listed}"
    );
    assert!(listed.contains("missed 02 on pallet AA"), "{listed}");
}

#[test]
fn a_bad_row_of_truth_is_named() {
    let truth = TRUTH.replace("out,02", "sideways,02");
    let folder = Folder::with(&[("truth.csv", &truth), ("records.jsonl", "")]);
    let score = folder
        .run(["score", "--truth", "truth.csv", "records.jsonl"])
        .exited(1);
    assert!(score.stderr.contains("truth.csv:4"), "{}", score.stderr);
    assert!(score.stderr.contains("sideways"), "{}", score.stderr);
}
