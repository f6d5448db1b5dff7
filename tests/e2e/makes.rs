//! Readers that do not speak LLRP: posted to, controlled and probed.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::http::{API, Answer, Served};
use crate::support::simulator::simulate;
use crate::support::{Folder, Running, records};

const TAG: &str = "3074257BF7194E4000001A85";

const PREAMBLE: &str = r#"
[site]
state_dir = "state"

[[output]]
url = "stdout:"
records = ["read", "event", "late", "health"]
"#;

const POSTERS: &str = r#"
[[reader]]
name = "fx"
protocol = "zebra-iotc"
keepalive = "1s"

[[reader]]
name = "gun"
protocol = "json"
ignore = ["E280"]

[[reader]]
name = "spare"
address = "127.0.0.1:9"
enabled = false

[[place]]
name = "bay"
antennas = ["fx:1"]
"#;

fn start(folder: &Folder, tables: &str) -> Served {
    folder.write("site.toml", format!("{PREAMBLE}{tables}{API}"));
    Served::start(folder)
}

fn post(daemon: &Served, reader: &str, body: impl ToString) -> Answer {
    daemon.request(&format!("POST /readers/{reader}"), &[], &body.to_string())
}

fn zebra(data: Value) -> Value {
    json!({"type": "CUSTOM", "timestamp": Timestamp::now().to_string(), "data": data})
}

#[track_caller]
fn wait_for_health(daemon: &Running, reader: &str, state: &str, words: &str) {
    let fits = |it: &Value| {
        let reason = it["reason"].as_str().unwrap_or("");
        it["reader"] == reader && it["state"] == state && reason.contains(words)
    };
    daemon.wait_for_records("health", |records| records.iter().any(fits));
}

#[test]
fn an_acknowledged_batch_outlives_a_kill_and_counts_once() {
    let folder = Folder::with(&[]);
    // The read is still waiting to be put in order when the daemon is killed.
    let tables = format!("[ordering]\nmax_lateness = '4s'\n{POSTERS}");
    let daemon = start(&folder, &tables);
    let batch = json!([
        zebra(json!({"idHex": "not hex", "antenna": 1})),
        zebra(json!({"idHex": TAG, "antenna": 1, "peakRssi": -50})),
    ]);
    let first = post(&daemon, "fx", &batch).json();
    assert_eq!([&first["accepted"], &first["rejected"]], [1, 1]);
    assert!(
        first["errors"][0]
            .as_str()
            .unwrap()
            .starts_with("event 1: idHex `not hex`")
    );
    assert_eq!(post(&daemon, "fx", &batch).json()["duplicates"], 1);
    daemon.daemon.signal("KILL");
    daemon.daemon.wait();

    let daemon = start(&folder, &tables);
    let again = post(&daemon, "fx", &batch).json();
    assert_eq!([&again["accepted"], &again["duplicates"]], [0, 1]);
    daemon
        .daemon
        .wait_for_records("read", |reads| !reads.is_empty());
    let reads = daemon.daemon.stop().records("read");
    assert_eq!((reads.len(), &reads[0]["epc"]), (1, &json!(TAG)));
}

