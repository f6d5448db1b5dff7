//! What reports hold.

use serde_json::{Value, json};
use tagwarden_model::Signal;
use tagwarden_model::json::ToJson;

use super::*;

/// `urn:epc:tag:sgtin-96:3.0614141.812345.6789`, the next serial, and an SSCC.
const ITEM: &str = "3074257BF7194E4000001A85";
const NEXT_ITEM: &str = "3074257BF7194E4000001A86";
const PALLET: &str = "3174257BF4499602D2000000";

/// The groups of a one-second report on the tags above and one of no scheme.
fn groups(keys: &str) -> Value {
    let mut bench = Bench::reporting(&format!("readers = ['dock']\nduration = '1s'\n{keys}"));
    for (time, hex) in [
        (0, ITEM),
        (100, NEXT_ITEM),
        (200, PALLET),
        (300, "E201"),
        (400, ITEM),
    ] {
        bench.read_delayed(time, time, "dock:1", hex.parse().unwrap());
    }
    let report: Value = serde_json::from_str(&bench.settle(1000).reports()[0].to_json()).unwrap();
    report["reports"][0]["groups"].clone()
}

#[test]
fn additions_and_deletions_are_against_the_cycle_before() {
    let mut bench = Bench::reporting(
        "readers = ['dock']\nduration = '1s'\nreports = [{ set = 'current' }, { set = 'additions' }, { set = 'deletions' }]",
    );
    bench
        .reads("dock:1", &[(0, 2), (1, 1), (1000, 2), (1001, 3)])
        .settle(3000);
    assert_eq!(
        bench.cycles(),
        [
            "0-1000 duration [1, 2] [1, 2] []",
            "1000-2000 duration [2, 3] [3] [1]",
            "2000-3000 duration [] [] [2, 3]"
        ]
    );
}

#[test]
fn empty_and_unchanged_reports_can_be_left_out() {
    let reads = [(0, 1), (1000, 1), (1001, 9), (3000, 2)];
    let cycles = |flag| {
        let mut bench = Bench::reporting(&format!(
            "readers = ['dock']\nduration = '1s'\nexclude = ['E209']\n{flag}"
        ));
        bench.reads("dock:1", &reads).settle(4000).cycles()
    };
    assert_eq!(
        cycles("report_if_empty = false"),
        [
            "0-1000 duration [1]",
            "1000-2000 duration [1]",
            "3000-4000 duration [2]"
        ]
    );
    assert_eq!(
        cycles("report_only_on_change = true"),
        [
            "0-1000 duration [1]",
            "2000-3000 duration []",
            "3000-4000 duration [2]"
        ]
    );
}

#[test]
fn each_kind_of_logical_reader_hears_its_own_antennas() {
    for (reader, tags) in [
        ("dock", "[1, 2, 3]"),
        ("dock:3", "[3]"),
        ("door", "[1, 2]"),
        ("002", "[1, 2, 4]"),
    ] {
        let mut bench = Bench::reporting(&format!(
            "readers = ['{reader}']\nduration = '1s'\n[[logical_reader]]\nname = '002'\nreaders = ['door', 'shelf']"
        ));
        for (number, antenna) in (1..).zip(["dock:1", "dock:2", "dock:3", "shelf:2"]) {
            bench.reads(antenna, &[(0, number)]);
        }
        assert_eq!(
            bench.settle(1000).cycles(),
            [format!("0-1000 duration {tags}")],
            "{reader}"
        );
    }
}

#[test]
fn a_place_gives_the_tags_located_in_it_even_when_unread() {
    let mut bench = Bench::reporting("readers = ['rack']\nduration = '100ms'");
    let reads: Vec<_> = (0..=10).map(|step| (step * 500, 1)).collect();
    let cycles = bench.reads("shelf:1", &reads).settle(10_000).cycles();
    assert!(
        cycles.contains(&"4200-4300 duration [1]".into()),
        "{cycles:?}"
    );
    assert_eq!(cycles.last().unwrap(), "9900-10000 duration []");
}

#[test]
fn a_cycle_is_uncertain_if_one_of_its_readers_was_blind() {
    let mut bench = Bench::reporting("readers = ['dock']\nduration = '1s'");
    let link = |reader: &str, signal| Input::Link {
        reader: reader.into(),
        signal,
    };
    bench
        .input(0, Input::Start)
        .input(0, link("dock", Signal::Up));
    bench.input(1500, link("dock", Signal::AntennaDown { antenna: 2 }));
    bench
        .input(1900, link("dock", Signal::AntennaUp { antenna: 2 }))
        .settle(3000);
    let doubts: Vec<bool> = bench
        .reports()
        .iter()
        .map(|report| report.uncertain)
        .collect();
    assert_eq!(doubts, [false, true, false]);
}

