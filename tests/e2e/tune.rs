//! `tagwarden tune`, on simulated sites whose settings are known to be poor.

use crate::support::doors::{accuracy, score};
use crate::support::{Finished, Folder};

/// The second door's loads go by close to the first door's antennas.
const TWO_DOORS: &str = r#"
duration = "2m"
reader = [{ name = "door-1", rate = 100 }, { name = "next", rate = 1 }]
door = [{ name = "door-1" }, { name = "next", at = [3.5, 0] }]
load = [
    { door = "door-1", move = ["out", "in"], cases = 3, speed = 2, every = "12s" },
    { door = "next", move = ["out", "in"], cases = 3, speed = 2, start = "6s", every = "12s" },
]
"#;

const ONE_DOOR: &str = r#"# Only one of the doors is ours.
[[reader]]
name = "door-1"
address = "door-1.example"

[[reader]]
name = "next"
address = "next.example"

[[portal]]
name = "door-1" # By the office
inner = ["door-1:1", "door-1:2"]
outer = ["door-1:3", "door-1:4"]
"#;

const TUNNEL: &str = r#"
reader = [{ name = "r", address = "r.example", inputs = { eye = 1 } }]
place = [{ name = "tunnel", antennas = ["r:1"], gate = { input = "eye" } }]
manifest = [{ name = "cartons", at = ["tunnel"] }]
"#;

/// Nine cartons of two tags, of which those that are `late` are heard only after the eye has cleared.
/// Those that are `overfull` have a third, weak tag.
fn tunnel(late: &[u32], overfull: &[u32]) -> Folder {
    let mut log = String::new();
    for carton in 0..9 {
        let mut row = |seconds: f64, fields: &str| {
            let time = 1_800_000_000.0 + f64::from(carton) * 10.0 + seconds;
            log += &format!("{{\"time\": {time:.2}, {fields}}}\n");
        };
        let tags = ["A", "B"].map(|tag| format!("AA{carton:021}{tag}"));
        let notice = format!(r#""event": "load-open", "load": "L{carton}", "at": "tunnel""#);
        row(0.0, &format!(r#"{notice}, "expect": {tags:?}"#));
        row(1.0, r#""event": "gpi", "input": "eye", "level": "high""#);
        if overfull.contains(&carton) {
            for step in 0..4 {
                let read =
                    format!(r#""reader": "r", "antenna": 1, "epc": "BB0{carton}", "rssi": -60"#);
                row(1.3 + f64::from(step) * 0.08, &read);
            }
        }
        row(2.0, r#""event": "gpi", "input": "eye", "level": "low""#);
        let heard = if late.contains(&carton) { 2.55 } else { 1.3 };
        for (tag, step) in tags.iter().cycle().zip(0..8) {
            let read = format!(r#""reader": "r", "antenna": 1, "epc": "{tag}", "rssi": -50"#);
            row(heard + f64::from(step) * 0.04, &read);
        }
    }
    Folder::with(&[("site.toml", TUNNEL), ("log.jsonl", &log)])
}

fn tune(folder: &Folder, inputs: &str) -> Finished {
    folder.run(
        ["tune", "-c", "site.toml"]
            .into_iter()
            .chain(inputs.split(' ')),
    )
}

#[test]
fn a_door_learns_to_ignore_its_neighbour() {
    let folder = Folder::with(&[("scenario.toml", TWO_DOORS), ("site.toml", ONE_DOOR)]);
    let simulate = |seed| {
        (folder.run(["simulate", "scenario.toml", "--out", ".", "--seed", seed])).exited(0);
    };
    simulate("1");
    let tuned = tune(&folder, "--truth truth.csv reads.csv").exited(0);
    let added = tuned.stdout.strip_prefix(ONE_DOOR).unwrap();
    assert!(
        added.starts_with("min_rssi = -"),
        "{added}\n{}",
        tuned.stderr
    );
    for expected in ["no portal `next`", "min_rssi: none -> -", "held out, after"] {
        assert!(tuned.stderr.contains(expected), "{}", tuned.stderr);
    }

    simulate("2");
    let truth = std::fs::read_to_string(folder.path("truth.csv")).unwrap();
    let ours = truth.lines().filter(|row| !row.contains(",next,"));
    folder.write(
        "truth.csv",
        String::from_iter(ours.map(|row| format!("{row}\n"))),
    );
    let before = accuracy(&score(&folder), "passed");
    folder.write("site.toml", &tuned.stdout);
    let after = accuracy(&score(&folder), "passed");
    assert!(1.0 - after < (1.0 - before) / 2.0, "{before} to {after}");
}

#[test]
fn a_gate_is_tuned_by_the_load_notices() {
    let folder = tunnel(&[0, 2, 3, 7], &[]);
    let tuned = tune(&folder, "log.jsonl").exited(0);
    assert!(tuned.stderr.contains("diverter"), "{}", tuned.stderr);
    let right = || {
        let replay = folder.run(["replay", "-c", "site.toml", "log.jsonl"]);
        let verdicts = replay.exited(0).records("verdict");
        verdicts.iter().filter(|it| it["ok"] == true).count()
    };
    assert_eq!(right(), 5);
    folder.write("site.toml", &tuned.stdout);
    assert_eq!(right(), 9, "{}", tuned.stderr);
}

#[test]
fn one_found_tag_is_evidence_and_so_are_two_silenced_ones() {
    for (folder, key) in [
        (tunnel(&[2], &[]), "gate."),
        (tunnel(&[], &[1, 4]), "min_rssi"),
    ] {
        let report = tune(&folder, "log.jsonl").exited(0).stderr;
        assert!(
            report.contains(key) && report.contains("6 of 6"),
            "{report}"
        );
    }
}

#[test]
fn neither_one_wrong_load_nor_the_held_out_ones_change_anything() {
    for folder in [tunnel(&[], &[]), tunnel(&[], &[2]), tunnel(&[6, 7, 8], &[])] {
        let tuned = tune(&folder, "log.jsonl").exited(0);
        assert_eq!(tuned.stdout, TUNNEL, "{}", tuned.stderr);
        assert!(tuned.stderr.contains("no change"), "{}", tuned.stderr);
    }
}

#[test]
fn it_says_why_there_is_nothing_to_tune_on() {
    let folder = tunnel(&[], &[]);
    let read = "1800000000,r,1,AB12,-50\n";
    folder.write("reads.csv", format!("time,reader,antenna,epc,rssi\n{read}"));
    folder.write("events.csv", "time,event\n1800000000,ping\n");
    folder.write(
        "truth.csv",
        "time,portal,direction,epc\n1700000000,door,out,AB12\n",
    );
    let refuses = |inputs, cause: &str| {
        let refusal = tune(&folder, inputs).exited(1);
        assert!(refusal.stderr.contains(cause), "{}", refusal.stderr);
        assert_eq!(refusal.stdout, "");
    };
    refuses("events.csv", "no reads");
    refuses("reads.csv", "`gpi` events");
    refuses("--truth truth.csv log.jsonl", "time zone");
    folder.write("site.toml", TUNNEL.replace("r:1", "r:2"));
    refuses("log.jsonl", "its antennas have no reads");
    folder.write("site.toml", TUNNEL.lines().nth(1).unwrap());
    refuses("reads.csv", "no portal and no gated place");
}
