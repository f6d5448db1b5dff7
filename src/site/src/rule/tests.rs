//! What `check` says about rules.

use crate::config::Site;

const SITE: &str = r#"
[[reader]]
name = "dock"
address = "dock.example"
inputs = { eye = 1 }

[[class]]
name = "case"
epc = ["30"]

[[class]]
name = "pallet"
epc = ["31"]

[[place]]
name = "staging"
antennas = ["dock:1"]

[[place]]
name = "Bay 2"

[[portal]]
name = "door"
inner = ["dock:2"]
outer = ["dock:3"]

[[schedule]]
name = "night"
from = "22:00"
to = "06:00"

[site]
time_zone = "UTC"
"#;

fn site_with(when: &str, more: &str) -> String {
    format!("{SITE}\n[[rule]]\nname = 'r'\nwhen = {when:?}\n{more}\n")
}

/// The text above the carets of the first problem.
fn marked(problem: &str) -> String {
    let lines: Vec<&str> = problem.lines().collect();
    let carets = lines
        .iter()
        .position(|line| line.contains("| ") && line.contains('^'))
        .expect(problem);
    lines[carets - 1]
        .chars()
        .zip(lines[carets].chars())
        .filter(|(_, mark)| *mark == '^')
        .map(|(character, _)| character)
        .collect()
}

#[track_caller]
fn assert_one_error(site: &str, cause: &str, words: &str) {
    let errors = Site::errors_of(site);
    assert_eq!(marked(&errors), cause, "{errors}");
    assert!(
        errors.contains(words) && errors.matches("error:").count() == 1,
        "{errors}"
    );
}

#[test]
fn errors_have_a_caret_under_their_cause() {
    const WITHIN: &str = "within = '1m'";
    for (when, more, cause, words) in [
        (
            "inside(case, stagin)",
            "",
            "stagin",
            "did you mean `staging`?",
        ),
        (
            "inside(cases, staging)",
            "",
            "cases",
            "did you mean `case`?",
        ),
        (
            "sequ(event(a), event(b))",
            WITHIN,
            "sequ",
            "did you mean `seq`?",
        ),
        (
            "seq(event(a, k = \"v\"), shipped)",
            WITHIN,
            "shipped",
            "unknown rule `shipped`",
        ),
        ("seq(event(a), event(b))", "", "seq", "needs `within`"),
        (
            "not(event(a), event(b), 2m)",
            WITHIN,
            "2m",
            "longer than the rule's `within` of 1m",
        ),
        (
            "not(event(a), event(b), 2x)",
            WITHIN,
            "2x",
            "not a duration",
        ),
        (
            "every(event(a), 0s, event(b))",
            WITHIN,
            "0s",
            "longer than zero",
        ),
        (
            "every(event(a), 10us, event(b))",
            WITHIN,
            "10us",
            "at least 1ms apart",
        ),
        (
            "tally(event(a), 1us, event(b), 1m)",
            WITHIN,
            "1us",
            "more than 100000",
        ),
        ("seq(event(a), 10s)", WITHIN, "10s", "found a duration"),
        (
            "each(event(a), event(b))",
            WITHIN,
            "each(event(a), event(b))",
            "each(opener, event, closer)",
        ),
        ("gpi(eye, up)", "", "up", "`high` or `low`"),
        (
            "near(case, case)",
            "",
            "near(case, case)",
            "`case:a` and `case:b`",
        ),
        ("or(event(a), r)", "", "r", "cycle: r -> r"),
        ("event(a)", "min_count = 1", "1", "`collect` or `tally`"),
        (
            "collect(event(a), event(b, lot), 1s)",
            "within = '1m'\ndistinct = 'lots'",
            "'lots'",
            "did you mean `lot`?",
        ),
        (
            "collect(event(a), event(b), 1s)",
            "within = '1m'\nmin_count = 2\nmax_count = 1",
            "2",
            "above `max_count`",
        ),
        (
            "each(event(a), event(b, case:a), event(c, case:b))",
            WITHIN,
            "each(event(a), event(b, case:a), event(c, case:b))",
            "every other",
        ),
    ] {
        assert_one_error(&site_with(when, more), cause, words);
    }
}

