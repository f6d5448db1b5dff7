use tagwarden_model::Antenna;
use tagwarden_site::PlaceId;

use super::*;

const ROOMS: &str = r#"
    place = [
        { name = "left", antennas = ["a:1", "a:2"] },
        { name = "right", antennas = ["b:1"] },
    ]
"#;

const NESTED: &str = r#"
    place = [
        { name = "hall", leave_after = "30s" },
        { name = "left", parent = "hall", antennas = ["a:1"] },
        { name = "right", parent = "hall", antennas = ["b:1"] },
    ]
"#;

const STAYS: &str = "inside outside";

fn down() -> Signal {
    Signal::Down {
        reason: "reset".into(),
    }
}

#[test]
fn the_wait_for_an_unread_tag_follows_its_read_rate() {
    let mut script = Script::new(ROOMS);
    script.reads("01", "a:1", -50.0, 0.0, 20.0);
    for read in 0..=10 {
        script.read("02", "a:1", -50.0, f64::from(read) * 2.0);
    }
    let outcome = script.run(60.0);
    assert_eq!(
        outcome.told(STAYS),
        [
            "01 inside left",
            "02 inside left",
            "01 outside left",
            "02 outside left"
        ]
    );
    outcome.assert_between("01 outside left", 22.5, 23.5);
    outcome.assert_between("02 outside left", 30.0, 30.1);
    assert_eq!(outcome.event("02 outside left").since, at(20.0));
    assert_eq!(
        (outcome.locator.tags_in_view(), outcome.locator.deadline()),
        (0, None)
    );
}

#[test]
fn a_tag_that_comes_back_soon_is_waited_for_longer() {
    let mut script = Script::new(ROOMS);
    for burst in [0.0, 8.0, 16.0, 24.0] {
        script.reads("01", "a:1", -50.0, burst, burst + 3.0);
    }
    assert_eq!(
        script.run(27.0).told(STAYS),
        ["01 inside left", "01 outside left", "01 inside left"]
    );
}

#[test]
fn a_tag_heard_through_a_wall_first_goes_where_it_is_heard_best() {
    let mut script = Script::new(ROOMS);
    script
        .reads("01", "a:1", -68.0, 0.0, 30.0)
        .reads("01", "b:1", -50.0, 0.2, 30.0);
    assert_eq!(script.run(30.0).told(STAYS), ["01 inside right"]);
}

#[test]
fn a_tag_between_two_places_does_not_flap_as_it_fades() {
    let mut script = Script::new(ROOMS);
    script
        .reads("01", "a:1", -55.0, 0.0, 60.0)
        .reads("01", "b:1", -57.0, 0.0, 12.0);
    for fade in (12..60).step_by(6).map(f64::from) {
        script.reads("01", "b:1", -46.0, fade, fade + 3.0).reads(
            "01",
            "b:1",
            -65.0,
            fade + 3.0,
            fade + 6.0,
        );
    }
    assert_eq!(script.run(60.0).told(STAYS), ["01 inside left"]);
}

#[test]
fn a_tag_moves_although_its_old_place_still_hears_it() {
    for (here, there) in [(Some(-50.0), Some(-68.0)), (None, None)] {
        let mut script = Script::new(ROOMS);
        script
            .reads("01", "a:1", here, 0.0, 10.0)
            .reads("01", "b:1", here, 10.0, 30.0);
        for second in 10..30 {
            script.read("01", "a:1", there, second.into());
        }
        let outcome = script.run(30.0);
        assert_eq!(
            outcome.told(STAYS),
            ["01 inside left", "01 outside left", "01 inside right"]
        );
        outcome.assert_between("01 inside right", 11.0, 19.0);
    }
}

#[test]
fn a_tag_stays_in_and_near_the_hall_between_its_rooms() {
    let mut script = Script::new(NESTED);
    script
        .reads("01", "a:1", -50.0, 0.0, 5.0)
        .reads("01", "b:1", -70.0, 20.0, 25.0);
    let midway = script.run(22.0).locator;
    assert_eq!(
        [0, 1, 2].map(|place| midway.count_in(PlaceId(place))),
        [1, 0, 1]
    );
    assert_eq!(midway.tags_in(PlaceId(0)).collect::<Vec<_>>(), [&epc("01")]);

    let outcome = script.run(90.0);
    let about_hall: Vec<_> = outcome
        .told("inside outside near far")
        .into_iter()
        .filter(|it| it.ends_with("hall"))
        .collect();
    assert_eq!(
        about_hall,
        [
            "01 near hall",
            "01 inside hall",
            "01 outside hall",
            "01 far hall"
        ]
    );
    outcome.assert_between("01 outside hall", 54.8, 55.0);
}

#[test]
fn an_antenna_of_a_shelf_and_of_its_room_means_the_shelf() {
    let mut script = Script::new(
        r#"place = [
            { name = "room", antennas = ["a:1", "a:2"] },
            { name = "shelf", parent = "room", antennas = ["a:2"] },
        ]"#,
    );
    script
        .reads("01", "a:2", -50.0, 0.0, 10.0)
        .reads("01", "a:1", -50.0, 0.0, 20.0);
    assert_eq!(
        script.run(20.0).told(STAYS),
        ["01 inside room", "01 inside shelf", "01 outside shelf"]
    );
}

