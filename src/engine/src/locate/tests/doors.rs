//! What passages do to places.

use tagwarden_site::PlaceId;

use super::*;

const PALLET: &str = "3114257BF4000000010000AA";
const CASE: &str = "3034257BF400004000000001";

/// The door is `a:1` inside and `a:2` outside.
fn site(sides: &str, warehouse: &str) -> Script {
    Script::new(&format!(
        r#"
        class = [
            {{ name = "case", epc = ["30*"] }},
            {{ name = "pallet", epc = ["31*"], holds = ["case"] }},
        ]
        place = [
            {{ name = "warehouse"{warehouse} }},
            {{ name = "staging", parent = "warehouse", antennas = ["b:1"] }},
            {{ name = "cold", parent = "warehouse" }},
            {{ name = "yard", antennas = ["b:2"] }},
        ]
        portal = [{{ name = "door", inner = ["a:1"], outer = ["a:2"]{sides} }}]"#
    ))
}

const DOCK: &str = r#", inner_place = "warehouse""#;
const COLD_STORE: &str = r#", inner_place = "warehouse", outer_place = "cold""#;
const TOLD: &str = "inside outside passed";

impl Script {
    /// Crosses two seconds after `start`.
    fn go(&mut self, tag: &str, way: &str, start: f64) -> &mut Self {
        let [from, to] = if way == "out" {
            ["a:1", "a:2"]
        } else {
            ["a:2", "a:1"]
        };
        (self.reads(tag, from, -50.0, start, start + 2.0)).reads(
            tag,
            to,
            -50.0,
            start + 2.0,
            start + 4.0,
        )
    }
}

#[test]
fn any_passage_ends_the_last_stay_first_but_not_that_in_the_parent_or_beyond() {
    let mut script = site("", r#", leave_after = "1h""#);
    script
        .reads("01", "b:1", -50.0, 0.0, 10.0)
        .reads("01", "b:1", -66.0, 10.0, 15.0);
    script.reads("02", "b:2", -55.0, 10.5, 20.0);
    let outcome = script.go("01 02", "out", 10.0).run(20.0);
    assert_eq!(outcome.told("outside"), ["01 outside staging"]);
    assert_eq!(outcome.told("inside").len(), 3);
    assert!(outcome.event("01 outside staging").time < outcome.event("01 passed door out").time);
}

#[test]
fn a_shipped_tag_leaves_the_building_and_is_not_drawn_back_by_faint_reads() {
    let mut script = site(DOCK, r#", leave_after = "8h""#);
    script
        .reads("01", "b:1", -50.0, 0.0, 10.0)
        .go("01", "out", 10.0);
    for minute in 1..30 {
        script.read("01", "b:1", -68.0, f64::from(minute * 60));
    }
    let outcome = script.run(1800.0);
    assert_eq!(
        outcome.told(TOLD)[2..],
        [
            "01 outside staging",
            "01 outside warehouse",
            "01 passed door out"
        ]
    );
    assert!(outcome.told("far").contains(&"01 far warehouse".into()));

    let outcome = script.reads("01", "b:1", -50.0, 1800.0, 1805.0).run(1805.0);
    assert_eq!(outcome.locator.place_of(&epc("01")), Some(PlaceId(1)));
}

#[test]
fn a_received_tag_is_kept_until_it_is_forgotten_unless_the_place_has_a_wait() {
    for (setting, kept) in [
        (r#", forget_after = "5m""#, 300.0),
        (r#", leave_after = "30s""#, 30.0),
    ] {
        let outcome = site(DOCK, setting).go("01", "in", 0.0).run(400.0);
        assert_eq!(
            outcome.told(TOLD),
            [
                "01 inside warehouse",
                "01 passed door in",
                "01 outside warehouse"
            ]
        );
        outcome.assert_between("01 outside warehouse", kept, kept + 5.0);
    }
    let mut script = site(DOCK, "");
    let days = |days: f64| at(days * 86_400.0);
    script.go("01", "in", 0.0).run(5.0);
    let left = [89.9, 90.1].map(|it| script.play(days(it), None).locator.count_in(PlaceId(0)));
    assert_eq!(left, [1, 0]);
}

#[test]
fn a_reload_that_takes_the_door_away_ends_the_long_wait() {
    let mut script = site(DOCK, "");
    script
        .go("01", "in", 0.0)
        .add(60.0, Happening::Reload(site("", "").site));
    script
        .run(90.0)
        .assert_between("01 outside warehouse", 60.0, 61.0);
}

#[test]
fn a_room_behind_a_door_keeps_its_tag_against_a_stray_read_but_not_a_clear_one() {
    let mut script = site(COLD_STORE, "");
    script
        .reads("01", "b:1", -50.0, 0.0, 5.0)
        .go("01", "out", 5.0);
    script.read("01", "b:2", -69.0, 50.0);
    assert_eq!(
        script.run(100.0).told(TOLD)[2..],
        ["01 outside staging", "01 inside cold", "01 passed door out"]
    );
    let outcome = script
        .go("01", "in", 100.0)
        .reads("01", "b:2", -50.0, 200.0, 201.0)
        .run(201.0);
    assert_eq!(
        outcome.told(TOLD)[5..],
        [
            "01 outside cold",
            "01 passed door in",
            "01 outside warehouse",
            "01 inside yard"
        ]
    );
}

#[test]
fn an_unread_case_goes_in_and_out_with_its_pallet_unless_it_is_left_standing() {
    let mut script = site(DOCK, "");
    script.reads(&format!("{PALLET} {CASE}"), "b:2", -50.0, 0.0, 2.0);
    script.event("packed", [("tag", CASE), ("container", PALLET)], 1.0);
    script.go(PALLET, "in", 20.0).go(PALLET, "out", 60.0);
    let held = |script: &mut Script, until| script.run(until).locator.count_in(PlaceId(0));
    assert_eq!(
        [24.0, 59.0, 64.0].map(|it| held(&mut script, it)),
        [2, 2, 0]
    );

    script.reads(CASE, "b:1", -50.0, 30.0, 70.0);
    let outcome = script.run(70.0);
    assert_eq!(
        outcome.locator.tags_in(PlaceId(0)).collect::<Vec<_>>(),
        [&epc(CASE)]
    );
    assert!(
        !outcome
            .told("outside")
            .contains(&format!("{CASE} outside staging"))
    );
}

#[test]
fn settings_that_contradict_each_other_are_named() {
    let errors = Site::errors_of(&format!(
        r#"{READERS}
        antenna = [{{ name = "a:1", rssi_at_1m = -40 }}]
        place = [
            {{ name = "both", leave_after = "1h", forget_after = "2h" }},
            {{ name = "doorless", forget_after = "2h" }},
            {{ name = "tunnel", antennas = ["b:1"], gate = {{ input = "eye", wait = "1m" }} }},
        ]
        portal = [{{ name = "d", inner = ["a:1"], outer = ["a:2"], inner_place = "both", outer_place = "tunnel" }}]"#
    ));
    for cause in [
        "without a `range`",
        "either `leave_after` or `forget_after`",
        "no portal leads into `doorless`",
        "wait is from 100ms to 10s",
        "cannot have a gate",
    ] {
        assert!(errors.contains(cause), "{cause}: {errors}");
    }
}
