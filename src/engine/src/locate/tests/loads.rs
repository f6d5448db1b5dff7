use tagwarden_model::Contents;
use tagwarden_site::PlaceId;

use super::*;

const SITE: &str = r#"
    class = [
        { name = "case", epc = ["C", "urn:epc:pat:sgtin-96:*.*.*.*"] },
        { name = "pallet", epc = ["A", "urn:epc:pat:sscc-96:*.*.*"], holds = ["case"] },
        { name = "badge", epc = ["B"] },
    ]
    place = [{ name = "packing", antennas = ["a:1"] }, { name = "staging", antennas = ["a:2"] }]
    portal = [{ name = "door", inner = ["b:1"], outer = ["b:2"] }]
"#;

/// Pallet A1 takes three cases from packing to staging, where they are at 20 s.
fn staged() -> Script {
    let mut script = Script::new(SITE);
    script.reads("A1 C1 C2 C3", "a:1", -50.0, 0.0, 5.0).reads(
        "A1 C1 C2 C3",
        "a:2",
        -50.0,
        10.0,
        20.0,
    );
    script
}

fn about(outcome: &Outcome, tag: &str) -> Vec<String> {
    let all = outcome
        .told("near far with without inside outside")
        .into_iter();
    all.filter(|it| it.starts_with(tag) && !it.ends_with("ing"))
        .collect()
}

#[test]
fn standing_together_is_near_and_moving_together_is_packed() {
    let mut script = staged();
    script
        .reads("C4", "a:1", -50.0, 0.0, 30.0)
        .reads("B1", "a:1", -50.0, 0.0, 5.0)
        .reads("B1", "a:2", -50.0, 10.0, 20.0);
    let outcome = script.run(30.0);
    assert_eq!(
        about(&outcome, "C1"),
        ["C1 near A1", "C1 with A1", "C1 inside A1"]
    );
    assert_eq!(about(&outcome, "C4"), ["C4 near A1", "C4 far A1"]);
    assert!(about(&outcome, "B1").is_empty(), "nothing names badges");
}

#[test]
fn an_unread_case_stays_on_its_pallet_and_one_left_behind_does_not() {
    let mut script = staged();
    script
        .reads("C3", "a:2", -50.0, 20.0, 60.0)
        .reads("A1 C1", "b:1", -50.0, 25.0, 27.0)
        .reads("A1 C1", "b:2", -50.0, 27.0, 29.0);
    let outcome = script.reads("A1", "a:1", -50.0, 50.0, 60.0).run(60.0);
    assert_eq!(about(&outcome, "C2").len(), 3);
    assert_eq!(
        about(&outcome, "C3")[3..],
        ["C3 outside A1", "C3 without A1", "C3 far A1"]
    );
    let Fact::Passed { contents, .. } = outcome.event("A1 passed door out").fact else {
        unreachable!()
    };
    assert_eq!(
        contents,
        Some(Contents {
            carried: 1,
            packed: 3
        })
    );
    assert_eq!(outcome.locator.place_of(&epc("C2")), Some(PlaceId(0)));
    assert_eq!(
        outcome.locator.explain(&epc("A1")).unwrap().contents,
        [epc("C1"), epc("C2")]
    );
}

#[test]
fn a_case_carried_off_or_moved_with_another_pallet_comes_off_first() {
    let mut script = staged();
    script
        .reads("A1 C3", "a:2", -50.0, 20.0, 70.0)
        .reads("A2", "a:2", -50.0, 15.0, 20.0);
    script
        .reads("A2 C1", "a:1", -50.0, 25.0, 40.0)
        .reads("C2", "a:1", -50.0, 50.0, 70.0);
    let outcome = script.run(70.0);
    assert!(outcome.event("C1 outside A1").time < outcome.event("C1 inside A2").time);
    outcome.assert_between("C2 outside A1", 53.0, 55.0);
    assert_eq!(about(&outcome, "C3").len(), 3);
}

#[test]
fn pallets_in_tandem_keep_their_own_cases() {
    let mut script = Script::new(SITE);
    for (load, start) in [("A1 C1 C2", 0.0), ("A2 C3 C4", 1.6)] {
        script.reads(load, "b:1", -50.0, start, start + 2.0).reads(
            load,
            "b:2",
            -50.0,
            start + 2.0,
            start + 4.0,
        );
    }
    assert_eq!(
        script.run(30.0).told("inside"),
        [
            "C1 inside A1",
            "C2 inside A1",
            "C3 inside A2",
            "C4 inside A2"
        ]
    );
}

