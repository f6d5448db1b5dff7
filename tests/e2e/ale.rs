use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::http::{API, Answer, Served};
use crate::support::simulator::simulate;
use crate::support::{Folder, Running, eventually};

const HOSTILE: &str = "<a & \"b\">\nforged";
const HOSTILE_IN_PATH: &str = "%3Ca%20%26%20%22b%22%3E%0Aforged";

/// A site with a simulated reader, `dock`, that has three tags.
fn site(tables: &str) -> (Running, Folder) {
    let (simulator, addresses) = simulate(1, ["--tags", "3"]);
    let reader = format!("[[reader]]\nname = 'dock'\naddress = '{}'", addresses[0]);
    let site = format!("[site]\nstate_dir = 'state'\n{reader}\n{tables}{API}");
    (simulator, Folder::with(&[("site.toml", &site)]))
}

fn send(served: &Served, line: &str, body: Value) -> Answer {
    served.request(line, &[], &body.to_string())
}

#[track_caller]
fn accepted(served: &Served, line: &str, body: Value) {
    let answer = send(served, line, body);
    assert_eq!(answer.status, 204, "{answer:?}");
}

fn each_second(reader: &str) -> Value {
    json!({"readers": [reader], "duration": "1s", "reports": [{"name": HOSTILE, "report_if_empty": false}]})
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let uri = format!("tcp://{}", listener.local_addr().unwrap());
    (listener, uri)
}

#[test]
fn what_was_defined_survives_a_kill() {
    let (_simulator, folder) = site("");
    let served = Served::start(&folder);
    let (listener, uri) = listen();
    let spec = format!("/ale/specs/{HOSTILE_IN_PATH}");
    accepted(
        &served,
        "POST /ale/readers/002",
        json!({"readers": ["dock:9"]}),
    );
    accepted(
        &served,
        "PATCH /ale/readers/002",
        json!({"add_readers": ["dock"]}),
    );
    accepted(&served, &format!("POST {spec}"), each_second("002"));
    accepted(
        &served,
        &format!("POST {spec}/subscribers"),
        json!({"uri": uri}),
    );
    served.daemon.signal("KILL");
    served.daemon.wait();
    while listener.accept().is_ok() {}

    let served = Served::start(&folder);
    assert_eq!(served.get("/ale/specs").json(), json!({"specs": [HOSTILE]}));
    assert_eq!(
        served.get("/ale/readers/002").json()["readers"],
        json!(["dock:9", "dock"])
    );
    assert_eq!(served.get(&spec).json()["duration"], "1s");
    let mut document = String::new();
    let (mut stream, _) = eventually(|| listener.accept().ok()).unwrap();
    stream.read_to_string(&mut document).unwrap();
    let document = roxmltree::Document::parse(&document).unwrap();
    assert_eq!(document.root_element().attribute("specName"), Some(HOSTILE));
    assert!(
        document
            .descendants()
            .any(|node| node.has_tag_name("member"))
    );

    drop(listener);
    assert!(
        served
            .daemon
            .wait_for_log("cannot reach an ALE subscriber")
            .contains("forged")
    );
    assert_eq!(
        send(&served, &format!("POST {spec}/poll"), json!({})).json()["spec"],
        HOSTILE
    );
    accepted(
        &served,
        &format!("DELETE {spec}/subscribers?uri={uri}"),
        json!({}),
    );
    accepted(&served, &format!("DELETE {spec}"), json!({}));
    accepted(&served, "DELETE /ale/readers/002", json!({}));
    let log = served.daemon.stop().exited(0).stderr;
    assert!(!log.lines().any(|line| line.starts_with("forged")), "{log}");
}

