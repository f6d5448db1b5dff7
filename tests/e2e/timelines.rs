//! `tagwarden test`, and through it the rule manual's examples.

use crate::support::manual::blocks;
use crate::support::{Finished, Folder, repository, tagwarden};

fn manual(language: &str) -> Vec<String> {
    blocks(&repository("docs/rules.md"), language)
}

fn run(rules: &str, timeline: impl AsRef<[u8]>) -> Finished {
    let folder = Folder::with(&[("site.toml", &format!("{}\n{rules}", manual("toml")[0]))]);
    folder.write(
        "products.csv",
        std::fs::read(repository("config/products.csv")).unwrap(),
    );
    folder.write("t", timeline);
    folder.run(["test", "--config", "site.toml", "t"])
}

#[test]
fn every_timeline_of_the_manual_is_what_its_rules_detect_settled_and_eager() {
    let (rules, timelines) = (manual("toml rule"), manual("timeline"));
    assert!(rules.len() > 20 && rules.len() == timelines.len());
    for (rules, timeline) in rules.iter().zip(timelines) {
        let eager = rules.replace("[[rule]]", "[[rule]]\nemit = 'eager'");
        for rules in [rules, &eager] {
            let test = run(rules, &timeline);
            assert_eq!(
                (test.stdout.as_str(), test.stderr.as_str()),
                ("ok      t\n1 passed\n", ""),
                "{rules}"
            );
        }
    }
}

#[test]
fn the_manuals_graph_is_the_one_that_check_prints() {
    let console = &manual("console")[0];
    let (command, printed) = console.split_once('\n').unwrap();
    let check = tagwarden(command.split(' ').skip(2))
        .current_dir(repository(""))
        .output();
    assert_eq!(String::from_utf8(check.unwrap().stdout).unwrap(), printed);
}

#[test]
fn the_twelve_door_site_is_short_and_passes_its_tests() {
    let [site, tests] =
        ["site.toml", "rules.timeline"].map(|it| repository("config/twelve-doors").join(it));
    assert!(std::fs::read_to_string(&site).unwrap().lines().count() < 60);
    let (folder, site) = (Folder::with(&[]), site.to_str().unwrap());
    let check = folder.run(["check", "-c", site]).exited(0);
    assert!(
        check.stdout.contains("12 readers, 12 places, 12 portals"),
        "{}",
        check.stdout
    );
    let test = folder.run(["test", "-c", site, tests.to_str().unwrap()]);
    assert!(
        test.stdout.ends_with("3 passed\n"),
        "{}{}",
        test.stdout,
        test.stderr
    );
}

const LATE: &str = "[[rule]]
name = 'late'
when = 'not(inside(pallet, zone), outside(pallet, zone), 20m)'
within = '20m'
message = '{pallet} is late'";

#[test]
fn a_failure_shows_the_difference_in_lines_that_can_be_pasted() {
    let timeline = "test Stops\n0s inside(pallet-1, staging)\n19m end\n\n\
                    test Slips\n5s inside(pallet-1, staging)\n20m => late: pallet-1, staging\n";
    let detected = "=> late from 5s: pallet-1, staging; \"pallet-1 is late\"";
    let test = run(LATE, timeline).exited(1);
    assert_eq!(
        test.stdout,
        format!(
            "ok      Stops (t:1)\nFAILED  Slips (t:5)\n\n   6   5s     inside(pallet-1, staging)\n   \
             7 - 20m    => late: pallet-1, staging\n     + 20m5s  {detected}\n\n"
        )
    );
    assert!(test.stderr.contains("1 of 2 failed"));
    run(
        LATE,
        format!("5s inside(pallet-1, staging)\n20m5s {detected}"),
    )
    .exited(0);
}

#[test]
fn each_part_of_an_expected_detection_is_compared() {
    let right = "0s inside(pallet-1, staging)\n20m => late from 0s: pallet-1, staging; \"pallet-1 is late\"";
    run(LATE, right).exited(0);
    for (part, wrong) in [
        ("from 0s", "from 1s"),
        (": pallet-1", ": pallet-2"),
        ("is late", "is early"),
        ("; \"", "; count 1; \""),
        ("\n20m", "\n20m => late\n20m"),
    ] {
        run(LATE, right.replace(part, wrong)).exited(1);
    }
}

#[test]
fn every_mistake_in_a_timeline_is_pointed_at() {
    let lines = [
        ("from friday", "expected a start"),
        ("only lat", "did you mean `late`?"),
        ("tag x = nothing", "tag x"),
        ("inside(pallet-1, staging)", "begins with a time"),
        ("5 inside(pallet-1, staging)", "expected a time"),
        ("5s inside(pallet, staging)", "like `case-1`"),
        ("5s inside(pallet-1, stagin)", "did you mean `staging`?"),
        ("5s pased(pallet-1, door-1)", "did you mean `passed`?"),
        ("5s passed(pallet-1, door-1, away)", "`in` or `out`"),
        (
            "5s passed(pallet-1, door-1, kg = 3)",
            "cannot be given a `kg`",
        ),
        (
            "5s passed(pallet-1, door-1, confidence = 90)",
            "from 0 to 1",
        ),
        ("5s above(pallet, staging, 3)", "by itself"),
        ("5s event(a, kg > 3)", "`field = value`"),
        ("5s => lat", "unknown rule"),
        ("5s => late; 3", "`count 3`"),
        ("9s end\n10s event(a)", "after `end`"),
        (
            "test Backwards\n9s event(a)\n8s event(a)",
            "before the line above",
        ),
        ("9999999h event(a)", "400 days"),
    ];
    let errors = run(LATE, lines.map(|it| it.0).join("\n")).exited(2).stderr;
    let errors = Vec::from_iter(errors.split("\n\nerror: "));
    assert_eq!(errors.len(), lines.len(), "{errors:#?}");
    for (error, (line, words)) in errors.into_iter().zip(lines) {
        assert!(
            error.contains(words) && error.contains(line.lines().last().unwrap()),
            "{error}"
        );
    }
    assert!(
        run(LATE, "# Nothing\n")
            .exited(2)
            .stderr
            .contains("needs a line with a time")
    );
}
