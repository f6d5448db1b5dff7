//! Places, nearness and gates on recorded reads. Run with `--nocapture` to see the figures.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::corpus;
use crate::support::{Finished, Folder};

fn recordings(prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(corpus("recorded")).unwrap();
    let mut folders = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    folders.retain(|it| {
        it.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with(prefix)
    });
    assert!(folders.len() >= 30, "too few {prefix} recordings");
    folders
}

fn text_of(recording: &Path, file: &str) -> String {
    std::fs::read_to_string(recording.join(file)).unwrap()
}

fn replay(recording: &Path, site: &str) -> Finished {
    let folder = Folder::with(&[("site.toml", site)]);
    let inputs = ["reads.csv", "events.jsonl"].map(|file| recording.join(file));
    let inputs = inputs.iter().filter(|it| it.exists());
    let command = ["replay", "-c", "site.toml"].into_iter();
    (folder.run(command.chain(inputs.map(|it| it.to_str().unwrap())))).exited(0)
}

/// The time in seconds, the word and the place of each event that has one of `words`.
fn events(recording: &Path, words: [&str; 2]) -> Vec<(f64, String, String)> {
    let mut events = replay(recording, &text_of(recording, "site.toml")).records("event");
    events.retain(|event| words.iter().any(|&word| event["event"] == word));
    let brief = |event: &Value| {
        let text = |key: &str| event[key].as_str().unwrap().to_owned();
        let time: Timestamp = text("time").parse().unwrap();
        let seconds = time.as_millisecond() as f64 / 1e3;
        (seconds, text("event"), text("place"))
    };
    events.iter().map(brief).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn a_worn_tag_is_in_the_right_place() {
    #[derive(Deserialize)]
    struct Stay {
        place: String,
        start: f64,
        end: f64,
    }
    let (mut right, mut all, mut false_moves) = (0, 0, 0);
    for recording in recordings("worn-") {
        let events = events(&recording, ["inside", "outside"]);
        let stays: Vec<Stay> = serde_json::from_str(&text_of(&recording, "truth.json")).unwrap();
        for stay in stays {
            for second in 0..=(stay.end - stay.start) as u32 {
                let time = stay.start + f64::from(second);
                let latest = events.iter().rfind(|event| event.0 <= time);
                right += u32::from(latest.is_some_and(|it| it.1 == "inside" && it.2 == stay.place));
                all += 1;
            }
            let settled = stay.start + 2.0..=stay.end;
            let moves = (events.iter()).filter(|it| it.1 == "inside" && settled.contains(&it.0));
            false_moves += moves.filter(|it| it.2 != stay.place).count();
        }
    }
    println!("worn: right for {right} of {all} seconds, {false_moves} false moves");
    assert!(right * 100 >= all * 97 && false_moves <= 5);
}

#[test]
#[ignore = "needs the corpus"]
fn a_tag_does_not_stick_in_a_place_that_has_stopped_reading_it() {
    let events = events(
        &corpus("../cases/files/stuck-in-place"),
        ["inside", "outside"],
    );
    let [first, _, moved] = &events[..] else {
        panic!("{events:?}");
    };
    assert!(moved.2 == "b" && moved.0 - first.0 < 10.0, "{events:?}");
}

#[test]
#[ignore = "needs the corpus"]
fn a_fixed_tag_does_not_flap_between_near_and_far() {
    let (mut changes, mut near) = (0, 0);
    for recording in recordings("fixed-") {
        let events = events(&recording, ["near", "far"]);
        changes += events.len().saturating_sub(1);
        near += usize::from(events.last().is_some_and(|it| it.1 == "near"));
    }
    println!("fixed: {changes} changes, {near} tags end up near");
    assert!(changes <= 10 && near >= 15);
}

#[test]
#[ignore = "needs the corpus"]
fn cartons_on_a_real_belt_are_counted_exactly() {
    let recording = corpus("recorded/tunnel");
    for (settings, percent) in [("", 85), (", wait = '2s'", 95)] {
        let gate = "input = \"eye\"";
        let site = text_of(&recording, "site.toml").replace(gate, &format!("{gate}{settings}"));
        let verdicts = replay(&recording, &site).records("verdict");
        let right = verdicts.iter().filter(|it| it["ok"] == true).count();
        println!("tunnel{settings}: {right} of {} cartons", verdicts.len());
        assert!(verdicts.len() >= 20 && right * 100 >= verdicts.len() * percent);
    }
}
