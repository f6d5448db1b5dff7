//! The daemon against a reader that others wrote, and what it sends against Wireshark's dissector.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::thread::JoinHandle;

use serde_json::{Value, json};

use crate::support::simulator::simulate;
use crate::support::{Folder, Running, eventually, free_port};
use crate::wireshark::assert_sound;

const TAGS: usize = 12;

pub fn emulator(port: u16) -> Running {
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

/// All that a client sent, and all that its reader did.
type Traffic = (Vec<u8>, Vec<u8>);

/// Relays one connection to `reader`. Returns where to connect, and then the traffic.
fn tap(reader: String) -> (String, JoinHandle<Traffic>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let copy = |mut from: TcpStream, mut to: TcpStream| {
        let (mut sent, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            sent.extend_from_slice(&buffer[..count]);
            let _ = to.write_all(&buffer[..count]);
        }
        let _ = to.shutdown(Shutdown::Both);
        sent
    };
    let relay = move || {
        let (client, _) = listener.accept().unwrap();
        let reader = TcpStream::connect(reader).unwrap();
        let (from, to) = (reader.try_clone().unwrap(), client.try_clone().unwrap());
        let received = std::thread::spawn(move || copy(from, to));
        (copy(client, reader), received.join().unwrap())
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
        (
            "--vendor impinj",
            "read = ['epc', 'tid', 'user:0:4']\nselect = 'urn:epc:pat:sscc-96:*.0614141.*'",
        ),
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
        let (sent, _) = tapped.join().unwrap();
        assert!(assert_sound(&sent) >= 15, "{options}");
    }
}

#[test]
fn the_daemon_reads_tids_and_user_memory_and_has_the_emulator_filter() {
    let port = free_port();
    let _emulator = emulator(port);
    let direct = format!("127.0.0.1:{port}");
    let site = |address: &str, keys: &str| {
        let site = format!(
            "output = [{{ url = 'stdout:', records = ['read'] }}]\n\
             [[reader]]\nname = 'r'\naddress = '{address}'\n{keys}"
        );
        Folder::with(&[("site.toml", &site)])
    };
    let epcs = |reads: &[Value]| {
        BTreeSet::from_iter(
            reads
                .iter()
                .map(|read| read["epc"].as_str().unwrap().to_owned()),
        )
    };
    let mut all = BTreeSet::new();
    for extensions in [true, false] {
        let folder = site(
            &direct,
            &format!("read = ['tid', 'user:0:4']\nextensions = {extensions}"),
        );
        let daemon = folder.start(["run", "--config", "site.toml"]);
        let reads = daemon.wait_for_records("read", |reads| epcs(reads).len() == TAGS);
        for read in &reads {
            // The emulator makes a TID of the end of the EPC.
            let tid = format!("E2801105{}", &read["epc"].as_str().unwrap()[8..]);
            assert_eq!(
                (&read["tid"], &read["user"]),
                (&tid.into(), &"0".repeat(16).into())
            );
        }
        daemon.stop().exited(0);
        all = epcs(&reads);
    }

    // The emulator's own reports show whether it was the one that filtered.
    let chosen = all.pop_last().unwrap();
    let (address, tapped) = tap(direct);
    let folder = site(&address, &format!("select = ['{chosen}']"));
    let daemon = folder.start(["run", "--config", "site.toml"]);
    let reads = daemon.wait_for_records("read", |reads| reads.len() >= 50);
    daemon.stop().exited(0);
    folder.write("reports.llrp", tapped.join().unwrap().1);
    let reported = folder
        .run(["decode", "--reads", "reports.llrp"])
        .records("read");
    assert_eq!(epcs(&reads), BTreeSet::from([chosen]));
    assert_eq!(epcs(&reported), epcs(&reads));
}

/// The emulator can neither lock nor target by TID, and its TID follows the EPC.
#[test]
fn a_station_encodes_and_verifies_the_emulators_tag() {
    let port = free_port();
    let options = format!("emulate --port {port} --tags 1 --rate 200 --antennas 1 --seed 1");
    let _emulator = Running::start(Command::new("llrpkit").args(options.split(' ')));
    let direct = format!("127.0.0.1:{port}");
    eventually(|| TcpStream::connect(&direct).ok()).unwrap();
    let (address, tapped) = tap(direct);
    let site = format!(
        "site.state_dir = 'state'
         output = [{{ url = 'stdout:', records = ['read', 'encoded', 'health'] }}]
         reader = [{{ name = 'r', address = '{address}' }}]
         [[encoder]]
         name = 'station'
         antennas = ['r:1']
         company_prefix = '0614141'
         serials = [6789, 9999]"
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let daemon = folder.start(["run", "--config", "site.toml"]);
    let blank = daemon.wait_for_records("read", |reads| !reads.is_empty())[0]["epc"].clone();
    let encode = "encode --gtin 80614141123458 --filter 3";
    folder.run(encode.split(' ')).exited(0);

    let case = "3074257BF7194E4000001A85";
    let record = &daemon.wait_for_records("encoded", |all| !all.is_empty())[0];
    assert_eq!(
        json!([record["ok"], record["epc"], record["old_epc"]]),
        json!([true, case, blank])
    );
    daemon.wait_for_records("read", |reads| reads.last().unwrap()["epc"] == case);
    folder
        .run(["tag", "write", case, "--user", "CAFE"])
        .exited(0);
    let read = folder.run(["tag", "read", case, "user:0:1"]).exited(0);
    assert!(read.stdout.contains("CAFE"), "{}", read.stdout);
    daemon.stop().exited(0);
    assert!(assert_sound(&tapped.join().unwrap().0) >= 15);
}
