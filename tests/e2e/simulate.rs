use crate::support::http::{API, Served};
use crate::support::simulator::simulate;
use crate::support::{Folder, eventually, repository};

const TWO_LINKS: &str = r#"
reader = [{ name = "slow", delay = "700ms" }]
door = [{ name = "door-1", reader = "slow" }, { name = "door-2" }]

[[load]]
door = "door-1"
cases = 2
speed = 4
at = [0, -2]
path = [{ send = { event = "released", pallet = "{pallet}" } }, { drop = 1 }, { to = [0, 2] }]
"#;

fn read(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn a_scenario_is_written_with_its_truth() {
    let folder = Folder::with(&[("scenario.toml", TWO_LINKS), ("site.toml", "# mine")]);
    folder
        .run(["simulate", "scenario.toml", "--out", "."])
        .exited(0);
    assert_eq!(read(&folder, "site.toml"), "# mine");
    assert_eq!(
        read(&folder, "truth.csv").matches(",door-1,out,").count(),
        2
    );
    assert_eq!(read(&folder, "packing.csv").matches(",off,").count(), 1);
    assert!(
        read(&folder, "events.jsonl").contains(r#""pallet":"urn:epc:id:sscc:0614141.0000000001""#)
    );

    let reads = read(&folder, "reads.csv");
    assert!(reads.starts_with("time,reader,antenna,epc,rssi,arrival,channel,phase_rad\n"));
    let column = |at| {
        reads
            .lines()
            .skip(1)
            .map(move |row| row.split(',').nth(at).unwrap())
    };
    assert!(column(5).is_sorted() && !column(0).is_sorted());
}

#[test]
fn the_manuals_scenario_gives_files_that_replay() {
    let manual = std::fs::read_to_string(repository("docs/simulator.md")).unwrap();
    let (_, example) = manual.split_once("```toml").unwrap();
    let folder = Folder::with(&[("dock.toml", example.split_once("```").unwrap().0)]);
    folder
        .run(["simulate", "dock.toml", "--out", "dock", "--for", "25s"])
        .exited(0);
    let replay = folder
        .run(["replay", "-c", "dock/site.toml", "dock/reads.csv"])
        .exited(0);
    assert!(
        replay
            .records("event")
            .iter()
            .any(|event| event["event"] == "passed")
    );
}

#[test]
fn a_scenario_without_an_end_cannot_be_written() {
    let endless = repository("config/warehouse/scenario.toml");
    let refusal = Folder::with(&[])
        .run(["simulate", endless.to_str().unwrap(), "--out", "."])
        .exited(2);
    assert!(refusal.stderr.contains("--for"), "{}", refusal.stderr);
}

#[test]
fn a_served_scenario_has_a_listener_for_each_reader_and_tells_its_truth() {
    let folder = Folder::with(&[("scenario.toml", TWO_LINKS)]);
    let (simulator, addresses) = simulate(2, [folder.path("scenario.toml").to_str().unwrap()]);
    assert_ne!(addresses[0], addresses[1]);
    simulator.wait_for_records("passage", |passages| passages.len() == 2);
    assert_eq!(
        simulator.stop().exited(0).records("outside")[0]["fields"]["event"],
        "released"
    );
}

#[test]
fn every_read_in_the_totals_reaches_the_daemon() {
    let (simulator, addresses) = simulate(3, ["--readers", "3", "--tags", "2", "--rate", "100"]);
    let readers = addresses
        .iter()
        .map(|address| format!("[[reader]]\nname = '{address}'\naddress = '{address}'\n"));
    let output = "[ordering]\nmax_lateness = '1h'\n[[output]]\nurl = 'stdout:'\nrecords = ['read', 'health']";
    let folder = Folder::with(&[("site.toml", &(readers.collect::<String>() + output))]);
    let daemon = folder.start(["run", "-c", "site.toml"]);
    let logged = |text: &str| {
        eventually(|| (daemon.stderr().matches(text).count() >= 3).then_some(())).unwrap()
    };
    logged("reading on antennas");
    std::thread::sleep(std::time::Duration::from_millis(500));

    let totals = simulator.stop().exited(0).records("totals");
    let reads = daemon.stop().exited(0).records("read");
    assert_eq!(totals[0]["sent"], reads.len());
    let tags: std::collections::BTreeSet<_> =
        reads.iter().map(|read| read["epc"].to_string()).collect();
    assert_eq!(tags.len(), 6);
}

#[test]
fn readers_that_post_send_tids_if_told_to() {
    let protocols = ["impinj-iot", "zebra-iotc", "speedway-connect", "json"];
    let readers = protocols.map(|it| format!("[[reader]]\nname = '{it}'\nprotocol = '{it}'\n"));
    let site = format!(
        "output = [{{ url = 'stdout:', records = ['read'] }}]\n{}{API}",
        readers.concat()
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let served = Served::start(&folder);
    let _simulators = protocols.map(|it| {
        let url = format!("http://{}/readers/{it}", served.address);
        folder.start([
            "simulate",
            "--protocol",
            it,
            "--send",
            &url,
            "--tids",
            "--tags",
            "1",
            "--rate",
            "5",
        ])
    });
    served.daemon.wait_for_records("read", |reads| {
        let with_tid = reads
            .iter()
            .filter(|it| it["tid"] == "E28011052000000100000001");
        protocols
            .iter()
            .all(|name| with_tid.clone().any(|it| it["reader"] == *name))
    });
}

#[test]
fn a_feeders_mistakes_are_named() {
    let scenario = "
        reader = [{ name = 'desk', antennas = [{ at = [0, 0] }] }]
        feeder = [{ reader = 'desk', antenna = 2, memory = { tid = 'E28', lock = 'epk' } }]
        faults = { failed_write = 0.1 }";
    let folder = Folder::with(&[("feeder.toml", scenario)]);
    let stderr = folder
        .run(["simulate", "feeder.toml", "--out", "out"])
        .exited(2)
        .stderr;
    for mistake in [
        "from 1 to 1",
        "whole words",
        "mean `epc`",
        "mean `failed_writes`",
    ] {
        assert!(stderr.contains(mistake), "{stderr}");
    }
}

#[test]
fn a_misspelt_quirk_gets_a_suggestion() {
    let refusal = Folder::with(&[])
        .run(["simulate", "--quirk", "rebot@5s"])
        .exited(2);
    assert!(
        refusal.stderr.contains("did you mean `reboot`?"),
        "{}",
        refusal.stderr
    );
}

#[test]
fn a_scenario_with_no_events_replays_with_its_empty_file() {
    let scenario = TWO_LINKS.replace(
        r#"{ send = { event = "released", pallet = "{pallet}" } }, "#,
        "",
    );
    let folder = Folder::with(&[("scenario.toml", &scenario)]);
    folder
        .run(["simulate", "scenario.toml", "--out", "."])
        .exited(0);
    let replay = |first, second| folder.run(["replay", "-c", "site.toml", first, second]);
    for (first, second) in [("reads.csv", "events.jsonl"), ("events.jsonl", "reads.csv")] {
        let both = replay(first, second).exited(0);
        assert_eq!(both.stdout.matches(r#""event":"passed""#).count(), 2);
        assert!(
            both.stderr.contains("warning: events.jsonl: it is empty"),
            "{both:?}"
        );
    }
    let remarks = "# A remark\n".repeat(100);
    folder.write("late.csv", remarks + &read(&folder, "reads.csv"));
    let late = replay("reads.csv", "late.csv").exited(1);
    assert!(
        late.stderr.contains("late.csv: there is no header"),
        "{late:?}"
    );
    let neither = replay("events.jsonl", "events.jsonl").exited(1);
    assert!(
        neither
            .stderr
            .contains("cannot replay events.jsonl: it is empty"),
        "{neither:?}"
    );
}
