use super::*;

const TUNNEL: &str = r#"
    [[place]]
    name = "tunnel"
    antennas = ["a:1"]
    min_rssi = -66
    gate = { input = "eye", before = "200ms", after = "300ms", debounce = "30ms" }
"#;

fn loads(outcome: &Outcome) -> Vec<String> {
    let names = |period: &Period| period.tags.iter().map(Epc::to_string).collect::<Vec<_>>();
    outcome
        .periods
        .iter()
        .map(|period| names(period).join(" "))
        .collect()
}

#[test]
fn a_period_takes_the_reads_from_before_to_after_a_bouncing_input() {
    let mut script = Script::new(TUNNEL);
    for (level, time) in [
        (Level::High, 0.5),
        (Level::Low, 0.51),
        (Level::High, 1.0),
        (Level::Low, 1.2),
        (Level::High, 1.21),
        (Level::Low, 1.4),
    ] {
        script.eye(level, time);
    }
    for (tag, dbm, time) in [
        ("01", -50.0, 0.75),
        ("02", -50.0, 0.85),
        ("03", -70.0, 1.1),
        ("04", -50.0, 1.65),
        ("05", -50.0, 1.75),
    ] {
        script.read(tag, "a:1", dbm, time);
    }
    let outcome = script.run(5.0);
    assert_eq!(loads(&outcome), ["02 04"]);
    assert_eq!(
        (outcome.periods[0].start, outcome.periods[0].end),
        (at(0.8), at(1.7))
    );
    assert_eq!(
        outcome.told("inside outside"),
        [
            "02 inside tunnel",
            "02 outside tunnel",
            "04 inside tunnel",
            "04 outside tunnel"
        ]
    );
}

#[test]
fn the_cartons_before_and_after_are_not_counted_but_one_sent_round_again_is() {
    let mut script = Script::new(TUNNEL);
    for (carton, start) in [("01 02 03", 1.0), ("04 05 06", 2.0), ("04 05 06", 10.0)] {
        script.eye(Level::High, start).eye(Level::Low, start + 0.4);
        script
            .reads(carton, "a:1", -64.0, start - 0.5, start)
            .reads(carton, "a:1", -48.0, start, start + 0.4);
        script.reads(carton, "a:1", -64.0, start + 0.4, start + 1.2);
    }
    assert_eq!(
        loads(&script.run(15.0)),
        ["01 02 03", "04 05 06", "04 05 06"]
    );
}

#[test]
fn a_loud_tag_of_the_next_carton_is_told_from_a_weak_one_of_this() {
    let mut script = Script::new(TUNNEL);
    for start in [1.0, 2.0] {
        script.eye(Level::High, start).eye(Level::Low, start + 0.4);
    }
    script.reads("01 02", "a:1", -48.0, 0.9, 1.5);
    script.reads("03", "a:1", -60.0, 0.9, 1.5);
    script.reads("04", "a:1", -52.0, 0.9, 1.7);
    script.reads("04", "a:1", -42.0, 1.7, 2.5);
    assert_eq!(loads(&script.run(5.0)), ["01 02 03", "04"]);
}

#[test]
fn a_tag_that_is_heard_only_as_the_period_ends_is_the_next_carton_s() {
    let mut script = Script::new(TUNNEL);
    for start in [1.0, 2.0] {
        script.eye(Level::High, start).eye(Level::Low, start + 0.4);
    }
    script.reads("01 02", "a:1", -48.0, 0.9, 1.5);
    script.read("03", "a:1", -60.0, 1.68);
    script.reads("03", "a:1", -48.0, 1.95, 2.5);
    assert_eq!(loads(&script.run(5.0)), ["01 02", "03"]);
}

#[test]
fn a_tag_that_is_still_heard_two_cartons_on_is_counted_once() {
    let mut script = Script::new(TUNNEL);
    for (tag, start) in [("01", 1.0), ("02", 2.0), ("03", 3.0)] {
        script.eye(Level::High, start).eye(Level::Low, start + 0.4);
        script.reads(tag, "a:1", -48.0, start, start + 0.4);
    }
    script.read("01", "a:1", -58.0, 1.9);
    script.read("01", "a:1", -60.0, 2.9);
    assert_eq!(loads(&script.run(6.0)), ["01", "02", "03"]);
}

#[test]
fn a_load_that_stays_after_its_period_keeps_all_its_tags() {
    let mut script = Script::new(TUNNEL);
    script.eye(Level::High, 1.0).eye(Level::Low, 1.4);
    script.reads("01 02", "a:1", -48.0, 0.0, 3.0);
    script.reads("03", "a:1", -62.0, 0.0, 1.7);
    script.reads("03", "a:1", -56.0, 1.7, 3.0);
    assert_eq!(loads(&script.run(5.0)), ["01 02 03"]);
}

#[test]
fn a_gated_portal_sees_only_what_breaks_its_beam() {
    let mut script = Script::new(
        r#"portal = [{ name = "door", inner = ["a:1"], outer = ["a:2"], gate = { input = "eye", level = "low", before = "2s", after = "2s" } }]"#,
    );
    for (tag, start) in [("01", 0.0), ("02", 20.0)] {
        script.reads(tag, "a:1", -50.0, start, start + 2.0).reads(
            tag,
            "a:2",
            -50.0,
            start + 2.0,
            start + 4.0,
        );
    }
    let outcome = script
        .eye(Level::Low, 21.5)
        .eye(Level::High, 22.5)
        .run(30.0);
    assert_eq!(outcome.told("passed"), ["02 passed door out"]);
}

#[test]
fn a_longer_wait_tells_a_next_carton_that_comes_up_slowly() {
    let run = |wait: &str| {
        let mut script = Script::new(&format!(
            r#"place = [{{ name = "tunnel", antennas = ["a:1"], gate = {{ input = "eye"{wait} }} }}]"#
        ));
        script.eye(Level::High, 1.0).eye(Level::Low, 2.0);
        script.reads("01 02 03", "a:1", -50.0, 1.0, 2.5);
        script.reads("04", "a:1", -56.0, 1.0, 3.0);
        script.reads("04", "a:1", -44.0, 3.0, 5.0);
        [2.39, 2.41, 3.99, 4.01].map(|until| loads(&script.run(until)).concat())
    };
    let all = "01 02 03 04";
    assert_eq!(run(""), ["", all, all, all]);
    assert_eq!(run(r#", wait = "2s""#), ["", "", "", "01 02 03"]);
}

#[test]
fn a_load_that_is_loudest_after_its_eye_keeps_its_late_tags() {
    let mut script = Script::new(TUNNEL);
    script.eye(Level::High, 1.0).eye(Level::Low, 2.0);
    script.reads("01 02 03", "a:1", -55.0, 1.0, 4.0);
    script.reads("04", "a:1", -55.0, 2.0, 4.0);
    assert_eq!(loads(&script.run(5.0)), ["01 02 03 04"]);
}

#[test]
fn a_tag_that_went_by_before_the_first_period_is_not_counted() {
    let mut script = Script::new(TUNNEL);
    script.eye(Level::High, 5.0).eye(Level::Low, 6.0);
    script.reads("01", "a:1", -50.0, 1.0, 3.0);
    script.read("01", "a:1", -64.0, 5.2);
    script.reads("02", "a:1", -50.0, 5.0, 6.0);
    script.read("03", "a:1", -64.0, 5.2);
    assert_eq!(loads(&script.run(8.0)), ["02 03"]);
}