#[test]
fn a_stated_packing_waits_for_tags_named_by_their_gs1_keys() {
    let (case, pallet) = ("3054257BF7194E40000186A4", "3114257BF4000186A1000000");
    let sscc = epc(pallet).element_string().unwrap();
    let mut script = Script::new(SITE);
    script
        .event("packed", [("case", case), ("pallet", &sscc[4..])], 1.0)
        .read(pallet, "b:1", -50.0, 5.0);
    script
        .event("packed", [("tag", pallet), ("container", case)], 6.0)
        .event("packed", [("tag", "?"), ("container", pallet)], 7.0);
    let outcome = script
        .event("unpacked", [("tag", case), ("container", pallet)], 9.0)
        .run(10.0);
    let [packed, unpacked] = ["inside", "outside"].map(|word| format!("{case} {word} {pallet}"));
    assert_eq!(
        outcome.told("inside outside with"),
        [packed.as_str(), &unpacked]
    );
    assert_eq!(
        (outcome.event(&packed).since, outcome.event(&packed).time),
        (at(1.0), at(5.0))
    );
}

#[test]
fn a_rule_makes_companions_of_any_classes_with_a_bounded_number_each() {
    let mut script = Script::new(&format!(
        r#"{SITE} rule = [{{ name = "r", when = "with(badge:a, badge:b)" }}]"#
    ));
    let crowd: Vec<String> = (0..40).map(|number| format!("B0{number:02X}")).collect();
    script
        .reads(&crowd.join(" "), "a:1", -50.0, 0.0, 2.0)
        .reads(&crowd.join(" "), "a:2", -50.0, 6.0, 7.0);
    let pairs = script.run(9.0).told("with");
    assert!(
        crowd
            .iter()
            .all(|badge| pairs.iter().any(|pair| pair.starts_with(badge)))
    );
    assert!(pairs.len() <= 40 * 16, "{}", pairs.len());
}

#[test]
fn a_load_that_nobody_reads_is_forgotten_without_an_event() {
    let mut script = staged();
    script.site = Script::new(&SITE.replace("holds =", r#"forget_after = "2m", holds ="#)).site;
    let container = |outcome: &Outcome| {
        outcome
            .locator
            .explain(&epc("C1"))
            .and_then(|it| it.container)
    };
    assert_eq!(container(&script.run(120.0)), Some(epc("A1")));
    let outcome = script.run(700.0);
    assert_eq!(
        (container(&outcome), outcome.locator.deadline()),
        (None, None)
    );
    assert_eq!(about(&outcome, "C1").len(), 3);
}

#[test]
fn a_case_that_is_found_late_is_packed_by_when_it_set_off() {
    let mut script = staged();
    script
        .reads("C4", "a:1", -50.0, 0.0, 5.0)
        .reads("C4", "a:2", -50.0, 17.0, 20.0);
    script
        .reads("C5", "a:1", -50.0, 0.0, 12.0)
        .reads("C5", "a:2", -50.0, 17.0, 20.0);
    let packed = script.run(35.0).told("with");
    assert_eq!(
        packed,
        ["C1 with A1", "C2 with A1", "C3 with A1", "C4 with A1"]
    );
}

#[test]
fn a_case_left_in_staging_does_not_pass_on_two_stray_reads() {
    let mut script = staged();
    let load = "A1 C1 C2 C5 C6 C7";
    script
        .reads(load, "b:1", -50.0, 25.0, 27.0)
        .reads(load, "b:2", -50.0, 27.0, 29.0);
    script
        .read("C3", "b:1", -68.0, 26.0)
        .read("C3", "b:2", -68.0, 28.0);
    assert_eq!(script.run(40.0).told("passed").len(), 7);
    assert_eq!(
        script
            .reads("C3", "a:2", -50.0, 20.0, 40.0)
            .run(40.0)
            .told("passed")
            .len(),
        6
    );
}

#[test]
fn a_pallet_that_stops_across_the_threshold_keeps_its_cases() {
    let mut script = Script::new(SITE);
    script
        .reads("A1", "b:1", -50.0, 0.0, 2.0)
        .reads("A1", "b:2", -50.0, 2.0, 9.0);
    script
        .reads("C1 C2", "b:1", -50.0, 0.0, 7.0)
        .reads("C1 C2", "b:2", -50.0, 7.0, 9.0);
    assert_eq!(
        script.run(30.0).told("inside"),
        ["C1 inside A1", "C2 inside A1"]
    );
}
