//! The simulated radio against what public recordings of real readers show. The bounds are the
//! recordings'. Run with `--nocapture` to see the simulator's figures.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

use super::{scenario, sightings, trips};
use crate::inventory::Sighting;

/// The reads of one antenna that looks along x from the origin.
fn scene(radio: &str, loads: &str) -> String {
    let antenna = "{ at = [0, 0, 0.5], aim = [1, 0, 0.5] }";
    format!(
        "[radio]\n{radio}\n[[reader]]\nname = 'r'\nrate = 1000\nantennas = [{antenna}]\n{loads}"
    )
}

fn block(cases: u32, metres: f64) -> String {
    format!("[[load]]\npallet = false\nsize = 0.4\ncases = {cases}\nat = [{metres:?}, 0]\n")
}

fn reads(radio: &str, loads: &str, seconds: f64) -> Vec<Sighting> {
    sightings(scenario(&scene(radio, loads)), seconds)
}

fn grouped<'a, K: Ord>(
    reads: impl IntoIterator<Item = &'a Sighting>,
    key: impl Fn(&Sighting) -> K,
) -> Vec<Vec<&'a Sighting>> {
    let mut groups: BTreeMap<K, Vec<&Sighting>> = BTreeMap::new();
    for read in reads {
        groups.entry(key(read)).or_default().push(read);
    }
    groups.into_values().collect()
}

fn by_tag(reads: &[Sighting]) -> Vec<Vec<&Sighting>> {
    grouped(reads, |read| read.epc.clone())
}

fn by_tag_and_channel(reads: &[Sighting]) -> Vec<Vec<&Sighting>> {
    grouped(reads, |read| (read.epc.clone(), channel(read)))
}

fn channel(read: &Sighting) -> u16 {
    read.carrier.unwrap().index
}

fn strengths(reads: &[&Sighting]) -> Vec<f64> {
    reads.iter().map(|read| read.rssi.unwrap()).collect()
}

/// How far the phase turns from each read to the next, from 0 to π.
fn turns(reads: &[&Sighting]) -> Vec<f64> {
    let turn = |pair: &[&Sighting]| pair[1].phase.unwrap() - pair[0].phase.unwrap();
    Vec::from_iter((reads.windows(2)).map(|pair| ((turn(pair) + PI).rem_euclid(TAU) - PI).abs()))
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn deviation(values: &[f64]) -> f64 {
    let middle = mean(values);
    let squares: f64 = values.iter().map(|value| (value - middle).powi(2)).sum();
    (squares / (values.len() - 1) as f64).sqrt()
}

fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

fn spread(values: &[f64]) -> f64 {
    greatest(values) - values.iter().copied().fold(f64::MAX, f64::min)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| test(item)).count() as f64 / items.len() as f64
}

#[track_caller]
fn expect(what: &str, value: f64, real: RangeInclusive<f64>) {
    println!("{what}: {value:.3}");
    assert!(real.contains(&value), "{what} is {value}, not in {real:?}");
}

#[test]
fn a_reader_hops_five_times_a_second_in_shuffled_order() {
    let reads = reads("", &block(10, 1.0), 10.0);
    let mut hops = Vec::from_iter(reads.iter().map(|read| read.carrier.unwrap().mhz));
    hops.dedup();
    assert!((50..=51).contains(&hops.len()), "{hops:?}");
    assert_eq!(grouped(&reads, channel).len(), 50);
    assert!(median(hops.windows(2).map(|pair| (pair[1] - pair[0]).abs())) > 4.0);
}

#[test]
fn a_still_tag_is_steady_on_one_channel() {
    for metres in [1.0, 3.5] {
        let reads = reads("", &block(20, metres), 30.0);
        let links = by_tag_and_channel(&reads);
        let links = links.iter().filter(|reads| reads.len() > 5);
        let sd = median(links.map(|reads| deviation(&strengths(reads))));
        expect("sd on one channel", sd, 0.2..=0.6);
    }
}

#[test]
fn channels_differ_by_the_width_of_the_band() {
    for (band, real) in [("fcc", 5.0..=7.0), ("etsi", 0.6..=1.4)] {
        let reads = reads(&format!("band = '{band}'"), &block(100, 1.5), 20.0);
        let spreads = by_tag(&reads).into_iter().map(|reads| {
            let channels = grouped(reads, channel);
            spread(&Vec::from_iter(
                channels.iter().map(|it| mean(&strengths(it))),
            ))
        });
        expect("best channel minus worst", median(spreads), real);
    }
}

/// Cartons of twenty tags ride past the antenna, and each tag's peak is compared.
#[test]
fn tags_in_a_carton_differ() {
    let belt = "[[load]]\npallet = false\nsize = 0.4\ncases = 20\nspeed = 1\nat = [1, -2]
                path = [{ to = [1, 2] }]\nevery = '4s'\ntimes = 20";
    let reads = reads("band = 'etsi'", belt, 80.0);
    let cartons = grouped(&reads, |read| (read.time / 4.0) as u32);
    let peaks = Vec::from_iter(cartons.into_iter().map(|reads| {
        let tags = grouped(reads, |read| read.epc.clone());
        Vec::from_iter(tags.iter().map(|reads| greatest(&strengths(reads))))
    }));
    let sd = median(peaks.iter().map(|it| deviation(it)));
    expect("sd from tag to tag", sd, 3.5..=4.6);
    let spread = median(peaks.iter().map(|it| spread(it)));
    expect("best tag minus worst", spread, 16.0..=20.0);
}