#[test]
fn smoothing_hides_a_glimpse_and_bridges_a_gap() {
    let cycles = |settings, reads| {
        let mut bench = Bench::reporting(&format!(
            "readers = ['calm']\nduration = '1s'\n[[logical_reader]]\nname = 'calm'\nreaders = ['dock', 'door']\nsmoothing = {{ {settings} }}"
        ));
        bench.reads("dock:1", reads).settle(4000).cycles()
    };
    let by_count = "observed_count = 2, glimpsed_timeout = '500ms', lost_timeout = '2s'";
    assert_eq!(
        cycles(by_count, &[(0, 1), (100, 2), (400, 1), (700, 2)]),
        [
            "0-1000 duration [1]",
            "1000-2000 duration [1]",
            "2000-3000 duration [1]",
            "3000-4000 duration []"
        ]
    );
    let by_time = "observed_time = '1200ms', glimpsed_timeout = '1s', lost_timeout = '1s'";
    assert_eq!(
        cycles(by_time, &[(0, 1), (0, 2), (900, 1)]),
        [
            "0-1000 duration []",
            "1000-2000 duration [1]",
            "2000-3000 duration []",
            "3000-4000 duration []"
        ]
    );
}

#[test]
fn stock_is_counted_by_gtin() {
    assert_eq!(
        groups("group_by = 'gtin'\noutput = ['count']"),
        json!([{ "count": 2 }, { "name": "80614141123458", "count": 2 }])
    );
}

#[test]
fn filters_and_groups_take_patterns() {
    assert_eq!(
        groups(
            "include = ['urn:epc:idpat:sgtin:0614141.*.*', 'urn:epc:pat:sscc-96:*.*.*']
            filters = [{ exclude = ['urn:epc:pat:sgtin-96:*.*.*.[6790-7000]'] }]
            group_by = ['urn:epc:pat:sgtin-96:*.X.X.*']
            output = ['count']"
        ),
        json!([{ "count": 1 }, { "name": "urn:epc:pat:sgtin-96:*.0614141.812345.*", "count": 1 }])
    );
    assert_eq!(
        groups(
            "filters = [{ field = '@1.4.32', include = ['3'] }]
            group_field = '@1.8.32'
            group_by = 'X'
            output = ['count']"
        ),
        json!([{ "name": "x30", "count": 2 }, { "name": "x31", "count": 1 }])
    );
}

#[test]
fn a_member_has_every_form_and_its_sighting_times() {
    let groups = groups(
        "output = ['tag', 'raw_hex', 'raw_decimal', 'times']
        fields = [{ field = '@1.38.90', format = 'decimal', name = 'serial' }]",
    );
    assert_eq!(
        groups[0]["members"][0],
        json!({
            "epc": ITEM,
            "uri": "urn:epc:id:sgtin:0614141.812345.6789",
            "tag_uri": "urn:epc:tag:sgtin-96:3.0614141.812345.6789",
            "raw_hex": "urn:epc:raw:96.x3074257BF7194E4000001A85",
            "raw_decimal": "urn:epc:raw:96.14995692880814596164774009477",
            "first_seen": "1970-01-01T00:00:00.000Z",
            "last_seen": "1970-01-01T00:00:00.400Z",
            "fields": { "serial": "6789" },
        })
    );
    assert_eq!(groups[0]["members"][3]["fields"], json!({}));
}

#[test]
fn every_mistake_in_a_report_is_named() {
    let errors = Site::errors_of(&format!(
        "{SITE}
        [[logical_reader]]
        name = 'ring'
        readers = ['ring']
        smoothing = {{ lost_timeout = '1s' }}
        [[report]]
        name = 'r'
        readers = ['rakc']
        start_triggers = ['urn:tagwarden:trigger:gpi:eyes:high']
        include = ['urn:epc:pat:sgtin-96:*']
        group_by = ['urn:epc:pat:sscc-96:*.X.*', 'urn:epc:pat:sscc-96:1.*.*']
        fields = [{{ field = 'userbank' }}]"
    ));
    for wanted in [
        "`ring` is a part of itself",
        "smoothing needs an observed count",
        "did you mean `rack`?",
        "did you mean `eye`?",
        "no stop condition",
        "bad pattern",
        "group patterns overlap",
        "did you mean `userBank`?",
    ] {
        assert!(errors.contains(wanted), "{wanted}\n{errors}");
    }
}
