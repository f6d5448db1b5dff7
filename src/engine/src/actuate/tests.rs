use serde_json::{Value, json};
use tagwarden_model::Signal;

use super::*;
use crate::Input;
use crate::pipeline::Rig;

const SITE: &str = r#"
    class = [{ name = "pallet", epc = ["urn:epc:pat:sscc-96:*.*.*"] }]
    place = [{ name = "bay", antennas = ["r:5"] }]
    portal = [
        { name = "a", inner = ["r:1"], outer = ["r:2"] },
        { name = "b", inner = ["r:3"], outer = ["r:4"] },
    ]
    [[reader]]
    name = "r"
    address = "127.0.0.1"
    outputs = { a-red = 1, b-red = 2 }
"#;

const WRONG: &str = "event(wrong, pallet, door)";
/// An `ok` that comes late, with an earlier time, retracts this.
const UNEXCUSED: &str = "not(1s, event(ok, pallet), event(wrong, pallet, door))";
const MENDED: &str = "event(mended, pallet, door)";

fn rule(name: &str, when: &str, emit: &str) -> String {
    format!("[[rule]]\nname = '{name}'\nwhen = '{when}'\nwithin = '5s'\nemit = '{emit}'\n")
}

fn site(when: &str, emit: &str, set: &str) -> String {
    let rule = rule("alarm", when, emit);
    format!("{SITE}{rule}set = {{ output = '{{door}}-red', {set} }}\n")
}

fn holding(when: &str, emit: &str, release: &str, release_emit: &str) -> String {
    site(when, emit, "until = 'right'") + &rule("right", release, release_emit)
}

fn event(name: &str, pallet: &str, door: &str) -> Value {
    json!({ "event": name, "pallet": pallet, "door": door })
}

/// Each order as its time, port and level, with the end of a pulse.
fn orders(mut rig: Rig) -> Vec<String> {
    rig.input(100_000, Input::Tick);
    let millis = |time: Time| time.micros() / 1000;
    let show = |(order, &at): (&OutputChange, _)| {
        let level = if order.on { "on" } else { "off" };
        let until = order.until.map(|until| format!(" to {}", millis(until)));
        format!(
            "{}: {} {level}{}",
            millis(at),
            order.port,
            until.unwrap_or_default()
        )
    };
    (rig.outcome.outputs.iter().zip(&rig.order_times))
        .map(show)
        .collect()
}

#[test]
fn a_pulse_starts_when_its_record_is_made_and_overlapping_ones_join() {
    let mut rig = Rig::new(&site(WRONG, "settled", "for = '3s'"));
    rig.send(0, &event("wrong", "p", "a"));
    rig.send(1000, &event("wrong", "q", "a"));
    rig.send(1500, &event("wrong", "q", "b"));
    assert_eq!(
        orders(rig),
        [
            "2000: 1 on to 5000",
            "3000: 1 on to 6000",
            "3500: 2 on to 6500",
            "6000: 1 off",
            "6500: 2 off"
        ]
    );
}

#[test]
fn a_confirmation_does_not_pulse_again() {
    let mut rig = Rig::new(&site(WRONG, "eager", "for = '1s'"));
    rig.send(0, &event("wrong", "p", "a"));
    assert_eq!(orders(rig), ["0: 1 on to 1000", "1000: 1 off"]);
}

#[test]
fn a_delay_counts_from_the_end_of_the_match_however_late_it_is_found() {
    for emit in ["settled", "eager"] {
        let mut rig = Rig::new(&site(WRONG, emit, "for = '200ms', after = '3s'"));
        rig.send_delayed(0, 1700, &event("wrong", "p", "a"));
        rig.send_delayed(1000, 1800, &event("wrong", "q", "a"));
        assert_eq!(
            orders(rig),
            [
                "3000: 1 on to 3200",
                "3200: 1 off",
                "4000: 1 on to 4200",
                "4200: 1 off"
            ]
        );
    }
}

#[test]
fn a_pulse_is_cut_short_or_left_out_if_its_match_is_found_late() {
    let mut rig = Rig::new(&site(WRONG, "eager", "for = '500ms', after = '1s'"));
    rig.send_delayed(0, 1500, &event("wrong", "p", "a"));
    rig.send_delayed(300, 1600, &event("wrong", "q", "b"));
    assert_eq!(orders(rig), ["1600: 2 on to 1800", "1800: 2 off"]);
}

