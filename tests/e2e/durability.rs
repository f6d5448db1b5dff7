//! The state directory, with real processes and real signals.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::support::http::{API, Served};
use crate::support::receiver::{Receiver, numbers, stale_events};
use crate::support::simulator::simulate;
use crate::support::{Folder, Running, eventually, free_port};

const RUN: [&str; 3] = ["run", "--config", "site.toml"];

const STORED: &str = "site.state_dir = 'state'\nordering.max_lateness = '50ms'\n";

const RULE: &str = "
[[rule]]
name = 'done'
when = 'seq(event(ordered, order), event(picked, order))'
within = '1h'
";

fn event(name: &str, order: u32) -> String {
    format!(r#"{{"event":"{name}","order":{order},"id":"{name}-{order}"}}"#)
}

/// Kills the daemon at some point in its handling of an event. Returns whether it had answered.
fn kill_while_posting(served: Served, body: &str, random: &mut fastrand::Rng) -> bool {
    let mut stream = served.connect();
    let head = "POST /events HTTP/1.0\r\nContent-Length";
    write!(stream, "{head}: {}\r\n\r\n{body}", body.len()).unwrap();
    std::thread::sleep(Duration::from_micros(1 << random.u8(..18)));
    drop(served);
    let mut answer = String::new();
    let _ = stream.read_to_string(&mut answer);
    answer.contains(" 200 ")
}

#[test]
fn kill_9_loses_no_detection_while_the_receiver_is_down_and_then_flaky() {
    const ORDERS: u32 = 60;

    let port = free_port();
    let output = format!("[[output]]\nurl = 'http://127.0.0.1:{port}/'\nbatch = 4");
    let folder = Folder::with(&[("site.toml", &format!("{STORED}{RULE}{output}{API}"))]);
    let mut random = fastrand::Rng::with_seed(7);
    let mut served = Served::start(&folder);
    let mut receiver = None;
    // Each order is picked a few events after it was placed, so matches are open at every kill.
    let events = (0..ORDERS + 3).flat_map(|order| {
        let ordered = (order < ORDERS).then(|| event("ordered", order));
        ordered
            .into_iter()
            .chain(order.checked_sub(3).map(|order| event("picked", order)))
    });
    for (step, body) in events.enumerate() {
        if step == 50 {
            let mut luck = random.fork();
            let flaky =
                move |_: &_| ["503 Service Unavailable", "200 OK", "200 OK"][luck.usize(..3)];
            receiver = Some(Receiver::start(port, flaky));
        }
        let mut is_acknowledged = false;
        if step % 8 == 7 {
            is_acknowledged = kill_while_posting(served, &body, &mut random);
            served = Served::start(&folder);
        }
        if !is_acknowledged {
            assert_eq!(served.post_events(&body).status, 200);
        }
    }

    let order_of = |record: &Value| record["bindings"]["order"].as_str()?.parse::<u32>().ok();
    let is_last = |record: &Value| order_of(record) == Some(ORDERS - 1);
    let received = receiver.unwrap().wait_for(|all| all.iter().any(is_last));
    let (mut first_of_order, mut in_order) = (BTreeMap::new(), Vec::new());
    for (order, record) in received.iter().filter_map(|r| Some((order_of(r)?, r))) {
        let first = first_of_order.entry(order).or_insert_with(|| {
            in_order.push(order);
            record
        });
        assert_eq!(*first, record);
    }
    assert_eq!(in_order, Vec::from_iter(0..ORDERS));
    let outages = received.iter().filter(|record| record["state"] == "down");
    let outages: BTreeSet<_> = outages.map(|record| record["id"].as_str()).collect();
    assert!(outages.len() >= 10, "{outages:?}");
}

#[test]
fn tags_neither_leave_nor_arrive_again_over_a_long_outage() {
    let (_simulator, addresses) = simulate(1, ["--tags", "5", "--antennas", "1"]);
    let site = format!(
        "site.state_dir = 'state'
         reader = [{{ name = 'dock', address = '{}' }}]
         place = [{{ name = 'room', antennas = ['dock:1'], leave_after = '2s' }}]
         report = [{{ name = 'stock', readers = ['room'], duration = '1s', set = 'current' }}]",
        addresses[0]
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let all_inside = |all: &[Value]| all.iter().filter(|e| e["event"] == "inside").count() == 5;
    let before = folder.start(RUN).wait_for_records("event", all_inside);
    std::thread::sleep(Duration::from_secs(3));

    let restart = jiff::Timestamp::now();
    let daemon = folder.start(RUN);
    let is_sure_again = |report: &Value| {
        let start: jiff::Timestamp = report["start"].as_str().unwrap().parse().unwrap();
        start > restart && report["uncertain"] != true
    };
    let reports = daemon.wait_for_records("report", |all| all.iter().any(is_sure_again));
    let blind = reports.iter().filter(|report| report["uncertain"] == true);
    assert!(blind.count() >= 2, "{reports:?}");
    let last = reports.last().unwrap();
    assert_eq!(last["reports"][0]["groups"][0]["count"], 5, "{last}");
    for event in daemon.stop().exited(0).records("event") {
        assert!(before.contains(&event), "{event}");
    }
}

#[test]
fn a_clean_restart_repeats_nothing_and_remembers_ids() {
    let folder = Folder::with(&[("site.toml", &format!("{STORED}{API}"))]);
    let stale = r#"{"event":"old","time":"2020-01-01T00:00:00Z","id":"a"}"#;
    let runs = [(); 2].map(|()| {
        let served = Served::start(&folder);
        let duplicates = served.post_events(stale).json()["duplicates"].as_u64();
        let late = served.daemon.stop().exited(0).records("late").len();
        (duplicates, late)
    });
    assert_eq!(runs, [(Some(0), 1), (Some(1), 0)]);
}

#[test]
fn a_start_says_so_if_it_has_state_to_restore() {
    let folder = Folder::with(&[("site.toml", &format!("{STORED}{API}"))]);
    let said = [(); 2].map(|()| {
        let log = Served::start(&folder).daemon.stop().exited(0).stderr;
        log.contains("restoring the stored state")
    });
    assert_eq!(said, [false, true]);
}

#[test]
fn a_second_daemon_is_refused() {
    let folder = Folder::with(&[("site.toml", STORED)]);
    let first = folder.start(RUN);
    first.wait_for_log("started");
    assert!(
        folder
            .run(RUN)
            .exited(1)
            .stderr
            .contains("already using it")
    );
    first.stop().exited(0);
}

#[test]
fn a_damaged_database_is_kept_aside_and_reported() {
    let folder = Folder::with(&[("site.toml", "site.state_dir = '.'")]);
    let rubbish = "not a database".repeat(1000);
    folder.write("state.db", &rubbish);
    let daemon = folder.start(RUN);
    let health = daemon.wait_for_records("health", |records| !records.is_empty());
    assert_eq!(health[0]["state"], "degraded");
    assert!(
        daemon
            .stop()
            .exited(0)
            .stderr
            .contains("state.db.damaged-1")
    );
    let kept = std::fs::read_to_string(folder.path("state.db.damaged-1"));
    assert_eq!(kept.unwrap(), rubbish);
}

#[test]
fn a_disk_that_takes_no_more_refuses_events_and_loses_none_that_were_acknowledged() {
    let port = free_port();
    let outputs = format!(
        "output = [{{ url = 'stdout:', records = ['health'] }}, {{ url = 'http://127.0.0.1:{port}/' }}]"
    );
    let folder = Folder::with(&[("site.toml", &format!("{STORED}{outputs}{API}"))]);
    let mut limited = Command::new("sh");
    let script = "trap '' XFSZ; ulimit -f 2000; exec \"$0\" run --config site.toml";
    limited.args(["-c", script, env!("CARGO_BIN_EXE_tagwarden")]);
    let served = Served::of(Running::start(limited.current_dir(folder.path(""))));

    let mut acknowledged = 0;
    let refusal = eventually(|| {
        let answer = served.post_events(&stale_events(acknowledged..acknowledged + 500));
        acknowledged += if answer.status == 200 { 500 } else { 0 };
        (answer.status != 200).then_some(answer)
    });
    assert_eq!(refusal.unwrap().status, 503);
    let health = served.daemon.wait_for_records("health", |r| !r.is_empty());
    assert_eq!(health[0]["state"], "degraded");
    served.daemon.wait_for_log("the state cannot be stored");
    drop(served);

    let receiver = Receiver::start(port, |_| "200 OK");
    let _daemon = folder.start(RUN);
    let received = receiver.wait_for(|all| all.iter().any(|record| record["state"] == "up"));
    assert!(acknowledged > 0);
    assert!(numbers(&received).starts_with(&Vec::from_iter(0..acknowledged)));
}
