use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde_json::{Value, json};
use tagwarden_model::{Status, Verdict};

use super::*;

/// One of them is not on the notice.
const PALLETS_A_TRUCK: usize = 4;

struct Truck<'a> {
    name: String,
    pallets: Vec<&'a Crossing>,
    wrong: &'a Crossing,
}

fn trucks(pallets: &[Crossing]) -> Vec<Truck<'_>> {
    let mut doors = BTreeMap::<&str, Vec<&Crossing>>::new();
    for pallet in pallets {
        doors.entry(&pallet.portal).or_default().push(pallet);
    }
    let loads = doors
        .values()
        .flat_map(|door| door.chunks_exact(PALLETS_A_TRUCK));
    let truck = |(number, pallets): (usize, &[_])| Truck {
        name: format!("L{number}"),
        wrong: pallets[1 + number % (PALLETS_A_TRUCK - 1)],
        pallets: pallets.to_vec(),
    };
    loads.enumerate().map(truck).collect()
}

/// Each truck's notice comes 5 s before its first pallet crosses, and its close 200 ms after its last.
fn notices(trucks: &[Truck<'_>]) -> String {
    let mut events: Vec<(Time, Value)> = Vec::new();
    for Truck {
        name,
        pallets,
        wrong,
    } in trucks
    {
        let listed = pallets.iter().filter(|pallet| pallet.epc != wrong.epc);
        let expect = Value::from_iter(listed.map(|pallet| pallet.epc.element_string()));
        let open =
            json!({ "event": "load-open", "load": name, "at": wrong.portal, "expect": expect });
        let close = json!({ "event": "load-close", "load": name });
        events.push((pallets[0].time - Span::from_secs(5), open));
        events.push((
            pallets[PALLETS_A_TRUCK - 1].time + Span::from_millis(200),
            close,
        ));
    }
    events.sort_by_key(|(time, _)| *time);
    events
        .into_iter()
        .fold(String::new(), |mut lines, (time, mut event)| {
            event["time"] = time.to_string().into();
            writeln!(lines, "{event}").unwrap();
            lines
        })
}

/// From a wrong pallet's crossing to the order for its door's lamp, if one came.
fn lamp_delay(wrong: &Crossing, results: &Results) -> Option<Span> {
    let reader = wrong.portal.replace("door", "dock");
    let about_then = wrong.time - Span::from_secs(7)..wrong.time + Span::from_secs(7);
    let mut lit = results
        .orders
        .iter()
        .filter(|(_, order)| order.on && order.reader == reader);
    let (time, _) = lit.find(|(time, _)| about_then.contains(time))?;
    Some(*time - wrong.time)
}

/// The pallets and doors for which a lamp was set, if only provisionally.
fn alarms(results: &Results) -> BTreeSet<(String, String)> {
    let alarm = |body: &Body| match body {
        Body::Detection(found)
            if found.rule == "wrong-pallet" && found.status != Status::Retracted =>
        {
            Some((
                found.bindings[0].1.to_string(),
                found.bindings[1].1.to_string(),
            ))
        }
        _ => None,
    };
    results.records.iter().filter_map(alarm).collect()
}

fn is_right(truck: &Truck<'_>, verdict: &Verdict) -> bool {
    verdict.load == truck.name
        && verdict.missing.is_empty()
        && verdict.extra == [truck.wrong.epc.clone()]
}

#[test]
#[ignore = "a long simulation, which `.ci/run` runs"]
fn the_red_lamp_is_quick_for_a_wrong_pallet_and_rare_for_any_other() {
    let trial = Trial::new("dock/site.toml", &text_of("dock/traffic.toml"), 8.0);
    let mut pallets = trial.crossings();
    pallets.retain(|crossing| trial.site.classes[0].contains(&crossing.epc));
    let trucks = trucks(&pallets);
    std::fs::write(trial.folder.path().join("notices.jsonl"), notices(&trucks)).unwrap();
    let results = trial.run(&["reads.csv", "notices.jsonl"]);

    let delays = trucks.iter().map(|truck| lamp_delay(truck.wrong, &results));
    let mut delays = Vec::from_iter(delays.map(|delay| delay.unwrap_or(Span::MAX)));
    delays.sort();
    let [median, slow] = [50, 95].map(|rank| delays[(delays.len() * rank).div_ceil(100) - 1]);

    // The last few pallets at each door are on no truck, so they are unexpected too.
    let on_a_truck = |pallet: &&Crossing| {
        trucks
            .iter()
            .flat_map(|it| &it.pallets)
            .any(|it| it.epc == pallet.epc)
    };
    let unlisted = pallets.iter().filter(|pallet| !on_a_truck(pallet));
    let deserved: BTreeSet<_> = (unlisted.chain(trucks.iter().map(|truck| truck.wrong)))
        .map(|pallet| (pallet.epc.uri(), pallet.portal.clone()))
        .collect();
    let undeserved = Vec::from_iter(alarms(&results).difference(&deserved).cloned());
    let heard = trial.tags_heard();
    let innocent = heard
        .iter()
        .filter(|epc| trial.site.classes[0].contains(epc))
        .count()
        - deserved.len();

    let has_verdict = |truck: &&Truck<'_>| {
        (results.records.iter())
            .any(|body| matches!(body, Body::Verdict(it) if is_right(truck, it)))
    };
    let right = trucks.iter().filter(has_verdict).count();
    println!(
        "{} trucks, {right} right verdicts; lamp after {median} at the median and {slow} for 95 %, \
         never for {}; {} false lamps for {innocent} other pallets",
        trucks.len(),
        delays.iter().filter(|&&delay| delay == Span::MAX).count(),
        undeserved.len(),
    );
    assert!(trucks.len() >= 20);
    assert!(median <= Span::from_secs(1) && slow <= Span::from_secs(2));
    assert!(percent(undeserved.len(), innocent) < 1.0, "{undeserved:?}");
    assert!(percent(right, trucks.len()) >= 95.0);
}
