//! SIGHUP, and a configuration that changes between runs.

use crate::support::http::{API, Served};
use crate::support::receiver::{Receiver, numbers, stale_events};
use crate::support::simulator::simulate;
use crate::support::{Folder, eventually, records};

fn write_site(folder: &Folder, tables: &str) {
    let general = "site.state_dir = 'state'\nordering.max_lateness = '50ms'";
    folder.write("site.toml", format!("{general}\n{tables}{API}"));
}

fn start(tables: &str) -> (Folder, Served) {
    let folder = Folder::with(&[]);
    write_site(&folder, tables);
    let served = Served::start(&folder);
    (folder, served)
}

fn reload(folder: &Folder, served: &Served, tables: &str) {
    let reloads = || served.daemon.stderr().matches("reloaded the").count();
    let before = reloads();
    write_site(folder, tables);
    served.daemon.signal("HUP");
    eventually(|| (reloads() > before).then_some(())).expect("a reload");
}

fn rule(name: &str, second: &str) -> String {
    format!("[[rule]]\nname = '{name}'\nwhen = 'seq(event(a), event({second}))'\nwithin = '1h'\n")
}

fn post(served: &Served, name: &str) {
    let answer = served.post_events(&format!(r#"{{"event":"{name}"}}"#));
    assert_eq!(answer.status, 200);
}

#[test]
fn only_readers_that_changed_reconnect() {
    let [
        (same, same_at),
        (changed, changed_at),
        (removed, removed_at),
        (added, added_at),
    ] = [(); 4].map(|()| simulate(1, ["--rate", "1"]));
    let reader = |name: &str, at: &[String], keys: &str| {
        format!(
            "[[reader]]\nname = '{name}'\naddress = '{}'\n{keys}\n",
            at[0]
        )
    };
    let kept = reader("same", &same_at, "");
    let (folder, served) = start(
        &[
            reader("removed", &removed_at, ""),
            kept.clone(),
            reader("changed", &changed_at, ""),
        ]
        .concat(),
    );
    let up = |count: usize| {
        move |health: &[serde_json::Value]| {
            health.iter().filter(|h| h["state"] == "up").count() >= count
        }
    };
    served.daemon.wait_for_records("health", up(3));

    let after = [
        kept,
        reader("changed", &changed_at, "keepalive = '2s'"),
        reader("added", &added_at, ""),
    ];
    reload(&folder, &served, &after.concat());
    changed.wait_for_records("connected", |lines| lines.len() == 2);
    removed.wait_for_records("disconnected", |lines| lines.len() == 1);
    added.wait_for_records("connected", |lines| lines.len() == 1);
    assert_eq!(records(&same.stdout(), "connected").len(), 1);
    assert!(records(&same.stdout(), "disconnected").is_empty());
}

#[test]
fn outputs_come_and_go_and_a_backlog_follows_its_name() {
    let wrong = Receiver::start(0, |_| "404 Not Found");
    let right = Receiver::start(0, |_| "200 OK");
    let wms =
        |receiver: &Receiver| format!("[[output]]\nname = 'wms'\nurl = '{}'\n", receiver.url());
    let (folder, served) = start(&(wms(&wrong) + "[[output]]\nurl = 'stdout:'"));
    served.post_events(&stale_events(0..2));
    reload(
        &folder,
        &served,
        &(wms(&right) + "[[output]]\nurl = 'file:new.jsonl'"),
    );
    served.post_events(&stale_events(2..4));

    assert_eq!(numbers(&right.wait_for(|all| all.len() >= 4)), [0, 1, 2, 3]);
    assert_eq!(numbers(&served.daemon.stop().records("late")), [0, 1]);
    let file = std::fs::read_to_string(folder.path("new.jsonl")).unwrap();
    assert_eq!(numbers(&records(&file, "late")), [2, 3]);
}

#[test]
fn any_error_keeps_the_old_configuration() {
    let unreadable_secret = "[[output]]\nurl = 'http://127.0.0.1:9/'\ntoken_file = 'absent.token'";
    let (folder, served) = start("");
    for (tables, cause) in [
        ("[[outptu]]", "outptu"),
        (unreadable_secret, "absent.token"),
    ] {
        write_site(&folder, tables);
        served.daemon.signal("HUP");
        served.daemon.wait_for_log(cause);
    }
    served.post_events(&stale_events(0..1));
    assert_eq!(
        numbers(&served.daemon.stop().exited(0).records("late")),
        [0]
    );
}

#[test]
fn unchanged_rules_keep_their_partial_matches_over_a_reload_and_a_crash() {
    let (folder, served) = start(&(rule("removed", "c") + &rule("kept", "b")));
    post(&served, "a");
    reload(
        &folder,
        &served,
        &(rule("kept", "b") + &rule("second", "d")),
    );
    drop(served);

    write_site(&folder, &(rule("third", "e") + &rule("kept", "b")));
    let served = Served::start(&folder);
    for name in ["c", "b", "a", "e"] {
        post(&served, name);
    }
    let detections = served.daemon.stop().exited(0).records("detection");
    let rules: Vec<_> = detections.iter().map(|record| &record["rule"]).collect();
    assert_eq!(rules, ["kept", "third"]);
}
