//! Alarms as people meet them, and what a replay says about its input.

use serde_json::json;

use crate::support::Folder;
use crate::support::http::Served;

const HEAVY: &str = "[[rule]]
name = 'heavy'
when = 'event(weighed, tag, kg > 1200)'
message = '{tag} weighs {kg} kg'
severity = 'error'
cooldown = '1h'
";

#[test]
fn an_alarm_is_in_the_record_the_log_the_history_and_the_metrics() {
    let site = format!(
        "site.state_dir = 'state'\napi.listen = '127.0.0.1:0'\ncatalog.assets = 'a.csv'\nordering.max_lateness = '50ms'\n{HEAVY}"
    );
    let folder = Folder::with(&[
        ("site.toml", &site),
        ("a.csv", "tag,name\n106141412345678908,=Cage 7"),
    ]);
    let served = Served::start(&folder);
    for kg in [json!("1,300"), json!(1300.5), json!(1400)] {
        served.post_events(
            &json!({"event": "weighed", "tag": "106141412345678908", "kg": kg}).to_string(),
        );
    }
    served.wait_for("/status", |it| it["rules"][0]["suppressed"] == 1);
    let page = served.wait_for("/history?severity=error", |it| it["items"][0].is_object());
    let message = "=Cage 7 weighs 1300.5 kg";
    assert_eq!(
        (&page["items"][0]["message"], &page["items"][1]),
        (&json!(message), &json!(null))
    );
    assert_eq!(
        served.get("/history?severity=info").json()["items"],
        json!([])
    );
    assert!(
        served
            .daemon
            .wait_for_log(message)
            .to_lowercase()
            .contains("error")
    );
    assert!(served.daemon.wait_for_log("not a number").contains("1,300"));
    assert!(
        served
            .get("/metrics")
            .body
            .contains("rule_suppressed_total{rule=\"heavy\"} 1")
    );
    let listed = |format: &[&'static str]| {
        folder
            .run([&["history", "--severity", "error"], format].concat())
            .exited(0)
            .stdout
    };
    assert!(listed(&[]).contains(&format!("[error] heavy: {message}")));
    assert!(listed(&["--csv"]).contains(&format!(",error,'{message},")));
}

#[test]
fn a_replay_names_once_a_column_that_a_rule_needs() {
    let replay = |events: &str| {
        let folder = Folder::with(&[("site.toml", HEAVY), ("in", events)]);
        folder
            .run(["replay", "-c", "site.toml", "in"])
            .exited(0)
            .stderr
    };
    let rows = "\n1772438400,other,,\n1772438401,weighed,A1,\n1772438402,weighed,A1,";
    assert_eq!(replay(&format!("time,event,tag,KG{rows}")), "");
    let warning = replay(&format!("time,event,tag,kgs{rows}"));
    assert_eq!(warning.lines().count(), 1, "{warning}");
    let doubt =
        replay("time;event;tag;kg\n1772438400;weighed;A1;12,5\n1772438401;weighed;A1;1,250");
    assert!(
        doubt.contains("in:3") && doubt.contains("the decimal 1.250"),
        "{doubt}"
    );
    for words in ["in:3", "`heavy`", "no `kg` column", "`kgs`"] {
        assert!(warning.contains(words), "{warning}");
    }
    assert!(
        replay(r#"{"time": 1772438400, "event": "weighed", "kg": 3}"#).contains("no `tag` column")
    );
}

#[test]
fn a_replay_says_what_came_after_its_input_and_can_stop_there() {
    let site = "rule = [{ name = 'r', when = 'every(event(a), 1h, event(b))', within = '8h', emit = 'eager' }]";
    let events = "time,event\n2026-03-02T08:00:00Z,a\n2026-03-02T10:00:00Z,c\n";
    let folder = Folder::with(&[("site.toml", site), ("in", events)]);
    let replay = |flags: &[&'static str]| {
        let replay = folder
            .run([&["replay", "-c", "site.toml", "in"], flags].concat())
            .exited(0);
        let detections = replay.records("detection");
        (
            detections
                .iter()
                .filter(|it| it["status"] == "confirmed")
                .count(),
            replay.stderr,
        )
    };
    let (count, note) = replay(&[]);
    assert!(
        count == 7 && note.contains("10:00:00.000Z. The last 5 detections"),
        "{count} {note}"
    );
    assert_eq!(replay(&["--stop-at-end"]), (2, String::new()));
}
