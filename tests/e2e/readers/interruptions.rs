//! A pallet passes while its reader cannot be heard. Every setting is at its default.
//!
//! `TAGWARDEN_INTERRUPTION` gives the interruption's length in seconds, which is otherwise 5.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use super::*;
use crate::support::{Finished, free_port, records};

/// When the pallets set off, which leaves the daemon time to connect.
const SET_OFF: u64 = 5;
/// When an interruption begins: the pallets are in range, and cross about 2.5 s later.
const BEGIN: u64 = SET_OFF + 4;
const TAGS: usize = 13;

fn length() -> u64 {
    std::env::var("TAGWARDEN_INTERRUPTION").map_or(5, |seconds| seconds.parse().unwrap())
}

struct Dock {
    _folder: Folder,
    simulator: Running,
    daemon: Running,
    began: Timestamp,
}

impl Dock {
    /// Each door has a name, and its reader a vendor and quirks. One pallet leaves by each.
    fn start(doors: &[(&str, &str, &[String])]) -> Self {
        let mut scenario = format!(
            "load = [{{ move = 'out', cases = 12, start = '{SET_OFF}s' }}]\nradio.tag_spread_db = 1\n"
        );
        for (position, (name, vendor, quirks)) in doors.iter().enumerate() {
            let x = position * 100;
            scenario += &format!(
                "[[door]]\nname = '{name}'\nat = [{x}, 0]\n\
                 [[reader]]\nname = '{name}'\nvendor = '{vendor}'\nquirks = {quirks:?}\n"
            );
        }
        let folder = Folder::with(&[("dock.toml", &scenario)]);
        let simulator = folder.start(["simulate", "dock.toml", "--listen", "127.0.0.1:0"]);
        let listening = simulator.wait_for_records("listening", |found| found.len() == doors.len());
        let began = Timestamp::now();
        let mut site =
            "[[output]]\nurl = 'stdout:'\nrecords = ['event', 'late', 'health']\n".to_owned();
        for line in &listening {
            let name = line["reader"].as_str().unwrap();
            site += &block(name, line["address"].as_str().unwrap(), "");
            site += &format!(
                "[[portal]]\nname = '{name}'\ninner = ['{name}:1', '{name}:2']\nouter = ['{name}:3', '{name}:4']\n"
            );
        }
        folder.write("site.toml", site);
        Self {
            daemon: folder.start(["run", "--config", "site.toml"]),
            began,
            simulator,
            _folder: folder,
        }
    }

    fn at(&self, second: u64) -> Timestamp {
        self.began + Duration::from_secs(second)
    }

    fn sleep_until(&self, second: u64) {
        let left = self.at(second).duration_since(Timestamp::now());
        sleep(left.try_into().unwrap_or_default());
    }

    /// Requires that every tag crossed during the interruption, and is said once to have done so then.
    fn finish(self, doors: usize) -> Finished {
        self.sleep_until(BEGIN + length());
        let interruption = self.at(BEGIN)..self.at(BEGIN + length());
        let truth = self
            .simulator
            .wait_for_records("passage", |truth| truth.len() == doors * TAGS);
        self.daemon
            .wait_for_records("event", |events| passages(events).len() >= truth.len());
        let finished = self.daemon.stop().exited(0);
        let events = finished.records("event");
        let passed = passages(&events);
        for truth in &truth {
            assert!(interruption.contains(&time(truth)), "{truth}");
            let found = Vec::from_iter(passed.iter().filter(|it| it["epc"] == truth["epc"]));
            let [event] = found[..] else {
                panic!("{truth} gave {found:?}")
            };
            let since: Timestamp = event["since"].as_str().unwrap().parse().unwrap();
            let error = since.duration_since(time(truth)).as_secs_f64().abs();
            assert!(
                event["portal"] == truth["portal"] && event["direction"] == "out" && error < 1.5,
                "{truth} gave {event}"
            );
        }
        assert_eq!(finished.records("late"), [] as [Value; 0]);
        finished
    }
}

fn passages(events: &[Value]) -> Vec<&Value> {
    Vec::from_iter(events.iter().filter(|event| event["event"] == "passed"))
}

