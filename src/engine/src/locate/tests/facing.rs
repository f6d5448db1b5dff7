//! Doors with facing antennas, light barriers or one way, and what phase adds.

use tagwarden_model::{Channel, Phase};

use super::*;

const FACING: &str = r#"antennas = ["a:1", "a:2"]"#;
const SIDES: &str = r#"inner = ["a:1"], outer = ["a:2"]"#;
const BEAMS: &str = r#"inner_beam = "inner", outer_beam = "outer""#;
const LOAD: &str = "01 02 03";

fn door(keys: &[&str]) -> Script {
    Script::new(&format!(
        "portal = [{{ name = 'door', {} }}]",
        keys.join(", ")
    ))
}

fn all_passed(way: &str) -> Vec<String> {
    let told = |tag| format!("{tag} passed door {way}").trim_end().to_owned();
    LOAD.split(' ').map(told).collect()
}

impl Script {
    /// Both antennas hear `tags` grow to `dbm` at the time `peak`, and fade again.
    fn peak(&mut self, tags: &str, dbm: f64, peak: f64) -> &mut Self {
        for tenth in -20..=20 {
            let offset = f64::from(tenth) / 10.0;
            let dbm = dbm - 5.0 * offset * offset;
            for tag in tags.split(' ').filter(|_| dbm > -72.0) {
                self.read(tag, "a:1", dbm, peak + offset);
                self.read(tag, "a:2", dbm, peak + offset);
            }
        }
        self
    }

    fn level(&mut self, input: &str, level: Level, time: f64) -> &mut Self {
        let input = input.into();
        self.add(time, Happening::Fact(Fact::Gpi { input, level }))
    }

    /// The contact bounces at both changes.
    fn broken(&mut self, input: &str, from: f64, to: f64) -> &mut Self {
        for (time, [level, back]) in [
            (from, [Level::High, Level::Low]),
            (to, [Level::Low, Level::High]),
        ] {
            self.level(input, level, time);
            self.level(input, back, time + 0.005);
            self.level(input, level, time + 0.01);
        }
        self
    }

    /// Something a metre long goes through the beams in their order, and is between them at `time`.
    fn through(&mut self, [first, second]: [&str; 2], time: f64) -> &mut Self {
        self.broken(first, time - 0.6, time + 0.2)
            .broken(second, time - 0.2, time + 0.6)
    }

    /// Gives each read so far a phase, by its position in the script.
    fn with_phase(&mut self, radians: impl Fn(f64) -> f64) -> &mut Self {
        for (position, (_, happening)) in (0..).zip(&mut self.happenings) {
            if let Happening::Read(sighting) = happening {
                sighting.read.channel = Channel::from_label(1.0);
                sighting.read.phase = Some(Phase::from_radians(radians(f64::from(position))));
            }
        }
        self
    }
}

const OUT: [&str; 2] = ["inner", "outer"];
const IN: [&str; 2] = ["outer", "inner"];

#[test]
fn facing_antennas_alone_give_a_passage_without_a_direction() {
    for (keys, way) in [(&[FACING][..], ""), (&[FACING, "one_way = 'in'"], "in")] {
        let outcome = door(keys).peak(LOAD, -52.0, 10.0).run(60.0);
        assert_eq!(outcome.told("passed"), all_passed(way));
        let first = &all_passed(way)[0];
        outcome.assert_between(first, 10.5, 11.6);
        assert!((seconds(outcome.event(first).since) - 10.0).abs() <= 0.4);
        assert_eq!(outcome.locator.deadline(), None);
    }
}

#[test]
fn a_door_learns_how_loud_its_loads_are() {
    let fainter_passes = |usual: f64| {
        let mut script = door(&[FACING]);
        for load in 1..=6 {
            let tags = Vec::from_iter((0..8).map(|tag| format!("A{load}0{tag}")));
            script.peak(&tags.join(" "), usual, f64::from(load) * 20.0);
        }
        let passed = script.peak(LOAD, -58.0, 150.0).run(170.0).told("passed");
        passed.contains(&all_passed("")[0])
    };
    assert!(fainter_passes(-58.0));
    assert!(!fainter_passes(-42.0));
}

#[test]
fn barriers_give_the_direction_each_way() {
    let mut script = door(&[FACING, BEAMS]);
    script.peak(LOAD, -52.0, 10.0).through(OUT, 10.0);
    script.peak(LOAD, -52.0, 16.0).through(IN, 16.0);
    let outcome = script.run(30.0);
    assert_eq!(
        outcome.told("passed"),
        [all_passed("out"), all_passed("in")].concat()
    );
    assert!(!outcome.event("01 passed door out").uncertain);
}

#[test]
fn a_load_passes_before_the_truck_behind_it_has_cleared_the_beams() {
    let mut script = door(&[FACING, BEAMS]);
    script
        .peak(LOAD, -52.0, 10.0)
        .broken("inner", 9.4, 14.0)
        .broken("outer", 9.8, 14.4);
    script
        .run(30.0)
        .assert_between("01 passed door out", 10.5, 11.8);
}

