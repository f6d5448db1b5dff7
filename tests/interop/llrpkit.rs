//! The daemon against a reader that others wrote, and what it sends against Wireshark's dissector.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::thread::JoinHandle;

use serde_json::Value;

use crate::support::simulator::simulate;
use crate::support::{Folder, Running, free_port};
use crate::wireshark::write_capture;

const TAGS: usize = 12;

fn emulator(port: u16) -> Running {
    let options = format!("emulate --port {port} --tags {TAGS} --rate 200 --antennas 4 --seed 1");
    Running::start(Command::new("llrpkit").args(options.split(' ')))
}

fn room(port: u16) -> Folder {
    let site = format!(
        r#"
        [[reader]]
        name = "emulator"
        address = "127.0.0.1:{port}"

        [[place]]
        name = "room"
        antennas = ["emulator:1", "emulator:2", "emulator:3", "emulator:4"]

        [[rule]]
        name = "arrived"
        when = "inside(tag, room)"

        [[report]]
        name = "stock"
        readers = ["room"]
        duration = "3s"
        set = "current"
        "#
    );
    Folder::with(&[("site.toml", &site)])
}

fn members(report: &Value) -> BTreeSet<&str> {
    let members = report["reports"][0]["groups"][0]["members"].as_array();
    members
        .into_iter()
        .flatten()
        .map(|member| member["uri"].as_str().unwrap())
        .collect()
}

/// Waits for `count` more reports that list every tag, and returns the last.
fn wait_for_full_reports(daemon: &Running, count: usize) -> Value {
    let before = daemon.wait_for_records("report", |_| true).len();
    let is_full = |report: &&Value| members(report).len() == TAGS;
    let reports = daemon.wait_for_records("report", |reports| {
        reports[before..].iter().filter(is_full).count() >= count
    });
    reports.iter().rfind(is_full).unwrap().clone()
}

fn wait_for_state(daemon: &Running, state: &str) {
    daemon.wait_for_records("health", |records| {
        records
            .last()
            .is_some_and(|record| record["state"] == state)
    });
}

#[track_caller]
fn assert_each_tag_was_detected_once(daemon: Running, report: &Value) {
    let detections = daemon.stop().exited(0).records("detection");
    let mut detected = Vec::from_iter(
        detections
            .iter()
            .map(|found| found["bindings"]["tag"].as_str().unwrap()),
    );
    detected.sort_unstable();
    assert_eq!(detected, Vec::from_iter(members(report)));
}

#[test]
fn a_name_and_an_address_give_each_tag_once_and_a_full_report() {
    let port = free_port();
    let _emulator = emulator(port);
    let folder = room(port);
    let daemon = folder.start(["run", "--config", "site.toml"]);
    let report = wait_for_full_reports(&daemon, 3);
    assert_each_tag_was_detected_once(daemon, &report);
}

#[test]
fn the_daemon_outlives_the_emulator_being_killed() {
    let port = free_port();
    let first = emulator(port);
    let folder = room(port);
    let daemon = folder.start(["run", "--config", "site.toml"]);
    wait_for_full_reports(&daemon, 1);

    first.signal("KILL");
    first.wait();
    wait_for_state(&daemon, "down");
    let _second = emulator(port);
    wait_for_state(&daemon, "up");
    let report = wait_for_full_reports(&daemon, 2);
    assert_each_tag_was_detected_once(daemon, &report);
}

/// Relays one connection to `reader`. Returns where to connect, and then all that the client sent.
fn tap(reader: String) -> (String, JoinHandle<Vec<u8>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let relay = move || {
        let (mut client, _) = listener.accept().unwrap();
        let mut reader = TcpStream::connect(reader).unwrap();
        let (mut from, mut to) = (reader.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        let (mut sent, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            sent.extend_from_slice(&buffer[..count]);
            let _ = reader.write_all(&buffer[..count]);
        }
        let _ = reader.shutdown(Shutdown::Both);
        sent
    };
    (address, std::thread::spawn(relay))
}

#[test]
fn tshark_finds_nothing_malformed_in_what_the_client_sends() {
    let keys = "keepalive = \"2s\"\npower_dbm = 25\ninputs = { eye = 1 }\noutputs = { lamp = 2 }";
    for (options, more) in [
        (
            "--quirk leftovers,refuse-id-zero,etsi",
            "trigger = { input = 'eye' }",
        ),
        (
            "--vendor impinj --quirk etsi",
            "channel = [1, 3]\nsearch_mode = 'single-target'",
        ),
        (
            "--vendor zebra",
            "trigger = { input = 'eye', level = 'low', for = '5s' }",
        ),
        ("--quirk new-version", ""),
    ] {
        let (simulator, mut addresses) = simulate(1, options.split(' ').chain(["--show-requests"]));
        let (address, tapped) = tap(addresses.remove(0));
        let folder = Folder::with(&[(
            "site.toml",
            &format!("[[reader]]\nname = \"r\"\naddress = \"{address}\"\n{keys}\n{more}"),
        )]);
        let daemon = folder.start(["run", "--config", "site.toml"]);
        simulator.wait_for_records("request", |lines| {
            lines
                .iter()
                .any(|line| line["request"]["message"] == "KEEPALIVE_ACK")
        });
        daemon.stop().exited(0);
        let sent = tapped.join().unwrap();

        let mut frames = Vec::new();
        let mut rest = &sent[..];
        while !rest.is_empty() {
            frames.push(
                rest.split_off(..llrp::Header::parse(rest).unwrap().len)
                    .unwrap(),
            );
        }
        assert!(frames.len() >= 15, "{options}");
        let capture = write_capture(&folder, frames.iter().copied(), "-q -T 40000,5084");
        // tshark 4.0 flags every SET_PROTOCOL_VERSION, as it does not count the one byte in it.
        let sound = "(llrp && !(_ws.malformed || _ws.expert.severity >= warning)) \
                     || (llrp.type == 47 && llrp.length == 11)";
        let mut tshark = Command::new("tshark");
        let listed = Running::start(tshark.args(["-Y", sound, "-r"]).arg(capture))
            .wait()
            .exited(0)
            .stdout;
        assert_eq!(listed.lines().count(), frames.len(), "{options}\n{listed}");
    }
}
