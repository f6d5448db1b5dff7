//! The first release's replays, which every later one must repeat byte for byte.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Folder, repository};

/// A folder's entries, in order of name.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn folders_in(path: &str) -> Vec<PathBuf> {
    let mut folders = entries(&repository(path));
    folders.retain(|entry| entry.is_dir());
    folders
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// Replays a copy of the files beside `expected`, and says what is wrong with the result.
fn fault(expected: &Path, args: &[&str]) -> Option<String> {
    let scratch = Folder::with(&[]);
    let beside = entries(expected.parent().unwrap());
    for file in beside.iter().filter(|entry| entry.is_file()) {
        scratch.write(name(file), fs::read(file).unwrap());
    }
    let replay = scratch.run(["replay"].into_iter().chain(args.iter().copied()));
    let fault = if replay.status.success() {
        first_difference(&fs::read_to_string(expected).unwrap(), &replay.stdout)?
    } else {
        format!("{}\n{}", replay.status, replay.stderr)
    };
    Some(format!("{}: {fault}", expected.display()))
}

fn first_difference(expected: &str, found: &str) -> Option<String> {
    let (mut expected, mut found) = (expected.lines(), found.lines());
    let mut number = 0;
    loop {
        number += 1;
        match (expected.next(), found.next()) {
            (None, None) => return None,
            (expected, found) if expected == found => {}
            (expected, found) => {
                let [expected, found] = [expected, found].map(|line| line.unwrap_or("the end"));
                return Some(format!(
                    "line {number}\nexpected {expected}\n   found {found}"
                ));
            }
        }
    }
}

#[track_caller]
fn assert_no_faults(replays: impl Iterator<Item = Option<String>>) {
    let replays: Vec<_> = replays.collect();
    assert!(!replays.is_empty(), "there was nothing to replay");
    let faults: Vec<_> = replays.into_iter().flatten().collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn replay_golden(folder: &Path) -> Option<String> {
    let args = fs::read_to_string(folder.join("args")).unwrap();
    let args: Vec<_> = args.lines().collect();
    fault(&folder.join("expected.jsonl"), &args)
}

#[test]
fn outside_events_give_the_records_of_the_first_release() {
    let folders = folders_in("tests/golden/events");
    assert_no_faults(folders.iter().map(|folder| replay_golden(folder)));
}

#[test]
fn reads_give_the_pinned_records() {
    let folders = folders_in("tests/golden/reads");
    assert_no_faults(folders.iter().map(|folder| replay_golden(folder)));
}

#[test]
fn recordings_of_format_1_give_the_pinned_records() {
    let samples = folders_in("tests/samples/format-1");
    let files = samples.iter().flat_map(|sample| entries(sample));
    let recordings = files.filter(|file| file.extension().is_some_and(|it| it == "rec"));
    // What the release gave on resuming is never remade, so with reads it rests on that release's
    // location models. The daemon's own tests compare the part of it that does not.
    let is_comparable = |file: &PathBuf| {
        let sample = name(file.parent().unwrap());
        name(file) != "resumed.rec"
            || ["rules", "detector", "brief"]
                .iter()
                .any(|it| sample.starts_with(it))
    };
    assert_no_faults(recordings.filter(is_comparable).map(|recording| {
        let args = ["--config", "site.toml", name(&recording)];
        fault(&recording.with_extension("jsonl"), &args)
    }));
}
