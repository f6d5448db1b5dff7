//! `status`, `tail` and `where`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::door::Door;
use crate::support::http::{API, Served};
use crate::support::{Folder, eventually};

fn json_of<'a>(folder: &Folder, args: impl IntoIterator<Item = &'a str>) -> Value {
    serde_json::from_str(&folder.run(args).exited(0).stdout).unwrap()
}

#[test]
fn the_tutorials_door_can_be_followed_and_questioned() {
    let door = Door::start("");
    let (folder, served) = (&door.folder, Served::start(&door.folder));
    let shipped = folder.start(["tail", "--rule", "shipped", "--place", "door-1"]);
    let reads = folder.start(["tail", "--type", "read"]);

    let detection = &shipped.wait_for_records("detection", |found| !found.is_empty())[0];
    let pallet = &detection["evidence"][0];
    assert!(door.has_passed(&pallet["epc"]));
    let sscc = pallet["element_string"].as_str().unwrap();
    let account = folder.run(["where", &sscc[4..]]).exited(0).stdout;
    for expected in [
        "pallet",
        "door-1 inner",
        "door-1 outer",
        "passed out through door-1",
    ] {
        assert!(account.contains(expected), "no {expected} in\n{account}");
    }

    let refusal = eventually(|| {
        let reads = reads.wait_for_records("read", |found| !found.is_empty());
        let heard = reads.iter().filter_map(|read| read["epc"].as_str());
        let mut answers = BTreeSet::from_iter(heard)
            .into_iter()
            .map(|epc| served.get(&format!("/tag?epc={epc}")));
        let refused = answers.find(|tag| tag.body.contains("did not pass door-1"));
        refused.map(|tag| tag.json())
    });
    let refusal = refusal.expect("the pallet that turned back is explained");
    assert!(refusal["reads"][0]["rssi"].as_f64().unwrap() < 0.0);

    let status = json_of(folder, ["status", "--json"]);
    assert_eq!(status["readers"][0]["state"], "up");
    assert_eq!(
        status["readers"][0]["antennas"][3]["serves"][0],
        "door-1 outer"
    );
    assert!(status["portals"][0]["out"].as_u64() >= Some(1));
    assert!(status["rules"][0]["detections"].as_u64() >= Some(1));

    let earlier = folder.start(["tail", "--epc", sscc, "--type", "event"]);
    earlier.wait_for_records("event", |found| {
        found.iter().any(|it| it["event"] == "passed")
    });

    served.daemon.stop().exited(0);
    let mut left = std::fs::read_dir(folder.path("")).unwrap().flatten();
    assert!(!left.any(|file| file.path().extension() == Some("sock".as_ref())));
    let shipped = shipped.wait().exited(0).stdout;
    assert!(
        shipped
            .lines()
            .all(|line| line.contains(r#""rule":"shipped""#))
    );
}

#[test]
fn several_daemons_with_no_listener_are_told_apart() {
    let sites = [("a.toml", "site.name = 'a'"), ("b.toml", "site.name = 'b'")];
    let folder = Folder::with(&sites);
    let nobody = folder.run(["status"]).exited(1);
    assert!(nobody.stderr.contains("no daemon is running"), "{nobody:?}");

    let [a, b] = sites.map(|(file, _)| folder.start(["run", "--config", file]));
    a.wait_for_log("started");
    b.wait_for_log("started");
    let both = folder.run(["status"]).exited(1);
    assert_eq!(both.stderr.matches("--socket").count(), 2, "{both:?}");
    let status = json_of(&folder, ["status", "--json", "--config", "./b.toml"]);
    assert_eq!(status["site"], "b");

    // A daemon that is killed leaves its socket behind.
    drop(b);
    assert!(
        folder
            .run(["status"])
            .exited(0)
            .stdout
            .starts_with("a is ok")
    );
}

#[test]
fn a_bad_question_gets_advice() {
    let site = format!("rule = [{{ name = 'shipped', when = 'event(gone)' }}]{API}");
    let folder = Folder::with(&[("site.toml", &site)]);
    let _served = Served::start(&folder);
    for (args, code, expected) in [
        (["tail", "--rule=shiped"], 2, "did you mean `shipped`?"),
        (["tail", "--type=events"], 2, "did you mean `event`?"),
        (["where", "my pallet"], 2, "no EPC URI"),
        (["where", "106141412345678908"], 1, "no reader has heard"),
    ] {
        let answer = folder.run(args).exited(code);
        assert!(answer.stderr.contains(expected), "{answer:?}");
    }
}

#[test]
fn a_short_max_lateness_is_reported_with_a_value_that_would_do() {
    let folder = Folder::with(&[("site.toml", API)]);
    let served = Served::of(folder.start(["run", "-c", "site.toml", "--log-format", "json"]));
    let sent = jiff::Timestamp::now().as_millisecond() - 60_000;
    served.post_events(&format!(r#"{{"event": "slow", "time": {sent}}}"#));
    let line: Value = serde_json::from_str(&served.daemon.wait_for_log("too short")).unwrap();
    assert_eq!(line["level"], "warn");
    let remedy = line["remedy"].as_str().unwrap();
    assert!(remedy.contains("max_lateness = \"2m\""), "{remedy}");
    assert!(folder.run(["status"]).exited(0).stdout.contains(remedy));

    folder.write("site.toml", format!("ordering.max_lateness = '2m'{API}"));
    served.daemon.signal("HUP");
    served.wait_for("/status", |status| status["state"] == "ok");
}