#[test]
fn mistakes_in_comparisons_counts_hours_and_alarms_are_pointed_at() {
    for (when, more, cause, words) in [
        (
            "event(w, kg => 5)",
            "",
            "=>",
            "`<`, `<=`, `>`, `>=`, `=` or `!=`",
        ),
        ("event(w, kg > 1 and kg < 5)", "", "a", "put a comma"),
        ("passed(case, door, epc > 5)", "", "epc > 5", "not a number"),
        (
            "event(a)",
            "[[schedule]]\nname = 's'\nfrom = '24:00'\nto = '06:00'",
            "'24:00'",
            "00:00",
        ),
        ("event(w, kg == 5)", "", "==", "no comparison"),
        ("event(w, kg >)", "", ")", "expected a name"),
        ("event(w, kg > 5kg)", "", "5kg", "no unit"),
        ("event(w, kg > 1,200)", "", "200", "cannot hold a comma"),
        ("event(w, kg > '5')", "", "'5'", "leave the quotes out"),
        ("event(w, 5 < kg)", "", "5", "begins with its field"),
        ("or(event(w), kg > 5)", "", "kg > 5", "inside the event"),
        (
            "passed(case, door, caried < packed)",
            "",
            "caried",
            "did you mean `carried`?",
        ),
        (
            "passed(case, door, carried < pakced)",
            "",
            "pakced",
            "did you mean `packed`?",
        ),
        (
            "passed(case, door, carried < 3, out)",
            "",
            "out",
            "come last",
        ),
        (
            "passed(case, door, confidence > 0,9)",
            "",
            "9",
            "cannot hold a comma",
        ),
        (
            "passed(case, door, confidence > 90)",
            "",
            "confidence > 90",
            "from 0 to 1",
        ),
        (
            "passed(case, portal, portal != 'dor')",
            "",
            "'dor'",
            "did you mean `door`?",
        ),
        (
            "passed(case, door, direction > 1)",
            "",
            "direction > 1",
            "not a number",
        ),
        (
            "inside(case, staging, load = 'L1')",
            "",
            "load",
            "no field `load`",
        ),
        (
            "above(palet, staging, 10)",
            "",
            "palet",
            "did you mean `pallet`?",
        ),
        ("above(pallet, door, 10)", "", "door", "unknown place"),
        ("above(pallet, staging, 1.5)", "", "1.5", "whole number"),
        ("below(pallet, staging, 0)", "", "0", "from 1 up"),
        (
            "above(pallet, 10)",
            "",
            "above(pallet, 10)",
            "above(pallet, place, 10)",
        ),
        ("schedule(nigt, start)", "", "nigt", "did you mean `night`?"),
        ("schedule(night, stop)", "", "stop", "`start` or `end`"),
        ("health(dok, down)", "", "dok", "did you mean `dock`?"),
        (
            "health(reader, dead)",
            "",
            "dead",
            "`up`, `down` or `degraded`",
        ),
        ("while(event(a), event(b), 1h)", "", "1h", "write `each`"),
        (
            "each(event(a), event(b), event(c))",
            "",
            "each",
            "write `while`",
        ),
        (
            "event(a)",
            "during = 'nihgt'",
            "'nihgt'",
            "did you mean `night`?",
        ),
        ("event(a)", "severity = 'high'", "'high'", "`critical`"),
        ("event(a)", "cooldown = 5", "5", "a duration"),
        (
            "event(a, case)",
            "message = 'The {cse} left'",
            "{cse}",
            "did you mean `case`?",
        ),
        (
            "event(a, case)",
            "message = '{case left'",
            "'{case left'",
            "do not pair up",
        ),
        (
            "not(event(a), event(b, x), 1s)",
            "within = '1s'\nmessage = '{x}'",
            "{x}",
            "no variable or field",
        ),
        (
            "event(a)",
            "[[schedule]]\nname = 's'\nfrom = '10pm'\nto = '06:00'",
            "'10pm'",
            "24-hour",
        ),
        (
            "event(a)",
            "[[schedule]]\nname = 's'\nfrom = '1:00'\nto = '2:00'\ndays = ['mon', 'fry']",
            "'fry'",
            "a day",
        ),
        (
            "event(a)",
            "[[class]]\nname = 'c'\nwhere = { storage = 'cold' }",
            "{ storage = 'cold' }",
            "[catalog]",
        ),
    ] {
        assert_one_error(&site_with(when, more), cause, words);
    }
}

