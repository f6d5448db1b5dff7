//! Loads as a warehouse system sees them, over HTTP.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::support::http::{API, Served};
use crate::support::simulator::simulate;

const SITE: &str = r#"
    site.state_dir = "state"
    ordering.max_lateness = "100ms"
    portal = [{ name = "door-1", inner = ["dock:1"], outer = ["dock:2"] }]
    manifest = [{ name = "shipping", at = ["door-1"] }]

    [[reader]]
    name = "dock"
    address = "ADDRESS"
    outputs = { door-1-red = 2 }

    [[rule]]
    name = "fault"
    when = "event(fault, portal)"
    set = { output = "{portal}-red", until = "mended" }

    [[rule]]
    name = "mended"
    when = "event(mended, portal)"
"#;

fn site(address: &str) -> Folder {
    Folder::with(&[("site.toml", &(SITE.replace("ADDRESS", address) + API))])
}

fn open(load: &str, at: &str, expect: &Value) -> String {
    json!({ "event": "load-open", "load": load, "at": at, "expect": expect }).to_string()
}

const CLOSE: &str = r#"{"event": "load-close", "load": "L1"}"#;

#[test]
fn a_bad_notice_refuses_its_whole_request_in_the_reply_and_the_log() {
    let (_simulator, addresses) = simulate(1, ["--tags", "0"]);
    let folder = site(&addresses[0]);
    let served = Served::start(&folder);
    let good = open("L1", "door-1", &json!(["006141411234567890"]));
    let bad_digit = open("L1", "door-1", &json!(["006141411234567891"]));
    for (body, cause) in [
        (
            bad_digit.replace('{', "{\"id\":7,"),
            "entry 1, `006141411234567891`",
        ),
        (
            open("L1", "door-9", &json!([])),
            "no manifest checks loads at `door-9`",
        ),
        (
            good.clone() + &good.replace("L1", "L2"),
            "`door-1` is taken by the load `L1`",
        ),
        (CLOSE.into(), "no such load is open"),
    ] {
        let answer = served.post_events(&body);
        assert!(
            answer.status == 400 && answer.body.contains(cause),
            "{answer:?}"
        );
        served.daemon.wait_for_log(cause);
    }
    // The id of a refused event is not spent.
    for body in [&good.replace('{', "{\"id\":7,"), &good, CLOSE, CLOSE] {
        assert_eq!(served.post_events(body).json()["accepted"], 1);
    }
    assert_eq!(served.daemon.stop().exited(0).records("verdict").len(), 1);
}

#[test]
fn a_long_list_shows_in_the_status_and_survives_a_kill() {
    const ENTRIES: usize = 100_000;
    let (_simulator, addresses) = simulate(1, ["--tags", "0"]);
    let folder = site(&addresses[0]);
    let served = Served::start(&folder);
    let pallet = |serial| format!("urn:epc:id:sscc:0614141.{serial:010}");
    let expect = Value::from_iter((0..ENTRIES).map(pallet));
    assert_eq!(
        served.post_events(&open("L1", "door-1", &expect)).status,
        200
    );
    served.daemon.signal("KILL");
    served.daemon.wait();

    let served = Served::start(&folder);
    served.wait_for("/status", |status| status["loads"][0]["load"] == "L1");
    let status = folder.run(["status", "--config", "site.toml"]).stdout;
    assert!(status.contains("0 of 100000 loaded"), "{status}");
    assert_eq!(served.post_events(CLOSE).status, 200);
    let verdicts = served.daemon.stop().exited(0).records("verdict");
    assert!(verdicts.len() == 1 && verdicts[0]["missing"] == expect);
    assert_eq!(verdicts[0]["uncertain"], true);
}

#[test]
fn a_held_lamp_is_lit_again_after_both_the_daemon_and_the_reader_have_died() {
    let is_lit = |lines: &[Value]| {
        lines
            .last()
            .is_some_and(|it| it["port"] == 2 && it["level"] == "high")
    };
    let (simulator, addresses) = simulate(1, ["--tags", "0"]);
    let folder = site(&addresses[0]);
    let served = Served::start(&folder);
    served.post_events(r#"{"event": "fault", "portal": "door-1"}"#);
    simulator.wait_for_records("output", is_lit);
    served.daemon.signal("KILL");
    served.daemon.wait();

    let (simulator, addresses) = simulate(1, ["--tags", "0"]);
    folder.write("site.toml", SITE.replace("ADDRESS", &addresses[0]) + API);
    let served = Served::start(&folder);
    simulator.wait_for_records("output", is_lit);
    served.post_events(r#"{"event": "mended", "portal": "door-1"}"#);
    simulator.wait_for_records("output", |lines| !is_lit(lines));
}
