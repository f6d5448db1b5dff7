//! The binary on state directories that the first release wrote.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::http::Served;
use crate::support::receiver::Receiver;
use crate::support::{Folder, free_port, repository};

fn sample(name: &str, file: &str) -> Vec<u8> {
    fs::read(repository(&format!("tests/samples/format-1/{name}/{file}"))).unwrap_or_default()
}

fn lines(name: &str, file: &str) -> Vec<Value> {
    let text = String::from_utf8(sample(name, file)).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

/// The samples' readers and outputs have fixed ports from 15100 up, which a test must not dial.
fn configure(folder: &Folder, name: &str, output_port: u16) {
    let site = String::from_utf8(sample(name, "site.toml")).unwrap();
    let mut pieces = site.split("127.0.0.1:15");
    let mut moved = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let rest = &piece[3..];
        let port = if rest.starts_with("/all") {
            output_port
        } else {
            free_port()
        };
        moved += &format!("127.0.0.1:{port}{rest}");
    }
    folder.write("site.toml", moved);
}

fn copy_of(name: &str) -> Folder {
    let folder = Folder::with(&[]);
    fs::create_dir(folder.path("state")).unwrap();
    for file in ["state/state.db", "state/state.db-wal"] {
        folder.write(file, sample(name, file));
    }
    configure(&folder, name, free_port());
    folder
}

/// How long the daemon takes here to get through the upgrade.
fn time_to_upgrade(name: &str) -> Duration {
    let (folder, start) = (copy_of(name), Instant::now());
    let daemon = folder.start(["run", "--config", "site.toml"]);
    daemon.wait_for_log("upgraded the state from format 1");
    start.elapsed()
}

#[test]
fn an_upgrade_that_is_killed_at_random_points_loses_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["brief-stopped", "rules-killed", "warehouse-killed"] {
        let (folder, usual) = (copy_of(name), time_to_upgrade(name));
        for attempt in 1..=12 {
            let daemon = folder.start(["run", "--config", "site.toml"]);
            let share = (f64::from(attempt) - random.f64()) / 10.0;
            std::thread::sleep(usual.mul_f64(share));
            drop(daemon);
        }

        let receiver = Receiver::start(0, |_| "200 OK");
        configure(&folder, name, receiver.port);
        let served = Served::start(&folder);
        let backlog = lines(name, "backlog/all.jsonl");
        let received = receiver.wait_for(|records| records.len() >= backlog.len());
        assert_eq!(received[..backlog.len()], backlog, "{name}");
        for event in lines(name, "seen.jsonl") {
            let receipt = served.post_events(&event.to_string()).json();
            assert_eq!(receipt["duplicates"], 1, "{name}: {event}");
        }
        if name == "brief-stopped" {
            assert_the_match_finishes(name, &served, &receiver);
        }
        let log = served.daemon.stop().exited(0).stderr;
        assert!(!log.contains("damaged"), "{log}");
        let kept = fs::read(folder.path("state/format-1/state.db")).unwrap();
        assert!(kept == sample(name, "state/state.db"), "{name}");
    }
}

fn assert_the_match_finishes(name: &str, served: &Served, receiver: &Receiver) {
    for event in lines(name, "finish.jsonl") {
        assert_eq!(served.post_events(&event.to_string()).json()["accepted"], 1);
    }
    let resumed = lines(name, "resumed.jsonl");
    let expected = resumed.iter().find(|it| it["type"] == "detection").unwrap();
    // The times are not compared, since the daemon has moved the sample's state back to today.
    let is_it = |record: &Value| {
        ["/rule", "/bindings", "/evidence/0/id"]
            .iter()
            .all(|part| record.pointer(part) == expected.pointer(part))
    };
    receiver.wait_for(|records| records.iter().any(is_it));
}

#[test]
fn nothing_is_changed_if_the_copy_cannot_be_made() {
    let folder = copy_of("rules-stopped");
    folder.write("state/format-1.partial", "a file in the way");
    let refusal = folder
        .run(["run", "--config", "site.toml"])
        .exited(1)
        .stderr;
    assert!(refusal.contains("has been left untouched"), "{refusal}");
    assert!(
        fs::read(folder.path("state/state.db")).unwrap()
            == sample("rules-stopped", "state/state.db")
    );
}

#[test]
fn the_stock_of_the_first_release_is_there_at_once() {
    for name in ["warehouse-stopped", "warehouse-killed"] {
        let folder = copy_of(name);
        let stock = Served::start(&folder).get("/stock?limit=10000").json();
        let known: serde_json::Map<_, _> =
            serde_json::from_slice(&sample(name, "where.json")).unwrap();
        let known = Vec::from_iter(known.into_values());
        let places = |tags: &[Value]| {
            let placed = tags.iter().filter(|it| it["place"].is_string());
            BTreeSet::from_iter(
                placed.map(|it| ["epc", "place", "container"].map(|field| it[field].to_string())),
            )
        };
        assert!(!places(&known).is_empty(), "{name}");
        assert_eq!(
            places(stock["items"].as_array().unwrap()),
            places(&known),
            "{name}"
        );
    }
}
