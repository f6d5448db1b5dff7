use tagwarden_model::Level::{self, High, Low};
use tagwarden_site::Source;

use super::{scenario, trips};
use crate::Scenario;
use crate::contacts::Contacts;
use crate::scenario::Ports;

/// Takes 1 s over each metre, and has its middle on the threshold at 2 s.
const WALK: &str = "[[load]]\nat = [0, -2]\nspeed = 1\npath = [{ to = [0, 6] }]\n";
const EYE: &str = "[[barrier]]\nname = 'eye'\nreader = 'door'\nfrom = [-1, 0]\nto = [1, 0]\n";

/// Each change, as tenths of a second, port and level.
fn edges(rest: &str) -> Vec<(u32, u16, Level)> {
    let scenario = scenario(&format!("[[door]]\nname = 'door'\n{rest}"));
    let mut contacts = Contacts::new(scenario.barriers.iter());
    for trip in trips(&scenario) {
        contacts.add(&trip);
    }
    let edges = std::iter::from_fn(|| contacts.next_edge(1e6).map(|(_, edge)| edge));
    Vec::from_iter(edges.map(|it| ((it.time * 10.0).round() as u32, it.port, it.level)))
}

#[test]
fn a_barrier_is_high_while_anything_breaks_it() {
    let once = [(15, 1, High), (25, 1, Low)];
    assert_eq!(edges(&format!("{EYE}{WALK}")), once);
    assert_eq!(edges(&format!("{EYE}{WALK}pallet = false")), once);
    let longer = [(15, 1, High), (33, 1, Low)];
    assert_eq!(edges(&format!("{EYE}{WALK}{WALK}start = '800ms'")), longer);
    assert_eq!(edges(&format!("{EYE}{WALK}truck = 0.8")), longer);
    assert_eq!(edges(&format!("{EYE}[[event]]\nsend.event = 'x'")), []);
}

#[test]
fn a_pallet_is_in_both_of_a_doors_beams_at_once_and_a_person_is_not() {
    assert_eq!(
        edges(&format!("beams = {{}}\n{WALK}")),
        [(12, 1, High), (18, 2, High), (22, 1, Low), (28, 2, Low)]
    );
    assert_eq!(
        edges(&format!("beams = {{}}\n{WALK}pallet = false\nsize = 0.4")),
        [(15, 1, High), (19, 1, Low), (21, 2, High), (25, 2, Low)]
    );
}

#[test]
fn a_contact_bounces_after_each_change() {
    let edges = edges(&format!("{EYE}bounce = '200ms'\n{WALK}"));
    let tenths = Vec::from_iter(edges.iter().map(|edge| edge.0));
    assert_eq!(tenths, [15, 16, 17, 25, 26, 27]);
    assert_eq!((edges[2].2, edges[5].2), (High, Low));
}

#[test]
fn a_barrier_can_stick_or_miss_a_load() {
    assert_eq!(
        edges(&format!("beams.inner_stuck = {{}}\n{WALK}")),
        [(18, 2, High), (28, 2, Low)]
    );
    let stuck = "stuck = { level = 'high', from = '1s', until = '9s' }";
    assert_eq!(
        edges(&format!("{EYE}{stuck}\n{WALK}")),
        [(10, 1, High), (90, 1, Low)]
    );
    let flaky = format!("{EYE}missed = 0.25\n{WALK}every = '2s'\ntimes = 400");
    let noticed = edges(&flaky).len() / 2;
    assert!((270..=330).contains(&noticed), "{noticed}");
}

#[test]
fn facing_antennas_stand_on_the_threshold_and_look_across_it() {
    let scenario = scenario("[[door]]\nname = 'door'\nfacing = true");
    assert!(matches!(&scenario.doors[0].ports, Ports::Facing(ports) if ports == &[1, 2, 3, 4]));
    for antenna in &scenario.readers[0].antennas {
        assert_eq!((antenna.at.y, antenna.at.x * antenna.facing.x), (0.0, -1.5));
    }
}

#[test]
fn mistakes_at_a_door_are_named() {
    let door = |n| format!("[[door]]\nname = 'd{n}'\nreader = 'r'\nbeams = {{}}\n");
    let text = String::from_iter((1..=5).map(door))
        + "[[door]]\nname = 'x'\nfacing = true\ndepth = 1\n"
        + "beams.outer_stuck = { from = '2s', until = '1s' }";
    let errors = Scenario::from_source(Source::new("s.toml", text)).unwrap_err();
    let errors = errors.to_string();
    for expected in ["`d5-inner` needs an input", "no `depth`", "later than"] {
        assert!(errors.contains(expected), "{expected} is not in\n{errors}");
    }
}
