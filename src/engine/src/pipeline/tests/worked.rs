//! The oracle itself, against a history whose answers were worked out apart from it.

use serde::Deserialize;
use tagwarden_model::{Event, Fact, OutsideEvent};

use super::oracle::{Match, Occurrence, Oracle, Rule};
use super::term::Term;

const SITE: &str = include_str!("../../../../../tests/cases/rules/operators/site.toml");
const EVENTS: &str = include_str!("../../../../../tests/cases/rules/operators/events.csv");
const EXPECTED: &str = include_str!("../../../../../tests/cases/rules/operators/expected.jsonl");

#[derive(Deserialize)]
struct Expected {
    rule: String,
    start: String,
    end: String,
    bindings: std::collections::BTreeMap<String, String>,
    count: Option<u64>,
    periods: Option<Vec<u64>>,
}

fn rule(table: &toml::Value) -> Rule {
    let text = |key| table[key].as_str().unwrap();
    Rule {
        during: false,
        cooldown: None,
        name: text("name").into(),
        when: Term::parse(text("when")),
        within: text("within").parse().unwrap(),
        context: text("context").into(),
        min_count: None,
        max_count: None,
        distinct: None,
    }
}

fn event(row: &str) -> Event {
    let cells: Vec<&str> = row.split(',').collect();
    let event = OutsideEvent::new(cells[1].into(), vec![("x".into(), cells[2].into())]);
    Event::exact(cells[0].parse().unwrap(), Fact::Outside(event))
}

fn expected(line: &str) -> Match {
    let it: Expected = serde_json::from_str(line).unwrap();
    let occurrence = Occurrence {
        start: it.start.parse().unwrap(),
        end: it.end.parse().unwrap(),
        bindings: it.bindings,
        count: it.count,
        periods: it.periods,
    };
    Match(it.rule, occurrence)
}

#[test]
fn the_oracle_gives_the_worked_answers_for_every_operator_and_context() {
    let site: toml::Table = SITE.parse().unwrap();
    let rules: Vec<Rule> = site["rule"].as_array().unwrap().iter().map(rule).collect();
    let history: Vec<Event> = EVENTS.lines().skip(1).map(event).collect();
    let mut expected: Vec<Match> = EXPECTED.lines().map(expected).collect();
    expected.sort();
    assert_eq!(
        Oracle {
            rules: &rules,
            history: &history
        }
        .matches(),
        Some(expected)
    );
}