/// The first release had none of these words, and so let them be names.
#[test]
fn later_words_are_still_names() {
    let reading = |word: &str| {
        let text = format!(
            "class = [{{ name = '{word}', epc = ['30'] }}]
            rule = [
                {{ name = 'r', when = 'seq({word}, event({word}, {word}, x = {word}))', within = '1m' }},
                {{ name = '{word}', when = 'near({word}, tag)' }},
            ]"
        );
        let expr = std::sync::Arc::clone(&Site::of(&text).rules[0].expr);
        (
            expr.binds().len(),
            expr.operands[0].expr.word(),
            expr.operands[1].expr.binds()[0] == word,
        )
    };
    for word in [
        "above", "below", "while", "schedule", "health", "reader", "during", "count",
    ] {
        assert_eq!(reading(word), (2, "event", true), "{word}");
    }
}

#[test]
fn all_the_unknown_names_of_a_rule_are_shown_at_once() {
    let errors = Site::errors_of(&site_with(
        "seq(inside(box, yard), passed(case, gate))",
        "within = '1m'",
    ));
    assert_eq!(errors.matches("error: unknown").count(), 3, "{errors}");
}

#[test]
fn hopeless_rules_load_with_a_warning() {
    for (when, words) in [
        ("not(event(a), event(a), 5s)", "rules itself out"),
        ("every(event(a), 10s, 5s)", "before its first period"),
        (
            "seq(not(event(a), event(b), 40s), not(event(c), event(b), 40s))",
            "take longer than",
        ),
        ("inside(case, 'Bay 2')", "no antenna reads in `Bay 2`"),
        ("seq(event(a, kg), event(b, out < kg))", "own field"),
        ("inside(case, pallet)", "`pallet` does not hold `case`"),
        (
            "seq(event(released, palet), inside(pallet, staging))",
            "a field named `pallet`",
        ),
    ] {
        let warnings = &Site::of(&site_with(when, "within = '1m'")).warnings;
        assert!(
            warnings.len() == 1 && warnings[0].contains(words),
            "{when}: {warnings:?}"
        );
    }
}

#[test]
fn depth_counts_the_rules_that_are_named_in_either_order() {
    let link = |number: usize| {
        format!(
            "[[rule]]\nname = 'r{number}'\nwhen = 'or(r{0}, r{0})'\n",
            number + 1
        )
    };
    let last = "[[rule]]\nname = 'r3000'\nwhen = 'event(a)'\n";
    for links in [
        (0..3000).map(link).collect::<String>(),
        (0..3000).rev().map(link).collect(),
    ] {
        assert!(Site::errors_of(&(links + last)).contains("nested more than 100 deep"));
    }
}

#[test]
fn trees_are_equal_up_to_the_names_of_variables_and_the_order_of_fields() {
    let fingerprint = |when: &str, more: &str| {
        Site::of(&site_with(when, &format!("within = '1m'\n{more}"))).rules[0]
            .expr
            .fingerprint
    };
    let plain = fingerprint("seq(inside(case, staging), event(a, case, lot))", "");
    assert_eq!(
        fingerprint("seq(inside(case:x, staging), event(a, lot, case:x))", ""),
        plain
    );
    assert_ne!(
        fingerprint("seq(inside(case:x, staging), event(a, case:y, lot))", ""),
        plain
    );
    assert_ne!(
        fingerprint(
            "seq(inside(case, staging), event(a, case, lot))",
            "context = 'duration'"
        ),
        plain
    );
}
