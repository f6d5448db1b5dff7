//! The keys that say how and when a reader reads.

use std::collections::BTreeSet;

use super::*;

#[test]
fn an_impinj_keeps_to_a_list_of_channels_and_no_frequency_raises_the_power() {
    let simulators = [
        "--vendor impinj --quirk etsi",
        "--quirk etsi",
        "--quirk refuse-config",
    ]
    .map(simulated);
    let blocks = [
        block("listed", &simulators[0].1, "channel = [2, 4]"),
        block("plain", &simulators[1].1, "channel = [2, 4]"),
        block("secretive", &simulators[2].1, "hop_table = 1"),
    ];
    let folder = Folder::with(&[]);
    let daemon = run(&folder, &blocks.concat());
    wait_for_health(&daemon, "secretive", "down", "needs `power_dbm` too");
    assert!(
        daemon
            .wait_for_log("only channel 2 is used")
            .contains("plain")
    );
    let reads = daemon.wait_for_records("read", |reads| of(reads, "listed").len() >= 30);
    let channels = of(&reads, "listed")
        .into_iter()
        .map(|it| it["channel"].to_string());
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(channels)),
        ["2.0", "4.0"]
    );
}

#[test]
fn with_a_single_target_the_tags_on_a_shelf_pause() {
    let (_simulator, address) = simulated("--vendor impinj");
    let folder = Folder::with(&[]);
    let keys = "profile = 'shelf'\nsearch_mode = 'single-target'";
    let daemon = run(&folder, &block("shelf", &address, keys));
    let reads = daemon.wait_for_records("read", |reads| reads.len() >= 8);
    let first = Vec::from_iter(reads.iter().filter(|read| read["epc"] == reads[0]["epc"]));
    let pause = time(first[1]).duration_since(time(first[0]));
    assert!(pause.as_millis() >= 900, "{pause}");
}

/// One reader has its beam broken from before the daemon connects. The other has a tag in view
/// throughout, and reads it only while a person breaks its own.
#[test]
fn an_input_turns_the_radio_on_and_a_reconnect_gives_no_false_change() {
    const SCENARIO: &str = "
        reader = [
            { name = 'held', antennas = [{ at = [50, 0, 2] }], quirks = ['reboot@4s'] },
            { name = 'gate', antennas = [{ at = [0, 0, 2] }] },
        ]
        barrier = [
            { name = 'truck', reader = 'held', from = [48, 2], to = [52, 2], stuck = { level = 'high' } },
            { name = 'eye', reader = 'gate', from = [-2, 2], to = [2, 2] },
        ]
        load = [
            { at = [50, 0] },
            { at = [0, 0] },
            { at = [0, 4], pallet = false, start = '6s', speed = 1, path = [{ to = [0, 1] }] },
        ]";
    let folder = Folder::with(&[("gate.toml", SCENARIO)]);
    let simulator = folder.start(["simulate", "gate.toml", "--listen", "127.0.0.1:0"]);
    let listening = simulator.wait_for_records("listening", |found| found.len() == 2);
    let blocks = [("held", "truck"), ("gate", "eye")].map(|(name, input)| {
        let keys = format!("inputs = {{ {input} = 1 }}\ntrigger = {{ input = '{input}' }}");
        block(
            name,
            of(&listening, name)[0]["address"].as_str().unwrap(),
            &keys,
        )
    });
    let daemon = run(&folder, &blocks.concat());

    let is_change = |event: &&Value| event["event"] == "gpi";
    daemon.wait_for_records("event", |events| {
        events.iter().filter(is_change).count() >= 2
    });
    let finished = daemon.stop().exited(0);
    let (events, reads) = (finished.records("event"), finished.records("read"));
    let [broken, clear] = Vec::from_iter(events.iter().filter(is_change))[..] else {
        panic!("{events:?}")
    };
    assert!(
        broken["input"] == "eye" && clear["input"] == "eye",
        "{events:?}"
    );
    // The simulator looks at its inputs once in a while, as a reader does.
    let lit = time(broken)..time(clear) + jiff::SignedDuration::from_millis(500);
    let gate = of(&reads, "gate");
    assert!(
        !gate.is_empty() && gate.iter().all(|read| lit.contains(&time(read))),
        "{lit:?}"
    );
    assert!(of(&reads, "held").iter().any(|read| time(read) > lit.start));
}
