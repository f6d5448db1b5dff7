use super::*;

/// By the scenario, each door has a truck this often, and its wrong pallet sets off in this part of it.
const TRUCK: Span = Span::from_secs(120);
const WRONG_PALLET: std::ops::Range<Span> = Span::from_secs(72)..Span::from_secs(100);

#[test]
#[ignore = "a long simulation, which `.ci/run` runs"]
fn each_facing_door_lights_its_lamp_for_a_wrong_pallet() {
    let scenario = text_of("facing-doors/scenario.toml");
    let trial = Trial::new("facing-doors/site.toml", &scenario, 10.0);
    let results = trial.run(&["reads.csv", "events.jsonl"]);
    let trucks = Vec::from_iter(results.records.iter().filter_map(|body| match body {
        Body::Verdict(verdict) => Some(verdict),
        _ => None,
    }));
    assert!(trucks.len() >= 15);
    for truck in trucks {
        let reader = truck.at.replace("door", "dock");
        let own = |&&(time, ref order): &&(Time, OutputChange)| {
            let until_the_next = WRONG_PALLET.start..TRUCK + WRONG_PALLET.start;
            order.reader == reader && until_the_next.contains(&(time - truck.start))
        };
        let orders = Vec::from_iter(results.orders.iter().filter(own));
        let lit = |(time, order): &&(Time, OutputChange)| {
            order.on && WRONG_PALLET.contains(&(*time - truck.start))
        };
        assert!(orders.iter().any(lit), "{}: {orders:?}", truck.load);
        let is_dark = orders.last().is_some_and(|(_, order)| !order.on);
        assert!(is_dark, "{truck:?}: {orders:?}");
    }
}