#[test]
fn a_tags_peak_differs_from_lap_to_lap() {
    let lap = "{ to = [[0.95, 1.05], 2] }, { to = [[0.95, 1.05], -2] },".repeat(4);
    let belt = format!("[[load]]\nsize = 0.4\ncases = 40\nspeed = 1\nat = [1, -2]\npath = [{lap}]");
    let reads = reads("band = 'etsi'", &belt, 32.0);
    let deviations = by_tag(&reads).into_iter().map(|reads| {
        let laps = grouped(reads, |read| (read.time / 4.0) as u32);
        deviation(&Vec::from_iter(
            laps.iter().map(|it| greatest(&strengths(it))),
        ))
    });
    expect("sd from lap to lap", median(deviations), 1.0..=2.0);
}

#[test]
fn links_that_are_read_weaken_slowly_with_distance() {
    let loads = String::from_iter((1..=8).map(|metres| block(40, metres.into())));
    let scenario = scenario(&scene("", &loads));
    let tags = Vec::from_iter(trips(&scenario).into_iter().flat_map(|trip| trip.tags));
    let reads = sightings(scenario, 10.0);
    let link = |reads: &Vec<&Sighting>| {
        let tag = tags.iter().find(|tag| tag.epc == reads[0].epc).unwrap();
        (tag.track.at(0.0).x.log10(), mean(&strengths(reads)))
    };
    let (decades, dbm): (Vec<f64>, Vec<f64>) = by_tag(&reads).iter().map(link).unzip();
    let (x, y) = (mean(&decades), mean(&dbm));
    let products = decades.iter().zip(&dbm).map(|(a, b)| (a - x) * (b - y));
    let slope = mean(&Vec::from_iter(products)) / deviation(&decades).powi(2);
    expect("dB a decade", -slope, 15.0..=24.0);
    expect("dBm at 1 m", y - slope * x, -70.0..=-37.0);
}

#[test]
fn even_a_lone_tag_is_read_no_faster_than_a_real_one() {
    let rate = reads("", &block(1, 1.0), 40.0).len() as f64 / 40.0;
    expect("reads a second", rate, 1.0..=23.0);
}

#[test]
fn weak_still_tags_fall_silent_for_seconds() {
    let reads = reads("", &block(100, 6.5), 60.0);
    let has_gap = |reads: &Vec<&Sighting>| reads.windows(2).any(|it| it[1].time - it[0].time > 3.0);
    let silent = share(&by_tag(&reads), has_gap);
    expect("share with a gap over 3 s", silent, 0.08..=0.73);
}

#[test]
fn a_still_tags_phase_is_steady_and_noisier_when_weak() {
    let reads = reads("", &(block(20, 0.8) + &block(20, 3.5)), 20.0);
    let links = by_tag_and_channel(&reads);
    for (dbm, real) in [(-45.0, 0.010..=0.016), (-65.0, 0.055..=0.085)] {
        let near = |reads: &&Vec<&Sighting>| (mean(&strengths(reads)) - dbm).abs() < 2.0;
        let turns = links.iter().filter(near).flat_map(|reads| turns(reads));
        let variance = mean(&Vec::from_iter(turns.map(|turn| turn * turn))) / 2.0;
        expect("sd of phase", variance.sqrt(), real);
    }
}

#[test]
fn a_moving_tags_phase_is_random_and_its_strength_is_not_steady() {
    let walk = "[[load]]\ncases = 20\nat = [1.5, -2]\npath = [{ to = [1.5, 2] }]";
    let reads = reads("", walk, 4.0);
    let links = by_tag_and_channel(&reads);
    let turns = Vec::from_iter(links.iter().flat_map(|reads| turns(reads)));
    expect("median turn", median(turns), 1.3..=1.85);
    let changes = by_tag(&reads).into_iter().flat_map(|reads| {
        let change = |it: &[&Sighting]| it[5].rssi.unwrap() - it[0].rssi.unwrap();
        Vec::from_iter(reads.windows(6).map(change))
    });
    expect(
        "sd of the change in a quarter second",
        deviation(&Vec::from_iter(changes)),
        4.6..=7.6,
    );
}

#[test]
fn some_readers_flip_the_phase() {
    let reads = reads("phase_flips = 0.2", &block(10, 1.0), 10.0);
    let turns = Vec::from_iter(by_tag_and_channel(&reads).iter().flat_map(|it| turns(it)));
    // One of two reads is flipped in 2 × 0.2 × 0.8 of the pairs.
    expect("flipped", share(&turns, |&turn| turn > 3.0), 0.27..=0.37);
    assert!(share(&turns, |turn| (0.3..2.8).contains(turn)) < 0.001);
}

#[test]
fn a_person_who_walks_by_disturbs_a_still_tag() {
    let person = "[[load]]\npallet = false\nsize = 0.4\nstart = '10s'\nspeed = 0.5
                  at = [1, -0.5]\npath = [{ to = [1, 0.5] }]";
    let reads = reads("band = 'etsi'", &(block(10, 2.0) + person), 12.0);
    let (before, during) = reads.split_at(reads.partition_point(|read| read.time < 10.0));
    let level = |reads: &[Sighting]| mean(&strengths(&Vec::from_iter(reads)));
    let turn = |reads| median(by_tag_and_channel(reads).iter().flat_map(|it| turns(it)));
    assert!(level(during) < level(before) - 1.5);
    assert!(turn(during) > 1.5 * turn(before));
}
