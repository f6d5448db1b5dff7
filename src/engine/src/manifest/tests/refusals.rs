use super::super::list::MOST_ENTRIES;
use super::*;

#[test]
fn a_bad_notice_is_refused_with_its_cause_and_changes_nothing() {
    let amend = |entry| open_with("L1", "door-1", json!([uri(2), entry]));
    let mut dock = Dock::new();
    dock.send(open("L1", "door-1", &[1])).out(1);
    for (notice, cause) in [
        (
            open("L2", "door1", &[]),
            "no manifest checks loads at `door1`; did you mean `door-1`?",
        ),
        (
            open("L1", "yard", &[]),
            "no manifest checks loads at `yard`",
        ),
        (
            open("L2", "door-1", &[]),
            "`door-1` is taken by the load `L1`",
        ),
        (close("L2"), "load-close for `L2`: no such load is open"),
        (close(""), "there is no `load`"),
        (open("L2", "", &[]), "there is no `at`"),
        (
            open_with("L2", "door-2", Value::Null),
            "there is no `expect`",
        ),
        (open(&"L".repeat(201), "door-2", &[]), "at most 200 bytes"),
        (
            amend(json!("006141411234567891")),
            "entry 2, `006141411234567891`: ",
        ),
        (amend(json!("006141411234567891")), "check digit"),
        (
            amend(json!({ "gtin": "80614141123459", "quantity": 1 })),
            "check digit",
        ),
        (
            amend(json!({ "gtin": GTIN, "qty": 1 })),
            "there is no `quantity`",
        ),
        (
            amend(json!({ "gtin": GTIN, "quantity": 1.5 })),
            "whole number",
        ),
        (
            amend(json!({ "gtin": GTIN, "quantity": -1 })),
            "whole number",
        ),
        (amend(json!(GTIN)), "entry 2"),
        (amend(json!("")), "entry 2"),
        (amend(Value::Null), "expected an identifier"),
    ] {
        let refusal = dock.refuse(&notice);
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(
        dock.send(close("L1")).verdicts(),
        json!([["L1", "door-1", true, 1, [], []]])
    );
}

#[test]
fn a_batch_is_judged_against_its_own_earlier_notices() {
    let engine = Dock::new().rig.engine;
    let [first, closing, second] = [
        open("A", "door-1", &[]),
        close("A"),
        open("B", "door-1", &[]),
    ]
    .map(|json| Rig::event(0, &json));
    assert_eq!(
        engine.objection([first.clone(), closing, second.clone()]),
        None
    );
    assert!(
        engine
            .objection([first, second])
            .unwrap()
            .cause
            .contains("taken")
    );
}

#[test]
fn a_list_past_the_limit_is_refused() {
    let refusal = Dock::new().refuse(&open_with("L1", "door-1", vec![0; MOST_ENTRIES + 1].into()));
    assert!(
        refusal.ends_with("250001 entries, and the limit is 250000"),
        "{refusal}"
    );
}

#[test]
fn mistakes_in_a_manifest_are_refused() {
    for (right, wrong, complaint) in [
        (
            "at = [\"tunnel\"]",
            "at = [\"tunel\"]",
            "did you mean `tunnel`?",
        ),
        ("at = [\"tunnel\"]", "at = [\"yard\"]", "has no gate"),
        (
            "at = [\"tunnel\"]",
            "at = [\"door-2\"]",
            "already belongs to the manifest `shipping`",
        ),
        (
            "at = [\"tunnel\"]",
            "at = []",
            "needs a portal or a gated place",
        ),
        (
            "class = \"goods\"",
            "class = \"good\"",
            "unknown class `good`",
        ),
        (
            "class = \"goods\"",
            "count = 3",
            "`count` is for gated places",
        ),
    ] {
        let errors = Site::errors_of(&SITE.replace(right, wrong));
        assert!(errors.contains(complaint), "{errors}");
    }
}
