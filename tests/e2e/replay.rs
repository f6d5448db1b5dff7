use crate::support::Folder;

fn replay(files: &[(&str, &str)]) -> crate::support::Finished {
    let folder = Folder::with(files);
    folder.write(
        "site.toml",
        "[[reader]]\nname = \"dock\"\naddress = \"127.0.0.1\"\ncatch_up = \"5s\"\n",
    );
    let names = files.iter().map(|(name, _)| *name);
    folder.run(["replay", "--config", "site.toml"].into_iter().chain(names))
}

#[test]
fn files_are_merged_by_time_and_a_wrong_stamp_costs_only_its_row() {
    let reads = "time,reader,antenna,epc,rssi
2026-03-02T08:00:00Z,dock,1,3000,-50
2062-03-02T08:00:10Z,dock,1,3001,-50
2026-03-02T08:00:20Z,dock,1,3002,-50
2026-03-02T20:00:00Z,dock,1,3003,-50
";
    let events = r#"{"time": "2026-03-02T08:00:05Z", "event": "in-time"}
{"time": "2026-03-02T08:00:30Z", "event": "in-time"}
{"time": "2026-03-02T08:00:21Z", "event": "delayed"}
"#;
    let late = replay(&[("reads.csv", reads), ("events.txt", events)])
        .exited(0)
        .records("late");
    assert_eq!(late.len(), 2, "{late:?}");
    assert_eq!(late[0]["reason"], "future");
    assert_eq!(late[0]["read"]["epc"], "3001");
    assert_eq!(late[1]["event"]["event"], "delayed");
    assert_eq!(late[1]["delay_ms"], 9000);
}

#[test]
fn bad_rows_are_reported_and_the_rest_is_replayed() {
    let strangers = "1772438405,dokc,1,3000,-50\n".repeat(10);
    let reads = format!(
        "time,reader,antenna,epc,rssi\n1772438409,dock,1,3000,-50\n{strangers}1772438400,dock,1,3001,-50\n"
    );
    let replay = replay(&[("reads.csv", &reads)]).exited(1);
    assert_eq!(replay.records("late")[0]["read"]["epc"], "3001");
    for expected in [
        "reads.csv:3: ",
        "did you mean `dock`?",
        "left out 10 bad parts",
        "(7 not shown)",
    ] {
        assert!(replay.stderr.contains(expected), "{}", replay.stderr);
    }
}

#[test]
fn a_file_of_no_known_kind_stops_the_replay_before_it_starts() {
    let events = "time,event\n1772438409,a\n1772438400,late\n";
    let replay = replay(&[("events.csv", events), ("notes.txt", "hello\n")]).exited(1);
    assert!(
        replay
            .stderr
            .contains("cannot replay notes.txt: line 1: expected a header"),
        "{}",
        replay.stderr
    );
    assert_eq!(replay.stdout, "");
}

#[test]
fn a_closed_stderr_changes_neither_the_records_nor_the_status() {
    let events = "time,event\n1772438409,a\nnever,b\n1772438400,late\n";
    let folder = Folder::with(&[("site.toml", ""), ("events.csv", events)]);
    let (reading_end, stderr) = std::io::pipe().unwrap();
    drop(reading_end);
    let mut replay = folder.command(["replay", "--config", "site.toml", "events.csv"]);
    let output = replay.stderr(stderr).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert_eq!(crate::support::records(&stdout, "late").len(), 1);
}

#[test]
fn a_mistyped_sscc_is_logged_and_a_code_of_the_sites_own_is_not() {
    let site = "rule = [{ name = 'r', when = 'event(released, tag)' }]";
    let events = "time,event,tag
1772438400,released,006141410000000012
1772438401,released,006141410000000013
1772438402,released,PALLET-0000000001
";
    let folder = Folder::with(&[("site.toml", site), ("events.csv", events)]);
    let replay = folder.run(["replay", "--config", "site.toml", "events.csv"]);
    assert_eq!(replay.records("detection").len(), 3);
    let warnings: Vec<_> = replay.stderr.lines().collect();
    assert!(
        matches!(warnings[..], [only] if only.contains("006141410000000013") && only.contains("check digit")),
        "{warnings:?}"
    );
}
