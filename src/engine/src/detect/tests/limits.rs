//! Memory, the cap, and what outlasts a snapshot or a reload.

use tagwarden_model::Signal;

use super::*;

fn rule(name: &str, when: &str, more: &str) -> String {
    format!("[[rule]]\nname = '{name}'\nwhen = '{when}'\nwithin = '10s'\n{more}\n")
}

fn millis(count: i64) -> Time {
    ORIGIN + Span::from_millis(count)
}

const REMEMBERING: [&str; 9] = [
    "and(event(a, x), event(c, y))",
    "seq(event(a, x), event(c, x))",
    "not(event(a, x), event(b, y), event(c, x))",
    "not(event(a, x), event(c, x), 5s)",
    "not(5s, event(b, y), event(c, y))",
    "each(event(a, x), event(b, y), event(c, y))",
    "every(event(a, x), 4s, event(c))",
    "collect(event(a), event(b, y), event(d, y))",
    "tally(event(a, x), 1s, event(b), event(c, x))",
];

#[test]
fn a_rule_that_explodes_is_capped_and_marked_while_others_go_on() {
    let explosive = rule(
        "explosive",
        "and(event(a), event(a), event(a), event(a))",
        "context = 'conjunction'\nmax_waiting = 50",
    );
    let mut trial = Trial::of(&(explosive + &rule("modest", "seq(event(a), event(b))", "")));
    let mut found = Vec::new();
    for count in 0..100 {
        found.extend(trial.send(millis(count), "event(a)"));
    }
    found.extend(trial.send(millis(100), "event(b)"));
    found.extend(trial.give(millis(3000), Input::Tick));
    assert!(trial.0.detector().waiting() <= 3 * 50 + 100);

    let capped = |rule: &str| {
        found
            .iter()
            .filter(|(_, found)| found.rule == rule)
            .map(|(_, found)| found.capped)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (capped("explosive").first(), capped("explosive").last()),
        (Some(&false), Some(&true))
    );
    assert_eq!(capped("modest"), [false]);
    let dropped: Vec<bool> = trial
        .0
        .detector()
        .counts()
        .iter()
        .map(|counts| counts.dropped > 0)
        .collect();
    assert_eq!(dropped, [true, false]);

    let mut later = trial.send(at("1m"), "event(a)");
    later.extend(trial.end());
    assert_eq!(
        later
            .iter()
            .map(|(_, found)| found.capped)
            .collect::<Vec<_>>(),
        [false]
    );
}

#[test]
fn every_operator_keeps_to_its_cap_and_forgets_on_a_silent_site() {
    for when in REMEMBERING {
        let mut trial = Trial::of(&rule("r", when, "max_waiting = 20\nemit = 'eager'"));
        for count in 0..100 {
            trial.send(millis(count), &format!("event(a, x = {count})"));
            trial.send(millis(count), &format!("event(b, y = {count})"));
        }
        trial.give(millis(2500), Input::Tick);
        assert!((20..=41).contains(&trial.0.detector().waiting()), "{when}");
        assert!(trial.0.detector().counts()[0].dropped > 0, "{when}");

        trial.give(at("1m"), Input::Tick);
        assert_eq!(
            (trial.0.detector().waiting(), trial.0.deadline()),
            (0, None),
            "{when}"
        );
    }
}

#[test]
fn a_snapshot_at_any_point_changes_no_record() {
    let site: String = REMEMBERING
        .iter()
        .zip(0..)
        .map(|(when, number)| rule(&format!("r{number}"), when, "emit = 'eager'"))
        .collect();
    let (mut steady, mut interrupted) = (Trial::of(&site), Trial::of(&site));
    let mut random = fastrand::Rng::with_seed(7);
    for count in 0..150 {
        let event = format!(
            "event({}, x = {}, y = {})",
            random.char('a'..='d'),
            random.u8(..3),
            random.u8(..3)
        );
        let (time, arrival) = (
            millis(count * 200 - random.i64(0..10) * 200),
            millis(count * 200),
        );
        assert_eq!(
            interrupted.send_delayed(time, arrival, &event),
            steady.send_delayed(time, arrival, &event)
        );
        interrupted.0 = interrupted.0.saved_and_restored();
    }
    assert_eq!(interrupted.end(), steady.end());
    assert!(
        steady
            .0
            .detector()
            .counts()
            .iter()
            .all(|counts| counts.detections > 0)
    );
}

