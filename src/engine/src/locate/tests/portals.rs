use tagwarden_model::Spot;

use super::*;

const DOORS: &str = r#"
    portal = [
        { name = "door", inner = ["a:1"], outer = ["a:2"] },
        { name = "next", inner = ["b:1"], outer = ["b:2"] },
    ]
"#;

#[test]
fn a_passage_is_told_once_and_early_at_any_strength_or_none() {
    for (dbm, latest) in [(Some(-50.0), 3.0), (Some(-66.0), 5.0), (None, 3.5)] {
        let mut script = Script::new(DOORS);
        let outcome = script
            .reads("01", "a:1", dbm, 0.0, 2.0)
            .reads("01", "a:2", dbm, 2.0, 20.0)
            .run(60.0);
        assert_eq!(outcome.told("passed"), ["01 passed door out"], "{dbm:?}");
        outcome.assert_between("01 passed door out", 2.2, latest);
        assert_eq!(outcome.event("01 passed door out").since, at(2.0));
        assert_eq!(outcome.locator.deadline(), None);
    }
}

#[test]
fn one_read_on_each_side_is_enough_only_if_strong() {
    let mut script = Script::new(DOORS);
    script
        .read("01", "a:2", -50.0, 0.0)
        .read("01", "a:1", -50.0, 1.0);
    script
        .read("02", "a:2", -69.0, 20.0)
        .read("02", "a:1", -69.0, 21.0);
    assert_eq!(script.run(30.0).told("passed"), ["01 passed door in"]);
}

#[test]
fn backing_out_and_going_in_again_is_three_passages() {
    let mut script = Script::new(DOORS);
    for (start, antenna) in [(0.0, "a:1"), (3.0, "a:2"), (6.0, "a:1"), (9.0, "a:2")] {
        script.reads("01", antenna, -50.0, start, start + 3.0);
    }
    assert_eq!(
        script.run(30.0).told("passed"),
        [
            "01 passed door out",
            "01 passed door in",
            "01 passed door out"
        ]
    );
}

#[test]
fn a_long_pause_in_the_doorway_is_still_one_passage() {
    let mut script = Script::new(DOORS);
    script
        .reads("01", "a:1", -50.0, 0.0, 12.0)
        .reads("01", "a:2", -52.0, 2.0, 12.0)
        .reads("01", "a:2", -48.0, 12.0, 15.0);
    assert_eq!(script.run(30.0).told("passed"), ["01 passed door out"]);
}

#[test]
fn tags_that_do_not_pass_have_their_reasons() {
    let mut script = Script::new(DOORS);
    script.reads("01", "a:1", -50.0, 0.0, 40.0);
    script
        .reads("02", "a:1", -48.0, 10.0, 12.0)
        .reads("02", "a:2", -65.0, 12.0, 14.0);
    script
        .reads("03", "a:1", -62.0, 20.0, 22.0)
        .reads("03", "a:2", -62.0, 22.0, 24.0);
    script
        .reads("03", "b:1", -50.0, 20.0, 22.0)
        .reads("03", "b:2", -50.0, 22.0, 24.0);
    let outcome = script.run(40.0);
    assert_eq!(outcome.told("passed"), ["03 passed next out"]);
    assert_eq!(
        outcome.reasons("01"),
        ["did not pass door: it stayed on the inner side"]
    );
    assert_eq!(
        outcome.reasons("02"),
        ["did not pass door: the outer side heard it far less than the inner side did"]
    );
    assert_eq!(
        outcome.reasons("03"),
        [
            "passed out through next",
            "did not pass door: another portal heard it about as well or better"
        ]
    );
}

