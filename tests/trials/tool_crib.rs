use super::*;

/// Product 1 is a badge.
fn walker(product: u16, start: &str, every: &str) -> String {
    format!(
        "[[load]]\npallet = false\nproduct = {product}\ncases = 1\nsize = 0.3\nmove = 'out'\n\
         speed = 1.4\nstart = {start}\nevery = '{every}'\n"
    )
}

#[test]
#[ignore = "a long simulation, which `.ci/run` runs"]
fn only_an_asset_without_a_badge_sounds_the_horn() {
    const ALONE: u16 = 102;
    let scenario = [
        "door = [{ name = 'crib-door', reader = 'door', width = 1.5 }]\n".into(),
        walker(101, "'2s'", "20s"),
        walker(1, "['0s', '4s']", "20s"),
        walker(ALONE, "'12s'", "20s"),
    ];
    let trial = Trial::new("tool-crib/site.toml", &scenario.concat(), 20.0);
    let results = trial.run(&["reads.csv"]);

    let tags = trial
        .crossings()
        .into_iter()
        .map(|crossing| crossing.epc.uri());
    let alone = Vec::from_iter(tags.filter(|uri| uri.contains(&format!(".{ALONE:06}."))));
    let alarms = Vec::from_iter(results.records.iter().filter_map(|body| match body {
        Body::Detection(alarm) => Some(alarm.bindings[0].1.to_string()),
        _ => None,
    }));
    let caught = alone.iter().filter(|asset| alarms.contains(asset)).count();
    println!(
        "{} assets alone and as many escorted, {caught} caught, {} alarms",
        alone.len(),
        alarms.len()
    );

    assert!(alone.len() >= 50);
    assert!(
        percent(caught, alone.len()) >= 98.0 && percent(alarms.len() - caught, alone.len()) <= 2.0
    );
    assert_eq!(
        results.orders.iter().filter(|(_, order)| order.on).count(),
        alarms.len()
    );
}