#[test]
fn a_reload_keeps_the_partial_matches_of_unchanged_rules() {
    let kept = rule("kept", "seq(event(a), event(b))", "");
    let mut trial = Trial::of(&(rule("changed", "and(event(a), event(b))", "") + &kept));
    trial.send(at("0s"), "event(a)");
    let changed = kept + &rule("changed", "and(event(a), event(b))", "context = 'duration'");
    trial.give(at("3s"), Input::Reload(Site::of(&changed)));
    trial.send(at("4s"), "event(b)");
    assert_eq!(
        trial
            .end()
            .iter()
            .map(|(_, found)| found.rule.as_str())
            .collect::<Vec<_>>(),
        ["kept"]
    );
}

#[test]
fn a_window_that_runs_out_is_counted_and_detects_nothing() {
    let mut trial = Trial::of(&rule("r", "collect(event(a), event(b), event(c))", ""));
    trial.send(at("0s"), "event(a)");
    assert_eq!(trial.end(), []);
    assert_eq!(trial.0.detector().counts()[0].expired, 1);
}

#[test]
fn long_evidence_is_cut_and_counted() {
    let mut trial = Trial::of(&rule("r", "collect(event(a), event(b), 5s)", ""));
    trial.send(at("0s"), "event(a)");
    for count in 0..1500 {
        trial.send(millis(count), "event(b)");
    }
    let (_, found) = &trial.end()[0];
    assert_eq!(
        (found.count, found.evidence.len(), found.evidence_omitted),
        (Some(1500), 1000, 501)
    );
}

#[test]
fn a_field_joins_a_tag_however_it_is_spelled() {
    let pallet = tag("pallet-7").unwrap();
    let element_string = pallet.element_string().unwrap();
    let site = "[[place]]\nname = 'yard'\n".to_owned()
        + &rule("r", "seq(event(released, tag), inside(tag, yard))", "");
    for spelling in [
        &pallet.to_string().to_lowercase(),
        &pallet.uri(),
        &element_string,
        &element_string[4..],
    ] {
        let mut trial = Trial::of(&site);
        trial.send(at("0s"), &format!("event(released, TAG = {spelling})"));
        trial.send(at("1s"), "inside(pallet-8, yard)");
        trial.send(at("2s"), "inside(pallet-7, yard)");
        let bindings: Vec<_> = trial
            .end()
            .into_iter()
            .map(|(_, found)| found.bindings)
            .collect();
        assert_eq!(
            bindings,
            [[("tag".into(), pallet.uri().into())]],
            "{spelling}"
        );
    }
}

#[test]
fn absence_is_uncertain_only_where_a_reader_was_down() {
    let zone = |name: &str| {
        format!(
            "[[reader]]\nname = '{name}'\naddress = '{name}.example'\n[[place]]\nname = '{name}'\nantennas = ['{name}:1']\n"
        )
    };
    let mut trial = Trial::of(
        &(zone("east")
            + &zone("west")
            + &rule("r", "not(inside(tag, place), outside(tag, place), 5s)", "")),
    );
    trial.send(at("0s"), "inside(case-1, east)");
    trial.send(at("0s"), "inside(case-2, west)");
    trial.give(
        at("1s"),
        Input::Link {
            reader: "west".into(),
            signal: Signal::Down {
                reason: "unplugged".into(),
            },
        },
    );
    let mut doubts: Vec<_> = trial
        .end()
        .into_iter()
        .map(|(_, found)| (found.bindings[0].1.to_string(), found.uncertain))
        .collect();
    doubts.sort();
    assert_eq!(doubts, [("east".into(), false), ("west".into(), true)]);
}

#[test]
fn large_events_are_bounded_in_bytes_by_every_operator() {
    let large = |name: &str, count: i64| {
        let fields = [
            ("x", count.to_string()),
            ("y", count.to_string()),
            ("note", "n".repeat(50_000)),
        ];
        let fields = fields.map(|(key, value)| (key.into(), value.into())).into();
        let fact = Fact::Outside(tagwarden_model::OutsideEvent::new(name.into(), fields));
        Input::Event(Event::exact(millis(count), fact).into())
    };
    for when in REMEMBERING
        .iter()
        .filter(|when| !when.starts_with("not(5s"))
    {
        let mut trial = Trial::of(&format!(
            "limits.rule_memory = '1MB'\n{}",
            rule("r", when, "")
        ));
        for count in 0..200 {
            trial.give(millis(count), large(["a", "b"][count as usize % 2], count));
        }
        trial.give(millis(2500), Input::Tick);
        let stored = tagwarden_format::Checkpoint::of(|out| trial.0.save(out)).size();
        assert!(stored < 1_100_000, "{when}: {stored}");
        assert!(trial.0.detector().counts()[0].dropped > 0, "{when}");
    }
}
