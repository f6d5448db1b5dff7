//! The job sites in `config/`, each run by the daemon against the simulated readers of its scenario.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::simulator::simulate;
use crate::support::{Folder, Running, free_port, repository};

struct Live {
    simulator: Running,
    daemon: Running,
    _folder: Folder,
}

/// Moves the site to free ports, and makes any other `changes` to its text.
fn start(site: &str, readers: usize, changes: &[(&str, &str)]) -> Live {
    let [site, scenario] =
        ["site", "scenario"].map(|file| repository(&format!("config/{site}/{file}.toml")));
    let text = std::fs::read_to_string(site).unwrap();
    let api = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{api}/events");
    let post = text.contains("[api]").then_some(["--post", &url]);
    let arguments = post.into_iter().flatten().chain(scenario.to_str());
    let (simulator, addresses) = simulate(readers, arguments);

    let mut text = text.replace("\"127.0.0.1:8084\"", &format!("'{api}'"));
    for (port, address) in (5084..).zip(addresses) {
        text = text.replace(&format!("\"127.0.0.1:{port}\""), &format!("'{address}'"));
    }
    for (old, new) in changes {
        text = text.replace(old, new);
    }
    let folder = Folder::with(&[("site.toml", &text)]);
    if let Ok(password) = std::fs::read(scenario.with_file_name("access-password")) {
        folder.write("access-password", password);
    }
    Live {
        simulator,
        daemon: folder.start(["run", "--config", "site.toml"]),
        _folder: folder,
    }
}

/// The levels that one reader's output has gone through, as `+` for high and `-` for low.
fn switching(changes: &[Value], reader: &str) -> String {
    let own = changes.iter().filter(|change| change["reader"] == reader);
    let mut levels = Vec::from_iter(own.map(|it| if it["level"] == "high" { '+' } else { '-' }));
    levels.dedup();
    String::from_iter(levels).trim_start_matches('-').into()
}

#[test]
fn the_dock_gives_each_truck_its_verdict_and_lights_the_right_lamps() {
    let Live {
        simulator,
        daemon,
        _folder,
    } = start("dock", 6, &[]);
    let mut verdicts = daemon.wait_for_records("verdict", |verdicts| verdicts.len() == 5);
    verdicts.sort_by_key(|verdict| verdict["load"].to_string());
    let brief = |verdict: &Value| {
        ["at", "ok", "matched", "missing", "extra"].map(|key| verdict[key].clone())
    };
    assert_eq!(
        Value::from_iter(verdicts.iter().map(brief)),
        json!([
            ["door-1", true, 2, [], []],
            ["door-2", true, 2, [], []],
            [
                "door-3",
                false,
                0,
                ["006141410000000999"],
                ["urn:epc:id:sscc:0614141.0000000005"]
            ],
            ["door-4", true, 2, [], []],
            ["door-6", true, 2, [], []],
        ])
    );

    let lamps = |changes: &[Value]| {
        [1, 2, 3, 4, 5, 6].map(|door| switching(changes, &format!("dock-{door}")))
    };
    let changes = simulator.wait_for_records("output", |changes| {
        lamps(changes).iter().all(|it| !it.ends_with('+'))
    });
    assert_eq!(lamps(&changes), ["", "+-", "+-+-", "+-", "", ""]);
}

#[test]
fn the_pack_station_pushes_off_each_carton_with_a_wrong_count() {
    const CARTONS: usize = 12;
    let Live {
        simulator,
        daemon,
        _folder,
    } = start("pack-station", 1, &[]);
    let verdicts = daemon.wait_for_records("verdict", |verdicts| verdicts.len() >= CARTONS);
    let packed = simulator.wait_for_records("outside", |cartons| cartons.len() >= CARTONS);
    let counted = |verdict: &Value| {
        verdict["matched"].as_u64().unwrap() as usize + verdict["extra"].as_array().unwrap().len()
    };
    let counts = Vec::from_iter(
        packed[..CARTONS]
            .iter()
            .map(|it| it["fields"]["items"].as_array().unwrap().len()),
    );
    assert_eq!(
        Vec::from_iter(verdicts[..CARTONS].iter().map(counted)),
        counts
    );
    assert!(
        [11, 12, 13].iter().all(|count| counts.contains(count)),
        "{counts:?}"
    );

    let rejects = daemon.wait_for_records("detection", |found| {
        found.len() >= counts.iter().filter(|&&it| it != 12).count()
    });
    let wrong = verdicts[..CARTONS]
        .iter()
        .zip(&counts)
        .filter(|&(_, &count)| count != 12);
    let end = |record: &Value| record["end"].as_str().unwrap().parse::<Timestamp>();
    for ((verdict, _), reject) in wrong.zip(&rejects) {
        let delay = end(reject).unwrap().duration_since(end(verdict).unwrap());
        assert_eq!((&verdict["ok"], delay.as_millis()), (&json!(false), 800));
    }
    simulator.wait_for_records("output", |changes| {
        switching(changes, "packer").starts_with("+-+-+-")
    });
}

#[test]
fn the_encoding_station_reports_what_its_labels_really_hold() {
    let Live {
        simulator,
        daemon,
        _folder: folder,
    } = start("encoding-station", 1, &[]);
    daemon.wait_for_log("started");
    let encode = "encode --config site.toml --gtin 00614141000012 --quantity 5";
    folder.run(encode.split(' ')).exited(0);
    let is_ok = |it: &&Value| it["ok"] == true;
    let attempts = daemon.wait_for_records("encoded", |all| all.iter().filter(is_ok).count() == 5);
    let last = &attempts.last().unwrap()["tid"];
    let labels = simulator.wait_for_records("label", |all| all.iter().any(|it| it["tid"] == *last));

    let brief = |it: &Value| [it["tid"].clone(), it["epc"].clone()];
    let blank = &attempts[0]["old_epc"];
    let (bad, good): (Vec<_>, Vec<_>) = labels.iter().partition(|it| it["epc"] == *blank);
    assert!(good.iter().all(|it| it["locked"] == true), "{good:?}");
    assert_eq!(
        Vec::from_iter(attempts.iter().filter(is_ok).map(brief)),
        Vec::from_iter(good.into_iter().map(brief))
    );
    assert!(!bad.is_empty());
    let alarms = daemon.wait_for_records("detection", |found| found.len() >= bad.len());
    for label in bad {
        assert!(
            alarms
                .iter()
                .any(|it| it["evidence"][0]["tid"] == label["tid"]),
            "{label}"
        );
    }
}

#[test]
fn the_tool_crib_sounds_its_horn_once_and_reports_its_stock() {
    let Live {
        simulator,
        daemon,
        _folder,
    } = start("tool-crib", 2, &[("\"1m\"", "'10s'")]);
    let changes =
        simulator.wait_for_records("output", |changes| switching(changes, "door").contains('-'));
    assert_eq!(switching(&changes, "door"), "+-");

    let run = daemon.stop().exited(0);
    let alarms = run.records("detection");
    assert_eq!(alarms.len(), 1, "{alarms:?}");
    assert!(
        alarms[0]["bindings"]["asset"]
            .as_str()
            .unwrap()
            .contains(".000103.")
    );
    let stock = &run.records("report")[1]["reports"][0]["groups"];
    let lines = stock
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["count"]]));
    assert_eq!(
        Value::from_iter(lines),
        json!([["00614141001002", 5], ["00614141002009", 3]])
    );
}
