//! A system clock that is wrong and is then put right, by libfaketime.

use serde_json::json;

use crate::support::http::{API, Served};
use crate::support::{Folder, Running};

const SITE: &str = "site.state_dir = 'state'
    rule = [{ name = 'r', when = 'seq(event(a), event(b))', within = '1h' }]";

fn start(folder: &Folder) -> Served {
    let mut command = folder.command(["run", "--config", "site.toml"]);
    command
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME_TIMESTAMP_FILE", folder.path("offset"))
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    Served::of(Running::start(&mut command))
}

/// The file is read at every look at the clock, so it must never be half written.
fn set_clock(folder: &Folder, offset: &str) {
    folder.write("offset.new", offset);
    std::fs::rename(folder.path("offset.new"), folder.path("offset")).unwrap();
}

fn site() -> Folder {
    Folder::with(&[("site.toml", &format!("{SITE}{API}"))])
}

#[track_caller]
fn assert_the_match_is_finished_today(served: &Served) {
    let now = jiff::Timestamp::now();
    let answer = served.post_events(&json!({"event": "b", "time": now.to_string()}).to_string());
    assert_eq!(answer.json()["late"], 0);
    let found = served
        .daemon
        .wait_for_records("detection", |it| !it.is_empty());
    assert_eq!(
        found[0]["end"].as_str().unwrap()[..19],
        now.to_string()[..19]
    );
}

#[test]
fn a_clock_that_was_three_days_ahead_is_shown_and_costs_no_state() {
    for is_restarted in [true, false] {
        let folder = site();
        set_clock(&folder, "+3d");
        let mut served = start(&folder);
        served.post_events(r#"{"event": "a"}"#);
        if is_restarted {
            served.daemon.stop().exited(0);
            set_clock(&folder, "+0");
            served = start(&folder);
        }
        set_clock(&folder, "+0");
        served.wait_until_shown("clock", "has gone back by");
        assert_the_match_is_finished_today(&served);
    }
}

#[test]
fn a_clock_that_is_behind_at_a_start_and_then_set_costs_no_state() {
    let folder = site();
    set_clock(&folder, "+0");
    let served = start(&folder);
    served.post_events(r#"{"event": "a"}"#);
    drop(served);
    set_clock(&folder, "-300d");
    let served = start(&folder);
    served.wait_until_shown("clock", "has gone back by");
    set_clock(&folder, "+0");
    served.wait_for("/status", |it| {
        it["warnings"].to_string().contains("forward again")
    });
    assert_the_match_is_finished_today(&served);
}
