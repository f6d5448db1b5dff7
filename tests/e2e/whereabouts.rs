//! `tagwarden where --replay`. `inspect.rs` asks a daemon.

use serde_json::Value;

use crate::support::{Finished, Folder};

const SITE: &str = r#"
reader = [{ name = "r", address = "r.example" }]
place = [{ name = "packing", antennas = ["r:1"] }, { name = "staging", antennas = ["r:2"] }]
"#;

/// One tag is at packing for 20 s and then at staging for 20 s. Another stays at packing.
fn ask(arguments: &str) -> Finished {
    let mut reads = String::from("time,reader,antenna,epc,rssi\n");
    for step in 0..200 {
        let (millis, port) = (1_800_000_000_000_u64 + step * 200, 1 + step / 100);
        reads += &format!("{millis},r,{port},AA00000000000000000A1234,-50\n");
        reads += &format!("{millis},r,1,AA00000000000000000B1234,-50\n");
    }
    let folder = Folder::with(&[("site.toml", SITE), ("reads.csv", &reads)]);
    let arguments = format!("where {arguments} -c site.toml --replay reads.csv");
    folder.run(arguments.split(' '))
}

#[test]
fn a_tag_is_found_as_of_the_end_or_of_any_time() {
    let place = |arguments| {
        let answer: Value = ask(arguments).exited(0).stdout.parse().unwrap();
        answer["place"].clone()
    };
    assert_eq!(place("A1234 --json"), "staging");
    assert_eq!(place("B1234 --json"), "packing");
    assert_eq!(place("A1234 --json --at 1800000015"), "packing");
    assert_eq!(place("A1234 --json --at 1800000500"), Value::Null);

    let text = ask("A1234").exited(0).stdout;
    for expected in ["staging, since", "r:1", "r:2", "DECISION", "RECORDS"] {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
}

#[test]
fn a_tag_that_cannot_be_told_is_refused() {
    for (arguments, status, cause) in [
        ("1234", 2, "could be"),
        ("pallet", 2, "no EPC URI"),
        ("C1234", 1, "no reader heard"),
        ("A1234 --at 1700000000", 1, "had heard this tag by 2023"),
    ] {
        let stderr = ask(arguments).exited(status).stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_bad_row_after_the_time_that_is_asked_about_is_not_reached() {
    let row = |second: u32| {
        format!(
            "{},r,1,AA00000000000000000A1234,-50\n",
            1_800_000_000 + second
        )
    };
    let rows: String = (0..2000).map(row).collect();
    let reads = format!("time,reader,antenna,epc,rssi\n{rows}never,r,1,AA,-50\n");
    let folder = Folder::with(&[("site.toml", SITE), ("reads.csv", &reads)]);
    let ask = |at: &str| {
        folder.run(format!("where A1234 -c site.toml --replay reads.csv --at {at}").split(' '))
    };
    assert_eq!(ask("1800001998").exited(0).stderr, "");
    assert!(ask("1800002001").exited(1).stderr.contains("`never`"));
}