#[test]
fn an_output_stays_on_until_every_match_is_released() {
    for (emit, wait) in [("settled", 2000), ("eager", 0)] {
        let mut rig = Rig::new(&holding(WRONG, emit, MENDED, emit));
        rig.send(0, &event("wrong", "p", "a"));
        rig.send(100, &event("wrong", "p", "a"));
        rig.send(200, &event("wrong", "q", "a"));
        rig.send(5000, &event("mended", "p", "a"));
        rig.send(6000, &event("mended", "q", "b"));
        rig.send(9000, &event("mended", "q", "a"));
        assert_eq!(
            orders(rig),
            [format!("{wait}: 1 on"), format!("{}: 1 off", 9000 + wait)]
        );
    }
}

#[test]
fn any_rule_of_several_releases_by_the_variables_that_it_shares() {
    let config = site(WRONG, "eager", "until = ['right', 'gone']")
        + &rule("right", MENDED, "eager")
        + &rule("gone", "event(left, door)", "eager");
    let mut rig = Rig::new(&config);
    for (pallet, door) in [("p", "a"), ("q", "a"), ("s", "b")] {
        rig.send(0, &event("wrong", pallet, door));
    }
    rig.send(1000, &event("left", "", "a"));
    rig.send(9000, &event("mended", "s", "b"));
    assert_eq!(
        orders(rig),
        ["0: 1 on", "0: 2 on", "1000: 1 off", "9000: 2 off"]
    );
}

#[test]
fn a_tag_is_released_under_any_of_its_spellings() {
    let mut rig = Rig::new(&holding(WRONG, "eager", MENDED, "eager"));
    rig.send(
        0,
        &event("wrong", "urn:epc:id:sscc:0614141.0123456789", "a"),
    );
    rig.send(5000, &event("mended", "006141411234567890", "a"));
    assert_eq!(orders(rig), ["0: 1 on", "5000: 1 off"]);
}

#[test]
fn a_release_ends_only_matches_before_it_whichever_rule_is_faster() {
    let mut rig = Rig::new(&holding(WRONG, "eager", MENDED, "settled"));
    rig.send(0, &event("mended", "p", "a"));
    rig.send(500, &event("wrong", "p", "a"));
    assert_eq!(orders(rig), ["500: 1 on"]);

    let mut rig = Rig::new(&holding(WRONG, "settled", MENDED, "eager"));
    rig.send(0, &event("wrong", "p", "a"));
    rig.send(500, &event("mended", "p", "a"));
    assert_eq!(orders(rig), [""; 0]);
}

#[test]
fn a_retracted_match_lets_go_and_a_retracted_release_does_not() {
    let levels = |rig| Vec::from_iter(orders(rig).iter().map(|order| order.ends_with("off")));
    for config in [
        holding(UNEXCUSED, "eager", MENDED, "eager"),
        site(UNEXCUSED, "eager", "for = '1h'"),
    ] {
        let mut rig = Rig::new(&config);
        rig.send(1000, &event("wrong", "p", "a"));
        rig.send_delayed(500, 1500, &event("ok", "p", "a"));
        assert_eq!(levels(rig), [false, true]);
    }

    let doubted = "not(1s, event(doubt), event(mended, pallet, door))";
    let mut rig = Rig::new(&holding(WRONG, "eager", doubted, "eager"));
    rig.send(0, &event("wrong", "p", "a"));
    rig.send(5000, &event("mended", "p", "a"));
    rig.send_delayed(4500, 5500, &event("doubt", "", ""));
    assert_eq!(levels(rig), [false, true, false]);
}

#[test]
fn a_hold_that_is_released_during_its_delay_never_shows() {
    let config =
        site(WRONG, "eager", "until = 'right', after = '10s'") + &rule("right", MENDED, "eager");
    let mut rig = Rig::new(&config);
    rig.send(0, &event("wrong", "p", "a"));
    rig.send(0, &event("wrong", "q", "b"));
    rig.send(5000, &event("wrong", "q", "b"));
    rig.send(9000, &event("mended", "p", "a"));
    assert_eq!(orders(rig), ["10000: 2 on"]);
}

#[test]
fn a_held_output_is_ordered_again_after_a_restart_or_a_reconnect() {
    let mut rig = Rig::new(&holding(WRONG, "eager", MENDED, "eager"));
    rig.send(0, &event("wrong", "p", "a"));
    rig.input(5000, Input::Start);
    let (reader, signal) = ("r".into(), Signal::Up);
    rig.input(6000, Input::Link { reader, signal });
    assert_eq!(orders(rig), ["0: 1 on", "5000: 1 on", "6000: 1 on"]);
}

