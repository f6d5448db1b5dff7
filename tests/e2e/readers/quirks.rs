use std::collections::BTreeSet;

use super::*;
use crate::support::{Finished, eventually, records};

/// Runs one daemon over a simulated reader for each entry, named by it, until each has given reads
/// of four tags over `seconds` and `more` holds. Every read must be timed within the run.
fn survey(entries: &[&str], keys: &str, seconds: i64, more: impl Fn(&Running)) -> Finished {
    let started = Timestamp::now();
    let options = |entry: &str| match entry.strip_prefix("--") {
        Some(_) => entry.into(),
        None => format!("--quirk {entry}"),
    };
    let simulators: Vec<_> = entries
        .iter()
        .map(|entry| simulated(&options(entry)))
        .collect();
    let blocks = entries
        .iter()
        .zip(&simulators)
        .map(|(name, (_, address))| block(name, address, keys));
    let folder = Folder::with(&[]);
    let daemon = run(&folder, &blocks.collect::<String>());

    let lacking = || {
        let reads = records(&daemon.stdout(), "read");
        let is_done = |entry: &&str| {
            let reads = of(&reads, entry);
            let tags = BTreeSet::from_iter(reads.iter().map(|read| read["epc"].as_str()));
            tags.len() >= 4
                && time(reads[reads.len() - 1])
                    .duration_since(time(reads[0]))
                    .as_secs()
                    >= seconds
        };
        Vec::from_iter(entries.iter().copied().filter(|entry| !is_done(entry)))
    };
    let is_done = eventually(|| {
        // Parsing all the output is slow enough to starve what is being tested.
        std::thread::sleep(std::time::Duration::from_millis(500));
        lacking().is_empty().then_some(())
    });
    assert!(
        is_done.is_some(),
        "too few reads from {:?}\n{}",
        lacking(),
        daemon.stderr()
    );
    more(&daemon);

    let finished = daemon.stop().exited(0);
    let run = started..Timestamp::now();
    let late = finished
        .records("late")
        .into_iter()
        .map(|late| late["read"].clone());
    for read in finished.records("read").into_iter().chain(late) {
        assert!(run.contains(&time(&read)), "{read} is not in {run:?}");
    }
    finished
}

#[test]
fn six_awkward_readers_give_timely_reads_with_no_setting() {
    let entries = [
        "busy@0s..4s",
        "half-open",
        "uptime-only",
        "clock-2000",
        "omit-unchanged",
        "dribble",
    ];
    let finished = survey(&entries, "", 6, |daemon| {
        wait_for_health(daemon, "half-open", "down", "nothing heard");
        daemon.wait_for_log("the reader's clock is");
    });
    assert_eq!(finished.records("late"), [] as [Value; 0]);

    let reads = finished.records("read");
    let sightings = |reader| {
        let sighting = |read: &Value| {
            (
                read["epc"].to_string(),
                read["antenna"].as_u64(),
                read["rssi"].is_number(),
            )
        };
        BTreeSet::from_iter(of(&reads, reader).into_iter().map(sighting))
    };
    for entry in entries {
        assert_eq!(sightings(entry), sightings("clock-2000"), "{entry}");
    }
    // Twenty reads a second must not be bunched up, as they would be if timed by a stuck estimate.
    for entry in ["uptime-only", "clock-2000", "omit-unchanged", "dribble"] {
        let tenths = BTreeSet::from_iter(
            of(&reads, entry)
                .into_iter()
                .map(|read| time(read).as_millisecond() / 100),
        );
        assert!(
            tenths.len() >= 45,
            "{entry} read in {} tenths of a second",
            tenths.len()
        );
    }
}

#[test]
fn a_busy_reader_is_said_to_be_in_use() {
    let (_simulator, address) = simulated("--quirk busy");
    let folder = Folder::with(&[]);
    let daemon = run(&folder, &block("dock", &address, ""));
    wait_for_health(&daemon, "dock", "down", "in use by another client");
    assert_eq!(daemon.stop().exited(0).stderr.matches("in use").count(), 1);
}

#[test]
fn readers_that_are_hard_to_set_up_all_read() {
    let entries = [
        "knocks",
        "leftovers",
        "leftovers,refuse-id-zero",
        "stale-replies",
        "lost-reply",
        "error-messages,refuse-id-zero,false-impinj",
        "old-version,hold-reports",
        "refuse-enable-events",
        "false-impinj",
        "no-default-trigger,single-target",
        "refuse-tag-observation,refuse-antenna-zero,refuse-state-aware",
        "ignore-immediate,ignore-first-start",
        "--vendor impinj --quirk single-target",
        "--vendor zebra --quirk single-target",
        "new-version",
        "refuse-config",
    ];
    let finished = survey(&entries, "", 2, |daemon| {
        daemon.wait_for_log("another client tried to connect");
        daemon.wait_for_log("refused its maker's extensions");
        daemon.wait_for_log("with Impinj's extensions");
        daemon.wait_for_log("with Zebra's extensions");
        wait_for_health(daemon, "lost-reply", "down", "did not answer ADD_ROSPEC");
    });
    let is_fine = |read: &&Value| read["rssi"].as_f64().unwrap().fract() != 0.0;
    assert!(
        of(&finished.records("read"), entries[12])
            .iter()
            .any(is_fine)
    );
}