#[test]
fn someone_who_walks_in_just_before_a_load_does_not_turn_it_round() {
    let mut script = door(&[FACING, BEAMS]);
    script.broken("outer", 8.3, 8.6).broken("inner", 8.8, 9.1);
    script.peak(LOAD, -52.0, 10.0).through(OUT, 10.0);
    assert_eq!(script.run(30.0).told("passed"), all_passed("out"));
}

#[test]
fn what_breaks_the_beams_does_not_take_a_parked_tag_with_it() {
    let mut script = door(&[FACING, BEAMS]);
    script
        .reads("0F", "a:1", -54.0, 0.0, 40.0)
        .reads("0F", "a:2", -54.0, 0.0, 30.0);
    // It is shadowed as a forklift goes by.
    script
        .through(OUT, 30.0)
        .reads("0F", "a:2", -54.0, 32.0, 40.0);
    assert!(script.run(60.0).told("passed").is_empty());
}

#[test]
fn a_load_that_comes_near_and_breaks_no_beam_does_not_pass() {
    assert!(
        !door(&[FACING])
            .peak(LOAD, -58.0, 10.0)
            .run(30.0)
            .told("passed")
            .is_empty()
    );
    let outcome = door(&[FACING, BEAMS]).peak(LOAD, -58.0, 10.0).run(30.0);
    assert!(outcome.told("passed").is_empty());
    assert_eq!(
        outcome.reasons("01"),
        ["did not pass door: the light barriers saw nothing go through at that time"]
    );
}

#[test]
fn dead_barriers_are_reported_and_do_not_silence_the_door() {
    for (working, stuck, dead) in [
        (&["inner"][..], None, &["outer"][..]),
        (&["inner"], Some("outer"), &["outer"]),
        (&[], None, &["inner", "outer"]),
    ] {
        let mut script = door(&[FACING, BEAMS]);
        if let Some(input) = stuck {
            script.level(input, Level::High, 0.0);
        }
        for load in 1..=5 {
            let time = f64::from(load) * 40.0;
            script.peak(LOAD, -52.0, time);
            for input in working {
                script.broken(input, time - 0.6, time + 0.2);
            }
        }
        let outcome = script.run(220.0);
        let last = outcome.events.last().unwrap();
        assert!(
            seconds(last.since) > 199.0 && last.uncertain,
            "{dead:?}: {last:?}"
        );
        assert_eq!(describe(last), "03 passed door");
        let reported = outcome
            .locator
            .dead_barriers()
            .map(|(_, input)| input.as_str());
        assert_eq!(Vec::from_iter(reported), dead);

        script.level("outer", Level::Low, 230.0);
        let mended = script
            .peak(LOAD, -52.0, 240.0)
            .through(IN, 240.0)
            .run(260.0);
        assert_eq!(describe(mended.events.last().unwrap()), "03 passed door in");
        assert_eq!(mended.locator.dead_barriers().count(), 0);
    }
}

#[test]
fn barriers_at_a_door_with_sides_decide_a_doubtful_change_of_side() {
    let passed = |beams: Option<[&str; 2]>| {
        let mut script = door(&[SIDES, BEAMS]);
        script
            .reads("01", "a:1", -67.0, 8.0, 10.0)
            .reads("01", "a:2", -67.0, 10.0, 12.0);
        if let Some(order) = beams {
            script.through(order, 10.0);
        }
        script.run(30.0).told("passed")
    };
    assert_eq!(passed(Some(OUT)), ["01 passed door out"]);
    assert!(passed(None).is_empty());
}

#[test]
fn a_one_way_door_with_sides_ignores_the_other_way() {
    let mut script = door(&[SIDES, "one_way = 'out'"]);
    script
        .reads("01", "a:1", -50.0, 0.0, 2.0)
        .reads("01", "a:2", -50.0, 2.0, 4.0);
    script
        .reads("02", "a:2", -50.0, 20.0, 22.0)
        .reads("02", "a:1", -50.0, 22.0, 24.0);
    assert_eq!(script.run(40.0).told("passed"), ["01 passed door out"]);
}

#[test]
fn a_steady_phase_shows_that_a_tag_which_changed_sides_did_not_move() {
    let passes = |radians: fn(f64) -> f64| {
        let mut script = door(&[SIDES]);
        script
            .reads("01", "a:1", -63.0, 0.0, 2.0)
            .reads("01", "a:2", -63.0, 2.0, 4.0);
        !script
            .with_phase(radians)
            .run(20.0)
            .told("passed")
            .is_empty()
    };
    assert!(passes(|read| read * 1.3));
    assert!(!passes(|_| 1.0));
    assert!(
        !passes(|read| 1.0 + read * std::f64::consts::PI),
        "flips by half a turn"
    );
    assert!(passes(|_| 0.0), "a column of zeros is no phase");
}
