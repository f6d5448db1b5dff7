//! `run --record`, and its replay.

use crate::support::http::{API, Served};
use crate::support::receiver::stale_events;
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