#[test]
fn a_stall_a_reconnect_or_a_clock_that_steps_back_loses_no_tag_and_holds_up_no_other_door() {
    let during = |quirk| format!("{quirk}@{BEGIN}s..{}s", BEGIN + length());
    let doors: [(&str, &str, &[String]); 6] = [
        ("calm", "plain", &[]),
        ("stall", "plain", &[during("stall")]),
        (
            "monitored",
            "impinj",
            &[during("stall"), "clock-2000".into()],
        ),
        ("reconnect", "impinj", &[during("outage")]),
        (
            "trickle",
            "zebra",
            &[
                during("outage"),
                "slow-backlog".into(),
                "uptime-only".into(),
            ],
        ),
        ("clock", "plain", &[format!("clock-slow@{SET_OFF}s")]),
    ];
    let finished = Dock::start(&doors).finish(doors.len());

    let events = finished.records("event");
    let delayed = passages(&events)
        .into_iter()
        .filter(|it| it["delayed"] == true);
    let delayed = BTreeSet::from_iter(delayed.map(|it| it["portal"].as_str().unwrap()));
    assert!(
        delayed.contains("stall") && !delayed.contains("calm") && !delayed.contains("clock"),
        "{delayed:?}"
    );

    let health = finished.records("health");
    for door in ["stall", "monitored"] {
        let states = Vec::from_iter(of(&health, door).into_iter().map(|it| &it["state"]));
        assert_eq!(states, ["up", "down", "up"], "{door}");
    }
    let steps = Vec::from_iter(
        finished
            .stderr
            .lines()
            .filter(|line| line.contains("clock has stepped")),
    );
    assert!(
        matches!(steps[..], [line] if line.contains("reader=clock")),
        "{steps:?}"
    );
    assert!(!finished.stderr.contains("another client"));

    // A short stall is over before any door has decided.
    if length() >= 20 {
        let is_calm = |line: &str| line.contains(r#""passed""#) && line.contains(r#""calm""#);
        let last = finished
            .stdout
            .lines()
            .rev()
            .find(|line| is_calm(line))
            .unwrap();
        let before = &finished.stdout[..finished.stdout.find(last).unwrap()];
        assert_eq!(
            of(&records(before, "health"), "stall").last().unwrap()["state"],
            "down"
        );
    }
}

#[test]
fn a_daemon_that_is_paused_loses_no_tag_and_no_connection() {
    let doors: [(&str, &str, &[String]); 2] = [
        ("plain", "plain", &[]),
        ("monitored", "impinj", &["clock-2000".into()]),
    ];
    let dock = Dock::start(&doors);
    dock.sleep_until(BEGIN);
    dock.daemon.signal("STOP");
    dock.sleep_until(BEGIN + length());
    dock.daemon.signal("CONT");
    let finished = dock.finish(doors.len());

    let health = finished.records("health");
    for (door, ..) in doors {
        assert!(
            of(&health, door).iter().all(|it| it["state"] == "up"),
            "{health:?}"
        );
    }
    assert!(!finished.stderr.contains("clock has stepped"));
}

/// The reader's link monitor gives up when the daemon does, which frees it for a new connection.
#[test]
fn a_stall_that_outlasts_catch_up_ends_in_a_new_connection() {
    let stall_ends = Timestamp::now() + Duration::from_secs(10);
    let (simulator, address) = simulated("--vendor impinj --quirk stall@4s..10s");
    let folder = Folder::with(&[]);
    let daemon = run(
        &folder,
        &block("dock", &address, "catch_up = '2s'\nkeepalive = '300ms'"),
    );
    let connected = simulator.wait_for_records("connected", |lines| lines.len() >= 2);
    let again = time(connected.last().unwrap());
    daemon.wait_for_records("read", |reads| reads.iter().any(|read| time(read) > again));

    let hung_up = time(&records(&simulator.stdout(), "disconnected")[0]);
    assert!(hung_up < stall_ends, "{hung_up} {stall_ends}");
}

#[test]
fn a_reader_that_dials_in_is_outwaited_or_replaced_too() {
    let folder = Folder::with(&[]);
    let ports = ["stall@4s..9s", "half-open@0s..4900ms"]
        .map(|quirk| (quirk, format!("127.0.0.1:{}", free_port())));
    let blocks = (ports.iter())
        .map(|(name, port)| format!("[[reader]]\nname = '{name}'\nlisten = '{port}'\n"));
    let daemon = run(&folder, &String::from_iter(blocks));
    let _simulators = ports.each_ref().map(|(quirk, port)| {
        folder.start([
            "simulate", "--dial", port, "--tags", "4", "--rate", "20", "--quirk", quirk,
        ])
    });
    let reads = daemon.wait_for_records("read", |reads| {
        ports.iter().all(|(name, _)| of(reads, name).len() >= 200)
    });
    for (name, _) in ports {
        wait_for_health(&daemon, name, "down", "nothing heard");
        let mut times = Vec::from_iter(of(&reads, name).into_iter().map(time));
        times.sort();
        let gaps = times.windows(2).map(|pair| pair[1].duration_since(pair[0]));
        assert!(gaps.max().unwrap().as_millis() < 1000, "{name}");
    }
}
