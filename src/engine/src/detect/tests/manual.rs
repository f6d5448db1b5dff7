//! Runs the examples of the rule manual.

use super::*;

const MANUAL: &str = include_str!("../../../../../docs/rules.md");

fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = MANUAL.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// A detection as a timeline shows it, with its start as the timeline spells that time.
fn line(detection: &Detection, times: &[&str]) -> String {
    let aliases: Vec<String> = (1..10)
        .flat_map(|number| [format!("case-{number}"), format!("pallet-{number}")])
        .collect();
    let values = detection.bindings.iter().map(|(_, value)| {
        aliases
            .iter()
            .find(|alias| tag(alias).unwrap().uri() == *value)
            .map_or(value.as_str(), String::as_str)
    });
    let start = times
        .iter()
        .find(|time| at(time) == detection.start)
        .unwrap_or(&"another time");
    let mut line = format!("{} from {start}", detection.rule);
    if !detection.bindings.is_empty() {
        line += &format!(": {}", values.collect::<Vec<_>>().join(", "));
    }
    line.extend(detection.count.map(|count| format!("; count {count}")));
    line.extend(
        detection
            .periods
            .as_ref()
            .map(|periods| format!(" in periods {periods:?}")),
    );
    line
}

#[test]
fn every_timeline_is_what_its_rule_detects() {
    let (rules, timelines) = (blocks("toml rule"), blocks("timeline"));
    assert!(rules.len() > 10 && rules.len() == timelines.len());
    for (rule, timeline) in rules.into_iter().zip(timelines) {
        let mut trial = Trial::of(&format!("{}\n{rule}", blocks("toml")[0]));
        assert_eq!(trial.site().warnings, Vec::<String>::new());
        let rows: Vec<(&str, &str)> = timeline
            .lines()
            .map(|row| row.split_once(' ').unwrap())
            .collect();
        let (mut expected, mut found) = (Vec::new(), Vec::new());
        for (time, text) in &rows {
            match text.trim().strip_prefix("=> ") {
                Some(detection) => expected.push((at(time), detection.to_owned())),
                None => found.extend(trial.send(at(time), text.trim())),
            }
        }
        found.extend(trial.end());

        let times: Vec<&str> = rows.iter().map(|(time, _)| *time).collect();
        let found: Vec<_> = found
            .iter()
            .map(|(_, detection)| (detection.end, line(detection, &times)))
            .collect();
        assert_eq!(found, expected, "{rule}");
    }
}

#[test]
fn the_graph_is_the_one_that_check_prints() {
    let site = Site::of(include_str!("../../../../../config/red-light/site.toml"));
    let (_command, printed) = blocks("console")[0].split_once('\n').unwrap();
    assert_eq!(
        crate::detect::Graph::new(&site, &site.rules)
            .describe()
            .to_string(),
        printed
    );
}
