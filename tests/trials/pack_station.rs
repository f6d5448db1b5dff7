use std::collections::BTreeSet;

use tagwarden_epc::{Identifier, TagKey};
use tagwarden_model::{Fact, Verdict};

use super::*;

const FULL: usize = 12;

/// After a carton sets off, by the scenario's belt.
const IN_THE_TUNNEL: Span = Span::from_secs(3);
const AT_THE_PUSHER: Span = Span::from_millis(6500);

struct Carton {
    set_off: Time,
    items: Vec<TagKey>,
}

fn carton(arrival: Arrival) -> Option<Carton> {
    let Input::Event(event) = arrival.input else {
        return None;
    };
    let Fact::Outside(packed) = &event.fact else {
        return None;
    };
    let items: Vec<String> = serde_json::from_str(packed.field("items")?).unwrap();
    Some(Carton {
        set_off: event.time,
        items: (items
            .iter()
            .map(|item| Identifier::parse(item).unwrap().key()))
        .collect(),
    })
}

fn is_right(carton: &Carton, verdict: &Verdict) -> bool {
    let count = carton.items.len();
    (verdict.start..verdict.end).contains(&(carton.set_off + IN_THE_TUNNEL))
        && verdict.ok == (count == FULL)
        && verdict.matched as usize + verdict.extra.len() == count
}

fn is_pushed(carton: &Carton, results: &Results) -> bool {
    let orders = results.orders.iter();
    let mut before = orders.filter(|(time, _)| *time <= carton.set_off + AT_THE_PUSHER);
    before.next_back().is_some_and(|(_, order)| order.on)
}

#[test]
#[ignore = "a long simulation, which `.ci/run` runs"]
fn cartons_are_counted_and_the_wrong_ones_pushed_off() {
    let trial = Trial::new(
        "pack-station/site.toml",
        &text_of("pack-station/scenario.toml"),
        15.0,
    );
    let results = trial.run(&["reads.csv", "events.jsonl"]);
    let heard = BTreeSet::from_iter(trial.tags_heard().iter().map(Epc::key));
    let cartons = Vec::from_iter(trial.inputs(&["events.jsonl"]).filter_map(carton));
    let all_read = |carton: &&Carton| carton.items.iter().all(|item| heard.contains(item));
    let read = Vec::from_iter(cartons.iter().filter(all_read));

    let verdicts = Vec::from_iter(results.records.iter().filter_map(|body| match body {
        Body::Verdict(verdict) => Some(verdict),
        _ => None,
    }));
    let has_verdict = |carton: &&&Carton| verdicts.iter().any(|verdict| is_right(carton, verdict));
    let right = Vec::from_iter(read.iter().filter(has_verdict));
    println!(
        "{} cartons, {} with every tag read, {} right verdicts",
        cartons.len(),
        read.len(),
        right.len()
    );

    assert_eq!(verdicts.len(), cartons.len());
    assert!(read.len() >= 200 && percent(right.len(), read.len()) >= 99.0);
    for carton in right {
        assert_eq!(
            is_pushed(carton, &results),
            carton.items.len() != FULL,
            "{}",
            carton.set_off
        );
    }
}