#[test]
fn a_request_and_a_rule_bound_a_cycle_and_its_recording_replays() {
    let (_simulator, folder) = site(
        "[[rule]]
        name = 'finished'
        when = 'event(finish)'
        [[report]]
        name = 'count'
        readers = ['dock']
        start_triggers = ['urn:tagwarden:trigger:http:go']
        stop_triggers = ['urn:tagwarden:trigger:rule:finished']",
    );
    let served = Served::of(folder.start(["run", "--config", "site.toml", "--record", "run.rec"]));
    accepted(&served, "POST /ale/triggers/go", json!({}));
    let spec = json!({"readers": ["dock"], "when_data_available": true, "reports": [{}]});
    assert_eq!(
        send(&served, "POST /ale/immediate", spec).json()["termination"],
        "data_available"
    );
    served.post_events(r#"{"event": "finish"}"#);
    let live = served.daemon.stop().exited(0).records("report");
    assert_eq!(live.len(), 1);
    assert_eq!(
        live[0]["initiation_trigger"],
        "urn:tagwarden:trigger:http:go"
    );
    assert_eq!(
        live[0]["termination_trigger"],
        "urn:tagwarden:trigger:rule:finished"
    );
    assert!(live[0]["reports"][0]["groups"][0]["count"].as_u64() >= Some(1));
    let replayed = folder.run(["replay", "--config", "site.toml", "run.rec"]);
    assert_eq!(replayed.exited(0).records("report"), live);
}

#[test]
fn refusals_name_their_exception() {
    let (_simulator, folder) = site("[ale]\nsubscriber_hosts = ['127.0.0.1:1']");
    let served = Served::start(&folder);
    let (listener, unlisted) = listen();
    accepted(&served, "POST /ale/specs/s", each_second("dock"));
    for (line, body, status, exception, words) in [
        (
            "POST /ale/specs/s",
            each_second("dock"),
            409,
            "DuplicateName",
            "`s`",
        ),
        (
            "POST /ale/specs/t",
            each_second("dokc"),
            400,
            "ECSpecValidation",
            "did you mean `dock`",
        ),
        (
            "POST /ale/specs/t",
            json!({"duratoin": "1s"}),
            400,
            "ECSpecValidation",
            "duratoin",
        ),
        (
            "POST /ale/specs/t/poll",
            json!({}),
            404,
            "NoSuchName",
            "`t`",
        ),
        (
            "POST /ale/specs/s/subscribers",
            json!({"uri": unlisted}),
            403,
            "Security",
            "subscriber_hosts",
        ),
        (
            "POST /ale/specs/s/subscribers",
            json!({"uri": "file:///a"}),
            403,
            "Security",
            "subscriber_dir",
        ),
        (
            "PUT /ale/readers/dock",
            json!({}),
            403,
            "ImmutableReader",
            "configuration",
        ),
    ] {
        let answer = send(&served, line, body);
        assert_eq!(answer.status, status, "{answer:?}");
        assert_eq!(answer.json()["exception"], format!("{exception}Exception"));
        assert!(answer.body.contains(words), "{answer:?}");
    }
    assert!(listener.accept().is_err());

    let envelope = |body: &str| format!("<Envelope><Body>{body}</Body></Envelope>");
    for (service, body, words) in [
        (
            "ALE",
            format!(
                "<!DOCTYPE a [<!ENTITY b 'c'>]>{}",
                envelope("<GetECSpecNames/>")
            ),
            "DTD",
        ),
        (
            "ALE",
            envelope(&("<a>".repeat(50_000) + &"</a>".repeat(50_000))),
            "nested",
        ),
        ("ALE", envelope(&" ".repeat(1 << 20)), "larger than"),
        ("ALE", "{}".into(), "well-formed"),
        ("ALELR", envelope("<Poll/>"), "no operation"),
        ("ALEAC", envelope("<DefineRole/>"), "not supported"),
    ] {
        let answer = served.request(&format!("POST /services/{service}Service"), &[], &body);
        assert_eq!(answer.status, 500);
        assert!(
            answer.body.contains(":ImplementationException") && answer.body.contains(words),
            "{answer:?}"
        );
    }
}

#[test]
fn waiting_polls_are_capped_and_end_with_their_connections() {
    let (_simulator, folder) = site("");
    let served = Served::start(&folder);
    let mut endless = each_second("dock");
    endless["duration"] = json!("1h");
    accepted(&served, "POST /ale/specs/s", endless);
    let poll = |_| {
        let mut stream = served.connect();
        stream
            .write_all(b"POST /ale/specs/s/poll HTTP/1.0\r\nContent-Length: 0\r\n\r\n")
            .unwrap();
        stream.set_nonblocking(true).unwrap();
        stream
    };
    let waiting: Vec<_> = (0..129).map(poll).collect();
    let refused =
        eventually(|| waiting.iter().find(|stream| stream.peek(&mut [0]).is_ok())).unwrap();
    refused.set_nonblocking(false).unwrap();
    assert!(
        Answer::read(refused)
            .body
            .contains("128 polls are already waiting")
    );

    drop(waiting);
    let has_room =
        || (send(&served, "POST /ale/immediate", each_second("dock")).status == 200).then_some(());
    eventually(has_room).unwrap();
}
