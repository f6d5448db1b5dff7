mod barriers;
mod radio;

use std::sync::Arc;

use tagwarden_model::Direction;
use tagwarden_site::Source;

use super::inventory::{Inventory, Sighting};
use super::trip::{Timetable, Trip};
use super::{Scenario, random, truth};

pub(super) fn scenario(text: &str) -> Scenario {
    Scenario::from_source(Source::new("scenario.toml", text))
        .unwrap_or_else(|error| panic!("{error}"))
}

fn at_a_door(load: &str) -> Scenario {
    scenario(&format!("[[door]]\nname = 'door'\n[[load]]\n{load}"))
}

fn trips(scenario: &Scenario) -> Vec<Trip> {
    Timetable::new(scenario).due(scenario, 1000.0)
}

fn sightings(scenario: Scenario, seconds: f64) -> Vec<Sighting> {
    let mut inventory = Inventory::new(Arc::new(scenario), 0);
    std::iter::from_fn(|| inventory.next_sighting(seconds)).collect()
}

#[test]
fn only_moves_that_clear_the_doorway_are_passages() {
    for (word, expected) in [
        ("out", vec![Direction::Out]),
        ("pause", vec![Direction::Out]),
        ("in", vec![Direction::In]),
        ("turn-back", vec![]),
        ("drive-by", vec![]),
        ("parked", vec![]),
    ] {
        let scenario = at_a_door(&format!(
            "cases = 5\nmove = '{word}'\nevery = '30s'\ntimes = 20"
        ));
        for tag in trips(&scenario).iter().flat_map(|trip| &trip.tags) {
            let passages = truth::passages(&tag.track, &scenario.doors[0]);
            let directions: Vec<_> = passages.iter().map(|passage| passage.1).collect();
            assert_eq!(directions, expected, "{word}");
        }
    }
}

#[test]
fn a_dropped_case_stays_and_a_packed_one_travels() {
    let scenario = at_a_door(
        "cases = 1\nspeed = 1\nat = [0, -5]
         path = [{ pack = 2, from = [4, -5] }, { drop = 1 }, { to = [0, 5] }]",
    );
    let trip = &trips(&scenario)[0];
    let passes = |tag: usize| truth::passages(&trip.tags[tag].track, &scenario.doors[0]);
    // Two seconds of packing, then 4.5 m for the label on the pallet's leading face.
    assert_eq!(passes(0), [(6.5, Direction::Out)]);
    assert_eq!([1, 2, 3].map(|tag| passes(tag).len()), [1, 1, 0]);
    assert!(trip.tags[2].track.at(0.0).x > 3.0);
    assert_eq!(trip.tags[0].epc.uri(), "urn:epc:id:sscc:0614141.0000000001");
    assert_eq!(
        trip.tags[3].epc.uri(),
        "urn:epc:id:sgtin:0614141.000001.103"
    );
}

#[test]
fn repacked_cases_go_on_with_the_fresh_pallet() {
    let scenario =
        at_a_door("cases = 2\nat = [0, -5]\npath = [{ repack = [1, -5] }, { to = [0, 5] }]");
    let tags = &trips(&scenario)[0].tags;
    let passes = |tag: usize| truth::passages(&tags[tag].track, &scenario.doors[0]).len();
    assert_eq!([0, 1, 2, 3].map(passes), [0, 1, 1, 1]);
    let stays: Vec<_> = tags[1]
        .stays
        .iter()
        .map(|stay| (&stay.pallet, stay.from, stay.until))
        .collect();
    assert_eq!(
        stays,
        [(&tags[0].epc, 0.0, 1.0), (&tags[3].epc, 2.0, f64::INFINITY)]
    );
}

#[test]
fn an_event_can_name_another_loads_pallet() {
    let scenario = at_a_door(
        "name = 'first'\nmove = 'out'\nevery = '30s'\ntimes = 2
         [[event]]\nevery = '30s'\ntimes = 2\nsend = { event = 'open', expect = ['{pallet:first}'] }",
    );
    let trips = trips(&scenario);
    assert_eq!(
        trips[3].events[0].1["expect"][0],
        trips[1].tags[0].epc.uri()
    );
}

#[test]
fn a_load_is_heard_inside_before_outside() {
    let reads = sightings(at_a_door("cases = 20\nmove = 'out'"), 20.0);
    let mean_time = |ports: [u16; 2]| {
        let heard = reads.iter().filter(|read| ports.contains(&read.antenna));
        heard.clone().map(|read| read.time).sum::<f64>() / heard.count() as f64
    };
    assert!(mean_time([1, 2]) + 0.5 < mean_time([3, 4]));
}

#[test]
fn a_crowd_shares_the_readers_rate() {
    let reads = sightings(at_a_door("cases = 500\nat = [0, 0]"), 2.0);
    assert!((600..=800).contains(&reads.len()), "{}", reads.len());
    assert!((1..=4).all(|port| reads.iter().any(|read| read.antenna == port)));
}

#[test]
fn the_seed_fixes_every_read() {
    let with_seed = |seed| {
        sightings(
            Scenario {
                seed,
                ..at_a_door("cases = 3\nmove = 'out'")
            },
            10.0,
        )
    };
    assert_eq!(with_seed(1), with_seed(1));
    assert_ne!(with_seed(1), with_seed(2));
}

#[test]
fn fading_has_the_stated_depth_and_is_smooth() {
    let values: Vec<f64> = (0..50_000)
        .map(|step| random::wander(7, f64::from(step) / 10.0))
        .collect();
    let mean = |sum: f64| sum / values.len() as f64;
    assert!((mean(values.iter().map(|value| value * value).sum()) - 1.0).abs() < 0.1);
    assert!(mean(values.windows(2).map(|pair| pair[0] * pair[1]).sum()) > 0.85);
}

#[test]
fn every_mistake_is_shown() {
    let text = "[[door]]\nname = 'door-1'\n[[load]]\ndoor = 'door1'\nmove = 'ot'\ncases = [9, 2]\nsped = 1";
    let errors = Scenario::from_source(Source::new("s.toml", text))
        .unwrap_err()
        .to_string();
    for expected in [
        "`door-1`?",
        "`out`?",
        "smaller end first",
        "`speed`?",
        "s.toml:7:1",
    ] {
        assert!(errors.contains(expected), "{expected} is not in\n{errors}");
    }
}