#[test]
fn a_load_speaks_for_its_faintest_tag_but_not_for_a_parked_one() {
    let mut script = Script::new(DOORS);
    script
        .reads("0F", "a:1", -60.0, 0.0, 40.0)
        .read("0F", "a:2", -68.0, 23.0);
    script
        .read("09", "a:1", -69.0, 21.0)
        .read("09", "a:2", -69.0, 23.0);
    assert!(script.run(40.0).told("passed").is_empty());

    let load = "01 02 03 04 05 06";
    script
        .reads(load, "a:1", -50.0, 20.0, 22.0)
        .reads(load, "a:2", -50.0, 22.0, 24.0);
    let passed = script.run(40.0).told("passed");
    assert_eq!(passed.len(), 7);
    assert_eq!(passed[6], "09 passed door out");
}

#[test]
fn loads_that_meet_in_the_doorway_keep_their_directions() {
    let mut script = Script::new(DOORS);
    for (load, from, to) in [("01 02 03", "a:1", "a:2"), ("04", "a:2", "a:1")] {
        script
            .reads(load, from, -50.0, 0.0, 2.0)
            .reads(load, to, -50.0, 2.0, 4.0);
    }
    assert_eq!(
        script.run(20.0).told("passed"),
        [
            "01 passed door out",
            "02 passed door out",
            "03 passed door out",
            "04 passed door in"
        ]
    );
}

#[test]
fn a_side_that_comes_back_does_not_make_parked_tags_pass() {
    let mut script = Script::new(DOORS);
    script
        .add(0.0, Happening::Start)
        .connected("a", 0, 30)
        .signal("a", Signal::AntennaDown { antenna: 1 }, 0.0);
    script
        .reads("01", "a:2", -58.0, 0.0, 20.0)
        .signal("a", Signal::AntennaUp { antenna: 1 }, 20.0)
        .reads("01", "a:1", -48.0, 20.0, 30.0);
    let outcome = script.run(30.0);
    assert!(outcome.told("passed").is_empty());
    assert_eq!(
        outcome.reasons("01"),
        ["did not pass door: the antennas of the inner side were blind"]
    );
}

#[test]
fn only_a_tag_on_its_way_keeps_a_portal_deciding_and_the_end_decides_it() {
    let mut script = Script::new(DOORS);
    script
        .reads("0F", "a:1", -60.0, 0.0, 40.0)
        .reads("01", "a:1", -50.0, 20.0, 22.0)
        .reads("01", "a:2", -50.0, 22.0, 24.0);
    let door = Spot::Portal("door".into());
    let mut deciding = |now, before| script.run(now).locator.is_deciding(&door, at(before));
    assert_eq!(
        [
            deciding(19.0, 19.0),
            deciding(21.0, 19.0),
            deciding(22.0, 21.0),
            deciding(23.5, 21.0)
        ],
        [false, false, true, false]
    );

    let mut outcome = script.run(22.45);
    assert!(outcome.told("passed").is_empty());
    let mut last = Moment {
        time: at(22.45),
        ..Moment::default()
    };
    outcome.locator.finish(&mut last);
    outcome.events = last.events;
    assert_eq!(outcome.told("passed outside"), ["01 passed door out"]);
}

#[test]
fn a_reader_that_reports_each_tag_once_a_side_still_gives_passages() {
    for dbm in [None, Some(-63.0)] {
        let mut script = Script::new(DOORS);
        script
            .read("01", "a:1", dbm, 0.0)
            .read("01", "a:2", dbm, 1.0);
        script
            .reads("02", "a:2", dbm, 20.0, 20.3)
            .read("02", "a:1", dbm, 22.0);
        assert_eq!(
            script.run(30.0).told("passed"),
            ["01 passed door out", "02 passed door in"],
            "{dbm:?}"
        );
    }
}

#[test]
fn a_tag_that_brushes_one_side_still_passes() {
    let mut script = Script::new(DOORS);
    script
        .reads("01", "a:1", -56.0, 0.0, 2.0)
        .reads("01", "a:2", -35.0, 2.0, 4.0)
        .reads("01", "a:2", -35.0, 2.0, 4.0);
    assert_eq!(script.run(10.0).told("passed"), ["01 passed door out"]);
}
