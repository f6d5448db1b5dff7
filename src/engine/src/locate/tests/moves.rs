//! Tags that move, and tags that only seem to, on radio as uneven as recordings show it.

use super::*;

const ROOMS: &str = r#"
    place = [
        { name = "left", antennas = ["a:1"], leave_after = "10m" },
        { name = "right", antennas = ["b:1"], leave_after = "10m" },
    ]
"#;

const SHELF: &str = r#"place = [{ name = "shelf", antennas = ["a:1"] }]"#;

#[test]
fn a_place_that_once_heard_a_tag_loudly_loses_it_by_silence() {
    let mut script = Script::new(ROOMS);
    script.reads("01", "a:1", -44.0, 0.0, 2.0);
    for second in 1..60 {
        script.read("01", "b:1", -62.0, second.into());
    }
    let outcome = script.run(60.0);
    assert_eq!(
        outcome.told("inside"),
        ["01 inside left", "01 inside right"]
    );
    outcome.assert_between("01 inside right", 3.0, 12.0);
}

#[test]
fn time_spent_elsewhere_does_not_slow_the_next_move() {
    let mut script = Script::new(ROOMS);
    for (antenna, start) in [("a:1", 0.0), ("b:1", 100.0), ("a:1", 200.0)] {
        script.reads("01", antenna, -55.0, start, start + 1.0);
    }
    let outcome = script.reads("01", "b:1", -58.0, 202.0, 206.0).run(206.0);
    assert_eq!(outcome.told("inside").len(), 4);
}

#[test]
fn a_busy_reader_keeps_its_tag_from_an_idle_one_that_overhears_it() {
    let mut script = Script::new(ROOMS);
    for read in 0..30 {
        script.read("01", "a:1", -50.0, f64::from(read) * 3.0);
    }
    let outcome = script.reads("01", "b:1", -68.0, 0.5, 90.0).run(90.0);
    assert_eq!(outcome.told("inside"), ["01 inside left"]);
}

#[test]
fn a_weak_tag_is_waited_for_through_gaps_that_a_strong_one_is_not() {
    let stays = |site: &str, dbm| {
        let mut script = Script::new(site);
        for burst in [0.0, 9.0, 35.0, 110.0] {
            script.reads("01", "a:1", dbm, burst, burst + 1.0);
        }
        script.run(240.0).told("outside").len()
    };
    assert_eq!([stays(SHELF, -66.0), stays(SHELF, -50.0)], [1, 4]);
    let bounded = SHELF.replace(" }", r#", leave_after = "10s" }"#);
    assert_eq!(stays(&bounded, -66.0), 3);
}

#[test]
fn hops_between_channels_do_not_change_nearness_at_the_edge_of_range() {
    let mut script = Script::new(&format!(
        "{SHELF}\nantenna = [{{ name = 'a:1', range = 1.0, rssi_at_1m = -55 }}]"
    ));
    let channels = [3.0, -5.0, -4.0, 5.0, 4.0, -5.0, 1.0, -3.0, 4.0];
    for (hop, offset) in (0..100).zip(channels.iter().cycle()) {
        for read in 0..10 {
            let time = f64::from(hop * 10 + read) / 50.0;
            script.read("01", "a:1", -55.0 + offset, time);
        }
    }
    let outcome = script.reads("01", "a:1", -65.0, 20.0, 25.0).run(25.0);
    assert_eq!(outcome.told("near far"), ["01 near shelf", "01 far shelf"]);
    outcome.assert_between("01 far shelf", 20.0, 22.0);
}

#[test]
fn a_long_leave_after_outlasts_a_well_read_tag_being_hidden() {
    let mut script = Script::new(ROOMS);
    for burst in [0.0, 120.0] {
        script.reads("01", "a:1", -50.0, burst, burst + 5.0);
    }
    let outcome = script.run(600.0);
    outcome.assert_between("01 outside left", 300.0, 600.0);
}