#[test]
fn power_is_fitted_to_each_readers_tables() {
    let entries = ["power-from-zero", "coarse-power", "etsi", "odd-tables"];
    survey(&entries, "power_dbm = { 1 = 29.95, 2 = 31 }", 1, |daemon| {
        let line = daemon.wait_for_log("1 (29.9 dBm)");
        assert!(line.contains("power-from-zero"), "{line}");
    });
}

#[test]
fn odd_reports_lose_no_tag() {
    let entries = [
        "bursts",
        "empty-reports",
        "huge-reports@0s..8s",
        "no-antenna,no-rssi",
        "no-timestamps",
        "merge-reads,omit-unchanged",
        "epc-data,reserved-bits",
        "odd-epcs",
        "--vendor impinj --quirk vendor-junk",
        "bad-frame",
        "bad-length",
    ];
    let finished = survey(&entries, "", 3, |daemon| {
        daemon.wait_for_log("skipped the malformed part of a message");
        wait_for_health(daemon, "bad-length", "down", "not LLRP");
    });
    let reads = finished.records("read");
    let tags = |reader| {
        BTreeSet::from_iter(
            of(&reads, reader)
                .iter()
                .map(|read| read["epc"].as_str().unwrap()),
        )
    };
    assert_eq!(tags("epc-data,reserved-bits"), tags("bursts"));
    assert_eq!(tags(entries[8]), tags("bursts"));
    assert_eq!(tags("odd-epcs").len(), 8);
    assert!(
        of(&reads, entries[5])
            .iter()
            .any(|read| read["count"].as_u64() > Some(1))
    );
    let health = finished.records("health");
    assert!(
        of(&health, "bad-frame")
            .iter()
            .all(|record| !record["reason"].to_string().contains("not LLRP"))
    );
}

#[test]
fn clocks_that_step_are_followed() {
    let entries = [
        "clock-ahead@3s..6s",
        "clock-behind@3s..6s",
        "clock-2000@0s..4s",
        "uptime-only,reboot@4s",
    ];
    let finished = survey(&entries, "", 8, |_| {});
    assert_eq!(
        finished.records("late"),
        [] as [Value; 0],
        "{}",
        finished.stderr
    );
    assert!(finished.stderr.contains("clock has stepped"));
}

#[test]
fn backlog_beyond_catch_up_becomes_late_records_with_their_own_times() {
    let entry = "clock-2000,outage@5s..15s";
    let finished = survey(&[entry], "catch_up = \"5s\"", 14, |_| {});
    let late = finished.records("late");
    let oldest = late
        .iter()
        .filter_map(|late| late["delay_ms"].as_u64())
        .max();
    assert!(
        late.len() >= 50 && oldest >= Some(9000),
        "{} late, by up to {oldest:?} ms",
        late.len()
    );
    assert!(!finished.stderr.contains("clock has stepped"));
}

#[test]
fn blind_antennas_and_lost_reads_show_in_health() {
    let entries = ["antenna-unseen", "antenna-lost@0s..6s", "overflow@4s..6s"];
    let finished = survey(&entries, "", 1, |daemon| {
        wait_for_health(daemon, entries[0], "degraded", "antenna 4 is not connected");
        wait_for_health(daemon, entries[1], "degraded", "antenna 4 is not connected");
        wait_for_health(daemon, entries[2], "degraded", "lost to a full buffer");
    });
    let health = finished.records("health");
    for entry in &entries[..2] {
        assert_eq!(of(&health, entry).last().unwrap()["state"], "up", "{entry}");
    }
}

#[test]
fn reads_have_a_channel_and_a_phase_where_the_reader_can_give_one() {
    let entries = [
        "--vendor plain",
        "--vendor impinj",
        "--vendor zebra",
        "omit-unchanged",
    ];
    let reads = survey(&entries, "", 1, |_| {}).records("read");
    for (entry, has_phase) in entries.into_iter().zip([false, true, true, false]) {
        let reads = of(&reads, entry);
        let channels = BTreeSet::from_iter(reads.iter().map(|it| it["channel"].to_string()));
        assert!(
            channels.len() > 2 && !channels.contains("null"),
            "{entry}: {channels:?}"
        );
        assert!(
            reads
                .iter()
                .all(|read| read["phase_rad"].is_number() == has_phase),
            "{entry}"
        );
    }
}