#[test]
fn a_hold_follows_its_output_through_a_reload_and_ends_with_its_rule() {
    let config = holding(WRONG, "eager", MENDED, "eager");
    let mut rig = Rig::new(&config);
    rig.send(0, &event("wrong", "p", "a"));
    rig.reload(
        3000,
        &(config.clone() + &rule("other", "event(x)", "settled")),
    );
    rig.reload(4000, &config.replace("a-red = 1", "a-red = 3"));
    rig.reload(5000, &SITE.replace("a-red = 1", "a-red = 3"));
    assert_eq!(
        orders(rig),
        ["0: 1 on", "4000: 1 off", "4000: 3 on", "5000: 3 off"]
    );
}

#[test]
fn a_field_that_names_no_output_orders_nothing() {
    let mut rig = Rig::new(&site(WRONG, "eager", "for = '1s'"));
    rig.send(0, &event("wrong", "p", "{pallet}"));
    assert_eq!(orders(rig), [""; 0]);
}

#[test]
fn holds_that_nothing_releases_take_bounded_memory() {
    let mut actuator = Actuator::new(&Site::of(&holding(WRONG, "settled", MENDED, "settled")));
    let mut orders = Vec::new();
    let mut hold = |pallet: String| {
        let detection = Detection {
            rule: "alarm".into(),
            status: Status::Confirmed,
            confirms: None,
            start: Time::default(),
            end: Time::default(),
            bindings: vec![
                ("door".into(), "a".into()),
                ("pallet".into(), pallet.into()),
            ],
            count: None,
            periods: None,
            evidence: Vec::new(),
            evidence_omitted: 0,
            uncertain: false,
            capped: false,
            severity: None,
            message: None,
        };
        let (id, body) = (Id(0), Body::Detection(detection));
        actuator.take(&[Record { id, body }], Time::default(), &mut orders);
        actuator.state.claims[0].len()
    };
    assert_eq!((0..10).map(|_| hold("same".into())).last(), Some(1));
    let most = (0..MOST_CLAIMS + 10)
        .map(|serial| hold(format!("p{serial}")))
        .max();
    assert_eq!(most, Some(MOST_CLAIMS));
    assert_eq!(orders.len(), 1);
}

#[test]
fn mistakes_in_set_are_refused() {
    let passed = "passed(pallet, portal)";
    for (when, set, complaint) in [
        (
            passed,
            "output = 'a-rd', for = '1s'",
            "did you mean `a-red`?",
        ),
        (
            passed,
            "output = '{portal}-horn', for = '1s'",
            "can name `a-horn`",
        ),
        (
            "inside(pallet, place)",
            "output = '{place}-red', for = '1s'",
            "can name `bay-red`",
        ),
        (
            WRONG,
            "output = '{door}-horn', for = '1s'",
            "unknown output `{door}-horn`",
        ),
        (
            passed,
            "output = '{portl}-red', for = '1s'",
            "binds no variable `portl`",
        ),
        (
            passed,
            "output = '{pallet}', for = '1s'",
            "`pallet` is a tag",
        ),
        (
            passed,
            "output = '{portal-red', for = '1s'",
            "variables in braces",
        ),
        (passed, "output = 'a-red'", "either `for` or `until`"),
        (
            passed,
            "output = 'a-red', for = '1s', until = 'x'",
            "either `for` or `until`",
        ),
        (passed, "output = 'a-red', for = '0s'", "longer than 0s"),
        (
            passed,
            "output = 'a-red', until = 'nothing'",
            "unknown rule `nothing`",
        ),
        (
            passed,
            "output = 'a-red', until = 'alarm'",
            "its own output",
        ),
        (
            passed,
            "output = 'a-red', until = []",
            "needs a rule's name",
        ),
        (
            passed,
            "output = 'a-red', for = '1s', after = '1s'",
            "already over",
        ),
        (passed, "for = '1s'", "missing key `output`"),
    ] {
        let rule = rule("alarm", when, "settled");
        let errors = Site::errors_of(&format!("{SITE}{rule}set = {{ {set} }}"));
        assert!(errors.contains(complaint), "{set}: {errors}");
    }
}

#[test]
fn only_the_doors_that_a_rule_can_name_need_an_output() {
    let one_lamp = SITE.replace(", b-red = 2", "") + "[[manifest]]\nname = 'm'\nat = ['a']\n";
    let with = |when| {
        let rule = rule("alarm", when, "settled");
        format!("{one_lamp}{rule}set = {{ output = '{{portal}}-red', for = '1s' }}")
    };
    Site::of(&with("unexpected(pallet, portal)"));
    Site::of(&with("seq(passed(pallet, portal), verdict(portal))"));
    for when in [
        "or(passed(pallet, portal), verdict(portal))",
        "not(1s, verdict(portal), passed(pallet, portal))",
    ] {
        assert!(Site::errors_of(&with(when)).contains("can name `b-red`"));
    }
}
