//! Places and doors together, on simulated radio. Run with `--nocapture` to see the figures.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::support::manual::toml_blocks;
use crate::support::{Finished, Folder, repository};

fn read(path: impl AsRef<std::path::Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn replay(scenario: &str, site: &str) -> (Folder, Finished) {
    let scenario = read(repository(&format!("tests/cases/places/{scenario}.toml")));
    let folder = Folder::with(&[("scenario.toml", &scenario), ("own.toml", site)]);
    (folder.run(["simulate", "scenario.toml", "--out", "."])).exited(0);
    let replay = folder.run(["replay", "-c", "own.toml", "reads.csv"]);
    (folder, replay.exited(0))
}

#[test]
fn the_warehouse_loses_what_is_shipped_and_has_what_is_received_at_once() {
    let site = read(repository("tests/cases/places/warehouse-site.toml"));
    let (folder, replay) = replay("warehouse", &site);
    let (mut inside_since, mut passed) = (BTreeMap::<String, Timestamp>::new(), BTreeSet::new());
    for event in replay.records("event") {
        let epc = event["epc"].as_str().unwrap().to_owned();
        let time = event["time"].as_str().unwrap().parse().unwrap();
        match (event["event"].as_str().unwrap(), event["place"].as_str()) {
            ("inside", Some("warehouse")) => drop(inside_since.insert(epc, time)),
            ("outside", Some("warehouse")) => drop(inside_since.remove(&epc)),
            ("passed", _) => drop(passed.insert(epc)),
            _ => {}
        }
    }
    let (mut shipped, mut received, mut unnoticed) = (0, 0, 0);
    for row in read(folder.path("truth.csv")).lines().skip(1) {
        let cells = Vec::from_iter(row.split(','));
        let (crossed, epc): (Timestamp, _) = (cells[0].parse().unwrap(), cells[3]);
        let since = inside_since.get(epc);
        if cells[2] == "out" {
            shipped += 1;
            assert_eq!(since, None, "{row}");
        } else if passed.contains(epc) {
            received += 1;
            let delay = since.map(|since| since.duration_since(crossed).as_secs());
            assert!(delay.is_some_and(|it| it < 5), "{row}: {delay:?}");
        } else {
            unnoticed += 1;
        }
    }
    println!("{shipped} shipped, {received} received, {unnoticed} came in unnoticed");
    assert!(shipped >= 50 && received >= 50 && unnoticed * 50 <= received);
}

/// Runs a recipe of `docs/rules.md` at that page's site. The scenario of the same name sends an
/// event for each pallet that the rule should find.
fn assert_recipe_finds_its_pallets(rule: &str) {
    let page = repository("docs/rules.md");
    let text = read(&page);
    let mut blocks = (text.split("```toml rule\n")).map(|it| it.split("```").next().unwrap());
    let recipe = blocks.find(|it| it.contains(&format!("name = \"{rule}\"")));
    let site = format!("{}\n{}", toml_blocks(&page)[0], recipe.unwrap());
    let (folder, replay) = replay(rule, &site);

    let pallet = |it: &Value| it["pallet"].as_str().unwrap().to_owned();
    let sent = read(folder.path("events.jsonl"));
    let sent = sent.lines().map(|it| serde_json::from_str(it).unwrap());
    let mut missed = BTreeSet::from_iter(sent.map(|it: Value| pallet(&it)));
    let all = missed.len();
    let mut wrong = Vec::new();
    for detection in replay.records("detection") {
        let found = pallet(&detection["bindings"]);
        if !missed.remove(&found) {
            wrong.push(found);
        }
    }
    let errors = format!("of {all}, missed {missed:?}, false {wrong:?}");
    println!("{rule}: {errors}");
    assert!(all >= 20, "{errors}");
    assert!((missed.len() + wrong.len()) * 100 <= all, "{errors}");
}

#[test]
fn the_manual_s_recipe_finds_the_pallets_that_skip_the_wrapper() {
    assert_recipe_finds_its_pallets("unwrapped");
}

#[test]
fn the_manual_s_recipe_finds_the_pallets_that_dwell() {
    assert_recipe_finds_its_pallets("dwelling");
}
