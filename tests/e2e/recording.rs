//! `run --record` and `record`, and their replay.

use crate::support::http::{API, Served};
use crate::support::receiver::{numbers, stale_events};
use crate::support::simulator::simulate;
use crate::support::{Finished, Folder};

const RECORD: [&str; 5] = ["run", "--config", "site.toml", "--record", "run.rec"];
const REPLAY: [&str; 4] = ["replay", "--config", "site.toml", "run.rec"];

fn site(address: &str, place: &str) -> String {
    format!(
        "site.state_dir = 'state'
         output = [{{ url = 'stdout:', records = ['read', 'event', 'late', 'health'] }}]
         reader = [{{ name = 'dock', address = '{address}' }}]
         place = [{{ name = '{place}', antennas = ['dock:1', 'dock:2', 'dock:3', 'dock:4'] }}]
         {API}"
    )
}

/// Records until the tags are in `place`, after doing `meanwhile`.
fn record(folder: &Folder, place: &str, meanwhile: impl FnOnce(&Served)) -> Finished {
    let served = Served::of(folder.start(RECORD));
    served.daemon.wait_for_records("read", |all| all.len() > 20);
    served.post_events(&stale_events(0..2));
    meanwhile(&served);
    (served.daemon).wait_for_records("event", |all| all.iter().any(|e| e["place"] == place));
    served.daemon.stop().exited(0)
}

#[test]
fn a_replay_gives_the_live_records_through_restarts_and_reloads() {
    let (_simulator, addresses) = simulate(1, ["--tags", "5"]);
    let folder = Folder::with(&[("site.toml", &site(&addresses[0], "room"))]);
    let live = record(&folder, "room", |_| {});
    assert_eq!(folder.run(REPLAY).exited(0).stdout, live.stdout);

    let live = record(&folder, "hall", |served| {
        folder.write("site.toml", site(&addresses[0], "hall"));
        served.daemon.signal("HUP");
    });
    assert_eq!(folder.run(REPLAY).exited(0).stdout, live.stdout);

    folder.write("site.toml", site(&addresses[0], "yard"));
    let what_if = folder.run(["replay", "--config", "site.toml", "run.rec.1"]);
    let events = what_if.exited(0).records("event");
    assert!(!events.is_empty() && events.iter().all(|event| event["place"] == "yard"));
}

#[test]
fn a_recording_that_is_cut_short_is_used_as_far_as_it_goes() {
    let folder = Folder::with(&[("site.toml", API)]);
    let served = Served::of(folder.start(RECORD));
    served.post_events(&stale_events(0..2));
    let live = served.daemon.stop();
    let whole = std::fs::read(folder.path("run.rec")).unwrap();
    folder.write("run.rec", &whole[..whole.len() - 1]);

    let replay = folder.run(REPLAY).exited(1);
    assert!(replay.stderr.contains("cut short"), "{}", replay.stderr);
    assert_eq!(replay.records("late").len(), 2);
    assert_eq!(replay.stdout, live.stdout);
}

/// Asserts that the replay is an unbroken stretch of the live records, and returns what follows it.
#[track_caller]
fn after_replay<'a>(live: &'a Finished, replay: &Finished) -> &'a str {
    assert!(!replay.stdout.is_empty());
    let parts = live.stdout.split_once(&replay.stdout);
    parts
        .unwrap_or_else(|| panic!("{}\nis not in\n{}", replay.stdout, live.stdout))
        .1
}

#[test]
fn a_recording_on_demand_replays_to_the_live_records_of_its_time() {
    let (_simulator, addresses) = simulate(1, ["--tags", "5"]);
    let folder = Folder::with(&[("site.toml", &site(&addresses[0], "room"))]);
    let served = Served::start(&folder);
    let more_reads = || {
        let before = served.daemon.wait_for_records("read", |_| true).len();
        served
            .daemon
            .wait_for_records("read", |all| all.len() > before + 20);
    };
    served
        .daemon
        .wait_for_records("event", |all| all.len() >= 5);
    served.post_events(&stale_events(0..1));
    folder.run(["record", "start", "run.rec"]).exited(0);
    served.post_events(&stale_events(1..3));
    more_reads();
    let status = folder.run(["status"]).exited(0).stdout;
    assert!(
        status.contains("run.rec since") && status.contains(" of 2GB"),
        "{status}"
    );
    folder.run(["record", "stop"]).exited(0);
    served.post_events(&stale_events(3..4));
    more_reads();
    assert!(served.get("/status").json().get("recording").is_none());
    let live = served.daemon.stop().exited(0);

    // The tags neither enter at its start nor leave at its end.
    let replay = folder.run(REPLAY).exited(0);
    assert!(after_replay(&live, &replay).contains("\"read\""));
    let late = replay.records("late").into_iter();
    let posted: Vec<_> = late.filter(|late| late["event"].is_object()).collect();
    assert_eq!(numbers(&posted), [1, 2]);
    assert!(replay.records("read").len() > 20);
}

#[test]
fn a_recording_ends_at_its_limit_and_says_so_until_it_is_seen_to() {
    let output = "output = [{ url = 'stdout:', records = ['late', 'health'] }]";
    let folder = Folder::with(&[("site.toml", &format!("{output}{API}"))]);
    let limit = ["--record-max-size", "4kB"];
    let served = Served::of(folder.start(RECORD.into_iter().chain(limit)));
    served.post_events(&stale_events(0..500));
    served.daemon.wait_for_log("reached its limit of 4kB");
    let status = served.wait_for("/status", |status| status["state"] == "degraded");
    let size = std::fs::metadata(folder.path("run.rec")).unwrap().len();
    assert!((3800..=4000).contains(&size), "{size}");
    assert_eq!(status["recording"]["bytes"], size);
    assert!(
        folder
            .run(["record", "stop"])
            .exited(0)
            .stdout
            .contains("ended early")
    );
    served.wait_for("/status", |status| status["state"] == "ok");
    let live = served.daemon.stop().exited(0);

    let replay = folder.run(REPLAY).exited(0);
    assert!(live.stdout.starts_with(&replay.stdout));
    assert!(after_replay(&live, &replay).contains("reached its limit of 4kB"));
}

#[test]
fn a_recording_that_cannot_be_made_is_refused_and_harms_no_file() {
    let folder = Folder::with(&[("site.toml", API)]);
    let served = Served::start(&folder);
    let refused = |args: &str, code, cause| {
        let said = folder.run(args.split(' ')).exited(code).stderr;
        assert!(said.contains(cause), "{args}: {said}");
    };
    refused("record stop", 1, "not recording");
    refused("record start site.toml", 1, "File exists");
    refused("record start no/folder.rec", 1, "No such file");
    refused("record start a.rec --max-size 10B", 2, "higher limit");
    refused("record start a.rec --max-size 10", 2, "not a size");
    let over_tcp = format!(
        "POST /recording?max_bytes=9999&file={}",
        folder.path("a.rec").display()
    );
    assert_eq!(served.request(&over_tcp, &[], "").status, 404);

    folder.run(["record", "start", "a.rec"]).exited(0);
    refused("record start b.rec", 1, "already recording");
    assert!(!folder.path("b.rec").exists());
    assert_eq!(
        std::fs::read_to_string(folder.path("site.toml")).unwrap(),
        API
    );
}