#[test]
fn nearness_follows_range_with_hysteresis_and_the_floor_hides_reads() {
    let mut script = Script::new(
        r#"antenna = [{ name = "a:1", range = 2.0 }]
        place = [{ name = "desk", antennas = ["a:1"], min_rssi = -70 }]"#,
    );
    for (stretch, dbm) in (0..).zip([-60.0, -42.0, -50.0, -47.0, -50.0, -60.0]) {
        script.reads(
            "01",
            "a:1",
            dbm,
            f64::from(stretch * 5),
            f64::from(stretch * 5 + 5),
        );
    }
    let outcome = script.reads("02", "a:1", -71.0, 0.0, 30.0).run(30.0);
    assert_eq!(
        outcome.told("inside near far"),
        ["01 inside desk", "01 near desk", "01 far desk"]
    );
    outcome.assert_between("01 near desk", 5.0, 7.5);
    outcome.assert_between("01 far desk", 25.0, 26.5);
}

#[test]
fn a_reconnect_or_restart_moves_no_tag_and_what_went_meanwhile_is_uncertain() {
    for interruption in [Happening::Signal(reader("a"), down()), Happening::Start] {
        let mut script = Script::new(ROOMS);
        script
            .add(0.0, Happening::Start)
            .connected("a", 0, 10)
            .reads("01 02", "a:1", -50.0, 0.0, 10.0);
        script
            .add(50.0, interruption)
            .connected("a", 60, 90)
            .reads("01", "a:1", -50.0, 66.0, 90.0);
        let outcome = script.run(90.0);
        assert_eq!(
            outcome.told(STAYS),
            ["01 inside left", "02 inside left", "02 outside left"]
        );
        outcome.assert_between("02 outside left", 70.0, 71.0);
        assert!(outcome.event("02 outside left").uncertain);

        let antenna = [Antenna {
            reader: reader("a"),
            port: 1,
        }];
        let blind = |from, to| {
            outcome
                .locator
                .coverage()
                .was_blind(&antenna, at(from), at(to))
        };
        assert_eq!(
            [
                blind(1.0, 9.0),
                blind(11.0, 12.0),
                blind(59.0, 70.0),
                blind(61.0, 90.0)
            ],
            [false, true, true, false]
        );
        assert!(
            outcome.locator.coverage().any_was_blind(at(61.0), at(90.0)),
            "reader b never came up"
        );
    }
}

#[test]
fn an_unplugged_antenna_keeps_its_tags_and_casts_doubt_on_its_neighbour() {
    let mut script = Script::new(ROOMS);
    script.add(0.0, Happening::Start).connected("a", 0, 90);
    script
        .reads("01", "a:1", -50.0, 0.0, 10.0)
        .reads("02", "a:2", -50.0, 0.0, 10.0);
    script
        .signal("a", Signal::AntennaDown { antenna: 1 }, 10.5)
        .signal("a", Signal::AntennaUp { antenna: 1 }, 60.0);
    let outcome = script.run(90.0);
    outcome.assert_between("02 outside left", 19.9, 21.0);
    outcome.assert_between("01 outside left", 70.0, 71.0);
    assert!(outcome.event("02 outside left").uncertain);
}

#[test]
fn a_reload_keeps_tags_in_places_that_keep_their_names() {
    let reordered = Script::new(
        r#"place = [{ name = "right", antennas = ["b:1"] }, { name = "new", antennas = ["a:1"] }]"#,
    );
    let mut script = Script::new(ROOMS);
    script
        .reads("01", "a:1", -50.0, 0.0, 20.0)
        .reads("02", "b:1", -50.0, 0.0, 20.0);
    let outcome = script
        .add(10.05, Happening::Reload(reordered.site))
        .run(20.0);
    assert_eq!(
        outcome.told(STAYS),
        ["01 inside left", "02 inside right", "01 inside new"]
    );
    assert_eq!(outcome.locator.place_of(&epc("02")), Some(PlaceId(0)));
}

#[test]
fn bad_settings_are_named() {
    let errors = Site::errors_of(&format!(
        r#"{READERS}
        antenna = [{{ name = "a:1", range = 0, position = [1] }}, {{ name = "a:1" }}]
        place = [{{ name = "p", min_rssi = 62, leave_after = "0s", gate = {{ input = "eey" }} }}]"#
    ));
    for cause in [
        "a range is",
        "a position is",
        "already described",
        "in dBm",
        "longer than 0s",
        "`eey`",
        "antennas of its own",
    ] {
        assert!(errors.contains(cause), "{cause}: {errors}");
    }
}

#[test]
fn a_stall_that_ends_by_itself_is_an_outage() {
    let mut script = Script::new(ROOMS);
    script.add(0.0, Happening::Start).connected("a", 0, 9);
    script
        .reads("01 02", "a:1", -50.0, 0.0, 10.0)
        .reads("01", "a:1", -50.0, 14.0, 20.0);
    let outcome = script.reads("02", "a:1", -50.0, 15.0, 20.0).run(20.0);
    assert!(outcome.told("outside").is_empty());
    let antenna = [Antenna {
        reader: reader("a"),
        port: 1,
    }];
    assert!(
        outcome
            .locator
            .coverage()
            .was_blind(&antenna, at(11.0), at(12.0))
    );
}

#[test]
fn one_read_elsewhere_moves_a_tag_that_its_place_has_lost_unless_it_is_faint() {
    let moved = [
        "01 inside left",
        "01 outside left",
        "01 inside right",
        "01 outside right",
    ];
    for (dbm, time) in [(None, 3.0), (Some(-55.0), 3.0), (None, 0.7)] {
        let mut script = Script::new(ROOMS);
        script
            .reads("01", "a:1", dbm, 0.0, 0.5)
            .read("01", "b:1", dbm, time);
        assert_eq!(script.run(30.0).told(STAYS), moved, "{dbm:?} at {time}");
    }
    let mut script = Script::new(ROOMS);
    script
        .reads("01", "a:1", -50.0, 0.0, 0.5)
        .read("01", "b:1", -69.0, 3.0);
    assert_eq!(script.run(30.0).told(STAYS), moved[..2]);
}