#[test]
fn a_bad_batch_is_refused_with_its_cause() {
    let folder = Folder::with(&[]);
    let daemon = start(&folder, POSTERS);
    let of_r700 = json!({"tagInventoryEvent": {"epcHex": TAG}}).to_string();
    for (reader, body, status, cause) in [
        ("fx", "<html>", 400, "bad JSON"),
        ("fx", of_r700.as_str(), 400, "impinj-iot"),
        ("gun", r#"{"tag":"3074"}"#, 400, "there is no `epc`"),
        (
            "gun",
            r#"{"epc":"3074","place":"bey"}"#,
            400,
            "no place `bey`",
        ),
        ("gum", "[]", 404, "`gun`"),
        ("spare", "[]", 409, "enabled = false"),
    ] {
        let answer = post(&daemon, reader, body);
        assert!(
            answer.status == status && answer.body.contains(cause),
            "{answer:?}"
        );
    }
}

#[test]
fn a_handheld_puts_a_tag_away_and_is_not_missed_when_silent() {
    let folder = Folder::with(&[]);
    let daemon = start(&folder, POSTERS);
    let scans = json!([{"epc": "E2801190A5021F80055817CA"}, {"epc": TAG, "place": "bay"}]);
    assert_eq!(post(&daemon, "gun", scans).status, 200);
    let is_put_away = |it: &Value| it["epc"] == TAG && it["place"] == "bay";
    (daemon.daemon).wait_for_records("event", |events| events.iter().any(is_put_away));

    // A Zebra as it comes, which then misses the heartbeats that it was said to have.
    assert_eq!(
        post(&daemon, "fx", zebra(json!({"idHex": "3074"}))).status,
        200
    );
    wait_for_health(&daemon.daemon, "fx", "degraded", "reportFilter.duration");
    wait_for_health(&daemon.daemon, "fx", "down", "nothing has come");
    let readers = &daemon.get("/status").json()["readers"];
    assert_eq!(
        [&readers[1]["state"], &readers[2]["state"]],
        ["up", "disabled"]
    );
    assert!(!daemon.daemon.stop().stdout.contains("E2801190"));
}

#[test]
fn posting_reads_needs_the_role_that_posting_events_does() {
    let folder = Folder::with(&[("a", "looker"), ("b", "poster")]);
    let keys = "key = [{ name = 'a', token_file = 'a', role = 'read' }, \
                { name = 'b', token_file = 'b', role = 'post' }]";
    folder.write("site.toml", format!("{POSTERS}{API}{keys}"));
    let daemon = Served::start(&folder);
    for (token, status) in [("wrong", 401), ("looker", 403), ("poster", 200)] {
        let header = format!("Authorization: Bearer {token}");
        assert_eq!(
            daemon.request("POST /readers/gun", &[&header], "[]").status,
            status
        );
    }
}

/// Each is probed over TLS, and runs on the block that `probe` prints. Their clocks are wrong.
#[test]
fn a_controlled_reader_is_started_again_after_a_reboot_and_gets_its_lamp_back() {
    let made = rcgen::generate_simple_self_signed(["reader.example".into()]).unwrap();
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    std::thread::scope(|scope| {
        for protocol in ["impinj-iot", "zebra-iotc"] {
            let files = [
                ("cert", &*certificate),
                ("key", &*key),
                ("secret", "open sesame"),
            ];
            scope.spawn(move || reboot(protocol, &Folder::with(&files)));
        }
    });
}

fn reboot(protocol: &str, folder: &Folder) {
    let port = crate::support::free_port();
    let send = format!("http://127.0.0.1:{port}/readers/reader-1");
    let [cert, key, secret] =
        ["cert", "key", "secret"].map(|it| folder.path(it).display().to_string());
    let mut options = vec!["--protocol", protocol, "--tags", "4", "--rate", "20"];
    options.extend([
        "--tls-cert",
        &cert,
        "--tls-key",
        &key,
        "--password-file",
        &secret,
    ]);
    options.extend(["--quirk", "clock-behind,reboot@6s"]);
    if protocol == "zebra-iotc" {
        options.extend(["--send", &send]);
    }
    let (simulator, addresses) = simulate(1, options);
    let probe = ["probe", "--protocol", protocol, "--tls", &addresses[0]];
    assert!(
        folder
            .run(probe)
            .exited(1)
            .stderr
            .contains("wants a password")
    );
    let probed = folder.run(probe.into_iter().chain(["--password-file", "secret"]));
    let block = probed.exited(0).stdout;
    assert!(
        block.contains("(simulated)") && block.contains("behind"),
        "{block}"
    );

    let rest = r#"outputs = { lamp = 2 }
        [[rule]]
        name = "called"
        when = "event(call)"
        set = { output = "lamp", for = "5m" }
    "#;
    let site = format!("{PREAMBLE}{block}{rest}\n[api]\nlisten = '127.0.0.1:{port}'");
    folder.write("site.toml", site);
    let daemon = Served::start(folder);
    assert_eq!(daemon.post_events(r#"{"event":"call"}"#).status, 200);

    let time = |it: &Value| it["time"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let starts = simulator.wait_for_records("connected", |starts| starts.len() == 2);
    let restart = time(&starts[1]);
    let is_relit = |it: &Value| it["port"] == 2 && it["level"] == "high" && time(it) >= restart;
    simulator.wait_for_records("output", |outputs| outputs.iter().any(is_relit));
    let is_new = |read: &Value| time(read) > restart && read["antenna"] == 4;
    (daemon.daemon).wait_for_records("read", |reads| reads.iter().any(is_new));
    wait_for_health(&daemon.daemon, "reader-1", "down", "");
    assert_eq!(records(&daemon.daemon.stdout(), "late"), [] as [Value; 0]);
}
